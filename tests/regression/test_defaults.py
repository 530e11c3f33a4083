import warnings

import numpy as np
import pandas as pd
import pytest

from lagtri import LagRegressor
from lagtri.meshing.duplicates import held_out_fifth


def wave(x):
    return np.sin(4 * x[:, 0]) + x[:, 1]


def test_near_copies_neither_overfit_nor_leak():
    rng = np.random.default_rng(0)
    sites, new = rng.random((2, 500, 2))
    x, y = rng.normal(sites.repeat(4, axis=0), 1e-3), rng.normal(wave(sites), 0.3).repeat(4)
    assert np.std(LagRegressor().fit(x, y).predict(new) - wave(new)) < 0.08
    assert np.isin(held_out_fifth(x, y[:, None], 0).reshape(-1, 4).sum(axis=1), [0, 4]).mean() > 0.95


@pytest.mark.parametrize("dim", [1, 2])
def test_rounded_targets_in_a_cluster_are_no_copies(dim):
    rng = np.random.default_rng(0)
    x = np.vstack([rng.random((1000, dim)), [9999] * dim])
    y = rng.normal(truth := np.sin(12 * x[:, 0]), 0.05).round(2)
    assert np.std(LagRegressor().fit(x, y).predict(x) - truth) < 0.02


def test_the_interval_holds_a_line_beyond_the_data():
    rng = np.random.default_rng(0)
    x, far = rng.uniform(0, 10, (500, 1)), np.array([[5], [11], [20], [-1000]])
    mean, std = LagRegressor().fit(x, rng.normal(2 * x[:, 0])).predict(far, return_std=True)
    assert (np.abs(mean - 2 * far[:, 0]) < 3 * std).all()
    assert std[0] < 0.2


def test_five_columns_that_interact_get_a_mesh():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (3000, 5))
    y = rng.normal(x[:, 0] * x[:, 1], 0.05)
    assert LagRegressor().fit(x[:2400], y[:2400]).score(x[2400:], y[2400:]) > 0.9


def test_dates_are_refused():
    with pytest.raises(TypeError, match="dates or durations"):
        LagRegressor().fit(pd.DataFrame({"t": pd.date_range("2020", periods=50)}), np.arange(50))


def test_codes_for_missing_values_are_named_but_peaks_are_not():
    x = np.random.default_rng(0).random((1000, 2))
    with pytest.warns(UserWarning, match="3 targets, such as -999"):
        LagRegressor(9).fit(x, np.where(np.arange(1000) < 3, -999, wave(x)))
    with warnings.catch_warnings(action="error"):
        for sharpness in (300, 3000, 30_000):
            LagRegressor(9).fit(x, np.exp(-sharpness * ((x - 0.5) ** 2).sum(axis=1)))
