"""Draw the terms of an estimator, each with its 95% band."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, NullLocator, StrMethodFormatter
lazy import matplotlib.pyplot as plt

from .._inputs import Floats, as_size
from . import marks
from .classes import class_colours, class_legend
from .function import Function, number_of
from .style import AS_TYPED, FIT_COLOR, MESH_COLOR, SIGNED_MAP, VALUE_MAP, colour_bar, label, shortened

_PER_ROW, _SIDE, _MAX_LABELS, _MAX_DRAWN_NODES = 4, 160, 12, 3000
_EMPTY_COLOR = "0.8"


def plot_terms(
    model: Any, count: int = 12, *, output: int | str | None = None, ax: Sequence[Axes] | None = None
) -> list[Axes]:
    """Draw a fitted LagRegressor's or LagClassifier's terms, the most important first; return their Axes.

    A column is a curve or, for categories, a row of dots, with 95% bands. Two columns are a map over their
    mesh, which is pale where the band holds 0 and grey where no rows are. Of three, the slice where the term
    is largest is shown.

    Args:
        count: the most terms to draw.
        output: which target or class, by number or name. By default the first target, or all classes.
        ax: an Axes for each term.
    """
    if not hasattr(model, "term_columns_"):
        raise TypeError(f"model must be a fitted LagRegressor or LagClassifier, not {model!r}")
    count = as_size(count, "count", 1, 100) if ax is None else np.size(np.array(ax, object))
    order = np.argsort(-model.term_importances_, kind="stable")[:count]
    if ax is None:
        rows, across = math.ceil(len(order) / _PER_ROW), min(len(order), _PER_ROW)
        figure = plt.figure(figsize=(max(3.6 * across, 5), max(2.8 * rows, 3.6)), layout="constrained")
        ax = [figure.add_subplot(rows, across, i + 1) for i in range(len(order))]
    axes, painter = list(np.ravel(np.array(ax, object)))[: len(order)], _Painter(model, output)
    curves = []
    for number, own in zip(order, axes, strict=True):
        columns = model.term_columns_[number]
        if len(columns) == 1:
            curves.append((own, painter.draw_column(own, number)))
        note = "" if len(columns) == 1 else painter.draw_map(own, number)
        names = " \N{MULTIPLICATION SIGN} ".join(shortened(painter.function.names[j], 24) for j in columns)
        title = textwrap.fill(f"{names}: {model.term_importances_[number]:.0%}{note}", 40)
        own.set_title(title, loc="left", fontsize="medium", **AS_TYPED)
    if curves:  # one scale shows which curves matter
        low, high = min(ends[0] for _, ends in curves), max(ends[1] for _, ends in curves)
        margin = 0.12 * (high - low) or 1
        for own, _ in curves:
            own.set_ylim(low - margin, high + margin)
        if len(painter.outputs) > 1:
            class_legend(curves[0][0], model.classes_)
            curves[0][0].get_legend().set_bbox_to_anchor((1, 1.12))
    return axes


class _Painter:
    def __init__(self, model: Any, output: int | str | None) -> None:
        self.model, self.function = model, Function(model, None, None, 0)
        classes = [str(name) for name in getattr(model, "classes_", [])]
        width = model.terms_[0][1][0].size
        self.outputs = list(range(width if classes and output is None else 1))
        if output is not None:
            self.outputs = [
                number_of(output, classes or model.target_names_, len(classes) or width, "output")
            ]
        self.colours = class_colours(width)[self.outputs] if len(classes) > 2 else [FIT_COLOR]
        self.sign, self.classes = 1, classes
        if len(classes) == 2:
            chosen = 1 if output is None else self.outputs[0]
            self.sign, self.outputs, self.unit = 2 * chosen - 1, [0], f"log odds of {classes[chosen]}"
        elif classes:
            self.unit = "logit"
        else:
            self.unit = "log " * (model.link_ == "log") + Function(model, None, None, self.outputs[0]).target

    def _term(self, number: int, points: Floats) -> tuple[Floats, Floats, np.ndarray]:
        """Its values and the half widths of their band, both [q, outputs], and whether rows are near [q]."""
        *both, has_rows = self.model.term_at(number, points)
        values, errors = (each.reshape(len(points), -1)[:, self.outputs] for each in both)
        return self.sign * values, 1.96 * errors, has_rows

    def _places(self, number: int, axis: int, count: int) -> Floats:
        """Along one of a term's columns: its first categories, or places as dense as its curve's knots."""
        column, mesh = self.model.term_columns_[number][axis], self.model.terms_[number][0]
        if labels := self.function.categories[column]:
            return np.arange(min(len(labels), _MAX_LABELS, mesh.bounds[1, axis] + 1), dtype=float)
        knots = self._knots(column)
        return np.interp(np.linspace(0, len(knots) - 1, count), np.arange(len(knots)), knots)

    def _knots(self, column: int) -> Floats:
        low, high = self.function.bounds[:, column]
        if len(self.model.term_columns_[0]) > 1:
            return np.array([low, high])
        return np.unique(self.model.terms_[column][0].points.clip(low, high))

    def _mark_axis(self, ax: Axes, letter: str, column: int, places: Floats) -> None:
        """Name the categories, or draw a long tail in so that the bulk of the rows can be seen."""
        axis, knots, function = getattr(ax, f"{letter}axis"), self._knots(column), self.function
        if labels := function.categories[column]:
            slant = {"rotation": 40, "ha": "right"} if letter == "x" and len(places) > 2 else {}
            axis.set_ticks(
                places, [shortened(name, 14) for name in labels[: len(places)]], **slant | AS_TYPED
            )
        elif (
            len(knots) > 8
            and not function.times[column]
            and np.ptp(np.quantile(knots, [0.2, 0.8])) < np.ptp(knots) / 3
        ):
            middle, width = np.median(knots), np.ptp(np.quantile(knots, [0.3, 0.7]))
            ways = (lambda x: np.arcsinh((x - middle) / width)), (lambda u: middle + width * np.sinh(u))
            getattr(ax, f"set_{letter}scale")("function", functions=ways)
            ticks = ways[1](np.linspace(ways[0](knots[0]), ways[0](knots[-1]), 9)[1::2])
            digits = -np.floor(np.log10(np.gradient(ticks) / 4)).astype(int)
            axis.set_major_locator(FixedLocator([round(*pair) for pair in zip(ticks, digits, strict=True)]))
            axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
            axis.set_minor_locator(NullLocator())
        elif not function.times[column]:
            axis.get_major_locator().set_params(nbins=4)
        ax.tick_params(labelsize="small")

    def draw_column(self, ax: Axes, number: int) -> tuple[float, float]:
        """The lowest and the highest value are returned."""
        (column,), mesh = self.model.term_columns_[number], self.model.terms_[number][0]
        is_labelled, places = bool(self.function.categories[column]), self._places(number, 0, 800)
        is_dotted = is_labelled or len(self._knots(column)) == 2 == mesh.n_nodes - (
            mesh.bounds[0, 0] < places[0]
        )
        places = (
            places
            if is_labelled
            else self._knots(column)
            if is_dotted
            else np.union1d(places, self._knots(column))
        )
        values, halves, _ = self._term(number, np.r_[mesh.bounds[0], places][:, None])
        has_blank = mesh.bounds[0, 0] < self.function.bounds[0, column]
        shifts = (np.arange(len(self.outputs)) - (len(self.outputs) - 1) / 2) / (2 * len(self.outputs))
        for own, half, colour, shift in zip(values.T, halves.T, self.colours, shifts, strict=True):
            look: dict[str, Any] = {"color": colour, "markersize": 4, "linewidth": 1}
            if is_dotted:
                step = np.ptp(places[:2]) if is_labelled else 0.2 * np.ptp(places)
                ax.errorbar(places + shift * step, own[1:], half[1:], fmt="o", **look)
            else:
                ax.plot(places, own[1:], color=colour, linewidth=1.5)
                ax.fill_between(
                    places, (own - half)[1:], (own + half)[1:], color=colour, alpha=0.25, linewidth=0
                )
            if has_blank:
                beside: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "clip_on": False}
                ax.plot([1.05 + 0.06 * shift], own[:1], "s", **look | beside)
                ax.plot([1.05 + 0.06 * shift] * 2, own[0] + half[0] * np.array([-1, 1]), **look | beside)
        if has_blank:
            ax.text(
                1.05,
                -0.03,
                "missing",
                transform=ax.transAxes,
                rotation=90,
                ha="center",
                va="top",
                size="small",
            )
        if len(self.model.terms_) > 1:
            ax.axhline(0, color=MESH_COLOR, linewidth=0.5)
        ax.margins(x=0.15 if is_dotted else 0)
        label(ax, ["", shortened(self.unit, 30)], [self.function.times[column]])
        self._mark_axis(ax, "x", column, places)
        shown = values if has_blank else values[1:]
        reach = np.median(halves[1:])
        return float(shown.min() - reach), float(shown.max() + reach)

    def draw_map(self, ax: Axes, number: int) -> str:
        """Over the first two columns. A note on the others is returned."""
        columns, mesh, function = (
            self.model.term_columns_[number],
            self.model.terms_[number][0],
            self.function,
        )
        across, up = (self._places(number, axis, _SIDE) for axis in (0, 1))
        across, up = (
            places
            if function.categories[j]
            else np.union1d(places, np.linspace(places[0], places[-1], _SIDE // 2))
            for places, j in zip((across, up), columns, strict=False)
        )
        plane = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
        cuts = [self._places(number, axis, 7) for axis in range(2, len(columns))]
        cuts = [
            each if function.categories[j] else each[1:-1] for each, j in zip(cuts, columns[2:], strict=True)
        ]
        slices = [[each[i % len(each)] for each in cuts] for i in range(max(map(len, cuts), default=1))]
        found = [self._term(number, np.column_stack([plane, np.tile(at, (len(plane), 1))])) for at in slices]
        best, output = np.unravel_index(
            np.argmax([has_rows @ each**2 for each, _, has_rows in found]), (len(found), len(self.outputs))
        )
        values, halves = (each[:, output].reshape(len(up), -1) for each in found[best][:2])
        values = np.ma.masked_where(~found[best][2].reshape(values.shape), values)
        ax.set_facecolor(_EMPTY_COLOR)
        look: dict[str, Any] = {"cmap": VALUE_MAP}
        if is_centred := len(self.model.terms_) > 1:
            size = np.ma.filled(np.abs(values), 0).max() or 1
            look = {"cmap": SIGNED_MAP, "vmin": -size, "vmax": size}
        image = ax.pcolormesh(across, up, values, rasterized=True, **look)
        if is_centred:
            veil = np.ma.masked_where(np.ma.filled(np.abs(values) > halves, True), np.zeros(values.shape))
            ax.pcolormesh(across, up, veil, cmap="gray", vmin=-1, vmax=0, alpha=0.5, rasterized=True)
        if (
            len(columns) == 2
            and mesh.n_nodes <= _MAX_DRAWN_NODES
            and not any(function.categories[j] for j in columns)
        ):
            edges = marks.edges_within(mesh, function.bounds[:, columns])
            ax.plot(
                *edges,
                color=MESH_COLOR,
                linewidth=0.25,
                alpha=min(0.3, 6 / mesh.n_nodes**0.5),
                scalex=False,
                scaley=False,
            )
        name = f"logit of {self.classes[self.outputs[output]]}" if len(self.classes) > 2 else self.unit
        colour_bar(ax, image, shortened(name, 30)).ax.tick_params(labelsize="small")
        label(
            ax,
            [shortened(function.names[j], 24) for j in columns[:2]],
            [function.times[j] for j in columns[:2]],
        )
        for letter, column, places in zip("xy", columns, (across, up), strict=False):
            self._mark_axis(ax, letter, column, places)
        return "".join(
            f", at {function.describe(j, at)}" for j, at in zip(columns[2:], slices[best], strict=True)
        )
