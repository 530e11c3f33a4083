"""The shape functions that an element's table defines (locator/element.py), and their derivatives.

A block's weights lie slot by slot, so that the loops over its queries vectorise, whatever the element.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..._jit import Pointer, address, inline, kernel, pointer_to, shift, stack
from ..locator import layout
from ..locator.layout import DIVISOR, FACTORS, FIRST_PLACE, OFFSETS, SCALES, SLOTS, SPLIT_WIDTH
from .memory import Operand, location, stored_as
from .threads import over_rows
from .walk import BLOCK, BLOCK_ROOM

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
    """Fill out [count, width]."""
    products = stack(BLOCK, np.float64)
    for j in range(width):
        a, first, p = _factor(shift(element, j), width, 0, columns)
        b, second, q = _factor(shift(element, j), width, 1, columns)
        c, third, r = _factor(shift(element, j), width, 2, columns)
        scale = 1 / element[DIVISOR * width + j]
        for i in range(count):
            products[i] = (a * first[i] - p) * (b * second[i] - q) * (c * third[i] - r) * scale
        for i in range(count):
            out[i * width + j] = products[i]


@inline
def element_pairs(
    corners: int,
    width: int,
    element: Pointer,
    count: int,
    places: Pointer,
    linear: Pointer,
    index: Pointer,
    weight: Pointer,
) -> None:
    """Fill index and weight [count, width] from places [count] and the cells' weights [count, corners]."""
    for i in range(count):
        rows = shift(element, (FIRST_PLACE + (places[i] >> layout.PLACE_BITS)) * width)
        for j in range(width):
            index[i * width + j] = rows[j]
    columns = stack(BLOCK_ROOM, np.float64)
    _by_slot(linear, count, corners, columns)
    for i in range(count if width == SPLIT_WIDTH else 0):
        least = min(min(columns[i], columns[BLOCK + i]), columns[2 * BLOCK + i])
        for slot in range(3):
            columns[slot * BLOCK + i] -= least
        columns[3 * BLOCK + i] = 3 * least
    _values(element, width, columns, count, weight)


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
            _values(element, width, first, count, result)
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
    (count, slots), width = weight.shape, element.shape[1]
    order = len(directions) + (rows is not None)
    operands = tuple(
        map(location, ([weight] * (rows is not None) + directions + [weight] * FACTORS)[:FACTORS])
    )
    out = np.empty((count, width if rows is None else slots), stored_as(weight.dtype))
    summed, scale = 0 if rows is None else location(rows), 1 / math.factorial(FACTORS - order)
    over_rows(_shape_rows, count, width, location(element), width, slots, operands, order, summed, scale, out)
    return out
