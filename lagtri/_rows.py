"""Number the distinct rows of an array."""

import numpy as np

from ._inputs import Ints


def number_rows(rows: np.ndarray) -> tuple[Ints, Ints]:
    """The number [m] of each row among the distinct ones, in order of appearance, and their first rows."""
    # One column often shows that all differ.
    if rows.dtype.kind == "f" and np.diff(np.sort(rows[:, -1])).all():
        return np.arange(len(rows)), np.arange(len(rows))
    order = np.lexsort(rows.T)
    opens = np.r_[True, np.diff(rows[order], axis=0).any(axis=1)]
    first = np.empty(len(rows), np.int64)
    first[order] = order[opens][opens.cumsum() - 1]
    is_first = first == np.arange(len(rows))
    return (is_first.cumsum() - 1)[first], np.flatnonzero(is_first)
