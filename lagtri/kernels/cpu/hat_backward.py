"""The backward pass of hat_blend.py. It searches again, so that only x has to be kept."""

import numpy as np
from numpy.typing import NDArray

from ..._jit import Pointer, address, inline, kernel, pointer_to, shift
from .halves import rounded, sum_dtype, widen
from .hat_slabs import PACK_FROM, PAD, aligned, pack, plan, search_block
from .memory import Operand, Strided, location, stored_as, strided
from .threads import summed_in_parts, thread_count
from .vectors import Size, dot, lane_numbers, load, plus_scaled, store, where


@inline
def _read_rows(size: Size, rows: Strided, source: Pointer, count: int, seen: int, out: Pointer) -> None:
    """Copy a vector of each row to out [count, lanes], with 0 in the first `seen` lanes."""
    lanes = 1 << len(size) - 1
    for row in range(count):
        items, target = shift(source, row * rows[1]), shift(out, row * lanes)
        if rows[2] == 1:
            store(target, where(lane_numbers(size) >= seen, load(size, items), 0))
        else:
            for lane in range(lanes):
                target[lane] = widen(items[lane * rows[2]]) if lane >= seen else np.float32(0)


@inline
def _scatter_slab(
    size: Size,
    count: int,
    width: int,
    step: int,
    cells: Pointer,
    shares: Pointer,
    slab: Pointer,
    pitch: int,
    rows: Pointer,
) -> None:
    lanes = 1 << len(size) - 1
    for row in range(count):
        items = load(size, shift(rows, row * lanes))
        for f in range(width):
            cell, share = cells[f * step + row], shares[f * step + row]
            if cell >= 0:
                left, right = shift(slab, cell * pitch), shift(slab, cell * pitch + pitch)
                store(left, plus_scaled(load(size, left), np.float32(1) - share, items))
                store(right, plus_scaled(load(size, right), share, items))


@inline
def _dot_slab(
    size: Size,
    count: int,
    width: int,
    step: int,
    cells: Pointer,
    dots: Pointer,
    slab: Pointer,
    pitch: int,
    rows: Pointer,
) -> None:
    """Add to each dot the product of its row with the table's rise across its cell."""
    lanes = 1 << len(size) - 1
    for row in range(count):
        items = load(size, shift(rows, row * lanes))
        for f in range(width):
            cell = cells[f * step + row]
            if cell >= 0:
                left, right = shift(slab, cell * pitch), shift(slab, cell * pitch + pitch)
                dots[f * step + row] += dot(items, load(size, right) - load(size, left))


@kernel
def _backward_rows(
    start: int,
    stop: int,
    first_feature: int,
    last_feature: int,
    size: Size,
    block: int,
    group: int,
    x: Strided,
    knots: int,
    shape: tuple[int, int, int],
    rule: int,
    table: int,
    rows: Strided,
    dtype: np.dtype,
    to_x: NDArray,
    to_knots: NDArray,
    to_table: NDArray,
) -> None:
    """For some rows and features, fill to_x and add to the other two. Those without items are skipped."""
    (features, n, channels), lanes, span = shape, 1 << len(size) - 1, last_feature - first_feature
    step, packs = block + PAD, lanes > 4 and min(block, stop - start) >= PACK_FROM * n
    needs_dots = to_x.size + to_knots.size > 0
    cell_room, real_room = np.empty(span * step, np.int32), np.empty(3 * span * step, to_x.dtype)
    room = np.empty((block + packs * group * n) * lanes + 16, to_table.dtype)
    for first in range(start, stop, block):
        count = min(block, stop - first)
        cells = address(cell_room)
        shares = address(real_room)
        items = aligned(room)
        widths = shift(shares, span * step)
        dots = shift(shares, 2 * span * step)
        spare = shift(items, block * lanes)
        own = pointer_to(knots, to_x.dtype)
        search_block(x, first, count, first_feature, last_feature, own, n, rule, step, cells, shares, widths)
        for at in range(span * step if needs_dots else 0):
            dots[at] = 0
        for vector in range(0, channels, lanes):
            column = min(vector, channels - lanes)
            source = shift(pointer_to(rows[0], dtype), first * rows[1] + column * rows[2])
            _read_rows(size, rows, source, count, vector - column, items)
            values, sums = shift(pointer_to(table, dtype), column), shift(address(to_table), column)
            for low in range(first_feature, last_feature, group):
                width, at = min(group, last_feature - low), (low - first_feature) * step
                own_cells, top, bottom = shift(cells, at), low * n, (low + width) * n
                if to_table.size:
                    slab = pack(size, sums, channels, top, bottom, spare) if packs else sums
                    _scatter_slab(
                        size,
                        count,
                        width,
                        step,
                        own_cells,
                        shift(shares, at),
                        slab,
                        lanes if packs else channels,
                        items,
                    )
                    for node in range(top, bottom if packs else top):
                        store(shift(sums, node * channels), load(size, shift(slab, node * lanes)))
                if needs_dots and packs:
                    slab = pack(size, values, channels, top, bottom, spare)
                    _dot_slab(size, count, width, step, own_cells, shift(dots, at), slab, lanes, items)
                elif needs_dots:
                    _dot_slab(size, count, width, step, own_cells, shift(dots, at), values, channels, items)
        for row in range(count if needs_dots else 0):
            for f in range(span):
                at = f * step + row
                slope = dots[at] / widths[at] if widths[at] > 0 else np.float32(0)
                if to_x.size:
                    address(to_x)[(first + row) * features + first_feature + f] = slope
                if to_knots.size and cells[at] >= 0:
                    address(to_knots)[cells[at]] -= slope - slope * shares[at]
                    address(to_knots)[cells[at] + 1] -= slope * shares[at]


def hat_backward(
    x: Operand, knots: Operand, rule: int, table: Operand, rows: Operand, wanted: list[bool]
) -> tuple[NDArray, ...]:
    """The gradients to x, knots and table that go with `rows` to the blend. One not `wanted` has no rows."""
    count, (features, n, channels) = x.shape[0], table.shape
    dtype, geometry = stored_as(table.dtype), stored_as(knots.dtype)
    size, block, group, work = plan(count, features, n, channels, dtype.itemsize)
    to_x = np.empty((count * wanted[0], features), geometry)
    sums = (
        np.zeros((features * wanted[1], n), geometry),
        np.zeros((features * wanted[2], n, channels), sum_dtype(dtype)),
    )
    args: tuple = size, block, group, strided(x), location(knots), (features, n, channels), rule
    args += location(table), strided(rows), dtype, to_x
    threads = thread_count(count * work + sums[1].size // 16)
    copies = min(threads, 1 + count // (8 * n))
    ranges = min(threads // copies, features)
    summed_in_parts(_backward_rows, count, copies, features, ranges, args, sums, restarts=True)
    return to_x, sums[0], rounded(sums[1], dtype)
