"""Draw basis functions."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LightSource, to_rgb
from matplotlib.tri import Triangulation
lazy from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from .._inputs import Floats, as_count, check_choice
from ..elements import Basis, Field, as_basis
from ..meshing import Mesh
from ..meshing.extent import bounding_box
from . import curved_basis, marks
from .style import (
    BASIS_MAP,
    MESH_COLOR,
    SERIES_COLORS,
    axes_for,
    colour_bar,
    frame,
    input_names,
    label,
    legend_above,
)

_LEVELS = np.linspace(0, 1, 11)
_MAX_CELLS = 400  # of a larger mesh, only the nodes' surroundings are shown


def plot_basis(
    mesh: Mesh | Basis,
    node: int | Sequence[int],
    *,
    kind: Literal["contour", "surface"] | None = None,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the basis function of a node, or those of several.

    In 1-D they are tents, or curves. In 2-D they are contours, or surfaces if `kind` or 3-D Axes ask for
    that. In more dimensions they are contours in the plane of the first two axes through the first node.
    """
    basis = as_basis(mesh)
    mesh, nodes = basis.mesh, [as_count(each, "node") for each in np.array(node, object).ravel()]
    if not nodes or not all(0 <= each < basis.n_nodes for each in nodes):
        raise ValueError(f"node must be from 0 to {basis.n_nodes - 1}, or a list of those, not {node}")
    kind = kind or ("surface" if ax is not None and ax.name == "3d" else "contour")
    check_choice(kind, "kind", ("contour", "surface"))
    if kind == "surface" and mesh.dim != 2:
        raise ValueError(f"a surface needs a 2-D mesh, but this one is {mesh.dim}-D")
    if unused := np.setdiff1d(nodes, basis.cells).tolist():
        raise ValueError(f"node {unused[0]} belongs to no cell, so it has no basis function")
    is_small = mesh.n_cells <= _MAX_CELLS and mesh.dim < 3
    near = mesh if is_small else Mesh(mesh.points, surroundings(mesh, curved_basis.support(basis, nodes), 1))
    axes, names = axes_for(ax, "3d" if kind == "surface" else None), input_names(None, mesh.dim)[:2]
    name = f"basis function of node {nodes[0]}" if len(nodes) == 1 else "basis functions"
    draw, draw_curved = _DRAWERS["surface" if kind == "surface" else min(mesh.dim, 3)]
    bands = draw(axes, near, nodes) if basis.degree == 1 else draw_curved(axes, basis, near, nodes)
    if colorbar and bands is not None:
        colour_bar(axes, bands, name, ticks=None if basis.degree == 1 else np.arange(-1, 6) / 5)
    label(axes, [*names, name if mesh.dim == 1 else "value"] if mesh.dim == 1 or kind == "surface" else names)
    return axes


def surroundings(mesh: Mesh, nodes: Any, rings: int = 2) -> Any:
    """The cells [k, d + 1] at some nodes, and for a second ring also those that touch them."""
    for _ in range(rings):
        is_chosen = np.zeros(mesh.n_nodes, bool)
        is_chosen[nodes] = True
        nodes = mesh.simplices[is_chosen[mesh.simplices].any(axis=1)]
    return nodes


def hat_values(mesh: Mesh, node: int) -> Floats:
    return (np.arange(mesh.n_nodes) == node).astype(np.float64)


def _draw_tents(ax: Any, mesh: Mesh, nodes: list[int]) -> None:
    order = marks.along(mesh)
    places = marks.picked(mesh.points[:, 0], order)
    ax.plot(places, np.zeros(len(order)), "o-", color=MESH_COLOR, markersize=3, linewidth=0.6, zorder=3)
    for node, color in zip(nodes, cycle(SERIES_COLORS)):
        heights = marks.picked(hat_values(mesh, node), order)
        ax.plot(places, heights, color=color, label=f"node {node}")
        ax.fill_between(places, heights, color=color, alpha=0.15, linewidth=0)
    if 1 < len(nodes) <= len(SERIES_COLORS):
        legend_above(ax)


def _draw_contours(ax: Any, mesh: Mesh, nodes: list[int]) -> Any:
    look = {"cmap": BASIS_MAP, "vmin": 0, "vmax": 1, "zorder": 1}
    supports = {
        node: Triangulation(mesh.points[:, 0], mesh.points[:, 1], surroundings(mesh, [node], 1))
        for node in nodes
    }
    # Level by level, so that where functions overlap the higher one shows.
    bands = [
        ax.tricontourf(support, hat_values(mesh, node), _LEVELS[level:], **look)
        for level in range(len(_LEVELS) - 1 if len(nodes) > 1 else 1)
        for node, support in supports.items()
    ]
    marks.draw_edges(ax, mesh)
    ax.use_sticky_edges = False
    ax.ignore_existing_data_limits = True
    frame(ax, mesh.bounds)
    return bands[0]


def _draw_section(ax: Any, mesh: Mesh, nodes: list[int]) -> Any:
    side, bounds = 300, np.array(bounding_box(mesh.points[np.unique(surroundings(mesh, nodes, 1)), :2]))
    queries = np.tile(mesh.points[nodes[0]], (side**2, 1))
    queries[:, :2] = marks.pixel_centres(bounds, side)
    heights = Field(mesh, np.column_stack([hat_values(mesh, node) for node in nodes]))(queries, "nan").max(
        axis=1
    )
    grids = (array.reshape(side, side) for array in (*queries.T[:2], np.ma.masked_less(heights, 1e-9)))
    bands = ax.contourf(*grids, _LEVELS, cmap=BASIS_MAP)
    frame(ax, bounds)
    ax.set_title(f"in the plane through node {nodes[0]}")
    return bands


def _highest_part(mesh: Mesh, node: int, nodes: list[int]) -> Floats:
    """Faces [k, 4, 3] of a tent where no other is above it. matplotlib cannot sort faces that cross."""
    cells = surroundings(mesh, [node], 1)
    cells = np.take_along_axis(cells, ((cells == node).argmax(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    peak, one, other = np.column_stack([mesh.points, hat_values(mesh, node)])[cells.T]
    has_one, has_other = np.isin(cells.T[1:, :, None], nodes)
    left, right = np.where(has_one, (peak + one) / 2, one), np.where(has_other, (peak + other) / 2, other)
    faces = np.stack(
        [peak, left, np.where(has_one & has_other, (peak + one + other) / 3, (left + right) / 2), right],
        axis=1,
    )
    is_clockwise = np.cross(one - peak, other - peak)[:, 2, None, None] < 0
    return np.where(is_clockwise, faces[:, [0, 3, 2, 1]], faces)


def _draw_surfaces(ax: Any, mesh: Mesh, nodes: list[int]) -> None:

    ax.computed_zorder = False
    floor = marks.broken_line(np.pad(mesh.points, ((0, 0), (0, 1)))[mesh.edges])
    ax.plot(*floor, color=MESH_COLOR, linewidth=0.5, zorder=1)
    tents = [_highest_part(mesh, node, nodes) for node in nodes]
    colors = [to_rgb(color) for tent, color in zip(tents, cycle(SERIES_COLORS)) for _ in tent]
    look = {
        "edgecolors": MESH_COLOR,
        "linewidths": 0.5,
        "shade": True,
        "lightsource": LightSource(150, 50),
        "zorder": 2,
    }
    ax.add_collection3d(Poly3DCollection(np.concatenate(tents), facecolors=np.array(colors), **look))
    frame(ax, np.column_stack([mesh.bounds, [0, 1]]))
    ax.set_box_aspect((1, 1, 0.55), zoom=0.88)


# For degree 1 and for the others, by the dimension or the kind.
_DRAWERS: dict[int | str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    1: (_draw_tents, curved_basis.draw_curves),
    2: (_draw_contours, curved_basis.draw_contours),
    3: (_draw_section, curved_basis.draw_section),
    "surface": (_draw_surfaces, curved_basis.draw_surface),
}
