"""Nested grids that give each query a cell to start walking from.

The top grid has the proportions of the mean cell. A bucket crowded with cells holds a finer grid, and so on,
so that the walk is as short in a cluster as elsewhere.
"""

from typing import NamedTuple

import numpy as np

from ...meshing.inputs import EPS, Floats, Ints
from .layout import LEVEL_BITS

_MAX_BUCKETS = 2 ** (31 - LEVEL_BITS)
_MAX_DEPTH = 12
_BUCKETS_PER_CELL = 2


class Grid(NamedTuple):
    shape: Floats  # [d]: buckets of the top grid
    per_unit: Floats  # [d]
    seeds: Ints  # int32, all grids in a row: a cell in or near the bucket, or the code of a finer grid
    centres: Floats  # [len(seeds), d]


def build_grid(centroids: Floats, cells: Ints, mean_extent: Floats, box: Floats) -> Grid:
    """Grids over a box [2, d] for `cells` [t], given their centroids [t, d] and mean extent [d]."""
    dim = centroids.shape[1]
    width = box[1] - box[0]
    # Small meshes get more buckets a cell, while those still fit in the processor's cache.
    budget = max(_BUCKETS_PER_CELL * len(cells), min(32 * len(cells), 2**15))
    shape = _top_shape(width / mean_extent, min(budget, _MAX_BUCKETS // 2))
    per_unit = shape / width * (1 - 4 * EPS)

    position = np.clip((centroids - box[0]).T * per_unit[:, None], 0, shape[:, None] * (1 - EPS))
    whole = position.astype(np.int64)
    bucket = np.ravel_multi_index(tuple(whole), shape)
    corner = np.indices(tuple(shape), dtype=np.float64).reshape(dim, -1)
    size = np.ones(corner.shape[1])
    starts, inherited = np.array([0]), cells[:1]
    all_seeds, all_centres = [], []
    total = 0
    for depth in range(_MAX_DEPTH + 1):
        seeds = np.full(len(size), -1, np.int32)
        seeds[starts] = inherited
        seeds[bucket] = cells
        seeds = seeds[np.maximum.accumulate(np.arange(len(seeds)) * (seeds >= 0))]
        all_seeds.append(seeds)
        all_centres.append(corner + size / 2)
        total += len(seeds)

        counts = np.bincount(bucket, minlength=len(seeds))
        crowded = np.flatnonzero(counts >= max(4, 2**dim // 2))
        level = np.rint(np.log2(_BUCKETS_PER_CELL * counts[crowded]) / dim).astype(np.int64)
        level = level.clip(1, min(2**LEVEL_BITS - 1, max(1, 9 // dim)))
        lengths = 1 << (level * dim)
        if not len(crowded) or depth == _MAX_DEPTH or total + lengths.sum() > _MAX_BUCKETS:
            break
        starts, inherited = lengths.cumsum() - lengths, seeds[crowded]
        seeds[crowded] = ~((total + starts) << LEVEL_BITS | level)

        # Move the centroids of crowded buckets into the finer grids, as a query would.
        grid_of = np.full(len(seeds), -1)
        grid_of[crowded] = np.arange(len(crowded))
        stays = np.flatnonzero(grid_of[bucket] >= 0)
        cells, grid = cells[stays], grid_of[bucket[stays]]
        position = (position[:, stays] - whole[:, stays]) * (1 << level[grid])
        whole = position.astype(np.int64)
        digit_order = np.arange(dim)[::-1, None]
        bucket = starts[grid] + (whole << (level[grid] * digit_order)).sum(axis=0)

        bits = level.repeat(lengths)
        digits = ((np.arange(len(bits)) - starts.repeat(lengths)) >> (bits * digit_order)) & ((1 << bits) - 1)
        size = (size[crowded] / (1 << level)).repeat(lengths)
        corner = corner[:, crowded].repeat(lengths, axis=1) + digits * size

    centres = np.concatenate(all_centres, axis=1) / per_unit[:, None] + box[0][:, None]
    return Grid(
        shape.astype(np.float64), per_unit, np.concatenate(all_seeds), np.ascontiguousarray(centres.T)
    )


def _top_shape(proportions: Floats, budget: int) -> Ints:
    """Buckets per axis in the given proportions, at least one each, and about `budget` in all."""
    shape = np.ones(len(proportions), np.int64)
    logs, left = np.log(proportions), float(budget)
    ascending = np.argsort(logs)
    for done, axis in enumerate(ascending):
        rest = logs[ascending[done:]]
        shape[axis] = max(1, round(np.exp(logs[axis] - rest.mean()) * left ** (1 / len(rest))))
        left /= shape[axis]
    return shape
