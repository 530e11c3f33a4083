import re
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
import shapely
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
    assert ("left out 1 of 2,000 rows with missing values, first at line 7" in result.output) == (
        inputs == "a"
    )
    model = lagtri.load("model")
    assert np.std(model.predict(table[model.feature_names_in_]) - np.sin(3 * table["A"])) < 0.04
    assert matplotlib.image.imread("fit.png").std() > 0.05


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--x", "a", "--out", "./data.csv"], "overwrite an input"),
        (["--x", "a", "--out", "a.png", "--plot", "a.png"], "overwrite the other output"),
        (["--x", "a", "--out", "nowhere/model"], "no folder"),
        (["--x", "a", "--out", "model", "--plot", "fit.doc"], "picture format"),
        (["--x", "a,,b"], "must name columns"),
        (["--x", "a", "--weights", "$y^$"], "is a negative weight"),
        (["--x", "a", "--out", "other.csv"], "named like a table"),
        (["--x", "c", "--x", "a"], "asked for twice"),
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


def test_copies_of_a_row_are_held_out_together(table):
    pd.concat([table[:300]] * 5).to_csv("copies.csv")
    assert rmse(run("fit", "copies.csv", "--x", "a,b", "--y", "$y^$")) == pytest.approx(0.1, rel=0.25)


def test_readings_at_a_site_are_held_out_together_and_codes_are_no_errors(table):
    rng, readings = np.random.default_rng(1), pd.concat([table[:100]] * 8)
    readings["$y^$"] += rng.normal(0, 0.01, 800)
    readings.iloc[::40, 3] = -999
    readings.to_csv("sites.csv")
    result = run("fit", "sites.csv", "--x", "a,b", "--y", "$y^$")
    assert rmse(result) == pytest.approx(0.1, rel=0.25)
    assert "780 rows in 5 folds" in result.output
    assert result.output.count("-999") == 1
    assert "in gaps" not in result.output


def test_the_error_in_gaps_is_shown_where_it_is_larger(table):
    pd.DataFrame({"t": range(2500), "walk": np.random.default_rng(0).normal(size=2500).cumsum()}).to_csv(
        "walk.csv"
    )
    result = run("fit", "walk.csv", "--x", "t", "--y", "walk")
    assert float(re.search(r"in gaps.* RMSE ([^,]+)", result.output)[1]) > 2 * rmse(result)


def test_predict_goes_by_name_and_keeps_every_row(table):
    run("fit", "data.csv", "--x", "a,b", "--y", "$y^$,c", "--robust", "--out", "model")
    Path("new.tsv").write_text("id\tB\ta\nk\t0.5\t0.2\nl\t\t0.3\nm\t0.1\t0.7\n")
    result = run("predict", "model", "new.tsv", "--out", "out.csv", "--std")
    assert "from their other columns, 1 of 3 rows with missing values, first at line 3" in result.output
    Path("far.csv").write_text("a,b\n0,0\n100,0\n")
    assert (
        "1 of 2 rows, first at line 3, lie well outside"
        in run("predict", "model", "far.csv", "--out", "f.npz").output
    )
    out = pd.read_csv("out.csv")
    assert list(out) == ["id", "B", "a", "$y^$_predicted", "c_predicted", "$y^$_std", "c_std"]
    np.testing.assert_allclose(out["$y^$_predicted"], np.sin([0.6, 0.9, 2.1]), atol=0.03)


@pytest.mark.parametrize("ending", ["csv", "parquet", "npz"])
def test_dates_and_other_columns_come_back(tmp_path, monkeypatch, ending):
    monkeypatch.chdir(tmp_path)
    days = pd.date_range("2024-01-01", periods=100)
    notes = ['a "b", c\nd', "NA", *["x"] * 98]
    frame = pd.DataFrame(
        {"id": [f"{k:03}" for k in range(100)], "day": days, "note": notes, "level, m": np.arange(100) / 4}
    )
    frame.to_csv("gauge.csv", index=False, date_format="%d/%m/%Y")
    assert (
        rmse(run("fit", "gauge.csv", "--x", "day", "--y", "Level, m", "--out", "model", "--plot", "a.svg"))
        < 0.01
    )
    assert "Feb" in Path("a.svg").read_text()
    read = {
        "csv": lambda name: pd.read_csv(name, dtype={"id": str}, parse_dates=["day"], keep_default_na=False),
        "parquet": pd.read_parquet,
        "npz": lambda name: pd.DataFrame(np.load(name)["table"]),
    }[ending]
    run("predict", "model", "gauge.csv", "--out", f"out.{ending}")
    expected = frame.assign(**{"level, m_predicted": frame["level, m"]})
    pd.testing.assert_frame_equal(read(f"out.{ending}"), expected, check_dtype=False, atol=0.01)
    run("predict", "model", "--grid", "4", "--out", f"grid.{ending}")
    assert read(f"grid.{ending}")["day"].tolist() == days[::33].tolist()


def test_predict_on_a_grid_leaves_out_what_is_outside(table):
    x = table[["A", "b"]][table["A"] > table["b"]].to_numpy()
    lagtri.LagRegressor(start=shapely.Polygon([(0, 0), (1, 0), (1, 1)])).fit(x, x[:, 0]).save("model")
    assert run("predict", "model", "--grid", "3,2", "--out", "out.npy").exit_code == 0
    expected = [[0, 0, 0], [0, 1, np.nan], [0.5, 0, 0.5], [0.5, 1, np.nan], [1, 0, 1], [1, 1, 1]]
    np.testing.assert_allclose(np.load("out.npy"), expected, atol=0.01)
    for args, cause in {
        ("--grid", "1"): "at least 2",
        ("--grid", "99999"): "limit",
        ("data.csv",): "no column is named 'x0'",
        ("data.csv", "--x", "a"): "the model takes 2",
        (): "either a table or --grid",
    }.items():
        assert cause in run("predict", "model", *args, "--out", "other.csv").output
    assert "overwrite an input" in run("predict", "model", "data.csv", "--out", "data.csv").output


@pytest.fixture
def garden(table):
    """Sorted by its target, with a column of row numbers, and labels as people type them."""
    rng = np.random.default_rng(0)
    soil, light = rng.choice(["clay", "Sand", "none"], 300), rng.random(300)
    state = np.where(light + (soil == "clay") + rng.normal(0, 0.1, 300) > 0.8, "=ok", "none")
    frame = pd.DataFrame({"soil": soil, "light": light, "pots": rng.choice(["1", "2", "3+"], 300)})
    frame = frame.assign(weeds=rng.poisson(np.exp(2 * light)), state=state).sort_values("state")
    frame.insert(0, "Id", range(300))
    frame.to_csv("garden.csv", index=False)
    return frame


def test_words_are_classes_and_categories_and_other_columns_are_inputs(garden):
    result = run("fit", "garden.csv", "--y", "state", "--out", "model", "--plot", "fit.png")
    for line in ("left out Id", "inputs: soil, light, pots, weeds", "categories: soil (3), pots (3)"):
        assert line in result.output
    assert 88 < float(re.search(r"accuracy ([\d.]+)%", result.output)[1]) < 99
    assert matplotlib.image.imread("fit.png").std() > 0.05

    Path("new.csv").write_text("soil;light;pots;weeds\nCLAY ;0,5;1;\nsand;0,1;2;3\npeat;0,5;1;3\n")
    assert "first at line 4, have a category" in run("predict", "model", "new.csv", "--out", "out.csv").output
    written = pd.read_csv("out.csv", keep_default_na=False)
    assert list(written["soil"]) == ["CLAY ", "sand", "peat"]
    assert list(written["state_predicted"][:2]) == ["'=ok", "none"]
    assert written["state_none_probability"][1] > 0.95
    assert run("predict", "model", "--grid", 2, "--std", "--out", "grid.parquet").exit_code == 0
    assert pd.read_parquet("grid.parquet").shape == (3 * 2 * 3 * 2, 9)
    assert "only numbers" in run("predict", "model", "new.csv", "--out", "out.npy").output


def test_counts_and_numbered_classes(garden):
    assert rmse(run("fit", "garden.csv", "--x", "light", "--y", "weeds", "--poisson", "--out", "model")) < 2
    assert lagtri.load("model").link_ == "log"
    garden.assign(state=garden["state"] == "none").to_parquet("flags.parquet")
    result = run(
        "fit", "flags.parquet", "--x", "light,soil", "--y", "state", "--classify", "--plot", "fit.png"
    )
    assert "log loss" in result.output
    assert "take no --nodes" in run("fit", "garden.csv", "--y", "state", "--nodes", 9).output
    assert "the only one of --y" in run("fit", "garden.csv", "--y", "state,weeds").output


def test_numbers_with_units_are_not_taken_for_categories(garden):
    garden.assign(light=garden["light"].map("{:.3f} lx".format)).to_csv("units.csv", index=False)
    assert "column 'light' is not a number" in run("fit", "units.csv", "--y", "state").output


def test_demo(tmp_path):
    assert rmse(run("demo", "b1", "--plot", tmp_path / "demo.svg")) < 0.02
    assert b"<svg" in (tmp_path / "demo.svg").read_bytes()


@pytest.mark.parametrize(
    ("source", "args", "n_nodes"),
    [
        ("data.csv", ["--x", "a,b"], 1999),
        ("data.csv", ["--x", "a,b,c", "--nodes", "50"], 50),
        ("shape.WKT", ["--nodes", "200"], 200),
        ("square.obj", ["--refine", "2"], 25),
    ],
)
def test_mesh(table, tmp_path, source, args, n_nodes):
    (tmp_path / "shape.WKT").write_text("POLYGON ((0 0, 3 0, 3 2, 0 2, 0 0), (1 0.5, 2 0.5, 1.5 1.5, 1 0.5))")
    (tmp_path / "square.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n")
    result = run("mesh", source, *args, "--out", "mesh.vtu", "--plot", "mesh.png")
    assert f"nodes {n_nodes:,}," in result.output
    assert lagtri.meshing.read("mesh.vtu").n_nodes == n_nodes
    assert matplotlib.image.imread("mesh.png").std() > 0.05


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "columns with --x"),
        (["--x", "a", "--out", "m.doc"], "must end in"),
        (["--x", "a,b", "--refine", "40"], "too many"),
    ],
)
def test_mesh_names_faults(table, args, cause):
    result = run("mesh", "data.csv", *args)
    assert result.exit_code == 1
    assert cause in result.output


def test_mesh_carries_fields_through_refinement_or_names_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = "".join(
        f'$NodeData\n1\n"T"\n1\n{k / 2}\n3\n{k}\n1\n4\n4 {k}\n3 {1 + k}\n2 1\n1 0\n$EndNodeData\n'
        for k in (0, 1)
    )
    Path("a.msh").write_text(
        '$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n1\n2 1 "steel"\n$EndPhysicalNames\n'
        "$Nodes\n4\n1 0 0 0\n2 1 0 0\n3 1 1 0\n4 0 1 0\n$EndNodes\n"
        f"$Elements\n2\n1 2 2 1 1 1 2 3\n2 2 2 1 1 1 3 4\n$EndElements\n{steps}"
        '$ElementData\n1\n"side"\n0\n3\n0\n1\n2\n2 1\n1 0\n$EndElementData\n'
    )
    assert (
        "left out the physical group 'steel'" in run("mesh", "a.msh", "--refine", 2, "--out", "b.vtu").output
    )
    mesh = lagtri.meshing.read("b.vtu")
    with pytest.warns(UserWarning, match="cell fields 'side'"):
        nodal = lagtri.meshing.read_values("b.vtu")
    np.testing.assert_equal(nodal, {"T at 0": mesh.points[:, 0], "T at 0.5": mesh.points.sum(axis=1)})
    is_above = mesh.points[mesh.simplices].mean(axis=1) @ [-1, 1] > 0
    np.testing.assert_array_equal(lagtri.meshing.read_values("b.vtu", "cells")["side"], is_above)
    assert "without the fields 'T', 'side'" in run("mesh", "a.msh", "--out", "b.obj").output
