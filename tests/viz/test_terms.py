import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PolyCollection, QuadMesh
from numpy.testing import assert_allclose

from lagtri import LagClassifier, LagRegressor, viz


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.uniform(-1, 1, 800), "b": rng.uniform(-1, 1, 800)})
    x["$kind^$"] = rng.choice(["$p^$", "_q", "r"], 800)
    x["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=800), "D")
    y = 4 * x["a"] ** 2 + 2 * x["a"] * x["b"] + 0.6 * (x["$kind^$"] == "r") + rng.normal(0, 0.1, 800)
    x.loc[:20, "day"] = pd.NaT
    return x, y.rename("height") - 1


def test_terms_come_in_order_of_importance_with_their_values_and_bands(table):
    axes = viz.plot_terms(model := LagRegressor().fit(*table))
    axes[0].figure.canvas.draw()
    assert [ax.get_title("left").partition(":")[0] for ax in axes[:3]] == [
        "a",
        "a \N{MULTIPLICATION SIGN} b",
        "$kind^$",
    ]
    along, heights = axes[0].lines[0].get_data()
    assert_allclose(heights, 4 * along**2 - 4 / 3, atol=0.25)
    assert any(isinstance(each, PolyCollection) for each in axes[0].collections)
    picture = next(each for each in axes[1].collections if isinstance(each, QuadMesh)).get_array()
    assert picture[-9, -9] > 1 > -1 > picture[8, -9]
    assert sorted(text.get_text() for text in axes[2].get_xticklabels()) == ["$p^$", "_q", "r"]

    slices = [viz.plot_slice(model, "a", {"$kind^$": kind}).lines[0].get_ydata() for kind in ("r", "_q")]
    assert_allclose(slices[0] - slices[1], 0.6, atol=0.08)
    assert_allclose(viz.plot_fit(model, *table).lines[0].get_ydata(), model.predict(table[0]))


def test_the_one_term_of_a_mesh_is_its_fit(table):
    x, y = table[0][["a"]].to_numpy(), table[1]
    (ax,) = viz.plot_terms(model := LagRegressor().fit(x, y))
    along, heights = ax.lines[0].get_data()
    assert_allclose(heights, model.predict(along[:, None]))
    with pytest.raises(TypeError, match="must be a fitted"):
        viz.plot_terms(LagRegressor())


@pytest.mark.parametrize("columns", [["a"], ["a", "b"], ["a", "b", "$kind^$"]])
def test_a_classifier_is_drawn(table, columns):
    x, y = table[0][columns], np.array(["_low", "$mid^$", "top"])[np.digitize(table[1], [-0.5, 1])]
    ax = viz.plot_fit(model := LagClassifier().fit(x, y), x, y)
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == list(model.classes_)
    if len(columns) == 2:  # orange, blue and green are the classes in sorted order
        picture = ax.images[0].get_array()
        assert picture[len(picture) // 2, [len(picture) // 2, -1]].argmax(axis=1).tolist() == [2, 1]
    for each in (ax, viz.plot_terms(model)[0], viz.plot_slice(model, "a", output="top")):
        each.figure.canvas.draw()
