"""The errors that `lagtri fit` prints, which are meant to be those that its user will see."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, root_mean_squared_error

from .._dates import in_days
from .._inputs import MAX_DIM
from ..regression import LagRegressor
from ..regression.holdout import FOLDS, folds, held_out_blocks

_SMALL_TABLE = 2000  # rows. A fifth of fewer is too few to judge by, so each fifth is held out in turn
_GAP_ROWS = 200  # fewer leave gaps everywhere
_WORSE_IN_GAPS = 1.25
_SHOWN_TARGETS = 8


class Trials(NamedTuple):
    """Masks [m] of the rows that are held out."""

    tests: list[np.ndarray]
    gaps: np.ndarray | None = None


def trials_for(x: pd.DataFrame, y: pd.DataFrame, seed: int) -> Trials:
    points = np.ascontiguousarray(in_days(x)[0], np.float64)
    fold = folds(points, y.to_numpy(np.float64), seed)
    tests = [fold == number for number in range(FOLDS if len(x) < _SMALL_TABLE else 1)]
    has_gaps = len(x) >= _GAP_ROWS and x.shape[1] <= MAX_DIM
    return Trials(tests, held_out_blocks(points, seed) if has_gaps else None)


def _held_out(
    model: LagRegressor, x: pd.DataFrame, y: pd.DataFrame, weights: Any, tests: list[np.ndarray]
) -> np.ndarray:
    """Each row's prediction [m, c] by a fit that has not seen it; NaN if it is in no test."""
    predicted = np.full(y.shape, np.nan)
    for test in tests:
        if weights is not None and not (weights[test].any() and weights[~test].any()):
            raise ValueError("too few rows have a positive weight to hold some out")
        predicted[test] = model.fit(x[~test], y[~test], None if weights is None else weights[~test]).predict(
            x[test]
        )
    return predicted


def _scores(y: pd.DataFrame, predicted: np.ndarray, weights: Any, rows: np.ndarray) -> np.ndarray:
    """RMSE and R² of each target [c, 2]."""
    options = {"sample_weight": None if weights is None else weights[rows], "multioutput": "raw_values"}
    return np.column_stack(
        [measure(y[rows], predicted[rows], **options) for measure in (root_mean_squared_error, r2_score)]
    )


def error_lines(
    model: LagRegressor, x: pd.DataFrame, y: pd.DataFrame, weights: Any, trials: Trials
) -> Iterator[str]:
    """A line for each target, then one for each that is clearly worse in gaps."""
    predicted, rows = _held_out(model, x, y, weights, trials.tests), np.any(trials.tests, axis=0)
    which = (
        f"{rows.sum():,} of {len(x):,} rows"
        if len(trials.tests) == 1
        else f"{len(x):,} rows in {FOLDS} folds"
    )
    for name, (rmse, r2) in zip(
        y.columns[:_SHOWN_TARGETS], _scores(y, predicted, weights, rows), strict=False
    ):
        yield f"held-out error of {name} on {which}: RMSE {rmse:.5g}, R2 {r2:.5f}"
    if trials.gaps is None or (
        weights is not None and not all(weights[part].any() for part in (trials.gaps & rows, ~trials.gaps))
    ):
        return
    in_gaps, both = _held_out(model, x, y, weights, [trials.gaps]), trials.gaps & rows
    are_worse = (
        _scores(y, in_gaps, weights, both)[:, 0] > _WORSE_IN_GAPS * _scores(y, predicted, weights, both)[:, 0]
    )
    for name, is_worse, (rmse, r2) in zip(
        y.columns[:_SHOWN_TARGETS], are_worse, _scores(y, in_gaps, weights, trials.gaps), strict=False
    ):
        if is_worse:
            yield f"error of {name} in gaps, with whole blocks of rows held out: RMSE {rmse:.5g}, R2 {r2:.5f}"
