"""The rows under their likelihood: how far they scatter about a fit, and which of them are outliers."""

from typing import NamedTuple

import numpy as np

from ..._inputs import Floats
from ..constants import OUTLIER_CUTOFFS, WILDEST
from ..sites import typical_sizes
from . import constants
from .likelihoods import Gaussian, inverse_link


class Rows(NamedTuple):
    likelihood: Gaussian
    weights: Floats  # [m]
    robust: bool | None  # False distrusts only the wildest rows, and None no row
    are_counts: bool = False  # whether the weights are
    usual_dispersion: float = 1.0  # about a constant

    @property
    def copies(self) -> Floats:
        """The observations [m] that each row stands for."""
        return self.weights if self.are_counts else np.ones(len(self.weights))


class State(NamedTuple):
    """What a fit hands on to the next, whatever its terms."""

    predictor: Floats  # [m, c]
    dispersion: float
    trust: Floats  # [m]: below 1 for outliers


def row_weights(rows: Rows, state: State) -> Floats:
    """Each row's information [m] on the predictor, for a dispersion of 1."""
    return rows.weights * state.trust * rows.likelihood.information(state.predictor).mean(axis=1).clip(1e-12)


def trust_in(squares: Floats, robust: bool | None) -> Floats:
    """Weights [m] that fall off like Student's, for squared residuals [m] beyond a limit."""
    if robust:
        limit = (OUTLIER_CUTOFFS[1] * typical_sizes(np.sqrt(squares)[:, None])[0]) ** 2
    else:
        fifth = max(len(squares) - 5, len(squares) // 2)
        limit = WILDEST**2 * np.partition(squares, fifth)[fifth]
    if robust is None or not limit:
        return np.ones(len(squares))
    return (limit / squares.clip(limit)).clip(1e-100)


def _least_dispersion(rows: Rows, predictor: Floats, trust: Floats) -> float:
    """Under a log link, the size of an event times the share of the means that falls on zeros.

    A fit shrinks the residuals of a few rare events faster than its degrees of freedom allow for.
    """
    y, weights = rows.likelihood.y, rows.weights * trust
    if rows.likelihood.link != "log" or y.all() or not y.any():
        return 0.0
    means = np.exp(predictor)
    share = (weights @ (means * (y == 0))).sum() / (weights @ means).sum()
    return float(share * (weights**2 @ y**2).sum() / (weights @ y).sum())


def state_at(rows: Rows, predictor: Floats, dof: float) -> State:
    """Of a fit [m, c] with so many degrees of freedom. The dispersion is Pearson's."""
    likelihood, weights = rows.likelihood, rows.weights
    if not likelihood.has_dispersion:
        return State(predictor, 1.0, np.ones(len(weights)))
    information = likelihood.information(predictor).clip(1e-12)
    squares = weights * (likelihood.scores(predictor) ** 2 / information).mean(axis=1)
    # A rare event is far from a small mean, but no outlier unless it is also far from the other events.
    plain = weights * ((likelihood.y - inverse_link(likelihood.link, predictor)) ** 2).mean(axis=1)
    trust = np.maximum(trust_in(squares, rows.robust), trust_in(plain, rows.robust))
    # A row whose mean is next to 0 fits whatever the dispersion, so it says nothing of that.
    says = (information.mean(axis=1) / information.mean()).clip(max=1)
    count, squares = says.sum(), says * trust * squares
    # The second mean is the larger if the weights are no precisions, and then allows for that.
    total = max(squares.sum(), count * (weights @ squares) / (weights @ says))
    # A fit that uses up its rows cannot tell noise from signal, and a prior keeps it from seeing no noise.
    prior = constants.NOISE_SHARE * rows.usual_dispersion * min(dof / count, 1) ** 6
    dispersion = (total + constants.NOISE_WEIGHT * prior) / (max(count - dof, 0) + constants.NOISE_WEIGHT)
    return State(predictor, max(float(dispersion), _least_dispersion(rows, predictor, trust), 1e-12), trust)
