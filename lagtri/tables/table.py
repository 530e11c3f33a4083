"""A table in any format, with columns by name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from .._files import check_readable
from . import sheets
from .binary import BinarySource, NumpySource, ParquetSource
from .cells import Spelling, parse_cells, refuse_cells
from .labels import as_labels, holds_labels
from .names import name_key, positions_of, rejoined
from .text import TextSource, read_text

_BINARY = {".parquet": ParquetSource, ".pq": ParquetSource, ".npy": NumpySource, ".npz": NumpySource}
_AS_IT_SHOWS = Spelling()
# Identifiers such as 007 and 12E3 are none, nor are those too long for float64.
_PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]\d\d?)?"


class Table:
    """Its frames have the file's spelling of the names, and an index from 1 that is named "line" or "row".

    Args:
        wanted: the names that show which line is the header. Letter case does not matter.
        every_row: for predictions. Rows of empty cells and totals then keep their place, and a table without
            names is taken in order if it has the right width.
    """

    def __init__(
        self, path: Path, wanted: Sequence[str], spelling: Spelling = _AS_IT_SHOWS, every_row: bool = False
    ) -> None:
        self.path, self._spelling, ending = path, spelling, path.suffix.lower()
        self._source: TextSource | BinarySource
        check_readable(path)
        with self._naming_faults():
            if ending in _BINARY:
                self._source = _BINARY[ending](path)
            elif ending in sheets.ENDINGS:
                self._source = sheets.sheet_source(path, wanted, every_row)
            else:
                self._source = TextSource(read_text(path), wanted, every_row)
        self.names = self._source.names
        is_bare = every_row and not self._source.is_named and len(wanted) == len(self.names)
        if is_bare and not set(map(name_key, wanted)) & set(self.names):
            self.names = list(wanted)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            raise ValueError(f"{self.path}: {error}") from None

    def _positions(self, wanted: Sequence[str]) -> list[int]:
        return positions_of(self.names, wanted, self._source.where)

    def find(self, pieces: Sequence[str]) -> list[str]:
        """The columns that a list names, after it was split at all commas, those within names too."""
        with self._naming_faults():
            return [self.names[at] for at in self._positions(rejoined(pieces, self.names))]

    def label_columns(self, wanted: Sequence[str], are_inputs: bool) -> list[str]:
        """Those that hold words."""
        with self._naming_faults():
            positions = self._positions(wanted)
            cells = self._source.values(positions, self._spelling)
        return [
            self.names[at]
            for at, (_, column) in zip(positions, cells.items(), strict=True)
            if isinstance(column.dtype, pd.CategoricalDtype)
            or (column.dtype.kind not in "biufmM" and holds_labels(column, are_inputs))
        ]

    def read(
        self, wanted: Sequence[str], labelled: Mapping[str, Sequence[str]] | None = None
    ) -> pd.DataFrame:
        """Those columns as float64, dates or durations. Missing cells are NaN or NaT.

        The `labelled` ones are categories instead, in the spelling of the labels that are known of each.
        """
        if labelled:
            numbers = [name for name in wanted if name not in labelled]
            words = self.as_written(list(labelled)).apply(
                lambda column: as_labels(column, labelled[column.name])
            )
            return pd.concat([words, *([self.read(numbers)] if numbers else [])], axis=1)[list(wanted)]
        with self._naming_faults():
            positions = self._positions(wanted)
            cells = self._source.values(positions, self._spelling)
            cells.columns = [self.names[at] for at in positions]
            if texts := [name for name in cells if cells[name].dtype.kind not in "biufmM"]:
                cells[texts] = parse_cells(
                    cells[texts].astype("str"), self._spelling, self._source.points_may_group(positions)
                )
            cells = cells.astype({name: np.float64 for name in cells if cells[name].dtype.kind not in "mM"})
            numbers = cells.select_dtypes(np.float64)
            refuse_cells(np.isinf(numbers), numbers, "is not a finite number")
        return cells

    def as_written(self, wanted: Sequence[str]) -> pd.DataFrame:
        """Those columns unchanged: from a text file, as text."""
        with self._naming_faults():
            return self._as_written(self._positions(wanted))

    def _as_written(self, positions: list[int]) -> pd.DataFrame:
        return self._source.as_written(positions).set_axis([self.names[at] for at in positions], axis=1)

    def around(self, columns: pd.DataFrame, as_text: bool) -> pd.DataFrame:
        """What `read` gave, with the other columns as they are written, in the file's order.

        Unless they go to a file `as_text`, a text's columns of plain numbers become numbers.
        """
        columns = columns.select_dtypes(exclude="category")  # labels keep their own spelling
        own = self._positions(list(columns)) if columns.shape[1] else []
        others = [at for at in range(len(self.names)) if at not in own]
        if isinstance(self._source, NumpySource):  # other arrays need be no columns of the same table
            others = [at for at in others if len(self._source.arrays[at]) == len(columns)]
        with self._naming_faults():
            if as_text and isinstance(self._source, TextSource) and self._source.labels_within(own):
                whole = self._as_written(sorted(own + others))
            elif others:
                rest = self._as_written(others)
                rest = (
                    rest if as_text or not isinstance(self._source, TextSource) else rest.apply(_as_numbers)
                )
                whole = pd.concat([columns, rest], axis=1).iloc[:, np.argsort(own + others)]
            else:
                whole = columns.iloc[:, np.argsort(own)]
        return whole.loc[:, (whole.columns != "") | whole.notna().any().to_numpy()]


def _as_numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts) if texts.dropna().str.fullmatch(_PLAIN_NUMBER).all() else texts


def read_columns(
    path: Path, wanted: Sequence[str], spelling: Spelling = _AS_IT_SHOWS, every_row: bool = False
) -> pd.DataFrame:
    return Table(path, wanted, spelling, every_row).read(wanted)
