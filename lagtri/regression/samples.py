"""The rows that a fit works on, and what comes of fitting them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from .._rows import number_rows
from ..meshing import Mesh
from ..meshing.duplicates import copies_joined, row_tags
from ..meshing.extent import bounding_box, data_scales
from ..meshing.multiscale import roomy_box

_NEAR = 1e-4  # of the data's range
_MERGED_ROWS = 2_000_000  # above this, repeats are too few to matter or too many to be copies


class Samples(NamedTuple):
    """Weights sum to the number of independent observations."""

    x: Floats  # [m, d]
    y: Floats  # [m, c]
    weights: Floats  # [m]

    @property
    def size(self) -> float:
        return float(self.weights.sum())

    def take(self, rows: np.ndarray) -> Samples:
        return Samples(*(array[rows] for array in self))

    def at_most(self, rows: int, keep_extremes: bool = False) -> Samples:
        """The same rows, or a seeded choice of them. With the extremes, it has the same bounding box."""
        if len(self.x) <= rows:
            return self
        chosen = np.random.default_rng(0).choice(len(self.x), rows, replace=False)
        extremes = [pick(column) for column in self.x.T for pick in (np.argmin, np.argmax) if keep_extremes]
        return self.take(np.union1d(chosen, np.array(extremes, np.intp)))


class Fit(NamedTuple):
    """A function on a mesh, fitted to targets of mean 0 and about unit size."""

    mesh: Mesh
    values: Floats  # [n, c]
    order: int  # of the penalty
    freedom: float  # the effective number of parameters
    score: float  # an estimate of the mean squared error on new rows
    spread: Callable[[], Floats] | None  # [n]: the standard error of the values for unit noise, on demand


def cross_validated(squares: float, freedom: float, size: float) -> float:
    """Generalised cross-validation, from the sum of squared residuals."""
    return squares / size / (1 - freedom / size) ** 2 if freedom < size else np.inf


def within_reach(values: Floats, is_empty: np.ndarray, samples: Samples) -> Floats:
    """Nodal values [n, c], with those of nodes without rows [n] held to twice the targets' range."""
    if not is_empty.any():
        return values
    low, high = bounding_box(samples.y)
    return np.where(is_empty[:, None], values.clip(low - (high - low) / 2, high + (high - low) / 2), values)


def independent_samples(x: Floats, y: Floats, weights: Floats) -> Samples:
    """The rows in a canonical order, with copies merged and those of weight 0 left out.

    Copies of a row would confirm each other, and an exact fit that swings wildly between them would score
    best. So they count as one observation, also if they lie a hair apart. But targets with few levels repeat
    by chance, and there each row counts, unless rows at one place hardly ever differ.
    """
    if not weights.all():
        x, y, weights = x[weights > 0], y[weights > 0], weights[weights > 0]
    relative = weights / weights.max()
    if len(x) > _MERGED_ROWS:
        return Samples(x, y, relative / relative.mean())
    x = copies_joined(x, tags := row_tags(y))
    rows = np.column_stack([x, tags])
    number, first = number_rows(rows)
    order = np.lexsort(rows[first].T[::-1])
    kept, totals = first[order], np.bincount(number, relative)[order]
    x, y, tags = x[kept], y[kept], tags[kept]

    unit = (x - x.min(axis=0)) / data_scales(x, np.array(roomy_box(x)))
    number, first = number_rows(np.column_stack([unit // _NEAR, tags]))
    conflicts = len(first) - len(number_rows(unit // _NEAR)[1]) if len(first) < len(x) / 1.5 else np.inf
    if 2 * len(np.unique(tags)) > len(first) or conflicts < 0.02 * len(first):
        return Samples(x[first], y[first], np.bincount(number, totals) * (len(first) / totals.sum()))
    are_counts = (weights == weights.round()).all() and (x[1:] == x[:-1]).all(axis=1).mean() > 0.1
    size = min(float(weights.sum()), 1e12) if are_counts else len(x)
    return Samples(x, y, totals * (size / totals.sum()))
