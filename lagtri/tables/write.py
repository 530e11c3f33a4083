"""Write a table of numbers in the format that a file's ending names."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
lazy from pyarrow import Table, csv

from .._files import write_atomically

ENDINGS = ".csv", ".tsv", ".parquet", ".npy", ".npz"


def table_format(path: Path) -> str:
    if path.suffix.lower() not in ENDINGS:
        raise ValueError(f"{path} must end in {', '.join(ENDINGS)}")
    return path.suffix.lower()


def _inert(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    return "'" + name if name.lstrip().startswith(("=", "+", "-", "@")) else name


def write_table(table: pd.DataFrame, path: Path) -> None:
    ending, content = table_format(path), io.BytesIO()
    if ending == ".parquet":
        table.to_parquet(content, index=False)
    elif ending == ".npy":
        np.save(content, table.to_numpy())
    elif ending == ".npz":
        np.savez(content, table=table.to_records(index=False))
    else:
        # Arrow is many times faster than pandas, but it would quote every name.
        separator = "," if ending == ".csv" else "\t"
        table.iloc[:0].rename(columns=_inert).to_csv(content, sep=separator, index=False, lineterminator="\n")
        options = csv.WriteOptions(include_header=False, delimiter=separator)
        csv.write_csv(Table.from_pandas(table, preserve_index=False), content, options)
    write_atomically(path, content.getvalue())
