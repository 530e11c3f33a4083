"""The scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._inputs import Floats, as_array, as_weights, is_tensor
from .._progress import progress
from .base import TermEstimator, check_level, read_inputs
from .fitting import fit_classes
from .gam.model import Gam
from .gam.saving import gam_arrays, gam_description, gam_from
from .options import check_table_size, highest_order
from .saving import Content

MAX_CLASSES = 100


class LagClassifier(ClassifierMixin, TermEstimator):
    """Calibrated probabilities of two or more classes, from a sum of terms that people can read.

    The logits are a curve for each column, plus meshes on the pairs and triples that the data call for.
    Columns may hold numbers, dates, text and categories, and values may be missing. Nothing needs tuning.

    Args:
        additive: True leaves out all interactions.
        verbose: show a progress bar during long fits.

    Attributes:
        classes_: the labels, in sorted order.
        terms_: (mesh, values) for each term; their sum is the log odds of the second of two classes, or else
            a logit for each class. The columns' curves come first.
        term_columns_, term_importances_: each term's columns, and its share of the terms' sizes.
        mesh_: that of the term on all columns, as up to three have; else None.
        freedom_: the effective number of parameters.
        bounds_, categories_, time_columns_, target_names_: as `LagRegressor` has them.
    """

    _model: Gam

    def __init__(self, *, additive: bool = False, verbose: bool = False) -> None:
        self.additive = additive
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the labels y [m] at X [m, d]. Rows of weight 0 are left out."""
        if y is None:
            raise ValueError("LagClassifier requires y to be passed, but the target y is None")
        points, times, categories = read_inputs(X)
        labels = _as_labels(y)
        if len(labels) != len(points):
            raise ValueError(f"X has {len(points):,} rows, but y has {len(labels):,}")
        check_table_size(*points.shape)
        weights = as_weights(sample_weight, len(points), "sample_weight")
        classes, numbers = np.unique(labels, return_inverse=True)
        if not 2 <= len(classes) <= MAX_CLASSES:
            count = "only one class" if len(classes) == 1 else f"{len(classes):,} classes"
            raise ValueError(f"y has {count}, but a classifier takes 2 to {MAX_CLASSES}")
        used, is_categorical = weights > 0, [at in categories for at in range(points.shape[1])]
        with progress(self.verbose) as report:
            one_hot, order = np.eye(len(classes))[numbers[used]], highest_order(self.additive)
            fitted = fit_classes(points[used], one_hot, weights[used], is_categorical, order, report)
        self._remember(X, y, points, times, categories)
        self._adopt(fitted.model, classes, fitted.dof)
        return self

    def _adopt(self, model: Gam, classes: np.ndarray, freedom: float) -> None:
        self._model, self._flat, self.classes_, self.freedom_ = model, len(classes) == 2, classes, freedom
        self._show_terms()

    def decision_function(self, X: ArrayLike) -> Floats:
        """At X [q, d], the log odds [q] of the second of two classes, or else the logits [q, k]."""
        points = self.to_numbers(X)
        return self._shaped(self._model.predictor(points))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability [q, k] of each of `classes_` at X [q, d]."""
        points = self.to_numbers(X)
        return self._model.predict(points)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class [q] at X [q, d]."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        """The bounds, each [q, k], that hold each class's true probability at X [q, d] with that chance."""
        check_level(level)
        points = self.to_numbers(X)
        chances, errors = (
            self._model.predict(points).clip(1e-15, 1 - 1e-15),
            self._model.predictor_error(points),
        )
        if (count := len(self.classes_)) > 2:  # a class's log odds also move with its rivals' logits
            rivals = ((chances**2).sum(axis=1, keepdims=True) - chances**2) / (1 - chances) ** 2
            errors = errors * np.sqrt((1 + rivals.clip(0, 1)) * count / (count - 1))
        half = ndtri((1 + level) / 2) * errors
        return expit(logit(chances) - half), expit(logit(chances) + half)

    def predict_slope(self, X: ArrayLike) -> Floats:
        """The derivative [q, k, d] of each probability by each column of X [q, d]; 0 for categories."""
        points = self.to_numbers(X)
        return self._without_categories(self._model.slopes(points))

    def _stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        description = {"model": "LagClassifier", "classes": self.classes_.tolist(), "freedom": self.freedom_}
        return description | {"gam": gam_description(self._model)}, gam_arrays(self._model, "gam.")


def _as_labels(y: Any) -> np.ndarray:
    """Numbers and truth values keep their kind, whatever holds them. Intervals and dates become text."""
    given = as_array(y) if is_tensor(y) else y.astype(object) if isinstance(y, pd.Series) else y
    labels = pd.Series(column_or_1d(given, warn=True))
    for row in np.flatnonzero(labels.isna())[:1]:
        raise ValueError(f"y is NaN or missing in row {row}")
    labels = labels.infer_objects()
    plain = labels.to_numpy() if labels.dtype.kind in "biuf" else labels.astype(str).to_numpy(object)
    check_classification_targets(plain)
    return plain


def restore(description: dict[str, Any], arrays: dict[str, Any]) -> LagClassifier:
    """The model that `save` wrote."""
    model, classes = LagClassifier(**description["parameters"]), np.array(description["classes"])
    fitted = gam_from(description["gam"], Content(arrays).within("gam."))
    if len(fitted.unit) != len(classes) - (len(classes) == 2):
        raise ValueError("there is no logit for each class")
    model._adopt(fitted, classes, description["freedom"])
    model._recall(description)
    return model
