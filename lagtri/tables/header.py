"""Find a table's header, separator and first row among the first lines of a text."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from .._warn import warn
from .cells import MISSING, is_value
from .names import name_key, numbered, rejoined

SEPARATORS = ",", ";", "\t", "|", " "
_TITLE_LINES, _HEADER_LINES, _UNIT_ROWS = 200, 20, 3  # the most of each
FIRST_LINES = _TITLE_LINES + 2 * _HEADER_LINES


class Header(NamedTuple):
    line: int  # its last, counted from 1; without a header, the line above the first row
    separator: str
    names: list[str]
    is_written: bool = True  # else the columns are numbered


def find_header(lines: list[str], wanted: Sequence[str], separators: Sequence[str]) -> Header | None:
    """The first line that holds all wanted names, or else the table's own header, or else the closest."""
    are_places = all(map(str.isdecimal, wanted))
    own = _own_header(lines, separators, list(map(int, wanted)) if are_places else [])
    if own and are_places:
        return own
    closest, closest_rank = None, (0.0, 0)
    for header in _candidates(lines, separators):
        keys, is_spaced = set(map(name_key, rejoined(wanted, header.names))), header.separator == " "
        found = keys & set(map(name_key, header.names))
        if found == keys and len(header.names) == 1:  # commas below are then decimal marks
            return header._replace(separator="\t")
        if found == keys and (not is_spaced or _first_row_of_values(lines, header)):
            return header
        # All names with spaces between them, but no numbers below, is more often a title.
        rank = 0.5 if found == keys else len(found), len(header.names) * (not is_spaced)
        if rank > closest_rank:
            closest, closest_rank = header, rank
    return closest if closest_rank[0] else own or closest


def unit_rows(lines: list[str], header: Header, wanted: list[int]) -> list[tuple[int, list[str]]]:
    """The lines right below the header that have words in the wanted columns and no value in any."""

    def is_units(row: tuple[int, list[str]]) -> bool:
        return not any(map(is_value, row[1])) and any(
            _is_word(cell) for at, cell in enumerate(row[1]) if at in wanted
        )

    found = list(takewhile(is_units, islice(_rows_below(lines, header), _UNIT_ROWS + 1)))
    return found if len(found) <= _UNIT_ROWS else []


def _split(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The first record's cells, and its number of lines: a cell in quotes may hold line breaks."""
    texts = [" ".join(lines[0].split())] if separator == " " else lines
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(reader, [])], reader.line_num
    except csv.Error:  # a cell of over 128 kB is neither a name nor a unit
        return ["0"], 1


def _candidates(lines: list[str], separators: Sequence[str]) -> Iterator[Header]:
    for above, line in enumerate(lines[: _TITLE_LINES + 1]):
        for separator in separators:
            names, length = _split([line.lstrip("# "), *lines[above + 1 : above + _HEADER_LINES]], separator)
            yield Header(above + length, separator, names)


def _rows_below(lines: list[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells, unless all are empty."""
    for above in range(header.line, len(lines)):
        if any(cells := _split(lines[above : above + 1], header.separator)[0]):
            yield above + 1, cells


def _is_word(cell: str) -> bool:
    return not (is_value(cell) or cell.lower() in MISSING)


def _first_row_of_values(lines: list[str], header: Header) -> int | None:
    """Its line, if it is as wide as the header and only units come between, as they do not below a title."""
    for line, cells in islice(_rows_below(lines, header), _UNIT_ROWS + 1):
        if any(is_value(cell) or cell.lower() in MISSING[1:] for cell in cells):
            return line if len(cells) == len(header.names) else None
        if set(map(name_key, cells)) & set(map(name_key, header.names)) - {""}:
            break
    return None


def _share_of_values(cells: list[str]) -> float:
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    return sum(map(is_value, filled)) / max(len(filled), 1)


def _best_split(line: str, separators: Sequence[str]) -> tuple[str, list[str]]:
    """The separator that shows the most values. A comma loses a tie, as it may be a decimal mark."""
    splits = {mark: _split([line], mark)[0] for mark in separators}

    def merit(mark: str) -> tuple[float, ...]:
        cells = splits[mark]
        return sum(map(is_value, cells)), _share_of_values(cells), len(cells) > 1, mark in ";\t|"

    mark = max(splits, key=merit)
    return mark if len(splits[mark]) > 1 else "\t", splits[mark]


def _first_row(
    lines: list[str], separators: Sequence[str], places: list[int]
) -> tuple[int, str, list[str]] | None:
    """The lines above it, its separator and its cells. It has values at the places, or else mostly values."""
    filled = [at for at, line in enumerate(lines) if line.strip(" \t\n,;|") and line.lstrip()[0] != "#"]
    for number, at in enumerate(filled):
        mark, cells = _best_split(lines[at], separators)
        if places:
            chosen = [cells[place] for place in places if place < len(cells)]
            if len(chosen) < len(places) or any(map(_is_word, chosen)) or not any(map(is_value, cells)):
                continue
        else:
            below = _best_split(lines[filled[min(number + 1, len(filled) - 1)]], separators)[1]
            is_heading = any(map(_is_word, cells)) and not any(map(_is_word, below))  # "site,2019,2020"
            if (
                _share_of_values(cells) < 0.5
                or is_heading
                or (len(cells) == 1 < len(below))
                or (any(map(_is_word, cells)) and (len(cells) != len(below) or _share_of_values(below) < 0.5))
            ):
                continue
        # Rows of missing values above it are rows too.
        while (
            number
            and not any(map(_is_word, row := _split([lines[filled[number - 1]]], mark)[0]))
            and len(row) == len(cells)
        ):
            number -= 1
        return filled[number], mark, cells
    return None


def _own_header(lines: list[str], separators: Sequence[str], places: list[int]) -> Header | None:
    """The line of words above the first row of values, or else numbered columns."""
    if (first := _first_row(lines, separators, places)) is None:
        return None
    above, mark, cells = first
    for header in _candidates(lines[:above], [mark]):
        is_near = _first_row_of_values(lines, header) == above + 1
        if (
            is_near
            and len(header.names) == len(cells)
            and 2 * sum(map(bool, header.names)) > len(cells)
            and any(map(_is_word, header.names))
        ):
            return header
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    is_rising = len(numbers) == sum(map(is_value, cells)) and all(a < b for a, b in pairwise(numbers))
    if (
        places and is_rising and set(places) <= set(numbers)
    ):  # as pandas names columns, or as depths or hours do
        warn(f"took line {above + 1} for the header. If it is a row, add a line of names above it")
        return Header(above + 1, mark, cells)
    return Header(above, mark, numbered(len(cells)), is_written=False)
