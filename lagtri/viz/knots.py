"""Draw the knots of a hat layer, and how a V-cycle has moved them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from .._inputs import Floats, as_count
from .style import DATA_COLOR, FIT_COLOR, MESH_COLOR, axes_for, colour_bar, label, legend_above
lazy from ..nn.knots import halved

_DENSITY = "density of high losses"


def cycles_of(vcycle: Any, feature: int, layer: int) -> list[tuple[Floats, Floats]]:
    """For each past cycle and the running one: the bins' edges [2n - 1], and the density [2n - 2] in them."""
    if not hasattr(vcycle, "history"):
        raise TypeError(f"vcycle must be a lagtri.VCycle, not {type(vcycle).__name__}")

    for name, number, count in (("layer", layer, len(vcycle.layers)), ("feature", feature, None)):
        count = count or vcycle.layers[layer].in_features
        if not 0 <= as_count(number, name) < count:
            raise ValueError(f"{name} must be from 0 to {count - 1}, not {number}")
    result = []
    for knots, histogram in (snapshot[layer] for snapshot in [*vcycle.history, vcycle.snapshot()]):
        edges = halved(knots[[feature]])[0]
        result.append((edges, histogram[feature] / histogram[feature].sum() / np.diff(edges)))
    return result


def plot_knots(
    vcycle: Any, feature: int = 0, *, cycle: int = -1, layer: int = 0, ax: Axes | None = None
) -> Axes:
    """Draw one feature's knots over its histogram of high losses: now, or at the end of a recorded cycle."""
    edges, density = cycles_of(vcycle, feature, layer)[cycle]
    axes = axes_for(ax)
    axes.stairs(density, edges, fill=True, color=DATA_COLOR, alpha=0.5, label="histogram")
    axes.vlines(
        edges[::2], 0, 1, color=FIT_COLOR, linewidth=0.8, transform=axes.get_xaxis_transform(), label="knots"
    )
    legend_above(axes)
    label(axes, [f"feature {feature}", _DENSITY])
    return axes


def plot_vcycle(vcycle: Any, feature: int = 0, *, layer: int = 0, ax: Axes | None = None) -> Axes:
    """Draw one feature's knots and histogram in each cycle of a `VCycle(record=True)`, from the bottom up."""
    edges, density = map(np.array, zip(*recorded_cycles(vcycle, feature, layer), strict=True))
    across = np.stack([edges[:, :-1], edges[:, 1:], edges[:, 1:], edges[:, :-1]], axis=2)
    up = np.arange(len(edges))[:, None, None] + np.array([-0.5, -0.5, 0.5, 0.5])
    boxes = np.stack(np.broadcast_arrays(across, up), axis=3).reshape(-1, 4, 2)
    axes = axes_for(ax)
    bins = PolyCollection(list(boxes), array=density.ravel(), cmap="Blues", antialiased=False)
    bins.set_clim(0, 1.3 * density.max())  # the knots stay visible on the darkest bin
    axes.add_collection(bins)
    axes.plot(edges[:, ::2], np.arange(len(edges)), color=MESH_COLOR, linewidth=0.8, marker=".", markersize=3)
    axes.margins(0.01, 0)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    colour_bar(axes, bins, _DENSITY)
    label(axes, [f"knots of feature {feature}", "cycle"])
    return axes


def recorded_cycles(vcycle: Any, feature: int, layer: int) -> list[tuple[Floats, Floats]]:
    if len(cycles := cycles_of(vcycle, feature, layer)) < 2:
        raise ValueError(
            "this VCycle has recorded no move: pass record=True to it, and train for `every` batches"
        )
    return cycles
