"""The look that all plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import LogFormatterSciNotation, LogLocator, MaxNLocator, NullFormatter, ScalarFormatter
lazy import matplotlib.pyplot as plt

from .._dates import DATE, DURATION
from .._inputs import Floats

DATA_COLOR, FIT_COLOR, MESH_COLOR = "#0072b2", "#d55e00", "#222222"  # told apart with any colour vision
SERIES_COLORS = FIT_COLOR, DATA_COLOR, "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
VALUE_MAP, SIGNED_MAP, BASIS_MAP = "viridis", "RdBu_r", "Oranges"
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_for(ax: Any, projection: str | None = None) -> Any:
    """`ax`, or new Axes in a figure of their own."""
    if ax is None:
        return plt.figure(layout="constrained").add_subplot(projection=projection)
    if (ax.name == "3d") != (projection == "3d"):
        raise ValueError(f"this plot needs Axes made with projection={projection!r}")
    return ax


def input_names(x: Any, dim: int) -> list[str]:
    if hasattr(x, "columns"):
        return [str(name) for name in x.columns]
    return [name_of(x, "x")] if dim == 1 else [f"x{j + 1}" for j in range(dim)]


def name_of(column: Any, default: str) -> str:
    return default if getattr(column, "name", None) is None else str(column.name)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def label(ax: Any, names: Sequence[str], times: Sequence[str | None] = ()) -> None:
    """Name the axes in order, as typed, `$` included. `times` tells which count dates or durations."""
    for letter, name, kind in zip("xyz", names, [*times, None, None, None], strict=False):
        getattr(ax, f"set_{letter}label")(f"{name} (days)" if kind == DURATION else name, **AS_TYPED)
        if kind == DATE:
            axis = getattr(ax, f"{letter}axis")
            axis.set_major_locator(locator := AutoDateLocator(maxticks=8))
            axis.set_major_formatter(ConciseDateFormatter(locator))


def proportions(bounds: Floats, most: float) -> Any:
    """The sides of a box [2, d], or None if they differ so much that they seem to be in different units."""
    width = np.ptp(bounds, axis=0)
    return width if width.max() <= most * width.min() else None


def _plain_ticks(ax: Any, **most: int | None) -> None:
    """Map coordinates stay whole. An axis of dates keeps its own ticks."""
    for letter, count in most.items():
        if isinstance(getattr(ax, f"{letter}axis").get_major_formatter(), ScalarFormatter):
            ax.ticklabel_format(axis=letter, useOffset=False, scilimits=(-4, 8))
            if count:
                ax.locator_params(letter, nbins=count)


def frame(ax: Any, bounds: Floats, of_data: bool = False) -> None:
    """Fit Axes round a box [2, 2] or [2, 3]. A mesh's axes more often share a unit than a table's columns."""
    sides = proportions(bounds, 2.5 if of_data else 6)
    if ax.name == "3d":
        ax.auto_scale_xyz(*bounds.T)
        ax.set_box_aspect(sides, zoom=0.8)
        _plain_ticks(ax, x=3, y=3, z=3)
        ax.zaxis.labelpad = 9
        return
    ax.set_aspect("auto" if sides is None else "equal")
    _plain_ticks(ax, x=6, y=None)
    ax.update_datalim(bounds)
    ax.margins(0.01)
    ax.autoscale_view()


class _RoundLogLocator(LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        ratio = max(vmin, vmax) / min(vmin, vmax)
        self.set_params(subs=(1,) if ratio > 100 else (1, 2, 5))
        return super().tick_values(vmin, vmax) if ratio > 6 else MaxNLocator(4).tick_values(vmin, vmax)


class _RoundLogFormatter(LogFormatterSciNotation):
    def __call__(self, x: float, pos: int | None = None) -> str:
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        is_wide = high > 100 * low and not 1e-3 < low < high < 1e5
        return super().__call__(x, pos) if is_wide else f"{x:g}"


def log_scale(ax: Any, *names: str) -> None:
    """Make "x" or "y" logarithmic, with a few plain numbers. Under two decades, matplotlib's own overlap."""
    for name in names:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        axis.set_major_locator(_RoundLogLocator())
        axis.set_major_formatter(_RoundLogFormatter())
        axis.set_minor_formatter(NullFormatter())


def colour_bar(ax: Any, colours: Any, name: str, **options: Any) -> Any:
    """As tall as the Axes, whatever their aspect. It goes when they are cleared."""
    place = (1.08, 0.2, 0.035, 0.6) if ax.name == "3d" else (1.03, 0, 0.04, 1)
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes(place), **options)
    bar.set_label(name, **AS_TYPED)
    return bar


def legend_above(ax: Any, *entries: Any) -> Any:
    """Where it hides no data. A title then belongs on the left."""
    style = {
        "frameon": False,
        "borderaxespad": 0,
        "columnspacing": 1,
        "handletextpad": 0.4,
        "handlelength": 1.2,
    }
    return ax.legend(*entries, loc="lower right", bbox_to_anchor=(1, 1), ncols=4, fontsize="small", **style)


def dots(count: int) -> dict[str, Any]:
    """Line properties for `count` points: smaller as they grow in number."""
    size = float(np.clip(120 / np.sqrt(count), 0.7, 4))
    return {
        "linestyle": "",
        "marker": "o",
        "markersize": size,
        "markeredgewidth": 0,
        "rasterized": count > 5000,
    }
