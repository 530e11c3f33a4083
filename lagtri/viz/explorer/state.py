"""What the explorer shows, and every way to change it. Fits are made only when they are asked for."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ... import datasets
from ..._columns import names_of
from ..._dates import Kinds, in_days, with_times
from ..._inputs import Floats
from ...elements import Field
from ...meshing import Mesh, multiscale, refine
from ...meshing.motion import hold_back, node_units
from ...regression import LagRegressor
from ...regression.holdout import held_out_fifth
from ..function import rows_of
from ..style import input_names, name_of

OWN = "yours"
SMOOTHING = 1e-4, 1e4
_PAPER_ROWS = 5000
_CURVE_POINTS = 9
_EDITED_NODES = 20_000, 2500  # for one input and for two


class Data(NamedTuple):
    name: str
    x: Floats  # [m, 1] or [m, 2]
    y: Floats  # [m]
    labels: list[str]  # of the inputs, then of y
    is_named: bool  # whether the labels are the user's
    held_out: np.ndarray  # [m]
    times: Kinds  # the inputs that count dates or durations in days


def own_data(x: Any, y: Any, name: str = OWN) -> Data:
    if (dim := np.shape(x)[1] if np.ndim(x) == 2 else 1) > 2:
        raise ValueError(
            f"the explorer takes one or two inputs, but x has {dim}: choose two, or use plot_slice"
        )
    x, times = in_days(x)
    points, targets = rows_of(x, y, dim, 1, 0)
    labels = [*input_names(x, dim), str(y.columns[0]) if hasattr(y, "columns") else name_of(y, "y")]
    held_out = held_out_fifth(points, targets[:, None], 0)
    return Data(name, points, targets, labels, bool(names_of(x)), held_out, times)


def paper_data(name: str) -> Data:
    """Of E4 the real part, and of E5 the middle of the square."""
    x, y = (array[:_PAPER_ROWS] for array in datasets.paper(name)[:2])
    return own_data(x, y if y.ndim == 1 else y[:, (y.shape[1] - 1) // 2], name)


@dataclass(frozen=True, eq=False)
class Setting:
    """All that decides a fit.

    Attributes:
        noise: added to y, as a share of its standard deviation.
        landmarks: meshes that were edited or chosen, smallest first. Other sizes are refined from those.
        automatic: a regressor that chooses for itself. Mesh and smoothing are then where edits start.
    """

    data: Data
    mesh: Mesh
    smoothing: float
    noise: float = 0.0
    landmarks: tuple[Mesh, ...] = ()
    automatic: LagRegressor | None = None

    @cached_property
    def y(self) -> Floats:
        y = self.data.y
        return (
            y + self.noise * y.std() * np.random.default_rng(0).standard_normal(len(y)) if self.noise else y
        )

    @cached_property
    def model(self) -> LagRegressor:
        """The fit to all rows."""
        if self.automatic is not None:
            return self.automatic
        return self.fitted(self._regressor(self.mesh))

    @cached_property
    def field(self) -> Field:
        assert self.model.basis_ is not None
        assert self.model.coefficients_ is not None
        return Field(self.model.basis_, self.model.coefficients_)

    @property
    def shown_mesh(self) -> Mesh:
        return self.mesh if self.automatic is None else self.automatic.terms_[0][0]

    def fitted(self, model: LagRegressor) -> LagRegressor:
        data = self.data
        x = with_times(pd.DataFrame(data.x), data.times) if data.times else data.x
        if not data.is_named:
            return model.fit(x, self.y)
        return model.fit(
            pd.DataFrame(x).set_axis(data.labels[:-1], axis=1), pd.Series(self.y, name=data.labels[-1])
        )

    def _regressor(self, mesh: Mesh) -> LagRegressor:
        return LagRegressor(mesh.n_nodes, self.smoothing, start=mesh)

    def mesh_of(self, n_nodes: int) -> Mesh:
        start: Any = next((mesh for mesh in reversed(self.landmarks) if mesh.n_nodes <= n_nodes), "box")
        return (
            start
            if start != "box" and start.n_nodes == n_nodes
            else multiscale(self.data.x, n_nodes, start=start)
        )

    def held_out_error(self, n_nodes: int | None = None) -> float:
        """The RMSE on a fifth of the rows of a fit to the others: this one, or one with other nodes."""
        if n_nodes is not None:
            model = self._regressor(self.mesh_of(n_nodes))
        else:
            model = self._regressor(self.mesh) if self.automatic is None else clone(self.automatic)
        x, test = self.data.x, self.data.held_out
        return math.sqrt(np.mean((model.fit(x[~test], self.y[~test]).predict(x[test]) - self.y[test]) ** 2))


def _first_setting(data: Data) -> Setting:
    return Setting(data, multiscale(data.x, min(32 * data.x.shape[1] ** 3, _node_range(data)[1] // 2)), 0.01)


def _node_range(data: Data) -> tuple[int, int]:
    rows, dim = data.x.shape
    return 2**dim, int(np.clip(max(min(rows / 2, 500 * dim**2), rows / 10), 32, 20_000))


class State:
    """The setting now, and those before it. Changes of one kind undo together, until `end_gesture`."""

    def __init__(self, data: Data) -> None:
        self.own = data if data.name == OWN else None
        self.setting = _first_setting(data)
        self.errors: dict[int, float] = {}  # held out, by node count, as far as they are worked out
        self.error: float | None = None  # and that of the setting itself
        self._past: list[Setting] = []
        self._gesture: Any = None

    @property
    def model(self) -> LagRegressor:
        return self.setting.model

    @property
    def node_range(self) -> tuple[int, int]:
        fewest, most = _node_range(self.setting.data)
        return fewest, max([most, *(mesh.n_nodes for mesh in self.setting.landmarks)])

    def _adopt(self, new: Setting) -> None:
        old, self.setting, self.error = self.setting, new, None
        curve = attrgetter("smoothing", "noise", "landmarks")
        if old.data is not new.data or curve(old) != curve(new):
            self.errors = {}

    def _change(self, gesture: Any, new: Setting) -> None:
        if gesture is None or gesture != self._gesture:
            self._past.append(self.setting)
        self._gesture = gesture
        self._adopt(new)

    def end_gesture(self) -> None:
        self._gesture = None

    def undo(self) -> None:
        self.end_gesture()
        if self._past:
            self._adopt(self._past.pop())

    def choose_data(self, name: str) -> None:
        self._change(None, _first_setting(self.own if name == OWN and self.own else paper_data(name)))

    def set_nodes(self, n_nodes: int) -> None:
        self._change("nodes", replace(self.setting, mesh=self.setting.mesh_of(n_nodes), automatic=None))

    def set_smoothing(self, smoothing: float) -> None:
        if not 0 < smoothing <= 1e8:
            raise ValueError(f"smoothing must be above 0 and at most 1e8, not {smoothing}")
        self._change("smoothing", replace(self.setting, smoothing=smoothing, automatic=None))

    def set_noise(self, noise: float) -> None:
        if not 0 <= noise < math.inf:
            raise ValueError(f"noise must be a number from 0 up, not {noise}")
        self._change("noise", replace(self.setting, noise=noise, automatic=None))

    def _edit(self, gesture: Any, mesh: Mesh) -> None:
        smaller = (other for other in self.setting.landmarks if other.n_nodes < mesh.n_nodes)
        self._change(gesture, replace(self.setting, mesh=mesh, landmarks=(*smaller, mesh), automatic=None))

    def refine_at(self, point: Floats) -> None:
        """Bisect the cell at a point [d], if there is one."""
        if (cell := self.setting.mesh.locate(point[None])[0][0]) >= 0:
            self._edit(None, refine(self.setting.mesh, [cell]))

    def move_node(self, node: int, point: Floats) -> None:
        """Toward a point [d], as far as the region stays the same and no cell turns over."""
        mesh = self.setting.mesh
        first = self._past[-1].mesh if self._gesture == ("move", node) else mesh
        free = (node_units(first) > 0).astype(np.float64)
        before = mesh.points - first.points
        wanted = before.copy()
        wanted[node] = point - first.points[node]
        points = first.points + free * hold_back(first, free, before, wanted)
        if not np.array_equal(points, mesh.points):
            self._edit(("move", node), Mesh(points, mesh.simplices))

    def choose_automatically(self) -> None:
        """Fit the default regressor. Edits go on from its mesh or, if that is large, a coarser one."""
        setting = self.setting
        model = setting.fitted(LagRegressor())
        by_size = {stage.mesh.n_nodes: stage.mesh for stage in model.path_}
        most = min(model.path_[-1].mesh.n_nodes, _EDITED_NODES[setting.mesh.dim - 1])
        landmarks = tuple(by_size[size] for size in sorted(by_size) if size <= most) or (setting.mesh,)
        manual = replace(setting, mesh=landmarks[-1], landmarks=landmarks, automatic=None)
        rivals = [replace(manual, smoothing=smoothing) for smoothing in np.geomspace(*SMOOTHING, 9).tolist()]
        self._change(None, replace(min(rivals, key=Setting.held_out_error), automatic=model))

    def refinement(self, frames: int = 24) -> list[int]:
        """The node counts on the way to this mesh."""
        return np.unique(
            np.geomspace(self.node_range[0], self.setting.mesh.n_nodes, frames).round().astype(int)
        ).tolist()[:-1]

    def work(self) -> bool:
        """Work out one more held-out error. Returns False if none was missing."""
        if self.error is None:
            self.error = self.setting.held_out_error()
            return True
        sizes = np.geomspace(*self.node_range, _CURVE_POINTS).round().astype(int).tolist()
        for n_nodes in (size for size in sizes if size not in self.errors):
            self.errors[n_nodes] = self.setting.held_out_error(n_nodes)
            return True
        return False
