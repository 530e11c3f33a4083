import pickle

import numpy as np
import pandas as pd
import pytest
import shapely
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lagtri import LagRegressor, interpolate, meshing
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


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_scikit_learns_checks():
    results = check_estimator(LagRegressor(), on_fail=None, on_skip=None)
    assert len(results) > 45
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("dim", meshes.DIMS)
def test_a_full_mesh_beats_the_noise_in_every_dimension(dim):
    x, y = wave(1500, dim, noise=0.3)
    model = LagRegressor(100).fit(x, y)
    assert model.mesh_.n_nodes == 100
    assert np.std(model.predict(x) - np.sin(3 * x).sum(axis=1)) < 0.3 * (1 + dim // 4)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_much_smoothing_leaves_a_polynomial_below_the_order(order):
    x, y = wave(dim=1)
    model = LagRegressor(20, 1e8, order=order, refinement="count").fit(x, y)
    assert model.order_ == order
    assert_allclose(model.predict(x), np.polyval(np.polyfit(x[:, 0], y, order - 1), x[:, 0]), atol=0.02)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_the_papers_way_reaches_least_squares_on_algorithm_1(solver):
    x, y = wave(1000)
    options = {"n_nodes": 16, "refinement": "count"}
    state = torch.get_rng_state()
    trained = LagRegressor(**options, solver=solver, epochs=60, batch_size=100).fit(x, y)
    assert_array_equal(trained.mesh_.points, meshing.multiscale(x, 16).points)
    assert_allclose(trained.predict(x), LagRegressor(**options, smoothing=0).fit(x, y).predict(x), atol=0.02)
    assert len(trained.path_) == 60
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(ValueError, match="no standard errors"):
        trained.predict(x, return_std=True)


@pytest.mark.parametrize("options", [{}, {"order": 3}, {"smoothing": 100.0}])
def test_no_smoothing_crosses_a_gap_in_the_domain(options):
    domain = shapely.box(0, 0, 1, 1) - shapely.box(0.49, 0.1, 0.51, 1)
    x = np.random.default_rng(0).random((3000, 2))
    y = np.sign(x[:, 0] - 0.5) * (x[:, 1] - 0.1).clip(0) + np.random.default_rng(1).normal(0, 0.1, 3000)
    with pytest.warns(UserWarning, match="rows that lie outside the start"):
        model = LagRegressor(start=domain, **options).fit(x, y)
    assert_allclose(model.mesh_.volumes.sum(), domain.area)
    assert_allclose(model.predict([[0.485, 0.8], [0.515, 0.8]]), [-0.7, 0.7], atol=0.15)


def test_a_given_mesh_keeps_its_nodes_and_may_have_parts_without_data():
    start, (x, y) = meshing.grid(np.linspace(0, 2, 9), np.linspace(0, 1, 5)), wave()
    assert LagRegressor(45, start=start).fit(x, y).mesh_ is start
    assert_array_equal(LagRegressor(start=start).fit(x, y).mesh_.points[:45], start.points)
    broken = meshes.with_holes(2)
    x = meshes.points_on_faces(broken, 3, 15)[0]
    assert_allclose(LagRegressor(start=broken).fit(x, x[:, 0]).predict(x), x[:, 0], atol=0.1)


def test_the_path_ends_in_the_model():
    x = wave(2000)[0]
    model = LagRegressor().fit(x, np.tanh(40 * (np.linalg.norm(x - 0.5, axis=1) - 0.3)))
    assert np.diff([stage.mesh.n_nodes for stage in model.path_[:4]]).min() > 0
    assert model.path_[0].r2 < model.path_[-1].r2 < 1
    assert model.path_[-1].mesh is model.mesh_
    assert_array_equal(model.path_[-1].values, model.values_)


@pytest.mark.parametrize("dim", [1, 3, 7])
def test_slopes_torch_and_pickle_agree_with_predict(dim):
    x, y = wave(dim=dim)
    model = LagRegressor().fit(x, np.column_stack([y, -2 * y]))
    assert_allclose(model.to_torch(torch.float64)(torch.tensor(x)).detach(), model.predict(x), atol=1e-12)
    x = np.random.default_rng(1).uniform(-0.1, 1.1, (50, dim))
    steps = [(model.predict(x + h) - model.predict(x - h)) / 2e-7 for h in 1e-7 * np.eye(dim)]
    assert_allclose(model.predict_slope(x), np.stack(steps, axis=2), atol=1e-4)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(x, True), model.predict(x, True))


def test_units_and_the_order_of_the_rows_do_not_matter():
    x, y = wave()
    plain, moved = LagRegressor().fit(x, np.column_stack([y, y])).predict(x), x * [1e5, 1e-4] + [4e6, 0]
    both = LagRegressor().fit(moved[::-1], np.column_stack([y, 1e9 * y + 5e9])[::-1]).predict(moved)
    assert_allclose(both / [1, 1e9] - [0, 5], plain, atol=1e-3)


@pytest.mark.parametrize("target", [np.sin, np.abs])
def test_setting_a_choice_to_what_was_chosen_changes_little(target):
    x, fresh = np.random.default_rng(0).random((2, 1500, 2))
    y, truth = (
        np.random.default_rng(1).normal(target(5 * x.sum(axis=1) - 4), 0.1),
        target(5 * fresh.sum(axis=1) - 4),
    )
    model = LagRegressor().fit(x, y)
    assert_array_equal(LagRegressor(order=model.order_).fit(x, y).predict(fresh), model.predict(fresh))
    for options in ({"degree": model.degree_}, {"n_nodes": model.mesh_.n_nodes}, {"start": model.mesh_}):
        assert np.std(LagRegressor(**options).fit(x, y).predict(fresh) - truth) < 1.3 * np.std(
            model.predict(fresh) - truth
        )


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("options", [{}, {"smoothing": 0.1}, {"solver": "adam", "n_nodes": 9, "epochs": 150}])
def test_the_attributes_hold_the_fit(degree, options):
    x, y = wave()
    model = LagRegressor(degree=degree, **options).fit(x, y)
    assert (model.degree_, model.basis_.degree, model.basis_.mesh) == (degree, degree, model.mesh_)
    assert_allclose(interpolate(model.basis_, model.coefficients_, x), model.predict(x), atol=1e-12)
    assert_allclose(model.predict(model.mesh_.points), model.values_, atol=1e-9)
    assert np.std(model.predict(x) - np.sin(3 * x).sum(axis=1)) < 0.15


@pytest.mark.parametrize(
    "x",
    [[[1, 2]], [[1, 2], [3, 5]], [[1, 2]] * 9, [[t, 7] for t in range(50)], [[t, 2 * t] for t in range(50)]],
    ids=["one row", "two rows", "one place", "constant column", "collinear"],
)
def test_degenerate_data_fit(x):
    y = np.array(x)[:, 0] * 2.0
    assert_allclose(LagRegressor().fit(x, y).predict(x), y, atol=0.05 if len(x) != 2 else 0.3)


def error_of(x, y):
    fresh = np.random.default_rng(5).random((2000, 2))
    return np.sqrt(np.mean((LagRegressor().fit(x, y).predict(fresh) - np.sin(3 * fresh).sum(axis=1)) ** 2))


def test_repeated_rows_change_nothing():
    x, y = wave()
    assert error_of(x.repeat(5, axis=0), y.repeat(5)) == pytest.approx(error_of(x, y))


@pytest.mark.parametrize("decimals", [1, 9])
def test_nearly_repeated_rows_do_not_make_it_overfit(decimals):
    x, y = wave()
    y = y.round(decimals)
    copies = x.repeat(5, axis=0) + 1e-6 * np.random.default_rng(1).normal(size=(2000, 2))
    assert error_of(copies, y.repeat(5)) < 1.5 * error_of(x, y)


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


def test_rows_with_a_missing_input_are_left_out_of_a_mesh_that_is_set():
    x, y = wave()
    with pytest.warns(UserWarning, match="left out 1 of 401 rows"):
        model = LagRegressor(50).fit(np.vstack([x, [np.nan, 0]]), np.append(y, 1e9))
    assert_array_equal(model.predict(x), LagRegressor(50).fit(x, y).predict(x))


def test_targets_with_few_levels_are_not_taken_for_copies():
    rng = np.random.default_rng(0)
    x = rng.integers(10, size=(20_000, 1))
    odds = rng.uniform(0.1, 0.9, 10)
    model = LagRegressor().fit(x, rng.random(20_000) < odds[x[:, 0]])
    assert_allclose(model.predict(np.arange(10)[:, None]), odds, atol=0.04)


def test_levels_off_where_there_are_no_data():
    x = np.vstack([np.random.default_rng(0).random((3000, 2)) * 0.1, [[1, 1]]])
    y = np.sin(60 * x[:, 0]) * (x[:, 0] < 0.5)
    assert np.abs(LagRegressor().fit(x, y).values_).max() < 3


def test_works_in_scikit_learn():
    x, y = wave()
    frame = pd.DataFrame(x, columns=["a", "b"])
    model = GridSearchCV(LagRegressor(), {"n_nodes": [4, 50]}, cv=2).fit(frame, y).best_estimator_
    assert model.mesh_.n_nodes == 50
    assert make_pipeline(StandardScaler(), LagRegressor()).fit(frame, y).score(frame, y) > 0.95
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a"]])


@pytest.mark.parametrize(
    ("options", "x", "y", "cause"),
    [
        ({}, [[0], [np.inf]], [0, 1], "X is NaN or inf in row 1"),
        ({}, [[np.nan]], [0], "no value that is not NaN"),
        ({}, [[0], [1]], [0, np.nan], "y is NaN or inf in row 1"),
        ({}, [0, 1], [0, 1], "Reshape your data"),
        ({}, [[0], [1]], [0], "2 rows, but y has 1"),
        ({"n_nodes": 200}, np.eye(7), np.ones(7), "with X's 7 columns the fit is a sum"),
        ({"n_nodes": 200}, np.eye(7), np.ones(7), "tunes itself"),
        ({}, np.ones((2, 1001)), [0, 1], "too many columns"),
        ({"degree": 0}, [[0], [1]], [0, 1], "degree must be"),
        ({"degree": 1, "order": 3}, [[0], [1]], [0, 1], "order 3 needs degree 2"),
        ({"order": 4}, [[0], [1]], [0, 1], "order must be"),
        ({"start": shapely.box(5, 5, 6, 6)}, np.eye(2), [0, 1], "no row of X lies in the start"),
        ({"solver": "sgd", "learning_rate": 1e4}, [[0], [1]], [0, 1], "diverged"),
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
    with pytest.raises(ValueError, match="X has 3 features"):
        LagRegressor().fit(*wave()).predict([[0, 1, 2]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"smoothing": 1.0}])
def test_no_queries_and_very_far_ones(options):
    model, none, far = LagRegressor(**options).fit(*wave()), np.empty((0, 2)), [[1e300, 0], [0, -1e300]]
    calls = model.predict, model.predict_slope, model.sample_y, lambda x: model.predict_interval(x)[0]
    assert [call(none).shape for call in calls] == [(0,), (0, 2), (0, 1), (0,)]
    assert all(np.isfinite(call(far)).all() for call in calls)
