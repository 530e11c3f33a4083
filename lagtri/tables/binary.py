"""Columns of Parquet and NumPy files. Reading one runs no code."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow.parquet

from .cells import Spelling
from .names import numbered

_MAX_COLUMNS = 100_000


class BinarySource:
    """Rows are indexed from 1."""

    names: list[str]
    where, is_named = "The file", True

    def _columns(self, positions: list[int]) -> dict[int, Any]:
        raise NotImplementedError

    def as_written(self, positions: list[int]) -> pd.DataFrame:
        cells = pd.DataFrame(self._columns(positions))
        if cells.empty:
            raise ValueError("it has no rows")
        return cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))

    def values(self, positions: list[int], spelling: Spelling) -> pd.DataFrame:
        return self.as_written(positions)

    def points_may_group(self, positions: list[int]) -> bool:
        return True


class ParquetSource(BinarySource):
    def __init__(self, path: Path) -> None:
        self._path, self._schema = path, pyarrow.parquet.read_schema(path)
        self.names = [name for name in self._schema.names if not name.startswith("__index_level")]

    def _columns(self, positions: list[int]) -> dict[int, Any]:
        with pyarrow.parquet.ParquetFile(self._path) as file:
            table = file.read([self.names[at] for at in positions])
        # Integers with gaps would become floats, and long identifiers lose their last digits.
        exact = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
        cells = table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=exact.get)
        return {at: cells[self.names[at]] for at in positions}

    def values(self, positions: list[int], spelling: Spelling) -> pd.DataFrame:
        decimals = (
            at for at in positions if pyarrow.types.is_decimal(self._schema.field(self.names[at]).type)
        )
        return self.as_written(positions).astype(dict.fromkeys(decimals, float))


class NumpySource(BinarySource):
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            try:
                content = np.load(file, allow_pickle=False)
                arrays = {"": content} if isinstance(content, np.ndarray) else dict(content)
            except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
                cause = "it holds Python objects, or is no NumPy file" if "pickle" in str(error) else error
                raise ValueError(f"cannot read it: {cause}") from None
        arrays = {"": arrays["arr_0"]} if list(arrays) == ["arr_0"] else arrays  # saved without a name
        columns = {
            key: column for name, array in arrays.items() for key, column in _named(name, array).items()
        }
        self.names, self.arrays = list(columns), list(columns.values())
        self.is_named = self.names != numbered(len(self.names))

    def _columns(self, positions: list[int]) -> dict[int, Any]:
        if len(lengths := {len(self.arrays[at]) for at in positions}) > 1:
            raise ValueError(f"its columns have different lengths: {sorted(lengths)}")
        return {at: self.arrays[at].astype(self.arrays[at].dtype.newbyteorder("=")) for at in positions}


def _named(name: str, array: Any) -> dict[str, Any]:
    """Fields go by their names, and the columns of a matrix by its name and their number."""
    if not isinstance(array, np.ndarray):
        return {}
    if array.dtype.names:
        return {field: array[field] for field in array.dtype.names if array[field].ndim == 1}
    if array.ndim == 2:
        if array.shape[1] > _MAX_COLUMNS:
            raise ValueError(
                f"a matrix of shape {array.shape} has over {_MAX_COLUMNS:,} columns: transpose it"
            )
        return {f"{name}{j}": column for j, column in enumerate(array.T)}
    return {name or "0": array} if array.ndim == 1 else {}
