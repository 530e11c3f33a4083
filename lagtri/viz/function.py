"""What the plots need of a fit, whichever kind of object holds it."""

from itertools import starmap
from typing import Any

import numpy as np

from .._columns import by_name
from .._dates import in_days
from .._inputs import Floats, as_count, as_floats
from ..elements import Basis, Field
from ..kernels.queries import Outside
from ..meshing import Mesh, grid
from .style import input_names, name_of


def _fields(model: Any) -> list[Field]:
    """One field, or one for each column of an additive fit."""
    if getattr(model, "basis_", None) is not None:
        return [Field(model.basis_, model.coefficients_)]
    if hasattr(model, "coefficients"):  # a stage of a regressor's path
        return [Field(model.basis, model.coefficients)]
    if hasattr(model, "terms_"):
        return list(starmap(Field, model.terms_))
    if hasattr(model, "knots") and hasattr(model, "weight"):
        return [
            Field(grid(knots), values)
            for knots, values in zip(as_floats(model.knots, "knots"), model.weight, strict=True)
        ]
    if hasattr(model, "field"):
        return [model.field()]
    if hasattr(model, "fit"):
        raise TypeError("model must be a fitted LagRegressor, and this one is not fitted yet")
    if isinstance(model, tuple) and len(model) > 1 and isinstance(model[0], (Mesh, Basis)):
        return [Field(*model[:2])]
    raise TypeError(
        f"model must be a fitted LagRegressor, a LagLinear, a LagSpline, a HatLinear, or (mesh, values) with "
        f"a Mesh or a Basis, not {type(model).__name__}"
    )


class Function:
    """One output of a fit, and the rows to draw with it.

    Attributes:
        terms: fields of one channel, which add up to the fit.
        mesh: the only one, or None for an additive fit.
        times: for each input, whether it counts a date or a duration in days, or None.
        x, y: [m, d] and [m], without the rows that have NaN or inf; m is 0 if none were given.
    """

    def __init__(self, model: Any, x: Any, y: Any, output: int | str) -> None:
        fields = _fields(model)
        outputs = fields[0].values.shape[1]
        targets = list(getattr(model, "target_names_", []))
        y = _by_name(y, targets, "y")
        targets = targets or [str(name) for name in getattr(y, "columns", [])]
        output = number_of(output, targets, outputs, "output")
        self.terms = [Field(field.basis, field.values[:, [output]]) for field in fields]
        self.mesh = fields[0].mesh if len(fields) == 1 else None
        self.bounds = np.hstack([field.mesh.bounds for field in fields])
        self.dim, self._model, self._output = self.bounds.shape[1], model, output
        self._floor = np.broadcast_to(getattr(model, "floor_", -np.inf), outputs)[output]

        known = list(getattr(model, "feature_names_in_", []))
        self.names = known or input_names(x, self.dim)
        self.target = targets[output] if len(targets) == outputs else name_of(y, "y")
        is_single = outputs > 1 and name_of(y, "") == self.target
        x, times = in_days(_by_name(x, known, "x"))
        self.times = [getattr(model, "time_columns_", times).get(j) for j in range(self.dim)]
        self.x, self.y = rows_of(x, y, self.dim, *((1, 0) if is_single else (outputs, output)))

    def limits(self) -> tuple[float, float] | None:
        return colour_limits(self.y, self(self.x)) if len(self.y) else None

    def __call__(self, points: Floats, outside: Outside = "nearest") -> Floats:
        """[q, d] -> [q]."""
        parts = zip(self.terms, np.hsplit(points, len(self.terms)), strict=True)
        return np.maximum(np.sum([term(part, outside)[:, 0] for term, part in parts], axis=0), self._floor)

    def standard_error(self, points: Floats) -> Floats | None:
        """[q, d] -> [q], if the model has one."""
        fitted = getattr(self._model, "_model", None)
        if fitted is None or any(term.spread is None for term in fitted.terms):
            return None
        return fitted.standard_error(points)[:, self._output]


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


def rows_of(x: Any, y: Any, dim: int, outputs: int, output: int) -> tuple[Floats, Floats]:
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
    if not (is_complete := np.isfinite(targets[:, output]) & finite_rows(points)).any():
        raise ValueError("x and y have no complete row")
    return points[is_complete], targets[is_complete, output]
