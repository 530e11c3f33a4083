"""Numbers such as -999, which loggers and grids write where they have no value."""

import numpy as np

from .._inputs import Floats
from .._warn import warn

_CODES = frozenset(
    [sign * (10**digits - step) for sign in (1, -1) for digits in range(2, 11) for step in (1, 0.1, 0.01)]
    + [-999.25, -9.99, -9.9, -32768, -32767, 32767, 65535, -(2**31), 2**31 - 1]
)
_HUGE = 1e19  # fill values from 1e20 to the largest float32


def _is_code(value: float) -> bool:
    return round(value, 2) in _CODES or _HUGE < abs(value) < 1e39


def _coded(column: Floats) -> np.ndarray:
    """A mask [m] of such numbers, if a gap wider than the others' range parts them from those."""
    is_coded = np.zeros(len(column), bool)
    for _ in range(4):
        rest = column[~is_coded] if is_coded.any() else column
        ends = [end for end in (float(rest.min()), float(rest.max())) if _is_code(end)]
        if not ends or np.isin(rest, ends).all():
            break
        is_coded |= np.isin(column, ends)
    if not is_coded.any():
        return is_coded
    low, high = column[~is_coded].min(), column[~is_coded].max()
    return is_coded & (np.maximum(low - column, column - high) > high - low) & (high > low)


def without_codes(y: Floats, weights: Floats) -> Floats:
    """The weights [m], with 0 for the rows of y [m, c] that hold a code."""
    used = slice(None) if weights.all() else weights > 0
    is_coded = np.zeros(y.shape, bool)
    is_coded[used] = np.column_stack([_coded(column) for column in y[used].T])
    rows = is_coded.any(axis=1)
    if not rows.any() or not weights[~rows].any():
        return weights
    named = ", ".join(f"{code:g}" for code in np.unique(y[is_coded])[:4])
    warn(f"left out {rows.sum():,} of {len(y):,} rows whose target is {named}, a code for a missing value")
    return weights * ~rows
