import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import rel_entr, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils.estimator_checks import check_estimator

import lagtri
from lagtri import LagClassifier

NAMES = np.array(["elm", "fir", "oak"])


def sample(rows, classes, seed, dim=2):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, dim))
    logits = np.column_stack([0 * x[:, 0], 8 * x[:, 0] * x[:, 1], 3 * np.sin(3 * x[:, 1]) - 1])
    chances = softmax(logits[:, :classes], axis=1)
    return x, NAMES[(rng.random((rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)], chances


@pytest.mark.parametrize(("classes", "dim"), [(2, 2), (3, 2), (3, 6)])
def test_probabilities_are_near_the_true_ones_and_within_their_intervals(classes, dim):
    (x, y, _), (test, _, truth) = sample(2000, classes, 0, dim), sample(2000, classes, 1, dim)
    model = LagClassifier().fit(x, y)
    trees = HistGradientBoostingClassifier(max_leaf_nodes=8, max_iter=60).fit(x, y)
    ours, theirs = (rel_entr(truth, each.predict_proba(test)).sum(axis=1).mean() for each in (model, trees))
    assert ours < 0.5 * theirs
    low, high = model.predict_interval(test)
    assert np.mean((low < truth) & (truth < high)) > 0.85
    assert np.mean(high - low) < 0.15


@pytest.mark.parametrize("classes", [2, 3])
def test_torch_slopes_terms_and_files_agree_with_the_probabilities(classes, tmp_path):
    x, y, _ = sample(400, classes, 0)
    LagClassifier().fit(x, y).save(tmp_path / "m.lagtri")
    model, test = lagtri.load(tmp_path / "m.lagtri"), 0.9 * sample(30, classes, 1)[0]
    chances = model.predict_proba(test)
    assert_array_equal(chances, LagClassifier().fit(x, y).predict_proba(test))
    assert_array_equal(model.predict(test), NAMES[chances.argmax(axis=1)])
    assert_allclose(model.to_torch(torch.float64)(torch.tensor(test)).softmax(1).detach(), chances)
    assert_allclose(model.intercept_ + model.predict_terms(test).sum(axis=-1), model.decision_function(test))
    steps = [(model.predict_proba(test + h) - model.predict_proba(test - h)) / 2e-7 for h in 1e-7 * np.eye(2)]
    assert_allclose(model.predict_slope(test), np.stack(steps, axis=2), atol=1e-5)


def test_classes_that_part_cleanly_and_a_rare_one():
    x = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    y = np.where(x[:, 0] > x[:, 1], "a", "b")
    y[0] = "c"
    chances = LagClassifier().fit(x, y).predict_proba([[0.5, -0.5], [-0.5, 0.5]])
    assert chances.diagonal().min() > 0.97


def test_labels_that_are_noise_get_their_shares_and_weights_move_those():
    rng = np.random.default_rng(0)
    x, y = (
        pd.DataFrame(rng.normal(size=(1000, 5))).assign(k=rng.choice(list("abc"), 1000)),
        rng.random(1000) < 0.2,
    )
    x.columns = list("pqrstk")
    assert_allclose(LagClassifier().fit(x, y).predict_proba(x)[:, 1], y.mean(), atol=0.08)
    balanced = LagClassifier().fit(x, y, np.where(y, 1 / y.mean(), 1 / (1 - y.mean())))
    assert balanced.predict_proba(x)[:, 1].mean() == pytest.approx(0.5, abs=0.05)
    assert balanced.predict_proba(x)[:, 1].std() < 0.05


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (["a"] * 300, "only one class"),
        (np.arange(300) // 2, "150 classes"),
        (["a", "b", None] * 100, "row 2"),
    ],
)
def test_bad_labels(y, cause):
    with pytest.raises(ValueError, match=cause):
        LagClassifier().fit(np.arange(300.0)[:, None], y)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:invalid value encountered in cast")
def test_passes_scikit_learns_checks():
    results = check_estimator(LagClassifier(), on_fail=None, on_skip=None)
    assert len(results) > 45
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_counts_of_outcomes_are_evidence_and_mere_copies_are_not():
    dose, deaths = np.repeat([[1.0], [2], [3]], 2, axis=0), np.array([900, 100, 300, 700, 800, 200])
    model = LagClassifier().fit(dose, [0, 1] * 3, deaths)
    assert_allclose(model.predict_proba(dose[::2])[:, 1], [0.1, 0.7, 0.2], atol=0.01)
    x, y, _ = sample(200, 2, 0)
    copied = LagClassifier().fit(np.tile(x, (5, 1)), np.tile(y, 5))
    assert_allclose(copied.predict_proba(x), LagClassifier().fit(x, y).predict_proba(x))


@pytest.mark.parametrize("kind", ["boolean", "Int64", object, "category"])
def test_labels_keep_their_kind(kind):
    y = pd.Series(np.arange(40) > 20).astype(kind)
    predicted = LagClassifier().fit(np.arange(40.0)[:, None], y).predict([[0], [39]])
    assert str(predicted.tolist()) == str([0, 1] if kind == "Int64" else [False, True])
