import os
import pickle

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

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
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert (loaded.get_params(), loaded.smoothing_) == (model.get_params(), model.smoothing_)
    assert list(loaded.feature_names_in_) == ["länge", "b"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:-3] + b"abc", "checksum"),
        (lambda data: data.replace(b'"lagtri_format":"1"', b'"lagtri_format":"2"'), "upgrade lagtri"),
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
