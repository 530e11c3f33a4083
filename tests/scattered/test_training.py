import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.interpolate import RBFInterpolator
from torch.testing import assert_close
from typer.testing import CliRunner

import lagtri
from lagtri import scattered
from lagtri.cli import app

SOURCE = partial(scattered.perlin, observed=12, targets=8)


def new_model():
    torch.manual_seed(0)
    return scattered.HINT(2, 1, kernel=True, stages=1, stage_width=16)


def test_the_kernel_block_soon_beats_a_thin_plate_spline():
    torch.manual_seed(0)
    model, tests = scattered.HINT(10, 1, kernel=True, stages=1, blocks=1), scattered.d10(100, 1, targets=32)
    scattered.train(model, partial(scattered.d10, targets=32), 60, batch_size=16, learning_rate=5e-3)
    spline = np.mean(
        [
            (RBFInterpolator(x, y)(targets) - aims.numpy()) ** 2
            for x, y, targets, aims in zip(*tests, strict=True)
        ]
    )
    assert scattered.errors(model, tests).mean() < 0.6 * spline


def test_an_interrupted_run_resumes_exactly(tmp_path):
    def interrupting(count, seed):
        if seed == 2**32 + 3:
            signal.raise_signal(signal.SIGINT)
        return SOURCE(count, seed)

    expected = scattered.train(whole := new_model(), SOURCE, 8, batch_size=3)
    options = {"batch_size": 3, "checkpoint": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        scattered.train(new_model(), interrupting, 8, **options)
    assert scattered.train(new_model(), SOURCE, 8, **options).tolist() == expected.tolist()
    assert_close(lagtri.load(tmp_path / "run").state_dict(), whole.state_dict(), rtol=0, atol=0)
    with pytest.raises(ValueError, match=r"other steps \(8, not 9\)"):
        scattered.train(new_model(), SOURCE, 9, **options)
    with pytest.raises(ValueError, match="other tasks"):
        scattered.train(new_model(), partial(SOURCE, observed=13), 8, **options)
    with pytest.raises(ValueError, match="other tasks"):
        scattered.train(new_model(), lambda *a: scattered.Tasks(*(-p for p in SOURCE(*a))), 8, **options)
    whole.save(tmp_path / "run")
    with pytest.raises(ValueError, match="no checkpoint"):
        scattered.train(new_model(), SOURCE, 8, **options)


def test_columns_go_by_name():
    x = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["east", "north"])
    y, model = (x.east * 3).rename("t"), new_model()
    scattered.train(model, scattered.from_fields([(x, y), (x[["north", "east"]], y)]), 1, batch_size=2)
    assert (model.x_names, model.y_names) == (["east", "north"], ["t"])
    assert_close(model.predict(x, y, x[["north", "east"]]), y.to_numpy(copy=True), atol=0.05, rtol=0)
    with pytest.warns(UserWarning, match="x_target reaches"):
        model.predict(x, y, 1000 * x)


def test_the_commands_train_on_tables_and_interpolate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"run": np.arange(6).repeat(40), "km": np.tile(np.linspace(100, 200, 40), 6)})
    table["T"] = 280 + np.sin(table.km / 15 + table.run)
    table["run"] = "run " + (10**17 + table.run).astype(str)
    table.to_csv("fields.csv", index=False)
    table[:40:3].to_csv("seen.csv", sep=";", index=False)
    pd.DataFrame({"KM": [150, np.nan, 120], "note": 1}).to_csv("wanted.csv", index=False)

    def run(line):
        return CliRunner().invoke(app, line.split())

    assert (
        "held-out" in run("train fields.csv --x km --y T --field run --observed 14 --steps 3 --out m").output
    )
    assert run("interpolate m seen.csv wanted.csv --out out.csv").exit_code == 0
    assert_close(
        pd.read_csv("out.csv").T_predicted.to_numpy(copy=True),
        280 + np.sin([10, np.nan, 8]),
        atol=0.1,
        rtol=0,
        equal_nan=True,
    )
    assert "many fields" in run("train fields.csv --x km --y T --out m2").output
    assert "not a model from `lagtri fit`" in run("predict m seen.csv --out p.csv").output
    assert run("train mathit --model niert --preset small --steps 1 --out m3").exit_code == 0
