"""The rows as a search takes them: in an order of their own, with copies merged and blanks on their axes."""

from typing import NamedTuple

import numpy as np

from ..._inputs import MAX_COORDINATE, Floats, Ints
from ..._rows import number_rows
from ...meshing.duplicates import lexical_order
from . import constants
from .axis import Axis


class Table(NamedTuple):
    axes: list[Axis]
    x: Floats  # [m, d]
    y: Floats  # [m, c]
    weights: Floats  # [m]
    are_counts: bool  # whether they count rows of classes

    @property
    def tests(self) -> Ints:
        """A sample of the rows, to be left out in turn."""
        return np.sort(np.random.default_rng(0).permutation(len(self.x))[: constants.TEST_ROWS])


def _repeat_by_chance(rows: Floats, copies: Ints, places: Ints) -> bool:
    """Whether distinct rows [m, k], each of which came so many times, are outcomes that can come again.

    They are if a repeated place [m] often has different targets, or if all columns have few values. Other
    copies come from a join or a resampling, and would pass for proof that there is no noise.
    """
    outcomes, visits = np.bincount(places), np.bincount(places, copies)
    if (outcomes > 1).sum() > constants.MIXED_SHARE * (visits > 1).sum():
        return True
    if len(rows) <= constants.FEW_OUTCOMES and copies.mean() > constants.ROWS_PER_VALUE:
        return True
    return all(len(np.unique(column)) * constants.ROWS_PER_VALUE < len(rows) for column in rows.T)


def table_of(x: Floats, y: Floats, weights: Floats, is_categorical: list[bool], has_classes: bool) -> Table:
    """Weights are precisions with a median of 1. Those of classes sum to the number of rows that they are
    worth.
    """
    x = np.where((x < 0) & is_categorical, np.nan, x)  # the rarest labels are too few to tell from blanks
    rows = np.column_stack([np.nan_to_num(x, nan=-2 * MAX_COORDINATE), y])
    number, first = number_rows(rows)
    distinct = rows[first]
    are_outcomes = _repeat_by_chance(distinct, np.bincount(number), number_rows(distinct[:, : x.shape[1]])[0])
    kept = np.arange(len(rows)) if are_outcomes else first
    weights = weights if are_outcomes else np.bincount(number, weights / weights.max())
    order = lexical_order(rows[kept])
    x, y, weights = x[kept[order]], y[kept[order]], weights[order]
    if not (are_counts := has_classes and are_outcomes and not (weights % 1).any()):
        weights = weights / weights.max()
        bulk = weights.clip(max=np.quantile(weights, constants.BULK))
        weights /= bulk @ bulk / bulk.sum() if has_classes else np.median(weights)
    axes = [Axis(column, weights, kind) for column, kind in zip(x.T, is_categorical, strict=True)]
    return Table(
        axes,
        np.asfortranarray(np.where(np.isnan(x), [axis.blank for axis in axes], x)),
        y,
        weights,
        are_counts,
    )
