"""Each term's algebra, against dense Gaussian formulas."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from lagtri import Basis, meshing
from lagtri.regression.axes import axes_of
from lagtri.regression.broad import features_at, hyperprior, hyperprior_terms
from lagtri.regression.chart import linear_chart
from lagtri.regression.cholesky import Factor
from lagtri.regression.covariance import Covariance
from lagtri.regression.detail import Prior, Space
from lagtri.regression.kriging import Shape, krige
from lagtri.regression.noise import first_noise
from lagtri.regression.partition import farthest_first, halving_order
from lagtri.regression.penalty import penalties
from lagtri.regression.posterior import Broad, DetailedPosterior, Posterior
from lagtri.regression.sites import sites_of
from lagtri.regression.texture import Whitening, earlier_neighbours, first_texture


def problem(dim, rows=50, seed=0):
    """With a skewed first input, so that it is warped."""
    rng = np.random.default_rng(seed)
    x = rng.random((rows, dim)) ** [5, 1, 1][:dim]
    y = rng.normal(np.sin(3 * x.sum(axis=1)), 0.1)[:, None]
    noise = first_noise(sites_of(x, y, rng.uniform(1, 2, rows), False), False, has_tails=False)
    axes = axes_of(noise.sites.x)
    means = hyperprior(axes, True)[0]
    return noise, Covariance(axes, rng.normal(means, 0.3), True)


def exact(noise, covariance, steps=0):
    return Broad(*features_at(covariance, noise.sites.x, len(noise.sites.x)), [[covariance]], steps)


def dense_cost(noise, covariance, more=0):
    x, y = noise.sites.x, noise.sites.y[:, 0]
    total = covariance.between(x, x) + covariance.noise * (np.diag(1 / noise.weights) + more)
    return (
        -2 * multivariate_normal.logpdf(y, cov=total)
        - len(y) * np.log(2 * np.pi)
        + hyperprior_terms(covariance)[0]
    )


def dense_form(terms, size):
    total = np.zeros((size, size))
    for squares, weights in terms:
        rows = np.zeros((*weights.shape, size))
        np.add.at(rows, (*np.indices(squares.rows.shape)[:2], squares.nodes[:, None]), squares.rows)
        total += rows.reshape(-1, size).T * weights.ravel() @ rows.reshape(-1, size)
    return total


def test_the_covariance_is_the_stated_sum():
    noise, covariance = problem(2)
    x, at, values = noise.sites.x, covariance.at, np.exp(covariance.parameters)
    warped = covariance.axes.warped(x, covariance.parameters[at.warps])[0].T
    distances, standard = cdist(*[warped @ covariance.metric.T] * 2), (x - x.mean(axis=0)) / x.std(axis=0)
    rough = 3**0.5 * values[at.roughness] * distances
    expected = 4 + standard * values[at.slopes] @ standard.T
    expected += np.tensordot(
        values[at.variances], [(1 + distances**2 / 16) ** -8, (1 + rough) * np.exp(-rough)], 1
    )
    for column, variance, rate in zip(warped.T, values[at.curves], values[at.curve_rates], strict=True):
        expected += variance * (1 + (rate * np.subtract.outer(column, column)) ** 2 / 16) ** -8
    assert_allclose(covariance.between(x, x), expected, rtol=1e-12)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_broad_field_is_a_gaussian_process_at_its_best_parameters(dim):
    noise, start = problem(dim)
    covariance = Posterior(noise, exact(noise, start, 60)).covariance
    posterior, x = Posterior(noise, exact(noise, covariance)), noise.sites.x
    assert posterior.cost == pytest.approx(cost := dense_cost(noise, covariance), abs=1e-4)
    for step in 0.3 * np.vstack([np.eye(len(start.parameters)), -np.eye(len(start.parameters))]):
        assert dense_cost(noise, covariance._replace(parameters=covariance.parameters + step)) > cost - 0.25

    new = np.random.default_rng(1).uniform(0, 1.5, (20, dim))
    across = covariance.between(new, x)
    gains = np.linalg.solve(covariance.between(x, x) + np.diag(covariance.noise / noise.weights), across.T).T
    assert_allclose(posterior.process.mean(new), gains @ noise.sites.y, atol=1e-5)
    assert_allclose(
        posterior.process.variances(new), covariance.variances(new) - (gains * across).sum(axis=1), atol=1e-6
    )


def space_for(x, degree, n_nodes):
    mesh = meshing.multiscale(x, n_nodes)
    return Space(mesh, degree, linear_chart(mesh.bounds, np.ones(mesh.dim)), x, degree + 1)


@pytest.mark.parametrize(("dim", "degree", "n_nodes"), [(1, 2, 150), (2, 1, 400), (2, 2, 100), (3, 2, 50)])
def test_the_sparse_factor_equals_a_dense_one(dim, degree, n_nodes):
    rng = np.random.default_rng(0)
    space = space_for(rng.random((1000, dim)), degree, n_nodes)
    terms = [
        *space.weighted(Prior(np.array([0, -3, -12, -22]), rng.normal(size=n_nodes))),
        (space.rows, rng.random((1000, 1))),
    ]
    factor, matrix = Factor(space.dissection, terms), dense_form(terms, size := space.basis.n_nodes)
    assert len(factor.panels) > 3
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-5)
    assert_allclose(factor.backward(factor.forward(matrix)), np.eye(size), atol=1e-5)


@pytest.mark.parametrize("dim", [1, 2])
def test_the_detail_and_the_broad_field_are_one_gaussian_process(dim):
    noise, covariance = problem(dim, 80)
    space, x = space_for(noise.sites.x, 2, 12), noise.sites.x
    prior = Prior(np.array([0, -4, -12, -26]), np.zeros(12))
    posterior, basis = (
        DetailedPosterior(noise, exact(noise, covariance), space, prior),
        space.design.toarray(),
    )
    own = basis @ np.linalg.solve(dense_form(space.weighted(prior), basis.shape[1]), basis.T)
    signal = covariance.between(x, x) + covariance.noise * own
    gains = np.linalg.solve(signal + np.diag(covariance.noise / noise.weights), signal).T
    assert_allclose(posterior.process.mean(x), gains @ noise.sites.y, atol=1e-4)
    assert_allclose(posterior.process.variances(x), np.diag(signal - gains @ signal), rtol=0.35)
    # The rest of its cost is the price of its own parameters, which is small for an even prior.
    assert 0 < posterior.cost - dense_cost(noise, covariance, own) < 25
    # The detail's share comes from a few draws.
    assert posterior.dof == pytest.approx(np.trace(gains), abs=2 * np.trace(gains) ** 0.5)


@pytest.mark.parametrize(("dim", "degree"), list(itertools.product([1, 2, 3], [1, 2])))
def test_a_penalty_spares_the_polynomials_below_its_order(dim, degree):
    basis = Basis(
        meshing.multiscale(np.random.default_rng(0).random((2000, dim)) ** 1.5, 30 * dim**2), degree
    )
    parts, line = penalties(basis, basis.mesh.points, degree + 1), basis.points @ np.linspace(1, 2, dim) + 1
    for order in range(1, degree + 2):
        costs = [
            sum(squares.of(line[:, None] ** power)[:, orders == order].sum() for squares, orders in parts)
            for power in range(order + 1)
        ]
        assert max(costs[:-1]) < 1e-9 * costs[-1]


def test_the_penalties_of_a_quadratic_are_its_integrals():
    basis = Basis(meshing.grid(*[np.linspace(0, 1, 20)] * 2), 2)
    (squares, orders), _ = penalties(basis, basis.mesh.points, 2)
    costs = squares.of(basis.points.prod(axis=1, keepdims=True)).sum(axis=0)
    assert_allclose(np.bincount(orders, costs), [1 / 9, 2 / 3, 2], rtol=0.01)


def texture_covariance(shape, distances):
    return shape.smooth * (1 + distances) * np.exp(-distances) + shape.rough * np.exp(-shape.rate * distances)


@given(dim=st.integers(1, 4), count=st.integers(1, 20), seed=st.integers(0, 1000))
def test_kriging_equals_a_dense_solve(dim, count, seed):
    rng, shape = np.random.default_rng(seed), Shape(2.0, 0.5, 0.3)
    points, queries, noises = rng.normal(size=(30, dim)), rng.normal(size=(40, dim)), rng.random(30)
    near = np.array([rng.permutation(31)[:count] - 1 for _ in queries])
    for query, own, weights, variance in zip(
        queries, near, *krige(shape, points, noises, queries, near), strict=True
    ):
        used = own[own >= 0]
        across = texture_covariance(shape, np.linalg.norm(points[used] - query, axis=1))
        expected = np.linalg.solve(
            texture_covariance(shape, cdist(points[used], points[used])) + np.diag(noises[used]), across
        )
        assert_allclose(weights[own >= 0], expected, atol=1e-6)
        assert variance == pytest.approx(2.5 - expected @ across, abs=1e-6)


def test_whitening_is_exact_if_every_earlier_site_is_a_neighbour():
    rng = np.random.default_rng(0)
    x, weights = rng.random((17, 2)), rng.uniform(1, 2, 17)
    texture = first_texture(x, np.ones(2))
    total = texture_covariance(texture.shape, cdist(*[x @ texture.metric] * 2)) + np.diag(
        texture.noise / weights
    )
    whitening = Whitening(texture, x, weights)
    assert_allclose(whitening(whitening(total).T), np.eye(17), atol=1e-7)
    assert_allclose(
        whitening.leverages, 1 - np.diag(np.linalg.inv(total)) * texture.noise / weights, atol=1e-7
    )


@given(dim=st.integers(1, 3), count=st.integers(8, 300), seed=st.integers(0, 1000))
def test_orders_of_points(dim, count, seed):
    x = np.random.default_rng(seed).random((count, dim)).round(1 + seed % 9)
    order, axis = halving_order(x, 3), np.ptp(x, axis=0).argmax()
    assert sorted(order) == list(range(count))
    assert x[order[: count // 2], axis].max() <= x[order[count // 2 :], axis].min()
    chosen, reach = farthest_first(x.T, 5)
    assert reach == pytest.approx(cdist(x, x[chosen]).min(axis=1).max())
    nearest = earlier_neighbours(x, np.arange(1, count), 16)[:, 0]
    expected = [cdist(x[[row]], x[:row]).min() for row in range(1, count)]
    assert_allclose(np.linalg.norm(x[1:] - x[nearest], axis=1), expected)
