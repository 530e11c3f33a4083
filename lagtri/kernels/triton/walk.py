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
    factors_of,
    header_float,
    less,
    link_of,
    non_negative,
    record_at,
    repeat,
    section,
)

_EXACT_STEPS = tl.constexpr(3)  # after the rough walk, which ends in the right cell or next to it
_ROUGHLY_ON_FACET = tl.constexpr(2.0**-14)  # well above the error of `_roughly`
_LEAST_SINGLE = tl.constexpr(
    (1023 - 127) << 20
)  # the upper half of the float64 that has float32's exponent 0


@triton.jit
def jump(locator: tl.tensor, point: tl.tuple, D: tl.constexpr) -> tl.tensor:
    """A starting cell for a point in the bounding box."""
    seeds = as_int32(section(locator, SEEDS))
    bucket = tl.zeros(point[0].shape, tl.int32)
    positions = ()
    for j in tl.static_range(D):
        positions += (
            (point[j] - header_float(locator, LOW + j)) * header_float(locator, BUCKETS_PER_UNIT + j),
        )
        bucket = bucket * header_float(locator, BUCKETS + j).to(tl.int32) + positions[j].to(tl.int32)
    cell = tl.load(seeds + bucket)
    while any_lane(cell < 0):
        level = ~cell - (~cell >> LEVEL_BITS << LEVEL_BITS)
        side = ((level + 1023).to(tl.int64) << 52).to(tl.float64, bitcast=True)  # 2 ^ level
        bucket = tl.zeros(cell.shape, tl.int32)
        finer = ()
        for j in tl.static_range(D):
            finer += ((positions[j] - positions[j].to(tl.int32).to(tl.float64)) * side,)
            bucket = (bucket << level) + finer[j].to(tl.int32)
        positions = finer
        cell = tl.load(seeds + (~cell >> LEVEL_BITS) + bucket, cell < 0, other=cell)
    return cell


@triton.jit
def _roughly(values: tl.tuple, N: tl.constexpr) -> tl.tuple:
    """float64 as float32 of six digits, by integer operations. Beyond float32's range it gives nonsense."""
    result = ()
    for k in tl.static_range(N):
        upper = (values[k].to(tl.int64, bitcast=True) >> 32).to(tl.int32)
        size = tl.maximum(upper & 0x7FFFFFFF, _LEAST_SINGLE) - _LEAST_SINGLE
        result += ((size << 3 | upper >> 31 << 31).to(tl.float32, bitcast=True),)
    return result


@triton.jit
def _approach(
    records: tl.tensor,
    point: tl.tuple,
    cell: tl.tensor,
    walking: tl.tensor,
    D: tl.constexpr,
    STEPS: tl.constexpr,
) -> tl.tensor:
    """Walk in float32, which most cards run 64 times as fast. It only chooses where the exact walk starts."""
    steps = 0
    while (steps < STEPS) & any_lane(walking):
        record = record_at(records, cell, D)
        origin, factors = factors_of(record, walking, D)
        _, least, slot = barycentric(_roughly(factors, D * D), _roughly(less(point, origin, D), D), D)
        missed = walking & (least < -_ROUGHLY_ON_FACET)
        ahead = link_of(record, slot, missed, cell, D)
        walking = missed & (ahead >= 0)
        cell = tl.where(walking, ahead, cell)
        steps += 1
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
    # A line has too few steps to gain from it, and with more dimensions it takes seconds to compile.
    IS_ROUGH_FIRST: tl.constexpr = D > 1 and D < 5
    if IS_ROUGH_FIRST:
        cell = _approach(records, point, cell, walking, D, STEPS)
    weights = repeat(tl.zeros(cell.shape, tl.float64), D + 1)
    steps = 0
    while (steps < (_EXACT_STEPS if IS_ROUGH_FIRST else STEPS)) & any_lane(walking):
        record = record_at(records, cell, D)
        origin, factors = factors_of(record, walking, D)
        here, least, slot = barycentric(factors, less(point, origin, D), D)
        weights = choose(walking, here, weights, D + 1)
        missed = walking & ~(least >= -ON_FACET)
        cell = link_of(record, slot, missed, cell, D)
        walking = missed & (cell >= 0)
        steps += 1
    return tl.where(walking, -1, cell), non_negative(weights, D)
