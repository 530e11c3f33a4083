"""A user's table as numbers: dates in days, categories by number, and NaN for what is missing."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from .._inputs import Floats, as_array, is_tensor
from .gam.constants import LEVELS

type Categories = dict[int, list[str]]  # of the columns that have them, by their place

# A column of text with more different numbers than this, and with few words, is numbers with a fault.
_MANY_NUMBERS, _FEW_WORDS = 20, 0.1
_DATE = r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}"


def as_numbers(data: Any, name: str, **options: Any) -> Floats:
    data = as_array(data) if is_tensor(data) or np.ma.isMaskedArray(data) else data
    return check_array(data, dtype=np.float64, order="C", ensure_all_finite=False, input_name=name, **options)


def _frame(table: Any) -> pd.DataFrame | None:
    """None for what cannot hold text."""
    if hasattr(table, "columns"):
        return table.to_pandas() if hasattr(table, "to_pandas") else table
    if isinstance(table, list | tuple) and np.asarray(table[:100]).dtype.kind in "OUST":
        table = np.array(table, object)
    is_text = isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype.kind in "OUST"
    return pd.DataFrame(table) if is_text else None


def _labels(column: pd.Series) -> pd.Categorical:
    """As text, so that 3 and 3.0 are one category, and a file can hold them."""
    codes, values = pd.factorize(column)
    is_number = [isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values]
    texts = [str(value).removesuffix(".0" * number) for value, number in zip(values, is_number, strict=True)]
    again, labels = pd.factorize(pd.Index(texts, dtype=object))
    return pd.Categorical.from_codes(np.append(again, -1)[codes], labels)


def _holds_categories(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "biufc":
        return isinstance(column.dtype, pd.CategoricalDtype)
    seen = column.dropna()
    if not pd.api.types.is_string_dtype(seen):
        seen = seen[seen.map(lambda cell: isinstance(cell, str | numbers.Real)).astype(bool)]
    values = pd.Series(seen.unique(), dtype=object)
    words = values[pd.to_numeric(values, errors="coerce").isna()]
    if len(values) - len(words) > _MANY_NUMBERS and 0 < len(words) < _FEW_WORDS * len(values):
        raise ValueError(
            f"column {column.name!r} of X holds numbers, but also {words.iloc[0]!r}: write NaN for a missing "
            'value, or make the column a "category"'
        )
    if len(words) > _MANY_NUMBERS and words.astype(str).str.match(_DATE).all():
        raise ValueError(
            f"column {column.name!r} of X holds dates as text, such as {words.iloc[0]!r}: convert them with "
            'pandas.to_datetime, or make the column a "category"'
        )
    return len(words) > 0 or bool(column.isna().all())  # in new rows, an empty column may have words


def categories_of(table: Any) -> Categories:
    """The labels of each text or categorical column, from the most frequent on.

    The rarest are left out.
    """
    if (frame := _frame(table)) is None:
        return {}
    columns = {at: column for at, (_, column) in enumerate(frame.items()) if _holds_categories(column)}
    counts = {
        at: _labels(column).value_counts().sort_index(key=lambda labels: labels.astype(str))
        for at, column in columns.items()
    }
    return {
        at: list(each.sort_values(ascending=False, kind="stable").index[: LEVELS[0]])
        for at, each in counts.items()
    }


def coded(table: Any, categories: Categories, **options: Any) -> Floats:
    """[m, d], with each label's number among the categories, and -1 for any other."""
    frame = _frame(table)
    if frame is None and categories:
        frame = pd.DataFrame(as_numbers(table, "X", **options))
    if frame is None or (not categories and all(dtype.kind in "biufc" for dtype in frame.dtypes)):
        return as_numbers(table, "X", **options)
    columns = []
    for at, (name, column) in enumerate(frame.items()):
        if at in categories:
            codes = _labels(column).set_categories(categories[at]).codes
            columns.append(np.where(column.isna(), np.nan, codes))
            continue
        try:
            columns.append(column.to_numpy(np.float64, na_value=np.nan))
        except (ValueError, TypeError) as error:
            raise type(error)(f"column {name!r} of X must hold numbers: {error}") from None
    return as_numbers(np.transpose(columns), "X", **options)
