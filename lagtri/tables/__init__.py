"""Named columns of numbers, to and from CSV, TSV, Parquet and NumPy files."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .binary import READERS, read_binary
from .text import read_text
from .write import table_format, write_table

__all__ = ["read_columns", "table_format", "write_table"]


def read_columns(
    path: Path, wanted: Sequence[str], decimal: str | None = None, every_row: bool = False
) -> pd.DataFrame:
    """The wanted columns as float64, under the file's spelling of their names. Missing cells are NaN.

    The index counts from 1, and is named "line" or "row". Letter case does not matter. `decimal` and
    `every_row` are for text, as in `read_text`.
    """
    if path.suffix.lower() in READERS:
        return read_binary(path, wanted)
    return read_text(path, wanted, decimal, every_row)
