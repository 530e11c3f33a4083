"""What is kept of a posterior to predict with: its mean, its variance and its draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._inputs import Floats
from ..elements import Field
from . import constants
from .broad import Features, features_at
from .cholesky import Factor
from .texture import Kriging


class Table(NamedTuple):
    """A process at q points."""

    means: Floats  # [q, c]
    levels: Floats  # [q]: of the noise's variance
    variances: Callable[[], Floats]  # [q]; they take longer, and are not always wanted


@dataclass(frozen=True)
class Process:
    """The trend and the broad field."""

    features: Features
    weights: Floats  # [k, c]
    root: Floats  # [k, k]: of the weights' covariance

    def mean(self, x: Floats) -> Floats:
        """[q, d] -> [q, c]."""
        return self.features.sum(x, self.weights)

    def variances(self, x: Floats) -> Floats:
        """[q, d] -> [q]."""
        return self.broad_variances(x, with_unseen=True)

    def table(self, x: Floats) -> Table:
        return Table(self.mean(x), np.ones(len(x)), partial(self.variances, x))

    def broad_variances(self, x: Floats, with_unseen: bool) -> Floats:
        """`with_unseen` adds the part of the prior that the knots do not decide."""
        variances = []
        for part in chunks(x, len(self.root)):
            design = self.features(part)
            unseen = (
                (self.features.covariance.variances(part) - _row_squares(design)).clip(0)
                if with_unseen
                else 0
            )
            variances.append(_row_squares(design @ self.root) + unseen)
        return np.concatenate(variances)

    def broad_deviations(self, x: Floats, white: Floats) -> Floats:
        return self.features.sum(x, self.root @ white)

    def deviations(self, x: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Draws [q, count] at x [q, d], less the mean. More knots among the queries carry the unseen part."""
        covariance, knots = self.features.covariance, len(self.root)
        more = features_at(covariance, x, min(len(x), constants.MOST_KNOTS // 2))[0].knots
        white = rng.standard_normal((knots + len(more), count))
        white[:knots] = self.root @ white[:knots]
        return Features(covariance, np.vstack([self.features.knots, more])).sum(x, white)


@dataclass(frozen=True)
class DetailedProcess(Process):
    detail: Field
    factor: Factor  # of the detail's precision for unit noise, given the weights
    coupling: Floats  # [n, k]: what each weight takes from the detail, between the halves of that factor
    noise: float  # its standard deviation

    def mean(self, x: Floats) -> Floats:
        return super().mean(x) + self.detail(x)

    def _deviations(self, white: Floats, own: Floats) -> Field:
        return Field(
            self.detail.basis, self.factor.backward(self.noise * own - self.coupling @ (self.root @ white))
        )

    def variances(self, x: Floats) -> Floats:
        """The broad part is exact, and the detail's own comes from seeded draws."""
        (nodes, knots), draws = self.coupling.shape, constants.VARIANCE_DRAWS
        white = np.eye(knots, knots + draws)
        own = np.hstack(
            [np.zeros((nodes, knots)), np.random.default_rng(0).standard_normal((nodes, draws)) / draws**0.5]
        )
        field = self._deviations(white, own)
        return np.concatenate(
            [
                _row_squares(self.broad_deviations(part, white) + field(part))
                for part in chunks(x, knots + draws)
            ]
        )

    def deviations(self, x: Floats, count: int, rng: np.random.Generator) -> Floats:
        white = rng.standard_normal((len(self.root), count))
        return self.broad_deviations(x, white) + self._deviations(
            white, rng.standard_normal((len(self.coupling), count))
        )(x)


@dataclass(frozen=True)
class TexturedProcess(Process):
    """The texture makes up for an error of the broad field, as far as its weights sum to 1."""

    kriging: Kriging

    def mean(self, x: Floats) -> Floats:
        return super().mean(x) + self.kriging(x)[0]

    def table(self, x: Floats) -> Table:
        means, kriged = self.kriging(x)
        return Table(super().mean(x) + means, kriged[:, 1], partial(self._variances, x, kriged))

    def variances(self, x: Floats) -> Floats:
        return self.table(x).variances()

    def _variances(self, x: Floats, kriged: Floats) -> Floats:
        variances, levels, unshown = kriged.T
        return variances * levels + unshown**2 * self.broad_variances(x, with_unseen=False)

    def deviations(self, x: Floats, count: int, rng: np.random.Generator) -> Floats:
        _, levels, unshown = self.kriging(x)[1].T
        return unshown[:, None] * self.broad_deviations(
            x, rng.standard_normal((len(self.root), count))
        ) + np.sqrt(levels)[:, None] * self.kriging.deviations(x, count, rng)


def chunks(x: np.ndarray, width: int) -> list[np.ndarray]:
    """Rows, few enough at a time for so many columns."""
    return np.array_split(x, len(x) * width // constants.CHUNK_ITEMS + 1)


def _row_squares(rows: Floats) -> Floats:
    return np.einsum("qk,qk->q", rows, rows)
