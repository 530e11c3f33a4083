"""Draw a mesh."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
lazy from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from .._dates import in_days
from .._inputs import Floats, as_floats, as_points_in, check_choice
from ..elements import Basis, as_basis
from ..meshing import Mesh, quality
from ..meshing.surface import outer_faces
from . import marks
from .function import finite_rows
from .style import (
    DATA_COLOR,
    MESH_COLOR,
    VALUE_MAP,
    axes_for,
    colour_bar,
    frame,
    input_names,
    label,
    log_scale,
)

_MAX_NUMBERS, _MAX_DOTS = 500, 2000
_MAX_POLYGONS = 10_000  # more cells are drawn as an image
_MAX_TENTS = 300


def plot_mesh(
    mesh: Mesh | Basis,
    x: ArrayLike | None = None,
    *,
    color: Literal["occupancy", "quality"] | ArrayLike | None = None,
    numbers: bool = False,
    cut: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a mesh in 1 to 3 dimensions, over the points x [m, d] if given.

    In 1-D it draws the basis functions, whose peaks are the nodes, or with over 300 cells their lengths.
    In 1-D and 2-D it marks the further nodes of a `Basis` by dots, if there are up to 2,000.

    Args:
        color: what colours the cells, in place of drawing the points: their "occupancy" by x, their
            "quality", or a value for each [t].
        numbers: write each node's number, for up to 500 nodes.
        cut: in 3-D, take away the corner that faces the viewer, to show the cells inside.
    """
    basis = as_basis(mesh)
    mesh = basis.mesh
    if mesh.dim > 3:
        raise ValueError(f"plot_mesh draws 1 to 3 dimensions, but the mesh has {mesh.dim}")
    if numbers and basis.n_nodes > _MAX_NUMBERS:
        raise ValueError(f"numbers=True has room for {_MAX_NUMBERS} nodes, but there are {basis.n_nodes:,}")
    x, times = in_days(x)
    given = None if x is None else np.atleast_2d(as_floats(x, "x").T).T
    points = None if given is None else as_points_in(mesh.dim, given[finite_rows(given)])
    shades, name = (None, "") if color is None else _cell_shades(mesh, points, color)
    axes, names = axes_for(ax, "3d" if mesh.dim == 3 else None), input_names(x, mesh.dim)
    dotted = points if shades is None else None

    if mesh.dim == 1:
        places = _draw_intervals(axes, basis, dotted, shades)
        names.append("basis functions" if mesh.n_cells <= _MAX_TENTS else "length of the cell")
    elif mesh.dim == 2:
        places = _draw_triangles(axes, mesh, dotted, shades)
    else:
        places = _draw_solid(axes, mesh, dotted, shades, cut)
    if mesh.dim < 3 and 0 < len(further := basis.points[mesh.n_nodes :]) <= _MAX_DOTS:
        further = (
            further if mesh.dim == 2 else np.column_stack([further, np.full(len(further), places[0, 1])])
        )
        axes.plot(*further.T, "o", color=MESH_COLOR, markersize=3 * marks.edge_width(len(further)))
        places = np.vstack([places, further])
    if shades is not None:
        colour_bar(axes, shades, name, ticks=MaxNLocator(6, integer=name == "points in the cell"))
    for node in np.flatnonzero(~np.isnan(places[:, 0])) if numbers else ():
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0.3}
        axes.text(*places[node], str(node), ha="center", va="center", size=8, bbox=box, zorder=5)
    if numbers and mesh.dim < 3:
        axes.margins(0.05)
    label(axes, names, [times.get(j) for j in range(mesh.dim)])
    return axes


def _cell_shades(mesh: Mesh, points: Floats | None, color: Any) -> tuple[ScalarMappable, str]:
    """A value for each cell with its colour scale, and their name."""
    if not isinstance(color, str):
        values, norm, name = as_floats(color, "color"), Normalize(), "value"
        if values.shape != (mesh.n_cells,):
            hint = ". For values at the nodes, use plot_fit((mesh, values))" * (
                values.shape[:1] == (mesh.n_nodes,)
            )
            raise ValueError(
                f"color must have one value per cell, ({mesh.n_cells},), not {values.shape}{hint}"
            )
    elif color == "quality":
        values, norm, name = quality(mesh), Normalize(0, 1), "quality of the cell"
    else:
        check_choice(color, "color", ("occupancy", "quality"))
        if points is None:
            raise ValueError('color="occupancy" needs the points x')
        cells = mesh.locate(points)[0]
        values = np.bincount(cells[cells >= 0], minlength=mesh.n_cells).astype(float)
        norm, name = Normalize(0), "points in the cell"
    shades = ScalarMappable(norm, VALUE_MAP)
    shades.set_array(values)
    shades.autoscale_None()
    return shades, name


def _draw_intervals(ax: Any, basis: Basis, points: Floats | None, shades: Any) -> Floats:
    """Returns where the nodes' numbers go, as do the next two."""
    mesh = basis.mesh
    ends, foot = mesh.points[mesh.simplices, 0], ax.get_xaxis_transform()
    if shades is not None:
        boxes = np.stack([ends[:, [0, 1, 1, 0]], np.broadcast_to([0, 0, 1, 1], (len(ends), 4))], axis=2)
        look = {"array": shades.get_array(), "norm": shades.norm, "cmap": VALUE_MAP, "transform": foot}
        ax.add_collection(PolyCollection(list(boxes), antialiased=False, **look), autolim=False)
    if points is not None:
        some = points[marks.thinned(len(points), 5000), 0]
        alpha = min(0.5, 200 / len(some))
        ax.plot(some, np.full(len(some), 0.02), "|", color=DATA_COLOR, alpha=alpha, transform=foot, zorder=1)
    color = MESH_COLOR if shades is None else "#bbbbbb"
    if mesh.n_cells > _MAX_TENTS:
        order = ends.min(axis=1).argsort()
        log_scale(ax, "y")
        ax.plot(np.sort(ends[order]).ravel(), mesh.volumes[order].repeat(2), color=color, linewidth=0.8)
        return np.column_stack([mesh.points, np.full(mesh.n_nodes, mesh.volumes.max())])
    line = marks.tents(ends) if basis.degree == 1 else _curves(basis, ends)
    ax.plot(*line, color=color, linewidth=float(np.clip(40 / mesh.n_cells, 0.3, 1)))
    ax.set_ylim(np.nanmin(line[1]) - 0.08, np.nanmax(line[1]) + 0.08)
    return np.column_stack([mesh.points, np.ones(mesh.n_nodes)])


def _curves(basis: Basis, ends: Floats) -> Floats:
    """The `broken_line` of the shape functions over the ends [t, 2] of 1-D cells."""
    shares = np.append(np.linspace(0, 1, 25), np.nan)
    weights = np.column_stack([1 - shares, shares])
    return np.array(
        np.broadcast_arrays((ends @ weights.T)[:, None], basis.element.values(weights).T)
    ).reshape(2, -1)


def _draw_triangles(ax: Any, mesh: Mesh, points: Floats | None, shades: Any) -> Floats:
    if points is not None:
        marks.draw_points(ax, points)
    if shades is not None:
        values, look = shades.get_array(), {"norm": shades.norm, "cmap": VALUE_MAP}
        if mesh.n_cells <= _MAX_POLYGONS:
            ax.add_collection(PolyCollection(list(mesh.points[mesh.simplices]), array=values, **look))
        else:
            cells = mesh.locate(marks.pixel_centres(mesh.bounds, marks.PIXELS))[0]
            picture = marks.picked(values.data, cells).reshape(marks.PIXELS, -1)
            marks.draw_image(ax, picture, mesh.bounds, **look)
    if shades is None or mesh.n_cells <= _MAX_POLYGONS:
        light = {"color": "0.6", "linewidth": 0.6 * marks.edge_width(len(mesh.edges))}
        marks.draw_edges(ax, mesh, **{} if shades is None else light)
    frame(ax, mesh.bounds)
    return mesh.points


def _draw_solid(ax: Any, mesh: Mesh, points: Floats | None, shades: Any, cut: bool) -> Floats:

    turn, tilt = np.radians([ax.azim, ax.elev])
    toward = np.array([np.cos(turn), np.sin(turn), np.sin(tilt)])
    offsets = (mesh.points - mesh.bounds.mean(axis=0)) * toward
    # A sliver on the hull can span the corner from outside it, and would hide the cut.
    is_taken = (offsets[mesh.simplices.T].max(axis=0) > 1e-9 * np.ptp(offsets, axis=0)).all(axis=1) & cut
    cells, slots, faces = outer_faces(mesh, ~is_taken | is_taken.all())
    is_bared = mesh.neighbors[cells, slots] >= 0
    plain = np.where(is_bared[:, None], [1.0, 0.8, 0.6], [0.86, 0.91, 0.94])
    surface = Poly3DCollection(
        mesh.points[faces],
        facecolors=plain if shades is None else shades.to_rgba(shades.get_array()[cells]),
        edgecolors=MESH_COLOR,
        linewidths=float(np.clip(15 / np.sqrt(len(faces)), 0.05, 0.8)),
        shade=shades is None,
        alpha=1 if points is None else 0.15,
    )
    ax.add_collection3d(surface)
    if points is not None:
        marks.draw_points(ax, points)
    frame(ax, mesh.bounds)
    return np.where(np.isin(np.arange(mesh.n_nodes), faces)[:, None], mesh.points, np.nan)
