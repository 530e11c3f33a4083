"""Blend, scatter and row-dot: the three ways to contract weight, table and rows.

Shapes: index and weight [q, k], table [n, c], rows [q, c]. Index -1 is a row of zeros that is not trained.
Table and rows share a dtype, and weights have the one that it is summed in. Rows may have any strides.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._jit import (
    Axes,
    Pointer,
    address,
    inline,
    kernel,
    pointer_to,
    prefetch,
    shift,
    stack,
    stack_like,
    summing_kernel,
)
from ..locator.layout import MAX_WIDTH
from ..queries import LONGEST_SUM
from .halves import put, rounded, sum_dtype, widen
from .memory import Operand, Strided, location, stored_as, strided
from .threads import over_rows, summed_in_parts, thread_count

_UNROLLED = 20  # pairs of a row, up to which the blend is compiled for their number
_AHEAD = 8  # rows between the prefetch of a table's row and its use
_SAMPLED, _SUSPICIOUS = 32, 7  # a busy node's expected terms in a sample, and the most that pass
_LINE = 16  # items in a cache line, or a few


@inline
def _fetch_row(table: Pointer, node: int, channels: int) -> None:
    first = 0
    while first < channels:
        prefetch(shift(table, node * channels + first))
        first += _LINE


@inline
def _blend_item(slots: Axes, nodes: Pointer, weights: Pointer, column: Pointer, step: int) -> Any:
    total = np.float32(-0.0)
    for k in range(len(slots) + 1):
        total += weights[k] * (widen(column[nodes[k] * step]) if nodes[k] >= 0 else np.float32(0))
    return total


@inline
def blend_block(
    slots: Axes, count: int, index: Pointer, weight: Pointer, table: Pointer, channels: int, out: Pointer
) -> None:
    """`count` rows of the blend. `slots` has an item for each pair after the first."""
    width = len(slots) + 1
    if channels == 1:  # spares the set-up of the vector loop below
        for row in range(count):
            put(out, row, _blend_item(slots, shift(index, row * width), shift(weight, row * width), table, 1))
        return
    # Local copies cannot alias the output.
    factors, starts = stack_like(MAX_WIDTH, weight), stack(MAX_WIDTH, np.int64)
    for row in range(count):
        nodes, signs = shift(index, row * width), 0
        for k in range(width):
            factors[k], starts[k] = weight[row * width + k], nodes[k] * channels
            signs |= nodes[k]
        if signs < 0:
            for c in range(channels):
                put(out, row * channels + c, _blend_item(slots, nodes, factors, shift(table, c), channels))
            continue
        for k in range(width if channels >= _LINE // 2 and row + _AHEAD < count else 0):
            _fetch_row(table, nodes[_AHEAD * width + k], channels)
        for c in range(channels):
            item = factors[0] * widen(table[starts[0] + c])
            for k in range(1, width):
                item += factors[k] * widen(table[starts[k] + c])
            put(out, row * channels + c, item)


@kernel
def _blend_rows(
    start: int, stop: int, slots: Axes, index: int, weight: int, dtype: np.dtype, table: int, out: NDArray
) -> None:
    first, channels = start * (len(slots) + 1), out.shape[1]
    nodes, weights = shift(pointer_to(index, np.int32), first), shift(pointer_to(weight, dtype), first)
    result = shift(address(out), start * channels)
    blend_block(slots, stop - start, nodes, weights, pointer_to(table, out.dtype), channels, result)


@kernel
def _blend_wide_rows(
    start: int, stop: int, width: int, index: int, weight: int, dtype: np.dtype, table: int, out: NDArray
) -> None:
    nodes, weights, channels = pointer_to(index, np.int32), pointer_to(weight, dtype), out.shape[1]
    spare = np.empty(channels + _LINE, dtype)
    for row in range(start, stop):
        sums = address(spare)
        for c in range(channels):
            sums[c] = 0
        for at in range(row * width, (row + 1) * width):
            values = shift(pointer_to(table, out.dtype), nodes[at] * channels)
            factor = weights[at]
            is_real = nodes[at] >= 0
            for c in range(channels):
                sums[c] += factor * (widen(values[c]) if is_real else np.float32(0))
        for c in range(channels):
            put(address(out), row * channels + c, sums[c])


@inline
def _read_row(source: Pointer, step: int, channels: int, row: Pointer) -> None:
    if step == 1:
        for c in range(channels):
            row[c] = widen(source[c])
    elif step == 0:  # as the gradient of a sum has
        item = widen(source[0])
        for c in range(channels):
            row[c] = item
    else:
        for c in range(channels):
            row[c] = widen(source[c * step])


@kernel
def _scatter_rows(
    start: int,
    stop: int,
    low: int,
    high: int,
    width: int,
    index: int,
    weight: int,
    weight_dtype: np.dtype,
    rows: Strided,
    dtype: np.dtype,
    out: NDArray,
) -> None:
    """Add some rows to the nodes from `low` to `high`."""
    nodes, weights, sums = pointer_to(index, np.int32), pointer_to(weight, weight_dtype), address(out)
    channels = out.shape[1]
    source, row_step, column_step = pointer_to(rows[0], dtype), rows[1], rows[2]
    if channels == 1:
        for row in range(start, stop):
            item = widen(source[row * row_step])
            for at in range(row * width, (row + 1) * width):
                if low <= nodes[at] < high:
                    sums[nodes[at]] += weights[at] * item
        return
    spare = np.empty(channels + 2 * _LINE, out.dtype)
    for row in range(start, stop):
        items = shift(address(spare), _LINE)  # on cache lines that no other thread has
        _read_row(shift(source, row * row_step), column_step, channels, items)
        for at in range(row * width, (row + 1) * width):
            if row + _AHEAD < stop and low <= nodes[at + _AHEAD * width] < high:
                _fetch_row(sums, nodes[at + _AHEAD * width], channels)
            if low <= nodes[at] < high:
                target, factor = shift(sums, nodes[at] * channels), weights[at]
                for c in range(channels):
                    target[c] += factor * items[c]


@summing_kernel
def _row_dot_rows(
    start: int,
    stop: int,
    index: int,
    rows: Strided,
    table: int,
    channels: int,
    dtype: np.dtype,
    out: NDArray,
) -> None:
    width, spare = out.shape[1], np.empty(channels + _LINE, out.dtype)
    nodes, values, source = pointer_to(index, np.int32), pointer_to(table, dtype), pointer_to(rows[0], dtype)
    if channels == 1:
        for row in range(start, stop):
            item = widen(source[row * rows[1]])
            for at in range(row * width, (row + 1) * width):
                address(out)[at] = item * widen(values[nodes[at]]) if nodes[at] >= 0 else 0
        return
    for row in range(start, stop):
        _read_row(shift(source, row * rows[1]), rows[2], channels, address(spare))
        for at in range(row * width, (row + 1) * width):
            if row + _AHEAD < stop:
                _fetch_row(values, nodes[at + _AHEAD * width], channels)
            total, first = out.dtype.type(0), nodes[at] * channels
            for c in range(channels if first >= 0 else 0):
                total += address(spare)[c] * widen(values[first + c])
            address(out)[at] = total


def blend(index: Operand, weight: Operand, table: Operand) -> NDArray:
    """out[q] = sum over k of weight[q, k] * table[index[q, k]]."""
    (count, width), channels = index.shape, table.shape[1]
    out = np.empty((count, channels), stored_as(table.dtype))
    operands = location(index), location(weight), stored_as(weight.dtype), location(table), out
    if 2 <= width <= _UNROLLED:
        over_rows(_blend_rows, count, channels + width, tuple(range(width - 1)), *operands)
    else:
        over_rows(_blend_wide_rows, count, width * (1 + channels // 8), width, *operands)
    return out


def scatter(index: Operand, weight: Operand, rows: Operand, n_nodes: int) -> NDArray:
    """out[index[q, k]] += weight[q, k] * rows[q], in an order that depends only on the thread count."""
    (count, width), channels, dtype = index.shape, rows.shape[1], stored_as(rows.dtype)
    operands = width, location(index), location(weight), sum_dtype(dtype), strided(rows), dtype
    total = np.zeros((n_nodes, channels), np.float64 if _has_busy_node(index) else sum_dtype(dtype))
    threads = thread_count(count * (channels + width))
    if total.size:
        # Threads share out the rows if a table for each is small beside the pairs, and else the nodes.
        copies = min(threads, 1 + count * width // total.size)
        ranges = threads // copies if channels >= _LINE else 1
        summed_in_parts(_scatter_rows, count, copies, n_nodes, ranges, operands, (total,), restarts=False)
    return rounded(total.astype(sum_dtype(dtype), copy=False), dtype)


def _has_busy_node(index: Operand) -> bool:
    """Whether some node may get more terms than float32 can sum. A sample misses one with odds of 1e-7."""
    if (pairs := math.prod(index.shape)) <= LONGEST_SUM:
        return False
    picks = np.random.default_rng(0).integers(pairs, size=pairs * _SAMPLED // LONGEST_SUM)
    nodes = np.sort(np.asarray(index).ravel()[picks])
    nodes = nodes[nodes >= 0]
    return bool((nodes[_SUSPICIOUS:] == nodes[: max(len(nodes) - _SUSPICIOUS, 0)]).any())


def row_dot(index: Operand, rows: Operand, table: Operand) -> NDArray:
    """out[q, k] = rows[q] . table[index[q, k]]."""
    (count, width), channels, dtype = index.shape, table.shape[1], stored_as(table.dtype)
    if channels == 0:
        return np.zeros((count, width), sum_dtype(dtype))
    out = np.empty((count, width), sum_dtype(dtype))
    operands = location(index), strided(rows), location(table), channels, dtype
    over_rows(_row_dot_rows, count, channels + width, *operands, out)
    return out
