"""The work of `lagtri fit`, `demo` and `predict`."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._dates import with_times
from ..regression import LagClassifier, LagRegressor
from ..regression.codes import without_codes
from ..tables import Spelling, Table
from ..tables.cells import refuse_cells
from .console import column_names, say
from .rows import complete_rows
from .scoring import Trials, error_lines
lazy from ..viz.report import write_fit_picture

_MAX_GRID_POINTS = 20_000_000
_ROW_NUMBERS = "id", "index", "row", "rownames", "unnamed: 0"
_SHOWN_NAMES = 8

type Estimator = LagRegressor | LagClassifier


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


def _listed(names: list[str]) -> str:
    more = len(names) - _SHOWN_NAMES
    return ", ".join(names[:_SHOWN_NAMES]) + f" and {more:,} more" * (more > 0)


def _names_rows(column: pd.Series) -> bool:
    """Such a column says nothing of new rows, but in a sorted table it would seem to."""
    is_key = column.dtype == "category" or str(column.name).lower() in _ROW_NUMBERS
    return is_key and column.nunique() == len(column)


def fitted_rows(
    table: Table, x: list[str], y: list[str], weights: str | None, classify: bool, keeps_blanks: bool
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray | None]:
    """The inputs, which by default are all other columns, the targets and the weights."""
    others = [table.find(y), *[table.find([name]) for name in [weights] if name]]
    taken = [name for group in others for name in group]
    inputs = table.find(x) if x else [name for name in table.names if name and name not in taken]
    if not inputs:
        raise ValueError(f"{table.path} has no other column to fit {_listed(others[0])} from")
    words, classes = (
        table.label_columns(inputs, True),
        others[0] if classify else table.label_columns(others[0], False),
    )
    if classes and len(others[0]) > 1:
        raise ValueError(f"the column {classes[0]!r} holds classes, so it must be the only one of --y")
    try:
        frames = complete_rows(table, inputs, *others, labelled=words + classes, keeps_blanks=keeps_blanks)
    except ValueError as error:
        raise ValueError(f"{error}" + ". To leave a column out, name the inputs with --x" * (not x)) from None
    if not classes:  # a code in a held-out row would otherwise count as an error of the fit
        kept = without_codes(frames[1].to_numpy(np.float64), np.ones(len(frames[1]))) > 0
        frames = [frame[kept] for frame in frames]
    given, wanted, *rest = frames
    if not x:
        if keys := [name for name in given if _names_rows(given[name])][: len(inputs) - 1]:
            say(f"left out {_listed(keys)}: each row has a value of its own")
        given = given.drop(columns=keys)
        say(f"inputs: {_listed(list(given))}")
    if words := [f"{name} ({given[name].nunique():,})" for name in given if name in words]:
        say(f"categories: {_listed(words)}")
    for column in rest:
        refuse_cells(column < 0, column, "is a negative weight")
    return given, wanted, rest[0].to_numpy()[:, 0] if rest else None


def estimator_for(
    y: pd.DataFrame, nodes: int | None, robust: bool = False, poisson: bool = False
) -> Estimator:
    if y.dtypes.iloc[0] != "category":
        if robust and poisson:
            raise ValueError("give either --robust or --poisson")
        return LagRegressor(nodes, loss="huber" if robust else "poisson" if poisson else "squared_error")
    if nodes is not None or robust or poisson:
        raise ValueError(f"{y.columns[0]!r} holds classes, which take no --nodes, --robust or --poisson")
    return LagClassifier()


def fit_and_report(
    model: Estimator,
    x: pd.DataFrame,
    y: pd.DataFrame,
    weights: Any,
    trials: Trials,
    out: Path | None,
    plot: Path | None,
) -> None:
    target, lines = y.iloc[:, 0] if y.shape[1] == 1 else y, []
    for line in error_lines(model.set_params(verbose=True), x, y, weights, trials):
        say(line)
        lines.append(line)
    if out or plot:
        model.fit(x, target, weights).set_params(verbose=False)
        say(f"fitted all rows on {getattr(model, 'basis_', None) or f'{len(model.terms_):,} terms'}")
    if len(model.terms_) > 1:
        names = [" x ".join(x.columns[list(columns)]) for columns in model.term_columns_]
        order, shares = np.argsort(-model.term_importances_), model.term_importances_
        say(f"terms: {_listed([f'{names[i]} {shares[i]:.0%}' for i in order])}")
    if out:
        model.save(out)
        say(f"wrote {out}")
    if plot:
        write_fit_picture(plot, model, x, target, f"{y.columns[0]}: held-out {lines[0].rpartition(': ')[2]}")
        say(f"wrote {plot}")


def input_names(model: Estimator) -> list[str]:
    return list(getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)]))


def grid_rows(model: Estimator, names: list[str], counts: str) -> pd.DataFrame:
    """Even points over the model's box, and all categories, with the last column changing fastest."""
    lows, highs = model.bounds_
    parts = [part.strip() for part in counts.lower().replace("x", ",").split(",")]
    if len(parts) not in (1, len(lows)) or not all(part.isdecimal() and int(part) > 1 for part in parts):
        raise ValueError(
            f"--grid takes a count of at least 2, or one for each of the {len(lows)} inputs, not {counts!r}"
        )
    sides = [int(part) for part in parts] * (len(lows) // len(parts))
    sides = [len(model.categories_.get(at, range(side))) for at, side in enumerate(sides)]
    if math.prod(sides) > _MAX_GRID_POINTS:
        raise ValueError(f"--grid {counts} has more points than the limit of {_MAX_GRID_POINTS:,}")
    axes = np.meshgrid(*map(np.linspace, lows, highs, sides, strict=True), indexing="ij", copy=False)
    rows = with_times(pd.DataFrame(dict(zip(names, map(np.ravel, axes), strict=True))), model.time_columns_)
    for at, labels in model.categories_.items():
        rows[names[at]] = pd.Categorical.from_codes(rows[names[at]].round().astype(int), labels)
    return rows


def _class_predictions(model: LagClassifier, x: pd.DataFrame, with_std: bool) -> pd.DataFrame:
    chances, (target,) = model.predict_proba(x), model.target_names_ or ["y"]
    results = {f"{target}_predicted": model.classes_[chances.argmax(axis=1)]}
    names = [f"{target}_{label}" for label in model.classes_]
    results |= zip((f"{name}_probability" for name in names), chances.T, strict=True)
    if with_std:
        low, high = model.predict_interval(x, math.erf(0.5**0.5))
        results |= zip((f"{name}_std" for name in names), (high - low).T / 2, strict=True)
    return pd.DataFrame(results, x.index)


def predictions(model: Estimator, x: pd.DataFrame, with_std: bool, on_grid: bool) -> pd.DataFrame:
    """Those of a grid are NaN outside the mesh."""
    named = x.set_axis(
        input_names(model) if hasattr(model, "feature_names_in_") else range(x.shape[1]), axis=1
    )
    points, (low, high) = model.to_numbers(named), model.bounds_
    is_labelled = np.isin(np.arange(len(low)), list(model.categories_))
    margin, is_new = np.where(is_labelled, np.inf, 0.05 * (high - low)), is_labelled & (points < 0)
    remarks = {
        "lie well outside the fitted range, where the fit is a guess": (points < low - margin)
        | (points > high + margin),
        "have a category that the fit has not seen, so its terms are left out": is_new,
    }
    for remark, cells in remarks.items():
        if len(rows := x.index[cells.any(axis=1)]):
            say(f"{len(rows):,} of {len(x):,} rows, first at {x.index.name} {rows[0]}, {remark}")
    if isinstance(model, LagClassifier):
        return _class_predictions(model, named, with_std)
    results = model.predict(named, return_std=True) if with_std else (model.predict(named),)
    values = np.column_stack(results)
    if on_grid and model.mesh_ is not None:
        # Dates are rounded to the millisecond, which can move the grid's ends out of the box.
        values[model.mesh_.locate(points.clip(*model.mesh_.bounds))[0] < 0] = np.nan
    outputs = values.shape[1] // len(results)
    targets = model.target_names_ or (["y"] if outputs == 1 else [f"y{j}" for j in range(outputs)])
    names = [f"{name}_{kind}" for kind in ("predicted", "std")[: len(results)] for name in targets]
    return pd.DataFrame(values, x.index, names)
