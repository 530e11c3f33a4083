"""Standard errors, intervals and draws, against known truths."""

import numpy as np
import pytest

from lagtri import LagRegressor


def hills(x):
    return np.sin(4 * x + 1).prod(axis=1)


def tracks(rng, rows):
    ends = rng.random((2, 10, 2))[:, rng.integers(10, size=rows)]
    return ends[0] + rng.random((rows, 1)) * (ends[1] - ends[0])


@pytest.mark.parametrize("options", [{}, {"n_nodes": 200}], ids=str)
@pytest.mark.parametrize("uneven", [False, True])
def test_intervals_cover_the_mean(uneven, options):
    hits = []
    for rng in map(np.random.default_rng, range(5)):
        x, fresh = rng.random((2, 1500, 2))
        y = rng.normal(hills(x), 0.03 + 0.3 * x[:, 0] if uneven else 0.1)
        mean, std = LagRegressor(**options).fit(x, y).predict(fresh, return_std=True)
        hits.append((np.abs(mean - hills(fresh)) < 1.96 * std)[fresh[:, 0].argsort()].reshape(2, -1))
    assert 0.9 < np.mean(hits) < 0.998
    assert np.mean(hits, axis=(0, 2)).min() > 0.85  # in the quiet half and in the noisy one


@pytest.mark.parametrize(
    ("draw", "seeds"),
    [
        (lambda rng: rng.random((20, 2)), 20),
        (lambda rng: tracks(rng, 1000), 4),
        (lambda rng: rng.uniform(0.2, 0.8, (300, 2)), 6),
    ],
    ids=["20 rows", "tracks", "beyond the data"],
)
def test_intervals_hold_new_observations(draw, seeds):
    hits = []
    for rng in map(np.random.default_rng, range(seeds)):
        x, fresh = draw(rng), rng.random((2000, 2))
        model, new = LagRegressor().fit(x, rng.normal(hills(x), 0.1)), rng.normal(hills(fresh), 0.1)
        hits.append(
            [
                (low < new) & (new < high)
                for low, high in (model.predict_interval(fresh, p) for p in (0.95, 0.5))
            ]
        )
    wide, narrow = np.mean(hits, axis=(0, 2))
    assert 0.9 < wide < 0.99
    assert 0.42 < narrow < 0.65


def test_intervals_follow_uneven_noise():
    rng = np.random.default_rng(0)
    x = rng.random((2000, 1))
    low, high = LagRegressor().fit(x, rng.normal(0, 0.2 + x[:, 0])).predict_interval([[0.1], [0.8], [np.nan]])
    np.testing.assert_allclose(high - low, [3.92 * 0.3, 3.92, np.nan], rtol=0.15)


@pytest.mark.parametrize("term", ["broad", "detail", "texture"])
def test_draws_have_the_posteriors_mean_and_errors_and_are_functions(term):
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(2500))[:, None]
    y = {
        "broad": rng.normal(hills(x), 0.1),
        "detail": rng.normal(np.exp(-3000 * (x[:, 0] - 0.5) ** 2), 0.02),
        "texture": (rng.normal(size=2500) * np.sqrt(np.diff(x[:, 0], prepend=0))).cumsum(),
    }[term]
    model, queries = (
        LagRegressor().fit(x, y),
        np.r_[0.3, 0.3 + 1e-6, np.linspace(-0.4, 1.4, 40), np.nan][:, None],
    )
    assert term == "broad" or model.term_dof_[term] > 5
    draws, (mean, std) = (
        model.sample_y(queries, 2000, random_state=0),
        model.predict(queries, return_std=True),
    )
    assert np.isnan(draws[-1]).all()
    assert np.nanmax(np.abs(draws.mean(axis=1) - mean) / std) < 0.15
    assert np.nanmedian(draws.std(axis=1) / std) == pytest.approx(1, abs=0.15)
    assert np.corrcoef(draws[:2])[0, 1] > 0.95
    np.testing.assert_array_equal(model.sample_y(queries, 3, 1), model.sample_y(queries, 3, 1))


def test_several_outputs_each_get_their_own_noise():
    rng = np.random.default_rng(0)
    x = rng.random((500, 1))
    model = LagRegressor().fit(x, rng.normal(hills(x)[:, None] * [1, 100], [0.05, 20]))
    np.testing.assert_allclose(model.noise_, [0.05, 20], rtol=0.1)
    assert model.sample_y(x[:7], 3).shape == (7, 2, 3)
    assert model.predict_interval(x[:7])[0].shape == (7, 2)


@pytest.mark.parametrize("level", [0, 95, "high"])
def test_a_level_must_be_a_probability(level):
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        LagRegressor().fit([[0], [1]], [0, 1]).predict_interval([[0]], level)
