"""Delaunay meshes in which every point is a node."""

__lazy_modules__ = ["scipy.spatial"]

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import Delaunay, KDTree, QhullError

from .._inputs import EPS, Floats, Ints, as_points, check_fixed, frozen, max_cells
from .._interrupts import stoppable_if
from .._rows import number_rows
from ..kernels.locator.factors import factorize
from .adjacency import match_facets
from .duplicates import lexical_order, number_points
from .extent import axis_scales, bounding_box, check_span, precision_of
from .insertion import insert_points
from .mesh import Mesh

_CELLS_PER_POINT = {1: 1, 2: 2, 3: 7, 4: 32, 5: 190, 6: 1300}  # of random points
# Above this many points insertion is several times faster than Qhull, whose time is also quadratic in the
# points on one empty sphere. Below it, Qhull is done before the insertion has compiled.
_QHULL_POINTS = 5000
_QUICK_POINTS = 1000
_BESIDE = 1e-8  # of the range
_UNEVENNESS = 0.007  # of the weights that break ties: enough to outweigh the rounding of a grid's coordinates


class DelaunayMesh(Mesh):
    """A Mesh on m input points, some of which may be repeats. Without repeats, node i is input point i.

    Attributes:
        node_of_input: [m], the node of each input point.
        input_of_node: [n], the input point that each node is: `values[mesh.input_of_node]` are nodal values.
    """

    node_of_input: Ints
    input_of_node: Ints

    def __init__(self, points: Floats, simplices: Ints, node_of_input: Ints, input_of_node: Ints) -> None:
        super().__init__(points, simplices)
        vars(self).update(node_of_input=frozen(node_of_input), input_of_node=frozen(input_of_node))

    def __reduce__(self) -> tuple[Any, ...]:
        return DelaunayMesh, (self.points, self.simplices, self.node_of_input, self.input_of_node)


def delaunay(points: ArrayLike, *, rescale: bool | None = None) -> DelaunayMesh:
    """The Delaunay mesh of points [m, d], or [m] in one dimension. It covers their convex hull.

    Points that repeat, exactly or to float64's rounding, are merged, and every other point is a node.
    Co-spherical points, as in grids, give a conforming mesh without flat cells. The cells do not depend
    on the order of the rows.

    Args:
        rescale: whether to measure lengths with each axis scaled to its range. By default only if the ranges
            differ more than 10,000-fold, as those of different units do.
    """
    check_fixed(points, "points")
    data = as_points(points, "points")
    is_long = len(data) > _QUICK_POINTS or data.shape[1] > 3
    return stoppable_if(is_long, _triangulate)(data, precision_of(points), rescale)


def _triangulate(data: Floats, precision: float, rescale: bool | None) -> DelaunayMesh:
    dim = data.shape[1]
    if len(data) > (most := max_cells(dim) // _CELLS_PER_POINT[dim]):
        raise ValueError(f"too many points: {len(data):,}, and the limit in {dim}-D is {most:,}")
    maps = number_rows(data) if dim == 1 else number_points(data)
    nodes = frozen(data[maps[1]])
    check_span(nodes, precision)
    order = lexical_order(nodes)  # ties between co-spherical points then fall alike for any order of the rows
    if dim == 1:
        return DelaunayMesh(nodes, np.column_stack([order[:-1], order[1:]]), *maps)

    box = frozen(np.array(bounding_box(nodes)))
    scales = axis_scales(box, rescale)
    unit = (nodes - box.mean(axis=0)) / scales
    gridded = dim > 2 and _has_many_ties(unit[order])
    if len(nodes) <= _QHULL_POINTS and not gridded and (sound := _try_qhull(nodes, unit, order, maps)):
        return sound
    powers = 2.0 ** np.ceil(np.log2(np.abs(box).max(axis=0)))  # dividing by these is exact
    for unevenness in (0.0, _UNEVENNESS)[gridded:]:
        cells: Ints = frozen(order[insert_points(nodes[order] / powers, powers / scales, unevenness)])
        shapes = factorize(nodes, cells, box)[1]
        # Drop thin cells generously, but only if their centres stay inside to within rounding.
        for thinness in (1 / 64, 1 / 2):
            dropped = _rind(cells, shapes.flat | (shapes.sensitivity * EPS > thinness), len(nodes))
            mesh = DelaunayMesh(nodes, cells[~dropped], *maps)
            corners = nodes[cells[dropped]]
            centres = corners[:, 0] + (corners - corners[:, :1]).mean(axis=1)
            if not dropped.any() or mesh.locate(centres)[0].min() >= 0:
                break
        if not _has_pancakes(mesh, unit):
            break
    return _without_orphans(mesh, unit)


def _without_orphans(mesh: DelaunayMesh, unit: Floats) -> DelaunayMesh:
    """Merge each node that has only flat cells, and so no say in any value, into a node right beside it."""

    kept = np.bincount(mesh.simplices[~mesh.is_flat].ravel(), minlength=mesh.n_nodes) > 0
    if kept.all():
        return mesh
    gap, nearest = KDTree(unit[kept]).query(unit[~kept])
    target = np.arange(mesh.n_nodes)
    target[~kept] = np.where(gap < _BESIDE, np.flatnonzero(kept)[nearest], target[~kept])
    kept = target == np.arange(mesh.n_nodes)
    number = kept.cumsum() - 1
    cells = number[mesh.simplices[kept[mesh.simplices].all(axis=1)]]
    return DelaunayMesh(
        mesh.points[kept], cells, number[target[mesh.node_of_input]], mesh.input_of_node[kept]
    )


def _has_many_ties(unit: Floats) -> bool:
    """Whether the points look like a grid, on which Qhull and unweighted insertion would give flat cells."""

    nearest, second = KDTree(unit, balanced_tree=False).query(unit[:: len(unit) // 1000 + 1], k=[2, 3])[0].T
    return bool((second - nearest < 1e-5 * nearest).mean() > 0.05)


def _try_qhull(nodes: Floats, unit: Floats, order: Ints, maps: tuple[Ints, Ints]) -> DelaunayMesh | None:
    """Qhull's mesh, unless it leaves out a node, folds, cracks or has flat cells."""

    try:
        qhull = Delaunay(unit[order])
        mesh = DelaunayMesh(nodes, order[qhull.simplices], *maps)
    except (QhullError, ValueError):
        return None
    whole = np.bincount(mesh.simplices.ravel(), minlength=len(nodes)).all()
    sound = np.array_equal(mesh.neighbors, qhull.neighbors) and mesh._shapes.sensitivity.max() * EPS < 1e-3
    return mesh if whole and sound and not _has_pancakes(mesh, unit) else None


def _has_pancakes(mesh: Mesh, unit: Floats) -> bool:
    """Whether rounded co-spherical points left inner cells with long edges but next to no volume."""
    if mesh.dim == 2:
        return False
    dwarfed = mesh.volumes < 1e-6 * mesh.volumes[mesh.neighbors].max(axis=1)
    inner = mesh.simplices[(dwarfed & (mesh.neighbors.min(axis=1) >= 0)) | mesh.is_flat]
    if not len(inner):
        return False
    corners = unit[inner]
    shortest = np.full(len(inner), np.inf)
    for one, other in zip(*np.triu_indices(mesh.dim + 1, 1), strict=True):
        shortest = np.minimum(shortest, np.linalg.norm(corners[:, one] - corners[:, other], axis=1))
    return bool((np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) < 1e-7 * shortest**mesh.dim).any())


def _rind(cells: Ints, flat: np.ndarray, n_nodes: int) -> np.ndarray:
    """Those of the `flat` cells [t] that lie in a side of the hull, unless a node has no other."""
    if not flat.any():
        return flat
    neighbors = match_facets(cells, np.zeros_like(flat), np.zeros(len(cells), np.int8))
    dropped = np.zeros_like(flat)
    front = np.flatnonzero(flat & (neighbors.min(axis=1) < 0))
    while len(front):
        dropped[front] = True
        front = np.unique(neighbors[front])
        front = front[(front >= 0) & flat[front] & ~dropped[front]]
    orphans = np.bincount(cells[~dropped].ravel(), minlength=n_nodes) == 0
    return dropped & ~orphans[cells].any(axis=1)
