"""One column as an axis of meshes: where its ticks go, and how alike two of its values are."""

import copy

import numpy as np

from ..._inputs import Floats
from ...meshing.multiscale import roomy_box
from . import constants


class Axis:
    """Of a column [m] of numbers, or of categories' numbers from the most frequent one on.

    Attributes:
        values: the distinct ones, rising.
        positions: theirs from 0 to 1, between their ranks and their sizes with long tails drawn in.
        blank: the coordinate of a missing value, below all others; NaN if no row has one.
    """

    def __init__(self, column: Floats, weights: Floats, is_categorical: bool) -> None:
        is_seen = ~np.isnan(column)
        seen, weights = (column[is_seen], weights[is_seen]) if is_seen.any() else (np.zeros(1), np.ones(1))
        values, number = np.unique(seen, return_inverse=True)
        shares = np.bincount(number, weights) / weights.sum()
        ranks = shares.cumsum() - shares / 2
        if len(values) == 1:
            values, ranks = np.ravel(roomy_box(seen[:, None])), np.array([0.0, 1])
        low, middle, high = np.interp([0.1, 0.5, 0.9], ranks, values)
        sizes = np.arcsinh((values - middle) / max(high - low, 1e-12 * np.ptp(values)))
        # Ranks would put their chance wiggles into the fit, so they count only if the sizes are far from
        # even.
        sizes, excess = _unit(sizes), _unit(ranks) - _unit(sizes)
        chance = constants.CHANCE_GAP**2 / max(len(seen) * np.abs(excess).max() ** 2, 1e-9)
        positions = sizes + constants.RANK_SHARE * max(1 - chance, 0) * excess
        # Values that differ by rounding alone would make flat cells.
        least = max(1e-10 * np.ptp(values), 1e-13 * np.abs(values).max())
        kept = np.flatnonzero(np.diff(values, append=np.inf) > least)
        kept = np.union1d([0, len(values) - 1], kept[values[kept] > values[0] + least])
        self.values, self.positions, self.is_categorical = values[kept], positions[kept], is_categorical
        self.is_constant = bool(np.ptp(seen) == 0 and (is_seen.all() or not is_seen.any()))
        step = 1 if is_categorical else np.ptp(values) / 8
        self.blank = np.nan if is_seen.all() else float(values[0] - step)

    def ticks(self, count: int) -> Floats:
        """At most so many, and the blank. The last tick of categories stands for all rarer ones too."""
        if self.is_categorical or len(self.values) <= count:
            ticks = self.values[:count]
        else:
            places = np.interp(np.linspace(0, 1, count), self.positions, np.arange(len(self.values)))
            ticks = self.values[np.unique(np.rint(places).astype(np.intp))]
        return ticks if np.isnan(self.blank) else np.r_[self.blank, ticks]

    def position(self, coordinates: Floats) -> Floats:
        return np.interp(coordinates, self.values, self.positions)

    def stretched(self, knots: Floats, curve: Floats) -> Axis | None:
        """With more room where a curve [n, c] on knots [n] is steep, if that is in few places."""
        is_seen = knots >= self.values[0]
        along, curve = self.position(knots[is_seen]), curve[is_seen]
        widths = np.diff(along).clip(1e-12)
        squares = (np.diff(curve, axis=0) ** 2).sum(axis=1) / widths**2
        squares /= max(widths @ squares, 1e-300)
        share = constants.STRETCH * (1 - constants.STEEP_KURTOSIS / max(widths @ squares**2, 1))
        if share < constants.LEAST_STRETCH:
            return None
        result, room = copy.copy(self), widths * (share * squares + 1 - share)
        result.positions = np.interp(self.positions, along, np.r_[0, room.cumsum()])
        return result

    def covariances(self, coordinates: Floats, shares: Floats, lengths: Floats) -> Floats:
        """[s, k, k] at distinct coordinates [k], of a field of each length [s] whose mean is 0.

        The mean is that under the coordinates' shares [k] of the rows. So a product of these over several
        axes holds an interaction, and little that a term of fewer columns could.
        """
        if self.is_categorical:
            raw = np.tile(np.eye(len(coordinates)), (len(lengths), 1, 1))
        else:
            # A blank lies beside the middle of the axis, since it is like neither end.
            is_blank, lengths = coordinates < self.values[0], lengths[:, None, None]
            along = np.where(is_blank, 0.5, self.position(coordinates))
            squares = (along[:, None] - along) ** 2 + 0.25 * (is_blank[:, None] != is_blank)
            even_variance = 1 / (1 + 2 * lengths + 12 * lengths**2)  # about, for evenly spread positions
            raw = np.exp(-np.minimum(squares / (2 * lengths**2), 30)) / even_variance
        means = raw @ shares
        return raw - means[:, None] - means[:, :, None] + (means @ shares)[:, None, None]


def _unit(rising: Floats) -> Floats:
    return (rising - rising[0]) / (rising[-1] - rising[0])
