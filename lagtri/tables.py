"""Read named columns of numbers from a delimited text file, however it was saved."""

import bz2
import csv
import gzip
import itertools
import lzma
import re
import unicodedata
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = (",", ";", "\t", "|", " ")
_HEADER_LINES = 200
_MISSING = ("", "-", "--", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none")
_OTHER_MARK = {".": ",", ",": "."}


class _Header(NamedTuple):
    line: int  # counted from 1
    separator: str
    names: list[str]


def read_columns(path: Path, wanted: Sequence[str], decimal: str | None = None) -> pd.DataFrame:
    """The wanted columns as float64, under the file's spelling of their names, indexed by line number.

    Letter case and lines above the header do not matter. Missing cells are NaN. Empty rows are dropped,
    and so is a last row that is the sum of the others.
    `decimal` is "." or ","; by default the numbers themselves must show which it is.
    """
    try:
        header = _find_header(path, wanted)
        positions = _positions(header, wanted)
        cells = _read_cells(path, header, as_text=[])
        if cells.empty:
            raise ValueError(f"there are no rows below the header in line {header.line}")
        if decimal == "," or any(cells[at].dtype.kind not in "iuf" for at in positions):
            numbers = _parse(_name(_read_cells(path, header, positions), header, positions), decimal)
        else:
            numbers = _name(cells, header, positions).astype(np.float64)
        _refuse_cells(np.isinf(numbers), numbers, "is not a finite number")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    except pd.errors.ParserWarning:
        raise ValueError(f"{path}: line {header.line + 1} has more cells than the header") from None
    except (ValueError, csv.Error) as error:
        # pandas counts lines from the header.
        message = re.sub(r"(?<=fields in line )\d+", lambda at: str(int(at[0]) + header.line - 1), str(error))
        raise ValueError(f"{path}: {message.strip()}") from None
    except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged or cut short: {error}") from None
    return numbers.iloc[:-1] if _ends_in_totals(numbers) else numbers


def _ends_in_totals(numbers: pd.DataFrame) -> bool:
    last = numbers.iloc[-1].dropna()
    sums = numbers.iloc[:-1][last.index].sum()
    return len(numbers) > 5 and last.any() and np.allclose(last, sums, rtol=1e-4, atol=0)


def _open(path: Path) -> TextIO:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig")


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _find_header(path: Path, wanted: Sequence[str]) -> _Header:
    """The first line that holds all wanted names, with the separator that shows them."""
    keys = {_key(name) for name in wanted}
    closest, closest_rank = None, (0, 0)
    with _open(path) as file:
        for number, line in enumerate(itertools.islice(file, _HEADER_LINES), start=1):
            for separator in _SEPARATORS:
                text = " ".join(line.split()) if separator == " " else line
                cells = next(csv.reader([text.lstrip("# ")], delimiter=separator, skipinitialspace=True), [])
                header = _Header(number, separator, [cell.strip() for cell in cells])
                found = keys & {_key(cell) for cell in cells}
                if found == keys and (separator != " " or _is_followed_by_numbers(path, header)):
                    return header
                rank = len(found), len(cells) * (separator != " ")
                if found != keys and rank > closest_rank:
                    closest, closest_rank = header, rank
    if closest is None:
        raise ValueError(f"found no header with the columns {', '.join(map(repr, wanted))}")
    absent = [name for name in wanted if _key(name) not in map(_key, closest.names)]
    raise ValueError(
        f"no column is named {' or '.join(map(repr, absent))}. Line {closest.line} has "
        + ", ".join(map(repr, closest.names[:40]))
    )


def _is_followed_by_numbers(path: Path, header: _Header) -> bool:
    """Tells a header with spaces between its names from a title that mentions them."""
    with _open(path) as file:
        below = next((line.split() for line in itertools.islice(file, header.line, None) if line.strip()), [])
    return len(below) == len(header.names) and any(cell[-1].isdigit() for cell in below)


def _positions(header: _Header, wanted: Sequence[str]) -> list[int]:
    positions = []
    for name in wanted:
        alike = [at for at, cell in enumerate(header.names) if _key(cell) == _key(name)]
        matches = [at for at in alike if header.names[at] == name.strip()] or alike
        if len(matches) > 1:
            raise ValueError(f"{len(matches)} columns are named {name!r}: rename all but one")
        if matches[0] in positions:
            raise ValueError(f"the column {name!r} is asked for twice")
        positions.append(matches[0])
    return positions


def _read_cells(path: Path, header: _Header, as_text: list[int]) -> pd.DataFrame:
    """All rows that are not empty. One spare column shows those that are too long."""
    width = len(header.names)
    with _open(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop the end of a long first row
        for _ in range(header.line - 1):  # pandas would skip records, and a title's quotes can join lines
            file.readline()
        cells = pd.read_csv(
            file,
            sep=r"\s+" if header.separator == " " else header.separator,
            skiprows=1,
            names=range(width + 1),
            index_col=False,
            dtype=dict.fromkeys(as_text, str),
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    cells.index += header.line + 1
    if cells[width].notna().any():
        raise ValueError(
            f"line {cells[width].first_valid_index()} has more cells than the header's {width}: "
            f"is there a {header.separator!r} in a cell without quotes?"
        )
    return cells.dropna(how="all")


def _name(cells: pd.DataFrame, header: _Header, positions: list[int]) -> pd.DataFrame:
    return cells[positions].set_axis([header.names[at] for at in positions], axis=1)


def _parse(cells: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Numbers from text with either decimal mark. The other mark, spaces and ' may group the thousands."""
    text = cells.apply(lambda column: column.fillna("").str.strip().str.lower().str.replace("\u2212", "-"))
    present = ~text.isin(_MISSING)
    readings = {mark: text.apply(_read_numbers, mark=mark) for mark in ([decimal] if decimal else ".,")}
    unread = {mark: present & numbers.isna() for mark, numbers in readings.items()}
    best, *others = sorted(readings, key=lambda mark: unread[mark].to_numpy().sum())
    _refuse_cells(unread[best], cells, "is not a number")
    for other in others:
        if not unread[other].to_numpy().any():
            doubt = "could have a decimal point or a decimal comma: pass --decimal . or --decimal ,"
            _refuse_cells(present & (readings[best] != readings[other]), cells, doubt)
    return readings[best]


def _read_numbers(column: pd.Series, mark: str) -> pd.Series:
    group = f"[{_OTHER_MARK[mark]}' \u00a0\u202f\u2019]"
    grouped = column.str.fullmatch(f"[+-]?[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+(?:[{mark}][0-9]*)?")
    column = column.mask(grouped, column[grouped].str.replace(group, "", regex=True))
    column = column.mask(column.str.contains(_OTHER_MARK[mark], regex=False), "")
    return pd.to_numeric(column.str.replace(mark, "."), errors="coerce").astype(np.float64)


def _refuse_cells(faulty: pd.DataFrame, cells: pd.DataFrame, fault: str) -> None:
    for row, column in np.argwhere(faulty.to_numpy())[:1]:
        cell = str(cells.iat[row, column])[:60]
        raise ValueError(f"{cell!r} in line {cells.index[row]}, column {cells.columns[column]!r} {fault}")
