"""Columns of DataFrames by name, without importing pandas."""

from collections.abc import Container
from itertools import count
from typing import Any


def names_of(table: Any) -> list[str]:
    """Of a DataFrame's columns or of a Series, if they are text."""
    names = list(getattr(table, "columns", [getattr(table, "name", None)]))
    return names if all(isinstance(name, str) for name in names) else []


def by_name(table: Any, names: list[str], what: str) -> Any:
    """Those columns in that order, if both they and the table have names; else the table as it is."""
    if not (names and names_of(table) and hasattr(table, "columns")):
        return table
    if absent := [name for name in names if name not in table.columns]:
        raise ValueError(f"{what} has no column {absent[0]!r}: it needs {names}")
    return table[names]


def unused_name(name: str, taken: Container[str]) -> str:
    """Two columns or fields of one name must not overwrite each other."""
    return name if name not in taken else next(new for k in count(2) if (new := f"{name} ({k})") not in taken)
