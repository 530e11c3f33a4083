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
def _copy(source: Pointer, source_step: int, target: Pointer, target_step: int, count: int) -> None:
    for i in range(count):
        target[i * target_step] = source[i * source_step]


@inline
def _by_slot(rows: Pointer, count: int, slots: int, columns: Pointer) -> None:
    """Rows [count, slots] as columns [slots, BLOCK]."""
    for slot in range(slots):
        _copy(shift(rows, slot), slots, shift(columns, slot * BLOCK), 1, count)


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
def _minors(
    element: Pointer, width: int, one: Pointer, other: Pointer, order: int, count: int, out: Pointer
) -> None:
    """Fill out [3, BLOCK]: for each factor, the other two on the last two operands, both ways round."""
    a, one_a, p = _factor(element, width, 0, one)
    b, one_b, q = _factor(element, width, 1, one)
    c, one_c, r = _factor(element, width, 2, one)
    other_a, other_b = _factor(element, width, 0, other)[1], _factor(element, width, 1, other)[1]
    other_c = _factor(element, width, 2, other)[1]
    first, second = 1.0 * (order < 2), 1.0 * (order < 3)  # along a direction, a factor has no offset
    for i in range(count):
        u, v, w = a * one_a[i] - first * p, b * one_b[i] - first * q, c * one_c[i] - first * r
        x, y, z = a * other_a[i] - second * p, b * other_b[i] - second * q, c * other_c[i] - second * r
        out[i], out[BLOCK + i], out[2 * BLOCK + i] = v * z + w * y, w * x + u * z, u * y + v * x


@inline
def _read_operand(rows: Pointer, is_point: bool, count: int, slots: int, columns: Pointer) -> None:
    """A query without a place has NaN weights, and derivatives of 0."""
    _by_slot(rows, count, slots, columns)
    for slot in range(slots if is_point else 0):
        for i in range(slot * BLOCK, slot * BLOCK + count):
            columns[i] = columns[i] if columns[i] == columns[i] else 0.0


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
    minors, sums = stack(_FACTOR_ROOM, np.float64), stack(BLOCK, np.float64)
    for row in range(start, stop, BLOCK):
        count, result = min(BLOCK, stop - row), shift(address(out), row * out.shape[1])
        if rows:
            for i in range(slots * BLOCK):
                first[i] = 0
        else:
            _by_slot(shift(pointer_to(operands[0], out.dtype), row * slots), count, slots, first)
        if order:
            _read_operand(
                shift(pointer_to(operands[1], out.dtype), row * slots), order < 2, count, slots, second
            )
            _read_operand(
                shift(pointer_to(operands[2], out.dtype), row * slots), order < 3, count, slots, third
            )
        for j in range(width):
            function = shift(element, j)
            share = scale / function[DIVISOR * width]
            if order:
                _minors(function, width, second, third, order, count, minors)
            if rows:
                _copy(shift(pointer_to(rows, out.dtype), row * width + j), width, sums, 1, count)
                for m in range(FACTORS):
                    rise, column, _ = _factor(function, width, m, first)
                    for i in range(count):
                        column[i] += share * rise * sums[i] * minors[m * BLOCK + i]
                continue
            if order:
                a, along_a, _ = _factor(function, width, 0, first)
                b, along_b, _ = _factor(function, width, 1, first)
                c, along_c, _ = _factor(function, width, 2, first)
                for i in range(count):
                    total = a * along_a[i] * minors[i] + b * along_b[i] * minors[BLOCK + i]
                    sums[i] = share * (total + c * along_c[i] * minors[2 * BLOCK + i])
            else:
                _values(function, width, first, count, sums)
            _copy(sums, 1, shift(result, j), width, count)
        for slot in range(slots if rows else 0):
            _copy(shift(first, slot * BLOCK), 1, shift(result, slot), slots, count)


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
