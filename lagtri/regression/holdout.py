"""The rows that the command line and the explorer keep from a fit, to score it on."""

import numpy as np

from .._inputs import Floats
from .._rows import number_rows
from ..meshing.duplicates import copies_joined, row_tags

_MIN_ROWS = 10


def held_out_fifth(x: Floats, y: Floats, seed: int) -> np.ndarray:
    """A mask [m] for x [m, d] and y [m, c]. Copies stay together, or the error would be that on seen rows."""
    rows = np.column_stack([copies_joined(x, tags := row_tags(y)), tags])
    number, distinct = number_rows(rows)
    if len(distinct) < _MIN_ROWS and len(rows) < 10 * _MIN_ROWS:
        raise ValueError(f"there are {len(distinct)} different complete rows, but a fit needs {_MIN_ROWS}")
    if len(distinct) < len(rows) / 10:  # columns with few levels repeat by chance
        number = np.arange(len(rows))
    return np.random.default_rng(seed).permutation(number.max() + 1)[number] <= number.max() // 5
