import re
import warnings

import numpy as np
import pandas as pd
import pytest

from lagtri import LagRegressor, load
from lagtri.regression.holdout import held_out_fifth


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


DAYS = pd.date_range("2020-02-01", periods=200, unit="s")
SPELLINGS = {
    "nanoseconds": lambda days: pd.DataFrame({"t": days.as_unit("ns")}),
    "zoned": lambda days: pd.DataFrame({"t": days.tz_localize("UTC").tz_convert("Asia/Tokyo")}),
    "objects": lambda days: pd.DataFrame({"t": days.date}),
    "periods": lambda days: pd.DataFrame({"t": days.to_period("D")}),
    "arrow": lambda days: pd.DataFrame({"t": days.date}, dtype="date32[pyarrow]"),
    "array": lambda days: days.to_numpy("datetime64[D]")[:, None],
    "category": lambda days: pd.DataFrame({"t": days}).astype("category"),
    "list": lambda days: [[day] for day in days],
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_dates_in_any_unit_give_one_prediction(spell, tmp_path):
    y = np.sin(np.arange(200) / 20)
    LagRegressor().fit(pd.DataFrame({"t": DAYS}), y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    np.testing.assert_allclose(model.predict(spell(DAYS)), y, atol=1e-3)
    assert model.predict_slope(spell(DAYS[:5])).mean() == pytest.approx(1 / 20, rel=0.05)


def test_dates_and_numbers_do_not_stand_in_for_each_other():
    x = pd.DataFrame({"t": DAYS, "age": DAYS[::-1] - DAYS[0], "z": np.arange(200.0) % 7})
    model = LagRegressor().fit(x, x["z"])
    assert model.time_columns_ == {0: "date", 1: "duration"}
    assert np.isnan(model.predict(x.assign(t=pd.NaT))).all()
    with pytest.raises(ValueError, match="column 't' holds numbers, but in the fit it held dates"):
        model.predict(x.assign(t=DAYS.astype("int64")))
    with pytest.raises(TypeError, match="y holds dates"):
        LagRegressor().fit(x[["z"]], x["t"])


@pytest.mark.parametrize("code", [-999, -9999.0, 99999, -32768, 1e20, -999.25])
@pytest.mark.parametrize("count", [1, 300])
def test_codes_for_missing_values_are_left_out_and_named(code, count):
    x = np.random.default_rng(0).random((1000, 2))
    with pytest.warns(
        UserWarning, match=re.escape(f"left out {count} of 1,000 rows whose target is {code:g}")
    ):
        model = LagRegressor(9, 0.1).fit(x, np.where(np.arange(1000) < count, code, wave(x)))
    assert model.score(x, wave(x)) > 0.9


def test_peaks_depths_and_two_levels_are_no_codes():
    x = np.random.default_rng(0).random((1000, 2))
    peak = np.exp(-3000 * ((x - 0.5) ** 2).sum(axis=1))
    plateau = np.where(x[:, 0] > 0.4, 99, 20 * x[:, 1])
    with warnings.catch_warnings(action="error"):
        for y in (
            999 * peak / peak.max(),
            (-2000 * x[:, 0]).round().clip(-999),
            99.0 * (x[:, 0] > 0.5),
            plateau,
            1e21 / x[:, 0] ** 2,
        ):
            assert LagRegressor(9, 0.1).fit(x, y).n_sites_ == 1000


@pytest.mark.parametrize("seed", range(3))
def test_readings_at_one_site_are_one_observation(seed):
    rng = np.random.default_rng(seed)
    sites, new = rng.random((2, 120, 2))
    counts = rng.integers(2, 15, 120)
    x, y = sites.repeat(counts, axis=0), rng.normal(rng.normal(wave(sites), 0.2).repeat(counts), 0.03)
    model = LagRegressor().fit(x, y)
    assert np.std(model.predict(new) - wave(new)) < 0.1
    assert (model.n_sites_, model.site_noise_) == (120, pytest.approx(0.2, rel=0.25))
    held_out = held_out_fifth(x, y[:, None], seed)
    assert not set(x[held_out, 0]) & set(x[~held_out, 0])


@pytest.mark.parametrize(("rows", "period"), [(700, 7), (1500, 5.3), (3000, 24)])
def test_fast_cycles_are_found(rows, period):
    x = np.arange(float(rows))[:, None]
    truth = np.sin(2 * np.pi * x[:, 0] / period) + x[:, 0] / rows
    assert np.std(LagRegressor().fit(x, np.random.default_rng(0).normal(truth, 0.1)).predict(x) - truth) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_and_blunders_do_not_bend_it(seed):
    rng = np.random.default_rng(seed)
    x, new = rng.random((2, 1500, 2))
    y = wave(x) + 0.1 * rng.standard_t(2, 1500)
    y[0] = 12345
    model = LagRegressor().fit(x, y)
    assert np.abs(model.predict(new) - wave(new)).max() < 0.15
    assert 1 <= model.n_outliers_ < 40


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("rate", [0.04, 1])
def test_a_skewed_target_keeps_its_mean(rate, seed):
    rng = np.random.default_rng(seed)
    x, new = rng.random((2, 6000, 2))
    y = np.exp(wave(x)) * (rng.random(6000) < rate) / rate * rng.lognormal(-0.32, 0.8, 6000)
    model, truth = LagRegressor().fit(x, y), np.exp(wave(new))
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=0.04)
    assert np.sqrt(np.mean((model.predict(new) - truth) ** 2)) < 0.75 * truth.std()


def test_a_target_that_reaches_zero_is_not_predicted_below_it():
    x, new = np.random.default_rng(0).random((2, 400, 2))
    model = LagRegressor().fit(x, wave(x).clip(0.8) - 0.8)
    assert model.floor_ == 0
    assert (
        min(model.predict(3 * new - 1).min(), model.predict_interval(new)[0].min(), model.values_.min()) == 0
    )


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_a_plane_is_exact_within_the_data_and_beyond(dim):
    rng = np.random.default_rng(dim)
    x, new, slopes = rng.random((10 * 3**dim, dim)), rng.uniform(-2, 3, (200, dim)), rng.uniform(1, 2, dim)
    model = LagRegressor().fit(x, x @ slopes)
    np.testing.assert_allclose(model.predict(x), x @ slopes, atol=1e-8)
    np.testing.assert_allclose(model.predict(new), new @ slopes, atol=1e-5)


@pytest.mark.parametrize("rough", [False, True])
def test_beyond_the_data_it_settles_and_its_errors_grow(rough):
    rng = np.random.default_rng(0)
    x = np.sort(rng.random((800, 1)), axis=0)
    y = np.sin(40 * x[:, 0]) + (0.05 * rng.normal(size=800).cumsum() if rough else rng.normal(0, 0.1, 800))
    mean, std = LagRegressor().fit(x, y).predict(x[-1] + np.r_[0, np.geomspace(1e-6, 1, 40)][:, None], True)
    assert abs(mean[1] - mean[0]) < 0.01
    assert np.abs(mean - y.mean()).max() < 1.2 * np.ptp(y)
    assert np.diff(std).min() > -0.02 * std[0]
    assert std[-1] > 0.5 * y.std()


def test_inputs_that_nearly_agree_keep_their_difference():
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 1000, 1)) + rng.normal(0, 0.002, (2, 1000, 2))
    model = LagRegressor().fit(x, rng.normal(x @ [301, -300], 0.1))
    assert np.std(model.predict(new) - new @ [301, -300]) < 0.02


def test_an_idle_column_does_not_turn_a_peak_into_noise():
    """Where chance leaves only five rows on the peak, they can pass for outliers. So the median counts."""
    errors = []
    for rng in map(np.random.default_rng, range(5)):
        x = np.column_stack([rng.random((3000, 2)), rng.integers(5, size=3000)])
        truth = 3 * np.exp(-((x[:, :2] - 0.4) ** 2).sum(axis=1) / 0.004) + x[:, 0]
        errors.append(np.std(LagRegressor().fit(x[:700], rng.normal(truth[:700], 0.05)).predict(x) - truth))
    assert np.median(errors) < 0.06


@pytest.mark.parametrize("seed", range(3))
def test_a_trend_goes_no_further_than_the_rows_vouch_for(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((500, 2)) ** -4
    model = LagRegressor().fit(x, rng.normal(wave(x**-0.25), 0.1))
    assert np.abs(model.predict(1000 * np.diag(x.max(axis=0)) + 1)).max() < 4
    pair = LagRegressor().fit([[0.5, 0.95], [0.1, 0.949]], [0.8, 0.3])
    assert np.abs(pair.predict(rng.random((100, 2)))).max() < 2


def test_copies_and_one_heavy_row_leave_the_noise_as_it_is():
    rng = np.random.default_rng(0)
    x = rng.random((300, 2))
    y = rng.normal(wave(x), 0.3)
    for rows in ((x.repeat(10, axis=0), y.repeat(10)), (x, y, np.r_[1e6, np.ones(299)])):
        assert LagRegressor().fit(*rows).noise_ == pytest.approx(0.3, rel=0.2)


def test_a_target_that_is_positive_by_chance_may_be_negative_in_a_gap():
    x = np.r_[np.linspace(0.01, 0.34, 100), np.linspace(0.76, 1, 100)][:, None]
    y = np.random.default_rng(0).normal(np.sin(9 * x[:, 0]) + x[:, 0], 0.02)
    assert y.min() > 0
    assert LagRegressor().fit(x, y).predict([[0.52]]) == pytest.approx(np.sin(9 * 0.52) + 0.52, abs=0.1)
