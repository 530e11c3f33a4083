"""The shape functions that an element's table defines (locator/element.py), and their derivatives.

A block's weights lie slot by slot, so that the loops over its queries vectorise, whatever the element.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..._jit import Pointer, address, inline, kernel, pointer_to, prefetch, shift, stack
from ..locator import layout
from ..locator.layout import DIVISOR, FACTORS, FIRST_PLACE, OFFSETS, SCALES, SLOTS
from .memory import Operand, location, stored_as
from .threads import over_rows
from .walk import BLOCK, BLOCK_ROOM

_AHEAD = 16  # queries between the prefetch of a row of the table and its use
_FACTOR_ROOM = FACTORS * BLOCK


@inline
def _by_slot(rows: Pointer, count: int, slots: int, columns: Pointer) -> None:
    """Rows [count, slots] as columns [slots, BLOCK]."""
    for i in range(count):
        for slot in range(slots):
            columns[slot * BLOCK + i] = rows[i * slots + slot]


@inline
def _factor(element: Pointer, width: int, m: int, columns: Pointer) -> tuple[float, Pointer, float]:
    """The scale, the column and the offset of a factor. `element` points at its function's column."""
    column = shift(columns, element[(SLOTS + m) * width] * BLOCK)
    return np.float64(element[(SCALES + m) * width]), column, np.float64(element[(OFFSETS + m) * width])


@inline
def _values(element: Pointer, width: int, columns: Pointer, count: int, out: Pointer) -> None:
    """Fill one function's values [count]."""
    a, first, p = _factor(element, width, 0, columns)
    b, second, q = _factor(element, width, 1, columns)
    c, third, r = _factor(element, width, 2, columns)
    share = 1 / element[DIVISOR * width]
    for i in range(count):
        out[i] = (a * first[i] - p) * (b * second[i] - q) * (c * third[i] - r) * share


@inline
def element_index(
    corners: int,
    width: int,
    element: Pointer,
    is_split: bool,
    count: int,
    places: Pointer,
    linear: Pointer,
    index: Pointer,
) -> None:
    """Fill index [count, width] from places [count]. Split cells' weights [count, 3] become their pieces'."""
    rows = stack(BLOCK, np.int64)
    for i in range(count):
        rows[i] = places[i] >> layout.PLACE_BITS
    for i in range(count if corners == 3 and is_split else 0):
        weights = shift(linear, 3 * i)
        piece = int(weights[1] < weights[0])
        piece = 2 if weights[2] < min(weights[0], weights[1]) else piece
        least, first, second = weights[piece], weights[(piece + 1) % 3], weights[(piece + 2) % 3]
        weights[0], weights[1], weights[2] = first - least, second - least, 3 * least
        rows[i] = 3 * rows[i] + piece
    for i in range(count):
        ahead = shift(element, (FIRST_PLACE + rows[min(i + _AHEAD, count - 1)]) * width)
        prefetch(ahead)
        prefetch(shift(ahead, width - 1))
        for j in range(width):
            index[i * width + j] = element[(FIRST_PLACE + rows[i]) * width + j]


@inline
def element_weights(
    corners: int,
    width: int,
    element: Pointer,
    count: int,
    linear: Pointer,
    index: Pointer,
    table: Pointer,
    channels: int,
    weight: Pointer,
) -> None:
    """Fill weight [count, width] from the cells' weights [count, corners], while the table's rows load."""
    columns, values = stack(BLOCK_ROOM, np.float64), stack(BLOCK, np.float64)
    _by_slot(linear, count, corners, columns)
    for j in range(width):
        _values(shift(element, j), width, columns, count, values)
        for i in range(count):
            prefetch(shift(table, index[i * width + j] * channels))
            weight[i * width + j] = values[i]


@inline
def _factors(
    element: Pointer, width: int, columns: Pointer, is_point: bool, count: int, out: Pointer
) -> None:
    """Fill out [3, BLOCK] with a function's factors at a point, or with their rise along a direction."""
    for m in range(FACTORS):
        scale, column, offset = _factor(element, width, m, columns)
        offset *= is_point
        for i in range(count):
            # A query without a place has NaN weights, and derivatives of 0.
            out[m * BLOCK + i] = 0.0 if is_point & (column[i] != column[i]) else scale * column[i] - offset


@kernel
def _shape_rows(
    start: int,
    stop: int,
    table: int,
    width: int,
    slots: int,
    operands: tuple[int, int, int],
    order: int,
    rows: int,
    scale: float,
    out: NDArray,
) -> None:
    """The first `order` of the three operands are directions, and the others the point.

    A derivative of a product of three factors is the permanent of their values on those operands. With `rows`
    the first direction is each slot's in turn, and the functions are summed.
    """
    element = pointer_to(table, np.int32)
    first, second, third = (
        stack(BLOCK_ROOM, np.float64),
        stack(BLOCK_ROOM, np.float64),
        stack(BLOCK_ROOM, np.float64),
    )
    a, b, c = (
        stack(_FACTOR_ROOM, np.float64),
        stack(_FACTOR_ROOM, np.float64),
        stack(_FACTOR_ROOM, np.float64),
    )
    sums = stack(BLOCK, np.float64)
    for row in range(start, stop, BLOCK):
        count, result = min(BLOCK, stop - row), shift(address(out), row * out.shape[1])
        _by_slot(shift(pointer_to(operands[0], out.dtype), row * slots), count, slots, first)
        if order == 0:
            for j in range(width):
                _values(shift(element, j), width, first, count, sums)
                for i in range(count):
                    result[i * width + j] = sums[i]
            continue
        _by_slot(shift(pointer_to(operands[1], out.dtype), row * slots), count, slots, second)
        _by_slot(shift(pointer_to(operands[2], out.dtype), row * slots), count, slots, third)
        for i in range(slots * BLOCK if rows else 0):
            first[i] = 0
        for j in range(width):
            function = shift(element, j)
            _factors(function, width, second, order < 2, count, b)
            _factors(function, width, third, order < 3, count, c)
            if rows:
                for i in range(count):
                    sums[i] = pointer_to(rows, out.dtype)[(row + i) * width + j]
            else:
                _factors(function, width, first, False, count, a)
                for i in range(count):
                    sums[i] = 0
            share = scale / function[DIVISOR * width]
            for m in range(FACTORS):
                rise, column, _ = _factor(function, width, m, first)
                target, source = (column, sums) if rows else (sums, shift(a, m * BLOCK))
                one, other = (m + 1) % FACTORS * BLOCK, (m + 2) % FACTORS * BLOCK
                rise = share * rise if rows else share
                for i in range(count):
                    target[i] += rise * source[i] * (b[one + i] * c[other + i] + b[other + i] * c[one + i])
            for i in range(0 if rows else count):
                result[i * width + j] = sums[i]
        for i in range(count if rows else 0):
            for slot in range(slots):
                result[i * slots + slot] = first[slot * BLOCK + i]


def shapes(element: Operand, weight: Operand, directions: list[Operand], rows: Operand | None) -> NDArray:
    """The functions [q, k] at weights [q, s], differentiated along up to three directions [q, s].

    With rows [q, k], it is the gradient [q, s] of their product with that, which counts as one direction.
    """
    (count, slots), width = weight.shape, element.shape[-1]
    order = len(directions) + (rows is not None)
    operands = tuple(
        map(location, ([weight] * (rows is not None) + directions + [weight] * FACTORS)[:FACTORS])
    )
    out = np.empty((count, width if rows is None else slots), stored_as(weight.dtype))
    summed, scale = 0 if rows is None else location(rows), 1 / math.factorial(FACTORS - order)
    over_rows(_shape_rows, count, width, location(element), width, slots, operands, order, summed, scale, out)
    return out
