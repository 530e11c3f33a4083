"""Named columns of numbers, to and from CSV, TSV, Parquet and NumPy files."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .binary import READERS, binary_columns, binary_labels, read_binary
from .text import read_text, text_columns, text_labels
from .write import table_format, write_table

__all__ = ["list_columns", "read_columns", "read_labels", "table_format", "write_table"]

_SUMMARY_ROWS = 4  # at the end: the total, and such as the mean
_LEAST_SUMMED = 5  # fewer rows add up to the next by chance


def read_columns(
    path: Path, wanted: Sequence[str], decimal: str | None = None, every_row: bool = False
) -> pd.DataFrame:
    """The wanted columns as float64, under the file's spelling of their names. Missing cells are NaN.

    The index counts from 1, and is named "line" or "row". Letter case does not matter.

    Args:
        decimal: "." or ","; by default the numbers themselves must show which it is.
        every_row: for predictions. Rows of empty cells and a row of totals then keep their place, and a bare
            matrix of the right width is taken in order.
    """
    numbers = (read_binary if path.suffix.lower() in READERS else read_text)(path, wanted, decimal, every_row)
    ends = range(max(len(numbers) - _SUMMARY_ROWS, _LEAST_SUMMED), len(numbers))
    if every_row or (row := next((row for row in ends if _is_total(numbers, row)), None)) is None:
        return numbers
    place, rest = f"{numbers.index.name} {numbers.index[row]}", ", and what follows" * (row < ends[-1])
    warnings.warn(f"left out {place}, which is the sum of the others{rest}", stacklevel=2)
    return numbers.iloc[:row]


def read_labels(path: Path, name: str, beside: Sequence[str]) -> pd.Series:
    """One column as it is spelled, with the index that `read_columns` gives the columns `beside` it."""
    return (binary_labels if path.suffix.lower() in READERS else text_labels)(path, [name, *beside])


def list_columns(path: Path) -> list[str]:
    """The names of a table's columns; none if no line of a text file looks like a header."""
    return (binary_columns if path.suffix.lower() in READERS else text_columns)(path)


def _is_total(numbers: pd.DataFrame, row: int) -> bool:
    last = numbers.iloc[row].dropna()
    # One column that adds up is too little to give up the rows below.
    return (last != 0).sum() > (row < len(numbers) - 1) and np.allclose(
        last, numbers.iloc[:row][last.index].sum(), rtol=1e-4, atol=0
    )
