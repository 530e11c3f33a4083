"""The sum over features of each one's blend, fused with the search, and its backward pass.

Shapes are those of hat_search.py, with table [F, n, c] and rows [q, c]. A block of rows is searched once. It
then meets the table a slab at a time: a vector of channels, of as many features as fit in the cache. The last
vector overlaps the one before it, since masked stores are slow on most processors.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._jit import Pointer, address, inline, kernel, pointer_to, shift
from .halves import put, rounded, sum_dtype, widen
from .hat_search import CHUNK, checked, search
from .memory import Operand, Strided, location, stored_as, strided
from .threads import run_tasks, summed_in_parts, thread_count
from .vectors import Size, dot, lane_numbers, load, plus_scaled, store, where

_VECTOR_BYTES = 256  # half of AVX2's registers
_SLAB_BYTES = 2**15
_MIN_GROUP, _MAX_GROUP = 4, 32
_MIN_BLOCK, _MAX_BLOCK, _BLOCK_ITEMS = 256, 4096, 2**19  # a larger slab needs more rows to pay for loading it
_PACK_FROM = 4  # rows of a block for each knot, from which it pays to copy a slab to aligned memory
_PAD = 16  # keeps the features' columns of a block off each other's cache sets


class _Plan(NamedTuple):
    size: Size
    block: int  # rows
    group: int  # features of a slab
    work: int  # for each row


@lru_cache(256)
def _plan(features: int, n: int, channels: int, itemsize: int) -> _Plan:
    itemsize = max(itemsize, 4)
    bits = min(channels, _VECTOR_BYTES // itemsize).bit_length()
    lanes = 1 << bits - 1
    group = min(max(_SLAB_BYTES // (n * lanes * itemsize), _MIN_GROUP), _MAX_GROUP)
    block = min(max(_MIN_BLOCK, n * lanes // 4), _MAX_BLOCK, max(_BLOCK_ITEMS // features, CHUNK))
    return _Plan((0,) * bits, block // CHUNK * CHUNK, group, features * (1 + channels // 64))


@inline
def _aligned(room: NDArray) -> Pointer:
    return shift(address(room), (-int(room.ctypes.data) & 63) // room.itemsize)


@inline
def _search_block(
    x: Strided,
    first: int,
    count: int,
    low: int,
    high: int,
    knots: Pointer,
    n: int,
    rule: int,
    step: int,
    cells: Pointer,
    shares: Pointer,
    widths: Pointer,
) -> None:
    """Fill cells, shares and widths [high - low, step] for the features from `low` to `high`."""
    for done in range(0, count, CHUNK):
        for f in range(low, high):
            at, rows = (f - low) * step + done, min(CHUNK, count - done)
            search(
                x,
                first + done,
                rows,
                f,
                knots,
                n,
                rule,
                shift(cells, at),
                shift(shares, at),
                shift(widths, at),
            )


@inline
def _pack(size: Size, table: Pointer, channels: int, low: int, high: int, room: Pointer) -> Pointer:
    """Copy a vector of each row from `low` to `high`. Returns where row 0 would be."""
    lanes = 1 << len(size) - 1
    for node in range(low, high):
        store(shift(room, (node - low) * lanes), load(size, shift(table, node * channels)))
    return shift(room, -low * lanes)


@inline
def _blend_slab(
    size: Size,
    count: int,
    width: int,
    step: int,
    cells: Pointer,
    shares: Pointer,
    slab: Pointer,
    pitch: int,
    sums: Pointer,
) -> None:
    """Add the blends of `width` features to sums [count, lanes]. The slab's rows are `pitch` apart."""
    lanes = 1 << len(size) - 1
    for row in range(count):
        total = load(size, shift(sums, row * lanes))
        for f in range(width):
            cell, share = cells[f * step + row], shares[f * step + row]
            if cell >= 0:
                total = plus_scaled(total, np.float32(1) - share, load(size, shift(slab, cell * pitch)))
                total = plus_scaled(total, share, load(size, shift(slab, cell * pitch + pitch)))
            else:
                total = total + share
        store(shift(sums, row * lanes), total)


@kernel
def _blend_rows(
    start: int,
    stop: int,
    size: Size,
    block: int,
    group: int,
    x: Strided,
    knots: int,
    shape: tuple[int, int],
    geometry: np.dtype,
    rule: int,
    table: int,
    summed: np.dtype,
    out: NDArray,
) -> None:
    (features, n), channels, lanes = shape, out.shape[1], 1 << len(size) - 1
    step, packs = block + _PAD, lanes > 4 and min(block, stop - start) >= _PACK_FROM * n
    cell_room, real_room = np.empty(features * step, np.int32), np.empty(2 * features * step, geometry)
    room = np.empty((block + packs * group * n) * lanes + 16, summed)
    for first in range(start, stop, block):
        count, cells, shares, sums = (
            min(block, stop - first),
            address(cell_room),
            address(real_room),
            _aligned(room),
        )
        own = pointer_to(knots, geometry)
        _search_block(
            x, first, count, 0, features, own, n, rule, step, cells, shares, shift(shares, features * step)
        )
        for vector in range(0, channels, lanes):
            column = min(vector, channels - lanes)
            values = shift(pointer_to(table, out.dtype), column)
            for at in range(count * lanes):
                sums[at] = 0
            for low in range(0, features, group):
                width, own_cells, own_shares = (
                    min(group, features - low),
                    shift(cells, low * step),
                    shift(shares, low * step),
                )
                if packs:
                    slab = _pack(
                        size, values, channels, low * n, (low + width) * n, shift(sums, block * lanes)
                    )
                    _blend_slab(size, count, width, step, own_cells, own_shares, slab, lanes, sums)
                else:
                    _blend_slab(size, count, width, step, own_cells, own_shares, values, channels, sums)
            for row in range(count):
                for lane in range(lanes):
                    put(address(out), (first + row) * channels + column + lane, sums[row * lanes + lane])


def hat_blend(x: Operand, knots: Operand, rule: int, table: Operand) -> NDArray:
    """out[q] = the sum over f of the rows of table[f], blended at x[q, f]."""
    rows, (features, n, channels) = x.shape[0], table.shape
    out = np.empty((rows, channels), stored_as(table.dtype))
    size, block, group, work = _plan(features, n, channels, out.itemsize)
    block = min(block, -(-rows // CHUNK) * CHUNK or CHUNK)
    args: tuple = size, block, group, strided(x), checked(knots), (features, n), stored_as(knots.dtype), rule
    args += location(table), sum_dtype(out.dtype), out
    threads = thread_count(rows * work)
    if threads == 1:
        _blend_rows(0, rows, *args)
        return out
    parts = threads * min(4, 1 + rows // (2 * block * threads))
    run_tasks(lambda i: _blend_rows(i * rows // parts, (i + 1) * rows // parts, *args), parts, threads)
    return out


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
    step, packs = block + _PAD, lanes > 4 and min(block, stop - start) >= _PACK_FROM * n
    needs_dots = to_x.size + to_knots.size > 0
    cell_room, real_room = np.empty(span * step, np.int32), np.empty(3 * span * step, to_x.dtype)
    room = np.empty((block + packs * group * n) * lanes + 16, to_table.dtype)
    for first in range(start, stop, block):
        count, cells, shares, items = (
            min(block, stop - first),
            address(cell_room),
            address(real_room),
            _aligned(room),
        )
        widths, dots, spare = (
            shift(shares, span * step),
            shift(shares, 2 * span * step),
            shift(items, block * lanes),
        )
        own = pointer_to(knots, to_x.dtype)
        _search_block(x, first, count, first_feature, last_feature, own, n, rule, step, cells, shares, widths)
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
                    slab = _pack(size, sums, channels, top, bottom, spare) if packs else sums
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
                    slab = _pack(size, values, channels, top, bottom, spare)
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
    size, block, group, work = _plan(features, n, channels, dtype.itemsize)
    block = min(block, -(-count // CHUNK) * CHUNK or CHUNK)
    to_x = np.empty((count * wanted[0], features), geometry)
    sums = (
        np.zeros((features * wanted[1], n), geometry),
        np.zeros((features * wanted[2], n, channels), sum_dtype(dtype)),
    )
    args = (
        size,
        block,
        group,
        strided(x),
        location(knots),
        (features, n, channels),
        rule,
        location(table),
        strided(rows),
        dtype,
        to_x,
    )
    threads = thread_count(count * work + sums[1].size // 16)
    copies = min(threads, 1 + count // (8 * n))
    summed_in_parts(_backward_rows, count, copies, features, min(threads // copies, features), args, sums)
    return to_x, sums[0], rounded(sums[1], dtype)
