import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image

import lagtri
from lagtri import viz
from tests.support import meshes, oracle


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
    tents = viz.plot_mesh(lagtri.Mesh([0, 1, 3], [[0, 1], [1, 2]]), [0.5]).lines[-1].get_xydata()
    assert set(tents[tents[:, 1] == 1, 0]) == {0, 1, 3}
    cube = viz.plot_mesh(lagtri.meshing.grid(*[range(3)] * 3), cut=False)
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


def test_the_cut_bares_the_corner_that_faces_the_viewer():
    mesh = lagtri.meshing.grid(*[range(3)] * 3)
    is_corner = (mesh.points[mesh.simplices].mean(axis=1) * [1, -1, 1] > [1, -1, 1]).all(axis=1)
    ax = viz.plot_mesh(mesh, color=is_corner.astype(float), numbers=True)
    ax.figure.canvas.draw()
    assert len(np.unique(ax.collections[0].get_facecolor(), axis=0)) == 1
    assert set(map(str, range(27))) - {text.get_text() for text in ax.texts} == {"20"}


@pytest.mark.parametrize("nodes", [30, 6000])
def test_cells_are_coloured_by_occupancy(nodes):
    x = np.random.default_rng(0).random((20_000, 2)) ** 2
    mesh = lagtri.meshing.multiscale(x, nodes)
    ax, counts = viz.plot_mesh(mesh, torch.tensor(x), color="occupancy"), lagtri.meshing.occupancy(mesh, x)
    if ax.images:
        largest = mesh.volumes.argmax()
        column, row = (mesh.points[mesh.simplices[largest]].mean(axis=0) * 1200).astype(int)
        assert ax.images[0].get_array()[row, column] == counts[largest]
    else:
        assert_allclose(ax.collections[0].get_array(), counts)


def test_many_points_become_their_density():
    x = np.random.default_rng(0).random((100_000, 2)) ** [3, 1]
    ink = viz.plot_mesh(lagtri.meshing.grid([0, 1], [0, 1]), x).images[0].get_array()[..., 3]
    assert ink[:, :10].mean() > 2 * ink[:, -10:].mean() > 0


def test_basis_functions_are_those_of_equation_5():
    mesh = meshes.figure_2()
    bands = viz.plot_basis(mesh, 3).collections[0]
    for low, high, path in zip(bands.levels, bands.levels[1:], bands.get_paths(), strict=False):
        heights = lagtri.interpolate(mesh, np.eye(8)[3], path.vertices)
        assert_allclose([heights.min(), heights.max()], [low, high], atol=1e-9)
    faces = viz.basis._highest_part(mesh, 3, [3, 4, 7]).reshape(-1, 3)
    assert_allclose(
        faces[:, 2], lagtri.interpolate(mesh, np.eye(8)[:, [3, 4, 7]], faces[:, :2]).max(axis=1), atol=1e-9
    )
    assert viz.plot_basis(mesh, [3, 4], kind="surface").name == "3d"
    tent = viz.plot_basis(lagtri.Mesh([3, 0, 1], [[2, 0], [1, 2]]), 2).lines[-1].get_xydata()
    assert tent.tolist() == [[0, 0], [1, 1], [3, 0]]
    assert viz.plot_basis(lagtri.meshing.grid(*[range(3)] * 3), 13).collections[0].zmax > 0.99


def test_the_band_is_the_95_percent_interval():
    model, x, y = fitted(1)
    outline = viz.plot_fit(model, x, y).collections[0].get_paths()[0].vertices
    mean, error = model.predict(outline[:, :1], return_std=True)
    assert_allclose(np.abs(outline[:, 1] - mean), 1.96 * error, atol=1e-12)


def test_slices_are_the_model():
    model, _, _ = fitted(3)
    along, height = viz.plot_slice(model, 1, {0: 0.25, "x3": 2}).lines[0].get_data()
    assert_allclose(height, model.predict(np.column_stack([0 * along + 0.25, along, 0 * along + 2])))
    image = viz.plot_slice(model, (2, 0), {1: 1}).images[0]
    left, _, _, top = image.get_extent()
    assert image.get_array()[-1, 0] == pytest.approx(model.predict([[top, 1, left]])[0], abs=0.02)
    layer = lagtri.HatLinear(3, 1, 4)
    along, height = viz.plot_slice(layer, 0).lines[0].get_data()
    assert_allclose(
        height, layer(torch.tensor([[each, 0.5, 0.5] for each in along])).detach()[:, 0], atol=1e-6
    )


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_residuals_and_errors_are_the_models(dim):
    model, x, y = fitted(dim)
    ax = viz.plot_residuals(model, np.vstack([x, x[:1] * np.nan]), np.append(y, 0))
    assert_allclose(
        ax.collections[0].get_array() if dim == 2 else ax.lines[0].get_ydata(),
        y - model.predict(x),
        atol=1e-12,
    )
    assert_allclose(
        viz.plot_errors(model, x, y).lines[0].get_xydata()[-1],
        [model.basis_.n_nodes, np.mean((model.predict(x) - y) ** 2)],
    )


@pytest.mark.parametrize("dim", [1, 2])
def test_the_error_falls_as_the_fourth_power_of_the_cell_size(dim):
    x = np.random.default_rng(0).random((40_000, dim))
    y, sizes, errors = np.sin(2 * np.pi * x).sum(axis=1), [], []
    for nodes in (17, 33, 65, 129) if dim == 1 else (50, 100, 200, 400, 800):
        model = lagtri.LagRegressor(nodes, smoothing=0, refinement="count").fit(x[2000:], y[2000:])
        sizes.append(model.mesh_.n_cells ** (-1 / dim))
        errors.append(np.mean((model.predict(x[:2000]) - y[:2000]) ** 2))
    law = viz.plot_convergence(sizes, errors).lines[1]
    run, rise = np.diff(np.log(law.get_xydata()), axis=0)[0]
    assert rise / run == pytest.approx(4, abs=0.4)
    assert law.get_label() == f"slope {rise / run:.2f}"


def test_the_vcycle_is_drawn_as_recorded(tmp_path):
    layer, seen = lagtri.HatLinear(2, 1, 5), []
    cycle = lagtri.VCycle(layer, every=1, record=True)
    for x in torch.rand(3, 99, 2):
        seen.append(layer.knots[1].tolist())
        layer(x)
        cycle.step(x[:, 1])
    drawn = np.transpose([line.get_xdata() for line in viz.plot_vcycle(cycle, 1).lines])
    assert_allclose(drawn, [*seen, layer.knots[1]])
    density, edges, _ = viz.plot_knots(cycle, 1).patches[0].get_data()
    assert_allclose(edges[::2], layer.knots[1])
    assert density @ np.diff(edges) == pytest.approx(1)
    assert len(viz.animate_vcycle(cycle).frames) == 4


def test_animations_are_gifs_with_a_frame_for_each_step(tmp_path):
    _, x, y = fitted(1)
    trained = lagtri.LagRegressor(8, solver="adam", epochs=3).fit(x, y)
    for gif in (
        viz.animate_training(trained, x, y),
        viz.animate_refinement(lagtri.meshing.multiscale(x, 4), x),
    ):
        gif.save(tmp_path / "film.gif")
        assert Image.open(tmp_path / "film.gif").n_frames == 3
    assert "data:image/gif" in gif._repr_html_()


def test_a_mesh_shows_itself_in_jupyter():
    assert meshes.figure_2()._repr_png_().startswith(b"\x89PNG")
    assert meshes.random_mesh(4)._repr_png_() is None
    assert not plt.get_fignums()


def test_a_narrow_peak_keeps_its_colours():
    x = np.random.default_rng(0).random((5000, 2))
    y = 10 * np.exp(-((x - 0.5) ** 2).sum(axis=1) / 2e-4)
    assert viz.plot_fit((lagtri.meshing.delaunay(x), y), x, y).images[0].get_clim()[1] > 0.8 * y.max()


def test_outputs_go_by_name():
    _, x, y = fitted(1)
    table = pd.DataFrame({"a": y, "b": 100 + x[:, 0]})
    model = lagtri.LagRegressor(30).fit(x, table)
    for given in (table[["b", "a"]], table["b"]):
        assert np.abs(viz.plot_residuals(model, x, given, output="b").lines[0].get_ydata()).max() < 0.1
    assert viz.plot_errors(model, x, table[["b", "a"]]).lines[0].get_ydata()[-1] < 0.1


def test_names_are_drawn_as_typed():
    model, x, y = fitted(2)
    ax = viz.plot_fit(model, pd.DataFrame(x, columns=[r"$\oops$", "b"]), pd.Series(y, name="$ per m^ $"))
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.images[0].colorbar.ax.get_ylabel()) == (r"$\oops$", "$ per m^ $")


def test_bad_input_is_named():
    model, x, y = fitted(2)
    with pytest.raises(TypeError, match="must be a fitted"):
        viz.plot_fit(lagtri.LagRegressor(), x, y)
    with pytest.raises(ValueError, match="shapes"):
        viz.plot_fit(model, x, y[1:])
    with pytest.raises(ValueError, match="no input 'age'"):
        viz.plot_slice(model, "age")
    with pytest.raises(ValueError, match="covers x2 from"):
        viz.plot_slice(model, 0, {1: 9})
    with pytest.raises(ValueError, match="no complete row"):
        viz.plot_errors(model, x, y * np.nan)
    with pytest.raises(ValueError, match="from 0 to 29"):
        viz.plot_basis(model.mesh_, 30)


def test_a_long_mesh_keeps_its_shape_but_a_fit_fills_its_axes():
    mesh = lagtri.meshing.grid([0, 40], [0, 9])
    assert viz.plot_mesh(mesh).get_aspect() == 1
    assert viz.plot_fit((mesh, np.arange(4))).get_aspect() == "auto"


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_basis_of_higher_degree_is_drawn_curved(dim):
    basis = lagtri.Basis(lagtri.meshing.grid(*[[0, 1, 3]] * dim), 2)
    node = basis.mesh.n_nodes // 2
    ax = viz.plot_basis(basis, node)
    if dim == 1:
        assert_allclose(np.percentile(ax.lines[-1].get_ydata(), [0, 100]), [-1 / 8, 1], atol=1e-5)
        curve = viz.plot_fit((basis, basis.points**2)).lines[0].get_xydata()
        assert len(curve) > 100
        assert_allclose(curve[:, 1], curve[:, 0] ** 2, atol=1e-12)
    else:
        assert_allclose([ax.collections[0].zmin, ax.collections[0].zmax], [-1 / 8, 1], atol=0.03)
    if dim == 2:
        labels = viz.plot_mesh(basis, numbers=True).texts
        assert_allclose([text.get_position() for text in labels], basis.points)
        assert viz.plot_basis(basis, [node, 12], kind="surface").name == "3d"
        (layer := lagtri.LagSpline(basis.mesh, 1)).weight.data.fill_(2)
        assert_allclose(viz.plot_fit(layer).images[0].get_array(), 2, atol=1e-5)
