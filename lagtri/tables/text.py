"""Read named columns of numbers from a delimited text file, however it was saved."""

import bz2
import csv
import gzip
import itertools
import lzma
import re
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from .cells import name_key, parse_numbers, positions_of, refuse_cells

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = (",", ";", "\t", "|", " ")
_HEADER_LINES = 200


class _Header(NamedTuple):
    line: int  # counted from 1
    separator: str
    names: list[str]


def read_text(path: Path, wanted: Sequence[str], decimal: str | None, every_row: bool) -> pd.DataFrame:
    """The wanted columns, indexed by line. Lines above the header and blank lines do not matter.

    `decimal` is "." or ","; by default the numbers themselves must show which it is. Rows of empty cells are
    dropped, and so is a last row that is the sum of the others, unless `every_row` must keep its place.
    """
    try:
        header = _find_header(path, wanted)
        positions = positions_of(header.names, wanted, f"Line {header.line}")
        cells = _read_cells(path, header, as_text=[])
        cells = cells.drop(empty := _empty_lines(path, header, cells, every_row))
        if cells.empty:
            raise ValueError(f"there are no rows below the header in line {header.line}")
        if decimal == "," or any(cells[at].dtype.kind not in "iuf" for at in positions):
            numbers = parse_numbers(
                _name(_read_cells(path, header, positions).drop(empty), header, positions), decimal
            )
        else:
            numbers = _name(cells, header, positions).astype(np.float64)
        refuse_cells(np.isinf(numbers), numbers, "is not a finite number")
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
    if every_row or not _ends_in_totals(numbers):
        return numbers
    warnings.warn(f"left out line {numbers.index[-1]}, which is the sum of the others", stacklevel=3)
    return numbers.iloc[:-1]


def _empty_lines(path: Path, header: _Header, cells: pd.DataFrame, every_row: bool) -> list[int]:
    """The lines that are no rows. pandas reads a blank line, empty cells and cells of "NA" all alike."""
    suspects = set(cells.index[cells.isna().all(axis=1)])
    if not suspects:
        return []
    with _open(path) as file:
        records = csv.reader(itertools.islice(file, header.line, None), delimiter=header.separator)
        empty = {
            line: len(record)
            for line, record in enumerate(records, header.line + 1)
            if line in suspects and not "".join(record).strip()
        }
    if not every_row:
        return list(empty)
    if len(header.names) > 1:
        return [line for line, width in empty.items() if width < 2 or header.separator == " "]
    # With one column, a blank line is an empty cell, unless it only ends the file.
    return list(itertools.takewhile(lambda line: empty.get(line) == 0, cells.index[::-1]))


def _ends_in_totals(numbers: pd.DataFrame) -> bool:
    last = numbers.iloc[-1].dropna()
    sums = numbers.iloc[:-1][last.index].sum()
    return len(numbers) > 5 and last.any() and np.allclose(last, sums, rtol=1e-4, atol=0)


def _open(path: Path) -> TextIO:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig")


def _find_header(path: Path, wanted: Sequence[str]) -> _Header:
    """The first line that holds all wanted names, or else most, with the separator that shows them."""
    keys = {name_key(name) for name in wanted}
    closest, closest_rank = None, (0, 0)
    with _open(path) as file:
        for number, line in enumerate(itertools.islice(file, _HEADER_LINES), start=1):
            for separator in _SEPARATORS:
                text = " ".join(line.split()) if separator == " " else line
                cells = next(csv.reader([text.lstrip("# ")], delimiter=separator, skipinitialspace=True), [])
                header = _Header(number, separator, [cell.strip() for cell in cells])
                found = keys & {name_key(cell) for cell in cells}
                if found == keys and (separator != " " or _is_followed_by_numbers(path, header)):
                    return header
                rank = len(found), len(cells) * (separator != " ")
                if found != keys and rank > closest_rank:
                    closest, closest_rank = header, rank
    if closest is None:
        raise ValueError(f"found no header with the columns {', '.join(map(repr, wanted))}")
    return closest


def _is_followed_by_numbers(path: Path, header: _Header) -> bool:
    """Tells a header with spaces between its names from a title that mentions them."""
    with _open(path) as file:
        below = next((line.split() for line in itertools.islice(file, header.line, None) if line.strip()), [])
    return len(below) == len(header.names) and any(cell[-1].isdigit() for cell in below)


def _read_cells(path: Path, header: _Header, as_text: list[int]) -> pd.DataFrame:
    """All rows. One spare column shows those that are too long."""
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
    cells.index = pd.RangeIndex(header.line + 1, header.line + 1 + len(cells), name="line")
    if cells[width].notna().any():
        raise ValueError(
            f"line {cells[width].first_valid_index()} has more cells than the header's {width}: "
            f"is there a {header.separator!r} in a cell without quotes?"
        )
    return cells


def _name(cells: pd.DataFrame, header: _Header, positions: list[int]) -> pd.DataFrame:
    return cells[positions].set_axis([header.names[at] for at in positions], axis=1)
