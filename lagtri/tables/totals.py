"""Rows that a table itself labels as totals. Their numbers are never a reason."""

import re

import pandas as pd

_TOTAL = r"(?:grand |overall )?totals?|sum|summe|gesamt(?:summe)?|somme|suma|totale|totaal|итого|合计|合計"
_SUMMARY = re.compile(rf"(?i)\W*(?:{_TOTAL}|mean|average|median|mittelwert|moyenne)\W*")
_SUBTOTAL = r"(?i)\W*(?:sub.?total.*|zwischensumme.*|.+ total|total .+)\W*"  # as in Excel's "East Total"
_LAST_ROWS = 6


def labelled_totals(texts: pd.DataFrame) -> dict[int, str]:
    """The label by row, from a table's columns of text.

    A total is the first row or among the last, and no other row has its label: else that is a category.
    Subtotals count anywhere in the column of such a label.
    """
    found: dict[int, str] = {}
    for _, column in texts.items():
        ends = pd.concat([column[:1], column[-_LAST_ROWS:]]).dropna().astype(str)
        labels = {row: label for row, label in ends.items() if _SUMMARY.fullmatch(label)}
        labels = {row: label for row, label in labels.items() if (column == label).sum() == 1}
        if labels:
            found |= labels | column[column.astype("str").str.fullmatch(_SUBTOTAL)].to_dict()
    return dict(sorted(found.items()))
