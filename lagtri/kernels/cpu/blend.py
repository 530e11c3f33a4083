"""Blend, scatter and row-dot: the three ways to contract weight, table and rows.

Shapes: index and weight [q, k], table [n, c], rows [q, c]. Index -1 is a row of zeros that is not trained.
"""

import numpy as np
from numpy.typing import NDArray

from ..._jit import Axes, Pointer, address, inline, kernel, shift, stack, stack_like, summing_kernel
from .threads import over_rows, run_tasks, thread_count

MAX_WIDTH = 128  # room for cubic elements in six dimensions


@inline
def blend_row(
    slots: Axes, index: Pointer, weight: Pointer, table: Pointer, channels: int, out: Pointer
) -> None:
    """One row of the blend. `slots` has an item for each pair after the first."""
    width = len(slots) + 1
    signs = 0
    for k in range(width):
        signs |= index[k]
    if signs < 0:
        for c in range(channels):
            total = 0.0
            for k in range(width):
                total += weight[k] * (table[index[k] * channels + c] if index[k] >= 0 else 0)
            out[c] = total
    elif channels == 1:  # spares the set-up of the vector loop below
        total = weight[0] * table[index[0]]
        for k in range(1, width):
            total += weight[k] * table[index[k]]
        out[0] = total
    else:
        # Local copies are in the table's precision, and cannot alias the output.
        factors, starts = stack_like(MAX_WIDTH, table), stack(MAX_WIDTH, np.int64)
        for k in range(width):
            factors[k], starts[k] = weight[k], index[k] * channels
        for c in range(channels):
            item = factors[0] * table[starts[0] + c]
            for k in range(1, width):
                item += factors[k] * table[starts[k] + c]
            out[c] = item


@kernel
def _blend_rows(
    start: int, stop: int, slots: Axes, index: NDArray, weight: NDArray, table: NDArray, out: NDArray
) -> None:
    width, channels = len(slots) + 1, table.shape[1]
    for row in range(start, stop):
        nodes, weights = shift(address(index), row * width), shift(address(weight), row * width)
        blend_row(slots, nodes, weights, address(table), channels, shift(address(out), row * channels))


@kernel
def _scatter_rows(
    start: int, stop: int, index: NDArray, weight: NDArray, rows: NDArray, out: NDArray
) -> None:
    width, channels = index.shape[1], rows.shape[1]
    for row in range(start, stop):
        source = shift(address(rows), row * channels)
        for at in range(row * width, (row + 1) * width):
            node, factor = address(index)[at], address(weight)[at]
            if node < 0:
                continue
            target = shift(address(out), node * channels)
            if channels == 1:
                target[0] += factor * source[0]
            else:
                for c in range(channels):
                    target[c] += factor * source[c]


@summing_kernel
def _row_dot_rows(start: int, stop: int, index: NDArray, rows: NDArray, table: NDArray, out: NDArray) -> None:
    width, channels = index.shape[1], rows.shape[1]
    for row in range(start, stop):
        source = shift(address(rows), row * channels)
        for at in range(row * width, (row + 1) * width):
            node = address(index)[at]
            total = out.dtype.type(0)
            if node >= 0:
                values = shift(address(table), node * channels)
                for c in range(channels):
                    total += source[c] * values[c]
            address(out)[at] = total


def blend(index: NDArray, weight: NDArray, table: NDArray) -> NDArray:
    """out[q] = sum over k of weight[q, k] * table[index[q, k]]."""
    (count, width), channels = index.shape, table.shape[1]
    if not 2 <= width <= MAX_WIDTH:
        raise ValueError(f"a blend takes 2 to {MAX_WIDTH} pairs a row, not {width}")
    out = np.empty((count, channels), table.dtype)
    over_rows(_blend_rows, count, channels, tuple(range(width - 1)), index, weight, table, out)
    return out


def scatter(index: NDArray, weight: NDArray, rows: NDArray, n_nodes: int) -> NDArray:
    """out[index[q, k]] += weight[q, k] * rows[q], in an order that depends only on the thread count."""
    count, channels = rows.shape
    # Each thread sums into a table of its own, where those are small beside the input.
    parts = max(1, min(thread_count(rows.size), count // (2 * n_nodes or 1)))
    sums = np.zeros((parts, n_nodes, channels), rows.dtype)

    def task(part: int) -> None:
        _scatter_rows(part * count // parts, (part + 1) * count // parts, index, weight, rows, sums[part])

    run_tasks(task, parts, parts)
    return sums.sum(axis=0) if parts > 1 else sums[0]


def row_dot(index: NDArray, rows: NDArray, table: NDArray) -> NDArray:
    """out[q, k] = rows[q] . table[index[q, k]]."""
    out = np.empty(index.shape, table.dtype)
    over_rows(_row_dot_rows, len(index), table.shape[1], index, rows, table, out)
    return out
