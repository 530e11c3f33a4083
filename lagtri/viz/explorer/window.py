"""The explorer's controls, and what the mouse does."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.widgets import Button, RadioButtons, Slider
from numpy.typing import ArrayLike
lazy import matplotlib.pyplot as plt
lazy from matplotlib.backends import backend_registry
lazy from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore

from ... import datasets
from ..._files import FilePath
from ..._inputs import Floats
from ..._warn import warn
from ...meshing import Mesh
from ...regression import LagRegressor
from ..style import AS_TYPED, DATA_COLOR
from .error_panel import ErrorPanel
from .figure import LayeredFigure
from .fit_panels import CurvePanels, FitPanels, MapPanels
from .state import OWN, SMOOTHING, Setting, State, own_data, paper_data

# Left, bottom, width and height, as shares of the figure. A layout engine would take longer than a fit.
_PANELS = {
    "fit": (0.145, 0.235, 0.42, 0.71),
    "basis": (0.715, 0.79, 0.235, 0.155),
    "residuals": (0.715, 0.41, 0.205, 0.31),
    "errors": (0.715, 0.12, 0.255, 0.17),
}
_HINT = "Point at the fit to see a basis function. Click to refine, and drag a node to move it."
_GRAB_PIXELS, _CLICK_PIXELS = 10, 3
_TICK_MS = 40


class Explorer:
    """Linked panels on one fit. `explore` makes one.

    Attributes:
        figure: it owns the explorer, which lives as long as the window does.
        state: the data, mesh and settings, with a method for each thing that the controls do.
        model: the `LagRegressor` that is shown.
    """

    def __init__(self, figure: LayeredFigure, state: State, out: FilePath | None) -> None:
        self.figure, self.state, self.out = figure, state, out
        self._first_data = state.setting.data.name
        self.axes = {name: figure.add_axes(place) for name, place in _PANELS.items()}
        self._make_panels()
        for name in ("basis", "residuals", "errors"):  # they follow the fit
            self.axes[name].set_navigate(False)
        self._make_controls()
        self._press: Any = None  # the event, while the button is down on the fit
        self._held: int | None = None
        self._is_dragging = False
        self._film: list[int] = []  # the node counts that are yet to play
        self._frame: Setting | None = None
        self._ticked = state.setting
        self.settle()

        canvas = figure.canvas
        canvas.mpl_connect("button_press_event", self._on_press)
        canvas.mpl_connect("motion_notify_event", self._on_motion)
        canvas.mpl_connect("button_release_event", self._on_release)
        canvas.mpl_connect("key_press_event", self._on_key)
        self._timer = canvas.new_timer(_TICK_MS, [(self.tick, (), {})])
        canvas.mpl_connect("close_event", lambda _: self._timer.stop())
        self._is_ticking = False
        figure.explorer, figure.prepare = self, self._prepare
        figure.forget_background()

    @property
    def model(self) -> LagRegressor:
        return self.state.model

    def save(self, path: FilePath | None = None) -> Path:
        """Save the model: here, else where `explore` was told to, else under a name that is still free.

        A fit to other data than the first, or with added noise, never goes where `explore` was told to.
        """
        free = (name for n in itertools.count(1) if not (name := Path(f"fit-{n}.lagtri")).exists())
        is_meant = self.state.setting.data.name == self._first_data and not self.state.setting.noise
        self.model.save(target := Path(path or (is_meant and self.out) or next(free)))
        return target

    def _make_panels(self) -> None:
        setting = self.state.setting
        self.panels: FitPanels = (CurvePanels if setting.mesh.dim == 1 else MapPanels)(self.axes, setting)
        self.error_panel, self._pointer = ErrorPanel(self.axes), setting.mesh.bounds.mean(axis=0)

    def _make_controls(self) -> None:
        figure, names = self.figure, [*[OWN] * bool(self.state.own), *datasets.NAMES]
        ax = figure.add_axes((0.005, 0.5, 0.075, 0.44), frame_on=False)
        ax.set_title("Data", size=10)
        self.choices = RadioButtons(
            ax, names, names.index(self.state.setting.data.name), useblit=False, activecolor=DATA_COLOR
        )
        self.choices.on_clicked(self._on_choice)
        changes: dict[str, Callable[[float], None]] = {
            "nodes": lambda share: self.state.set_nodes(
                round(np.exp(np.interp(share, (0, 1), np.log(self.state.node_range))))
            ),
            "smoothing": lambda share: self.state.set_smoothing(
                float(np.exp(np.interp(share, (0, 1), np.log(SMOOTHING))))
            ),
            "added noise": self.state.set_noise,
        }
        self.sliders = {}
        for row, (name, change) in enumerate(changes.items()):
            slider = Slider(
                figure.add_axes((0.145, 0.125 - 0.036 * row, 0.42, 0.03)),
                name,
                0,
                1,
                initcolor="none",
                color=DATA_COLOR,
            )
            slider.drawon = False
            slider.on_changed(partial(self._act, change))
            self.sliders[name] = slider
        actions = {
            "Auto": self.state.choose_automatically,
            "Play": self._play,
            "Undo": self.state.undo,
            "Save": self._save,
        }
        self.buttons = {}
        for row, (name, action) in enumerate(actions.items()):
            button = Button(
                figure.add_axes((0.012, 0.425 - 0.062 * row, 0.062, 0.05)),
                name,
                color="0.9",
                hovercolor="0.9",
                useblit=False,
            )
            button.on_clicked(lambda _, action=action: self._act(action))  # type: ignore[misc]
            self.buttons[name] = button
        self.status = figure.text(0.012, 0.015, _HINT, color="0.3", size=9, **AS_TYPED)
        self._readouts: list[Any] = [self.status]
        for slider in self.sliders.values():
            self._readouts += [slider.poly, slider.ax.lines[-1], slider.valtext]
        for artist in self._readouts:
            artist.set_animated(True)

    def _act(self, action: Callable[..., Any], *args: Any) -> None:
        """Errors go to the status line, since a window may have no terminal."""
        self._film, self._frame = [], None
        self.status.set_text(_HINT)
        try:
            action(*args)
            if (setting := self.state.setting).shown_mesh is not setting.mesh and action != self._save:
                self.status.set_text(
                    f"Too fine to edit: Play and the next change take {setting.mesh.n_nodes:,} nodes."
                )
        except (ValueError, OSError) as error:
            self.status.set_text(str(error))
        self.update()

    def update(self) -> None:
        """Show the state, after changing it from code."""
        self._is_settled = False
        if not self._is_ticking:
            self._is_ticking = True
            self._timer.start()
        self.figure.canvas.draw_idle()

    def settle(self) -> None:
        """Work out the held-out errors now. In a window that happens by itself, between events."""
        while self.state.work():
            pass
        self._is_settled = True

    def point_at(self, point: ArrayLike) -> None:
        """Show the basis function at a point [d], as the mouse does."""
        self._pointer = np.array(point, np.float64).reshape(self.state.setting.mesh.dim)

    def tick(self) -> None:
        """The timer's call: play a frame or, if the hand is still, work out a held-out error."""
        is_still, self._ticked = self._ticked is self.state.setting, self.state.setting
        if self._film or self._frame:
            setting = self.state.setting
            self._frame = (
                replace(setting, mesh=setting.mesh_of(self._film.pop(0)), automatic=None)
                if self._film
                else None
            )
        elif not is_still:
            return
        else:
            was_known = self.state.error is not None
            self._is_settled = not self.state.work()
            if self._is_settled:
                self._is_ticking = False
                self._timer.stop()
            elif was_known:
                return
        self.figure.canvas.draw_idle()

    def _play(self) -> None:
        self._film = self.state.refinement()

    def _save(self) -> None:
        note = ", with the added noise" * bool(self.state.setting.noise)
        self.status.set_text(f"Saved {self.save().resolve()}{note}")

    def _on_choice(self, name: str | None) -> None:
        self._act(self.state.choose_data, name)

    def _point(self, event: Any) -> Floats:
        return (
            self.axes["fit"].transData.inverted().transform((event.x, event.y))[: self.state.setting.mesh.dim]
        )

    def _on_press(self, event: Any) -> None:
        if (
            event.inaxes is not self.axes["fit"]
            or event.button != 1
            or self.figure.canvas.widgetlock.locked()
        ):
            return
        mesh = self.state.setting.mesh
        places = self.axes["fit"].transData.transform(np.pad(mesh.points, ((0, 0), (0, 2 - mesh.dim))))
        distances = np.linalg.norm((places - (event.x, event.y))[:, : mesh.dim], axis=1)
        self._press, self._is_dragging = event, False
        self._held = int(distances.argmin()) if distances.min() <= _GRAB_PIXELS else None

    def _on_motion(self, event: Any) -> None:
        if self._press is not None:
            self._is_dragging |= np.hypot(event.x - self._press.x, event.y - self._press.y) > _CLICK_PIXELS
            if self._is_dragging and self._held is not None:
                self._pointer = self._point(event)
                self._act(self.state.move_node, self._held, self._pointer)
        elif event.inaxes is self.axes["fit"]:
            mesh, before, self._pointer = self.state.setting.shown_mesh, self._pointer, self._point(event)
            if len(before) != mesh.dim or node_near(mesh, before) != node_near(mesh, self._pointer):
                self.figure.canvas.draw_idle()

    def _on_release(self, _: Any) -> None:
        if self._press is not None and not self._is_dragging:
            self._pointer = self._point(self._press)
            self._act(self.state.refine_at, self._pointer)
        self._press = self._held = None
        self.state.end_gesture()

    def _on_key(self, event: Any) -> None:
        if event.key in ("ctrl+z", "cmd+z"):
            self._act(self.state.undo)

    def _prepare(self) -> list[Any]:
        setting = self._frame or self.state.setting
        if is_new := setting.data is not self.panels.data:
            self._make_panels()
            if toolbar := self.figure.canvas.toolbar:
                toolbar.update()  # its history of views is that of other data
        if self.panels.show_fit(setting, self._is_settled or is_new) or is_new:
            self.figure.forget_background()
        self.panels.show_basis(
            setting,
            self._held
            if self._held is not None and self._is_dragging and not setting.automatic
            else node_near(setting.shown_mesh, self._pointer),
        )
        self.error_panel.show(self.state, self._is_settled and self.state.error is not None)
        self._show_controls(setting)
        return [*self.panels.artists, *self.error_panel.artists, *self._readouts]

    def _show_controls(self, setting: Setting) -> None:
        shares = (
            np.interp(np.log(setting.shown_mesh.n_nodes), np.log(self.state.node_range), (0, 1)),
            np.interp(np.log(setting.smoothing), np.log(SMOOTHING), (0, 1)),
            setting.noise,
        )
        texts = (
            f"{setting.shown_mesh.n_nodes:,}",
            "auto" if setting.automatic else f"{setting.smoothing:.2g}",
            f"{setting.noise:.0%}",
        )
        for slider, share, text in zip(self.sliders.values(), shares, texts, strict=True):
            slider.eventson = False
            slider.set_val(share)
            slider.valtext.set_text(text)
            slider.eventson = True
        if self.choices.value_selected != setting.data.name:
            self.choices.eventson = self.choices.drawon = False
            self.choices.set_active(
                [text.get_text() for text in self.choices.labels].index(setting.data.name)
            )
            self.choices.eventson = self.choices.drawon = True


def node_near(mesh: Mesh, point: Floats) -> int:
    """The node whose basis function is highest at a point [d] or, outside the mesh, the nearest."""
    cell, weights = mesh.locate(point)
    if cell >= 0:
        return int(mesh.simplices[cell, weights.argmax()])
    return int(np.linalg.norm((mesh.points - point) / np.ptp(mesh.bounds, axis=0), axis=1).argmin())


def can_interact() -> bool:
    """Whether matplotlib's back end takes the mouse: a window, ipympl or WebAgg."""

    canvas = backend_registry.load_backend_module(plt.get_backend()).FigureCanvas
    return bool(canvas.required_interactive_framework) or issubclass(canvas, FigureCanvasWebAggCore)


def explore(
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    dataset: str = "A2",
    out: FilePath | None = None,
    show: bool = True,
) -> Explorer:
    """Fit y [m] at x [m], [m, 1] or [m, 2] by hand, in a window or, after `%matplotlib widget`, in Jupyter.

    Args:
        dataset: the paper's set to start with, if there is no x and y.
        out: where the Save button writes. By default each save gets a new name in the working folder.
        show: in a script, open the window and wait until it is closed.
    """

    state = State(paper_data(dataset) if x is None and y is None else own_data(x, y))
    figure: Any = plt.figure(figsize=(11, 7), FigureClass=LayeredFigure, layout="none")
    figure.canvas.manager.set_window_title("lagtri explore")
    figure.canvas.header_visible = figure.canvas.footer_visible = False  # these three are ipympl's
    figure.canvas.toolbar_position = "right"
    explorer = Explorer(figure, state, out)
    if show and not can_interact():
        warn(
            "the explorer is a still picture here. In Jupyter, install ipympl and run %matplotlib widget "
            "first; elsewhere it needs a display and a GUI toolkit, such as Tk or Qt",
        )
    elif show and not plt.isinteractive():
        plt.show()
    return explorer
