"""One loop for every likelihood: Newton's method for the coefficients, and then a step for their priors."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ..._inputs import Floats, Ints
from . import constants
from .design import Design
from .priors import Evidence
from .rows import Rows, State, state_at


class Laplace:
    """The posterior's mode under variances [p] of the coefficients, and a Gaussian about it.

    The Gram matrix may be of earlier weights, and is shared by the outputs. It sets the Gaussian, but for the
    mode it only speeds conjugate gradients up.

    Attributes:
        root: [p, p], whose transpose times itself is the Gaussian's covariance; `spreads` is its diagonal.
        shares: [p], each coefficient's part in the degrees of freedom.
    """

    def __init__(
        self, design: Design, gram: Floats, rows: Rows, state: State, variances: Floats, start: Floats | None
    ) -> None:
        self.design, self.rows, self.variances = design, rows, variances
        self.weights = rows.weights * state.trust / state.dispersion
        self.root = _inverse_root(gram, state.dispersion, variances)
        self.spreads = np.einsum("ij,ij->j", self.root, self.root).astype(np.float64)
        self.coefficients, self.predictor = self._mode(state.predictor, start)
        self.shares = (1 - self.spreads / variances).clip(0, 1)
        self.dof = float(self.shares.sum())
        self._count = rows.copies.sum()

    def _preconditioned(self, sides: Floats) -> Floats:
        unit = np.abs(sides).max() + 1e-300
        return unit * (self.root.T @ (self.root @ (sides / unit).astype(np.float32))).astype(np.float64)

    def _newton_step(self, predictor: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """The change of the coefficients [p, c] and of the predictor [m, c]."""
        step, move = np.zeros_like(gradient), np.zeros_like(predictor)
        direction, hessian = self._preconditioned(gradient), self.rows.likelihood.hessian(predictor)
        first = size = np.vdot(gradient, direction)
        for _ in range(25):
            if not size > max(1e-3 * first, 1e-6):
                break
            change = self.design.times(direction)
            push = self.design.transposed_times(self.weights[:, None] * hessian(change))
            push += direction / self.variances[:, None]
            length = size / np.vdot(direction, push)
            step, move, gradient = step + length * direction, move + length * change, gradient - length * push
            following = self._preconditioned(gradient)
            before, size = size, np.vdot(gradient, following)
            direction = following + size / before * direction
        return step, move

    def _mode(self, predictor: Floats, start: Floats | None) -> tuple[Floats, Floats]:
        likelihood, weights, variances = self.rows.likelihood, self.weights[:, None], self.variances[:, None]
        if start is None:  # of new terms, which first come as close to the last predictor as they can
            start, predictor = self._newton_step(
                predictor, self.design.transposed_times(weights * likelihood.hessian(predictor)(predictor))
            )

        def cost(coefficients: Floats, predictor: Floats) -> float:
            return float(
                self.weights @ likelihood.losses(predictor) + (coefficients**2 / variances).sum() / 2
            )

        coefficients, now = start, cost(start, predictor)
        for _ in range(20):
            gradient = (
                self.design.transposed_times(weights * likelihood.scores(predictor))
                - coefficients / variances
            )
            step, move = self._newton_step(predictor, gradient)
            for length in 0.5 ** np.arange(30):
                if (then := cost(coefficients + length * step, predictor + length * move)) <= now:
                    break
            coefficients, predictor = coefficients + length * step, predictor + length * move
            gain, now = now - then, then
            # What is left is a small part of the last gain, and for a quadratic cost a very small one.
            if gain < (300 if likelihood.link == "identity" else 10):
                break
        return coefficients, predictor

    def evidence(self, place: slice) -> Evidence:
        spreads, variances = self.spreads[place], self.variances[place]
        squares = (self.coefficients[place] ** 2).mean(axis=1) / spreads**2
        squares /= 1 + constants.DOF_PRICE * self.dof / self._count
        return Evidence((1 / spreads - 1 / variances).clip(0), squares, self.coefficients.shape[1])

    def coordinated(self, steps: Floats, places: list[slice]) -> Floats:
        """Steps [p] of the log variances, shortened where several terms would explain the same thing.

        Each term has chosen its own as if the others stood still. The average information shows the overlap.
        """
        pulls = (self.coefficients / self.variances[:, None]).astype(np.float32)
        halves = np.array([(self.root[:, place] @ pulls[place]).ravel() for place in places], np.float64)
        own = np.array([np.vdot(pulls[place], self.coefficients[place]) for place in places])
        information = np.abs(np.diag(own + constants.PRIOR_CURVATURE) - halves @ halves.T)
        sizes = np.array([np.average(steps[place], weights=self.shares[place] + 1e-12) for place in places])
        together = (information * np.outer(sizes, sizes).clip(0)).sum(axis=1)
        factors = (information.diagonal() * sizes**2 + 1e-9) / (together + 1e-9)
        result = np.zeros_like(steps)
        for place, factor in zip(places, factors, strict=True):
            result[place] = steps[place] * factor
        return result

    @cached_property
    def state(self) -> State:
        return state_at(self.rows, self.predictor, self.dof)

    @cached_property
    def gains(self) -> Floats:
        """About how far each term lowers minus twice the log likelihood."""
        by_mode = (self.coefficients**2).sum(axis=1) * self.shares / self.spreads
        return np.array([by_mode[place].sum() for place in self.design.places])

    @property
    def risk(self) -> float:
        """An estimate of the loss on new rows: by generalised cross-validation, or by Akaike's criterion."""
        likelihood, weights = self.rows.likelihood, self.rows.weights
        if likelihood.has_dispersion:
            return self.state.dispersion / max(1 - self.dof / len(weights), 1e-3)
        return float(weights @ likelihood.losses(self.predictor) + self.predictor.shape[1] * self.dof)

    def left_out(self, some: Ints) -> Floats:
        """The predictor [s, c] at some rows by fits without each, to first order."""
        likelihood = self.rows.likelihood
        half = self.design.at(some) @ self.root.T
        variances = np.einsum("sp,sp->s", half, half).astype(np.float64)
        weights = (self.weights / self.rows.copies)[some]
        information = weights * likelihood.information(self.predictor[some]).mean(axis=1)
        variances /= (1 - variances * information).clip(0.02)
        scores = weights[:, None] * likelihood.scores(self.predictor)[some]
        return self.predictor[some] - variances[:, None] * scores


def _inverse_root(gram: Floats, dispersion: float, variances: Floats) -> Floats:
    """A lower triangle [p, p] whose transpose times itself is the posterior's covariance."""
    diagonal = gram.diagonal() / np.float64(dispersion) + 1 / variances
    scales = (diagonal * dispersion) ** -0.5
    for ridge in np.geomspace(2e-6, 2, 7):  # what single precision needs
        matrix = gram * scales.astype(np.float32)
        matrix *= scales.astype(np.float32)[:, None]
        matrix.flat[:: len(matrix) + 1] = 1 + ridge
        factor, failed = lapack.spotrf(matrix.T, lower=1, overwrite_a=1)
        if not failed:
            break
    root = lapack.strtri(factor, lower=1, overwrite_c=1)[0]
    root *= (diagonal**-0.5).astype(np.float32)
    return root
