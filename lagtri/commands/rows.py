"""Rows of users' tables, with a word on those that are left out."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..meshing.inputs import check_choice
from ..tables import read_columns
from ..tables.write import ENDINGS
from .console import say


def check_model_path(path: Path | None) -> None:
    if path and path.suffix.lower() in ENDINGS:
        raise ValueError(f"--out is a model, but {path} is named like a table: try {path.stem}.lagtri")


def read_rows(path: Path, names: list[str], decimal: str | None, every_row: bool = False) -> pd.DataFrame:
    check_choice(decimal or ".", "--decimal", (".", ","))
    return read_columns(path, names, decimal, every_row)


def _report_missing(table: pd.DataFrame, what: str) -> None:
    missing = table.index[table.isna().any(axis=1)]
    if len(missing):
        rows = f"{len(missing):,} of {len(table):,} rows"
        say(f"{what} {rows} with missing values, first at {table.index.name} {missing[0]}")


def complete_rows(path: Path, names: list[str], decimal: str | None) -> pd.DataFrame:
    table = read_rows(path, names, decimal)
    complete = table.dropna()
    if complete.empty:
        raise ValueError(f"{path} has no row with a number in each of {', '.join(map(repr, table.columns))}")
    _report_missing(table, "left out")
    return complete


def beside_inputs(x: pd.DataFrame, values: np.ndarray, names: list[str]) -> pd.DataFrame:
    _report_missing(x, "no prediction for")
    if clash := set(names) & set(x):
        raise ValueError(f"the input column {clash.pop()!r} has the name of an output: rename it")
    return pd.concat([x, pd.DataFrame(values, x.index, names)], axis=1)
