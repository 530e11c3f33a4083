"""The slow path of point location, for queries that the walk does not settle."""

import numpy as np

from ..._inputs import MAX_CORNERS, MAX_DIM
from ..._jit import Axes, Pointer, inline, shift, stack, subroutine, view
from ...meshing.cell_search import OWN_STEPS, search_cells
from ...meshing.factors import barycentric, nodes_of, record_at
from ..locator import layout
from .walk import plane_at, section

# Distances are compared as |query - p|² - |excess|², where query = point + excess and point is in the
# bounding box. That form tells faces apart however far away the query is.


@inline
def _box_distance(axes: Axes, boxes: Pointer, node: int, point: Pointer, excess: Pointer) -> float:
    d = len(axes)
    total = 0.0
    for i in range(d):
        row = shift(boxes, (node * d + i) * (d + 2))
        along = beyond = 0.0
        for j in range(d):
            along += row[j] * point[j]
            beyond += row[j] * excess[j]
        step = min(max(beyond, row[d] - along), row[d + 1] - along)
        total += step * (step - 2 * beyond)
    return total


@inline
def _project(
    axes: Axes, locator: Pointer, face: int, point: Pointer, excess: Pointer, weights: Pointer
) -> float:
    """Fill the weights of the projection on a face. Returns its distance, infinite if off the face."""
    d = len(axes)
    record = record_at(axes, section(locator, layout.RECORDS), face)
    nodes, points = nodes_of(axes, record), section(locator, layout.POINTS)
    query = stack(MAX_DIM, np.float64)
    for j in range(d):
        query[j] = point[j] + excess[j]
    barycentric(axes, record, query, weights)
    weights[0], within = 1.0, True
    for k in range(1, d + 1):
        weights[k] = weights[k] if nodes[k] >= 0 else 0.0
        weights[0] -= weights[k]
        within &= weights[k] >= 0
    if not (within and weights[0] >= 0):
        return np.inf
    total = 0.0
    for j in range(d):
        step = record[j] - point[j]
        for k in range(1, d + 1):
            step += weights[k] * (points[max(nodes[k], 0) * d + j] - record[j])
        total += step * (step - 2 * excess[j])
    return total


@inline
def _search_faces(axes: Axes, locator: Pointer, point: Pointer, excess: Pointer, weights: Pointer) -> int:
    """The record of the face that holds the closest point; fills its weights."""
    boxes, leaves = section(locator, layout.FACE_BOXES), locator[layout.FACE_LEAVES]
    per_leaf = locator[layout.FACES_PER_LEAF]
    trial = stack(MAX_CORNERS, np.float64)
    best, reach = -1, np.inf
    # Bit i of the trail says that the sibling of the ancestor i levels up is still to be visited.
    node, trail = min(leaves, 1), 0
    while node:
        if node < leaves:
            left = _box_distance(axes, boxes, 2 * node, point, excess)
            right = _box_distance(axes, boxes, 2 * node + 1, point, excess)
            if min(left, right) < reach:
                node, trail = 2 * node + (right < left), 2 * trail + (max(left, right) < reach)
                continue
        else:
            first = locator[layout.N_CELLS] + (node - leaves) * per_leaf
            for face in range(first, first + per_leaf):
                distance = _project(axes, locator, face, point, excess, trial)
                if distance < reach:
                    best, reach = face, distance
                    for k in range(len(axes) + 1):
                        weights[k] = trial[k]
        while node and not (trail & 1 and _box_distance(axes, boxes, node ^ 1, point, excess) < reach):
            node, trail = node >> 1, trail >> 1
        if node:
            node, trail = node ^ 1, trail ^ 1
    return best


@inline
def _is_covered(axes: Axes, locator: Pointer, point: Pointer) -> bool:
    """Whether any cell's box comes near a point of the bounding box (locator/cover.py)."""
    header, side = view(locator, np.float64), locator[layout.COVER_SIDE]
    bucket = 0
    for j in range(len(axes)):
        low, high = header[layout.LOW + j], header[layout.HIGH + j]
        bucket = bucket * (side + 2) + int((point[j] - low) * (side / (high - low)))
    return view(section(locator, layout.COVER), np.int32)[bucket] > 0


@inline
def _is_beyond(axes: Axes, locator: Pointer, link: int, point: Pointer, rounding: Pointer) -> bool:
    """Whether the plane at the end of a walk parts the point from the mesh (locator/hull.py)."""
    if link > layout.FIRST_PLANE:
        return False
    plane, height = plane_at(axes, locator, link), 0.0
    for j in range(len(axes)):
        height += plane[j] * point[j] - abs(plane[j]) * rounding[j]
    return height > plane[len(axes)]


@subroutine
def settle(
    axes: Axes,
    locator: Pointer,
    query: Pointer,
    point: Pointer,
    cell: int,
    precision: float,
    rule: int,
    weights: Pointer,
) -> int:
    """The place of a query [d], given its clamp to the box and the outcome of the walk; fills weights."""
    d = len(axes)
    excess, rounding = stack(MAX_DIM, np.float64), stack(MAX_DIM, np.float64)
    clamped, is_nan = 0, False
    for j in range(d):
        is_nan |= query[j] != query[j]
        excess[j] = min(max(query[j] - point[j], -layout.FAR), layout.FAR)
        rounding[j] = view(locator, np.float64)[layout.ROUNDING + j] + OWN_STEPS * precision * abs(point[j])
        clamped |= (abs(excess[j]) > rounding[j]) << j

    if not is_nan and (rule == layout.NEAREST or not clamped):
        if (
            cell < 0
            and not _is_beyond(axes, locator, cell, point, rounding)
            and _is_covered(axes, locator, point)
        ):
            cell = search_cells(
                axes,
                section(locator, layout.RECORDS),
                section(locator, layout.POINTS),
                section(locator, layout.CELL_NODES),
                view(section(locator, layout.CELL_ORDER), np.int32),
                section(locator, layout.SENSITIVITY),
                point,
                rounding,
                precision,
                weights,
            )
        # If the clamped query is in the mesh, it is the closest point, since the mesh is in the box.
        if cell >= 0:
            return cell << layout.PLACE_BITS | clamped
        face = _search_faces(axes, locator, point, excess, weights) if rule == layout.NEAREST else -1
        if face >= 0:
            return face << layout.PLACE_BITS

    for k in range(d + 1):
        weights[k] = 0.0 if rule == layout.ZERO and not is_nan else np.nan
    return -1
