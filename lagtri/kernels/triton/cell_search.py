"""Find a point's cell through the cell tree, as meshing/cell_search.py explains it."""

import triton
import triton.language as tl

from .records import (
    CELL_NODES,
    CELL_ORDER,
    DRIFT_ROUNDINGS,
    DRIFT_SHARE,
    MESH_STEPS,
    ON_FACET,
    OWN_STEPS,
    POINTS,
    RECORDS,
    SENSITIVITY,
    SLACK,
    any_lane,
    as_int32,
    barycentric,
    choose,
    nodes_of,
    non_negative,
    record_at,
    section,
    solve,
    with_rest,
)


@triton.jit
def _snap(
    record: tl.tensor,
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
    gradient = solve(record, rise, mask, D, True)
    tolerance = tl.zeros(mask.shape, tl.float64)
    for j in tl.static_range(D):
        tolerance += tl.abs(gradient[j]) * rounding[j]
    close = mask & (least >= -tolerance - SLACK)

    step = ()
    for j in tl.static_range(D):
        step += (tl.where(gradient[j] < 0, rounding[j], -rounding[j]) * (least / tolerance),)
    change = with_rest(solve(record, step, close, D, False), 0.0, D)
    total = tl.zeros(mask.shape, tl.float64)
    for k in tl.static_range(D + 1):
        total += tl.maximum(weights[k] + change[k], 0.0)
    snapped = ()
    for k in tl.static_range(D + 1):
        snapped += (tl.maximum(weights[k] + change[k], 0.0) / total,)

    nodes = nodes_of(record, close, D)
    for j in tl.static_range(D):
        drift, extent = tl.zeros(mask.shape, tl.float64), tl.zeros(mask.shape, tl.float64)
        for k in tl.static_range(D + 1):
            offset = tl.load(points + nodes[k].to(tl.int64) * D + j, close, other=0.0) - point[j]
            drift, extent = drift + snapped[k] * offset, tl.maximum(extent, tl.abs(offset))
        close &= tl.abs(drift) <= rounding[j] * DRIFT_ROUNDINGS + extent * DRIFT_SHARE
    return close, snapped


@triton.jit
def search_cells(
    locator: tl.tensor,
    point: tl.tuple,
    rounding: tl.tuple,
    best: tl.tensor,
    weights: tl.tuple,
    mask: tl.tensor,
    D: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tuple:
    """`best` and `weights`, replaced in the lanes of `mask` that turn out to have a cell."""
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
            trial, least, slot = barycentric(record, point, testing, D)
            found = testing & (least >= -ON_FACET)
            bound = tl.load(sensitivity + cell) * ((MESH_STEPS + OWN_STEPS) * PRECISION) + SLACK
            near = testing & ~found & (least > best_least) & (least > -bound)
            if any_lane(near):
                near, snapped = _snap(record, points, point, rounding, trial, least, slot, near, D)
                weights = choose(near, snapped, weights, D + 1)
            weights = choose(found, non_negative(trial, D), weights, D + 1)
            best, best_least = tl.where(found | near, cell, best), tl.where(near, least, best_least)
            node, at = tl.where(found, end, node), tl.where(found, stop, at + 1)
    return best, weights
