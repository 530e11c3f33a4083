import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV

from lagtri import LagRegressor, datasets
from lagtri.regression.penalty import bending
from tests.support import meshes, oracle


def wave(count=400, dim=2, noise=0.05):
    rng = np.random.default_rng(0)
    x = rng.random((count, dim))
    return x, np.sin(3 * x).sum(axis=1) + noise * rng.normal(size=count)


def test_without_smoothing_it_is_weighted_least_squares_on_equation_5():
    x, y = wave()
    weights = np.random.default_rng(1).uniform(0.1, 2, len(x))
    model = LagRegressor(20, smoothing=0).fit(x, y, weights)
    basis = oracle.equation_5(model.mesh_.points, model.mesh_.simplices, x)
    expected = np.linalg.lstsq(basis * weights[:, None] ** 0.5, y * weights**0.5)[0]
    assert_allclose(model.values_, expected, atol=1e-6)
    assert_allclose(model.predict(x), basis @ expected, atol=1e-6)


def test_with_much_smoothing_it_is_a_plane():
    x, y = wave()
    design = np.column_stack([x, np.ones(len(x))])
    assert_allclose(
        LagRegressor(30, 1e8).fit(x, y).predict(x), design @ np.linalg.lstsq(design, y)[0], atol=1e-3
    )


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_bending_is_free_for_linear_functions_only(dim):
    spectrum = np.linalg.eigvalsh(bending(meshes.clustered(dim), np.ones(dim)).toarray())
    assert (spectrum < 1e-13 * spectrum.max()).sum() == dim + 1


@pytest.mark.parametrize("name", datasets.NAMES)
def test_nears_the_noise_ceiling_on_the_papers_sets(name):
    data = datasets.paper(name)
    score = LagRegressor().fit(data.x_train, data.y_train).score(data.x_test, data.y_test)
    assert score > r2_score(data.y_test, data.mean(data.x_test)) - 0.003


@pytest.mark.parametrize("dim", meshes.DIMS)
def test_beats_the_noise_in_every_dimension(dim):
    x, y = wave(1500, dim, noise=0.3)
    assert np.std(LagRegressor(100).fit(x, y).predict(x) - np.sin(3 * x).sum(axis=1)) < 0.3 * (1 + dim // 4)


def test_units_and_extra_outputs_do_not_matter():
    x, y = wave()
    moved = x * [1e5, 1e-4] + [4e6, 0]
    both = LagRegressor().fit(moved, np.column_stack([y, 1e9 * y + 5e9])).predict(moved)
    assert_allclose(
        both / [1, 1e9] - [0, 5], np.tile(LagRegressor().fit(x, y).predict(x), (2, 1)).T, atol=1e-4
    )


@pytest.mark.parametrize(
    "x",
    [[[1, 2]], [[1, 2], [3, 5]], [[1, 2]] * 9, [[t, 7] for t in range(50)], [[t, 2 * t] for t in range(50)]],
    ids=["one row", "two rows", "one place", "constant column", "collinear"],
)
def test_degenerate_data_fit(x):
    y = np.array(x)[:, 0] * 2.0
    assert_allclose(LagRegressor().fit(x, y).predict(x), y, atol=0.05)


def error_of(x, y):
    fresh = np.random.default_rng(5).random((2000, 2))
    return np.sqrt(np.mean((LagRegressor().fit(x, y).predict(fresh) - np.sin(3 * fresh).sum(axis=1)) ** 2))


def test_repeated_rows_change_nothing():
    x, y = wave()
    assert error_of(x.repeat(5, axis=0), y.repeat(5)) == pytest.approx(error_of(x, y))


def test_nearly_repeated_rows_do_not_make_it_overfit():
    x, y = wave()
    copies = x.repeat(5, axis=0) + 1e-6 * np.random.default_rng(1).normal(size=(2000, 2))
    assert error_of(copies, y.repeat(5)) < 0.05  # the noise


@pytest.mark.parametrize("outlier", [10, -999, 1e6])
def test_one_far_input_does_not_cost_its_axis(outlier):
    x, y = wave(2000)
    assert error_of(np.vstack([x, [outlier, 0.5]]), np.append(y, 1)) < 2 * error_of(x, y)


def test_extreme_units_and_missing_inputs():
    x, y = wave()
    model = LagRegressor().fit(X=x * 1e-60, y=y, sample_weight=np.full(len(y), 1e308))
    assert model.score(x * 1e-60, y) > 0.9
    assert np.isnan(model.predict(pd.DataFrame([[0, None], [0, 0]], dtype="Float64"))).tolist() == [
        True,
        False,
    ]


def test_levels_off_where_there_are_no_data():
    x = np.vstack([np.random.default_rng(0).random((3000, 2)) * 0.1, [[1, 1]]])
    y = np.sin(60 * x[:, 0]) * (x[:, 0] < 0.5)
    assert np.abs(LagRegressor().fit(x, y).values_).max() < 3


def test_works_in_scikit_learn_and_torch():
    x, y = wave()
    frame = pd.DataFrame(x, columns=["a", "b"])
    model = GridSearchCV(LagRegressor(), {"n_nodes": [4, 50]}, cv=2).fit(frame, y).best_estimator_
    assert model.mesh_.n_nodes == 50
    assert_allclose(model.to_torch()(torch.tensor(x)).detach()[:, 0], model.predict(frame), atol=1e-6)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a"]])


@pytest.mark.parametrize(
    ("options", "x", "y", "cause"),
    [
        ({}, [[0], [np.nan]], [0, 1], "X has a coordinate that is non-finite in row 1"),
        ({}, [[0], [1]], [0, np.inf], "y is non-finite in row 1"),
        ({}, [[0], [1]], [0], "2 rows, but y has 1"),
        ({}, np.eye(7), np.ones(7), "7 dimensions"),
        ({"n_nodes": 3}, np.eye(2), [0, 1], "too few nodes"),
        ({"n_nodes": 10**6}, np.eye(3), [0, 1, 2], "too many nodes"),
        ({"smoothing": -1}, [[0], [1]], [0, 1], "smoothing must be"),
    ],
)
def test_bad_input_is_named(options, x, y, cause):
    with pytest.raises(ValueError, match=cause):
        LagRegressor(**options).fit(x, y)


def test_predict_checks_its_input():
    with pytest.raises(NotFittedError):
        LagRegressor().predict([[0]])
    with pytest.raises(ValueError, match=r"shape \[q, 2\]"):
        LagRegressor().fit(*wave()).predict([[0, 1, 2]])
