"""Draw basis functions of degree 2 and 3, which are curved and dip below 0."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.tri import Triangulation

from .._inputs import Floats, Ints
from ..elements import Basis, Field
from ..meshing import Mesh, refine
from ..meshing.extent import bounding_box
from . import marks
from .style import MESH_COLOR, SERIES_COLORS, frame, legend_above

_LEVELS = np.arange(-0.35, 1.2, 0.1)  # with a band round 0, which rounding would otherwise speckle
_LOOK = {"cmap": "RdBu_r", "vmin": -1.05, "vmax": 1.05}
_TRIANGLES, _SIDE = 6000, 300


def _functions(basis: Basis, nodes: list[int]) -> Field:
    return Field(basis, np.arange(basis.n_nodes)[:, None] == nodes)


def _strongest(basis: Basis, nodes: list[int], x: Floats, outside: Any = "nearest") -> Floats:
    """Where functions overlap, the one that is farthest from 0 shows."""
    heights = _functions(basis, nodes)(x, outside)
    return heights[np.arange(len(x)), np.abs(heights).argmax(axis=1)]


def support(basis: Basis, nodes: list[int]) -> Ints:
    """The simplices [k, d + 1] that have any of the nodes."""
    return basis.mesh.simplices[np.isin(basis.cells, nodes).any(axis=1)]


def _sampled(basis: Basis, nodes: list[int]) -> tuple[Triangulation, Floats]:
    used, cells = np.unique(support(basis, nodes), return_inverse=True)
    fine = Mesh(basis.mesh.points[used], cells)
    while 4 * fine.n_cells <= _TRIANGLES:
        fine = refine(fine)
    return Triangulation(fine.points[:, 0], fine.points[:, 1], fine.simplices), _strongest(
        basis, nodes, fine.points
    )


def _nodes_in(basis: Basis, near: Mesh) -> Floats:
    """The basis' nodes [m, d] in some of its cells."""
    is_near = np.isin(basis.mesh.simplices, near.simplices).all(axis=1)
    return basis.points[np.unique(basis.cells[is_near])]


def draw_curves(ax: Any, basis: Basis, near: Mesh, nodes: list[int]) -> None:
    places, look = marks.curve_places(near, basis.degree), {"color": MESH_COLOR, "zorder": 3}
    corners, inner = marks.picked(near.points[:, 0], marks.along(near)), _nodes_in(basis, near)[:, 0]
    ax.plot(corners, np.zeros(len(corners)), "o-", markersize=4, linewidth=0.6, **look)
    ax.plot(inner, np.zeros(len(inner)), "o", markersize=2, **look)
    for node, heights, color in zip(nodes, _functions(basis, nodes)(places[:, None]).T, cycle(SERIES_COLORS)):
        ax.plot(places, heights, color=color, label=f"node {node}")
        ax.fill_between(places, heights, color=color, alpha=0.15, linewidth=0)
    if 1 < len(nodes) <= len(SERIES_COLORS):
        legend_above(ax)


def draw_contours(ax: Any, basis: Basis, near: Mesh, nodes: list[int]) -> Any:
    bands = ax.tricontourf(*_sampled(basis, nodes), _LEVELS, zorder=1, **_LOOK)
    marks.draw_edges(ax, near)
    ax.plot(*_nodes_in(basis, near).T, "o", color=MESH_COLOR, markersize=2)
    ax.use_sticky_edges = False
    ax.ignore_existing_data_limits = True
    frame(ax, near.bounds)
    return bands


def draw_section(ax: Any, basis: Basis, near: Mesh, nodes: list[int]) -> Any:
    bounds = np.array(bounding_box(basis.points[np.unique(support(basis, nodes)), :2]))
    queries = np.tile(basis.points[nodes[0]], (_SIDE**2, 1))
    queries[:, :2] = marks.pixel_centres(bounds, _SIDE)
    heights = np.ma.masked_inside(_strongest(basis, nodes, queries, "zero"), -1e-9, 1e-9)
    bands = ax.contourf(
        *(array.reshape(_SIDE, _SIDE) for array in (*queries.T[:2], heights)), _LEVELS, **_LOOK
    )
    frame(ax, bounds)
    ax.set_title(f"in the plane through node {nodes[0]}")
    return bands


def draw_surface(ax: Any, basis: Basis, near: Mesh, nodes: list[int]) -> None:
    ax.computed_zorder = False
    floor = marks.broken_line(np.pad(near.points, ((0, 0), (0, 1)))[near.edges])
    ax.plot(*floor, color=MESH_COLOR, linewidth=0.5, zorder=1)
    triangles, heights = _sampled(basis, nodes)
    ax.plot_trisurf(
        triangles, heights, linewidth=0, antialiased=False, zorder=2, cmap="coolwarm", vmin=-1, vmax=1
    )
    frame(ax, np.column_stack([near.bounds, [heights.min(), 1]]))
    ax.set_box_aspect((1, 1, 0.55), zoom=0.88)
