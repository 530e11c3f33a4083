import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lagtri
from lagtri import viz
from tests.support import meshes, oracle


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def fitted(dim):
    x = np.random.default_rng(0).random((300, dim)) * np.arange(1, dim + 1)
    y = np.sin(3 * x[:, 0]) + x[:, -1]
    return lagtri.LagRegressor(30).fit(x, y), x, y


def test_plot_mesh_draws_each_edge_once():
    mesh, ax = meshes.with_holes(2), plt.subplots()[1]
    assert viz.plot_mesh(mesh, ax=ax) is ax
    drawn = ax.lines[0].get_xydata().reshape(-1, 3, 2)[:, :2]
    assert_allclose(drawn, mesh.points[oracle.facet_counts(mesh.simplices)[0]])


def test_plot_mesh_in_other_dimensions():
    tents = viz.plot_mesh(lagtri.Mesh([0, 1, 3], [[0, 1], [1, 2]]), [0.5]).lines[0].get_xydata()
    assert set(tents[tents[:, 1] == 1, 0]) == {0, 1, 3}
    cube = viz.plot_mesh(lagtri.meshing.grid(*[range(3)] * 3))
    cube.figure.canvas.draw()
    assert len(cube.collections[0].get_paths()) == 6 * 8
    with pytest.raises(ValueError, match="1 to 3 dimensions"):
        viz.plot_mesh(meshes.random_mesh(4))


def test_the_curve_is_the_model():
    model, x, y = fitted(1)
    for each in (model, model.to_torch()):
        curve = viz.plot_fit(each, x, y).lines[1].get_xydata()
        assert_allclose(curve[:, 1], model.predict(curve[:, :1]), atol=1e-6)


def test_the_map_is_the_model():
    model, x, y = fitted(2)
    image = viz.plot_fit(model, x, y).images[0]
    (left, right, bottom, top), pixels = image.get_extent(), image.get_array()
    row, column = np.random.default_rng(0).integers(pixels.shape, size=(50, 2)).T
    where = np.column_stack([column + 0.5, row + 0.5]) / pixels.shape * [right - left, top - bottom]
    assert image.origin == "lower"
    assert_allclose(pixels[row, column], model.predict(where + np.array([left, bottom])))


def test_more_inputs_give_fitted_against_observed():
    model, x, y = fitted(3)
    assert_allclose(viz.plot_fit(model, x, y).lines[0].get_xydata(), np.column_stack([y, model.predict(x)]))


def test_names_are_drawn_as_typed():
    model, x, y = fitted(2)
    ax = viz.plot_fit(model, pd.DataFrame(x, columns=[r"$\oops$", "b"]), pd.Series(y, name="$ per m^ $"))
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.images[0].colorbar.ax.get_ylabel()) == (r"$\oops$", "$ per m^ $")


def test_bad_input_is_named():
    model, x, y = fitted(2)
    with pytest.raises(TypeError, match="fitted LagRegressor"):
        viz.plot_fit(lagtri.LagRegressor(), x, y)
    with pytest.raises(ValueError, match="shapes"):
        viz.plot_fit(model, x, y[1:])
