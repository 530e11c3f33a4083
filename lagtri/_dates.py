"""Dates and durations as numbers: days, counted for dates from 1970 in UTC, which matplotlib does too."""

from typing import Any

import numpy as np
lazy import pandas as pd

DATE, DURATION = "date", "duration"
type Kinds = dict[int, str]  # of the columns that hold no plain numbers, by their place

_KINDS = {"datetime64": DATE, "datetime": DATE, "date": DATE, "period": DATE}
_KINDS |= {"timedelta64": DURATION, "timedelta": DURATION}


def in_days(data: Any) -> tuple[Any, Kinds]:
    """A table or an array with its dates and durations in days, whatever their unit; else `data` itself."""
    if hasattr(data, "columns") and hasattr(data, "to_pandas"):  # Polars and Arrow
        frame = data.to_pandas()
    elif hasattr(data, "iloc") or (
        isinstance(data, np.ndarray) and data.dtype.kind in "mMO" and data.ndim in (1, 2)
    ):
        frame = pd.DataFrame(data) if data.ndim == 1 or isinstance(data, np.ndarray) else data
    elif isinstance(data, list | tuple) and np.asarray(data[:1]).dtype.kind in "mMO":
        return in_days(np.array(data, object))
    else:
        return data, {}
    is_category = [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    frame = frame.astype(dict.fromkeys(frame.columns[is_category], object)) if any(is_category) else frame
    others = (at for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf")
    kinds = {at: kind for at in others if (kind := _KINDS.get(pd.api.types.infer_dtype(frame.iloc[:, at])))}
    if not kinds:
        return data, {}
    frame = frame.copy()
    for at, kind in kinds.items():
        frame.isetitem(at, _days(frame.iloc[:, at], kind))
    if isinstance(data, np.ndarray):
        return frame.to_numpy().reshape(data.shape), kinds
    return frame.iloc[:, 0].rename(data.name) if len(data.shape) == 1 else frame, kinds


def _days(column: Any, kind: str) -> Any:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    spans = (
        pd.to_timedelta(column)
        if kind == DURATION
        else pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    )
    return (spans / pd.Timedelta(1, "D")).astype(np.float64)


def with_times(frame: Any, kinds: Kinds) -> Any:
    """Undo `in_days` on a DataFrame, to the millisecond, which float64 holds for any year."""
    frame = frame.copy()
    for at, kind in kinds.items():
        ticks = np.rint(frame.iloc[:, at].to_numpy() * 86_400_000)
        frame.isetitem(at, ticks.astype("datetime64[ms]" if kind == DATE else "timedelta64[ms]"))
    return frame


def check_same_kinds(expected: Kinds, found: Kinds, table: Any, where: str) -> None:
    """Numbers in place of dates could be in any unit, and from any start."""
    for at in sorted(at for at in expected | found if expected.get(at) != found.get(at)):
        name = list(table.columns)[at] if hasattr(table, "columns") else at
        now, before = (kinds.get(at, "number") for kinds in (found, expected))
        raise ValueError(f"column {name!r} holds {now}s, but in {where} it held {before}s")
