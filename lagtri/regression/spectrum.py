"""Ridge regression on smooth modes, with a weight for each that is chosen by the marginal likelihood.

Along an axis, the modes are the eigenvectors of a difference penalty: polynomials first, then ever faster
waves. A mode's log prior variance, relative to the noise, is linear in a few features of it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._inputs import Floats

ORDER = 3
TICKS = 385
_STEPS = 12
_LOG_RANGE = -30.0, 27.0  # of a prior variance times the number of rows
_PULL = 0.02  # toward the first guess, for parameters that the data leave open


@cache
def mode_table() -> Floats:
    """[mode, tick] on even ticks from 0 to 1, each with a mean square of 1."""
    waves = np.linalg.svd(np.diff(np.eye(TICKS), ORDER, axis=0), full_matrices=False).Vh[::-1]
    polynomials = np.linalg.qr(np.vander(np.linspace(-1, 1, TICKS), ORDER, increasing=True)).Q.T
    modes = np.vstack([polynomials, waves])
    return modes * np.sign(modes[:, -1:]) * np.sqrt(TICKS)


def modes_at(unit: Floats, count: int) -> Floats:
    """The first modes [count, m] at positions [m] from 0 to 1."""
    position = unit.clip(0, 1) * (TICKS - 1)
    tick = position.astype(np.intp).clip(max=TICKS - 2)
    table = mode_table()[:count]
    return table.take(tick, axis=1) + np.diff(table).take(tick, axis=1) * (position - tick)


class Equations(NamedTuple):
    gram: Floats  # [k, k]
    moments: Floats  # [k, c]
    squares: float  # of the targets, as a mean over the outputs
    size: float


class Posterior(NamedTuple):
    deviations: Floats  # [k]: of the prior, for unit noise
    inverse: Floats  # [k, k]: of the Cholesky factor of the precision, in units of those
    coefficients: Floats  # [k, c]
    hat: Floats  # [k, k]: its diagonal is each mode's degrees of freedom
    surprise: Floats  # [k]: the squared coefficients over their prior variances
    noise: float  # its variance
    cost: float  # minus twice the log marginal likelihood


def posterior(equations: Equations, log_variances: Floats) -> Posterior:
    gram, moments, squares, size = equations
    deviations = np.exp(log_variances.clip(*_LOG_RANGE) / 2) / np.sqrt(size)
    factor, _ = lapack.dpotrf(gram * np.outer(deviations, deviations) + np.eye(len(gram)), lower=True)
    inverse, _ = lapack.dtrtri(factor, lower=True)
    whitened = inverse @ (deviations[:, None] * moments)
    noise = max(squares - (whitened**2).sum() / moments.shape[1], 1e-12 * squares, 1e-300) / size
    standard = inverse.T @ whitened
    cost = size * np.log(noise) + 2 * np.log(factor.diagonal()).sum()
    hat, surprise = np.eye(len(gram)) - inverse.T @ inverse, (standard**2).mean(axis=1) / noise
    return Posterior(deviations, inverse, deviations[:, None] * standard, hat, surprise, noise, cost)


def error_root(result: Posterior) -> Floats:
    """R [k, k] such that R'R is the covariance of the coefficients' errors, for unit noise.

    The posterior's is that from the noise plus that from shrinking. Real targets are smoother than the prior
    and lose less by shrinking, so that part counts half.
    """
    root = result.inverse * result.deviations
    return np.linalg.cholesky(np.eye(len(root)) - result.inverse @ result.inverse.T / 2).T @ root


def learn(
    equations: Equations, features: Floats, guess: Floats, start: Floats, ceiling: Floats
) -> tuple[Floats, Posterior]:
    """Fisher scoring for the parameters [p] of features [k, p], which stay at or below `ceiling`."""

    def cost_of(parameters: Floats, result: Posterior) -> float:
        return result.cost + _PULL * ((parameters - guess) ** 2).sum()

    parameters, best, damping = start, posterior(equations, features @ start), 0.1
    for _ in range(_STEPS):
        gradient = features.T @ (best.surprise - best.hat.diagonal()) - 2 * _PULL * (parameters - guess)
        curvature = features.T @ best.hat**2 @ features
        free = (parameters < ceiling) | (gradient < 0)
        # Far from the optimum, the observed information is the larger, and the safer.
        curvature += (features.T * (best.surprise - best.hat.diagonal()).clip(0) * 0.3) @ features
        system = (
            curvature + damping * np.diag(curvature.diagonal() * 0.01 + 1) + 2 * _PULL * np.eye(len(start))
        )
        step = np.zeros(len(start))
        step[free] = np.linalg.solve(system[np.ix_(free, free)], gradient[free])
        if step @ gradient < 1:
            break
        trial = np.minimum(parameters + step, ceiling)
        result = posterior(equations, features @ trial)
        if cost_of(trial, result) < cost_of(parameters, best):
            parameters, best, damping = trial, result, damping / 4
        else:
            damping = 10 * damping + 1
    return parameters, best
