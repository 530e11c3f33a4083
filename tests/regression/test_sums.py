"""The regressor's sum of terms: many columns, categories, missing values and counts."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1

import lagtri
from lagtri import LagRegressor


def shop(rows, seed):
    """A table with text and blanks, and its true mean. A blank age says something of its own."""
    rng = np.random.default_rng(seed)
    town, size, age = rng.choice(["Ayr", "Bath", "Cork"], rows), rng.random(rows), rng.random(rows)
    age[rng.random(rows) < 0.2] = np.nan
    mean = np.where(town == "Ayr", 2, -1) * size + (town == "Cork") + np.where(np.isnan(age), -2, age**2)
    table = pd.DataFrame({"town": town, "size": size, "age": age, "idle": rng.normal(size=rows)})
    return table, mean, mean + rng.normal(size=rows) * (0.05 + 0.3 * size)


@pytest.fixture(scope="module")
def fitted():
    table, _, y = shop(1500, 0)
    return LagRegressor().fit(table, y)


def test_text_and_blanks_are_terms(fitted):
    table, mean, _ = shop(2000, 1)
    assert np.std(fitted.predict(table) - mean) < 0.035
    assert fitted.term_columns_[:5] == [(0,), (1,), (2,), (3,), (0, 1)]
    assert fitted.term_importances_[3] < 0.01
    assert sorted(fitted.categories_[0]) == ["Ayr", "Bath", "Cork"]
    assert_allclose(fitted.intercept_ + fitted.predict_terms(table).sum(axis=1), fitted.predict(table))


def test_intervals_follow_uneven_noise_and_bands_hold_the_truth(fitted):
    table, mean, y = shop(4000, 1)
    low, high = fitted.predict_interval(table, 0.9)
    for rows in (table["size"] < 0.3, table["size"] > 0.7):
        assert np.mean(((low < y) & (y < high))[rows]) == pytest.approx(0.9, abs=0.05)
    predicted, error = fitted.predict(table, return_std=True)
    assert np.mean(np.abs(predicted - mean) < 1.96 * error) > 0.8
    assert error.mean() < 0.05
    assert_allclose(fitted.sample_y(table[:20], 2000, 0).std(axis=1), error[:20], rtol=0.35)


def test_what_the_fit_has_not_seen_gets_the_average_and_a_wider_error(fitted):
    table = shop(3000, 1)[0].dropna()
    known, sure = fitted.predict(table, return_std=True)
    for unknown in (table.assign(town="Deal"), table.assign(town=None), table.assign(size=np.nan)):
        predicted, error = fitted.predict(unknown, return_std=True)
        assert predicted.mean() == pytest.approx(known.mean(), abs=0.06)
        assert error.min() > 3 * sure.mean()


def test_torch_slopes_and_files_agree_with_predict(fitted, tmp_path):
    table = shop(100, 1)[0].assign(idle=lambda t: t.idle.mask(t.index < 5))
    x = torch.tensor(fitted.to_numbers(table), requires_grad=True)
    y = fitted.to_torch(torch.float64)(x)
    assert_allclose(y.detach()[:, 0], fitted.predict(table), atol=1e-10)
    slopes = fitted.predict_slope(table)
    assert_allclose(slopes[:, 1:], torch.autograd.grad(y.sum(), x)[0][:, 1:], atol=1e-8)
    assert not slopes[:, 0].any()
    fitted.save(tmp_path / "m.lagtri")
    loaded = lagtri.load(tmp_path / "m.lagtri")
    assert_array_equal(loaded.predict_interval(table), fitted.predict_interval(table))
    assert_array_equal(loaded.sample_y(table, 2, 0), fitted.sample_y(table, 2, 0))


def test_every_way_to_hold_a_table_gives_the_same_predictions(fitted):
    table = shop(50, 1)[0]
    expected = fitted.predict(table)
    for same in (table.astype({"town": "category"}), table.astype(object), table.convert_dtypes()):
        assert_allclose(fitted.predict(same), expected)
    with pytest.warns(UserWarning, match="feature names"):
        assert_allclose(fitted.predict(table.to_numpy().tolist()), expected)


def test_numbers_with_a_word_among_them_are_refused():
    table = pd.DataFrame({"depth": [*map(str, range(50)), "n.a."]})
    with pytest.raises(ValueError, match=r"'depth' of X holds numbers, but also 'n\.a\.'"):
        LagRegressor().fit(table, np.arange(51))
    days = pd.date_range("2024-01-01", periods=51).astype(str).to_frame()
    with pytest.raises(ValueError, match="dates as text"):
        LagRegressor().fit(days, np.arange(51))


def test_friedman_1_is_fitted_to_its_noise_unless_interactions_are_ruled_out():
    (x, y), (test, truth) = (
        make_friedman1(2000, noise=0.5, random_state=0),
        make_friedman1(2000, random_state=1),
    )
    model, additive = LagRegressor().fit(x, y), LagRegressor(additive=True).fit(x, y)
    assert np.std(model.predict(test) - truth) < 0.12
    assert model.noise_ == pytest.approx(0.5, rel=0.06)
    assert model.term_columns_[10] == (0, 1)
    assert additive.term_columns_ == [(j,) for j in range(10)]
    assert_allclose(
        sum(np.interp(c, m.points[:, 0], v) for c, (m, v) in zip(x.T, additive.terms_, strict=True)).clip(0),
        additive.predict(x),
    )
    layer = additive.to_torch(torch.float64)
    assert isinstance(layer, lagtri.HatLinear)
    assert_allclose(layer(torch.tensor(x)).detach()[:, 0].clip(0), additive.predict(x))


def test_a_pair_without_curves_and_a_triple_are_found_among_many_columns():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (3000, 25))
    truth = x[:, 3] * x[:, 17] + x[:, 5] * x[:, 9] * (1 + 2 * x[:, 20])
    model = LagRegressor().fit(x, truth + 0.3 * rng.normal(size=3000))
    assert set(model.term_columns_[25:28]) == {(3, 17), (5, 9), (5, 9, 20)}
    assert np.std(model.predict(x) - truth) < 0.08


@pytest.mark.parametrize("shape", [(300, 12), (30, 60)])
def test_noise_is_not_fitted(shape):
    rng = np.random.default_rng(0)
    model = LagRegressor().fit(rng.normal(size=shape), rng.normal(size=shape[0]))
    assert model.predict(rng.normal(size=(500, shape[1]))).std() < 0.4


def test_odd_columns_and_units_do_no_harm():
    rng = np.random.default_rng(0)
    x = rng.random((600, 8))
    x[:, 5], x[:, 6], x[:, 7] = 4, x[:, 0], np.nan
    truth = np.column_stack([np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2], 2 * x[:, 3] - 1])
    y = truth + 0.05 * rng.normal(size=(600, 2))
    scaled = x * [1e-9, 1e12, 1, 1, 1, 1, 1, 1] + [0, 0, 1e9, 0, 0, 0, 0, 0]
    model = LagRegressor().fit(scaled, y * [1e-200, 1e200])
    assert (np.std(model.predict(scaled) / [1e-200, 1e200] - truth, axis=0) < 0.02).all()
    assert_allclose(model.noise_, [0.05e-200, 0.05e200], rtol=0.15)


def test_prices_multiply_and_stay_positive():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, 7))
    model = LagRegressor().fit(x, np.exp(x[:, :4].sum(axis=1) / 2 + 0.2 * rng.normal(size=800)))
    assert model.link_ == "log"
    assert_allclose((model.predict_slope(x)[:, :4] / model.predict(x)[:, None]).mean(axis=0), 0.5, atol=0.06)
    far = 5 * rng.normal(size=(1000, 7))
    assert model.predict(far).min() > 0
    assert model.predict_interval(far)[0].min() >= 0


@pytest.mark.parametrize("dim", [1, 2, 6])
def test_counts(dim):
    rng = np.random.default_rng(dim)
    x = rng.random((3000, dim))
    rate = np.exp(2 * np.sin(5 * x[:, 0]) - x[:, -1])
    model = LagRegressor(loss="poisson").fit(x, counts := rng.poisson(rate))
    assert np.mean((model.predict(x) - rate) ** 2 / rate) < 0.01
    assert model.predict(x).sum() == pytest.approx(counts.sum(), rel=0.01)
    (low, high), new = model.predict_interval(x), rng.poisson(rate)
    assert 0.95 < np.mean((low <= new) & (new <= high)) < 0.995
    assert not (high % 1).any()


@pytest.mark.parametrize(("loss", "wrong"), [("huber", 80), ("squared_error", 2)])
def test_blunders_in_the_target_do_not_pull(loss, wrong):
    rng = np.random.default_rng(0)
    x = rng.random((800, 7))
    y = (truth := 4 * x[:, 0] * x[:, 1] - 1) + 0.1 * rng.normal(size=800)
    y[:wrong] += np.geomspace(1e7, 1e6 if wrong == 2 else 2, wrong)
    assert np.sqrt(np.mean((LagRegressor(loss=loss).fit(x, y).predict(x) - truth) ** 2)) < 0.04


def test_rows_with_a_blank_are_served_beside_one_mesh(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random((400, 2))
    y = np.sin(4 * x[:, 0]) + 0.05 * rng.normal(size=400)
    x[:40, 1], y[:40] = np.nan, y[:40] + 3
    LagRegressor().fit(x, y).save(tmp_path / "m.lagtri")
    model = lagtri.load(tmp_path / "m.lagtri")
    assert_array_equal(model.predict(x[40:]), LagRegressor().fit(x[40:], y[40:]).predict(x[40:]))
    assert_allclose(model.predict(x[:40]), np.sin(4 * x[:40, 0]) + 3, atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_rare_events_are_not_fitted_one_by_one(seed):
    rng = np.random.default_rng(seed)
    x, new = rng.normal(size=(2, 600, 6))
    predicted = LagRegressor(loss="poisson").fit(x, rng.poisson(0.02, 600)).predict(new)
    assert np.abs(predicted - 0.02).mean() < 0.015
    amounts = (rng.random(600) < 0.1 * (x[:, 0] > 0)) * rng.gamma(2, 0.5, 600)
    for loss in ("squared_error", "poisson"):
        assert np.std(LagRegressor(loss=loss).fit(x, amounts).predict(new) - 0.1 * (new[:, 0] > 0)) < 0.07


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_group_that_is_always_zero_says_nothing_of_the_noise(loss):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"open": rng.choice(["yes", "no"], 1000), "a": rng.normal(size=1000)})
    rate = (x["open"] == "yes") * np.exp(3 + 0.3 * x["a"])
    assert np.std(LagRegressor(loss=loss).fit(x, rng.poisson(rate)).predict(x) - rate) < 0.6


def test_weights_that_are_no_precisions_do_not_let_noise_in():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 6))
    model = LagRegressor().fit(x, x[:, 0] + rng.normal(size=1000), np.where(rng.random(1000) < 0.1, 10, 1))
    assert np.std(model.predict(x) - x[:, 0]) < 0.15


def test_a_new_label_is_not_taken_for_a_blank_and_each_output_has_its_own_noise():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"kind": rng.choice(["a", "b"], 800), "size": rng.random(800)})
    x.loc[:4, "kind"] = None
    y = (
        20 * x["kind"].isna().to_numpy()[:, None]
        + rng.normal(size=(800, 2)) * np.c_[x["size"], 1 - x["size"]]
    )
    model = LagRegressor().fit(x, y)
    assert_allclose(model.predict(pd.DataFrame({"kind": ["c", None], "size": 0.5}))[:, 0], [0, 20], atol=1)
    low, high = model.predict_interval(pd.DataFrame({"kind": "a", "size": [0.2, 0.8]}))
    assert_allclose((high - low) / 3.92, [[0.2, 0.8], [0.8, 0.2]], rtol=0.3)
