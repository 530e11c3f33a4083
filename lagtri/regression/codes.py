"""Numbers such as -999, which loggers and grids write where they have no value."""

import numpy as np

from .._inputs import Floats
from .._warn import warn

_CODES = frozenset(
    [sign * (10**digits - step) for sign in (1, -1) for digits in range(2, 11) for step in (1, 0.1, 0.01)]
    + [-999.25, -9.99, -9.9, -32768, -32767, 32767, 65535, -(2**31), 2**31 - 1]
)
_RARE = 0.2
_HUGE = 1e19  # fill values from 1e20 to the largest float32


def _is_code(value: float) -> bool:
    return round(value, 2) in _CODES or _HUGE < abs(value) < 1e39


def _stands_apart(code: float, share: float, low: float, high: float) -> bool:
    """Whether a number in such a share of the rows is no reading, beside those from `low` to `high`."""
    gap = max(low - code, code - high)
    if abs(code) > _HUGE:
        return gap > 1e6 * max(-low, high)
    if abs(code) < 100:  # also a plausible reading
        return gap > high - low > 0 and share < _RARE
    return gap > high - low and (high > low or code < 0)


def _coded(column: Floats) -> np.ndarray:
    """A mask [m] of the codes at the ends of a column, of which there may be a few different ones."""
    suspects, rest = list[float](), column
    for _ in range(4):
        ends = [end for end in (float(rest.min()), float(rest.max())) if _is_code(end)]
        if not ends or np.isin(rest, ends).all():
            break
        suspects, rest = suspects + ends, rest[~np.isin(rest, ends)]
    codes = [
        code
        for code in suspects
        if _stands_apart(code, float(np.mean(column == code)), rest.min(), rest.max())
    ]
    return np.isin(column, codes)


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
