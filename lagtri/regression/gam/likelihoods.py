"""How targets scatter about the sum of the terms, which is called the predictor."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import log_softmax, softmax

from ..._inputs import Floats

Link = Literal["identity", "log", "logit"]


def inverse_link(link: Link, predictor: Floats) -> Floats:
    """[m, c] -> the means [m, c], or the probabilities of the classes. Two have one column of log odds."""
    if link == "logit":
        return softmax(predictor if predictor.shape[1] > 1 else np.hstack([0 * predictor, predictor]), axis=1)
    return np.exp(predictor.clip(max=700)) if link == "log" else predictor


def contrasts(classes: int) -> Floats:
    """Orthogonal rows [classes - 1, classes] that sum to 0, so that a prior on them treats classes alike."""
    rows = np.eye(classes - 1, classes, 1) * np.arange(1, classes)[:, None] - np.tri(classes - 1, classes)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) / 2**0.5


class Gaussian:
    """Losses are minus the log likelihood of each row, for a dispersion of 1. Targets are [m, c]."""

    link: Link = "identity"
    has_dispersion = True

    def __init__(self, y: Floats) -> None:
        self.y = y

    def start(self, weights: Floats) -> Floats:
        """The best constant predictor [c]."""
        return weights @ self.y / weights.sum()

    def losses(self, predictor: Floats) -> Floats:
        """[m, c] -> [m]."""
        return ((self.y - predictor) ** 2).sum(axis=1) / 2

    def scores(self, predictor: Floats) -> Floats:
        """Minus the losses' gradients [m, c]."""
        return self.y - predictor

    def information(self, predictor: Floats) -> Floats:
        """The losses' expected Hessians: their diagonals [m, c], or [m, 1] if all are the same."""
        return np.ones((len(predictor), 1))

    def hessian(self, predictor: Floats) -> Callable[[Floats], Floats]:
        """Those Hessians, as a function of changes [m, c]."""
        return partial(np.multiply, self.information(predictor))


class Tweedie(Gaussian):
    """The log of the mean is the predictor, and the variance is a power of the mean: 1 for counts."""

    link: Link = "log"

    def __init__(self, y: Floats, power: float) -> None:
        self.y, self.power = y, power

    def start(self, weights: Floats) -> Floats:
        return np.log(super().start(weights).clip(1e-12))

    def losses(self, predictor: Floats) -> Floats:
        def integral(exponent: float) -> Floats:
            return np.exp((exponent * predictor).clip(max=300)) / exponent if exponent else predictor

        return (integral(2 - self.power) - self.y * integral(1 - self.power)).sum(axis=1)

    def scores(self, predictor: Floats) -> Floats:
        return (self.y - np.exp(predictor)) * np.exp((1 - self.power) * predictor)

    def information(self, predictor: Floats) -> Floats:
        return np.exp((2 - self.power) * predictor)


class Multinomial(Gaussian):
    """Of one-hot rows [m, c + 1]. The predictor holds the contrasts of the logits."""

    link: Link = "logit"
    has_dispersion = False

    def __init__(self, y: Floats) -> None:
        self.y, self.contrasts = y, contrasts(y.shape[1])

    def _chances(self, predictor: Floats) -> Floats:
        """[c + 1, m], since sums over a short last axis are slow."""
        return softmax(self.contrasts.T @ predictor.T, axis=0)

    def start(self, weights: Floats) -> Floats:
        return 2 * self.contrasts @ np.log(super().start(weights).clip(1e-12))

    def losses(self, predictor: Floats) -> Floats:
        return -np.einsum("mk,km->m", self.y, log_softmax(self.contrasts.T @ predictor.T, axis=0))

    def scores(self, predictor: Floats) -> Floats:
        return (self.y - self._chances(predictor).T) @ self.contrasts.T

    def information(self, predictor: Floats) -> Floats:
        """The mean of each Hessian's diagonal [m, 1]."""
        chances = self._chances(predictor)
        return (chances * (1 - chances)).sum(axis=0)[:, None] / (2 * predictor.shape[1])

    def hessian(self, predictor: Floats) -> Callable[[Floats], Floats]:
        chances = self._chances(predictor)

        def times(changes: Floats) -> Floats:
            moves = chances * (self.contrasts.T @ changes.T)
            return (moves - chances * moves.sum(axis=0)).T @ self.contrasts.T

        return times
