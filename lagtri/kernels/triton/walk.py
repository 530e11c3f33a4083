"""The fast path of point location: jump to a cell through the grids, then walk toward the query."""

import triton
import triton.language as tl

from .records import (
    BUCKETS,
    BUCKETS_PER_UNIT,
    LEVEL_BITS,
    LOW,
    ON_FACET,
    SEEDS,
    any_lane,
    as_int32,
    barycentric,
    choose,
    header_float,
    non_negative,
    record_at,
    repeat,
    section,
)


@triton.jit
def jump(locator: tl.tensor, point: tl.tuple, D: tl.constexpr) -> tl.tensor:
    """A starting cell for a point in the bounding box."""
    seeds = as_int32(section(locator, SEEDS))
    bucket = tl.zeros(point[0].shape, tl.int32)
    fraction = ()
    for j in tl.static_range(D):
        position = (point[j] - header_float(locator, LOW + j)) * header_float(locator, BUCKETS_PER_UNIT + j)
        whole = position.to(tl.int32)
        fraction += (position - whole.to(tl.float64),)
        bucket = bucket * header_float(locator, BUCKETS + j).to(tl.int32) + whole
    cell = tl.load(seeds + bucket)
    while any_lane(cell < 0):
        level = ~cell - (~cell >> LEVEL_BITS << LEVEL_BITS)
        side = (tl.full(level.shape, 1, tl.int32) << level).to(tl.float64)
        bucket = tl.zeros(cell.shape, tl.int32)
        finer = ()
        for j in tl.static_range(D):
            position = fraction[j] * side
            whole = position.to(tl.int32)
            finer += (position - whole.to(tl.float64),)
            bucket = (bucket << level) + whole
        fraction = finer
        cell = tl.load(seeds + (~cell >> LEVEL_BITS) + bucket, cell < 0, other=cell)
    return cell


@triton.jit
def walk(
    records: tl.tensor,
    point: tl.tuple,
    cell: tl.tensor,
    walking: tl.tensor,
    D: tl.constexpr,
    STEPS: tl.constexpr,
) -> tl.tuple:
    """The cell that holds the point and its weights; else the link through the boundary, or -1."""
    weights = repeat(tl.zeros(cell.shape, tl.float64), D + 1)
    steps = 0
    while (steps < STEPS) & any_lane(walking):
        record = record_at(records, cell, D)
        here, least, slot = barycentric(record, point, walking, D)
        weights = choose(walking, here, weights, D + 1)
        missed = walking & ~(least >= -ON_FACET)
        cell = tl.load(as_int32(record + D * (D + 1)) + (D + 1) + slot, missed, other=cell)
        walking = missed & (cell >= 0)
        steps += 1
    return tl.where(walking, -1, cell), non_negative(weights, D)
