"""Draw what a fit leaves unexplained, and how that falls with the size of the mesh."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._inputs import Floats, as_floats
from ..meshing.extent import bounding_box
from . import marks
from .function import Function
from .style import (
    DATA_COLOR,
    FIT_COLOR,
    MESH_COLOR,
    SIGNED_MAP,
    axes_for,
    colour_bar,
    dots,
    frame,
    label,
    legend_above,
    log_scale,
)

_MAX_SCATTERED = 20_000
_PIXELS = 250


def reach(residuals: Floats) -> float:
    """The size of all but the largest few."""
    return float(np.percentile(np.abs(residuals), 99.5)) or 1.0


def plot_residuals(
    model: Any, x: ArrayLike, y: ArrayLike, *, output: int | str = 0, ax: Axes | None = None
) -> Axes:
    """Draw y less the fit: along one input, in colour over two, and against the fit for more.

    The arguments are those of `plot_fit`. Over two inputs, more than 20,000 rows are averaged by pixel.
    """
    function = Function(model, x, y, output)
    if not len(function.x):
        raise ValueError("residuals need x and y")
    axes, fitted, name = axes_for(ax), function(function.x), f"{function.target} less the fit"
    residuals = function.y - fitted
    if function.dim != 2:
        marks.draw_points(
            axes, np.column_stack([function.x[:, 0] if function.dim == 1 else fitted, residuals])
        )
        axes.axhline(0, color=FIT_COLOR, linewidth=1)
        if function.dim == 1:
            label(axes, [function.names[0], name], function.times)
        else:
            label(axes, [f"{function.target}, fitted", name])
        return axes
    look: dict[str, Any] = {"cmap": SIGNED_MAP, "vmin": -reach(residuals), "vmax": reach(residuals)}
    bounds = np.array(bounding_box(np.vstack([function.bounds, function.x])))
    if len(residuals) <= _MAX_SCATTERED:
        size = (1.6 * dots(len(residuals))["markersize"]) ** 2
        colours = axes.scatter(*function.x.T, c=residuals, s=size, linewidths=0, rasterized=True, **look)
    else:
        colours = marks.draw_image(axes, marks.binned(function.x, bounds, _PIXELS, residuals), bounds, **look)
    axes.set_facecolor("#dddddd")  # a residual of 0 is white
    colour_bar(axes, colours, name, extend="both")
    frame(axes, bounds, of_data=True)
    label(axes, function.names, function.times)
    return axes


def plot_errors(
    model: Any, x: ArrayLike, y: ArrayLike, *, output: int | str = 0, ax: Axes | None = None
) -> Axes:
    """Draw the mean squared error on x and y against the number of nodes, or of epochs on one mesh.

    Args:
        model: a fitted LagRegressor, for the fits of its `path_`; or a list of what `plot_fit` takes.
    """
    fits = [Function(fit, x, y, output) for fit in stages_of(model)]
    sizes = [sum(term.basis.n_nodes for term in fit.fields) for fit in fits]
    errors = [np.mean((fit(fit.x) - fit.y) ** 2) for fit in fits]
    axes, by_epoch = axes_for(ax), len(sizes) > 1 and len(set(sizes)) == 1
    axes.plot(range(1, len(fits) + 1) if by_epoch else sizes, errors, "o-", color=DATA_COLOR, markersize=4)
    log_scale(axes, *("y" if by_epoch else "xy"))
    label(
        axes,
        [
            ("epoch" if hasattr(model, "path_") else "fit") if by_epoch else "nodes",
            f"mean squared error of {fits[0].target}",
        ],
    )
    return axes


def stages_of(model: Any) -> list[Any]:
    stages = list(model) if isinstance(model, list) else getattr(model, "path_", None)
    if not stages:
        raise ValueError(
            "this needs a list of fits, or a LagRegressor with a path_: loaded ones and sums have none"
        )
    names = {
        name: getattr(model, name) for name in ("feature_names_in_", "target_names_") if hasattr(model, name)
    }
    return (
        stages
        if isinstance(model, list)
        else [
            SimpleNamespace(basis_=stage.basis, coefficients_=stage.coefficients, **names) for stage in stages
        ]
    )


def plot_convergence(sizes: ArrayLike, errors: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw errors [k] against the cells' sizes h [k] on log scales, with the power law that fits them."""
    h, error = as_floats(sizes, "sizes"), as_floats(errors, "errors")
    if h.ndim != 1 or h.shape != error.shape or not ((h > 0) & (error > 0)).all() or len(np.unique(h)) < 2:
        raise ValueError(
            "sizes and errors must be two equally long lists of positive numbers, for two sizes or more"
        )
    power, offset = np.polyfit(np.log(h), np.log(error), 1)
    axes, ends = axes_for(ax), np.array([h.min(), h.max()])
    axes.plot(h, error, "o", color=MESH_COLOR, alpha=0.5, markersize=4, label="measured")
    axes.plot(ends, np.exp(offset) * ends**power, color=FIT_COLOR, label=f"slope {power:.2f}")
    log_scale(axes, "x", "y")
    legend_above(axes)
    label(axes, ["cell size h", "error"])
    return axes
