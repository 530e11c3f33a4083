"""The fast path of point location: jump to a cell through the grids, then walk toward the query.

A block of queries goes through each stage together, and those that are finished drop out of a list without a
branch. The processor then overlaps their cache misses and mispredicts nothing.
"""

import numpy as np

from ..._jit import Axes, Pointer, inline, shift, stack, view
from ...meshing.cell_search import ON_FACET
from ...meshing.factors import barycentric, nodes_of, record_at
from ...meshing.inputs import MAX_CORNERS, MAX_DIM
from ..locator import layout

BLOCK = 256
BLOCK_ROOM = BLOCK * MAX_CORNERS


@inline
def section(locator: Pointer, name: int) -> Pointer:
    """A section as float64."""
    return view(shift(locator, locator[name]), np.float64)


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
    pending = 0
    for i in range(count):
        cells[i] = seeds[cells[i]]
        deeper[pending] = i
        pending += cells[i] < 0
    while pending:
        listed, pending = pending, 0
        for at in range(listed):
            i = deeper[at]
            code = ~cells[i]
            level = code & ((1 << layout.LEVEL_BITS) - 1)
            bucket = 0
            for j in range(d):
                position = fraction[i * d + j] * (1 << level)
                whole = np.int32(position)
                fraction[i * d + j] = position - whole
                bucket = (bucket << level) + whole
            cells[i] = seeds[(code >> layout.LEVEL_BITS) + bucket]
            deeper[pending] = i
            pending += cells[i] < 0


@inline
def walk(
    axes: Axes, records: Pointer, points: Pointer, count: int, steps: int, cells: Pointer, weights: Pointer
) -> None:
    """Move cells [count] to those that hold the points and fill weights [count, d + 1].

    A walk that meets the boundary or runs out of steps ends at -1.
    """
    d = len(axes)
    walking, local = stack(BLOCK, np.int32), stack(MAX_CORNERS, np.float64)
    for i in range(count):
        walking[i] = i
    pending = count
    while pending and steps:
        listed, pending, steps = pending, 0, steps - 1
        for at in range(listed):
            i = walking[at]
            cell = cells[i]
            record = record_at(axes, records, cell)
            least, slot = barycentric(axes, record, shift(points, i * d), local)
            for k in range(d + 1):
                weights[i * (d + 1) + k] = max(local[k], 0.0)
            missed = not least >= -ON_FACET
            cell += (nodes_of(axes, record)[d + 1 + slot] - cell) * missed
            cells[i] = cell
            walking[pending] = i
            pending += missed & (cell >= 0)
    for at in range(pending):
        cells[walking[at]] = -1
