"""Meshes of polygons."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
lazy import shapely

from .._inputs import EPS, as_size
from .._interrupts import stoppable
from .._rows import number_rows
from .._warn import warn
from . import ruppert
from .mesh import Mesh, edge_lengths
from .region import as_region
from .triangles import CELLS, NODES, Triangles

_USUAL_NODES = 1000
_MAX_NODES = 10_000_000
_SPARE = 1.1  # room to mend the thin triangles that the last nodes make
_NODES_PER_CORNER = 30  # the most that good shapes may cost when no count is given
_SMOOTHING_ROUNDS = 4


@stoppable
def from_polygon(polygon: Any, n_nodes: int | None = None) -> Mesh:
    """A mesh that covers a shapely Polygon or MultiPolygon exactly, holes left open.

    No angle is below 25°, except at sharper corners of the polygon. Every corner is a node, and the first
    nodes are the corners. A ring that touches itself is repaired, unless that leaves its area in doubt.

    Args:
        n_nodes: the number of nodes, to within a tenth. If that is too few for good shapes, or fewer than the
            corners, a warning says so. By default 1,000, or as many as good shapes need.
    """
    first = _triangulate(as_region(polygon))
    corners = first.n_nodes
    wanted = _USUAL_NODES if n_nodes is None else as_size(n_nodes, "n_nodes", 3, _MAX_NODES)
    room = max(int(_SPARE * wanted), corners) if n_nodes else 100 * wanted + _NODES_PER_CORNER * corners

    mesh = Triangles(
        made=np.array([corners, first.n_cells]),
        points=np.empty((room, 2)),
        side=np.full((room, 2), -1),
        cells=np.empty((first.n_cells + 2 * room, 3), np.int64),
        links=np.empty((first.n_cells + 2 * room, 3), np.int64),
    )
    order = np.where(first._shapes.determinant[:, None] > 0, [0, 1, 2], [0, 2, 1])
    mesh.points[:corners] = first.points
    mesh.cells[: first.n_cells] = np.take_along_axis(first.simplices, order, axis=1)
    mesh.links[: first.n_cells] = np.take_along_axis(first.neighbors, order, axis=1)
    ruppert.flip_all(mesh)
    shortest = 1024 * EPS * np.abs(first.bounds).max()
    if not ruppert.improve(mesh, corners, wanted, shortest, np.zeros(len(mesh.cells), np.int64)):
        warn(
            f"{n_nodes or room:,} nodes are too few for good shapes on this polygon of {corners:,} corners, "
            "so some triangles are thin. Simplify the polygon, or "
            + ("leave the number out" if n_nodes else "ask for more"),
        )
    cells = mesh.cells[: mesh.made[CELLS]]
    for _ in range(_SMOOTHING_ROUNDS):
        starts = np.pad(np.bincount(cells.ravel()).cumsum(), (1, 0))
        ruppert.smooth(mesh, corners, starts, np.argsort(cells.ravel()))
        ruppert.flip_all(mesh)
    result = Mesh(mesh.points[: mesh.made[NODES]], cells)
    lengths = edge_lengths(result.points, result.edges)
    unused = np.flatnonzero(np.bincount(cells.ravel(), minlength=result.n_nodes) == 0)
    for node in [*unused, *result.edges[lengths < shortest, 0]][:1]:
        warn(
            f"near {result.points[node].tolist()} the polygon has a detail about as fine as the rounding "
            "of its coordinates, where the mesh is thin or leaves out a hairline. Try shapely.set_precision",
        )
    return result


def _corner_triangles(region: Any) -> np.ndarray:
    """[t, 3, 2]. GEOS fails on about one polygon with many holes in a thousand, but seldom when turned."""

    for signs in ([1, 1], [-1, -1], [-1, 1], [1, -1]):
        with suppress(shapely.errors.GEOSException):
            triangles = shapely.constrained_delaunay_triangles(
                shapely.transform(region, partial(np.multiply, signs))
            )
            return shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3] * signs
    raise ValueError("shapely cannot triangulate this polygon: try shapely.set_precision or simplify")


def _triangulate(region: Any) -> Mesh:
    """The polygon on its own corners."""
    points = _corner_triangles(region).reshape(-1, 2)
    number, first = number_rows(points)
    mesh = Mesh(points[first], number.reshape(-1, 3))
    if mesh.is_flat.any():  # between corners that lie in a line but for rounding
        mesh = Mesh(mesh.points, mesh.simplices[~mesh.is_flat])
    return mesh
