"""The slow path of point location, as cpu/search.py explains it."""

import triton
import triton.language as tl

from .cell_search import search_cells
from .records import (
    COVER,
    COVER_SIDE,
    FACE_BOXES,
    FACE_LEAVES,
    FACES_PER_LEAF,
    FAR,
    FIRST_PLANE,
    HIGH,
    LOW,
    N_CELLS,
    NEAREST,
    OWN_STEPS,
    PLACE_BITS,
    PLANES,
    POINTS,
    RECORDS,
    ROUNDING,
    ZERO,
    any_lane,
    as_int32,
    choose,
    dot,
    header_float,
    nodes_of,
    real_slots,
    record_at,
    section,
    solve,
    with_rest,
)


@triton.jit
def _box_distance(
    boxes: tl.tensor, node: tl.tensor, point: tl.tuple, excess: tl.tuple, mask: tl.tensor, D: tl.constexpr
) -> tl.tensor:
    total = tl.zeros(mask.shape, tl.float64)
    for i in range(D):  # not unrolled, to spare registers
        row = boxes + (node.to(tl.int64) * D + i) * (D + 2)
        along, beyond = dot(row, point, mask, D), dot(row, excess, mask, D)
        step = tl.maximum(beyond, tl.load(row + D, mask, other=0.0) - along)
        step = tl.minimum(step, tl.load(row + (D + 1), mask, other=0.0) - along)
        total += step * (step - 2 * beyond)
    return tl.where(mask, total, float("inf"))


@triton.jit
def _project(
    locator: tl.tensor, face: tl.tensor, point: tl.tuple, excess: tl.tuple, mask: tl.tensor, D: tl.constexpr
) -> tl.tuple:
    """Distance of the projection on a face (infinite if off it), and its weights."""
    record, points = record_at(section(locator, RECORDS), face, D), section(locator, POINTS)
    nodes = nodes_of(record, mask, D)
    offset = ()
    for j in tl.static_range(D):
        offset += (point[j] + excess[j] - tl.load(record + j, mask, other=0.0),)
    weights = with_rest(real_slots(solve(record, offset, mask, D, False), nodes, D), 1.0, D)
    within = mask
    for k in tl.static_range(D + 1):
        within &= weights[k] >= 0
    total = tl.zeros(mask.shape, tl.float64)
    for j in tl.static_range(D):
        origin = tl.load(record + j, within, other=0.0)
        step = origin - point[j]
        for k in tl.static_range(1, D + 1):
            corner = tl.load(points + nodes[k].to(tl.int64) * D + j, within & (nodes[k] >= 0), other=0.0)
            step += weights[k] * (corner - origin)
        total += step * (step - 2 * excess[j])
    return tl.where(within, total, float("inf")), weights


@triton.jit
def _search_faces(
    locator: tl.tensor, point: tl.tuple, excess: tl.tuple, weights: tl.tuple, mask: tl.tensor, D: tl.constexpr
) -> tl.tuple:
    """The record of the face that holds the closest point, and its weights."""
    boxes, leaves = section(locator, FACE_BOXES), tl.load(locator + FACE_LEAVES).to(tl.int32)
    n_cells = tl.load(locator + N_CELLS).to(tl.int32)
    per_leaf = tl.load(locator + FACES_PER_LEAF).to(tl.int32)
    best, trail = tl.full(mask.shape, -1, tl.int32), tl.zeros(mask.shape, tl.int32)
    reach = tl.full(mask.shape, float("inf"), tl.float64)
    node = tl.where(mask & (leaves > 0), 1, 0)
    while any_lane(node > 0):
        # Lanes wait at their leaves for the others, so that the warp projects together.
        inner = (node > 0) & (node < leaves)
        if any_lane(inner):
            left = _box_distance(boxes, 2 * node, point, excess, inner, D)
            right = _box_distance(boxes, 2 * node + 1, point, excess, inner, D)
            down = tl.minimum(left, right) < reach
            node = tl.where(down, 2 * node + (right < left).to(tl.int32), node)
            trail = tl.where(down, 2 * trail + (tl.maximum(left, right) < reach).to(tl.int32), trail)
            rising = inner & ~down
        else:
            rising = node > 0
            at = 0
            while at < per_leaf:
                face = n_cells + (node - leaves) * per_leaf + at
                distance, trial = _project(locator, face, point, excess, rising, D)
                weights = choose(distance < reach, trial, weights, D + 1)
                best, reach = tl.where(distance < reach, face, best), tl.minimum(distance, reach)
                at += 1
        span = tl.maximum(trail & -trail, 1)  # 2 ^ levels up to the nearest sibling that waits
        node = tl.where(rising, tl.where(trail > 0, (node // span) ^ 1, 0), node)
        trail = tl.where(rising & (trail > 0), (trail // span) ^ 1, trail)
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
def settle(
    locator: tl.tensor,
    query: tl.tuple,
    point: tl.tuple,
    cell: tl.tensor,
    weights: tl.tuple,
    mask: tl.tensor,
    D: tl.constexpr,
    RULE: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tuple:
    """Place and weights of a query, given its clamp to the box and the outcome of the walk."""
    clamped, valid = tl.zeros(mask.shape, tl.int32), mask
    excess, rounding = (), ()
    for j in tl.static_range(D):
        valid &= query[j] == query[j]
        beyond = query[j] - point[j]
        beyond = tl.where(beyond > FAR, FAR, tl.where(beyond < -FAR, -FAR, beyond))
        rounding += (header_float(locator, ROUNDING + j) + tl.abs(point[j]) * (OWN_STEPS * PRECISION),)
        clamped |= (tl.abs(beyond) > rounding[j]).to(tl.int32) << j
        excess += (beyond,)
    wanted = valid if RULE == NEAREST else valid & (clamped == 0)

    unsure = _is_covered(
        locator, point, wanted & (cell < 0) & ~_is_beyond(locator, cell, point, rounding, D), D
    )
    cell, weights = search_cells(locator, point, rounding, cell, weights, unsure, D, PRECISION)
    if RULE == NEAREST:
        lost = wanted & (cell < 0)
        face, weights = _search_faces(locator, point, excess, weights, lost, D)
        cell, clamped = tl.where(lost, face, cell), tl.where(lost, 0, clamped)

    placed = wanted & (cell >= 0)
    filler = tl.where(valid & (RULE == ZERO), 0.0, float("nan")).to(tl.float64)
    result = ()
    for k in tl.static_range(D + 1):
        result += (tl.where(placed, weights[k], filler),)
    return tl.where(placed, cell.to(tl.int64) << PLACE_BITS | clamped, -1), result
