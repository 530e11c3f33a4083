"""The panels of the fit, its residuals and one basis function: curves for one input, maps for two."""

from typing import Any, NamedTuple

import numpy as np

from ..._inputs import Floats, Ints
from ...elements import Field
from ...meshing import Mesh
from ...meshing.extent import bounding_box
from .. import marks, style
from ..basis import hat_values, surroundings
from ..errors import reach
from ..fit import MAX_DRAWN_NODES, node_ticks
from ..function import colour_limits
from .panel import Panels, outgrown, view_of
from .state import Setting

_MAX_DOTS = 5000
_FIT_PIXELS, _BASIS_PIXELS = 400, 150
_UNSCALED = 0, 1e-9


class _Shown(NamedTuple):
    field: Field
    y: Floats  # [m]
    residuals: Floats  # [m]
    some: Ints  # the rows that get a dot
    view: Floats  # [2, d]


class FitPanels(Panels):
    def __init__(self, axes: dict[str, Any], setting: Setting) -> None:
        super().__init__(axes, "fit", "residuals", "basis")
        self.data, self._drawn = setting.data, list[Any]()
        self._dots = style.dots(min(len(self.data.x), _MAX_DOTS))
        self._make(setting.mesh.bounds)
        self.pointed = self._line(
            "fit", marker="o", color=style.FIT_COLOR, markeredgecolor="white", markersize=8
        )
        self.basis_edges = self._line("basis", color=style.MESH_COLOR, linewidth=0.7)
        self.titles["residuals"].set_text("Residuals")
        axes["basis"].set_axis_off()

    def _make(self, bounds: Floats) -> None:
        raise NotImplementedError

    def _rescale(self, values: tuple[float, float], residuals: float) -> bool:
        raise NotImplementedError

    def _draw_fit(self, shown: _Shown) -> None:
        raise NotImplementedError

    def _draw_basis(self, mesh: Mesh, node: int, value: float) -> None:
        raise NotImplementedError

    def show_fit(self, setting: Setting, rescale: bool) -> bool:
        """Returns whether a scale has changed."""
        field, mesh = setting.field, setting.field.mesh
        x, view = self.data.x, view_of(self.axes["fit"])[:, : mesh.dim]
        if (key := [setting, view.tolist(), rescale]) == self._drawn:
            return False
        self._drawn, fitted = key, field(x)[:, 0]
        is_rescaled = rescale and self._rescale(colour_limits(setting.y, fitted), reach(setting.y - fitted))
        seen = np.flatnonzero(((x >= view[0]) & (x <= view[1])).all(axis=1))
        self._draw_fit(
            _Shown(field, setting.y, setting.y - fitted, seen[marks.thinned(len(seen), _MAX_DOTS)], view)
        )
        penalty = "chosen automatically" if setting.automatic else f"smoothing {setting.smoothing:.2g}"
        self.titles["fit"].set_text(f"Fit to {len(x):,} rows: {mesh.n_nodes:,} nodes, {penalty}")
        return is_rescaled

    def show_basis(self, setting: Setting, node: int) -> None:
        mesh, values = setting.model.terms_[0]
        self.titles["basis"].set_text(f"Basis of node {node}, weight {values[node]:.4g}")
        self._draw_basis(mesh, node, values[node])


class CurvePanels(FitPanels):
    def _make(self, bounds: Floats) -> None:
        look = {"color": style.DATA_COLOR, "alpha": 0.5, **self._dots}
        self.points, self.misses = self._line("fit", **look), self._line("residuals", **look)
        self.fit = self._line("fit", color=style.FIT_COLOR, linewidth=1.8)
        self.nodes = self._line("fit", **node_ticks(self.axes["fit"]), markersize=14)
        self.tent = self._line("basis", color=style.FIT_COLOR, linewidth=2.5)
        self._keep(self.axes["residuals"].axhline(0, color=style.FIT_COLOR, linewidth=1))
        self._own_limits, span = _UNSCALED, bounds[:, 0] + np.ptp(bounds) * np.array([-0.02, 0.02])
        for name, target in (("fit", self.data.labels[1]), ("residuals", "residual")):
            self.axes[name].set(aspect="auto", facecolor="white", xlim=span, ylim=_UNSCALED)
            style.label(self.axes[name], [self.data.labels[0], target], [self.data.times.get(0)])

    def _rescale(self, values: tuple[float, float], residuals: float) -> bool:
        if outgrown(self.axes["residuals"].get_ylim(), -residuals, residuals):
            self.axes["residuals"].set_ylim(-1.3 * residuals, 1.3 * residuals)
        is_zoomed, room = self.axes["fit"].get_ylim() != self._own_limits, 0.08 * np.ptp(values) or 1
        if not is_zoomed and outgrown(self._own_limits, *values):
            self._own_limits = self.axes["fit"].set_ylim(values[0] - room, values[1] + room)
        return False  # the figure notices new limits by itself

    def _draw_fit(self, shown: _Shown) -> None:
        mesh, places = shown.field.mesh, self.data.x[shown.some, 0]
        curve = marks.curve_places(mesh, shown.field.basis.degree)
        self.fit.set_data(curve, shown.field(curve[:, None], "nan")[:, 0])
        self.nodes.set_data(mesh.points[:, 0], np.full(mesh.n_nodes, 0.015))
        self.points.set_data(places, shown.y[shown.some])
        self.misses.set_data(places, shown.residuals[shown.some])
        self.axes["residuals"].set_xlim(shown.view[:, 0])

    def _draw_basis(self, mesh: Mesh, node: int, value: float) -> None:
        place, ends = mesh.points[node, 0], np.sort(mesh.points[surroundings(mesh, [node]), 0])
        self.pointed.set_data([place], [value])
        self.basis_edges.set_data(*marks.tents(ends))
        self.tent.set_data(np.unique(ends), np.unique(ends) == place)
        self.axes["basis"].set(xlim=(ends.min(), ends.max()), ylim=(-0.05, 1.05), aspect="auto")


class MapPanels(FitPanels):
    def _make(self, bounds: Floats) -> None:
        self.fit = self._image("fit", bounds, style.VALUE_MAP, _UNSCALED)
        self.misses = self._image("residuals", bounds, style.SIGNED_MAP, _UNSCALED)
        self.tent = self._image("basis", bounds, style.BASIS_MAP, (0, 1))
        size = float(np.clip(70 / len(self.data.x) ** 0.5, 1.3, 5))
        self.points = self._line("fit", color="0.55", alpha=0.45, **self._dots | {"markersize": size})
        self.edges = {color: self._line("fit", color=color) for color in marks.EDGE_COLORS}
        for image, target in ((self.fit, self.data.labels[2]), (self.misses, "residual")):
            style.frame(image.axes, bounds, of_data=True)
            image.axes.set(facecolor="#dddddd", autoscale_on=False)
            style.colour_bar(image.axes, image, target, extend="both").ax.tick_params(labelsize=8)
            times = [self.data.times.get(j) for j in range(2)]
            style.label(image.axes, [self.data.labels[0], self.data.labels[1] * (image is self.fit)], times)
        self.axes["residuals"].tick_params(labelleft=False)

    def _image(self, name: str, bounds: Floats, cmap: str, limits: tuple[float, float]) -> Any:
        look = {"cmap": cmap, "clim": limits, "interpolation": "nearest", "interpolation_stage": "rgba"}
        return self._keep(marks.draw_image(self.axes[name], np.zeros((1, 1)), bounds, **look))

    def _rescale(self, values: tuple[float, float], residuals: float) -> bool:
        is_rescaled = False
        for image, (low, high) in ((self.fit, values), (self.misses, (-residuals, residuals))):
            if outgrown(image.get_clim(), low, high):
                room, is_rescaled = 0.05 * (high - low) or 1, True
                image.set_clim(low - room, high + room)
        return is_rescaled

    def _draw_fit(self, shown: _Shown) -> None:
        mesh, view, x = shown.field.mesh, shown.view, self.data.x
        picture = shown.field(marks.pixel_centres(view, _FIT_PIXELS), "nan")
        self.fit.set(data=picture.reshape(_FIT_PIXELS, -1), extent=view.T.ravel())
        self.points.set_data(*x[shown.some].T)
        look = marks.edge_style(len(mesh.edges)) | {"visible": mesh.n_nodes <= MAX_DRAWN_NODES}
        for color, line in marks.edges_over_colours(
            mesh, shown.field.values[: mesh.n_nodes, 0], self.fit.get_clim()
        ).items():
            self.edges[color].set(data=line, **look)
        side = int(np.clip(len(x) ** 0.5, 20, 200))
        self.misses.set(data=marks.binned(x, view, side, shown.residuals), extent=view.T.ravel())
        self.axes["residuals"].set(xlim=view[:, 0], ylim=view[:, 1])

    def _draw_basis(self, mesh: Mesh, node: int, value: float) -> None:
        ax, fit, cells = self.axes["basis"], self.axes["fit"], surroundings(mesh, [node], 1)
        low, high = bounding_box(mesh.points[cells.ravel()])
        # The window has the fit's own scales, so that the cells keep the shapes that they have there.
        scale = np.ptp(view_of(fit), axis=0) / fit.bbox.size * ax.bbox.size
        window = (low + high) / 2 + np.outer([-0.55, 0.55], scale * ((high - low) / scale).max())
        pixels = marks.pixel_centres(window, _BASIS_PIXELS)
        picture = Field(mesh, hat_values(mesh, node))(pixels, "zero")
        self.tent.set(
            data=np.ma.masked_less(picture, 1e-9).reshape(_BASIS_PIXELS, -1), extent=window.T.ravel()
        )
        sides = cells[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        self.basis_edges.set_data(*marks.broken_line(mesh.points[sides]))
        self.pointed.set_data(*mesh.points[[node]].T)
        ax.set(xlim=window[:, 0], ylim=window[:, 1], aspect="auto")
