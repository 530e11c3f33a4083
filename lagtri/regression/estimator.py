"""The scikit-learn estimator."""

import numbers
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
lazy import torch

from .._dates import check_same_kinds, in_days
from .._files import FilePath
from .._inputs import MAX_COORDINATE, Floats, as_array, as_floats, as_size, as_weights, is_tensor
from .._interrupts import stoppable
from .._model_file import write_model
from .._progress import progress
from .._warn import warn
from ..elements import Basis
from ..kernels.locator import layout
from ..meshing import Mesh
from . import constants
from .codes import without_codes
from .fitting import fit_model
from .model import Model, Stage
from .options import plan_for, weights_inside
from .process import Process
from .saving import model_arrays, model_from
lazy from .layers import as_layer

Auto = Literal["auto"]
CHOICES = "order", "freedom", "term_dof", "length_scales", "site_noise", "n_sites", "n_outliers"


class AdditiveWarning(UserWarning):
    """The fit leaves out interactions between columns."""


class LagRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A Gaussian-process fit that is sharp where the target is and smooth where there is noise, on a mesh.

    The marginal likelihood makes every choice that is not set, for 1 to 4 input columns. With more, it fits
    one function of each column and warns, unless there are 5 or 6 and a full mesh is clearly better.

    Args:
        n_nodes: nodes of the mesh. By default as many as the fit needs.
        smoothing: a number replaces the learned prior by one penalty of that weight, where 1 makes it as
            large as the data's term.
        order: the highest derivative that is penalised: 1, 2 or 3.
        degree: of the polynomials on the cells: 1, 2 or 3.
        loss: "huber" takes rows for outliers sooner, and fits the bulk of a skewed target in place of its
            mean.
        start: a Mesh or a shapely polygon to refine. Nothing is smoothed across its holes.
        refinement: by "residual", or by the "count" of rows in each cell, which is the paper's Algorithm 1.
        solver: "direct", or "adam" or "sgd" to train the values without a penalty, as the paper does.
        epochs, learning_rate, batch_size, random_state: for "adam" and "sgd".
        additive: whether to fit the sum of one function of each column (the paper's Eq. 6).
        verbose: show a progress bar during long fits.

    Attributes:
        basis_, coefficients_: the fit, as a `Basis` in the units of X and its values: [n], or [n, c] for y of
            shape [m, c]. None for the additive model.
        mesh_, values_: that basis' mesh, and the fit at the mesh's own nodes.
        terms_: (mesh, values) for each column of the additive model, and else that one pair.
        degree_, order_: the basis' degree, and the highest order of the penalty, or 0 without one.
        freedom_: the effective number of parameters.
        term_dof_: those of the "broad" field with the trend, of the "detail" and of the "texture".
        length_scales_: [d], of the broad field, in the units of X.
        noise_: the typical standard deviation of a new row about the fit: a number, or [c].
        site_noise_: the part of that which the rows at one place share.
        n_sites_, n_outliers_: the distinct places, and how many of them count less as outliers.
        floor_: 0 for an output whose predictions are held at or above that, else -inf.
        time_columns_: "date" or "duration" by the number of each such column of X. The mesh, the slopes and
            `to_torch` count them in days, dates from 1970 in UTC.
        target_names_: the names of y's columns, if it has any.
        path_: the `mesh`, `values` and estimated `r2` of each fit on the way; the last is the model.
    """

    basis_: Basis | None
    coefficients_: Floats | None
    mesh_: Mesh | None
    values_: Floats | None

    def __init__(
        self,
        n_nodes: int | None = None,
        smoothing: float | Auto = "auto",
        *,
        order: int | Auto = "auto",
        degree: int | Auto = "auto",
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
        self.degree = degree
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit y [m] or [m, c] at X [m, d].

        Rows of weight 0 are left out. So are, after a warning, those with NaN in X or a code such as -999 in
        y.
        """
        if y is None:
            raise ValueError("LagRegressor requires y to be passed, but the target y is None")
        days, times = in_days(X)
        if in_days(y)[1]:
            raise TypeError("y holds dates or durations: convert them to numbers, such as days")
        points, targets = _as_numbers(days, "X"), _as_numbers(y, "y", ensure_2d=False)
        if len(targets) != len(points):
            raise ValueError(f"X has {len(points):,} rows, but y has {len(targets):,}")
        _check_finite(targets, "y", 1e300)
        weights = _usable_weights(points, as_weights(sample_weight, len(points), "sample_weight"))
        plan = plan_for(self.get_params(deep=False), points.shape[1])
        table = targets.reshape(len(points), -1)
        weights = without_codes(table, weights_inside(points, weights, plan.settings.start))
        used = slice(None) if weights.all() else weights > 0
        with progress(self.verbose) as report:
            result = fit_model(points[used], table[used], weights[used], plan, report)
        if len(result.model.terms) > 1 and plan.is_auto:
            message = (
                f"X has {points.shape[1]} columns, more than a full mesh serves well "
                f"({constants.JOINT_COLUMNS}). The fit is a sum of one function of each column, and leaves "
                "out interactions. Pass additive=True to accept that"
            )
            warn(message, AdditiveWarning)

        validate_data(self, X if hasattr(X, "columns") else points, skip_check_array=True)
        self._adopt(result.model, targets.ndim == 1, result.choices, result.process)
        self.time_columns_ = times
        names = getattr(y, "columns", [getattr(y, "name", None)])
        self.target_names_ = [str(name) for name in names if name is not None]
        self.path_ = [
            stage._replace(values=self._shaped(stage.values), coefficients=self._shaped(stage.coefficients))
            for stage in result.path
        ]
        return self

    def _adopt(self, model: Model, flat: bool, choices: dict[str, Any], process: Process | None) -> None:
        self._model, self._flat, self._choices, self._process = model, flat, choices, process
        first, is_joint = model.terms[0], len(model.terms) == 1
        self.terms_ = [
            (term.mesh, self._shaped(model.held(term.values[: term.mesh.n_nodes]))) for term in model.terms
        ]
        self.mesh_, self.values_ = self.terms_[0] if is_joint else (None, None)
        self.basis_, self.coefficients_ = (
            (first.basis, self._shaped(first.values)) if is_joint else (None, None)
        )
        self.degree_, self.order_, self.freedom_ = (
            first.basis.degree,
            choices["order"],
            float(choices["freedom"]),
        )
        self.term_dof_, self.n_sites_, self.n_outliers_ = (
            choices.get(name) for name in ("term_dof", "n_sites", "n_outliers")
        )
        self.length_scales_ = np.array(lengths) if (lengths := choices.get("length_scales")) else None
        floor = np.full(len(model.noise), -np.inf) if model.floor is None else model.floor
        by_output = np.array([model.noise, choices.get("site_noise", 0 * model.noise), floor])
        self.noise_, self.site_noise_, self.floor_ = self._shaped(by_output)
        for term in model.terms:
            term.mesh.locator.array(layout.NEAREST)  # so that the first prediction is as quick as the rest

    def _shaped(self, array: Floats) -> Floats:
        return array[:, 0] if self._flat else array

    def _queries(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        if hasattr(X, "columns") or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2
        days, times = (X, {}) if is_plain else in_days(X)
        points = as_floats(X, "X") if is_plain else _as_numbers(days, "X", ensure_min_samples=0)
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
        Beyond the mesh the fit goes on toward its trend, and the error grows.
        """
        points = self._queries(X)
        mean = self._shaped(self._model.predict(points))
        return (mean, self._shaped(self._model.standard_error(points))) if return_std else mean

    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        """The bounds, each [q] or [q, c], that hold a new observation at X [q, d] with that probability."""
        if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        points, model = self._queries(X), self._model
        deviation = np.hypot(model.standard_error(points), model.noise_at(points))
        mean, half = model.predict(points), stdtrit(model.residual_dof, (1 + level) / 2) * deviation
        return self._shaped(model.held(mean - half)), self._shaped(mean + half)

    def sample_y(self, X: ArrayLike, n_samples: int = 1, random_state: int | None = None) -> Floats:
        """Functions drawn from the posterior, without noise: [q, n_samples] or [q, c, n_samples] at X [q, d].

        They need the rows that were fitted, so a loaded model has none. Nor has an additive or a trained one.
        """
        points, count = self._queries(X), as_size(n_samples, "n_samples", 1, 10**6)
        if self._process is None:
            raise ValueError(
                'only a model that was fitted here, with solver="direct" and not additive, has draws'
            )
        rng = np.random.default_rng(random_state)
        return self._shaped(stoppable(self._model.draws)(self._process, points, count, rng))

    def predict_slope(self, X: ArrayLike) -> Floats:
        """The derivative of the prediction by each column: [q, d] or [q, c, d] at X [q, d]."""
        points = self._queries(X)
        return self._shaped(self._model.slopes(points))

    def to_torch(self, dtype: torch.dtype | None = None) -> torch.nn.Module:
        """The fit as a trainable `LagLinear`, or a `HatLinear` if it is additive: [..., d] -> [..., c].

        The layer has no `floor_`, and beyond the mesh it keeps the value at the nearest point.
        """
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
            "degree": self.degree_,
        }
        write_model(path, description | self._choices, model_arrays(self._model), version=2)


def restore(description: dict[str, Any], content: dict[str, Any]) -> LagRegressor:
    """The model that `save` wrote."""
    fitted = model_from(content, description["terms"], description.get("degree", 1))
    model = LagRegressor(**description["parameters"])
    model._adopt(
        fitted,
        description["flat"],
        {name: description[name] for name in CHOICES if name in description},
        None,
    )
    model.n_features_in_ = sum(term.mesh.dim for term in fitted.terms)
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
