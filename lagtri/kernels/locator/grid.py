"""Nested grids that give each query a cell to start walking from.

The top grid has the proportions of the mean cell. A bucket crowded with cells holds a finer grid, and so on,
so that the walk is as short in a cluster as elsewhere. All grids lie in one int32 array of seeds.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._inputs import EPS, MAX_DIM, Floats, Ints
from ..._jit import Axes, Pointer, address, inline, kernel, shift, stack, view
from ..cpu.walk import BLOCK, BLOCK_ROOM, descend, plane_at, reach, section
from . import layout
from .cell_tree import axis_span

_MAX_BUCKETS = 2 ** (31 - layout.LEVEL_BITS)
_MAX_DEPTH = 12
_DEPTH_ROOM = _MAX_DEPTH + 1
_FRAME_ROOM = 4 * MAX_DIM * _DEPTH_ROOM
_EMPTY = -1  # no code, since the top grid is the one at 0
_BUCKETS_PER_CELL = 2


class Grid(NamedTuple):
    shape: Floats  # [d]: buckets of the top grid
    per_unit: Floats  # [d]
    seeds: Ints  # a cell in or near each bucket, or the code of a finer grid


@kernel
def _summarise(axes: Axes, corners: Floats, cells: Ints, centroids: Floats, extent: Floats) -> None:
    for i in range(len(cells)):
        for j in range(len(axes)):
            low, high = axis_span(axes, address(corners), cells[i], j)
            total = 0.0
            for k in range(len(axes) + 1):
                total += address(corners)[(cells[i] * (len(axes) + 1) + k) * len(axes) + j]
            address(centroids)[i * len(axes) + j] = total / (len(axes) + 1)
            address(extent)[j] += high - low


@kernel
def _subdivide(
    axes: Axes,
    all_positions: Floats,
    all_cells: Ints,
    all_homes: Ints,
    top: Floats,
    per_cell: float,
    all_seeds: Ints,
) -> int:
    """Fill the seeds, a level of grids at a time, and return how many there are.

    Takes centroids [t, d] and their cells [t], which it overwrites, room for their buckets [t], and the top
    grid's corner, buckets per unit and shape [3, d].
    """
    d = len(axes)
    positions, cells, homes = address(all_positions), address(all_cells), address(all_homes)
    seeds, active, start, stop = address(all_seeds), len(all_cells), 0, 1
    for j in range(d):
        stop *= int(top[2, j])
    for i in range(active):
        homes[i] = 0
        for j in range(d):
            position = min(max((positions[i * d + j] - top[0, j]) * top[1, j], 0.0), top[2, j] * (1 - EPS))
            positions[i * d + j] = position - int(position)
            homes[i] = homes[i] * int(top[2, j]) + int(position)

    seed = cells[0]
    for depth in range(_MAX_DEPTH + 1):
        for at in range(start, stop):
            seeds[at] = 0
        for i in range(active):
            seeds[homes[i]] += 1
        end = stop
        for at in range(start, stop):
            count, seeds[at] = seeds[at], _EMPTY
            if count >= max(4, (1 << d) // 2) and depth < _MAX_DEPTH:
                level = min(max(round(math.log2(per_cell * count) / d), 1), 12 // d, 7)
                if end + (1 << level * d) <= len(all_seeds):
                    seeds[at] = ~(end << layout.LEVEL_BITS | level)
                    end += 1 << level * d
        listed, active = active, 0
        for i in range(listed):
            code = seeds[homes[i]]
            if code >= _EMPTY:
                seeds[homes[i]] = cells[i]
                continue
            cells[active], homes[active] = cells[i], descend(axes, code, shift(positions, i * d))
            for j in range(d):
                positions[active * d + j] = positions[i * d + j]
            active += 1
        for at in range(start, stop):
            seed = seeds[at] if seeds[at] >= 0 else seed
            seeds[at] = seed if seeds[at] == _EMPTY else seeds[at]
        start, stop = stop, end
    return stop


@inline
def _advance(axes: Axes, frame: Pointer) -> bool:
    """Step a frame's indices to the next bucket, unless that was the last."""
    for j in range(len(axes) - 1, -1, -1):
        frame[4 * j + 3] += 1
        if frame[4 * j + 3] < frame[4 * j + 2]:
            return True
        frame[4 * j + 3] = 0.0
    return False


@kernel
def centre_seeds(start: int, stop: int, axes: Axes, locator: Ints, steps: int) -> None:
    """Walk a locator's seeds to the cells at their buckets' centres, in some layers of the first axis."""
    d = len(axes)
    header = view(address(locator), np.float64)
    seeds = view(section(address(locator), layout.SEEDS), np.int32)
    points, weights = stack(BLOCK_ROOM, np.float64), stack(BLOCK_ROOM, np.float64)
    cells, homes = stack(BLOCK, np.int32), stack(BLOCK, np.int32)
    # The grids on the way down: each one's next bucket, and per axis its corner, bucket size, side and index.
    cursor, frames = stack(_DEPTH_ROOM, np.int64), stack(_FRAME_ROOM, np.float64)
    for j in range(d):
        frames[4 * j], frames[4 * j + 1] = header[layout.LOW + j], 1 / header[layout.BUCKETS_PER_UNIT + j]
        frames[4 * j + 2], frames[4 * j + 3] = header[layout.BUCKETS + j], 0.0
    frames[2], frames[3], cursor[0] = stop, start, start
    for j in range(1, d):
        cursor[0] *= int(header[layout.BUCKETS + j])
    depth, count = 0 if start < stop else -1, 0
    while depth >= 0:
        frame, at = shift(frames, 4 * d * depth), cursor[depth]
        if seeds[at] >= 0:
            for j in range(d):
                points[count * d + j] = frame[4 * j] + frame[4 * j + 1] * (frame[4 * j + 3] + 0.5)
            cells[count], homes[count], count = seeds[at], at, count + 1
        else:
            side, finer = 1 << (~seeds[at] & ((1 << layout.LEVEL_BITS) - 1)), shift(frame, 4 * d)
            for j in range(d):
                finer[4 * j] = frame[4 * j] + frame[4 * j + 1] * frame[4 * j + 3]
                finer[4 * j + 1], finer[4 * j + 2], finer[4 * j + 3] = frame[4 * j + 1] / side, side, 0.0
            depth += 1
            cursor[depth] = ~seeds[at] >> layout.LEVEL_BITS
            continue
        while depth >= 0 and not _advance(axes, shift(frames, 4 * d * depth)):
            depth -= 1
        cursor[max(depth, 0)] += 1
        if count == BLOCK or depth < 0:
            reach(axes, address(locator), points, count, steps, cells, weights)
            for i in range(count):
                if cells[i] >= 0:
                    seeds[homes[i]] = cells[i]
                elif cells[i] <= layout.FIRST_PLANE:
                    seeds[homes[i]] = plane_at(axes, address(locator), cells[i])[d + 1]
            count = 0


def build_grid(corners: Floats, cells: Ints, box: Floats) -> Grid:
    """Grids over a box [2, d] for some `cells`, from the corners [t, d + 1, d] of all."""
    dim = corners.shape[2]
    axes, width = tuple(range(dim)), box[1] - box[0]
    centroids, extent = np.empty((len(cells), dim)), np.zeros(dim)
    _summarise(axes, corners, cells, centroids, extent)
    # Small meshes get more buckets a cell, while those still fit in the processor's first cache.
    budget = min(max(_BUCKETS_PER_CELL * len(cells), min(16 * len(cells), 2**13)), _MAX_BUCKETS // 4)
    shape = np.array(_top_shape((width / extent).tolist(), budget), np.float64)
    per_unit = shape / width * (1 - 4 * EPS)
    seeds = np.empty(min(int(shape.prod() + 16 * budget), _MAX_BUCKETS), np.int32)
    top = np.array([box[0], per_unit, shape])
    count = _subdivide(axes, centroids, cells.copy(), np.empty_like(cells), top, budget / len(cells), seeds)
    return Grid(shape, per_unit, seeds[:count])


def _top_shape(proportions: list[float], budget: float) -> list[int]:
    """Buckets per axis in the given proportions, at least one each, and about `budget` in all."""
    shape = [1] * len(proportions)
    ascending = sorted(range(len(shape)), key=proportions.__getitem__)
    for done, axis in enumerate(ascending):
        rest = [proportions[other] / proportions[axis] for other in ascending[done:]]
        shape[axis] = max(1, round((budget / math.prod(rest)) ** (1 / len(rest))))
        budget /= shape[axis]
    return shape
