"""Find a table's header, separator and first row among the first lines of a text."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple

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
    own, closest, closest_rank = _own_header(lines, separators), None, (0.0, 0)
    # In a table without a header, a row such as 0 1 2 must not pass for the names of those columns.
    if own and all(map(str.isdecimal, wanted)) and (own.is_written or set(wanted) <= set(own.names)):
        return own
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
    return closest if closest_rank[0] and not all(map(is_value, wanted)) else own or closest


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
    mark = max(
        splits, key=lambda mark: (_share_of_values(splits[mark]), len(splits[mark]) > 1, mark in ";\t|")
    )
    return mark if len(splits[mark]) > 1 else "\t", splits[mark]


def _own_header(lines: list[str], separators: Sequence[str]) -> Header | None:
    """The line of words above the first row of values, or else numbered columns."""
    filled = (above for above, line in enumerate(lines) if line.strip(" \t\n,;|") and line.lstrip()[0] != "#")
    rows = ((above, *_best_split(lines[above], separators)) for above in filled)
    for (above, mark, cells), below in pairwise(chain(rows, [None])):  # type: ignore[misc]
        following = cells if below is None else below[2]
        if min(map(_share_of_values, (cells, following))) < 0.5 or len(cells) != len(following):
            continue
        if any(
            is_value(next_cell) and _is_word(cell) for cell, next_cell in zip(cells, following, strict=True)
        ):
            continue  # a header such as "site,2019,2020"
        for header in _candidates(lines[:above], [mark]):
            is_near = _first_row_of_values(lines, header) == above + 1
            if is_near and len(header.names) == len(cells) and any(map(_is_word, header.names)):
                return header
        if [cell for cell in cells if cell] == numbered(len(cells) - (not cells[0])):  # pandas' default names
            return Header(above + 1, mark, cells)
        return Header(above, mark, numbered(len(cells)), is_written=False)
    return None
