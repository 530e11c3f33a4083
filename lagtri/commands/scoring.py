"""The errors that `lagtri fit` prints, which are meant to be those that its user will see."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score, root_mean_squared_error

from .._dates import in_days
from ..regression import LagClassifier, LagRegressor
from ..regression.constants import JOINT_COLUMNS
from ..regression.holdout import FOLDS, folds, held_out_blocks

_SMALL_TABLE = 2000  # rows. A fifth of fewer is too few to judge by, so each fifth is held out in turn
_GAP_ROWS = 200  # fewer leave gaps everywhere
_WORSE_IN_GAPS = 1.25
_SHOWN_TARGETS = 8


class Trials(NamedTuple):
    """Masks [m] of the rows that are held out."""

    tests: list[np.ndarray]
    gaps: np.ndarray | None = None


def _as_points(table: pd.DataFrame) -> np.ndarray:
    """Numbers [m, d] that are equal where the cells are."""
    numbers = in_days(table)[0].apply(
        lambda column: column if column.dtype.kind == "f" else column.factorize()[0]
    )
    return np.ascontiguousarray(numbers.fillna(numbers.min() - 1).fillna(0), np.float64)


def trials_for(x: pd.DataFrame, y: pd.DataFrame, seed: int) -> Trials:
    fold = folds(points := _as_points(x), _as_points(y), seed)
    tests = [fold == number for number in range(FOLDS if len(x) < _SMALL_TABLE else 1)]
    has_gaps = (
        len(x) >= _GAP_ROWS
        and x.shape[1] <= JOINT_COLUMNS
        and "category" not in map(str, [*x.dtypes, *y.dtypes])
    )
    return Trials(tests, held_out_blocks(points, seed) if has_gaps else None)


def _held_out(
    model: LagRegressor | LagClassifier,
    x: pd.DataFrame,
    y: pd.DataFrame,
    weights: Any,
    tests: list[np.ndarray],
) -> np.ndarray:
    """Each row's prediction [m, c] by a fit that has not seen it; NaN if it is in no test.

    A classifier's y has a column for each class, with a 1 in each row.
    """
    predicted = np.full(y.shape, np.nan)
    for test in tests:
        if weights is not None and not (weights[test].any() and weights[~test].any()):
            raise ValueError("too few rows have a positive weight to hold some out")
        own = None if weights is None else weights[~test]
        if isinstance(model, LagClassifier) and y[~test].any().sum() == 1:
            raise ValueError(f"too few rows are not {y[~test].sum().idxmax()!r} to hold some out")
        if isinstance(model, LagClassifier):
            chances = model.fit(x[~test], y[~test].to_numpy().argmax(axis=1), own).predict_proba(x[test])
            predicted[test] = chances @ np.eye(y.shape[1])[model.classes_]
        else:
            predicted[test] = model.fit(x[~test], y[~test], own).predict(x[test])
    return predicted


def _class_line(y: pd.DataFrame, chances: np.ndarray, weights: Any) -> str:
    actual = y.to_numpy().argmax(axis=1)
    loss = log_loss(actual, chances, sample_weight=weights, labels=range(y.shape[1]))
    accuracy, blind = (
        np.average(chances.argmax(axis=1) == actual, weights=weights),
        np.average(y, 0, weights).max(),
    )
    return f"log loss {loss:.4f}, accuracy {accuracy:.1%} (the largest class has {blind:.1%})"


def _scores(y: pd.DataFrame, predicted: np.ndarray, weights: Any, rows: np.ndarray) -> np.ndarray:
    """RMSE and R² of each target [c, 2]."""
    options = {"sample_weight": None if weights is None else weights[rows], "multioutput": "raw_values"}
    return np.column_stack(
        [measure(y[rows], predicted[rows], **options) for measure in (root_mean_squared_error, r2_score)]
    )


def error_lines(
    model: LagRegressor | LagClassifier, x: pd.DataFrame, y: pd.DataFrame, weights: Any, trials: Trials
) -> Iterator[str]:
    """A line for each target, then one for each that is clearly worse in gaps."""
    first, y = y.columns[0], pd.get_dummies(y.iloc[:, 0]) if isinstance(model, LagClassifier) else y
    predicted = _held_out(model, x, y, weights, trials.tests)
    rows = ~np.isnan(predicted[:, 0])  # a mesh that has seen no blank cannot predict for one
    which = f"{rows.sum():,} of {len(x):,} rows" + f" in {FOLDS} folds" * (len(trials.tests) > 1)
    if isinstance(model, LagClassifier):
        scores = _class_line(y[rows], predicted[rows], None if weights is None else weights[rows])
        yield f"held-out error of {first} on {which}: {scores}"
        return
    for name, (rmse, r2) in zip(
        y.columns[:_SHOWN_TARGETS], _scores(y, predicted, weights, rows), strict=False
    ):
        yield f"held-out error of {name} on {which}: RMSE {rmse:.5g}, R2 {r2:.5f}"
    if trials.gaps is None or (
        weights is not None and not all(weights[part].any() for part in (trials.gaps & rows, ~trials.gaps))
    ):
        return
    in_gaps = _held_out(model, x, y, weights, [trials.gaps])
    both = (gaps := ~np.isnan(in_gaps[:, 0])) & rows
    are_worse = (
        _scores(y, in_gaps, weights, both)[:, 0] > _WORSE_IN_GAPS * _scores(y, predicted, weights, both)[:, 0]
    )
    for name, is_worse, (rmse, r2) in zip(
        y.columns[:_SHOWN_TARGETS], are_worse, _scores(y, in_gaps, weights, gaps), strict=False
    ):
        if is_worse:
            yield f"error of {name} in gaps, with whole blocks of rows held out: RMSE {rmse:.5g}, R2 {r2:.5f}"
