"""Rows of users' tables, with a word on those that are left out."""

from pathlib import Path

import numpy as np
import pandas as pd

from .._columns import unused_name
from .._inputs import check_choice
from ..tables import Spelling, Table, write_table
from ..tables.write import ENDINGS
from .console import say


def check_model_path(path: Path | None) -> None:
    if path and path.suffix.lower() in ENDINGS:
        raise ValueError(f"--out is a model, but {path} is named like a table: try {path.stem}.lagtri")


def spelling_of(decimal: str | None, day_first: bool | None) -> Spelling:
    check_choice(decimal or ".", "--decimal", (".", ","))
    return Spelling(decimal, day_first)


def _report_missing(table: pd.DataFrame, what: str) -> None:
    missing = table.index[table.isna().any(axis=1)]
    if len(missing):
        rows = f"{len(missing):,} of {len(table):,} rows"
        say(f"{what} {rows} with missing values, first at {table.index.name} {missing[0]}")


def complete_rows(table: Table, inputs: list[str], *others: list[str]) -> list[pd.DataFrame]:
    """A frame for each option's columns, of the rows that have them all. Only inputs may be dates."""
    groups = [table.find(pieces) for pieces in (inputs, *others)]
    rows = table.read([name for group in groups for name in group])
    for name in (name for group in groups[1:] for name in group if rows[name].dtype.kind in "mM"):
        raise ValueError(f"the column {name!r} holds dates or durations, which can only be inputs")
    complete = rows.dropna()
    if complete.empty:
        raise ValueError(f"{table.path} has no row with a value in each of {', '.join(map(repr, rows))}")
    _report_missing(rows, "left out")
    return [complete[group] for group in groups]


def write_predictions(
    out: Path, table: Table | None, x: pd.DataFrame, values: np.ndarray, names: list[str]
) -> None:
    """The table that the inputs x are from, and values [q, c] in new columns."""
    _report_missing(x, "no prediction for")
    if clash := set(names) & set(x):
        raise ValueError(f"the input column {clash.pop()!r} has the name of an output: rename it")
    is_matrix = out.suffix.lower() == ".npy"
    kept = (
        x if table is None or is_matrix else table.around(x, as_text=out.suffix.lower() in (".csv", ".tsv"))
    )
    for name in set(names) & set(kept):
        kept = kept.rename(columns={name: (new := unused_name(name, [*kept, *names]))})
        say(f"the table's own column {name!r} is now {new!r}")
    write_table(pd.concat([kept, pd.DataFrame(values, x.index, names)], axis=1), out)
    lost = table is not None and sum(map(bool, table.names)) > kept.shape[1]
    say(f"wrote {len(x):,} rows to {out}" + ", without the table's other columns" * lost)
