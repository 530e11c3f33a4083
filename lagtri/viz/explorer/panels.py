"""The explorer's four panels. Their artists are made once for each data set, and then only updated."""

from typing import Any

import numpy as np

from ...kernels import arrays
from ...meshing import Mesh
from ...meshing.inputs import Floats, bounding_box
from .. import marks
from ..basis import hat_values, surroundings
from ..errors import reach
from ..fit import MAX_DRAWN_NODES, node_ticks
from ..function import colour_limits
from ..style import (
    BASIS_MAP,
    DATA_COLOR,
    FIT_COLOR,
    MESH_COLOR,
    SIGNED_MAP,
    VALUE_MAP,
    colour_bar,
    dots,
    frame,
    label,
    log_scale,
)
from .state import Setting, State

_MAX_DOTS = 5000
_FIT_PIXELS, _BASIS_PIXELS = 400, 150


def _view(ax: Any) -> Floats:
    return np.column_stack([ax.get_xlim(), ax.get_ylim()])


def _outgrown(limits: tuple[float, float], low: float, high: float) -> bool:
    """New limits cost a full drawing and make the picture jump, so they are set only when clearly needed."""
    return low < limits[0] or high > limits[1] or high - low < (limits[1] - limits[0]) / 2.5


class Panels:
    """For one data set. `artists` are the changing ones, in the order of drawing."""

    def __init__(self, axes: dict[str, Any], state: State) -> None:
        self.axes, self.data, self.artists = axes, state.setting.data, list[Any]()
        self.is_map = self.data.x.shape[1] == 2
        self._drawn: Any = None
        self._own_limits = 0, 1e-9  # of the curve's panel, unless the user has zoomed
        for ax in axes.values():
            ax.clear()
            ax.tick_params(labelsize=8, labelleft=True)
        (self._make_maps if self.is_map else self._make_curves)(state.setting.mesh.bounds)
        self.pointed = self._line("fit", marker="o", color=FIT_COLOR, markeredgecolor="white", markersize=8)
        self.basis_edges = self._line("basis", color=MESH_COLOR, linewidth=0.7)
        axes["basis"].set_axis_off()

        errors = axes["errors"]
        self.curve = self._line("errors", marker="o", color=DATA_COLOR, markersize=3)
        self.current = self._line("errors", marker="o", color=FIT_COLOR, markersize=7)
        log_scale(errors, "x", "y")
        errors.set(xlim=(1, 2), ylim=(1e-300, 2e-300))
        label(errors, ["nodes", "held-out RMSE"])
        axes["residuals"].set_title("Residuals", loc="right", size=10)
        self.titles = {
            name: self._keep(
                axes[name].text(1, 1.02, "", transform=axes[name].transAxes, ha="right", va="bottom")
            )
            for name in ("fit", "basis", "errors")
        }

    def _keep(self, artist: Any) -> Any:
        artist.set_animated(True)
        self.artists.append(artist)
        return artist

    def _line(self, name: str, **style: Any) -> Any:
        return self._keep(self.axes[name].plot([], [], **style)[0])

    def _image(self, name: str, bounds: Floats, cmap: str) -> Any:
        look = {"cmap": cmap, "vmin": 0, "vmax": 1, "interpolation": "nearest", "interpolation_stage": "rgba"}
        return self._keep(marks.draw_image(self.axes[name], np.zeros((1, 1)), bounds, **look))

    def _make_curves(self, bounds: Floats) -> None:
        look = {"color": DATA_COLOR, "alpha": 0.5, **dots(min(len(self.data.x), _MAX_DOTS))}
        self.points, self.misses = self._line("fit", **look), self._line("residuals", **look)
        self.fit, self.mesh = (
            self._line("fit", color=FIT_COLOR, linewidth=1.8),
            self._line("fit", **node_ticks(self.axes["fit"]), markersize=14),
        )
        self.tent = self._line("basis", color=FIT_COLOR, linewidth=2.5)
        self._keep(self.axes["residuals"].axhline(0, color=FIT_COLOR, linewidth=1))
        for name, target in (("fit", self.data.labels[1]), ("residuals", "residual")):
            self.axes[name].set(
                aspect="auto",
                facecolor="white",
                xlim=bounds[:, 0] + np.ptp(bounds) * np.array([-0.02, 0.02]),
                ylim=(0, 1e-9),
            )
            label(self.axes[name], [self.data.labels[0], target])

    def _make_maps(self, bounds: Floats) -> None:
        self.fit, self.misses = (
            self._image("fit", bounds, VALUE_MAP),
            self._image("residuals", bounds, SIGNED_MAP),
        )
        self.fit.set_clim(0, 1e-9)
        self.misses.set_clim(0, 1e-9)
        self.tent = self._image("basis", bounds, BASIS_MAP)
        self.points = self._line(
            "fit",
            color="0.55",
            alpha=0.45,
            **dots(min(len(self.data.x), _MAX_DOTS))
            | {"markersize": float(np.clip(70 / len(self.data.x) ** 0.5, 1.3, 5))},
        )
        self.edges = {color: self._line("fit", color=color) for color in marks.EDGE_COLORS}
        for name, image, target in (
            ("fit", self.fit, self.data.labels[2]),
            ("residuals", self.misses, "residual"),
        ):
            ax = self.axes[name]
            frame(ax, bounds)
            ax.set(facecolor="#dddddd", autoscale_on=False)
            colour_bar(ax, image, target, extend="both").ax.tick_params(labelsize=8)
            label(ax, self.data.labels[: 2 if name == "fit" else 1])
        self.axes["residuals"].tick_params(labelleft=False)

    def show_fit(self, setting: Setting, rescale: bool) -> bool:
        """Returns whether a colour bar has changed."""
        view = _view(self.axes["fit"])
        key = setting, view[:, : 1 + self.is_map].tolist(), rescale
        if key == self._drawn:
            return False
        self._drawn, mesh, table = key, setting.shown_mesh, setting.model.values_[:, None]  # type: ignore[index]
        x, residuals = self.data.x, setting.y - arrays.interpolate(mesh, table, self.data.x, "nearest")[:, 0]
        penalty = "chosen automatically" if setting.automatic else f"smoothing {setting.smoothing:.2g}"
        self.titles["fit"].set_text(f"Fit to {len(x):,} rows: {mesh.n_nodes:,} nodes, {penalty}")
        size, (low, high) = reach(residuals), colour_limits(setting.y, setting.y - residuals)
        room, (first, last) = 0.08 * (high - low) or 1, np.sort(view[:, : mesh.dim], axis=0)
        some = np.flatnonzero(((x >= first) & (x <= last)).all(axis=1))
        some = some[marks.thinned(len(some), _MAX_DOTS)]
        if not self.is_map:
            nodes = marks.along(mesh)
            self.fit.set_data(mesh.points[nodes, 0], table[nodes, 0])
            self.mesh.set_data(mesh.points[:, 0], np.full(mesh.n_nodes, 0.015))
            self.points.set_data(x[some, 0], setting.y[some])
            self.misses.set_data(x[some, 0], residuals[some])
            self.axes["residuals"].set_xlim(view[:, 0])
            if rescale and _outgrown(self.axes["residuals"].get_ylim(), -size, size):
                self.axes["residuals"].set_ylim(-1.3 * size, 1.3 * size)
            if (
                rescale
                and self.axes["fit"].get_ylim() == self._own_limits
                and _outgrown(self._own_limits, low, high)
            ):
                self._own_limits = self.axes["fit"].set_ylim(low - room, high + room)
            return False

        is_rescaled = False
        for image, wanted in ((self.fit, np.array([low, high])), (self.misses, np.array([-size, size]))):
            if rescale and _outgrown(image.get_clim(), *wanted):
                image.set_clim(wanted + np.array([-1, 1]) * (0.05 * np.ptp(wanted) or 1))
                is_rescaled = True
        self.points.set_data(*x[some].T)
        picture = arrays.interpolate(mesh, table, marks.pixel_centres(view, _FIT_PIXELS), "nan")
        self.fit.set(data=picture.reshape(_FIT_PIXELS, -1), extent=view.T.ravel())
        for color, line in marks.edges_over_colours(mesh, table[:, 0], self.fit.get_clim()).items():
            self.edges[color].set(
                data=line, visible=mesh.n_nodes <= MAX_DRAWN_NODES, **marks.edge_style(len(mesh.edges))
            )
        side = int(np.clip(len(x) ** 0.5, 20, 200))
        self.misses.set(
            data=marks.binned(x, np.sort(view, axis=0), side, residuals),
            extent=np.sort(view, axis=0).T.ravel(),
        )
        self.axes["residuals"].set(xlim=view[:, 0], ylim=view[:, 1])
        return is_rescaled

    def show_basis(self, setting: Setting, node: int) -> None:
        mesh, ax = setting.shown_mesh, self.axes["basis"]
        cells = surroundings(mesh, [node], 3 - mesh.dim)
        place, low, high = mesh.points[node], *bounding_box(mesh.points[cells.ravel()])
        value = setting.model.values_[node]  # type: ignore[index]
        self.titles["basis"].set_text(f"Basis of node {node}, weight {value:.4g}")
        self.pointed.set_data([place[0]], [place[1] if self.is_map else value])
        if not self.is_map:
            ends = np.sort(mesh.points[cells, 0])
            self.basis_edges.set_data(*marks.tents(ends))
            self.tent.set_data(np.unique(ends), np.unique(ends) == place[0])
            ax.set(xlim=(low[0], high[0]), ylim=(-0.05, 1.05), aspect="auto")
            return
        # The window has the fit's own scales, so that the cells keep the shapes that they have there.
        scale = np.abs(np.ptp(_view(self.axes["fit"]), axis=0)) / self.axes["fit"].bbox.size * ax.bbox.size
        window = (low + high) / 2 + np.outer([-0.55, 0.55], scale * ((high - low) / scale).max())
        hat = hat_values(mesh, node)[:, None]
        picture = arrays.interpolate(mesh, hat, marks.pixel_centres(window, _BASIS_PIXELS), "zero")
        self.tent.set(
            data=np.ma.masked_less(picture, 1e-9).reshape(_BASIS_PIXELS, -1), extent=window.T.ravel()
        )
        self.basis_edges.set_data(
            *marks.broken_line(mesh.points[cells[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)])
        )
        ax.set(xlim=window[:, 0], ylim=window[:, 1], aspect="auto")

    def show_errors(self, state: State, is_complete: bool) -> None:
        """Until the new errors are all known, the old ones stay, paled."""
        ax = self.axes["errors"]
        self.curve.set_alpha(1 if is_complete else 0.3)
        self.current.set_alpha(0.3 if state.error is None else 1)
        self.titles["errors"].set_text(
            "Held-out RMSE " + ("..." if state.error is None else f"{state.error:.4g}")
        )
        if state.error is not None:
            self.current.set_data([state.setting.shown_mesh.n_nodes], [state.error])
        if is_complete:
            self.curve.set_data(*zip(*sorted(state.errors.items()), strict=True))
            ax.set_xlim(
                0.8 * state.node_range[0], 1.25 * max(state.node_range[1], state.setting.shown_mesh.n_nodes)
            )
            logs = np.log(np.clip([*state.errors.values(), state.error], 1e-300, None))
            low, high = logs.min() - 0.05, logs.max() + 0.05
            if _outgrown(tuple(np.log(ax.get_ylim())), low, high):
                ax.set_ylim(np.exp([low - 0.1 * (high - low), high + 0.1 * (high - low)]))


def node_near(mesh: Mesh, point: Floats) -> int:
    """The node whose basis function is highest at a point [d] or, outside the mesh, the nearest."""
    cell, index, weight = arrays.cells_and_pairs(mesh, point[None])
    if cell[0] >= 0:
        return int(index[0, weight[0].argmax()])
    return int(np.linalg.norm((mesh.points - point) / np.ptp(mesh.bounds, axis=0), axis=1).argmin())
