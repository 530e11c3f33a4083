"""The joint posterior of the terms, and its marginal likelihood.

A finer term is integrated out first. What is left is a small dense system, on which the covariance is
learned.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._inputs import Floats, Ints
from ..elements import Field
from . import constants
from .broad import Features, Normal, Weights, gram_of, hyperprior_terms, learn
from .cholesky import Factor
from .covariance import Covariance
from .detail import Prior, Space
from .noise import Noise
from .process import DetailedProcess, Process, TexturedProcess
from .texture import Kriging, Texture, Whitening


class Broad(NamedTuple):
    """The broad field's features, and how to learn its covariance."""

    features: Features
    design: Floats  # [m, k]: the features at the sites
    starts: list[list[Covariance]]  # the search goes on from the best of each list
    steps: int


def _normal(design: Floats, targets: Floats, least_noise: float) -> Normal:
    """Of whitened rows [m, k] and [m, c]."""
    return Normal(gram_of(design), design.T @ targets, float((targets**2).sum()), len(targets), least_noise)


class Posterior:
    """Of the trend and the broad field alone.

    Attributes:
        variance: the noise's common one.
        residuals: [m, c], at the sites.
    """

    _fine_term = "detail"
    process: Process
    residuals: Floats

    def __init__(self, noise: Noise, broad: Broad) -> None:
        roots = np.sqrt(noise.weights)[:, None]
        normal = _normal(broad.design * roots, noise.sites.y * roots, noise.least_variance)
        self._learn(noise, broad, normal)
        self.process = Process(broad.features, self.weights.mean(normal.moments), self.weights.root)
        self.residuals = noise.sites.y - broad.design @ self.process.weights

    def _learn(self, noise: Noise, broad: Broad, normal: Normal) -> None:
        self.noise, self.design, self.knots = noise, broad.design, broad.design.shape[1]
        self.covariance = (
            learn(broad.features, normal, broad.starts, broad.steps) if broad.steps else broad.starts[0][0]
        )
        self.weights, self.variance = (
            Weights(broad.features, normal.gram, self.covariance),
            self.covariance.noise,
        )

    def reweighted(self, noise: Noise) -> Posterior:
        """With other weights, and all variances scaled to match, so that it smooths as much as before."""
        before, after = (each.weights @ (self.residuals**2).sum(axis=1) for each in (self.noise, noise))
        covariance = self.covariance.scaled(float(after / before))
        return self._refitted(noise, Broad(self.process.features, self.design, [[covariance]], 0))

    def _refitted(self, noise: Noise, broad: Broad) -> Posterior:
        return Posterior(noise, broad)

    @property
    def _fine_dof(self) -> float:
        return 0.0

    @property
    def dof(self) -> float:
        """The effective number of parameters."""
        return min(self.weights.dof + self._fine_dof, len(self.residuals) * (1 - 1e-3))

    @property
    def term_dof(self) -> dict[str, float]:
        fine = self.dof - min(self.weights.dof, self.dof)
        return {"broad": self.dof - fine, "detail": 0.0, "texture": 0.0} | {self._fine_term: fine}

    @cached_property
    def typical_error(self) -> float:
        """The standard error of the fit between the sites."""
        return float(np.sqrt(self.process.variances(self.noise.neighbours.between).mean()))

    def far_field(self, rates: Floats) -> tuple[Floats, float]:
        """The metric [d, d] of the finer term's range, at least `rates` [d], and its variance far away."""
        return np.diag(rates), 0.0

    @property
    def spared(self) -> float:
        """The share of the noise's variance that the residuals keep."""
        return 1 - self.dof / len(self.residuals)

    @property
    def spared_by_site(self) -> Floats:
        """That share [m] at each site. Among many sites, their mean serves."""
        if self._fine_dof or len(self.design) > 2 * constants.EXACT_SITES:
            return np.full(len(self.design), self.spared)
        leverages = self.noise.weights * ((self.design @ self.weights.root) ** 2).sum(axis=1) / self.variance
        return (1 - leverages).clip(1e-3)

    @cached_property
    def cost(self) -> float:
        """Minus twice the log of the marginal likelihood and the hyperpriors, but for a constant."""
        broad = self.residuals.shape[1] * self.weights.log_determinant + self.weights.energy(
            self.process.weights
        )
        return float(broad + hyperprior_terms(self.covariance)[0] + self._cost_given_broad())

    def _cost_given_broad(self) -> float:
        count, outputs = self.residuals.shape
        squares = (self.noise.weights @ self.residuals**2).sum() / self.variance
        return outputs * (count * np.log(self.variance) + self.noise.cost) + squares


class TexturedPosterior(Posterior):
    _fine_term = "texture"
    process: TexturedProcess

    def __init__(self, noise: Noise, broad: Broad, texture: Texture, order: Ints) -> None:
        """`order` [m] is the sites' random one."""
        x, y, weights = noise.sites.x[order], noise.sites.y[order], noise.weights[order]
        self._order, self._whitening = order, Whitening(texture, x, weights)
        design, targets = self._whitening(broad.design[order]), self._whitening(y)
        normal = _normal(design, targets, constants.LEAST_NOISE)
        self._learn(noise, broad, normal)
        mean = self.weights.mean(normal.moments)
        self.rest = noise.sites.y - broad.design @ mean
        squares = ((targets - design @ mean) ** 2).mean(axis=1) / self.variance
        self.texture = texture.scaled(self.variance)
        self._whitening.scale(self.variance)
        kriging = Kriging(self.texture, x, weights, self.rest[order], squares)
        self.process, self.variance = (
            TexturedProcess(broad.features, mean, self.weights.root, kriging),
            self.texture.noise,
        )
        self.residuals = self._whitening.noise_of(self.rest[order])[np.argsort(order)]

    def _refitted(self, noise: Noise, broad: Broad) -> Posterior:
        return TexturedPosterior(noise, broad, self.texture.scaled(1 / self.covariance.noise), self._order)

    @cached_property
    def _fine_dof(self) -> float:
        return float(self._whitening.leverages.sum())

    def far_field(self, rates: Floats) -> tuple[Floats, float]:
        smooth, rough, rate = self.texture.shape
        metric = self.texture.metric * (smooth + rough) / (2 * smooth + rough / rate)
        return metric, min(smooth + rough, 4 * float(np.mean(self.rest**2)))

    def _cost_given_broad(self) -> float:
        return self._whitening.cost(self.process.kriging.residuals) + constants.FINE_PRICE


class DetailedPosterior(Posterior):
    process: DetailedProcess

    def __init__(self, noise: Noise, broad: Broad, space: Space, prior: Prior) -> None:
        self.space, self.prior, self.precision = space, prior, space.weighted(prior)
        y, weights, roots = noise.sites.y, noise.weights[:, None], np.sqrt(noise.weights)[:, None]
        self.factor = Factor(
            space.dissection, [*self.precision, (space.rows, weights), *space.anchors(prior.anchor)]
        )
        both = np.hstack([broad.design, y]) * roots
        normal = _normal(both[:, : -y.shape[1]], both[:, -y.shape[1] :], noise.least_variance)
        both *= roots
        self.coupling, half = np.hsplit(self.factor.forward(space.design.T @ both), [broad.design.shape[1]])
        normal = normal._replace(
            gram=normal.gram - gram_of(self.coupling),
            moments=normal.moments - self.coupling.T @ half,
            squares=normal.squares - (half**2).sum(),
        )
        self._learn(noise, broad, normal)
        mean, self.values, fitted = self._solve(y)
        self.residuals, detail = y - fitted, Field(space.basis, self.values)
        self.process = DetailedProcess(
            broad.features, mean, self.weights.root, detail, self.factor, self.coupling, self.variance**0.5
        )

    def _refitted(self, noise: Noise, broad: Broad) -> Posterior:
        return DetailedPosterior(noise, broad, self.space, self.prior)

    def _solve(self, targets: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean for targets [m, c]: its weights [k, c], the detail's values [n, c] and its fit [m, c]."""
        weighted = self.noise.weights[:, None] * targets
        half = self.factor.forward(self.space.design.T @ weighted)
        weights = self.weights.mean(self.design.T @ weighted - self.coupling.T @ half)
        values = self.factor.backward(half - self.coupling @ weights)
        return weights, values, self.design @ weights + self.space.design @ values

    def far_field(self, rates: Floats) -> tuple[Floats, float]:
        weights = np.exp(self.prior.orders - self.prior.orders.max())
        reach = max((weights[1:] / max(weights[0], 1e-300)) ** (0.5 / np.arange(1, len(weights))))
        metric = np.diag(np.maximum(1 / (self.space.chart.scales * reach), rates))
        return metric, float(np.mean((self.space.design @ self.values) ** 2))

    @cached_property
    def typical_error(self) -> float:
        return float(np.sqrt(self.variance * self.dof / self.noise.weights.sum()))

    def _white(self, seed: int, rows: int) -> Floats:
        return np.random.default_rng(seed).standard_normal((rows, constants.PROBES))

    @cached_property
    def leverages(self) -> Floats:
        """The detail's share [m] in fitting each site's noise."""
        draws = self.factor.backward(self._white(0, len(self.values)))
        return self.noise.weights * self.space.rows.of(draws)[:, 0]

    @property
    def _fine_dof(self) -> float:
        return float(self.leverages.sum())

    @property
    def roughness(self) -> Floats:
        """The integral [t] of the square of the detail's highest derivative in each cell, for unit noise."""
        order = self.space.highest
        unweighted = self.space.unit_prior(order)
        return self.space.energies(self.space.weighted(unweighted), self.values)[:, order] / self.variance

    @cached_property
    def _prior_factor(self) -> Factor:
        return Factor(self.space.dissection, self.precision)

    @cached_property
    def _energies(self) -> tuple[Floats, Floats]:
        """The detail's energy [t, ORDERS] in the fit, and in fits to data that are drawn from the model."""
        draws = self.space.design @ self._prior_factor.backward(self._white(1, len(self.values)))
        draws += self._white(2, len(draws)) / np.sqrt(self.noise.weights)[:, None]
        draws += self.design @ (self.weights.prior_root @ self._white(3, self.knots)) / np.sqrt(self.variance)
        observed = self.space.energies(self.precision, self.values / np.sqrt(self.variance))
        return observed, self.space.energies(self.precision, self._solve(draws)[1])

    def _cost_given_broad(self) -> float:
        (observed, expected), outputs = self._energies, self.residuals.shape[1]
        each = self.factor.log_determinant - self._prior_factor.log_determinant + observed.sum()
        local = self.space.local_cost(self.prior.local, outputs * expected.sum(axis=1))
        return super()._cost_given_broad() + outputs * each + local + constants.FINE_PRICE

    def better_prior(self) -> Prior:
        """After a Newton step for the orders' weights, and a step for the local factors."""
        space, prior, outputs = self.space, self.prior, self.residuals.shape[1]
        observed, expected = (outputs * energies for energies in self._energies)
        expected = expected * (1 + constants.DOF_PRICE[space.mesh.dim - 1] * self.spared**4)
        # The average information, from what a change of each weight, and of the noise, does to the data.
        forces = space.forces(self.precision, self.values[:, 0])
        pushes = np.column_stack(
            [
                space.design @ self._prior_factor.backward(self._prior_factor.forward(forces)),
                self.noise.sites.y[:, 0],
            ]
        )
        information = (
            outputs * (pushes.T * self.noise.weights) @ (pushes - self._solve(pushes)[2]) / self.variance
        )
        information = information[:-1, :-1] - np.outer(information[-1, :-1], information[-1, :-1]) / max(
            information[-1, -1], 1e-300
        )
        seen, wanted = observed.sum(axis=0), expected.sum(axis=0)
        # Far from the optimum, the ratio of the energies is a better guide than their difference.
        gradient = np.sqrt(seen * wanted).clip(0) * np.log(seen.clip(1e-300) / wanted.clip(1e-300))
        information = information * np.sqrt(np.outer(*[np.sqrt(wanted / seen.clip(1e-300))] * 2))
        damping = constants.ORDER_DAMPING
        while True:
            step = -np.linalg.solve(information + damping * np.diag(1 + np.sqrt(wanted)), gradient)
            if not np.abs(step).max() > constants.LONGEST_ORDER_STEP:
                break
            damping *= 1.5
        # Orders trade against each other along a straight line in the weights, not in their logarithms.
        common = step @ wanted / wanted.sum()
        step = common + np.log((1 + step - common).clip(0.1))
        # If orders 0 and 1 gained on the others, a peak that few sites show would become a spike at each.
        step[:2] = step[:2].clip(max=common)
        return Prior(
            prior.orders + step, space.adapted(prior.local, observed.sum(axis=1), expected.sum(axis=1))
        )


class SmoothedPosterior(DetailedPosterior):
    """Of a detail whose prior is given. The noise's variance comes from the residuals."""

    def __init__(self, noise: Noise, broad: Broad, space: Space, prior: Prior) -> None:
        super().__init__(noise, broad, space, prior)
        squares = float(noise.weights @ (self.residuals**2).mean(axis=1))
        self.variance = max(squares / max(len(self.residuals) - self.dof, 1), constants.LEAST_NOISE)
        self.process = replace(self.process, root=0 * self.process.root, noise=self.variance**0.5)
