"""Write a table of numbers in the format that a file's ending names."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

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
        table.rename(columns=_inert).to_csv(content, sep="," if ending == ".csv" else "\t", index=False)
    write_atomically(path, content.getvalue())
