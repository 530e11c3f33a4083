"""Find a point's cell through the cell tree, and decide what counts as inside.

A point is in a cell if its weights are not negative, or if moving each coordinate by its rounding could make
them so. So a node or a point on the boundary is never outside, in float32 or at any offset or scale.
"""

import numpy as np

from .._inputs import EPS, MAX_CORNERS, MAX_DIM, Floats, Ints
from .._jit import Axes, Pointer, address, inline, kernel, shift, stack
from .cell_tree import SLACK, build_cell_tree, node_links
from .factors import barycentric, nodes_of, record_at, solve, weight_gradient
from .mesh import Mesh

# A weight above -ON_FACET needs no second opinion from the next cell.
ON_FACET = 2.0**-50
# A coordinate's rounding is this many float64 steps at the mesh's scale, since it may be computed from the
# nodes, and this many steps of its own dtype.
MESH_STEPS, OWN_STEPS = 8, 2
# The facets of a sliver, moved by rounding, meet far beyond its tip. The weights must therefore reproduce
# the point to this many roundings plus this share of the cell's extent.
DRIFT_ROUNDINGS, DRIFT_SHARE = 64, 2.0**-10


def mesh_rounding(box: Floats) -> Floats:
    """The rounding [d] of coordinates that were computed from nodes in a box [2, d]."""
    return MESH_STEPS * EPS * np.abs(box).max(axis=0)


@inline
def _snap(
    axes: Axes,
    record: Pointer,
    points: Pointer,
    point: Pointer,
    rounding: Pointer,
    slot: int,
    weights: Pointer,
) -> bool:
    """Whether rounding explains the negative weight in `slot`. If so, move the weights into the cell."""
    d = len(axes)
    step = stack(MAX_DIM, np.float64)
    weight_gradient(axes, record, slot, step)
    tolerance = 0.0
    for j in range(d):
        tolerance += abs(step[j]) * rounding[j]
    if weights[slot] < -tolerance - SLACK:
        return False

    # Step onto the facet. Clamping alone would slide the point along a sliver.
    for j in range(d):
        step[j] = (rounding[j] if step[j] < 0 else -rounding[j]) * (weights[slot] / tolerance)
    solve(axes, record, step)
    for j in range(d):
        weights[j + 1] += step[j]
        weights[0] -= step[j]
    total = 0.0
    for k in range(d + 1):
        weights[k] = max(weights[k], 0.0)
        total += weights[k]
    for k in range(d + 1):
        weights[k] /= total

    close = True
    for j in range(d):
        drift = extent = 0.0
        for k in range(d + 1):
            offset = points[nodes_of(axes, record)[k] * d + j] - point[j]
            drift, extent = drift + weights[k] * offset, max(extent, abs(offset))
        close &= abs(drift) <= DRIFT_ROUNDINGS * rounding[j] + DRIFT_SHARE * extent
    return close


@inline
def search_cells(
    axes: Axes,
    records: Pointer,
    points: Pointer,
    tree: Pointer,
    order: Pointer,
    sensitivity: Pointer,
    point: Pointer,
    rounding: Pointer,
    precision: float,
    weights: Pointer,
) -> int:
    """The cell that holds a point [d], or else misses it least and only by its rounding [d], or else -1.

    Fills weights [d + 1]. `precision` is the machine epsilon of the point's dtype.
    """
    d = len(axes)
    trial = stack(MAX_CORNERS, np.float64)
    best, best_least = -1, -np.inf
    node, end = 0, node_links(axes, tree, 0)[0]
    while node < end:
        slab, links = shift(tree, node * (d + 4)), node_links(axes, tree, node)
        height = blur = 0.0
        for j in range(d):
            height, blur = height + slab[j] * point[j], blur + abs(slab[j]) * rounding[j]
        if (height + blur < slab[d]) | (height - blur > slab[d + 1]):
            node = links[0]
            continue
        node += 1
        for at in range(links[1], node_links(axes, tree, node)[1]):
            cell = order[at]
            record = record_at(axes, records, cell)
            least, slot = barycentric(axes, record, point, trial)
            if least >= -ON_FACET or (
                least > max(best_least, -SLACK - (MESH_STEPS + OWN_STEPS) * precision * sensitivity[cell])
                and _snap(axes, record, points, point, rounding, slot, trial)
            ):
                best, best_least = cell, least
                for k in range(d + 1):
                    weights[k] = max(trial[k], 0.0)
                if least >= -ON_FACET:
                    return cell
    return best


@kernel
def _find_all(
    axes: Axes, parts: tuple, simplices: Ints, x: Floats, rounding: Floats, cells: Ints, weights: Floats
) -> None:
    d = len(axes)
    records, points, tree, order, sensitivity = parts
    by_slot = stack(MAX_CORNERS, np.float64)
    for i in range(len(x)):
        cells[i] = cell = search_cells(
            axes,
            address(records),
            address(points),
            address(tree),
            address(order),
            address(sensitivity),
            shift(address(x), i * d),
            address(rounding),
            EPS,
            by_slot,
        )
        for slot in range(d + 1 if cell >= 0 else 0):
            for k in range(d + 1):
                if simplices[cell, k] == nodes_of(axes, record_at(axes, address(records), cell))[slot]:
                    weights[i, k] = by_slot[slot]


def find_cells(mesh: Mesh, x: Floats) -> tuple[Ints, Floats]:
    """The cell [m] of each point [m, d], or -1, and the weights [m, d + 1] of its corners."""
    corners = mesh.points.take(mesh.simplices, axis=0)
    tree = build_cell_tree(corners, mesh._records, np.flatnonzero(~mesh._shapes.flat))
    parts = mesh._records, mesh.points, *tree, mesh._shapes.sensitivity
    cells, weights = np.empty(len(x), np.int64), np.zeros((len(x), mesh.dim + 1))
    _find_all(tuple(range(mesh.dim)), parts, mesh.simplices, x, mesh_rounding(mesh.bounds), cells, weights)
    return cells, weights
