"""The work of `lagtri fit`, `demo` and `predict`."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, root_mean_squared_error

from .._dates import in_days, with_times
from ..regression import AdditiveWarning, LagRegressor
from ..tables import Spelling, Table
from ..tables.cells import refuse_cells
from .console import column_names, say
from .rows import complete_rows
lazy from ..viz.report import write_fit_picture

_MAX_GRID_POINTS = 20_000_000
_SHOWN_TARGETS = 8


def explored_rows(path: Path, x: list[str] | None, y: list[str] | None, spelling: Spelling) -> list[Any]:
    """The inputs and the target."""
    inputs, targets = column_names(x, "--x") if x else [], column_names(y, "--y") if y else []
    table = Table(path, inputs + targets, spelling)
    if not (inputs and targets):
        names = [name for name in table.names if name]
        if len(names) not in (2, 3) or inputs:
            listed = ", ".join(map(repr, names[:40]))
            raise ValueError(f"{path} has the columns {listed}: name one or two with --x, and one with --y")
        targets = table.find(targets) or names[-1:]
        inputs = [name for name in names if name not in targets]
    given, wanted = complete_rows(table, inputs, targets)
    if given.shape[1] > 2 or wanted.shape[1] > 1:
        raise ValueError(
            f"the explorer takes one or two inputs and one target, not {given.shape[1]} and {wanted.shape[1]}"
        )
    return [given, wanted.iloc[:, 0]]


def weight_column(column: pd.DataFrame) -> np.ndarray:
    refuse_cells(column < 0, column, "is a negative weight")
    return column.to_numpy()[:, 0]


def fit_and_report(
    x: pd.DataFrame,
    y: pd.DataFrame,
    weights: Any,
    held_out: Any,
    out: Path | None,
    plot: Path | None,
    **options: Any,
) -> None:
    target = y.iloc[:, 0] if y.shape[1] == 1 else y
    warnings.simplefilter("ignore", AdditiveWarning)
    model = LagRegressor(**options, verbose=True)
    train, test = (None if weights is None else weights[rows] for rows in (~held_out, held_out))
    if weights is not None and not (weights[held_out].any() and weights[~held_out].any()):
        raise ValueError("too few rows have a positive weight to hold some out")
    predicted = model.fit(x[~held_out], target[~held_out], train).predict(x[held_out])
    scores = (
        measure(target[held_out], predicted, sample_weight=test, multioutput="raw_values")
        for measure in (root_mean_squared_error, r2_score)
    )
    errors = [f"RMSE {rmse:.5g}, R2 {r2:.5f}" for rmse, r2 in zip(*scores, strict=True)]
    for name, error in list(zip(y, errors, strict=True))[:_SHOWN_TARGETS]:
        say(f"held-out error of {name} on {len(predicted):,} of {len(x):,} rows: {error}")
    if out or plot:
        model.fit(x, target, weights).set_params(verbose=False)
        say(f"fitted all rows on {model.mesh_ or 'a mesh for each column'}")
    if model.mesh_ is None:
        say(f"{x.shape[1]} inputs: the fit is a sum of one function of each, and leaves out interactions")
    if out:
        model.save(out)
        say(f"wrote {out}")
    if plot:
        write_fit_picture(plot, model, x, target, f"{y.columns[0]}: held-out {errors[0]}")
        say(f"wrote {plot}")


def input_names(model: LagRegressor) -> list[str]:
    return list(getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)]))


def _box(model: LagRegressor) -> np.ndarray:
    return np.hstack([mesh.bounds for mesh, _ in model.terms_])


def grid_rows(model: LagRegressor, names: list[str], counts: str) -> pd.DataFrame:
    """Even points over the model's box, with the last column changing fastest."""
    lows, highs = _box(model)
    parts = [part.strip() for part in counts.lower().replace("x", ",").split(",")]
    if len(parts) not in (1, len(lows)) or not all(part.isdecimal() and int(part) > 1 for part in parts):
        raise ValueError(
            f"--grid takes a count of at least 2, or one for each of the {len(lows)} inputs, not {counts!r}"
        )
    sides = [int(part) for part in parts] * (len(lows) // len(parts))
    if math.prod(sides) > _MAX_GRID_POINTS:
        raise ValueError(f"--grid {counts} has more points than the limit of {_MAX_GRID_POINTS:,}")
    axes = np.meshgrid(*map(np.linspace, lows, highs, sides, strict=True), indexing="ij", copy=False)
    return with_times(pd.DataFrame(dict(zip(names, map(np.ravel, axes), strict=True))), model.time_columns_)


def predictions(
    model: LagRegressor, x: pd.DataFrame, with_std: bool, on_grid: bool
) -> tuple[np.ndarray, list[str]]:
    """Values [q, k] and their names. Those of a grid are NaN outside the mesh."""
    named = x.set_axis(
        input_names(model) if hasattr(model, "feature_names_in_") else range(x.shape[1]), axis=1
    )
    results = model.predict(named, return_std=True) if with_std else (model.predict(named),)
    points = np.ascontiguousarray(in_days(x)[0])
    low, high = _box(model)
    beyond = x.index[
        ((points < low - 0.05 * (high - low)) | (points > high + 0.05 * (high - low))).any(axis=1)
    ]
    if len(beyond):
        rows = f"{len(beyond):,} of {len(x):,} rows, first at {x.index.name} {beyond[0]},"
        say(f"{rows} lie well outside the fitted range and get the value at its edge")
    values = np.column_stack(results)
    if on_grid and model.mesh_ is not None:
        # Dates are rounded to the millisecond, which can move the grid's ends out of the box.
        values[model.mesh_.locate(points.clip(low, high))[0] < 0] = np.nan
    outputs = values.shape[1] // len(results)
    targets = model.target_names_ or (["y"] if outputs == 1 else [f"y{j}" for j in range(outputs)])
    names = [f"{name}_{kind}" for kind in ("predicted", "std")[: len(results)] for name in targets]
    return values, names
