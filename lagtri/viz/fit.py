"""Draw a fitted function with its data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..kernels import arrays
from ..meshing import Mesh
from ..meshing.inputs import Floats, as_floats, as_points
from .mesh import draw_edges
from .style import DATA_COLOR, FIT_COLOR, MESH_COLOR, axes_for, dots, frame, input_names, label

_PIXELS = 1200  # a side of the image of a 2-D fit
_VEIL_PIXELS = 300
_MAX_MARKED = 2000  # more points than this would hide the fit
_MAX_DRAWN_NODES = 20_000  # and so would the edges of more nodes


def plot_fit(model: Any, x: ArrayLike, y: ArrayLike, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """Draw a fitted LagRegressor or a LagLinear with data x [m, d] and y [m] or [m, c].

    One input gives a curve through the data. Two give a colour map, greyed far from the data, with up to
    2,000 data points in the same colours and a mesh of up to 20,000 nodes. More give the fitted against the
    observed values. `output` picks one of the c.
    """
    terms = _terms(model)
    (mesh, table), dim = terms[0], sum(mesh.dim for mesh, _ in terms)
    if hasattr(x, "columns") and hasattr(model, "feature_names_in_"):
        x = x[model.feature_names_in_]  # type: ignore[index]
    points, targets = as_floats(x, "x") if dim > 2 else as_points(x, "x"), as_floats(y, "y")
    targets = targets[:, None] if targets.ndim == 1 else targets
    if points.shape[1:] != (dim,) or targets.shape != (len(points), table.shape[1]):
        raise ValueError(
            f"x and y must have shapes [m, {dim}] and [m, {table.shape[1]}] for this model, but have "
            f"{points.shape} and {targets.shape}"
        )
    if not 0 <= output < table.shape[1]:
        raise ValueError(f"output must be from 0 to {table.shape[1] - 1}, not {output}")
    values, observed = table[:, [output]], targets[:, output]
    names = input_names(x, dim)
    target = str(y.columns[output] if hasattr(y, "columns") else getattr(y, "name", None) or "y")

    axes = axes_for(ax)
    if dim == 1:
        _draw_curve(axes, mesh, values[:, 0], points[:, 0], observed)
        label(axes, [*names, target])
    elif mesh.dim == 2:
        _draw_map(axes, mesh, values, points, observed).set_label(target, parse_math=False, usetex=False)
        label(axes, names)
    else:
        parts = zip(terms, np.hsplit(points, len(terms)), strict=True)
        predicted = np.sum(
            [arrays.interpolate(*term, part, "nearest")[:, output] for term, part in parts], axis=0
        )
        axes.plot(observed, predicted, color=DATA_COLOR, alpha=0.5, **dots(len(points)))
        axes.axline((np.nanmean(observed),) * 2, slope=1, color=FIT_COLOR)
        label(axes, [f"{target}, observed", f"{target}, fitted"])
    return axes


def _terms(model: Any) -> list[tuple[Mesh, Floats]]:
    """Meshes and their values [n, c]: one pair, or one for each column of an additive fit."""
    if hasattr(model, "terms_"):
        return [(mesh, values.reshape(len(values), -1)) for mesh, values in model.terms_]
    if hasattr(model, "mesh") and hasattr(model, "weight"):
        return [(model.mesh, as_floats(model.weight, "weight"))]
    raise TypeError(f"model must be a fitted LagRegressor or a LagLinear, not {model!r}")


def _draw_curve(ax: Axes, mesh: Mesh, values: Floats, x: Floats, y: Floats) -> None:
    ax.plot(x, y, color=DATA_COLOR, alpha=0.5, label="data", **dots(len(x)))
    along, height = (
        np.pad(array[mesh.simplices], ((0, 0), (0, 1)), constant_values=np.nan).ravel()
        for array in (mesh.points[:, 0], values)
    )
    ax.plot(along, height, color=FIT_COLOR, linewidth=1.5, solid_capstyle="round", label="fit")
    ticks: dict[str, Any] = {
        "color": MESH_COLOR,
        "markeredgewidth": 0.4,
        "transform": ax.get_xaxis_transform(),
    }
    ax.plot(mesh.points[:, 0], np.full(mesh.n_nodes, 0.015), "|", label="nodes", **ticks)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0)


def _draw_map(ax: Axes, mesh: Mesh, values: Floats, x: Floats, y: Floats) -> Any:
    """Returns the colour bar. Colours span the bulk of the data, so that outliers cannot wash them out."""
    low, high = mesh.bounds
    across, up = (low + (high - low) * ((np.arange(_PIXELS) + 0.5) / _PIXELS)[:, None]).T
    pixels = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    picture = arrays.interpolate(mesh, values, pixels, "nan").reshape(_PIXELS, _PIXELS)
    vmin, vmax = np.nanpercentile(y, (0.2, 99.8))
    colours: dict[str, Any] = {"cmap": "viridis", "vmin": vmin, "vmax": vmax}
    image = ax.imshow(picture, origin="lower", extent=(low[0], high[0], low[1], high[1]), **colours)
    veil, step = _veil((x - low) / (high - low)), _PIXELS // _VEIL_PIXELS
    veil[np.isnan(picture[::step, ::step]), 3] = 0  # outside the mesh there is no fit to doubt
    ax.imshow(veil, origin="lower", extent=image.get_extent(), interpolation="bilinear")
    if mesh.n_nodes <= _MAX_DRAWN_NODES:
        draw_edges(ax, mesh, color="black", alpha=0.35)
    if len(x) <= _MAX_MARKED:
        ax.scatter(x[:, 0], x[:, 1], c=y, s=12, edgecolors=MESH_COLOR, linewidths=0.3, zorder=3, **colours)
    frame(ax, mesh)
    below, above = (picture < vmin).any(), (picture > vmax).any()
    extend = [["neither", "max"], ["min", "both"]][int(below)][int(above)]
    return ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), extend=extend)


def _veil(unit: Floats) -> Floats:
    """An RGBA image that greys the unit square where it is far from points [m, 2], for their spacing."""
    occupied = np.argwhere(np.histogram2d(unit[:, 1], unit[:, 0], _VEIL_PIXELS, [(0, 1)] * 2)[0])
    tree = KDTree(occupied)
    spacing = np.percentile(np.append(tree.query(occupied, k=[2])[0].clip(max=_VEIL_PIXELS), 0), 99.9)
    distance = tree.query(np.indices((_VEIL_PIXELS,) * 2).transpose(1, 2, 0))[0]
    veil = np.full((*distance.shape, 4), 0.9)
    veil[..., 3] = 0.9 * (2 * distance / max(1.5 * spacing, _VEIL_PIXELS / 40) - 2).clip(0, 1)
    return veil
