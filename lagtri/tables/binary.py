"""Columns of Parquet and NumPy files. Reading one runs no code."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow.parquet

from .._files import check_readable
from .cells import name_key, parse_numbers, positions_of, refuse_cells

_MAX_COLUMNS = 100_000


def _parquet(path: Path, wanted: Sequence[str], in_order: bool) -> pd.DataFrame:

    with pyarrow.parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
        chosen = [names[at] for at in positions_of(names, wanted)]
        decimals = {
            name: float for name in chosen if pyarrow.types.is_decimal(file.schema_arrow.field(name).type)
        }
        return file.read(chosen).to_pandas(ignore_metadata=True)[chosen].astype(decimals)


def _columns(name: str, array: Any) -> dict[str, Any]:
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


def _numpy_columns(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            content = np.load(file, allow_pickle=False)
            arrays = {"": content} if isinstance(content, np.ndarray) else dict(content)
        except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            cause = "it holds Python objects, or is no NumPy file" if "pickle" in str(error) else error
            raise ValueError(f"cannot read it: {cause}") from None
    arrays = {"": arrays["arr_0"]} if list(arrays) == ["arr_0"] else arrays  # saved without a name
    return {key: column for name, array in arrays.items() for key, column in _columns(name, array).items()}


def _numpy(path: Path, wanted: Sequence[str], in_order: bool) -> pd.DataFrame:
    columns = _numpy_columns(path)
    names = list(columns)
    # A bare matrix has no names, so one of just the right width is taken in order.
    is_bare = (
        in_order
        and names == [str(j) for j in range(len(wanted))]
        and not set(map(name_key, wanted)) & set(names)
    )
    chosen = names if is_bare else [names[at] for at in positions_of(names, wanted)]
    if len(lengths := {len(columns[name]) for name in chosen}) > 1:
        raise ValueError(f"its columns have different lengths: {sorted(lengths)}")
    native = (columns[name].astype(columns[name].dtype.newbyteorder("=")) for name in chosen)
    return pd.DataFrame(dict(zip(wanted if is_bare else chosen, native, strict=True)))


READERS = {".parquet": _parquet, ".pq": _parquet, ".npy": _numpy, ".npz": _numpy}


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    check_readable(path)
    try:
        yield
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: {error}") from None


def binary_columns(path: Path) -> list[str]:

    with _naming_faults(path):
        is_numpy = READERS[path.suffix.lower()] is _numpy
        names = _numpy_columns(path) if is_numpy else pyarrow.parquet.read_schema(path).names
    return [name for name in names if not name.startswith("__index_level")]


def binary_labels(path: Path, wanted: Sequence[str]) -> pd.Series:
    """The first of the wanted columns."""
    with _naming_faults(path):
        labels = READERS[path.suffix.lower()](path, wanted[:1], False).iloc[:, 0]
    return labels.set_axis(pd.RangeIndex(1, len(labels) + 1, name="row"))


def read_binary(path: Path, wanted: Sequence[str], decimal: str | None, in_order: bool) -> pd.DataFrame:
    with _naming_faults(path):
        cells = READERS[path.suffix.lower()](path, wanted, in_order)
        if cells.empty:
            raise ValueError("it has no rows")
        cells.index = pd.RangeIndex(1, len(cells) + 1, name="row")
        others = [name for name in cells if cells[name].dtype.kind not in "biuf"]
        if others:
            cells[others] = parse_numbers(cells[others].astype("string"), decimal)
        numbers = cells.astype(np.float64)
        refuse_cells(np.isinf(numbers), numbers, "is not a finite number")
    return numbers
