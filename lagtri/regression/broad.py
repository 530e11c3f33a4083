"""The trend and the broad field: a Gaussian process that its values at some sites, the knots, decide."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from .._inputs import Floats, Ints
from . import constants
from .axes import Axes
from .covariance import Covariance, layout
from .partition import farthest_first


class Normal(NamedTuple):
    """Normal equations for unit noise, with any other term integrated out."""

    gram: Floats  # [k, k]
    moments: Floats  # [k, c]
    squares: float  # of the targets, summed over the outputs
    rows: int  # the observations in each output
    least_noise: float = constants.LEAST_NOISE


def cholesky(matrix: Floats, ridge: float | Floats = 0.0) -> Floats:
    """The lower factor [k, k]. A share of the diagonal is added, the least that rounding allows."""
    for share in 10.0 ** np.arange(-16, 1):
        copy = np.array(matrix.T, order="F")
        copy.flat[:: len(copy) + 1] += ridge + share * np.abs(matrix.diagonal())
        factor, failed = lapack.dpotrf(copy, lower=1, overwrite_a=1)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("the system of the fit is not positive definite")


def left_solve(factor: Floats, sides: Floats, transposed: bool = False) -> Floats:
    """The inverse of a lower factor [k, k], or of its transpose, times [k, c]."""
    return blas.dtrsm(1.0, factor, sides, lower=1, trans_a=transposed)


def gram_of(rows: Floats) -> Floats:
    """[m, k] -> [k, k]."""
    return rows.T @ rows


class Features:
    """The k functions that a covariance has at its knots, combined so that their weights are white noise."""

    def __init__(self, covariance: Covariance, knots: Floats) -> None:
        self.covariance, self.knots = covariance, knots
        self.nuggets = constants.NUGGET * covariance.variances(knots)
        self.factor = cholesky(covariance.between(knots, knots), self.nuggets)

    def __call__(self, x: Floats) -> Floats:
        """[m, d] -> [m, k]."""
        columns = self.covariance.between(x, self.knots).T
        return blas.dtrsm(1.0, self.factor, columns, lower=1, overwrite_b=1).T

    def sum(self, x: Floats, weights: Floats) -> Floats:
        """`self(x) @ weights` for weights [k, c], in less time and memory."""
        dual, step = left_solve(self.factor, weights, True), constants.CHUNK_ITEMS // len(weights)
        parts = (x[first : first + step] for first in range(0, max(len(x), 1), step))
        return np.vstack([self.covariance.between(part, self.knots) @ dual for part in parts])


def features_at(covariance: Covariance, x: Floats, count: int) -> tuple[Features, Floats]:
    """With so many of the sites [m, d] as knots, and their values [m, k] there."""
    chosen: Ints = np.arange(len(x))
    if count < len(x):
        stride = len(x) // constants.KNOT_CANDIDATES + 1
        smooth = next(covariance.components(x[::stride]), None)
        positions = covariance.axes.standard(x[::stride]) if smooth is None else smooth.positions
        chosen, reach = farthest_first(positions, count)
        chosen *= stride
        if smooth is not None and reach > constants.KNOT_REACH:
            parameters = covariance.parameters.copy()
            parameters[covariance.at.rates] -= np.log(reach / constants.KNOT_REACH)
            covariance = covariance._replace(parameters=parameters)
    features = Features(covariance, x[chosen])
    design = features(x) if count < len(x) else np.empty((len(x), len(x)))
    design[chosen] = features.factor
    return features, design


def hyperprior(axes: Axes, has_fields: bool) -> tuple[Floats, Floats]:
    """The mean and the standard deviation [p] of each parameter."""
    at = layout(len(axes.means), has_fields)
    table = np.empty((at.curve_rates.stop, 2))
    for name, place in at._asdict().items():
        table[place] = constants.HYPERPRIORS[name]
    if has_fields:
        table[at.warps, 0] += np.nan_to_num(axes.log_strengths)
        table[at.rates, 0] -= np.log(len(axes.means)) / 2
    return table[:, 0], table[:, 1]


def hyperprior_terms(covariance: Covariance) -> tuple[float, Floats, Floats]:
    """Minus twice its log density, and the gradient and curvatures [p] of that. Its tails are Student's."""
    means, deviations = hyperprior(covariance.axes, covariance.has_fields)
    offsets, dof = (covariance.parameters - means) / deviations, constants.HYPERPRIOR_DOF
    curvatures = 2 * (dof + 1) / (dof + offsets**2) / deviations**2
    return (dof + 1) * float(np.log1p(offsets**2 / dof).sum()), curvatures * offsets * deviations, curvatures


class _Observed(NamedTuple):
    """The normal equations, as noisy observations of the field at the knots."""

    values: Floats  # [k, c]
    errors: Floats  # [k, k]: their covariance for unit noise
    left_squares: float  # that no field on these knots explains
    left_count: float


class _Trial:
    """Minus twice the log of the marginal likelihood and the hyperprior, but for a constant."""

    def __init__(self, covariance: Covariance, knots: Floats, seen: _Observed) -> None:
        self.covariance, self.seen, self.prior, self.trend = (
            covariance,
            seen,
            hyperprior_terms(covariance),
            covariance.trend(knots),
        )
        total = gram_of(self.trend) + covariance.noise * seen.errors
        self.parts = []
        for component in covariance.components(knots, with_moves=True):
            values, decays = np.zeros_like(total), np.empty_like(total)
            covariance.add(component, component, values, decays)
            total += values
            self.parts.append((component, values, decays))
        self.factor = cholesky(total, constants.NUGGET * covariance.variances(knots))
        self.white = left_solve(self.factor, seen.values)
        volume = 2 * np.log(self.factor.diagonal()).sum() + seen.left_count * covariance.parameters[0]
        self.cost = (
            seen.values.shape[1] * volume
            + (self.white**2).sum()
            + seen.left_squares / covariance.noise
            + self.prior[0]
        )

    def derivatives(self) -> tuple[Floats, Floats]:
        """The cost's gradient [p], and the average information [p, p] for its Hessian."""
        covariance, seen, outputs = self.covariance, self.seen, self.white.shape[1]
        inverse = lapack.dpotri(self.factor, lower=1)[0].T
        inverse = inverse + inverse.T - np.diag(inverse.diagonal())
        dual = left_solve(self.factor, self.white, True)
        # For the derivative D of the total covariance by each parameter: tr(inverse D), and D dual.
        traces, pushes = (
            np.zeros(len(covariance.parameters)),
            np.zeros((len(covariance.parameters), *dual.shape)),
        )
        traces[0], pushes[0] = (
            covariance.noise * np.vdot(inverse, seen.errors),
            covariance.noise * seen.errors @ dual,
        )
        slopes = self.trend[1:]
        traces[covariance.at.slopes] = (slopes @ inverse * slopes).sum(axis=1)
        pushes[covariance.at.slopes] = slopes[:, :, None] * (slopes @ dual)[:, None]
        for (place, _, positions, moves), values, decays in self.parts:
            assert moves is not None
            traces[place], pushes[place] = np.vdot(inverse, values), values @ dual
            used = np.flatnonzero(moves.any(axis=(1, 2)))
            if not len(used):
                continue
            moves, pulls = moves[used], inverse * decays
            traces[used] -= 2 * np.einsum(
                "pak,ak->p", moves, positions * pulls.sum(axis=1) - positions @ pulls
            )
            # D is -decays times the sum over the axes of (position_i - position_j) (move_i - move_j).
            own = (moves * positions).sum(axis=1)
            factors = np.vstack([np.ones(len(dual)), positions, own, moves.reshape(-1, len(dual))])
            sums = ((factors[:, None] * dual.T).reshape(-1, len(dual)) @ decays).reshape(
                len(factors), outputs, -1
            )
            plain, by_position, by_own, by_move = np.split(sums, np.cumsum([1, len(positions), len(used)]))
            pushes[used] -= (
                own[:, None] * plain
                + by_own
                - np.einsum("pak,ack->pck", moves, by_position)
                - np.einsum(
                    "ak,pack->pck", positions, by_move.reshape(len(used), len(positions), outputs, -1)
                )
            ).mT
        gradient = outputs * traces - np.einsum("pkc,kc->p", pushes, dual)
        information = (
            np.tensordot(pushes, inverse @ pushes, ((1, 2), (1, 2)))
            if outputs > 1
            else pushes[..., 0] @ inverse @ pushes[..., 0].T
        )
        left = seen.left_squares / covariance.noise
        gradient[0] += outputs * seen.left_count - left
        information[0, 0] += (outputs * seen.left_count + left) / 2
        return gradient + self.prior[1], information + np.diag(self.prior[2])


def learn(features: Features, normal: Normal, starts: list[list[Covariance]], steps: int) -> Covariance:
    """The covariance of highest marginal likelihood that so many steps from any of the starts reach."""
    root = cholesky(normal.gram, 1e-300)
    white, spread = left_solve(root, normal.moments), left_solve(root, features.factor.T)
    left = normal.rows - len(root)
    squares = max(normal.squares - (white**2).sum(), 0.0) if left > 0 else 0.0
    seen = _Observed(spread.T @ white, gram_of(spread), squares, left)
    ends = (_climb(start, features.knots, seen, normal.least_noise, steps) for start in starts)
    return min(ends, key=lambda trial: trial.cost).covariance


def _climb(
    starts: list[Covariance], knots: Floats, seen: _Observed, least_noise: float, steps: int
) -> _Trial:
    """Newton steps, which are damped until they are short and do better."""
    start = starts[0]
    lowest = np.where(np.arange(len(start.parameters)) == 0, np.log(least_noise), -np.inf)

    def first(parameters: Floats) -> _Trial:
        if seen.left_count > 2 * len(knots):
            parameters = np.r_[
                np.log(seen.left_squares / (seen.left_count * seen.values.shape[1]) + 1e-300), parameters[1:]
            ]
        return _Trial(start._replace(parameters=np.maximum(parameters, lowest)), knots, seen)

    best, damping = min((first(each.parameters) for each in starts), key=lambda trial: trial.cost), 0.5
    gradient, information = best.derivatives()
    for turn in range(steps):
        parameters = best.covariance.parameters
        gradient[(parameters <= lowest) & (gradient > 0)] = 0
        while True:
            step = -np.linalg.solve(
                information + damping * np.diag(1 + 0.01 * information.diagonal()), gradient
            )
            if np.abs(step).max() <= constants.LONGEST_STEP:
                break
            damping = 2 * damping + 0.1
        if -step @ gradient < constants.SETTLED * (1 + len(knots) / 100):
            break
        trial = _Trial(start._replace(parameters=np.maximum(parameters + step, lowest)), knots, seen)
        if trial.cost < best.cost:
            # Far from the optimum the information is too large, and a step does better than it promised.
            while (
                best.cost - trial.cost > -0.7 * (step @ gradient)
                and np.abs(step).max() < constants.LONGEST_STEP
            ):
                step = 2.5 * step
                longer = _Trial(start._replace(parameters=np.maximum(parameters + step, lowest)), knots, seen)
                if longer.cost > trial.cost:
                    break
                trial = longer
            best, damping = trial, damping / 3
            if turn < steps - 1:
                gradient, information = best.derivatives()
        else:
            damping = 6 * damping + 4
    return best


class Weights:
    """The posterior of the features' weights, under a covariance that may differ from the features' own."""

    def __init__(self, features: Features, gram: Floats, covariance: Covariance) -> None:
        self.features, self.covariance = features, covariance
        self.prior_root = left_solve(features.factor, Features(covariance, features.knots).factor)
        self._factor = cholesky(self.prior_root.T @ gram @ self.prior_root / covariance.noise, 1.0)
        self.root = left_solve(self._factor, self.prior_root.T).T  # of the posterior's covariance
        self.log_determinant = 2 * float(np.log(self._factor.diagonal()).sum())

    def mean(self, moments: Floats) -> Floats:
        """[k, c] -> [k, c]. Products with `root` would lose the digits that a fit without noise needs."""
        half = left_solve(self._factor, self.prior_root.T @ moments) / self.covariance.noise
        return self.prior_root @ left_solve(self._factor, half, True)

    def energy(self, weights: Floats) -> float:
        """Minus twice the log of the prior's density at weights [k, c], but for a constant."""
        return float((left_solve(self.prior_root, weights) ** 2).sum())

    @cached_property
    def dof(self) -> float:
        return len(self.root) - float((lapack.dtrtri(self._factor, lower=1)[0] ** 2).sum())

    def kurtosis(self, weights: Floats) -> float:
        """Of fitted weights [k, c], each against its expected size.

        A local feature makes a few of them large.
        """
        priors = (self.prior_root**2).sum(axis=1)
        expected = (priors - (self.root**2).sum(axis=1)).clip(1e-300)
        shares, squares = expected / priors, (weights**2).mean(axis=1) / expected
        return float(
            np.average(squares**2, weights=shares) / max(np.average(squares, weights=shares) ** 2, 1e-300)
        )

    @property
    def rough_dof(self) -> float:
        """The rough field's part of them."""
        knots, values = self.features.knots, np.zeros_like(self.root, order="C")
        for component in self.covariance.components(knots):
            if component.is_rough:
                self.covariance.add(component, component, values)
        whitening = lapack.dtrtri(self.features.factor @ self.prior_root, lower=1)[0]
        kept = left_solve(self._factor, whitening)
        return float(np.vdot(gram_of(whitening) - gram_of(kept), values))
