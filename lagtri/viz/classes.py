"""Draw a classifier: its probabilities along one input, its regions over two, and else its calibration."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from .._inputs import Floats, Ints
from . import marks
from .function import Function
from .style import AS_TYPED, MESH_COLOR, SERIES_COLORS, frame, label, legend_above

_MAX_NAMED, _BINS = 12, 10


def class_colours(count: int) -> Floats:
    """RGBA [count, 4]."""
    if count <= len(SERIES_COLORS):
        return to_rgba_array(SERIES_COLORS[:count])
    return colormaps["tab20" if count <= 20 else "turbo"](np.linspace(0, 1, count))


def class_legend(ax: Axes, classes: Any) -> None:
    looks = [Line2D([], [], color=colour, linewidth=4) for colour in class_colours(len(classes))]
    if len(classes) <= _MAX_NAMED:
        for text in legend_above(ax, looks, [f" {name}" for name in classes]).get_texts():
            text.set(**AS_TYPED)


def draw_classes(ax: Axes, model: Any, x: Any, y: Any, band: bool, shows_mesh: bool) -> None:
    numbers = None if y is None else pd.Index(model.classes_).get_indexer(np.ravel(y))
    if numbers is not None and (numbers < 0).any():
        raise ValueError(f"y has the label {np.ravel(y)[numbers.argmin()]!r}, which is no class of the model")
    function, colours = Function(model, x, numbers, 0), class_colours(len(model.classes_))
    seen = function.y.astype(np.intp)
    if function.dim == 1:
        _draw_probabilities(ax, model, function, seen, colours, band)
    elif function.dim == 2:
        _draw_regions(ax, function, seen, colours, shows_mesh)
    elif numbers is None:
        raise ValueError(
            f"a fit of {function.dim} inputs is drawn against x and y: pass them, or use plot_terms"
        )
    else:
        _draw_calibration(ax, function.outputs(function.x), seen, colours)
    class_legend(ax, model.classes_)


def _draw_probabilities(
    ax: Axes, model: Any, function: Function, seen: Ints, colours: Floats, band: bool
) -> None:
    places, shown = (
        np.linspace(function.bounds[0], function.bounds[1], 600),
        marks.thinned(len(seen), marks.MAX_MARKED),
    )
    low, high = model.predict_interval(function.as_table(places))
    for number, (chances, colour) in enumerate(zip(function.outputs(places).T, colours, strict=True)):
        ax.plot(places[:, 0], chances, color=colour, linewidth=1.5)
        if band:
            ax.fill_between(
                places[:, 0], low[:, number], high[:, number], color=colour, alpha=0.25, linewidth=0
            )
        own = function.x[shown][seen[shown] == number, 0]
        ax.plot(
            own,
            np.full(len(own), -min(0.04, 0.2 / len(colours)) * (number + 1)),
            "|",
            color=colour,
            markeredgewidth=0.5,
        )
    ax.set_yticks(np.linspace(0, 1, 5))
    function.label(ax, [0], "probability")


def _draw_regions(ax: Axes, function: Function, seen: Ints, colours: Floats, shows_mesh: bool) -> None:
    """The colour of the likeliest class, which pales toward its border."""
    bounds, side, mesh = function.bounds, marks.PIXELS, function.mesh
    chances = function.outputs(marks.pixel_centres(bounds, side)).reshape(side, side, -1)
    ranked, best = np.sort(chances, axis=2), chances.argmax(axis=2)
    strength = (0.08 + 0.47 * (ranked[..., -1] - ranked[..., -2]))[..., None]
    marks.draw_image(ax, 1 - strength * (1 - colours[best, :3]), bounds)
    for number in np.unique(best)[1:]:
        lead = chances[..., number] - np.delete(chances, number, axis=2).max(axis=2)
        ax.contour(lead, [0], colors=MESH_COLOR, linewidths=1, extent=tuple(bounds.T.ravel()), origin="lower")
    if shows_mesh and mesh is not None:
        ax.plot(*marks.edges_within(mesh, bounds), color=MESH_COLOR, linewidth=0.3, alpha=0.35)
    shown = marks.thinned(len(seen), marks.MAX_MARKED)
    look: dict[str, Any] = {
        "s": np.clip(5000 / (len(seen) + 1), 3, 16),
        "edgecolors": "white",
        "linewidths": 0.2,
        "zorder": 3,
    }
    ax.scatter(function.x[shown, 0], function.x[shown, 1], c=colours[seen[shown]], **look)
    frame(ax, bounds, of_data=True)
    function.label(ax, [0, 1])


def _draw_calibration(ax: Axes, chances: Floats, seen: Ints, colours: Floats) -> None:
    """For each class, how often it occurs among rows that are given about the same probability of it."""
    ax.axline((0, 0), slope=1, color=MESH_COLOR, linewidth=0.5)
    for number, (own, colour) in enumerate(zip(chances.T, colours, strict=True)):
        rows = pd.DataFrame({"said": own, "seen": seen == number}).groupby(
            (own * _BINS).astype(int).clip(max=_BINS - 1)
        )
        means = rows.mean()[rows.size() >= min(_BINS, rows.size().max())]
        ax.plot(means["said"], means["seen"], "o-", color=colour, markersize=4)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    label(ax, ["predicted probability", "share of the rows in that class"])
