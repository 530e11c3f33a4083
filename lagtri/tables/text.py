"""Read named columns of numbers from a delimited text file, however it was saved."""

import bz2
import csv
import gzip
import itertools
import lzma
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from .._files import check_readable
from .cells import MISSING, name_key, parse_numbers, positions_of, refuse_cells

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = (",", ";", "\t", "|", " ")
_TITLE_LINES, _HEADER_LINES = 200, 20  # the most of each
_NO_VALUE = {spelled for word in MISSING for spelled in (word, word.upper(), word.title())} | {"NaN"}


class _Header(NamedTuple):
    line: int  # its last, counted from 1
    separator: str
    names: list[str]


def read_text(path: Path, wanted: Sequence[str], decimal: str | None, every_row: bool) -> pd.DataFrame:
    """The wanted columns, indexed by line. Lines above the header and blank lines do not matter."""
    with _naming_faults(path):
        header = _find_header(path, wanted)
        positions = positions_of(header.names, wanted, f"Line {header.line}")
        cells = _read_cells(path, header, as_text=[])
        lines = _row_lines(path, header, cells, every_row, positions)
        if lines.empty:
            raise ValueError(f"there are no rows below the header in line {header.line}")
        is_numeric = all(cells[at].dtype.kind in "iuf" for at in positions)
        if decimal == "," or not is_numeric or _points_may_group(cells, header.separator, positions):
            numbers = parse_numbers(
                _name(_read_cells(path, header, positions), header, positions, lines), decimal
            )
        else:
            numbers = _name(cells, header, positions, lines).astype(np.float64)
        refuse_cells(np.isinf(numbers), numbers, "is not a finite number")
    return numbers


def text_labels(path: Path, wanted: Sequence[str]) -> pd.Series:
    """The first of the wanted columns."""
    with _naming_faults(path):
        header = _find_header(path, wanted)
        first = positions_of(header.names, wanted, f"Line {header.line}")[:1]
        cells = _read_cells(path, header, first)
        return _name(cells, header, first, _row_lines(path, header, cells, False, [])).iloc[:, 0].str.strip()


def text_columns(path: Path) -> list[str]:
    """The names in the first line of words that has as many cells as the row of numbers below it."""
    with _naming_faults(path):
        for header in _possible_headers(path):
            names = [name for name in header.names if name]
            if len(names) > 1 and not all(map(_is_number, names)) and _is_followed_by_numbers(path, header):
                return names
    return []


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    check_readable(path)
    csv.field_size_limit(2**31 - 1)  # a cell may hold a whole polygon
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None
    except (EOFError, lzma.LZMAError, zlib.error, OSError) as error:
        raise ValueError(f"{path} is damaged or cut short: {error}") from None


def _points_may_group(cells: pd.DataFrame, separator: str, positions: list[int]) -> bool:
    """Whether 1.200 in some columns may mean 1200, as with semicolons or decimal commas in any column."""
    if separator == ",":
        return False
    floats = cells[positions].select_dtypes(float).abs()
    if floats.empty or ((floats % 1000 != floats.round(3)) & floats.notna()).any(axis=None):
        return False
    texts = (cells[at].head(100).astype(str) for at in cells if cells[at].dtype.kind not in "iuf")
    return separator == ";" or any(text.str.fullmatch(r"-?[\d.]+,\d+(?:[eE].+)?").any() for text in texts)


def _row_lines(
    path: Path, header: _Header, cells: pd.DataFrame, every_row: bool, positions: list[int]
) -> pd.Series:
    """The line of each record that is a row. Those at the wanted `positions` must not be in doubt.

    pandas counts records and not lines, reads a blank line, empty cells and "NA" all alike, and fills up
    short records. Where that may have happened, the text is read again.
    """
    width, spaced = len(header.names), header.separator == " "
    lines = pd.Series(cells.index + header.line + 1, name="line")
    last = cells[width - 1]
    # People leave out empty notes at the end of a row. If a number is gone, it may be any of them.
    needs_all = spaced or (bool(positions) and last.dtype.kind in "iuf" and last.notna().any())
    with _open(path) as file:
        is_plain = sum(1 for _ in file) == header.line + len(cells)
    if is_plain and not (last.isna() if needs_all else cells.isna().all(axis=1)).any():
        return lines
    doubtful = range(0 if spaced else max(positions, default=0) + 1, width if needs_all else 0)
    found: dict[int, int] = {}
    blank_run: list[tuple[int, int]] = []
    with _open(path) as file:
        below = itertools.islice(file, header.line, None)
        texts = (" ".join(text.split()) for text in below) if spaced else below
        reader, line = csv.reader(texts, delimiter=header.separator, skipinitialspace=True), header.line + 1
        for number, record in enumerate(reader):
            if "".join(record).strip() or (every_row and (len(record) > 1 or (width == 1 and record))):
                _check_record(record, header, line, doubtful)
                # With one column, a blank line is an empty cell, unless it only ends the file.
                found.update([*blank_run, (number, line)])
                blank_run = []
            elif every_row and width == 1:
                blank_run.append((number, line))
            line = header.line + reader.line_num + 1
    return pd.Series(found, name="line", dtype=np.int64)


def _check_record(record: list[str], header: _Header, line: int, doubtful_lengths: range) -> None:
    width = len(header.names)
    if len(record) in doubtful_lengths:
        raise ValueError(
            f"line {line} has {len(record)} of {width} cells, and nothing shows which is missing"
        )
    if width > 1 and any("\n" in cell and cell.count(header.separator) >= width - 1 for cell in record):
        warnings.warn(
            f"a cell in quotes that starts in line {line} may have swallowed the next rows", stacklevel=2
        )


def _open(path: Path) -> TextIO:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig")


def _split(line: str, separator: str) -> list[str]:
    text = " ".join(line.split()) if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]


def _possible_headers(path: Path) -> Iterator[_Header]:
    with _open(path) as file:
        lines = list(itertools.islice(file, _TITLE_LINES + _HEADER_LINES))
    for above, line in enumerate(lines[: _TITLE_LINES + 1]):
        for mark in _SEPARATORS[:-1]:  # a name in quotes may hold line breaks
            texts = [line.lstrip("# "), *lines[above + 1 : above + _HEADER_LINES]]
            names = next(reader := csv.reader(texts, delimiter=mark, skipinitialspace=True))
            yield _Header(above + reader.line_num, mark, [name.strip() for name in names])
        yield _Header(above + 1, " ", _split(line.lstrip("# "), " "))


def _find_header(path: Path, wanted: Sequence[str]) -> _Header:
    """The first line that holds all wanted names, or else most, with the separator that shows them."""
    keys = {name_key(name) for name in wanted}
    closest, closest_rank = None, (0.0, 0)
    for header in _possible_headers(path):
        found, is_spaced = keys & set(map(name_key, header.names)), header.separator == " "
        if found == keys and len(header.names) == 1:  # commas below are then decimal marks
            return header._replace(separator="\t")
        if found == keys and (not is_spaced or _is_followed_by_numbers(path, header)):
            return header
        # All names with spaces between them, but no numbers below, is more often a title.
        rank = 0.5 if found == keys else len(found), len(header.names) * (not is_spaced)
        if rank > closest_rank:
            closest, closest_rank = header, rank
    if closest is None:
        raise ValueError(f"found no header with the columns {', '.join(map(repr, wanted))}")
    return closest


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?[.,]?\d[\d.,:/eE+-]*", cell) is not None


def _is_followed_by_numbers(path: Path, header: _Header) -> bool:
    """Tells a header from a title that mentions its names."""
    with _open(path) as file:
        rows = (_split(line, header.separator) for line in itertools.islice(file, header.line, None))
        below = next(filter(any, rows), [])
    return len(below) == len(header.names) and any(
        _is_number(cell) or cell.lower() in MISSING[1:] for cell in below
    )


def _read_cells(path: Path, header: _Header, as_text: list[int]) -> pd.DataFrame:
    """All rows. One spare column shows those that are too long."""
    width = len(header.names)
    with _open(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop the end of a long first row
        for _ in range(header.line):  # pandas would skip records, and a title's quotes can join lines
            file.readline()
        try:
            cells = pd.read_csv(
                file,
                sep=r"\s+" if header.separator == " " else header.separator,
                names=range(width + 1),
                index_col=False,
                dtype=dict.fromkeys(as_text, str),
                na_values=dict.fromkeys(range(width), _NO_VALUE) | {width: {""}},
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserWarning:
            raise ValueError(f"line {header.line + 1} has more cells than the header") from None
        except pd.errors.ParserError as error:  # pandas counts the lines below the header
            text = re.sub(r"(?<=fields in line )\d+", lambda at: str(int(at[0]) + header.line), str(error))
            raise ValueError(text.strip()) from None
    if (first := cells[width].first_valid_index()) is not None:
        raise ValueError(
            f"line {first + header.line + 1} has more cells than the header's {width}: "
            f"is there a {header.separator!r} in a cell without quotes, or a column without a name?"
        )
    return cells


def _name(cells: pd.DataFrame, header: _Header, positions: list[int], lines: pd.Series) -> pd.DataFrame:
    names = [header.names[at] for at in positions]
    return cells.loc[lines.index, positions].set_axis(names, axis=1).set_axis(pd.Index(lines))
