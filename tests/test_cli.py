import re

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagtri
from lagtri.cli import app


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((2000, 3)), columns=["A", "b", "c"])
    frame["$y^$"] = np.sin(3 * frame["A"]) + rng.normal(0, 0.1, len(frame))
    frame.loc[5, "A"] = np.nan
    frame.to_csv("data.csv", index=False)
    return frame.dropna()


def run(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)


def rmse(result):
    assert result.exit_code == 0, result.output
    return float(re.search(r"held-out error.* RMSE ([^,]+)", result.output)[1])


@pytest.mark.parametrize("inputs", ["a", "a,B", "a, b, c"])
def test_fit_reports_saves_and_draws(table, inputs):
    result = run("fit", "data.csv", "--x", inputs, "--y", "$y^$", "--out", "model", "--plot", "fit.png")
    assert rmse(result) == pytest.approx(0.1, rel=0.15)
    assert "left out 1 rows with missing values, first at line 7" in result.output
    model = lagtri.load("model")
    assert np.std(model.predict(table[model.feature_names_in_]) - np.sin(3 * table["A"])) < 0.04
    assert matplotlib.image.imread("fit.png").std() > 0.05


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--x", "a", "--out", "./data.csv"], "overwrite the data"),
        (["--x", "a", "--out", "a.png", "--plot", "a.png"], "overwrite the other output"),
        (["--x", "a", "--out", "nowhere/model"], "no folder"),
        (["--x", "a", "--out", "model", "--plot", "fit.doc"], "picture format"),
        (["--x", "a,b,c,d,e,f,g"], "1 to 6 dimensions"),
        (["--x", "a,c"], "asked for twice"),
        (["--x", "z\x1b[2J"], r"no column is named 'z\x1b[2J'"),
        (["--x", "a,b", "--nodes", "3"], "too few nodes"),
    ],
)
def test_faults_are_named_and_nothing_is_written(table, tmp_path, args, cause):
    before = (tmp_path / "data.csv").read_bytes()
    result = run("fit", "data.csv", "--y", "c", *args)
    assert result.exit_code == 1
    assert cause in result.output
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"data.csv": before}


def test_demo(tmp_path):
    assert rmse(run("demo", "b1", "--plot", tmp_path / "demo.svg")) < 0.02
    assert b"<svg" in (tmp_path / "demo.svg").read_bytes()


def test_baja_soundings(shared_data, tmp_path):
    data, columns = (
        shared_data / "data/baja-bathymetry.csv.xz",
        ["--x", "longitude,latitude", "--y", "bathymetry_m"],
    )
    assert rmse(run("fit", data, *columns, "--out", tmp_path / "baja")) < 170
    assert lagtri.load(tmp_path / "baja").values_.max() < 2000
