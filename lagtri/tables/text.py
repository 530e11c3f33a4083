"""The cells of a delimited text, however it was saved. pandas parses them."""

import io
import re
import warnings
from collections.abc import Sequence
from compression import bz2, gzip, lzma, zlib, zstd
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._warn import warn
from .cells import MISSING, Spelling
from .header import FIRST_LINES, SEPARATORS, find_header, unit_rows
from .names import name_key, rejoined
from .totals import labelled_totals

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
_NO_VALUE = {spelled for word in MISSING for spelled in (word, word.upper(), word.title())} | {"NaN"}


def read_text(path: Path) -> str:
    """A byte that is no UTF-8 shows as its code, so it does no harm in a column that is not used."""
    try:
        with _OPENERS.get(path.suffix.lower(), open)(
            path, "rt", encoding="utf-8-sig", errors="backslashreplace"
        ) as file:
            return file.read()
    except (EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError, OSError) as error:
        raise ValueError(f"it is damaged or cut short: {error}") from None


class TextSource:
    """Rows are indexed by their line. Lines above the header, units, blank lines and totals are no rows.

    Args:
        wanted: names, or their pieces between commas, that show which line is the header.
        every_row: keep totals and rows of empty cells.
    """

    def __init__(
        self, text: str, wanted: Sequence[str], every_row: bool, separators: Sequence[str] = SEPARATORS
    ) -> None:
        content = io.BytesIO(text.encode())
        lines = [line.decode() for line in islice(content, FIRST_LINES)]
        if "\0" in text[:200]:
            raise ValueError("it is not UTF-8 text: save it as CSV in UTF-8")
        if (header := find_header(lines, wanted, separators)) is None:
            raise ValueError("found no header and no row of numbers")
        self.names, self.separator, self._every_row = header.names, header.separator, every_row
        self.where = f"Line {header.line}" if header.is_written else "It has no header, so it"
        if any(re.search(r"\\x[89a-f]", name) for name in self.names):
            self.where = f"It is not UTF-8 text: save it as CSV in UTF-8. {self.where}"
        self.is_named = header.is_written
        keys = set(map(name_key, rejoined(wanted, self.names)))
        self._units = unit_rows(
            lines, header, [at for at, name in enumerate(self.names) if name_key(name) in keys]
        )
        self._above = self._units[-1][0] if self._units else header.line
        # pandas would skip records and not lines, and a title's quotes can join lines.
        self._body = content.getvalue()[sum(len(line.encode()) for line in lines[: self._above]) :]

    def values(self, positions: list[int], spelling: Spelling) -> pd.DataFrame:
        """Those columns: as numbers if pandas' reading of them is beyond doubt, and else as text."""
        for line, cells in self._units:
            warn(f"took line {line} for units, not for a row: {', '.join(filter(None, cells))[:80]}")
        if self._lines.empty:
            raise ValueError(f"there are no rows below the header in line {self._above}")
        self._check_short_rows(positions)
        cells = self._cells[positions]
        is_plain = all(dtype.kind in "iuf" for dtype in cells.dtypes) and not self._points_may_group(
            positions
        )
        cells = self._rows_of(cells) if is_plain and spelling.decimal != "," else self.as_written(positions)
        if self._every_row and self._totals:  # a label may stand in a column of numbers
            cells = cells.mask(cells.isin(set(self._totals.values())))
        return cells

    def labels_within(self, positions: list[int]) -> bool:
        """Whether a total's label stands in those columns, where `values` has NaN for it."""
        return bool(
            self._cells.loc[list(self._totals), positions].isin(set(self._totals.values())).any(axis=None)
        )

    def points_may_group(self, positions: list[int]) -> bool:
        return self.separator == ";" or self._points_may_group(positions)

    def as_written(self, positions: list[int]) -> pd.DataFrame:
        return self._rows_of(self._parse(dtype=dict.fromkeys(positions, "str"), na_values=[""])[positions])

    def _rows_of(self, cells: pd.DataFrame) -> pd.DataFrame:
        rows = cells if len(cells) == len(self._lines) else cells.loc[self._lines.index]
        return rows.set_axis(pd.Index(self._lines, name="line"))

    def _parse(self, **options: Any) -> pd.DataFrame:
        """All records. One spare column shows those that are too long."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter(
                "error", pd.errors.ParserWarning
            )  # it would drop the end of a long first row
            try:
                return pd.read_csv(
                    io.BytesIO(self._body),
                    sep=r"\s+" if self.separator == " " else self.separator,
                    names=range(len(self.names) + 1),
                    index_col=False,
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    **options,
                )
            except pd.errors.ParserWarning:
                raise ValueError(f"line {self._above + 1} has more cells than the header") from None
            except pd.errors.ParserError as error:  # pandas counts the lines below the header
                text = re.sub(
                    r"(?<=fields in line )\d+", lambda at: str(int(at[0]) + self._above), str(error)
                )
                raise ValueError(text.strip()) from None

    @cached_property
    def _cells(self) -> pd.DataFrame:
        width = len(self.names)
        cells = self._parse(na_values=dict.fromkeys(range(width), _NO_VALUE) | {width: {""}})
        if (first := cells.pop(width).first_valid_index()) is not None:
            raise ValueError(
                f"line {first + self._above + 1} has more cells than the header's {width}: "
                f"is there a {self.separator!r} in a cell without quotes, or a column without a name?"
            )
        return cells

    @cached_property
    def _texts(self) -> pd.DataFrame:
        return self._cells[[at for at, dtype in self._cells.dtypes.items() if dtype.kind not in "biuf"]]

    @cached_property
    def _totals(self) -> dict[int, str]:
        return (
            labelled_totals(self._texts[self._cells.notna().any(axis=1)])
            if self._texts.size and self._cells.notna().any(axis=None)
            else {}
        )

    def _count_in_cells(self, character: str) -> pd.Series:
        counts = (
            column.astype("str").str.count(re.escape(character)).fillna(0)
            for _, column in self._texts.items()
        )
        return sum(counts, pd.Series(0, self._cells.index)).astype(np.int64)

    @cached_property
    def _starts(self) -> np.ndarray:
        """The line of the body at which each record starts, from 0, and then the number of lines."""
        count = len(self._cells)
        if self._body.count(b"\n") + (not self._body.endswith(b"\n")) <= count:
            return np.arange(count + 1)
        breaks, width = self._count_in_cells("\n"), len(self.names)
        starts = np.r_[0, (breaks + 1).cumsum()]
        if (
            width > 1
            and (
                doubtful := (breaks > 0) & (self._count_in_cells(self.separator) >= breaks * (width - 1))
            ).any()
        ):
            line = starts[doubtful.argmax()] + self._above + 1
            warn(f"a cell in quotes that starts in line {line} may have swallowed the next rows")
        return starts

    def _records(self, rows: np.ndarray) -> list[bytes]:
        """Their text. pandas fills up short records, and reads blank lines, empty cells and "NA" alike."""
        lines = self._body.split(b"\n") if len(rows) else []
        return [b"\n".join(lines[self._starts[row] : self._starts[row + 1]]) for row in rows]

    @cached_property
    def _lines(self) -> pd.Series:
        """The line of each record that is a row."""
        lines = pd.Series(self._starts[:-1] + self._above + 1)
        empty = np.flatnonzero(self._cells.isna().all(axis=1))
        padding = b" \t" + (b"" if self._every_row else b'"' + self.separator.encode())
        padding = padding.replace(b"\t", b"") if self._every_row and self.separator == "\t" else padding
        blank = [
            row for row, record in zip(empty, self._records(empty), strict=True) if not record.strip(padding)
        ]
        if (
            self._every_row and len(self.names) == 1
        ):  # a blank line is then an empty cell, unless it ends the file
            return lines.loc[: lines.index.difference(blank).max()] if len(blank) < len(lines) else lines[:0]
        if self._totals and not self._every_row:
            listed = ", ".join(f"{lines[row]} ({label!r})" for row, label in islice(self._totals.items(), 20))
            warn(f"left out as a total: line {listed}" + ", ..." * (len(self._totals) > 20))
            return lines.drop([*blank, *self._totals])
        return lines.drop(blank)

    def _check_short_rows(self, positions: list[int]) -> None:
        """People leave out empty notes at a row's end. But if a number is gone, it may be any of them."""
        width, last, is_spaced = len(self.names), self._cells.iloc[:, -1], self.separator == " "
        if not (is_spaced or (last.dtype.kind in "iuf" and last.notna().any())):
            return
        rows = last.index[last.isna()].intersection(self._lines.index).difference(list(self._totals))
        if not len(rows):
            return
        within = self._count_in_cells(self.separator)[rows]
        for row, record, inner in zip(rows, self._records(rows), within, strict=True):
            length = (len(record.split()) if is_spaced else record.count(self.separator.encode()) + 1) - inner
            if (0 if is_spaced else max(positions)) < length < width:
                raise ValueError(
                    f"line {self._lines[row]} has {length} of {width} cells, "
                    "and nothing shows which is missing"
                )

    def _points_may_group(self, positions: list[int]) -> bool:
        """Whether 1.200 in some columns may mean 1200, as with semicolons or decimal commas in any column."""
        if self.separator == ",":
            return False
        floats = self._cells[positions].select_dtypes(float).abs()
        if floats.empty or ((floats % 1000 != floats.round(3)) & floats.notna()).any(axis=None):
            return False
        texts = (column.head(100).astype(str) for _, column in self._texts.items())
        return self.separator == ";" or any(
            text.str.fullmatch(r"-?[\d.]+,\d+(?:[eE].+)?").any() for text in texts
        )
