"""The nearest face of the boundary, through the tree of locator/face_tree.py."""

import numpy as np

from ..._inputs import MAX_CORNERS, MAX_DIM
from ..._jit import Axes, Pointer, inline, shift, stack
from ..locator import layout
from ..locator.factors import barycentric, nodes_of, record_at
from .walk import section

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
def search_faces(axes: Axes, locator: Pointer, point: Pointer, excess: Pointer, weights: Pointer) -> int:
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
