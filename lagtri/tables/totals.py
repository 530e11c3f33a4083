"""Rows that a table itself labels as totals. Their numbers are never a reason."""

import pandas as pd

_TOTAL = (
    r"(?i)\W*(?:(?:grand |overall )?totals?|sum|summe|gesamt(?:summe)?|suma|totale|totaal|итого|合计|合計)\W*"
)
_OF_A_PART = r"(?i)\W*(?:.+ total|totals?\b.+)\W*"  # "East Total" is Excel's
_SUBTOTAL = r"(?i)\W*(?:sub.?total|zwischensumme).*"
_STATISTIC = r"(?i)\W*(?:mean|average|median|mittelwert|moyenne)\W*"
_LAST_ROWS = 6


def labelled_totals(texts: pd.DataFrame) -> dict[int, str]:
    """The label by row, from a table's columns of text.

    A total is the first row or among the last, and no other row has its label: else that is a category.
    Totals of parts and means count only beside such a total.
    """
    found: dict[int, str] = {}
    for _, cells in texts.items():
        column = cells.astype("str")
        ends = pd.concat([column[:1], column[-_LAST_ROWS:]]).dropna()
        is_total = ends.str.fullmatch(_TOTAL) | (
            ends.str.fullmatch(_OF_A_PART) & (ends.index == column.index[-1])
        )
        labels = {row: label for row, label in ends[is_total].items() if (column == label).sum() == 1}
        if labels:
            found |= labels | ends[ends.str.fullmatch(_STATISTIC)].to_dict()
            found |= column[column.str.fullmatch(_OF_A_PART)].to_dict()
        found |= column[column.str.fullmatch(_SUBTOTAL)].to_dict()
    return dict(sorted(found.items()))
