"""The parts of a sum of terms, against dense linear algebra and scikit-learn's linear models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge

from lagtri.regression.gam.axis import Axis
from lagtri.regression.gam.design import Design
from lagtri.regression.gam.laplace import Laplace
from lagtri.regression.gam.likelihoods import Gaussian, Multinomial, Tweedie, contrasts
from lagtri.regression.gam.rows import Rows, State, row_weights
from lagtri.regression.gam.space import space_for

ROWS = 300


def design_and_matrix(seed):
    """Narrow and wide terms on numbers and categories."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=ROWS), rng.exponential(size=ROWS), rng.integers(4, size=ROWS)])
    weights = rng.uniform(0.5, 2, ROWS)
    axes = [Axis(column, weights, j == 2) for j, column in enumerate(x.T)]
    sizes = {(0,): 30, (2,): 3, (0, 1): 40, (1, 2): 8, (0, 1, 2): 30}
    spaces = [space_for(columns, axes, x, weights, count) for columns, count in sizes.items()]
    columns = [np.ones((ROWS, 1)), *(space.design.toarray() @ space.functions for space in spaces)]
    return Design(spaces), np.hstack(columns), weights


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_the_design_acts_as_its_matrix(seed):
    design, matrix, weights = design_and_matrix(seed)
    coefficients = np.random.default_rng(seed).normal(size=(design.width, 2))
    assert_allclose(design.times(coefficients), matrix @ coefficients, atol=1e-9)
    assert_allclose(design.transposed_times(matrix[:, :3]), matrix.T @ matrix[:, :3], atol=1e-8)
    assert_allclose(design.gram(weights), matrix.T * weights @ matrix, atol=2e-3)
    for space in design.spaces:
        products = space.modes.T * space.shares @ space.modes
        assert_allclose(products, np.eye(len(products)), atol=1e-6)


def converged(design, likelihood, weights, variance):
    rows, variances = Rows(likelihood, weights, None), np.full(design.width, variance)
    state, start = State(np.tile(likelihood.start(weights), (ROWS, 1)), 1.0, np.ones(ROWS)), None
    for _ in range(8):
        fit = Laplace(design, design.gram(row_weights(rows, state)), rows, state, variances, start)
        state, start = state._replace(predictor=fit.predictor), fit.coefficients
    return fit


@pytest.mark.parametrize("kind", ["normal", "poisson", "gamma", "classes"])
def test_the_mode_is_that_of_a_ridge_regression(kind):
    design, matrix, weights = design_and_matrix(0)
    rng, variance = np.random.default_rng(0), 0.05
    y = rng.poisson(np.exp(matrix[:, 1] / 2)) + (kind == "gamma") * rng.random(ROWS)
    options = {"fit_intercept": False, "tol": 1e-10, "max_iter": 10_000}
    alpha, labels = 1 / (variance * weights.sum()), y.clip(max=2).astype(int)
    likelihood, oracle = {
        "normal": (Gaussian(y[:, None]), Ridge(1 / variance, **options)),
        "poisson": (Tweedie(y[:, None], 1), PoissonRegressor(alpha=alpha, **options)),
        "gamma": (Tweedie(y[:, None], 2), GammaRegressor(alpha=alpha, **options)),
        "classes": (Multinomial(np.eye(3)[labels]), LogisticRegression(alpha=2 / variance, **options)),
    }[kind]
    found = converged(design, likelihood, weights, variance).coefficients
    expected = oracle.fit(matrix, labels if kind == "classes" else y, weights).coef_
    assert_allclose(found @ contrasts(3) if kind == "classes" else found[:, 0], expected.T, atol=2e-3)


def test_left_out_rows_equal_fits_without_them():
    design, matrix, weights = design_and_matrix(0)
    y = np.random.default_rng(0).normal(size=(ROWS, 1))
    found = converged(design, Gaussian(y), weights, 0.1).left_out(np.arange(5))
    for row in range(5):
        ridge = Ridge(10, fit_intercept=False).fit(matrix, y[:, 0], weights * (np.arange(ROWS) != row))
        assert found[row, 0] == pytest.approx(ridge.predict(matrix)[row], abs=2e-3)
