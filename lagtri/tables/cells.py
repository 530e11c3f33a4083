"""Numbers and dates as people write them."""

import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

MISSING: tuple[str, ...] = ("", "-", "--", "?", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none")
MISSING += ("-nan", "<na>", "#na", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan")  # as programs print it
_OTHER_MARK = {".": ",", ",": "."}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?i)\d{{4}}[-/]\d\d?(?!\d)|\d{{4}}\.\d\d?\.\d\d?(?!\d)|\d\d?([-/.])\d\d?\1\d\d(?:\d\d)?(?!\d)|\d{{8}}T\d"
    rf"|(?:\d\d?[- ])?{_MONTH}[-., ]+\d"
)


class Spelling(NamedTuple):
    """What a user can say of a table whose own cells leave it open."""

    decimal: str | None = None
    day_first: bool | None = None


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return bool(re.fullmatch(r"[-+\u2212]?[.,]?\d[\d.,:/eE+-]*|(?i:true|false)", cell) or _DATE.match(cell))


def parse_cells(cells: pd.DataFrame, spelling: Spelling) -> pd.DataFrame:
    """Columns of text as float64 or as dates."""
    text = cells.apply(lambda column: column.fillna("").str.strip())
    text = text.mask(text.apply(lambda column: column.str.lower()).isin(MISSING))
    dated = [name for name in text if _DATE.match(next(iter(text[name].dropna()[:1]), ""))]
    parsed = {name: _parse_dates(text[[name]], spelling.day_first) for name in dated}
    if len(dated) < text.shape[1]:
        parsed |= _parse_numbers(text.drop(columns=dated), spelling.decimal).items()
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
    orders = (True, False) if day_first is None else (day_first,)
    layouts = {"ISO8601"} if first[:4].isdigit() else {_layout(first, order) for order in orders}
    readings = [_read_dates(column, layout) for layout in sorted(filter(None, layouts))] or [
        column[:0].reindex_like(column)
    ]
    best, *others = sorted(readings, key=lambda dates: dates.isna().sum())
    refuse_cells((column.notna() & best.isna()).to_frame(), cells, f"is no date of the form of {first!r}")
    for other in (other for other in others if other.count() == best.count()):
        doubt = "could have its day or its month first: pass --day-first or --month-first"
        refuse_cells((column.notna() & (best != other)).to_frame(), cells, doubt)
    return best


def _layout(date: str, day_first: bool) -> str | None:
    """pandas guesses neither a year of two digits nor, for one date, the order that it is told."""
    if match := re.fullmatch(r"\d\d?([-/. ])(\d\d?|[A-Za-z]{3})\1(\d+)(.*)", date):
        mark, middle, year, time = match.groups()
        fields = ("%d", "%b") if middle.isalpha() else ("%d", "%m") if day_first else ("%m", "%d")
        return mark.join([*fields, "%y" if len(year) == 2 else "%Y"]) + _clock(time)
    with warnings.catch_warnings(action="ignore"):
        return guess_datetime_format(date)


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


def _read_dates(column: pd.Series, layout: str) -> pd.Series:
    with suppress(ValueError):  # the zones differ, as they do across a change to summer time
        if (dates := pd.to_datetime(column, format=layout, errors="coerce")).dt.tz is None:
            return dates
    return pd.to_datetime(column, format=layout, errors="coerce", utc=True)


def refuse_cells(faulty: pd.DataFrame, cells: pd.DataFrame, fault: str) -> None:
    for row, column in np.argwhere(faulty.to_numpy(bool))[:1]:
        cell = str(cells.iat[row, column])[:60]
        raise ValueError(
            f"{cell!r} in {cells.index.name} {cells.index[row]}, column {cells.columns[column]!r} {fault}"
        )
