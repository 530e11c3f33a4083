"""Spreadsheets. A sheet is read as the text that it would be saved as, so titles and units work alike."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
lazy from python_calamine import CalamineError

from .._warn import warn
from .names import name_key, rejoined
from .text import TextSource

ENDINGS = ".xlsx", ".xlsm", ".xls", ".ods"


def sheet_source(path: Path, wanted: Sequence[str], every_row: bool) -> TextSource:
    """The first sheet that has the wanted columns. Formulas give the values that were saved with them."""
    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(f"it is damaged, locked or no spreadsheet: {error}") from None
    sources = {}
    for name, sheet in sheets.items():
        with suppress(ValueError):  # the sheet holds no table
            text = sheet.map(_beyond_doubt).to_csv(header=False, index=False, lineterminator="\n")
            sources[name] = TextSource(text, wanted, every_row, separators=[","])
    if not sources:
        raise ValueError("found no table in any sheet")
    absent = {
        name: len(set(map(name_key, rejoined(wanted, source.names))) - set(map(name_key, source.names)))
        for name, source in sources.items()
    }
    chosen = min(absent, key=absent.__getitem__)
    if others := [name for name in absent if name != chosen and not absent[name]]:
        warn(f"read the sheet {chosen!r} only, though {', '.join(map(repr, others))} would fit too")
    source = sources[chosen]
    source.where = f"In the sheet {chosen!r}, {source.where.lower()}"
    return source


def _beyond_doubt(cell: object) -> object:
    """As text, the number 1.125 could pass for 1125 beside cells with decimal commas, and 1.1250 cannot."""
    return f"{cell}0" if isinstance(cell, float) and str(cell)[-4:-3] == "." else str(cell)
