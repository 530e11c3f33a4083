"""Points, edges and images in forms that stay quick to draw, and readable, at any size."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from .._inputs import Floats, Ints
from ..meshing import Mesh
from ..meshing.extent import bounding_box
from .style import DATA_COLOR, MESH_COLOR, dots

MAX_DOTS = 60_000  # more would merge into one blot
PIXELS = 1200  # a side of a picture of a function
_DENSITY_PIXELS = 360
_MAX_TWO_TONED = 6000  # edges. More would tint the map, and their change of colour would look like a contour
EDGE_COLORS = "#ffffff70", "#00000070"
MAX_MARKED = 2000  # more points than this would hide a fit


def pixel_centres(bounds: Floats, side: int) -> Floats:
    """[side², 2] over a box [2, 2], row by row from the bottom."""
    across, up = (bounds[0] + (bounds[1] - bounds[0]) * ((np.arange(side) + 0.5) / side)[:, None]).T
    return np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)


def draw_image(ax: Any, picture: Any, bounds: Floats, **style: Any) -> Any:
    return ax.imshow(picture, origin="lower", extent=bounds.T.ravel(), aspect=ax.get_aspect(), **style)


def binned(points: Floats, bounds: Floats, side: int, amounts: Floats | None = None) -> Floats:
    """How many points [m, 2] lie in each pixel [side, side], or the mean of their amounts: NaN for none."""
    across, up = (points.T - bounds[0, :, None]) * (side / np.ptp(bounds, axis=0).clip(1e-300))[:, None]
    seen = (across >= 0) & (across <= side) & (up >= 0) & (up <= side)
    rows, columns = (places[seen].astype(np.intp).clip(max=side - 1) for places in (up, across))
    pixels = rows * side + columns
    result = np.bincount(pixels, minlength=side**2).astype(np.float64)
    if amounts is not None:
        result = np.bincount(pixels, amounts[seen], side**2) / np.where(result > 0, result, np.nan)
    return result.reshape(side, side)


def thinned(count: int, most: int) -> Any:
    """An index that picks at most so many of `count` rows, the same each time."""
    return (
        slice(None) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))
    )


def draw_points(ax: Any, points: Floats, **style: Any) -> None:
    """Dots at points [m, 2] or [m, 3]. Many are shown by their density, or in 3-D by a sample."""
    if len(points) <= MAX_DOTS or points.shape[1] == 3:
        points = points[thinned(len(points), MAX_DOTS // 3)] if points.shape[1] == 3 else points
        ax.plot(*points.T, color=DATA_COLOR, alpha=0.5, **dots(max(len(points), 1)) | style)
        return
    bounds = np.array(bounding_box(points))
    bounds += np.outer([-1, 1], np.where(bounds[1] > bounds[0], 0, 0.01 * np.abs(bounds[0]) + 0.01))
    counts = binned(points, bounds, _DENSITY_PIXELS)
    picture = np.empty((*counts.shape, 4), np.float32)
    picture[..., :3] = to_rgb(DATA_COLOR)
    picture[..., 3] = (counts > 0) * (0.12 + 0.68 * np.log(counts.clip(1)) / np.log(max(counts.max(), 20)))
    image = draw_image(ax, picture, bounds, zorder=1)
    image.sticky_edges.x.clear()
    image.sticky_edges.y.clear()
    ax.plot([], [], color=DATA_COLOR, **dots(1) | style)  # for the legend


def broken_line(ends: Floats) -> Floats:
    """Segments [e, 2, d] as coordinates [d, 3e] of one line, which draws far faster than a collection."""
    return np.pad(ends, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, ends.shape[2]).T


def edges_within(mesh: Mesh, bounds: Floats) -> Floats:
    """The `broken_line` of a term's mesh, less the cells that lead to missing values below its box [2, d]."""
    ends = mesh.points[mesh.edges]
    return broken_line(ends[(ends >= bounds[0]).all(axis=(1, 2))])


def tents(ends: Floats) -> Floats:
    """The `broken_line` of the basis functions over the ends [t, 2] of 1-D cells."""
    return broken_line(np.stack([ends.repeat(2, axis=0), np.tile([[1, 0], [0, 1]], (len(ends), 1))], axis=2))


def edge_width(count: int) -> float:
    return float(np.clip(25 / np.sqrt(count), 0.06, 1))


def edge_style(count: int) -> dict[str, Any]:
    """Line properties for so many edges."""
    return {
        "linewidth": edge_width(count),
        "snap": False,
        "solid_capstyle": "butt",
        "rasterized": count > 50_000,
    }


def draw_edges(ax: Any, mesh: Mesh, **style: Any) -> None:
    """In a large mesh, edges with room get more ink, so that coarse parts do not fade beside fine ones."""
    look, sides = edge_style(len(mesh.edges)) | {"color": MESH_COLOR} | style, np.ptp(mesh.bounds, axis=0)
    corners = (mesh.points / sides)[mesh.simplices.T]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=2).max(axis=0)
    heights = 2 * mesh.volumes / sides.prod() / longest.clip(1e-300)
    nodes = mesh.simplices.ravel()
    counts = np.bincount(nodes, None, mesh.n_nodes).clip(1)
    room = np.bincount(nodes, heights.repeat(3), mesh.n_nodes) / counts
    wanted = (30 * room[mesh.edges].min(axis=1)).clip(0.01, 0.25)
    widths = np.maximum(look["linewidth"], 2 ** ((3 * np.log2(wanted)).round() / 3))
    for width in np.unique(widths):
        ax.plot(*broken_line(mesh.points[mesh.edges[widths == width]]), **look | {"linewidth": width})


def edges_over_colours(mesh: Mesh, values: Floats, limits: tuple[float, float]) -> dict[str, Floats]:
    """The `broken_line`s of a fit's mesh by their colour: light where the colour map is dark."""
    is_dark = values[mesh.edges].mean(axis=1) < limits[0] + 0.4 * (limits[1] - limits[0])
    is_dark |= len(mesh.edges) > _MAX_TWO_TONED
    parts = mesh.edges[is_dark], mesh.edges[~is_dark]
    return {color: broken_line(mesh.points[part]) for color, part in zip(EDGE_COLORS, parts, strict=True)}


def along(mesh: Mesh) -> Ints:
    """The nodes of a 1-D mesh from left to right, with -1 in each gap."""
    cells = np.take_along_axis(mesh.simplices, mesh.points[mesh.simplices, 0].argsort(axis=1), axis=1)
    left, right = cells[mesh.points[cells[:, 0], 0].argsort()].T
    ends = np.append(right[:-1] != left[1:], True)
    nodes = np.column_stack([left, right, np.full_like(left, -1)])
    return nodes[np.column_stack([left >= 0, ends, ends])][:-1]


def picked(values: Floats, nodes: Ints) -> Floats:
    """Nodal values [n] at some nodes, and NaN for -1."""
    return np.append(values, np.nan)[nodes]


def curve_places(mesh: Mesh, degree: int) -> Floats:
    """Where to draw a function on a 1-D mesh: at the nodes, between them if it is curved, and NaN in gaps."""
    nodes = picked(mesh.points[:, 0], along(mesh))
    if degree == 1:
        return nodes
    steps = max(2 * PIXELS // mesh.n_cells, 2 * degree)
    between = nodes[:-1, None] + np.diff(nodes)[:, None] * np.arange(1, steps) / steps
    return np.append(np.column_stack([nodes[:-1], between]), nodes[-1])
