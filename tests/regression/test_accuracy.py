"""What the default fit achieves, against true functions and simple peers."""

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.cbook import get_sample_data
from scipy.interpolate import RBFInterpolator
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor

import lagtri
from lagtri import LagRegressor, datasets


def noisy(mean, dim, rows, noise, seed=0):
    rng = np.random.default_rng(seed)
    x, fresh = rng.random((rows, dim)), rng.random((5000, dim))
    return x, rng.normal(mean(x), noise(x) if callable(noise) else noise), fresh


def error(model, mean, fresh):
    return np.mean((model.predict(fresh) - mean(fresh)) ** 2)


def hills(x):
    return np.sin(4 * x + 1).prod(axis=1)


def slopes(x):
    return np.sin(3 * x[:, 0]) + (x**2).sum(axis=1)


def peak(x):
    return np.exp(-((x - 0.4) ** 2).sum(axis=1) / (0.03 * x.shape[1]) ** 2)


@pytest.mark.parametrize("name", datasets.NAMES)
def test_nears_the_noise_ceiling_on_the_papers_sets(name):
    data = datasets.paper(name)
    score = LagRegressor().fit(data.x_train, data.y_train).score(data.x_test, data.y_test)
    assert score > r2_score(data.y_test, data.mean(data.x_test)) - 0.003


@pytest.mark.parametrize("mean", [hills, peak])
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_halves_the_error_of_the_best_neighbours(dim, mean):
    x, y, fresh = noisy(mean, dim, 4000, 0.05)
    peers = [error(KNeighborsRegressor(k).fit(x, y), mean, fresh) for k in (3, 10, 30, 100)]
    assert error(LagRegressor().fit(x, y), mean, fresh) < min(peers) / 2


def test_nodes_gather_at_a_peak():
    model = LagRegressor().fit(*noisy(peak, 2, 4000, 0.05)[:2])
    assert (np.linalg.norm(model.mesh_.points - 0.4, axis=1) < 0.15).mean() > 0.25  # on 7% of the area


@pytest.mark.parametrize(("dim", "rows"), [(1, 40), (2, 300), (3, 400)])
def test_without_noise_it_halves_the_error_of_a_thin_plate_spline(dim, rows):
    x, y, fresh = noisy(hills, dim, rows, 0)
    theirs = np.mean((RBFInterpolator(x, y)(fresh) - hills(fresh)) ** 2)
    assert error(LagRegressor().fit(x, y), hills, fresh) < theirs / 4


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_few_rows_fit_as_well_as_by_a_gaussian_process(dim):
    errors = []
    for seed in range(4):
        x, y, fresh = noisy(slopes, dim, 12 * dim + 8, 0.2, seed)
        process = GaussianProcessRegressor(
            1.0 * Matern(np.ones(dim), nu=2.5) + WhiteKernel(0.1), normalize_y=True
        )
        errors.append([error(model.fit(x, y), slopes, fresh) for model in (LagRegressor(), process)])
    assert np.divide(*np.sum(errors, axis=0)) < 1.25


def test_a_terrain_fits_better_than_by_a_local_thin_plate_spline():
    heights = get_sample_data("jacksboro_fault_dem.npz")["elevation"][:120, :120].astype(float)
    pixels = np.random.default_rng(0).permutation(np.argwhere(heights))
    x, fresh = pixels[:1500], pixels[1500:]
    model = LagRegressor().fit(x, heights[*x.T])
    theirs = RBFInterpolator(x, heights[*x.T], neighbors=50)(fresh)
    assert np.std(model.predict(fresh) - heights[*fresh.T]) < np.std(theirs - heights[*fresh.T])
    low, high = model.predict_interval(fresh)
    assert 0.9 < np.mean((low < heights[*fresh.T]) & (heights[*fresh.T] < high)) < 0.98
    assert model.term_dof_["texture"] > 500


def test_pure_noise_gives_a_flat_fit():
    x, y, fresh = noisy(lambda x: 0 * x[:, 0], 2, 2000, 1)
    assert np.std(LagRegressor().fit(x, y).predict(fresh)) < 0.08


def test_the_robust_loss_shrugs_off_outliers_and_costs_little_without():
    x, y, fresh = noisy(hills, 2, 2000, 0.1)
    plain = error(LagRegressor().fit(x, y), hills, fresh)
    assert error(LagRegressor(loss="huber").fit(x, y), hills, fresh) < 1.3 * plain
    y[::25] += np.random.default_rng(1).choice([-30, 1e4], 80)
    assert error(LagRegressor(loss="huber").fit(x, y), hills, fresh) < 2 * plain


def test_a_few_conflicting_rows_throw_no_node_far_off():
    x, y, _ = noisy(peak, 2, 3000, 0.001)
    x, y = np.vstack([x, x[:30] + 1e-3]), np.append(y, y[:30] + 1)
    assert np.abs(LagRegressor().fit(x, y).values_).max() < 2.5


def test_waves_much_shorter_than_the_first_cells_are_found():
    hours = np.arange(2160.0)[:, None]
    y = np.sin(2 * np.pi * hours[:, 0] / 24)
    noisy_y = np.random.default_rng(0).normal(y, 0.2)
    for n_nodes in (None, 1000):
        assert np.std(LagRegressor(n_nodes).fit(hours, noisy_y).predict(hours) - y) < 0.13


@pytest.mark.parametrize(("draw", "shape"), [("standard_cauchy", np.tanh), ("lognormal", np.log)])
def test_long_tails_of_the_inputs(draw, shape):
    rng = np.random.default_rng(0)
    x, fresh = getattr(rng, draw)(size=(2, 1500, 3)) ** (1 + (draw == "lognormal"))
    model = LagRegressor().fit(x, rng.normal(shape(x).sum(axis=1), 0.2))
    assert np.median(np.abs(model.predict(fresh) - shape(fresh).sum(axis=1))) < 0.1


def test_a_domain_much_larger_than_the_data():
    x, y, fresh = noisy(hills, 2, 1000, 0.1)
    assert error(LagRegressor(start=shapely.box(-50, -50, 50, 50)).fit(x, y), hills, fresh) < 0.05**2


def test_a_few_useful_columns_among_hundreds():
    rng = np.random.default_rng(0)
    x, fresh = rng.normal(size=(2, 300, 300))
    model = LagRegressor(additive=True).fit(x, 2 * x[:, 0] + x[:, 2] + rng.normal(size=300))
    assert error(model, lambda x: 2 * x[:, 0] + x[:, 2], fresh) < 0.25


def test_the_robust_loss_keeps_rare_but_real_effects():
    rng = np.random.default_rng(0)
    x = rng.random((1000, 6)) < 0.05
    y = rng.normal(5 * x[:, 0], 0.1)
    y[::50] += 100
    assert error(LagRegressor(loss="huber", additive=True).fit(x, y), lambda x: 5 * x[:, 0], x) < 0.05**2


def split(shared_data, name, target):
    table = pd.read_csv(shared_data / f"data/{name}.csv.xz")[:24_000]
    return train_test_split(table[["longitude", "latitude"]], table[target], test_size=0.2, random_state=0)


def test_baja_is_no_worse_than_linear_interpolation(shared_data):
    x, fresh, y, truth = split(shared_data, "baja-bathymetry", "bathymetry_m")
    linear = lagtri.griddata(x.to_numpy(), y.to_numpy(), fresh.to_numpy())
    fitted, inside = LagRegressor().fit(x, y).predict(fresh), np.isfinite(linear)
    assert root_mean_squared_error(truth[inside], fitted[inside]) < root_mean_squared_error(
        truth[inside], linear[inside]
    )


def test_california_beats_extra_trees(shared_data):
    x, fresh, y, truth = split(shared_data, "california-housing", "median_house_value")
    ours, *theirs = (
        root_mean_squared_error(truth, model.fit(x, y).predict(fresh))
        for model in (
            LagRegressor(),
            *(ExtraTreesRegressor(50, min_samples_leaf=k, random_state=0) for k in (1, 2)),
        )
    )
    assert ours < min(theirs)


@pytest.mark.parametrize(
    ("dim", "width", "noise"), [(1, 6e-4, 0), (1, 2e-3, 0), (2, 0.04, 0), (2, 0.025, 0.05)]
)
def test_a_narrow_peak_with_little_noise(dim, width, noise):
    rng = np.random.default_rng(1)
    x = rng.random((55_000, dim))
    y = 10 * np.exp(-((x - 0.5) ** 2).sum(axis=1) / width**2)
    model = LagRegressor().fit(x[:5000], rng.normal(y[:5000], noise))
    assert model.score(x[5000:], y[5000:]) > 0.95
