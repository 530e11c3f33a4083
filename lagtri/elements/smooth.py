"""Piecewise cubics with a continuous slope, from a value and a slope at each node.

They are Hermite's in 1-D and Clough-Tocher's in 2-D. A cell has the Bernstein coefficients of its cubic. A
triangle has three cubics, which meet at its centre. The kernels pick among them (kernels/locator/element.py),
so no mesh is split.

`xp` is numpy or torch, and so gradients can reach the values, the slopes and the points.
"""

from typing import Any, NamedTuple

import numpy as np

from ..kernels.locator.element import ElementTable
from ..meshing.mesh import Mesh, check_mesh
from .basis import MAX_PAIRS
from .shapes import bernstein

# The corners of each of a cell's `coefficients`. Corner 3 is a triangle's centre.
_CORNERS = {
    1: "000 111 001 110",
    2: "000 111 222  001 112 220  002 110 221  003 113 223  013 123 203  033 133 233  333",
}


class Frame(NamedTuple):
    """What the coefficients need of the cells. Edge i runs from corner i to the next."""

    corners: Any  # [d + 1, t]
    thirds: Any  # [d, d + 1, t, 1]: a third of each edge, axis by axis
    crossings: Any  # [d + 1, t, 1]: how far along an edge the line between its cells' centres meets it


class CubicPieces:
    """The basis of the cells' coefficients. A layer holds it as it does a `Basis`."""

    degree = 3

    def __init__(self, mesh: Mesh) -> None:
        check_mesh(mesh)
        if mesh.dim not in _CORNERS:
            raise ValueError(f"smooth cubics need 1 or 2 dimensions, not {mesh.dim}")
        corners = np.array([list(map(int, name)) for name in _CORNERS[mesh.dim].split()])
        if mesh.n_cells > (most := MAX_PAIRS // len(corners)):
            raise ValueError(f"too many cells: {mesh.n_cells:,}, and the limit for smooth cubics is {most:,}")
        rows = np.arange(mesh.n_cells * len(corners), dtype=np.int32).reshape(mesh.n_cells, -1)
        self.mesh, self.n_nodes = mesh, mesh.n_nodes
        self.table = ElementTable(mesh.locator, bernstein(mesh.dim).functions, rows, corners)

    def __reduce__(self) -> tuple[Any, ...]:
        return CubicPieces, (self.mesh,)


def _take(table: Any, rows: Any) -> Any:
    """`table[rows]`, which NumPy does faster by `take`."""
    return table.take(rows, axis=0) if isinstance(table, np.ndarray) else table[rows]


def frame_of(xp: Any, mesh: Mesh, points: Any) -> Frame:
    """For the mesh's points [n, d], in any units."""

    def beside(array: np.ndarray) -> Any:
        return xp.asarray(np.ascontiguousarray(array), device=points.device, copy=True)

    simplices = np.ascontiguousarray(mesh.simplices.T)
    axes = [_take(points[:, [j]], beside(simplices)) for j in range(mesh.dim)]
    edges = [xp.roll(axis, -1, 0) - axis for axis in axes]
    thirds = xp.stack(edges) / 3
    if mesh.dim == 1:
        return Frame(beside(simplices), thirds, xp.zeros_like(edges[0]))
    # The slope is linear along an edge in the direction that joins the centres. So, as in SciPy, the units of
    # the axes do not matter.
    neighbors, opposite, sums = (
        np.roll(mesh.neighbors.T, 1, 0),
        np.roll(simplices, 1, 0),
        simplices.sum(axis=0),
    )
    is_inner, far = (
        beside(neighbors[..., None] >= 0),
        np.where(neighbors < 0, 0, sums[neighbors] - sums + opposite),
    )
    across = [_take(points[:, [j]], beside(far)) - xp.roll(axis, 1, 0) for j, axis in enumerate(axes)]
    to_centre = [third - xp.roll(third, 1, 0) for third in thirds]
    reach, whole = (x * across[1] - y * across[0] for x, y in (to_centre, edges))
    return Frame(beside(simplices), thirds, xp.where(is_inner, reach / xp.where(is_inner, whole, 1), 0.5))


def coefficients(xp: Any, frame: Frame, values: Any, slopes: Any) -> Any:
    """The table [t k, c] for `CubicPieces`, from values [n, c] and slopes [n, d, c]."""

    def after(array: Any) -> Any:
        return xp.roll(array, -1, 0)

    def before(array: Any) -> Any:
        return xp.roll(array, 1, 0)

    own, rates = (
        _take(values, frame.corners),
        [_take(slopes[:, j], frame.corners) for j in range(slopes.shape[1])],
    )
    ahead = own + sum(rate * third for rate, third in zip(rates, frame.thirds, strict=True))
    parts = [own, ahead]
    if len(own) == 3:
        behind = own - rates[0] * before(frame.thirds[0]) - rates[1] * before(frame.thirds[1])
        inner, third = (own + ahead + behind) / 3, after(behind)
        bends = own - 2 * ahead + third, ahead - 2 * third + after(own)
        middle = (inner + after(inner) - bends[0] - frame.crossings * (bends[1] - bends[0])) / 2
        near = (inner + middle + before(middle)) / 3
        parts += [behind, inner, middle, near, near.mean(0)[None]]
    table = xp.concatenate(parts).swapaxes(0, 1)  # a query then reads neighbouring rows
    return table.reshape(table.shape[0] * table.shape[1], table.shape[2])
