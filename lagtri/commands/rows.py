"""Rows of users' tables, with a word on those that are left out."""

from collections.abc import Sequence
from pathlib import Path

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


def _report_missing(table: pd.DataFrame, total: int, what: str) -> None:
    missing = table.index[table.isna().any(axis=1)]
    if len(missing):
        rows = f"{len(missing):,} of {total:,} rows"
        say(f"{what} {rows} with missing values, first at {table.index.name} {missing[0]}")


def complete_rows(
    table: Table,
    inputs: list[str],
    *others: list[str],
    labelled: Sequence[str] = (),
    keeps_blanks: bool = False,
) -> list[pd.DataFrame]:
    """A frame for each option's columns, of the rows that have them all. Only inputs may be dates.

    With `keeps_blanks`, a row needs only one of its inputs.
    """
    groups = [table.find(pieces) for pieces in (inputs, *others)]
    rows = table.read([name for group in groups for name in group], dict.fromkeys(labelled, ()))
    for name in (name for group in groups[1:] for name in group if rows[name].dtype.kind in "mM"):
        raise ValueError(f"the column {name!r} holds dates or durations, which can only be inputs")
    is_complete = rows.drop(columns=groups[0] * keeps_blanks).notna().all(axis=1) & rows[
        groups[0]
    ].notna().any(axis=1)
    if not is_complete.any():
        raise ValueError(f"{table.path} has no row with a value in each of {', '.join(map(repr, rows))}")
    _report_missing(rows[~is_complete], len(rows), "left out")
    return [rows.loc[is_complete, group] for group in groups]


def write_predictions(out: Path, table: Table | None, x: pd.DataFrame, results: pd.DataFrame) -> None:
    """The table that the inputs x are from, and the results in new columns."""
    names = list(results)
    is_answered = results.notna().all(axis=1)
    _report_missing(x[~is_answered], len(x), "no prediction for")
    _report_missing(x[is_answered], len(x), "predicted, from their other columns,")
    if clash := set(names) & set(x):
        raise ValueError(f"the input column {clash.pop()!r} has the name of an output: rename it")
    is_matrix = out.suffix.lower() == ".npy"
    if is_matrix and any(dtype.kind not in "biufmM" for dtype in [*x.dtypes, *results.dtypes]):
        raise ValueError(f"{out} can hold only numbers, but there are labels: write .npz, .csv or .parquet")
    kept = (
        x if table is None or is_matrix else table.around(x, as_text=out.suffix.lower() in (".csv", ".tsv"))
    )
    for name in set(names) & set(kept):
        kept = kept.rename(columns={name: (new := unused_name(name, [*kept, *names]))})
        say(f"the table's own column {name!r} is now {new!r}")
    write_table(pd.concat([kept, results], axis=1), out)
    lost = table is not None and sum(map(bool, table.names)) > kept.shape[1]
    say(f"wrote {len(x):,} rows to {out}" + ", without the table's other columns" * lost)
