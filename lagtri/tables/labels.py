"""Columns of words, such as classes and categories."""

from collections.abc import Sequence

import pandas as pd

from .cells import MISSING, is_value

_BLANK = "", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"  # "none" and "-" can be labels
_AMOUNT = r"[-+\u2212<>]?[$€£¥]?\s?[\d.,]*\d\s?[^\d\s]{0,6}"  # with a unit, or with a slip of the finger
_FEW_LABELS, _ROWS_PER_LABEL = 20, 5


def holds_labels(column: pd.Series, is_input: bool) -> bool:
    """Whether text is words, and not numbers or dates with a fault that its user should hear of."""
    cells = pd.Series(column.dropna().astype("str").unique()[:1000]).str.strip()
    cells = cells[~cells.str.lower().isin(MISSING)]
    is_amount = cells.map(is_value).astype(bool) | cells.str.fullmatch(_AMOUNT)
    if is_amount.mean() <= 0.5:
        return True
    # A few grades or bands, such as 1st, 10A, 3+ or 18-24. Among a target's numbers, one is more likely a
    # slip.
    is_odd = ~cells.map(is_value).astype(bool) | cells.str.contains(r"\+$|^\d{1,3}-\d+$")
    is_few = len(cells) <= min(_FEW_LABELS, len(column) / _ROWS_PER_LABEL)
    return is_few and bool(is_odd.mean() > (0 if is_input else 0.5))


def as_labels(column: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Categories. Words that differ only in letter case take the known spelling, or the most frequent."""
    cells = column.astype("str").str.strip()
    cells = cells.mask(cells.str.lower().isin(_BLANK) & ~cells.isin(known))
    spellings = [*known, *cells.value_counts().index]
    usual = {word.casefold(): word for word in reversed(spellings)}
    kept = {word: word for word in spellings if len(word) == 1 or word in known}
    return cells.map({word: usual[word.casefold()] for word in spellings} | kept).astype("category")
