"""Find a point's cell through the cell tree, as cpu/cell_search.py explains it."""

import triton
import triton.language as tl

from .records import (
    CELL_NODES,
    CELL_ORDER,
    COVER,
    COVER_SIDE,
    DRIFT_ROUNDINGS,
    DRIFT_SHARE,
    FIRST_PLANE,
    HIGH,
    LOW,
    MESH_STEPS,
    ON_FACET,
    OWN_STEPS,
    PLANES,
    POINTS,
    RECORDS,
    SENSITIVITY,
    SLACK,
    any_lane,
    as_int32,
    barycentric,
    choose,
    factors_of,
    header_float,
    less,
    nodes_of,
    non_negative,
    pick,
    record_at,
    repeat,
    section,
    solve,
    with_rest,
)


@triton.jit
def _snap(
    record: tl.tensor,
    factors: tl.tuple,
    points: tl.tensor,
    point: tl.tuple,
    rounding: tl.tuple,
    weights: tl.tuple,
    least: tl.tensor,
    slot: tl.tensor,
    mask: tl.tensor,
    D: tl.constexpr,
) -> tl.tuple:
    """Whether rounding explains the negative weight in `slot`, and the weights of a point of the cell."""
    rise = ()
    for j in tl.static_range(D):
        rise += ((slot == j + 1).to(tl.float64) - (slot == 0).to(tl.float64),)
    gradient = solve(factors, rise, D, True)
    tolerance = tl.zeros(mask.shape, tl.float64)
    for j in tl.static_range(D):
        tolerance += tl.abs(gradient[j]) * rounding[j]
    close = mask & (least >= -tolerance - SLACK)

    step = ()
    for j in tl.static_range(D):
        step += (tl.where(gradient[j] < 0, rounding[j], -rounding[j]) * (least / tolerance),)
    change = with_rest(solve(factors, step, D, False), 0.0, D)
    total = tl.zeros(mask.shape, tl.float64)
    for k in tl.static_range(D + 1):
        total += tl.maximum(weights[k] + change[k], 0.0)
    snapped = ()
    for k in tl.static_range(D + 1):
        snapped += (tl.maximum(weights[k] + change[k], 0.0) / total,)

    nodes = nodes_of(record, close, D)
    for axis in range(D):  # not unrolled, which spares most of the time to compile
        drift, extent = tl.zeros(mask.shape, tl.float64), tl.zeros(mask.shape, tl.float64)
        for k in tl.static_range(D + 1):
            offset = tl.load(points + nodes[k].to(tl.int64) * D + axis, close, other=0.0) - pick(
                point, axis, D
            )
            drift, extent = drift + snapped[k] * offset, tl.maximum(extent, tl.abs(offset))
        close &= tl.abs(drift) <= pick(rounding, axis, D) * DRIFT_ROUNDINGS + extent * DRIFT_SHARE
    return close, snapped


@triton.jit
def search_cells(
    locator: tl.tensor,
    point: tl.tuple,
    rounding: tl.tuple,
    precision: tl.tensor,
    mask: tl.tensor,
    D: tl.constexpr,
) -> tl.tuple:
    """The cell, or -1, and the weights in it."""
    best, weights = tl.full(mask.shape, -1, tl.int32), repeat(tl.zeros(mask.shape, tl.float64), D + 1)
    records, points, tree = section(locator, RECORDS), section(locator, POINTS), section(locator, CELL_NODES)
    order, sensitivity = as_int32(section(locator, CELL_ORDER)), section(locator, SENSITIVITY)
    end = tl.load(as_int32(tree + (D + 2)))
    node, best_least = tl.where(mask, 0, end), tl.full(mask.shape, float("-inf"), tl.float64)
    at, stop = tl.zeros(mask.shape, tl.int32), tl.zeros(mask.shape, tl.int32)
    while any_lane((node < end) | (at < stop)):
        # Lanes wait at their leaves for the others, so that the warp solves together.
        moving = (node < end) & (at >= stop)
        if any_lane(moving):
            slab = tree + node.to(tl.int64) * (D + 4)
            height, blur = tl.zeros(mask.shape, tl.float64), tl.zeros(mask.shape, tl.float64)
            for j in tl.static_range(D):
                normal = tl.load(slab + j)
                height, blur = height + normal * point[j], blur + tl.abs(normal) * rounding[j]
            hit = moving & (height + blur >= tl.load(slab + D)) & (height - blur <= tl.load(slab + (D + 1)))
            links = as_int32(slab + (D + 2))
            at, stop = tl.load(links + 1, hit, other=at), tl.load(links + (2 * (D + 4) + 1), hit, other=stop)
            node = tl.where(hit, node + 1, tl.load(links, moving, other=node))
        else:
            testing = at < stop
            cell = tl.load(order + at, testing, other=0)
            record = record_at(records, cell, D)
            origin, factors = factors_of(record, testing, D)
            trial, least, slot = barycentric(factors, less(point, origin, D), D)
            found = testing & (least >= -ON_FACET)
            bound = tl.load(sensitivity + cell) * ((MESH_STEPS + OWN_STEPS) * precision) + SLACK
            near = testing & ~found & (least > best_least) & (least > -bound)
            if any_lane(near):
                near, snapped = _snap(record, factors, points, point, rounding, trial, least, slot, near, D)
                weights = choose(near, snapped, weights, D + 1)
            weights = choose(found, non_negative(trial, D), weights, D + 1)
            best, best_least = tl.where(found | near, cell, best), tl.where(near, least, best_least)
            node, at = tl.where(found, end, node), tl.where(found, stop, at + 1)
    return best, weights


@triton.jit
def _is_covered(locator: tl.tensor, point: tl.tuple, mask: tl.tensor, D: tl.constexpr) -> tl.tensor:
    side = tl.load(locator + COVER_SIDE).to(tl.int32)
    bucket = tl.zeros(mask.shape, tl.int32)
    for j in tl.static_range(D):
        low, high = header_float(locator, LOW + j), header_float(locator, HIGH + j)
        bucket = bucket * (side + 2) + ((point[j] - low) * (side.to(tl.float64) / (high - low))).to(tl.int32)
    return tl.load(as_int32(section(locator, COVER)) + bucket, mask, other=0) > 0


@triton.jit
def _is_beyond(
    locator: tl.tensor, link: tl.tensor, point: tl.tuple, rounding: tl.tuple, D: tl.constexpr
) -> tl.tensor:
    named = link <= FIRST_PLANE
    plane = section(locator, PLANES) + (-link + FIRST_PLANE).to(tl.int64) * (D + 2)
    height = tl.zeros(link.shape, tl.float64)
    for j in tl.static_range(D):
        normal = tl.load(plane + j, named, other=0.0)
        height += normal * point[j] - tl.abs(normal) * rounding[j]
    return height > tl.load(plane + D, named, other=0.0)


@triton.jit
def may_be_inside(
    locator: tl.tensor, link: tl.tensor, point: tl.tuple, rounding: tl.tuple, mask: tl.tensor, D: tl.constexpr
) -> tl.tensor:
    """Whether a point whose walk ended at that link needs the cell tree."""
    return _is_covered(locator, point, mask & ~_is_beyond(locator, link, point, rounding, D), D)
