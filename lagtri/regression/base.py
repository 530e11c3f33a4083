"""What both estimators share: how they read X, show their terms, and leave as a layer or a file."""

import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data
lazy import torch

from .._dates import Kinds, check_same_kinds, in_days
from .._files import FilePath
from .._inputs import MAX_COORDINATE, Floats, as_floats
from .._model_file import write_model
from ..kernels.locator import layout
from .columns import Categories, categories_of, coded
from .gam.model import Gam
from .model import Model
lazy from .layers import as_layer


def check_finite(array: Floats, name: str, largest: float) -> None:
    if not max(array.max(), -array.min()) <= largest:
        row = np.argwhere(~(np.abs(array) <= largest))[0, 0]
        fault = f"beyond {largest:g}" if np.isfinite(array[row]).all() else "NaN or inf"
        raise ValueError(f"{name} is {fault} in row {row}: {array[row].tolist()}")


def check_level(level: Any) -> None:
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")


def read_inputs(X: ArrayLike) -> tuple[Floats, Kinds, Categories]:
    """X as numbers [m, d], and which of its columns were dates and categories."""
    days, times = in_days(X)
    points = coded(days, categories := categories_of(days))
    is_missing = np.isnan(points)
    if is_missing.all():
        raise ValueError("X has no value that is not NaN")
    check_finite(np.where(is_missing, 0, points) if is_missing.any() else points, "X", MAX_COORDINATE)
    return points, times, categories


class TermValues(NamedTuple):
    values: Floats  # [q] or [q, c]
    errors: Floats  # their standard errors
    has_rows: np.ndarray  # [q]: whether fitted rows are near


class TermEstimator(BaseEstimator):
    _model: Model | Gam
    _flat: bool  # whether results have no axis for the outputs
    target_names_: list[str]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _remember(self, X: Any, y: Any, points: Floats, times: Kinds, categories: Categories) -> None:
        validate_data(self, X if hasattr(X, "columns") else points, skip_check_array=True)
        self.time_columns_, self.categories_ = times, categories
        names = getattr(y, "columns", [getattr(y, "name", None)])
        self.target_names_ = [str(name) for name in names if name is not None]

    def _show_terms(self) -> None:
        model = self._model
        if isinstance(model, Gam):
            share = model.intercept / len(model.effects)
            self.terms_ = [(effect.mesh, self._shaped(effect.values + share)) for effect in model.effects]
            self.term_columns_, self.link_ = [effect.columns for effect in model.effects], model.link
            sizes = np.array([np.hypot.reduce(effect.sizes) for effect in model.effects])
            self.term_importances_ = sizes / sizes.sum() if sizes.any() else sizes
            self.bounds_, self.intercept_ = model.bounds, self._shaped(model.intercept[None])[0]
            self.mesh_ = next((mesh for mesh, _ in self.terms_ if mesh.dim == len(model.blanks)), None)
        else:
            self.mesh_ = mesh = model.term.mesh
            self.terms_ = [(mesh, self._shaped(model.held(model.term.values[: mesh.n_nodes])))]
            self.term_columns_, self.link_ = [tuple(range(mesh.dim))], "identity"
            self.term_importances_, self.bounds_ = np.ones(1), mesh.bounds
            self.intercept_ = self._shaped(np.zeros((1, len(model.unit))))[0]
        for mesh, _ in self.terms_:
            mesh.locator.array(layout.NEAREST)  # so that the first prediction is as quick as the rest

    def _shaped(self, array: Floats) -> Floats:
        return array[:, 0] if self._flat else array

    def to_numbers(self, X: ArrayLike) -> Floats:
        """X [q, d] as the meshes and `to_torch` take it: dates in days, and categories by their number.

        A category that the fit has not seen is -1, and a missing value is NaN.
        """
        check_is_fitted(self)
        if hasattr(X, "columns") or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and not self.categories_
        days, times = (X, {}) if is_plain else in_days(X)
        points = as_floats(X, "X") if is_plain else coded(days, self.categories_, ensure_min_samples=0)
        if points.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {points.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if times != self.time_columns_:
            is_empty = np.isnan(points).all(axis=0)  # such a column shows no kind
            known = {at: kind for at, kind in self.time_columns_.items() if is_empty[at]}
            check_same_kinds(self.time_columns_, times | known, X, "the fit")
        return points

    def predict_terms(self, X: ArrayLike) -> Floats:
        """What each term adds to `intercept_` at X [q, d]: [q, t] or [q, c, t], in the order of `terms_`."""
        points, model = self.to_numbers(X), self._model
        if not isinstance(model, Gam):
            return self._shaped(model.predict(points)[..., None])
        coordinates = model.coordinates(points)
        return self._shaped(
            np.stack([effect.at(effect.values, coordinates) for effect in model.effects], axis=2)
        )

    def term_at(self, number: int, points: ArrayLike) -> TermValues:
        """One of `terms_` at points [q, k] of its own mesh, less its part of `intercept_`."""
        check_is_fitted(self)
        model, columns = self._model, list(self.term_columns_[number])
        own = as_floats(points, "points").reshape(-1, len(columns))
        if not isinstance(model, Gam):
            errors = (
                np.zeros((len(own), len(model.unit)))
                if model.term.spread is None
                else model.standard_error(own)
            )
            return TermValues(self._shaped(model.predict(own)), self._shaped(errors), np.ones(len(own), bool))
        x, effect = np.tile(model.bounds[0], (len(own), 1)), model.effects[number]
        x[:, columns] = np.where(own == model.blanks[columns], np.nan, own)
        coordinates = model.coordinates(x)
        values, shares = (effect.at(table, coordinates) for table in (effect.values, effect.shares))
        has_rows = shares[:, 0] > 0.02 * np.median(effect.shares[effect.shares > 0])
        return TermValues(self._shaped(values), self._shaped(model.predictor_error(x, effect)), has_rows)

    def _without_categories(self, slopes: Floats) -> Floats:
        slopes[..., list(self.categories_)] = 0
        return slopes

    def to_torch(self, dtype: torch.dtype | None = None) -> torch.nn.Module:
        """The fit as a trainable module, from the rows of `to_numbers` [..., d] to [..., c].

        It is a `LagLinear` for one mesh, a `HatLinear` for a plain sum of curves, and else a sum of a
        `LagLinear` for each term. A classifier's gives a logit for each class. It has no `floor_`, and beyond
        the mesh it keeps the value at the nearest point.
        """
        check_is_fitted(self)
        return as_layer(self._model, dtype)

    def _stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The description and the arrays that are particular to the estimator."""
        raise NotImplementedError

    def save(self, path: FilePath) -> None:
        """Write the fitted model to one file, atomically. `lagtri.load` reads it."""
        check_is_fitted(self)
        description = {
            "parameters": self.get_params(deep=False),
            "features": list(getattr(self, "feature_names_in_", [])),
            "targets": self.target_names_,
            "times": list(self.time_columns_.items()),
            "categories": list(self.categories_.items()),
        }
        own, arrays = self._stored()
        write_model(path, description | own, arrays, version=2)

    def _recall(self, description: dict[str, Any]) -> None:
        self.n_features_in_, self.target_names_ = self.bounds_.shape[1], description["targets"]
        self.time_columns_, self.categories_ = (
            dict(description.get(name, [])) for name in ("times", "categories")
        )
        if description["features"]:
            self.feature_names_in_ = np.array(description["features"], dtype=object)
