"""The rows that the command line and the explorer keep from a fit, to score it on."""

import numpy as np

from .._inputs import Floats, Ints
from .._rows import number_rows
from .partition import run_numbers
from .sites import in_units, places_of

FOLDS = 5
_MIN_ROWS = 10
_GAP_LEVELS, _GAP_ROWS = 7, 8  # at most 2^7 blocks, of at least so many rows


def folds(x: Floats, y: Floats, seed: int) -> Ints:
    """The fold [m] of each row of x [m, d] and y [m, c]. The rows at one place share theirs.

    Otherwise the error would be that at places which the fit has seen. But where the places are the levels of
    a design, new rows do fall on them, and only copies of a row stay together.
    """
    number, are_levels = places_of(x)
    rows, distinct = number_rows(np.column_stack([number, y]))
    if are_levels or number.max() < FOLDS:
        number = rows if len(distinct) >= len(x) / 10 else np.arange(len(x))  # few values repeat by chance
    if len(distinct) < _MIN_ROWS and len(x) < 10 * _MIN_ROWS:
        raise ValueError(f"there are {len(distinct)} different complete rows, but a fit needs {_MIN_ROWS}")
    return np.random.default_rng(seed).permutation(number.max() + 1)[number] % FOLDS


def held_out_fifth(x: Floats, y: Floats, seed: int) -> np.ndarray:
    return folds(x, y, seed) == 0


def held_out_blocks(x: Floats, seed: int) -> np.ndarray:
    """A mask [m] of a fifth of the rows [m, d], in compact blocks, as if there were gaps in the data."""
    levels = min((len(x) // _GAP_ROWS).bit_length() - 1, _GAP_LEVELS)
    blocks = run_numbers(in_units(x), levels)
    return np.random.default_rng(seed).permutation(2**levels)[blocks] % FOLDS == 0
