"""Draw a fitted function with its data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import num2date
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from .._dates import DATE, in_days
from .._inputs import Floats
from . import marks
from .classes import draw_classes
from .function import Function, number_of
from .style import (
    AS_TYPED,
    FIT_COLOR,
    MESH_COLOR,
    VALUE_MAP,
    axes_for,
    colour_bar,
    frame,
    label,
    legend_above,
)

_VEIL_PIXELS = 300
MAX_DRAWN_NODES = 5000  # the edges of more would hide the fit
_SLICE_POINTS, _SLICE_PIXELS = 1000, 500
_UNIT_SQUARE = np.array([[0.0, 0], [1, 1]])


def plot_fit(
    model: Any,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    output: int | str = 0,
    band: bool = True,
    mesh: bool = True,
    limits: tuple[float, float] | None = None,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a fit with data x [m, d] and y [m] or [m, c].

    One input gives a curve through the data. Two give a colour map, greyed far from the data, with up to
    2,000 data points in the same colours. More give the fitted against the observed values. A
    classifier shows its probabilities along one input, its classes' regions over two, and else its
    calibration.

    Args:
        model: a fitted LagRegressor or LagClassifier, a stage of a `path_`, a LagLinear, a LagSpline, a
            HatLinear, or (mesh, values) with a Mesh or a Basis.
        output: which of the c, by number or name.
        band: shade a regressor's 95% interval round a curve.
        mesh: draw the mesh, if it has up to 5,000 nodes.
        limits: of the colour scale. By default it spans the fit at the data, and the bulk of y.
        colorbar: False leaves it out, for panels that share one.
    """
    if hasattr(model, "classes_"):
        draw_classes(axes := axes_for(ax), model, x, y, band, mesh)
        return axes
    function = Function(model, x, y, output)
    if function.dim > 2 and not len(function.x):
        raise ValueError(
            f"a fit of {function.dim} inputs is drawn against x and y: pass them, or use plot_slice"
        )
    axes = axes_for(ax)
    shows_mesh = mesh and function.mesh is not None and function.mesh.n_nodes <= MAX_DRAWN_NODES
    if function.dim == 1:
        own = function.mesh
        assert own is not None
        if len(function.x):
            marks.draw_points(axes, np.column_stack([function.x, function.y]), label="data")
        _draw_curve(
            axes, function, marks.curve_places(own, function.degree)[:, None].clip(*function.bounds), 0, band
        )
        if shows_mesh:
            axes.plot(
                own.points.clip(*function.bounds)[:, 0], np.full(own.n_nodes, 0.015), **node_ticks(axes)
            )
        legend_above(axes)
    elif function.dim == 2:
        _draw_map(axes, function, shows_mesh, limits, colorbar)
    else:
        marks.draw_points(axes, np.column_stack([function.y, function(function.x)]))
        axes.axline((function.y.mean(),) * 2, slope=1, color=FIT_COLOR)
        label(axes, [f"{function.target}, observed", f"{function.target}, fitted"])
    return axes


def plot_slice(
    model: Any,
    along: int | str | Sequence[int | str] = (0, 1),
    at: Mapping[int | str, Any] | None = None,
    *,
    output: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw a fit of many inputs as a curve along one of them, or a map along two.

    Args:
        model, output: as in `plot_fit`.
        along: the inputs that vary, by number or name.
        at: the values of the others, by number or name. By default each is in the middle of its range, or in
            its most frequent category.
    """
    function = Function(model, None, None, output)
    varied = [
        number_of(name, function.names, function.dim, "input") for name in np.array(along, object).ravel()
    ]
    if len(varied) not in (1, 2) or len(set(varied)) < len(varied):
        raise ValueError(f"along must name one input or two different ones, not {along!r}")
    centre, bounds = function.bounds.mean(axis=0), function.bounds[:, varied]
    centre[[bool(labels) for labels in function.categories]] = 0
    for name, value in (at or {}).items():
        column = number_of(name, function.names, function.dim, "input")
        low, high = function.bounds[:, column]
        if labels := function.categories[column]:
            centre[column] = number_of(
                str(value), labels, len(labels), f"category of {function.names[column]}"
            )
            continue
        is_date = function.times[column] == DATE
        centre[column] = in_days([np.datetime64(value) if is_date and isinstance(value, str) else value])[0][
            0
        ]
        if not low <= centre[column] <= high:
            ends = [f"{num2date(end):%Y-%m-%d %H:%M}" if is_date else end for end in (low, high)]
            raise ValueError(
                f"the fit covers {function.names[column]} from {ends[0]} to {ends[1]}, not {value}"
            )
    places = (
        np.linspace(bounds[0], bounds[1], _SLICE_POINTS)
        if len(varied) == 1
        else marks.pixel_centres(bounds, _SLICE_PIXELS)
    )
    axes, queries = axes_for(ax), np.tile(centre, (len(places), 1))
    queries[:, varied] = places
    if len(varied) == 1:
        _draw_curve(axes, function, queries, varied[0], True)
    else:
        _draw_values(axes, function, function(queries, "nan"), varied, None, True)
    fixed = [function.describe(j, value) for j, value in enumerate(centre) if j not in varied]
    axes.set_title(", ".join(fixed[:3] + ["..."] * (len(fixed) > 3)), **AS_TYPED)
    return axes


def node_ticks(ax: Any) -> dict[str, Any]:
    """Line properties for the marks of 1-D nodes along the foot of the Axes."""
    look = {"marker": "|", "linestyle": "", "color": MESH_COLOR, "markeredgewidth": 0.5}
    return look | {"transform": ax.get_xaxis_transform(), "label": "nodes"}


def _draw_curve(ax: Axes, function: Function, queries: Floats, column: int, band: bool) -> None:
    places, heights = queries[:, column], function(queries, "nan")
    ax.plot(places, heights, color=FIT_COLOR, linewidth=1.5, solid_capstyle="round", label="fit")
    if band and (ends := function.band(queries)):
        look: dict[str, Any] = {"color": FIT_COLOR, "alpha": 0.3, "linewidth": 0, "zorder": 2}
        ax.fill_between(places, *ends, label="95%", **look)
    function.label(ax, [column], function.target)


def _draw_values(
    ax: Axes, function: Function, values: Floats, columns: list[int], limits: Any, colorbar: bool
) -> Any:
    """A square picture [side²] over two inputs, and its colour bar."""
    seen = np.ma.masked_invalid(values)
    low, high = limits if limits is not None else (seen.min(), seen.max()) if seen.count() else (0, 1)
    bounds, side = function.bounds[:, columns], round(len(values) ** 0.5)
    image = marks.draw_image(ax, values.reshape(side, side), bounds, cmap=VALUE_MAP, vmin=low, vmax=high)
    extend = [["neither", "max"], ["min", "both"]][int((values < low).any())][int((values > high).any())]
    if colorbar:
        colour_bar(ax, image, function.target, extend=extend)
    frame(ax, bounds, of_data=True)
    function.label(ax, columns)
    return image


def _draw_map(ax: Axes, function: Function, shows_mesh: bool, limits: Any, colorbar: bool) -> None:
    x, y, bounds = function.x, function.y, function.bounds
    values = function(marks.pixel_centres(bounds, marks.PIXELS), "nan")
    image = _draw_values(
        ax, function, values, [0, 1], function.limits() if limits is None else limits, colorbar
    )
    if len(x) and not any(function.categories):
        veil, step = _veil((x - bounds[0]) / np.ptp(bounds, axis=0)), marks.PIXELS // _VEIL_PIXELS
        veil[np.isnan(values.reshape(marks.PIXELS, -1)[::step, ::step]), 3] = 0  # there is no fit to doubt
        marks.draw_image(ax, veil, bounds, interpolation="bilinear")
    if shows_mesh and (mesh := function.mesh) and (mesh.bounds >= bounds[0]).all():
        for color, line in marks.edges_over_colours(mesh, function(mesh.points), image.get_clim()).items():
            ax.plot(*line, color=color, **marks.edge_style(len(mesh.edges)))
    if 0 < len(x) <= marks.MAX_MARKED:
        look = {"s": 12, "edgecolors": MESH_COLOR, "linewidths": 0.3, "zorder": 3}
        ax.scatter(x[:, 0], x[:, 1], c=y, norm=image.norm, cmap=VALUE_MAP, **look)  # type: ignore[arg-type]


def _veil(unit: Floats) -> Floats:
    """An RGBA image that greys the unit square where it is far from points [m, 2], for their spacing."""
    occupied = np.argwhere(marks.binned(unit, _UNIT_SQUARE, _VEIL_PIXELS))
    tree = KDTree(occupied)
    spacing = np.percentile(np.append(tree.query(occupied, k=[2])[0].clip(max=_VEIL_PIXELS), 0), 99.9)
    distance = tree.query(np.indices((_VEIL_PIXELS,) * 2).transpose(1, 2, 0))[0]
    veil = np.full((*distance.shape, 4), 0.9)
    veil[..., 3] = 0.9 * (2 * distance / max(1.5 * spacing, _VEIL_PIXELS / 40) - 2).clip(0, 1)
    return veil
