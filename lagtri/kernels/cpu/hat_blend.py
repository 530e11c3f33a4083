"""The sum over features of each one's blend, fused with the search. hat_slabs.py gives the order of work."""

import numpy as np
from numpy.typing import NDArray

from ..._jit import Pointer, address, inline, kernel, pointer_to, shift
from .halves import put, sum_dtype
from .hat_search import checked
from .hat_slabs import PACK_FROM, PAD, aligned, pack, plan, search_block
from .memory import Operand, Strided, location, stored_as, strided
from .threads import run_tasks, thread_count
from .vectors import Size, load, plus_scaled, store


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
    step, packs = block + PAD, lanes > 4 and min(block, stop - start) >= PACK_FROM * n
    cell_room, real_room = np.empty(features * step, np.int32), np.empty(2 * features * step, geometry)
    room = np.empty((block + packs * group * n) * lanes + 16, summed)
    for first in range(start, stop, block):
        count = min(block, stop - first)
        cells = address(cell_room)
        shares = address(real_room)
        sums = aligned(room)
        own = pointer_to(knots, geometry)
        search_block(
            x, first, count, 0, features, own, n, rule, step, cells, shares, shift(shares, features * step)
        )
        for vector in range(0, channels, lanes):
            column = min(vector, channels - lanes)
            values = shift(pointer_to(table, out.dtype), column)
            for at in range(count * lanes):
                sums[at] = 0
            for low in range(0, features, group):
                width = min(group, features - low)
                own_cells = shift(cells, low * step)
                own_shares = shift(shares, low * step)
                if packs:
                    slab = pack(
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
    size, block, group, work = plan(rows, features, n, channels, out.itemsize)
    args: tuple = size, block, group, strided(x), checked(knots), (features, n), stored_as(knots.dtype), rule
    args += location(table), sum_dtype(out.dtype), out
    threads = thread_count(rows * work)
    if threads == 1:
        _blend_rows(0, rows, *args)
        return out
    # `over_rows` would cut ranges shorter than a block, each of which loads every slab again.
    parts = threads * min(4, 1 + rows // (2 * block * threads))
    run_tasks(lambda i: _blend_rows(i * rows // parts, (i + 1) * rows // parts, *args), parts, threads)
    return out
