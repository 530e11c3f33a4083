"""The cell and the weights of each feature among its own knots.

Queries x [q, F] have any strides, and the dtype of the knots [F, n]. Cell f * n + i lies between knots i and
i + 1 of feature f, so it is also the first of its two rows in a table [F * n, c]. Its share is the weight of
the second. A query that gets no weight has cell -1, and share 0 or, where it gives NaN, share NaN.
"""

import numpy as np
from numpy.typing import NDArray

from ..._jit import (
    Pointer,
    address,
    inline,
    kernel,
    pointer_like,
    pointer_to,
    shift,
    stack,
    stack_like,
    subroutine,
)
from ..locator import layout
from .memory import Operand, Strided, location, stored_as, strided
from .threads import over_rows
from .vectors import Vector, filled, gather, lane_numbers, store, where

CHUNK = 16  # rows that are searched side by side
_SIZE = (0,) * CHUNK.bit_length()
_SCANNED = 64  # up to this many knots, comparing with each is faster than bisecting


@inline
def _cells_of(values: Vector, knots: Pointer, n: int) -> tuple[Vector, Vector, Vector]:
    """The cell of each value, and the knots at its ends."""
    cells = filled(_SIZE, np.int32(0))
    if n <= _SCANNED:
        lows, highs = filled(_SIZE, knots[0]), filled(_SIZE, knots[1])
        for k in range(1, n - 1):
            past = values >= knots[k]
            cells = where(past, k, cells)
            lows = where(past, knots[k], lows)
            highs = where(past, knots[k + 1], highs)
        return cells, lows, highs
    left = n - 1
    while left > 1:
        ahead = cells + (left >> 1)
        cells = where(values >= gather(knots, ahead, 1), ahead, cells)
        left -= left >> 1
    return cells, gather(knots, cells, 1), gather(shift(knots, 1), cells, 1)


@subroutine
def search(
    x: Strided,
    first: int,
    count: int,
    feature: int,
    knots: Pointer,
    n: int,
    rule: int,
    cells: Pointer,
    shares: Pointer,
    widths: Pointer,
) -> None:
    """Fill CHUNK cells, shares and widths (0 outside the knots) from `count` rows of one feature."""
    source, rows = shift(pointer_like(x[0], knots), first * x[1] + feature * x[2]), lane_numbers(_SIZE)
    if count == CHUNK:
        values = gather(source, rows, x[1])
    else:
        values = gather(source, where(rows >= count, 0, rows), x[1])
    found, lows, highs = _cells_of(values, shift(knots, feature * n), n)
    clamped = where(values >= highs, highs, where(values >= lows, values, lows))
    inside, is_number = clamped == values, values == values
    counts = is_number if rule == layout.NEAREST else inside
    share = where(counts, (clamped - lows) / (highs - lows), 0.0 if rule == layout.ZERO else np.nan)
    store(cells, where(counts, found + feature * n, -1))
    store(shares, where(is_number, share, np.nan))
    store(widths, where(inside, highs - lows, 0))


@kernel
def _are_sorted(knots: int, dtype: np.dtype, features: int, n: int) -> bool:
    result = True
    for f in range(features):
        own = shift(pointer_to(knots, dtype), f * n)
        for k in range(n - 1):
            result &= own[k] < own[k + 1]
    return result


def checked(knots: Operand) -> int:
    """The address of knots. Those that were edited in place have met no other check."""
    if not _are_sorted(location(knots), stored_as(knots.dtype), *knots.shape):
        raise ValueError("the knots of each feature must be numbers that strictly increase")
    return location(knots)


@kernel
def _basis_rows(
    start: int, stop: int, x: Strided, knots: int, n: int, rule: int, values: NDArray, index: NDArray
) -> None:
    """Fill values and index [q, F, 2] or, if the index has no rows, values [q, F, n]."""
    features, width, table = values.shape[1], values.shape[2], pointer_to(knots, values.dtype)
    cells, shares, widths = stack(CHUNK, np.int32), stack_like(CHUNK, table), stack_like(CHUNK, table)
    for first in range(start, stop, CHUNK):
        count = min(CHUNK, stop - first)
        block = shift(address(values), first * features * width)
        for at in range(0 if len(index) else count * features * width):
            block[at] = 0
        for f in range(features):
            search(x, first, count, f, table, n, rule, cells, shares, widths)
            for i in range(count):
                out, cell, share = shift(block, (i * features + f) * width), cells[i], shares[i]
                if len(index):
                    pair = shift(address(index), ((first + i) * features + f) * 2)
                    pair[0], pair[1] = cell, cell + (cell >= 0)
                if cell < 0:
                    for k in range(width):
                        out[k] = share
                else:
                    out = shift(out, 0 if len(index) else cell - f * n)
                    out[0], out[1] = np.float32(1) - share, share


def _basis(x: Operand, knots: Operand, rule: int, width: int, index: NDArray) -> NDArray:
    (rows, features), n = x.shape, knots.shape[1]
    values = np.empty((rows, features, width), stored_as(knots.dtype))
    over_rows(
        _basis_rows, rows, features * (1 + width // 16), strided(x), checked(knots), n, rule, values, index
    )
    return values


def hat_pairs(x: Operand, knots: Operand, rule: int) -> tuple[NDArray, NDArray]:
    """Weight and index [q, F, 2] of the two table rows of each feature."""
    index = np.empty((*x.shape, 2), np.int32)
    return _basis(x, knots, rule, 2, index), index


def hat_encode(x: Operand, knots: Operand, rule: int) -> NDArray:
    """The value [q, F, n] of every hat."""
    return _basis(x, knots, rule, knots.shape[1], np.empty((0, 0, 0), np.int32))
