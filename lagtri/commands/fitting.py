"""The work of `lagtri fit`, `demo` and `predict`."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._dates import in_days, with_times
from ..regression import AdditiveWarning, LagRegressor
from ..regression.codes import without_codes
from ..tables import Spelling, Table
from ..tables.cells import refuse_cells
from .console import column_names, say
from .rows import complete_rows
from .scoring import Trials, error_lines
lazy from ..viz.report import write_fit_picture

_MAX_GRID_POINTS = 20_000_000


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


def without_coded_rows(*columns: pd.DataFrame) -> list[pd.DataFrame]:
    """Of inputs, targets and more. A code in a held-out row would otherwise count as an error of the fit."""
    kept = without_codes(columns[1].to_numpy(np.float64), np.ones(len(columns[1]))) > 0
    return [each[kept] for each in columns]


def fit_and_report(
    x: pd.DataFrame,
    y: pd.DataFrame,
    weights: Any,
    trials: Trials,
    out: Path | None,
    plot: Path | None,
    **options: Any,
) -> None:
    target, lines = y.iloc[:, 0] if y.shape[1] == 1 else y, []
    warnings.simplefilter("ignore", AdditiveWarning)
    model = LagRegressor(**options, verbose=True)
    for line in error_lines(model, x, y, weights, trials):
        say(line)
        lines.append(line)
    if out or plot:
        model.fit(x, target, weights).set_params(verbose=False)
        say(f"fitted all rows on {model.basis_ or 'a mesh for each column'}")
    if model.mesh_ is None:
        say(f"{x.shape[1]} inputs: the fit is a sum of one function of each, and leaves out interactions")
    if out:
        model.save(out)
        say(f"wrote {out}")
    if plot:
        write_fit_picture(plot, model, x, target, f"{y.columns[0]}: held-out {lines[0].rpartition(': ')[2]}")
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
        say(f"{rows} lie well outside the fitted range, where the fit is a guess")
    values = np.column_stack(results)
    if on_grid and model.mesh_ is not None:
        # Dates are rounded to the millisecond, which can move the grid's ends out of the box.
        values[model.mesh_.locate(points.clip(low, high))[0] < 0] = np.nan
    outputs = values.shape[1] // len(results)
    targets = model.target_names_ or (["y"] if outputs == 1 else [f"y{j}" for j in range(outputs)])
    names = [f"{name}_{kind}" for kind in ("predicted", "std")[: len(results)] for name in targets]
    return values, names
