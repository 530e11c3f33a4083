"""The scikit-learn estimator."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
lazy import torch

from .._dates import check_same_kinds, in_days
from .._files import FilePath
from .._inputs import MAX_COORDINATE, Floats, as_array, as_floats, as_weights, is_tensor
from .._interrupts import stoppable
from .._model_file import write_model
from .._progress import progress
from .._warn import warn
from ..kernels.locator import layout
from ..meshing import Mesh
from .doubts import warn_of_doubts
from .fitting import fit_model
from .model import Model, Stage, Term
from .options import plan_for, rows_inside
from .samples import independent_samples
lazy from .layers import as_layer

Auto = Literal["auto"]


class LagRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A continuous, piecewise linear fit that is sharp where the target is, and smooth where there is noise.

    It needs no tuning for 1 to 4 input columns. With more, it fits one function of each column and warns,
    unless there are 5 or 6 and a full mesh is clearly better.
    Beyond its mesh it predicts the value at the nearest point.

    Args:
        n_nodes: nodes of the mesh. By default as many as the residuals call for.
        smoothing: the penalty's weight, where 1 makes it as large as the data's term. "auto" tunes it from
            place to place.
        order: the derivative that is penalised: 1, 2 or 3.
        loss: "huber" limits the pull of outliers in y.
        start: a Mesh or a shapely polygon to refine. Nothing is smoothed across its holes.
        refinement: by "residual", or by the "count" of rows in each cell, which is the paper's Algorithm 1.
        solver: "direct", or "adam" or "sgd" to train the values without a penalty, as the paper does.
        epochs, learning_rate, batch_size, random_state: for "adam" and "sgd".
        additive: whether to fit the sum of one function of each column (the paper's Eq. 6).
        verbose: show a progress bar during long fits.

    Attributes:
        mesh_: the mesh, in the units of X; None for the additive model.
        values_: the fit at its nodes: [n], or [n, c] for y of shape [m, c].
        terms_: (mesh, values) for each column of the additive model, and else that one pair.
        order_: the penalty's order, or 0 without one.
        freedom_: the effective number of parameters.
        noise_: the noise's typical standard deviation: a number, or [c].
        time_columns_: "date" or "duration" by the number of each such column of X. The mesh, the slopes and
            `to_torch` count them in days, dates from 1970 in UTC.
        target_names_: the names of y's columns, if it has any.
        path_: the `mesh`, `values` and estimated `r2` of each fit on the way; the last is the model.
    """

    mesh_: Mesh | None
    values_: Floats | None

    def __init__(
        self,
        n_nodes: int | None = None,
        smoothing: float | Auto = "auto",
        *,
        order: int | Auto = "auto",
        loss: Literal["squared_error", "huber"] = "squared_error",
        start: Any = None,
        refinement: Literal["residual", "count"] = "residual",
        solver: Literal["direct", "adam", "sgd"] = "direct",
        epochs: int = 32,
        learning_rate: float | None = None,
        batch_size: int = 256,
        random_state: int | None = 0,
        additive: bool | Auto = "auto",
        verbose: bool = False,
    ) -> None:
        self.n_nodes = n_nodes
        self.smoothing = smoothing
        self.order = order
        self.loss = loss
        self.start = start
        self.refinement = refinement
        self.solver = solver
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.random_state = random_state
        self.additive = additive
        self.verbose = verbose

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"time_columns_": {}} | state if "terms_" in state else state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit y [m] or [m, c] at X [m, d]. Rows with weight 0 or, after a warning, NaN in X are left out."""
        if y is None:
            raise ValueError("LagRegressor requires y to be passed, but the target y is None")
        numbers, times = in_days(X)
        if in_days(y)[1]:
            raise TypeError("y holds dates or durations: convert them to numbers, such as days")
        points, targets = _as_numbers(numbers, "X"), _as_numbers(y, "y", ensure_2d=False)
        if len(targets) != len(points):
            raise ValueError(f"X has {len(points):,} rows, but y has {len(targets):,}")
        _check_finite(targets, "y", 1e300)
        weights = _usable_weights(points, as_weights(sample_weight, len(points), "sample_weight"))
        plan = plan_for(self.get_params(deep=False), points.shape[1])
        samples = stoppable(independent_samples)(points, targets.reshape(len(points), -1), weights)
        samples = rows_inside(samples, plan.settings.start)
        with progress(self.verbose) as report:
            result = fit_model(samples, plan, report)
        warn_of_doubts(samples, plan, len(result.model.terms))

        validate_data(self, X if hasattr(X, "columns") else points, skip_check_array=True)
        self._adopt(result.model, targets.ndim == 1, result.order, result.freedom)
        self.time_columns_ = times
        names = getattr(y, "columns", [getattr(y, "name", None)])
        self.target_names_ = [str(name) for name in names if name is not None]
        self.path_ = [stage._replace(values=self._shaped(stage.values)) for stage in result.path]
        return self

    def _adopt(self, model: Model, flat: bool, order: int, freedom: float) -> None:
        self._model, self._flat, self.order_, self.freedom_ = model, flat, order, float(freedom)
        self.terms_ = [(term.mesh, self._shaped(term.values)) for term in model.terms]
        self.mesh_, self.values_ = self.terms_[0] if len(model.terms) == 1 else (None, None)
        self.noise_ = self._shaped(model.noise[None])[0]
        for term in model.terms:
            term.mesh.locator.array(layout.NEAREST)  # so that the first prediction is as quick as the rest

    def _shaped(self, array: Floats) -> Floats:
        return array[:, 0] if self._flat else array

    def _queries(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        if hasattr(X, "columns") or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2
        numbers, times = (X, {}) if is_plain else in_days(X)
        points = as_floats(X, "X") if is_plain else _as_numbers(numbers, "X", ensure_min_samples=0)
        if points.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {points.shape[1]} features, but LagRegressor is expecting {self.n_features_in_} "
                "features as input"
            )
        if times != self.time_columns_:
            is_empty = np.isnan(points).all(axis=0)  # such a column shows no kind
            known = {at: kind for at, kind in self.time_columns_.items() if is_empty[at]}
            check_same_kinds(self.time_columns_, times | known, X, "the fit")
        return points

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """[q] or [q, c] at X [q, d]. A row with NaN gives NaN.

        `return_std` adds the standard error of that mean, which leaves out the noise of a new observation.
        It grows with the distance beyond the mesh.
        """
        points = self._queries(X)
        mean = self._shaped(self._model.predict(points))
        return (mean, self._shaped(self._model.standard_error(points))) if return_std else mean

    def predict_slope(self, X: ArrayLike) -> Floats:
        """The derivative of the prediction by each column: [q, d] or [q, c, d] at X [q, d]."""
        points = self._queries(X)
        return self._shaped(self._model.slopes(points))

    def to_torch(self, dtype: torch.dtype | None = None) -> torch.nn.Module:
        """The fit as a trainable `LagLinear`, or a `HatLinear` if it is additive: [..., d] -> [..., c]."""

        check_is_fitted(self)
        return as_layer(self._model.terms, dtype)

    def save(self, path: FilePath) -> None:
        """Write the fitted model to one file, atomically. `lagtri.load` reads it.

        `path_` and `start` are not kept.
        """
        check_is_fitted(self)
        description = {
            "model": "LagRegressor",
            "parameters": self.get_params(deep=False) | {"start": None},
            "features": list(getattr(self, "feature_names_in_", [])),
            "targets": self.target_names_,
            "times": list(self.time_columns_.items()),
            "terms": len(self._model.terms),
            "flat": self._flat,
            "order": self.order_,
            "freedom": self.freedom_,
        }
        content: dict[str, Any] = {"noise": self._model.noise}
        for i, term in enumerate(self._model.terms):
            parts = {"points": term.mesh.points, "simplices": term.mesh.simplices.astype(np.int32)}
            parts |= {"values": term.values, "spread": term.spread}
            content |= {f"{i}.{name}": array for name, array in parts.items() if array is not None}
        write_model(path, description, content)


def restore(description: dict[str, Any], content: dict[str, Any]) -> LagRegressor:
    """The model that `save` wrote."""
    noise, terms = as_floats(content["noise"], "noise"), []
    for i in range(description["terms"]):
        mesh, spread = Mesh(content[f"{i}.points"], content[f"{i}.simplices"]), content.get(f"{i}.spread")
        values = as_floats(content[f"{i}.values"], "values").reshape(mesh.n_nodes, len(noise))
        known = (
            None if spread is None else partial(np.copy, as_floats(spread, "spread").reshape(mesh.n_nodes))
        )
        terms.append(Term(mesh, values, known))
    model = LagRegressor(**description["parameters"])
    model._adopt(Model(terms, noise), description["flat"], description["order"], description["freedom"])
    model.n_features_in_ = sum(term.mesh.dim for term in terms)
    model.path_, model.target_names_ = list[Stage](), description["targets"]
    model.time_columns_ = dict(description.get("times", []))
    if description["features"]:
        model.feature_names_in_ = np.array(description["features"], dtype=object)
    return model


def _as_numbers(data: Any, name: str, **options: Any) -> Floats:
    data = as_array(data) if is_tensor(data) or np.ma.isMaskedArray(data) else data
    return check_array(data, dtype=np.float64, order="C", ensure_all_finite=False, input_name=name, **options)


def _usable_weights(points: Floats, weights: Floats) -> Floats:
    """0 for the rows with a missing input."""
    missing = np.isnan(points) @ np.ones(points.shape[1], bool)
    _check_finite(np.where(missing[:, None], 0, points) if missing.any() else points, "X", MAX_COORDINATE)
    if not missing.any():
        return weights
    if not weights[~missing].any():
        raise ValueError("every row of X has a NaN")
    warn(f"left out {missing.sum():,} of {len(points):,} rows that have NaN in X")
    return weights * ~missing


def _check_finite(array: Floats, name: str, largest: float) -> None:
    if not max(array.max(), -array.min()) <= largest:
        row = np.argwhere(~(np.abs(array) <= largest))[0, 0]
        fault = f"beyond {largest:g}" if np.isfinite(array[row]).all() else "NaN or inf"
        raise ValueError(f"{name} is {fault} in row {row}: {array[row].tolist()}")
