"""Find a point's cell through the cell tree. locator/rounding.py says what counts as inside."""

import numpy as np

from ..._inputs import MAX_CORNERS, MAX_DIM
from ..._jit import Axes, Pointer, inline, shift, stack, view
from ..locator import layout
from ..locator.cell_tree import SLACK, node_links
from ..locator.factors import barycentric, nodes_of, record_at, solve, weight_gradient
from ..locator.rounding import DRIFT_ROUNDINGS, DRIFT_SHARE, MESH_STEPS, ON_FACET, OWN_STEPS
from .walk import plane_at, section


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
    locator: Pointer,
    point: Pointer,
    rounding: Pointer,
    precision: float,
    weights: Pointer,
) -> int:
    """The cell that holds a point [d], or else misses it least and only by its rounding [d], or else -1.

    Fills weights [d + 1]. `precision` is the machine epsilon of the point's dtype.
    """
    d = len(axes)
    records, points = section(locator, layout.RECORDS), section(locator, layout.POINTS)
    tree, order = section(locator, layout.CELL_NODES), view(section(locator, layout.CELL_ORDER), np.int32)
    sensitivity, trial = section(locator, layout.SENSITIVITY), stack(MAX_CORNERS, np.float64)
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


@inline
def may_be_inside(axes: Axes, locator: Pointer, link: int, point: Pointer, rounding: Pointer) -> bool:
    """Whether a point whose walk ended at that link needs the cell tree."""
    return not _is_beyond(axes, locator, link, point, rounding) and _is_covered(axes, locator, point)
