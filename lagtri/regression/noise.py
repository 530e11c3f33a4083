"""The noise: a variance that changes with the place, the sites' own scatter, and heavy tails."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from .._inputs import Floats, Ints
from . import constants
from .partition import halving_order
from .profile import Profile, ProfileFitter
from .sites import Sites, in_units, typical_sizes


class Neighbours:
    """Of each site, made when they are first needed."""

    def __init__(self, x: Floats) -> None:
        self.x, self.unit = x, in_units(x)
        self.levels = max(len(x).bit_length() - 2, 0)

    @cached_property
    def order(self) -> Ints:
        return halving_order(self.unit, self.levels)

    @cached_property
    def partners(self) -> Ints:
        """A close site [m] for each, in pairs."""
        places = np.arange(len(self.order)) ^ 1
        partners = np.empty_like(places)
        partners[self.order] = self.order[np.where(places < len(places), places, places - 2).clip(0)]
        return partners

    @cached_property
    def between(self) -> Floats:
        """A sample of points [s, d] between neighbours."""
        some = np.arange(0, len(self.x), len(self.x) // constants.TEST_SITES + 1)
        return (2 * self.x[some] + self.x[self.partners[some]]) / 3

    @cached_property
    def closest_pairs(self) -> Ints:
        """A sample of the sites, and the closest other to each: [2, s]."""
        some = np.arange(0, len(self.x), len(self.x) // (8 * constants.TEST_SITES) + 1)
        return np.array([some, self.nearest(some, 1)[:, 0]])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.unit, balanced_tree=False)

    def nearest(self, sites: Ints, count: int) -> Ints:
        """The nearest others [s, count]."""
        near = self._tree.query(self.unit[sites], range(1, min(count + 1, len(self.unit)) + 1))[1]
        return np.where(near[:, 1:] == sites[:, None], near[:, :1], near[:, 1:])


@dataclass(frozen=True)
class Noise:
    """A site's variance is the common one times `levels` / (`precisions` x `trust`)."""

    sites: Sites
    neighbours: Neighbours
    robust: bool
    precisions: Floats  # [m]: from the rows' weights and the sites' own scatter
    levels: Floats  # [m]
    trust: Floats  # [m]: below 1 for outliers
    reach: float = 1.0  # the square of the standardised residual at which trust starts to fall
    profile: Profile | None = None

    @cached_property
    def weights(self) -> Floats:
        return self.precisions * self.trust / self.levels

    @property
    def _cutoff(self) -> float:
        return constants.OUTLIER_CUTOFFS[self.robust]

    @property
    def cost(self) -> float:
        """Its part in minus twice the log likelihood of one output."""
        own = np.log(self.precisions / self.levels).sum() + self.reach * np.log(self.trust).sum()
        return constants.PROFILE_PRICE * self._unevenness - float(own)

    @property
    def _unevenness(self) -> float:
        """About how far the levels lower minus twice the log likelihood of one output."""
        return len(self.levels) * float(np.log(self.levels.mean()) - np.log(self.levels).mean())

    @property
    def least_variance(self) -> float:
        """The mean of a site's rows is no more exact than their scatter allows."""
        sites = self.sites
        sure = max(1 - 2 * np.sqrt(2 / max(sites.repeats, 1)), 0) * np.mean(sites.scatter**2)
        return max(
            constants.LEAST_NOISE, float(sure * np.mean(self.precisions / sites.weights) / self.levels.mean())
        )

    def own_scatter(self, variance: float) -> float:
        """The variance between sites that the rows' scatter leaves."""
        if not self.sites.scatter.any():
            return 0.0
        between = variance * np.mean(self.levels / self.precisions)
        return max(float(between - np.mean(self.sites.scatter**2) * np.mean(1 / self.sites.weights)), 0)

    def row_variance(self, variance: float) -> float:
        """That of a new row of median weight at level 1, given the common one."""
        sites = self.sites
        if not sites.scatter.any():
            return variance / float(np.median(self.precisions))
        unshared = np.mean(sites.scatter**2) * max(1 - np.mean(1 / sites.weights), 0)
        return variance * float(np.mean(1 / self.precisions)) + float(unshared / self.levels.mean())

    @property
    def saving(self) -> float:
        """About how far the levels lower the cost."""
        return (1 - constants.PROFILE_PRICE) * self.sites.y.shape[1] * self._unevenness

    def evened(self) -> Self:
        return replace(self, levels=np.ones(len(self.levels)), profile=None)

    def with_site_scatter(self, variance: float) -> Self:
        if not self.sites.scatter.any() or self.sites.places < len(self.sites.x):
            return self
        precisions = 1 / (self.own_scatter(variance) + np.mean(self.sites.scatter**2) / self.sites.weights)
        return replace(self, precisions=precisions / precisions.mean())

    def with_outliers(self, residuals: Floats, left: float = 1.0, unit: Floats | float = 1.0) -> Self:
        """Tails like Student's, for rows whose neighbours do not bear them out.

        `left` is the share of the noise's variance that the residuals [m, c] keep. They count the targets in
        `unit`.
        """
        scaled = residuals * np.sqrt(self.precisions / self.levels / left)[:, None]
        squares = (scaled**2).mean(axis=1)
        variance = float(typical_sizes(np.sqrt(squares)[:, None])[0] ** 2) if self.robust else squares.mean()
        # Beyond a small share, large residuals are the data's nature, as with rare events.
        spared = max(int((1 - constants.OUTLIER_SHARE) * len(squares)) - 2, 0)
        least = 1e-10 * variance + 1e-300
        least = least if self.robust else max(np.partition(squares, spared)[spared], least)
        for _ in range(12):
            limit = max(self._cutoff**2 * variance, least)
            variance = np.minimum(squares, limit).mean()
        trust, far = np.ones(len(squares)), np.flatnonzero(squares > limit)
        if len(far) and len(squares) > 3:
            near = self.neighbours.nearest(far, 2 * self.sites.x.shape[1] + 2)
            # A neighbour bears a row out by its own residual, or by its value, as across a jump.
            y, own = self.sites.y / unit, residuals[far]
            witnesses = np.stack([residuals[near], y[near] - (y[far] - own)[:, None]])
            echoes = np.einsum("wsnc,sc->wsn", witnesses, own) / (own**2).sum(axis=1, keepdims=True)
            echoes[1] *= np.abs(echoes[1] - 1) < 1 / constants.WITNESS
            support = np.sort(echoes, axis=2)[..., -2 - self.robust].max(axis=0).clip(0)
            trust[far] = np.maximum(limit / squares[far], (constants.WITNESS * support) ** 2).clip(1e-200, 1)
        return replace(self, trust=trust, reach=limit / max(variance, 1e-300))

    def with_levels(self, fitter: ProfileFitter, residuals: Floats, spared: Floats) -> Self:
        """`spared` [m] is the share of the noise's variance that each residual [m, c] keeps."""
        scaled, partners = (
            residuals * np.sqrt(self.precisions * self.trust)[:, None],
            self.neighbours.partners,
        )
        own = (scaled**2).mean(axis=1) / spared
        # Where neighbours' residuals agree, their differences leave out most of what the fit has missed.
        apart = ((scaled - scaled[partners]) ** 2).mean(axis=1) / (spared + spared[partners])
        profile, levels = (
            fitter(apart, 0.5) if apart.mean() < constants.MISFIT * own.mean() else fitter(own, 1.0)
        )
        return replace(self, levels=levels, profile=profile)

    def keeping_the_mean(self, residuals: Floats) -> Self:
        """With a skewed tail trusted again, since it is part of the mean. Only its wildest rows stay out."""
        if self.robust or (self.trust == 1).all():
            return self
        scaled = residuals * np.sqrt(self.precisions / self.levels)[:, None]
        bound = np.abs(scaled[self.trust < 1]).max(axis=1).min()
        cubes = scaled.clip(-bound, bound) ** 3
        if (np.abs(cubes.sum(axis=0)) <= constants.SKEWED * np.linalg.norm(cubes, axis=0)).all():
            return self
        squares = (scaled**2).mean(axis=1)
        limit = constants.WILDEST**2 * np.sort(squares)[-min(5, len(squares))]
        return replace(self, trust=np.maximum(self.trust, limit / squares.clip(max(limit, 1e-300))))


def first_noise(sites: Sites, robust: bool, has_tails: bool = True) -> Noise:
    """Even, but for the rows that lie far from all others."""
    ones = np.ones(len(sites.x))
    precisions = sites.weights / sites.weights.mean()
    noise = Noise(sites, Neighbours(sites.x), robust, precisions, ones, ones)
    if not has_tails:
        return noise
    offsets = sites.y - np.median(sites.y, axis=0)
    return noise.with_outliers(offsets / (unit := np.abs(offsets).max(axis=0).clip(1e-300)), unit=unit)
