"""What the plots need of a fit, whichever kind of object holds it."""

from typing import Any

import numpy as np
from matplotlib.dates import num2date
lazy import pandas as pd

from .._columns import by_name
from .._dates import DATE, in_days, with_times
from .._inputs import Floats, as_count, as_floats
from ..elements import Basis, Field
from ..kernels.queries import Outside
from ..meshing import Mesh, grid
from .style import AS_TYPED, input_names, label, name_of, shortened

_MAX_TICKS = 12


def _fields(model: Any) -> list[Field]:
    """One field, or one for each input of a HatLinear."""
    if getattr(model, "basis_", None) is not None:
        return [Field(model.basis_, model.coefficients_)]
    if hasattr(model, "coefficients"):  # a stage of a regressor's path
        return [Field(model.basis, model.coefficients)]
    if hasattr(model, "knots") and hasattr(model, "weight"):
        return [
            Field(grid(knots), values)
            for knots, values in zip(as_floats(model.knots, "knots"), model.weight, strict=True)
        ]
    if hasattr(model, "field"):
        return [model.field()]
    if hasattr(model, "fit"):
        raise TypeError("model must be a fitted estimator, and this one is not fitted yet")
    if isinstance(model, tuple) and len(model) > 1 and isinstance(model[0], (Mesh, Basis)):
        return [Field(*model[:2])]
    raise TypeError(
        f"model must be a fitted LagRegressor or LagClassifier, a LagLinear, a LagSpline, a HatLinear, or "
        f"(mesh, values) with a Mesh or a Basis, not {type(model).__name__}"
    )


class Function:
    """One output of a fit, and the rows to draw with it.

    Attributes:
        fields: the terms. They have one channel and add up to the fit, unless it is an estimator's sum.
        mesh, degree: of the term on all inputs; the mesh is None if there is no such term.
        times: for each input, whether it counts a date or a duration in days, or None.
        categories: for each input, its labels, or None.
        x, y: [m, d] and [m], without the rows that have NaN or inf; m is 0 if none were given.
    """

    def __init__(self, model: Any, x: Any, y: Any, output: int | str) -> None:
        self._model, self._is_sum = model, hasattr(model, "terms_") and getattr(model, "basis_", None) is None
        if self._is_sum:
            self.fields = [Field(*term) for term in model.terms_]
            self.mesh, self.degree, self.bounds, outputs = (
                model.mesh_,
                1,
                model.bounds_,
                model.terms_[0][1][0].size,
            )
        else:
            self.fields = fields = _fields(model)
            self.mesh, self.degree = fields[0].mesh if len(fields) == 1 else None, fields[0].basis.degree
            self.bounds, outputs = (
                np.hstack([field.mesh.bounds for field in fields]),
                fields[0].values.shape[1],
            )
        classes = [str(name) for name in getattr(model, "classes_", [])]
        targets, outputs = classes or list(getattr(model, "target_names_", [])), len(classes) or outputs
        y = _by_name(y, targets, "y")
        targets = targets or [str(name) for name in getattr(y, "columns", [])]
        self.dim, self._output = self.bounds.shape[1], number_of(output, targets, outputs, "output")
        self._floor = np.broadcast_to(getattr(model, "floor_", -np.inf), outputs)[self._output]
        if not self._is_sum:
            self.fields = [Field(field.basis, field.values[:, [self._output]]) for field in fields]

        known = list(getattr(model, "feature_names_in_", []))
        self.names = known or input_names(x, self.dim)
        self.target = targets[self._output] if len(targets) == outputs else name_of(y, "y")
        is_single = bool(classes) or (outputs > 1 and name_of(y, "") == self.target)
        self.target = "probability of " * bool(classes) + self.target
        self.categories = [getattr(model, "categories_", {}).get(j) for j in range(self.dim)]
        x, times = in_days(given := _by_name(x, known, "x"))
        if x is not None and any(self.categories):
            x = model.to_numbers(given.to_frame() if hasattr(given, "to_frame") else given)
        self.times = [getattr(model, "time_columns_", times).get(j) for j in range(self.dim)]
        shape = (1, 0) if is_single else (outputs, self._output)
        self.x, self.y = rows_of(x, y, self.dim, *shape, keeps_blanks=self._is_sum and self.dim > 2)

    def limits(self) -> tuple[float, float] | None:
        return colour_limits(self.y, self(self.x)) if len(self.y) else None

    def as_table(self, points: Floats) -> Any:
        """Points [q, d] as an estimator takes them, each in its nearest category."""
        table = with_times(pd.DataFrame(points), self._model.time_columns_)
        for at, labels in self._model.categories_.items():
            table[at] = pd.Categorical.from_codes(
                np.nan_to_num(points[:, at].round(), nan=-1).astype(int), labels
            )
        return table.set_axis(getattr(self._model, "feature_names_in_", table.columns), axis=1)

    def outputs(self, points: Floats) -> Floats:
        """[q, d] -> [q, c]: all of an estimator's targets, or the probabilities of its classes."""
        predict = getattr(self._model, "predict_proba", self._model.predict)
        return predict(self.as_table(points)).reshape(len(points), -1)

    def __call__(self, points: Floats, outside: Outside = "nearest") -> Floats:
        """[q, d] -> [q]."""
        if self._is_sum:
            return self.outputs(points)[:, self._output]
        parts = zip(self.fields, np.hsplit(points, len(self.fields)), strict=True)
        return np.maximum(np.sum([term(part, outside)[:, 0] for term, part in parts], axis=0), self._floor)

    def band(self, points: Floats) -> tuple[Floats, Floats] | None:
        """[q, d] -> the ends [q] of the 95% band, if the model has one."""
        model = self._model
        if hasattr(model, "classes_"):
            low, high = model.predict_interval(self.as_table(points))
            return low[:, self._output], high[:, self._output]
        if not hasattr(model, "terms_") or model.solver != "direct":
            return None
        errors = (
            model.predict(self.as_table(points), True)[1]
            if self._is_sum
            else model.term_at(0, np.nan_to_num(points)).errors
        )
        heights, half = self(points, "nan"), 1.96 * errors.reshape(len(points), -1)[:, self._output]
        return heights - half, heights + half

    def describe(self, column: int, value: float) -> str:
        """As in "depth = 20"."""
        if labels := self.categories[column]:
            return f"{self.names[column]} = {labels[round(value)]}"
        if self.times[column] == DATE:
            return f"{self.names[column]} = {num2date(value):%Y-%m-%d %H:%M}"
        digits = 4 + int(np.log10(abs(value) / np.ptp(self.bounds[:, column]) + 1))
        return f"{self.names[column]} = {value:.{digits}g}"

    def label(self, ax: Any, columns: list[int], *more: str) -> None:
        """Name the axes after those inputs, and any others as given."""
        label(ax, [*(self.names[j] for j in columns), *more], [self.times[j] for j in columns])
        for axis, column in zip((ax.xaxis, ax.yaxis), columns, strict=False):
            if labels := self.categories[column]:
                places = range(0, len(labels), len(labels) // _MAX_TICKS + 1)
                axis.set_ticks(places, [shortened(labels[at], 14) for at in places], **AS_TYPED)


def _by_name(table: Any, names: list[str], what: str) -> Any:
    """A regressor keeps numbered targets under their numbers as text."""
    return by_name(table.rename(columns=str) if hasattr(table, "columns") else table, names, what)


def number_of(choice: int | str, names: list[str], count: int, what: str) -> int:
    """Of an input or output that is given by its number or its name."""
    if isinstance(choice, str) and choice in names:
        return names.index(choice)
    if isinstance(choice, str) or not 0 <= as_count(choice, what) < count:
        raise ValueError(
            f"there is no {what} {choice!r}: they are 0 to {count - 1}" + f", or {names}" * bool(names)
        )
    return choice


def colour_limits(y: Floats, fitted: Floats) -> tuple[float, float]:
    """All of the fit at the rows, however narrow its peaks, and all but the farthest few of the rows."""
    low, high = np.percentile(y, (0.2, 99.8))
    return min(low, fitted.min()), max(high, fitted.max())


def finite_rows(points: Floats) -> np.ndarray:
    return ~(~np.isfinite(points) @ np.ones(points.shape[1], bool))  # `all(axis=1)` is slow on narrow arrays


def rows_of(
    x: Any, y: Any, dim: int, outputs: int, output: int, keeps_blanks: bool = False
) -> tuple[Floats, Floats]:
    if x is None and y is None:
        return np.empty((0, dim)), np.empty(0)
    if x is None or y is None:
        raise ValueError("pass both x and y, or neither")
    points, targets = (a[:, None] if a.ndim == 1 else a for a in (as_floats(x, "x"), as_floats(y, "y")))
    if points.shape[1:] != (dim,) or targets.shape != (len(points), outputs):
        raise ValueError(
            f"x and y must have shapes [m, {dim}] and [m, {outputs}], "
            f"but have {points.shape} and {targets.shape}"
        )
    if not (is_complete := np.isfinite(targets[:, output]) & (keeps_blanks | finite_rows(points))).any():
        raise ValueError("x and y have no complete row")
    return points[is_complete], targets[is_complete, output]
