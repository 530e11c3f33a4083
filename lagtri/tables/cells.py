"""Names and numbers as people write them."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

MISSING: tuple[str, ...] = ("", "-", "--", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none")
MISSING += ("-nan", "<na>", "#na", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan")  # as programs print it
_OTHER_MARK = {".": ",", ",": "."}


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def positions_of(names: Sequence[str], wanted: Sequence[str], where: str = "The file") -> list[int]:
    """Where each wanted name is among a table's. An exact match beats one in another letter case."""
    keys, positions = list(map(name_key, names)), []
    if absent := [name for name in wanted if name_key(name) not in keys]:
        present = ", ".join(map(repr, names[:40]))
        raise ValueError(f"no column is named {' or '.join(map(repr, absent))}. {where} has {present}")
    for name, wanted_key in zip(wanted, map(name_key, wanted), strict=True):
        alike = [at for at, key in enumerate(keys) if key == wanted_key]
        matches = [at for at in alike if names[at] == name.strip()] or alike
        if len(matches) > 1:
            raise ValueError(f"{len(matches)} columns are named {name!r}: rename all but one")
        if matches[0] in positions:
            raise ValueError(f"the column {name!r} is asked for twice")
        positions.append(matches[0])
    return positions


def parse_numbers(cells: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Numbers from text with either decimal mark. The other mark, spaces and ' may group the thousands."""
    text = cells.apply(lambda column: column.fillna("").str.strip().str.lower().str.replace("\u2212", "-"))
    text = text.replace({"true": "1", "false": "0"})
    present = ~text.isin(MISSING)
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
    column = column.mask(column.str.contains(_OTHER_MARK[mark], regex=False), "")
    return pd.to_numeric(column.str.replace(mark, "."), errors="coerce").astype(np.float64)


def refuse_cells(faulty: pd.DataFrame, cells: pd.DataFrame, fault: str) -> None:
    for row, column in np.argwhere(faulty.to_numpy())[:1]:
        cell = str(cells.iat[row, column])[:60]
        raise ValueError(
            f"{cell!r} in {cells.index.name} {cells.index[row]}, column {cells.columns[column]!r} {fault}"
        )
