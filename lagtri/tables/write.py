"""Write a table in the format that a file's ending names."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
lazy import pyarrow as pa
lazy from pyarrow import compute, csv

from .._columns import unused_name
from .._dates import in_days
from .._files import write_atomically

ENDINGS = ".csv", ".tsv", ".parquet", ".npy", ".npz"


def table_format(path: Path) -> str:
    if path.suffix.lower() not in ENDINGS:
        raise ValueError(f"{path} must end in {', '.join(ENDINGS)}")
    return path.suffix.lower()


def write_table(table: pd.DataFrame, path: Path) -> None:
    """A .npy file takes only numbers and dates, and holds those as days since 1970."""
    ending, content = table_format(path), io.BytesIO()
    if ending == ".npy":
        np.save(content, in_days(table)[0].to_numpy(np.float64), allow_pickle=False)
    elif ending == ".parquet":
        _distinct(table).to_parquet(content, index=False)
    elif ending == ".npz":
        columns = {name: _as_array(column) for name, column in _distinct(table).items()}
        np.savez(
            content, table=np.rec.fromarrays(list(columns.values()), names=list(columns)), allow_pickle=False
        )
    else:
        _write_text(table, content, "," if ending == ".csv" else "\t")
    write_atomically(path, content.getvalue())


def _distinct(table: pd.DataFrame) -> pd.DataFrame:
    """With a name of its own for each column."""
    names: dict[str, None] = {}
    for name in table.columns:
        names[unused_name(name or "unnamed", names)] = None
    return table.set_axis(list(names), axis=1)


def _as_text(column: pd.Series) -> pd.Series:
    """Lists and bytes, which Parquet can hold, are written out in full."""
    if column.dtype == object:
        column = column.map(
            lambda cell: str(cell.tolist() if isinstance(cell, np.ndarray) else cell), "ignore"
        )
    return column.astype("str")


def _as_array(column: pd.Series) -> np.ndarray:
    """Without Python objects, which would need a pickle."""
    array = (
        column.dt.tz_convert(None) if isinstance(column.dtype, pd.DatetimeTZDtype) else column
    ).to_numpy()
    return _as_text(column).fillna("").to_numpy(str) if array.dtype == object else array


def _inert(texts: pd.Series) -> pd.Series:
    """A spreadsheet would run text that starts like a formula."""
    is_number = texts.str.fullmatch(r"\s*[-+][\d\s.,'-]*(?:[eE][-+]?\d+)?%?")
    return texts.mask(texts.str.match(r"\s*[-+=@]") & ~is_number, "'" + texts)


def _write_text(table: pd.DataFrame, content: io.BytesIO, separator: str) -> None:
    """Arrow is many times faster than pandas, but it quotes either all text or none."""
    names = _inert(table.columns.to_series().astype("str"))
    pd.DataFrame(columns=names).to_csv(content, sep=separator, index=False, lineterminator="\n")
    columns = [
        pa.array(column if column.dtype.kind in "biuf" else _inert(_as_text(column)), from_pandas=True)
        for _, column in table.items()
    ]
    texts = (
        column
        for column in columns
        if pa.types.is_large_string(column.type) or pa.types.is_string(column.type)
    )
    needs_quotes = any(
        compute.any(compute.match_substring_regex(text, f'[{separator}"\r\n]')).as_py() for text in texts
    )
    options = csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if needs_quotes else "none"
    )
    csv.write_csv(pa.table(columns, names=list(map(str, range(len(columns))))), content, options)
