"""Numbers and dates as people write them."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

MISSING: tuple[str, ...] = ("", "-", "--", "?", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none")
MISSING += ("-nan", "<na>", "#na", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan")  # as programs print it
_OTHER_MARK = {".": ",", ",": "."}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = r"[-+\u2212]?(?:[.,]?\d(?:[\d.,:/eE+-]|[ '\u00a0\u202f\u2019]\d{3}(?!\d))*|(?i:inf|true|false))"
_DATE = re.compile(
    rf"(?i)\d{{4}}[-/]\d\d?(?!\d)|\d{{4}}\.\d\d?\.\d\d?(?!\d)|\d\d?([-/.])\d\d?\1\d\d(?:\d\d)?(?!\d)|\d{{8}}T\d"
    rf"|(?:\d\d?[- ])?{_MONTH}[-., ]+\d"
)
_SHORT_DATE = re.compile(r"\d\d?([-/. ])(\d\d?|[A-Za-z]{3})\1(\d+)(.*)")
_MOST_LAYOUTS = 4  # in one column, as when midnight has no time


class Spelling(NamedTuple):
    """What a user can say of a table whose own cells leave it open."""

    decimal: str | None = None
    day_first: bool | None = None


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return bool(re.fullmatch(_VALUE, cell) or _DATE.match(cell))


def parse_cells(cells: pd.DataFrame, spelling: Spelling, points_may_group: bool) -> pd.DataFrame:
    """Columns of text as float64 or as dates. Unless points may group, only a comma casts doubt on 1.200."""
    text = cells.apply(lambda column: column.fillna("").str.strip())
    text = text.mask(text.apply(lambda column: column.str.lower()).isin(MISSING))
    dated = [name for name in text if _DATE.match(next(iter(text[name].dropna()[:1]), ""))]
    parsed = {name: _parse_dates(text[[name]], spelling.day_first) for name in dated}
    if len(dated) < text.shape[1]:
        numbers = text.drop(columns=dated)
        is_open = points_may_group or any(column.str.contains(",").any() for _, column in numbers.items())
        parsed |= _parse_numbers(numbers, spelling.decimal or (None if is_open else ".")).items()
    return pd.DataFrame(parsed)[cells.columns]


def _parse_numbers(cells: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """With either decimal mark. The other mark, spaces and ' may group the thousands."""
    text = cells.apply(lambda column: column.fillna("").str.lower().str.replace("\u2212", "-"))
    text, present = text.replace({"true": "1", "false": "0"}), cells.notna()
    readings = {mark: text.apply(_read_numbers, mark=mark) for mark in ([decimal] if decimal else ".,")}
    unread = {mark: present & numbers.isna() for mark, numbers in readings.items()}
    best, *others = sorted(readings, key=lambda mark: unread[mark].to_numpy().sum())
    refuse_cells(unread[best], cells, "is not a number")
    for other in others:
        if not unread[other].to_numpy().any():
            doubt = "could have a decimal point or a decimal comma: pass --decimal . or --decimal ,"
            refuse_cells(present & (readings[best] != readings[other]), cells, doubt)
    return readings[best]


def _read_numbers(column: pd.Series, mark: str) -> pd.Series:
    group = f"[{_OTHER_MARK[mark]}' \u00a0\u202f\u2019]"
    grouped = column.str.fullmatch(f"[+-]?[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+(?:[{mark}][0-9]*)?")
    column = column.mask(grouped, column[grouped].str.replace(group, "", regex=True))
    column = column.str.replace(mark, ".").where(~column.str.contains(_OTHER_MARK[mark], regex=False), "")
    is_number = column.str.fullmatch(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)")
    # Arrow's conversion is exact, and many times faster than pandas' own.
    numbers = column.str.removeprefix("+").where(is_number).astype("float64[pyarrow]")
    return pd.Series(numbers.to_numpy(np.float64, na_value=np.nan), column.index)


def _parse_dates(cells: pd.DataFrame, day_first: bool | None) -> pd.Series:
    """Of one column. Dates with a time zone come back in UTC."""
    column = cells.iloc[:, 0]
    first = column.dropna().iloc[0]
    if re.match(r"\d\d?\.", first) and day_first is None:  # no country writes month.day.year
        day_first = True
    orders = ["dmy", "mdy"] if day_first is None else ["dmy" if day_first else "mdy"]
    if day_first is None and re.match(r"\d\d-\d\d-\d\d(?!\d)", first):
        orders.append("ymd")
    readings = [_read_dates(column, order) for order in orders[: None if _SHORT_DATE.match(first) else 1]]
    best, *others = sorted(readings, key=lambda dates: dates.isna().sum())
    refuse_cells(
        (column.notna() & best.isna()).to_frame(), cells, "is no date that lagtri knows: write 2024-12-31"
    )
    for other in (other for other in others if other.count() == best.count()):
        doubt = "could be read in more than one order: pass --day-first or --month-first, or write 2024-12-31"
        refuse_cells((column.notna() & (best != other)).to_frame(), cells, doubt)
    return best


def _layout(date: str, order: str) -> str | None:
    """pandas guesses neither a year of two digits nor, for one date, the order that it is told."""
    if match := _SHORT_DATE.match(date):
        mark, middle, year, time = match.groups()
        codes = {"d": "%d", "m": "%b" if middle.isalpha() else "%m", "y": "%y" if len(year) == 2 else "%Y"}
        return mark.join(codes[part] for part in ("dmy" if middle.isalpha() else order)) + _clock(time)
    return "ISO8601" if re.match(r"\d{4}.?\d", date) else None


def _clock(time: str) -> str:
    hour = "%I" if re.search("(?i)[ap]m", time) else "%H"
    parts = {
        r"(?:[-+]\d\d:?\d\d|Z)$": "%z",
        r"(?i)[ap]m": "%p",
        r"\d\d?:\d\d": f"{hour}:%M",
        r":\d\d": ":%S",
        r"\.\d+": ".%f",
    }
    for pattern, code in parts.items():
        time = re.sub(pattern, code, time)
    return time


def _read_dates(column: pd.Series, order: str) -> pd.Series:
    """NaT where a cell is no date in that order."""
    parts, rest = [], column.dropna()
    for _ in range(_MOST_LAYOUTS):
        if rest.empty or (layout := _layout(rest.iloc[0], order)) is None:
            break
        parts.append(_to_dates(rest, layout).dropna())
        rest = rest.drop(parts[-1].index)
    # With the year first, or in full after a month's name, pandas' slow and lenient way cannot go wrong.
    parts.append(_to_dates(rest[rest.str.contains(rf"(?i)^\d{{4}}\D\d|{_MONTH}.*\d{{4}}")], "mixed"))
    if any(part.dt.tz for part in parts):
        parts = [pd.to_datetime(part, utc=True) for part in parts]
    return pd.concat(parts).reindex(column.index)


def _to_dates(column: pd.Series, layout: str) -> pd.Series:
    with suppress(ValueError):  # the zones differ, as they do across a change to summer time
        return pd.to_datetime(column, format=layout, errors="coerce")
    return pd.to_datetime(column, format=layout, errors="coerce", utc=True)


def refuse_cells(faulty: pd.DataFrame, cells: pd.DataFrame, fault: str) -> None:
    for row, column in np.argwhere(faulty.to_numpy(bool))[:1]:
        cell = str(cells.iat[row, column])[:60]
        raise ValueError(
            f"{cell!r} in {cells.index.name} {cells.index[row]}, column {cells.columns[column]!r} {fault}"
        )
