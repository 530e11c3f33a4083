"""The nearest face of the boundary, as cpu/face_search.py and locator/face_tree.py explain it."""

import triton
import triton.language as tl

from .records import (
    FACE_BOXES,
    FACE_LEAVES,
    FACES_PER_LEAF,
    N_CELLS,
    POINTS,
    RECORDS,
    any_lane,
    choose,
    factors_of,
    nodes_of,
    pick,
    real_slots,
    record_at,
    repeat,
    section,
    solve,
    with_rest,
    words_of,
)

_REMEMBERED = tl.constexpr(4)  # 2 and 8 both took more instructions, on a disc and on a plate with holes


@triton.jit
def _trailing_zeros(bits: tl.tensor) -> tl.tensor:
    """From the exponent of the lowest bit as a float."""
    return (tl.maximum(bits & -bits, 1).to(tl.float32).to(tl.int32, bitcast=True) >> 23) - 127


@triton.jit
def _row_distance(row: tl.tuple, point: tl.tuple, excess: tl.tuple, D: tl.constexpr) -> tl.tensor:
    along, beyond = row[0] * point[0], row[0] * excess[0]
    for j in tl.static_range(1, D):
        along, beyond = along + row[j] * point[j], beyond + row[j] * excess[j]
    step = tl.minimum(tl.maximum(beyond, row[D] - along), row[D + 1] - along)
    return step * (step - 2 * beyond)


@triton.jit
def _box_distances(
    boxes: tl.tensor, node: tl.tensor, point: tl.tuple, excess: tl.tuple, mask: tl.tensor, D: tl.constexpr
) -> tl.tuple:
    """To a node's two children, whose boxes follow each other."""
    pair = boxes + tl.where(mask, node, 0).to(tl.int64) * (2 * D * (D + 2))
    left, right = tl.zeros(mask.shape, tl.float64), tl.zeros(mask.shape, tl.float64)
    if D <= 2:
        words = words_of(pair, mask, 0, 2 * D * (D + 2))
        for i in tl.static_range(D):
            left += _row_distance(words[i * (D + 2) :], point, excess, D)
            right += _row_distance(words[(D + i) * (D + 2) :], point, excess, D)
    else:
        for i in range(D):  # not unrolled, to spare registers and the time to compile
            left_row, right_row = (), ()
            for j in tl.static_range(D + 2):
                left_row += (tl.load(pair + i * (D + 2) + j),)
                right_row += (tl.load(pair + (D + i) * (D + 2) + j),)
            left += _row_distance(left_row, point, excess, D)
            right += _row_distance(right_row, point, excess, D)
    return left, right


@triton.jit
def _project(
    locator: tl.tensor, face: tl.tensor, point: tl.tuple, excess: tl.tuple, mask: tl.tensor, D: tl.constexpr
) -> tl.tuple:
    """Distance of the projection on a face (infinite if off it), and its weights."""
    record, points = record_at(section(locator, RECORDS), face, D), section(locator, POINTS)
    nodes = nodes_of(record, mask, D)
    origin, factors = factors_of(record, mask, D)
    offset = ()
    for j in tl.static_range(D):
        offset += (point[j] + excess[j] - origin[j],)
    weights = with_rest(real_slots(solve(factors, offset, D, False), nodes, D), 1.0, D)
    within = mask
    for k in tl.static_range(D + 1):
        within &= weights[k] >= 0
    total = tl.zeros(mask.shape, tl.float64)
    for axis in tl.range(D, loop_unroll_factor=2 if D == 2 else 1):
        start = pick(origin, axis, D)
        step = start - pick(point, axis, D)
        for k in tl.static_range(1, D + 1):
            corner = tl.load(points + nodes[k].to(tl.int64) * D + axis, within & (nodes[k] >= 0), other=0.0)
            step += weights[k] * (corner - start)
        total += step * (step - 2 * pick(excess, axis, D))
    return tl.where(within, total, float("inf")), weights


@triton.jit
def search_faces(
    locator: tl.tensor, point: tl.tuple, excess: tl.tuple, mask: tl.tensor, D: tl.constexpr
) -> tl.tuple:
    """The record of the face that holds the closest point, and its weights."""
    boxes, leaves = section(locator, FACE_BOXES), tl.load(locator + FACE_LEAVES).to(tl.int32)
    n_cells = tl.load(locator + N_CELLS).to(tl.int32)
    per_leaf = tl.load(locator + FACES_PER_LEAF).to(tl.int32)
    best, trail = tl.full(mask.shape, -1, tl.int32), tl.zeros(mask.shape, tl.int32)
    weights = repeat(tl.zeros(mask.shape, tl.float64), D + 1)
    reach = tl.full(mask.shape, float("inf"), tl.float64)
    node = tl.where(mask & (leaves > 0), 1, 0)
    # Bit i of the trail says that the sibling of the ancestor i levels up is still to be visited.
    # The distances of the last few such siblings spare most of those visits.
    waiting = repeat(tl.full(mask.shape, float("-inf"), tl.float64), _REMEMBERED)
    while any_lane(node > 0):
        # The lanes do together what most of them are ready for.
        inner, at_leaf = (node > 0) & (node < leaves), node >= leaves
        if tl.sum(inner.to(tl.int32) - at_leaf.to(tl.int32)) > 0:
            left, right = _box_distances(boxes, node, point, excess, inner, D)
            down, farther = inner & (tl.minimum(left, right) < reach), tl.maximum(left, right)
            node = tl.where(down, 2 * node + (right < left).to(tl.int32), node)
            trail = tl.where(down, 2 * trail + (farther < reach).to(tl.int32), trail)
            waiting = choose(down & (farther < reach), (farther,) + waiting, waiting, _REMEMBERED)  # noqa: RUF005
            rising = inner & ~down
        else:
            rising = at_leaf
            at = 0
            while at < per_leaf:
                face = n_cells + (node - leaves) * per_leaf + at
                distance, trial = _project(locator, face, point, excess, rising, D)
                weights = choose(distance < reach, trial, weights, D + 1)
                best, reach = tl.where(distance < reach, face, best), tl.minimum(distance, reach)
                at += 1
        while any_lane(rising):
            levels = _trailing_zeros(trail)
            node = tl.where(rising, tl.where(trail > 0, (node >> levels) ^ 1, 0), node)
            trail = tl.where(rising & (trail > 0), (trail >> levels) ^ 1, trail)
            is_far = waiting[0] >= reach
            unknown = tl.full(mask.shape, float("-inf"), tl.float64)
            waiting = choose(rising, waiting[1:] + (unknown,), waiting, _REMEMBERED)  # noqa: RUF005
            rising &= is_far & (node > 0)
    return best, weights
