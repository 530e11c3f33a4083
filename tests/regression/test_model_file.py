import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import lagtri

X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["länge", "b"])


@pytest.fixture
def saved(tmp_path):
    model = lagtri.LagRegressor(np.int64(12)).fit(X, X**2)
    model.save(tmp_path / "model")
    return model, tmp_path / "model"


def test_round_trip(saved):
    model, path = saved
    loaded = lagtri.load(path)
    assert_array_equal(loaded.predict(X, return_std=True), model.predict(X, return_std=True))
    assert (loaded.get_params(), loaded.order_) == (model.get_params(), model.order_)
    assert list(loaded.feature_names_in_) == ["länge", "b"]


@pytest.mark.parametrize("kind", ["uneven noise", "peak", "rough"])
def test_errors_and_choices_come_back_also_beyond_the_data(kind, tmp_path):
    rng = np.random.default_rng(0)
    x, new = np.sort(rng.random((600, 1)), axis=0), rng.uniform(-1, 2, (50, 1))
    y = {
        "uneven noise": rng.exponential(x[:, 0]),
        "peak": rng.normal(np.exp(-3000 * (x[:, 0] - 0.5) ** 2), 0.02),
        "rough": rng.normal(size=600).cumsum(),
    }[kind]
    (model := lagtri.LagRegressor().fit(x, y)).save(tmp_path / "model")
    loaded = lagtri.load(tmp_path / "model")
    assert_allclose(loaded.predict_interval(new), model.predict_interval(new), atol=1e-9)
    for name in ("term_dof_", "length_scales_", "noise_", "floor_", "degree_", "n_sites_"):
        assert getattr(loaded, name) == getattr(model, name)
    with pytest.raises(ValueError, match="fitted here"):
        loaded.sample_y(new)


@pytest.mark.parametrize(
    "options", [{"additive": True}, {"solver": "adam"}, {"start": shapely.box(0, 0, 1, 1)}]
)
def test_every_kind_of_model_round_trips(options, tmp_path):
    model = lagtri.LagRegressor(**options).fit(X.to_numpy(), X["b"] ** 2)
    model.save(tmp_path / "model")
    assert_array_equal(lagtri.load(tmp_path / "model").predict(X.to_numpy()), model.predict(X.to_numpy()))


def test_the_sample_of_format_1_opens():
    """It holds 1 + 2 east - 3 north, fitted on the unit square."""
    model = lagtri.load(Path(__file__).with_name("format_1.lagtri"))
    mean, std = model.predict(pd.DataFrame({"east": [0.25, 1], "north": [0.5, 0]}), return_std=True)
    assert_allclose(mean, [0, 3], atol=1e-4)
    assert (std < 1e-3).all()
    assert model.target_names_ == ["height"]
    assert_allclose(
        model.predict(pd.DataFrame({"east": [5], "north": [0]})), 3, atol=1e-4
    )  # the nearest value


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:-3] + b"abc", "checksum"),
        (lambda data: data.replace(b'"lagtri_format":"2"', b'"lagtri_format":"3"'), "upgrade lagtri"),
        (lambda data: pickle.dumps(print), "not a lagtri model"),
        (lambda data: safetensors.numpy.save({"a": np.ones(2)}), "not a lagtri model"),
    ],
)
def test_bad_files_are_named(saved, damage, cause):
    path = saved[1]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        lagtri.load(path)


def test_an_interrupted_save_leaves_the_old_file(saved, monkeypatch):
    path = saved[1]
    before = path.read_bytes()

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        lagtri.LagRegressor().fit(X, X["b"]).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_additive_sample_of_format_1_predicts_as_release_0_1_did():
    model, x = (
        lagtri.load(Path(__file__).with_name("format_1_additive.lagtri")),
        [[0.1, 0.6, 0.9], [1.5, -0.2, 0.3]],
    )
    mean, std = model.predict(x, return_std=True)
    assert_allclose(mean, [[-0.600451711234, 10.90654844643], [0.994287677503, 10.295143584032]])
    assert_allclose(std, [[0.014083520415, 0.012823138943], [0.543750799213, 0.012478854906]])
    assert_allclose(model.predict_slope(x)[0, 0], [0.263287451947, -1.010568268073, 0.002705464554])
    assert_allclose(model.terms_[1][1][0], [0.504247360829, 3.504618352263])
    assert isinstance(model.to_torch(), lagtri.HatLinear)
