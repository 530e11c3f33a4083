"""The texture: a rough field that goes on below the spacing of the sites, as terrain and prices do.

A mesh would need eight unknowns a site for it. So it is integrated out with the noise, by Vecchia's
approximation: in a random order of the sites, each depends on its nearest earlier ones alone. The size of
    what
is new at a site follows that at its neighbours, so calm and wild regions each get their own errors.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve_triangular
from scipy.spatial import KDTree
from scipy.special import gammaln

from .._inputs import Floats, Ints
from ..kernels.cpu.threads import thread_count
from . import constants
from .kriging import Shape, krige


class Texture(NamedTuple):
    """The logs of the noise's variance and of a `Shape`, then the metric's log rates [d] and its shears."""

    parameters: Floats
    scales: Floats  # [d]: the rates' unit of length

    @property
    def noise(self) -> float:
        return float(np.exp(self.parameters[0]))

    @property
    def shape(self) -> Shape:
        return Shape(*np.exp(self.parameters[1:4]))

    @property
    def metric(self) -> Floats:
        """Distances are those of x @ metric [d, d]."""
        dim = len(self.scales)
        shear = np.eye(dim)
        shear[np.triu_indices(dim, 1)] = self.parameters[4 + dim :]
        return shear * (np.exp(self.parameters[4 : 4 + dim]) / self.scales)[:, None]

    def scaled(self, factor: float) -> Texture:
        """With all variances times a factor."""
        return self._replace(
            parameters=self.parameters + np.log(factor) * (np.arange(len(self.parameters)) < 3)
        )


def first_texture(x: Floats, scales: Floats) -> Texture:
    """For sites [m, d], and a unit of length [d] on each axis."""
    count, dim = x.shape
    spacing = np.exp(np.log((np.ptp(x, axis=0) / scales).clip(0.01)).mean()) / count ** (1 / dim)
    log_rates = np.full(dim, -np.log(constants.TEXTURE_LENGTH * spacing))
    return Texture(np.r_[constants.TEXTURE_START, log_rates, np.zeros(dim * (dim - 1) // 2)], scales)


def _nearest(tree: KDTree, queries: Floats, count: int) -> Ints:
    near = tree.query(queries, range(1, count + 1), workers=thread_count(30 * count * len(queries)))[1]
    return np.where(near < tree.n, near, -1)


def earlier_neighbours(points: Floats, rows: Ints, count: int) -> Ints:
    """For ascending rows [r] of points [m, d], the nearest of those before each [r, count], or -1."""
    near, stop = np.empty((len(rows), count), np.int64), len(points)
    while stop > rows[0]:
        start = int(stop / 1.5) * (stop > 2 * count)
        own = slice(*rows.searchsorted([start, stop]))
        found = _nearest(
            KDTree(points[:stop], balanced_tree=False),
            points[rows[own]],
            2 * count if not start else 3 * count // 2,
        )
        found[found >= rows[own, None]] = -1
        near[own] = np.take_along_axis(found, np.argsort(found < 0, axis=1, kind="stable")[:, :count], axis=1)
        stop = start
    return near


def as_matrix(weights: Floats, near: Ints, columns: int) -> csr_array:
    starts = np.arange(len(near) + 1) * near.shape[1]
    return csr_array((weights.ravel(), near.ravel().clip(0), starts), (len(near), columns))


def local_levels(squares: Floats, near: Ints) -> Floats:
    """The variance [q] that standardised squares [m] at the points `near` [q, k] suggest."""
    shares = (near >= 0) * constants.LEVEL_DECAY ** np.arange(near.shape[1])
    return (constants.LEVEL_PRIOR + (shares * squares[near]).sum(axis=1)) / (
        constants.LEVEL_PRIOR + shares.sum(axis=1)
    )


def learn_texture(start: Texture, x: Floats, residuals: Floats, weights: Floats) -> Texture:
    """Fisher scoring on a sample of the sites' terms in the likelihood. Sites are in their random order.

    Early sites are far from their neighbours. They count more, because they alone show the scales of gaps.
    """
    count, sample = len(x), constants.TEXTURE_SAMPLE
    rows = np.unique(
        np.r_[np.linspace(1, count - 1, sample), np.geomspace(1, count - 1, sample // 2)].astype(np.int64)
    )
    near = earlier_neighbours(x @ start.metric, rows, constants.EARLIER_NEIGHBOURS)
    used, local = np.unique(np.column_stack([rows, near]), return_inverse=True)
    x, residuals, weights, rows, near = (
        x[used],
        residuals[used],
        weights[used],
        local[:, 0],
        np.where(near < 0, -1, local[:, 1:]),
    )
    outputs, known, centre = residuals.shape[1], residuals[near], start.parameters

    def conditionals(parameters: Floats) -> tuple[Floats, Floats]:
        texture = start._replace(parameters=parameters)
        points, noises = x @ texture.metric, texture.noise / weights
        shares, variances = krige(texture.shape, points, noises, points[rows], near)
        return residuals[rows] - np.einsum("rk,rkc->rc", shares, known), np.log(variances + noises[rows])

    def cost_of(parameters: Floats, errors: Floats, logs: Floats) -> float:
        return (
            outputs * logs.sum()
            + np.exp(-logs) @ (errors**2).sum(axis=1)
            + constants.TEXTURE_PULL * ((parameters - centre) ** 2).sum()
        )

    errors, logs = conditionals(centre)
    parameters = centre = start.scaled(max(np.mean(errors**2 * np.exp(-logs)[:, None]), 1e-30)).parameters
    (errors, logs), damping, identity = conditionals(parameters), 1.0, np.eye(len(centre))
    for _ in range(constants.ROUNDS // 2):
        moved = [conditionals(parameters + 1e-4 * unit) for unit in identity]
        slopes = (
            np.array([(each - errors) * np.exp(-logs / 2)[:, None] for each, _ in moved]).reshape(
                len(moved), -1
            )
            / 1e-4
        )
        rates, scores = (
            np.array([each - logs for _, each in moved]) / 1e-4,
            errors * np.exp(-logs / 2)[:, None],
        )
        gradient = (
            2 * slopes @ scores.ravel()
            + rates @ (1 - scores**2).sum(axis=1)
            + 2 * constants.TEXTURE_PULL * (parameters - centre)
        )
        information = (
            2 * slopes @ slopes.T + outputs * rates @ rates.T + 2 * constants.TEXTURE_PULL * identity
        )
        cost, gain = cost_of(parameters, errors, logs), 0.0
        for _ in range(5):
            while (
                np.abs(step := np.linalg.solve(information + damping * identity, -gradient)).max()
                > constants.LONGEST_STEP
            ):
                damping = 2 * damping + 0.1
            trial = conditionals(parameters + step)
            if (gain := cost - cost_of(parameters + step, *trial)) > 0:
                parameters, (errors, logs), damping = parameters + step, trial, damping / 4
                break
            damping = 8 * damping + 10
        if gain < constants.SETTLED * len(centre):
            break
    return start._replace(parameters=parameters)


class Whitening:
    """Takes values at the sites [m, c], in their random order, to what is new at each, of unit variance."""

    def __init__(self, texture: Texture, x: Floats, weights: Floats) -> None:
        points, noises = x @ texture.metric, texture.noise / weights
        self.near = earlier_neighbours(points, np.arange(len(x)), constants.EARLIER_NEIGHBOURS)
        shares, variances = krige(texture.shape, points, noises, points, self.near)
        self._earlier, self._deviations = as_matrix(shares, self.near, len(x)), np.sqrt(variances + noises)
        self._noises = noises

    def scale(self, factor: float) -> None:
        """Multiply all variances."""
        self._deviations, self._noises = self._deviations * factor**0.5, self._noises * factor

    def noise_of(self, residuals: Floats) -> Floats:
        """The part of [m, c] that the texture leaves to the noise."""
        white = self(residuals) / self._deviations[:, None]
        return self._noises[:, None] * (white - self._earlier.T @ white)

    @property
    def leverages(self) -> Floats:
        """The texture's share [m] in fitting each site's noise."""
        precisions = self._deviations**-2
        return (1 - self._noises * (precisions + self._earlier.power(2).T @ precisions)).clip(0)

    def __call__(self, values: Floats) -> Floats:
        return (values - self._earlier @ values) / self._deviations[:, None]

    def cost(self, residuals: Floats) -> float:
        """Minus twice the log likelihood of [m, c], with Student's tails, less the normal constant."""
        squares, outputs, dof = (self(residuals) ** 2).mean(axis=1), residuals.shape[1], constants.LEVEL_DOF
        levels = local_levels(squares, self.near) * (dof - 2) / dof
        constant = 2 * (gammaln(dof / 2) - gammaln((dof + 1) / 2)) + np.log(dof / 2)
        return outputs * float(
            (
                np.log(levels * self._deviations**2)
                + (dof + 1) * np.log1p(squares / (dof * levels))
                + constant
            ).sum()
        )


class Kriging:
    """The texture's posterior, given the residuals [m, c] of the other terms at the sites [m, d]."""

    def __init__(
        self, texture: Texture, x: Floats, weights: Floats, residuals: Floats, squares: Floats
    ) -> None:
        """`squares` [m] are those of the whitened residuals."""
        self.texture, self.x, self.residuals, self.squares = texture, x, residuals, squares
        self.points, self.noises = x @ texture.metric, texture.noise / weights

    @cached_property
    def _trees(self) -> list[KDTree]:
        counts = (
            len(self.points) // constants.THINNING**level + 1 for level in range(len(constants.NEIGHBOURS))
        )
        return [KDTree(self.points[:count], balanced_tree=False) for count in counts]

    def _neighbours(self, queries: Floats) -> Ints:
        """The nearest sites, and the nearest in ever thinner samples of them, which reach across a gap."""
        near = _nearest(self._trees[0], queries, constants.NEIGHBOURS[0])
        for tree, count in zip(self._trees[1:], constants.NEIGHBOURS[1:], strict=True):
            more = _nearest(tree, queries, count)
            near = np.hstack([near, np.where((more[:, :, None] == near[:, None]).any(axis=2), -1, more)])
        return near

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """At x [q, d]: the mean [q, c], and [q, 3]: the variance for level 1, the level, and the share of a
        constant that the sites would not show.
        """
        means, others = [], []
        for part in np.array_split(x @ self.texture.metric, len(x) // 2**16 + 1):
            near = self._neighbours(part)
            shares, variances = krige(self.texture.shape, self.points, self.noises, part, near)
            means.append(as_matrix(shares, near, len(self.points)) @ self.residuals)
            # The farther the sites, the less they say of the level.
            levels, shape = local_levels(self.squares, near), self.texture.shape
            levels += (
                (1 - levels)
                * (constants.GAP_LEVEL * variances / (shape.smooth + shape.rough)).clip(max=1)
                * (levels < 1)
            )
            others.append(np.column_stack([variances, levels, 1 - shares.sum(axis=1)]))
        return np.vstack(means), np.vstack(others)

    def deviations(self, x: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Draws [q, count] from the posterior at level 1, less its mean.

        Each query depends on earlier ones too.
        """
        order = rng.permutation(len(x))
        queries, sites = x[order] @ self.texture.metric, len(self.points)
        earlier = earlier_neighbours(queries, np.arange(len(x)), constants.EARLIER_NEIGHBOURS)
        near = np.hstack([np.where(earlier < 0, -1, earlier + sites), self._neighbours(queries)])
        shares, variances = krige(
            self.texture.shape,
            np.vstack([self.points, queries]),
            np.r_[self.noises, np.zeros(len(x))],
            queries,
            near,
        )
        system = eye_array(len(x)) - as_matrix(shares[:, : earlier.shape[1]], earlier, len(x))
        system.eliminate_zeros()
        draws = spsolve_triangular(
            system.tocsr(), np.sqrt(variances)[:, None] * rng.standard_normal((len(x), count))
        )
        return draws[np.argsort(order)]
