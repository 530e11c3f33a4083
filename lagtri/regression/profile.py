"""How the noise's size changes from place to place."""

from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from . import constants
from .axes import Axes
from .broad import Features, features_at, gram_of, hyperprior
from .covariance import Covariance

_STEPS = 4


class Profile(NamedTuple):
    features: Features
    weights: Floats  # [k, 1]: of the log of the noise's variance
    offset: float  # that sum's mean over the sites

    def __call__(self, x: Floats) -> Floats:
        """The noise's variance [m] at x [m, d], relative to the common one."""
        return _levels(self.features.sum(x, self.weights)[:, 0] - self.offset)


def _levels(logs: Floats) -> Floats:
    """The bound is smooth, as a kink would call for a fine mesh."""
    bound = np.log(constants.PROFILE_RANGE)
    return np.exp(bound * np.tanh(logs / bound))


class ProfileFitter:
    """A Gaussian process of fixed, long scales, so that a missed feature cannot pass for noise."""

    def __init__(self, axes: Axes, x: Floats, places: int) -> None:
        covariance = Covariance(axes, hyperprior(axes, True)[0], True)
        self.features, self.design = features_at(covariance, x, min(constants.PROFILE_KNOTS, places))
        self.means = self.design.mean(axis=0)
        self.variances, self.directions = np.linalg.eigh(
            gram_of(self.design) - len(x) * np.outer(self.means, self.means)
        )

    def __call__(self, squares: Floats, share: float) -> tuple[Profile | None, Floats]:
        """From squared residuals [m], of which a `share` are independent: the profile, and its values [m].

        It is a gamma regression by Fisher scoring. The largest few squares are clipped, so that none counts
        much.
        """
        logs, count, variances = np.zeros(len(squares)), share * len(squares), share * self.variances.clip(0)
        priors = np.geomspace(1e-4, 1e3, 36)[:, None]
        for step in range(_STEPS):
            ratios = squares / _levels(logs)
            ratios = ratios.clip(
                max=np.partition(ratios, last := int(constants.PROFILE_CLIP * len(ratios)) - 1)[last]
            )
            if not np.ptp(ratios) > 0:
                return None, np.ones(len(squares))
            targets = logs + ratios / ratios.mean() - 1
            moments = share * self.directions.T @ (targets @ self.design - targets.sum() * self.means)
            explained = (priors * moments**2 / (1 + priors * variances)).sum(axis=1) / (count * targets.var())
            costs = count * np.log((1 - explained).clip(1e-9)) + np.log1p(priors * variances).sum(axis=1)
            if step == 0 and costs.min() > -constants.UNEVEN - constants.UNEVEN_SHARE * count:
                return None, np.ones(len(squares))
            weights = self.directions @ (moments / (1 / priors[costs.argmin()] + variances))
            logs = self.design @ weights - self.means @ weights
        return Profile(self.features, weights[:, None], float(self.means @ weights)), _levels(logs)
