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


def test_codes_for_missing_values_are_named_but_peaks_are_not():
    x = np.random.default_rng(0).random((1000, 2))
    with pytest.warns(UserWarning, match="3 targets, such as -999"):
        LagRegressor(9).fit(x, np.where(np.arange(1000) < 3, -999, wave(x)))
    with warnings.catch_warnings(action="error"):
        for sharpness in (300, 3000, 30_000):
            LagRegressor(9).fit(x, np.exp(-sharpness * ((x - 0.5) ** 2).sum(axis=1)))
