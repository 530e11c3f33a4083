"""The fast path of point location: jump to a cell through the grids, then walk toward the query.

A block of queries goes through each stage together, and those that are finished drop out of a list without a
branch. The processor then overlaps their cache misses and mispredicts nothing. The list is shortened in a
loop of its own: loads wait for earlier stores whose address is not yet known.
"""

import numpy as np

from ..._inputs import MAX_CORNERS, MAX_DIM
from ..._jit import Axes, Pointer, inline, prefetch, shift, stack, subroutine, view
from ..locator import layout
from ..locator.cell_tree import node_links
from ..locator.factors import barycentric, nodes_of, record_at
from ..locator.rounding import ON_FACET

BLOCK = 256
BLOCK_ROOM = BLOCK * MAX_CORNERS
_AHEAD = 16  # queries between the prefetch of a record and its use
_CACHED_CELLS = 8192  # up to here the records stay in the cache, and prefetching only costs


@inline
def section(locator: Pointer, name: int) -> Pointer:
    """A section as float64."""
    return view(shift(locator, locator[name]), np.float64)


@inline
def plane_at(axes: Axes, locator: Pointer, link: int) -> Pointer:
    """The plane (locator/hull.py) that a link of FIRST_PLANE or less names."""
    return shift(section(locator, layout.PLANES), (layout.FIRST_PLANE - link) * (len(axes) + 2))


@inline
def descend(axes: Axes, code: int, fraction: Pointer) -> int:
    """The finer grid's bucket at a position [d] in its parent, which becomes the position in that bucket."""
    level = ~code & ((1 << layout.LEVEL_BITS) - 1)
    bucket = 0
    for j in range(len(axes)):
        position = fraction[j] * (1 << level)
        whole = int(position)
        fraction[j] = position - whole
        bucket = (bucket << level) + whole
    return (~code >> layout.LEVEL_BITS) + bucket


@inline
def jump(axes: Axes, locator: Pointer, points: Pointer, count: int, cells: Pointer) -> None:
    """Fill a starting cell [count] for points [count, d] in the bounding box."""
    d = len(axes)
    header, seeds = view(locator, np.float64), view(section(locator, layout.SEEDS), np.int32)
    fraction, deeper = stack(BLOCK_ROOM, np.float64), stack(BLOCK, np.int32)
    low, per_unit = stack(MAX_DIM, np.float64), stack(MAX_DIM, np.float64)
    buckets = stack(MAX_DIM, np.int32)
    for j in range(d):
        low[j], per_unit[j] = header[layout.LOW + j], header[layout.BUCKETS_PER_UNIT + j]
        buckets[j] = header[layout.BUCKETS + j]
    for i in range(count):
        bucket = 0
        for j in range(d):
            position = (points[i * d + j] - low[j]) * per_unit[j]
            whole = np.int32(position)
            fraction[i * d + j] = position - whole
            bucket = bucket * buckets[j] + whole
        cells[i] = bucket
    signs = 0
    for i in range(count):
        cells[i] = seeds[cells[i]]
        signs |= cells[i]
    pending = 0
    for i in range(count if signs < 0 else 0):
        deeper[pending] = i
        pending += cells[i] < 0
    while pending:
        listed, pending = pending, 0
        for at in range(listed):
            i = deeper[at]
            cells[i] = seeds[descend(axes, cells[i], shift(fraction, i * d))]
        for at in range(listed):
            i = deeper[at]
            deeper[pending] = i
            pending += cells[i] < 0


@inline
def _fetch_record(axes: Axes, records: Pointer, cell: int) -> None:
    words = (len(axes) + 1) * (len(axes) + 1)
    for line in range((words + 14) // 8):
        prefetch(shift(record_at(axes, records, cell), min(8 * line, words - 1)))


@inline
def _walk(
    axes: Axes,
    locator: Pointer,
    points: Pointer,
    walking: Pointer,
    pending: int,
    steps: int,
    cells: Pointer,
    weights: Pointer,
) -> int:
    """Step the `pending` queries listed in `walking`. Those that run out of steps stay listed and counted."""
    d, records = len(axes), section(locator, layout.RECORDS)
    local, goes_on = stack(MAX_CORNERS, np.float64), stack(BLOCK, np.int32)
    while pending and steps:
        listed, pending, steps = pending, 0, steps - 1
        fetched = listed - _AHEAD if locator[layout.N_CELLS] > _CACHED_CELLS else 0
        for at in range(listed):
            i = walking[at]
            cell = cells[i]
            if at < fetched:
                _fetch_record(axes, records, cells[walking[at + _AHEAD]])
            record = record_at(axes, records, cell)
            least, slot = barycentric(axes, record, shift(points, i * d), local)
            for k in range(d + 1):
                weights[i * (d + 1) + k] = max(local[k], 0.0)
            missed = not least >= -ON_FACET
            cell += (nodes_of(axes, record)[d + 1 + slot] - cell) * missed
            cells[i] = cell
            goes_on[at] = missed & (cell >= 0)
        for at in range(listed):
            walking[pending] = walking[at]
            pending += goes_on[at]
    return pending


@inline
def _drop_down_tree(
    axes: Axes, locator: Pointer, points: Pointer, walking: Pointer, pending: int, cells: Pointer
) -> None:
    """Give each listed query a cell of the leaf that the cell tree's cuts lead to."""
    d = len(axes)
    tree, order = section(locator, layout.CELL_NODES), view(section(locator, layout.CELL_ORDER), np.int32)
    for at in range(pending):
        cells[walking[at]] = 0
    inner = True
    while inner:
        inner = False
        for at in range(pending):
            i = walking[at]
            node = cells[i]
            left, links = shift(tree, (node + 1) * (d + 4)), node_links(axes, tree, node + 1)
            height = 0.0
            for j in range(d):
                height += left[j] * points[i * d + j]
            has_children = links[1] == node_links(axes, tree, node)[1]
            cells[i] = node + has_children * (1 + (links[0] - node - 1) * (height >= left[d + 3]))
            inner |= has_children
    for at in range(pending):
        node = cells[walking[at]]
        cells[walking[at]] = order[
            (node_links(axes, tree, node)[1] + node_links(axes, tree, node + 1)[1]) >> 1
        ]


@subroutine
def reach(
    axes: Axes, locator: Pointer, points: Pointer, count: int, steps: int, cells: Pointer, weights: Pointer
) -> None:
    """Move cells [count] to those that hold the points, and fill weights [count, d + 1].

    A walk that meets the boundary ends with the link through it, and one that runs out with -1.
    A walk that takes long is crossing slivers, as in a fan. It starts again from where the cell tree points.
    """
    walking, pending = stack(BLOCK, np.int32), count
    for i in range(count):
        walking[i] = i
    for again in range(2):
        if again:
            _drop_down_tree(axes, locator, points, walking, pending, cells)
        limit = steps if again else steps // 3
        pending = _walk(axes, locator, points, walking, pending, limit, cells, weights)
    for at in range(pending):
        cells[walking[at]] = -1
