import importlib
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import ConvexHull, Delaunay

import lagtri
from lagtri.meshing import delaunay, grid, quality
from tests.support import meshes, oracle


def as_set(simplices):
    return set(map(tuple, np.sort(simplices).tolist()))


def assert_every_point_is_a_node(mesh):
    values = np.random.default_rng(0).normal(size=mesh.n_nodes)
    assert_allclose(lagtri.interpolate(mesh, values, mesh.points, "raise"), values, atol=1e-9)
    assert oracle.facet_counts(mesh.simplices)[1].max() <= 2


@pytest.mark.parametrize("with_qhull", [True, False])
@pytest.mark.parametrize("dim", range(2, 7))
def test_equals_scipy_on_random_points(dim, with_qhull, monkeypatch):
    if not with_qhull:
        monkeypatch.setattr(
            importlib.import_module("lagtri.meshing.delaunay"), "_try_qhull", lambda *args: None
        )
    points = np.random.default_rng(dim).random((600 // dim**2 + 20, dim)) * np.arange(1, dim + 1)
    mesh = delaunay(points)
    assert_array_equal(mesh.points, points)
    assert as_set(mesh.simplices) == as_set(Delaunay(points).simplices)


@pytest.mark.parametrize("offset", [0, 5e6])
@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize("shape", [(9, 7), (5, 4, 4), (3, 3, 3, 3), (3, 2, 2, 2, 2), (2,) * 6])
def test_grids_have_no_cracks_and_no_flat_cells(shape, rotate, offset):
    lattice = grid(*map(range, shape))
    mesh = delaunay(meshes.transformed(lattice, 0.1, offset, rotate).points)
    assert_every_point_is_a_node(mesh)
    assert quality(mesh).min() > 0.2
    sides = np.array(shape) - 1.0
    assert_allclose(mesh.volumes.sum() / 0.1**mesh.dim, sides.prod(), rtol=1e-6)
    assert_allclose(oracle.boundary_measure(lattice.points, mesh.simplices), 2 * (sides.prod() / sides).sum())


@given(
    dim=st.integers(2, 3),
    seed=st.integers(0, 10**6),
    power=st.integers(0, 8),
    offset=st.sampled_from([0, 1, 1e3]),
    rotate=st.booleans(),
)
def test_any_mix_of_uneven_grid_rotation_offset_and_scales(dim, seed, power, offset, rotate):
    rng = np.random.default_rng(seed)
    lattice = grid(*(rng.uniform(0.1, 1, rng.integers(2, 6)).cumsum() for _ in range(dim)))
    scales = 10.0 ** rng.uniform(-power, power, dim)
    mesh = delaunay(meshes.transformed(lattice, 1, offset, rotate).points * scales)
    assert_every_point_is_a_node(mesh)
    assert_allclose(mesh.volumes.sum() / scales.prod(), lattice.volumes.sum())
    expected = oracle.boundary_measure(lattice.points, lattice.simplices)
    assert_allclose(oracle.boundary_measure(lattice.points, mesh.simplices), expected)


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("kind", ["cluster", "cluster at a corner", "sphere", "near the sides"])
def test_hard_clouds_keep_every_point(kind, dim):
    rng = np.random.default_rng(0)
    points = rng.random((700, dim))
    if kind == "sphere":
        points = (points - 0.5) / np.linalg.norm(points - 0.5, axis=1, keepdims=True)
    elif kind == "near the sides":
        points **= 5
    else:
        points[:400] = (0.3 if kind == "cluster" else -0.5) + 1e-8 * points[:400]
    mesh = delaunay(points)
    assert mesh.n_nodes == len(points)
    assert_every_point_is_a_node(mesh)
    assert_allclose(mesh.volumes.sum(), ConvexHull(points).volume)
    assert_allclose(oracle.boundary_measure(points, mesh.simplices), ConvexHull(points).area)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_repeats_are_merged_with_a_map(dim):
    distinct = np.random.default_rng(0).random((40, dim))
    points = np.vstack(
        [distinct[:2], distinct, distinct[::3] if dim == 1 else np.nextafter(distinct[::3], 2)]
    )
    mesh = pickle.loads(pickle.dumps(delaunay(points)))
    assert_array_equal(mesh.points, distinct)
    assert_array_equal(points[mesh.input_of_node], distinct)
    assert mesh.node_of_input.tolist() == [0, 1, *range(40), *range(0, 40, 3)]
    assert_every_point_is_a_node(mesh)


def test_lines_of_readings_at_a_few_timestamps():
    mesh = delaunay(grid(1.7e15 + 1e3 * np.arange(8), np.linspace(0, 1, 1001)).points)
    assert mesh.n_cells == 2 * 7 * 1000
    assert_every_point_is_a_node(mesh)


@pytest.mark.parametrize("decimals", [6, 7, 8])
def test_the_hull_of_a_rounded_grid_is_covered(decimals):
    points = meshes.transformed(grid(range(50), range(50)), 1, [512345.6, 5403210.7], True).points.round(
        decimals
    )
    middles = points[ConvexHull(points - points[0]).simplices].mean(axis=1)
    assert not np.isnan(lagtri.griddata(points, points[:, 0], middles)).any()


@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize("decimals", [11, 12, 13, 14])
@pytest.mark.parametrize("dim", [2, 3, 4])
def test_a_grid_and_its_rounded_copy(dim, decimals, offset):
    points = meshes.transformed(grid(*[range(3)] * dim), rotate=True).points
    points = np.vstack([points, points.round(decimals)]) + offset
    mesh = delaunay(points)
    assert_allclose(lagtri.interpolate(mesh, mesh.points, points, "raise"), points, atol=1e-10)
    assert_allclose(mesh.points[mesh.node_of_input], points, rtol=0, atol=1e-9)
    assert_every_point_is_a_node(mesh)


def test_axes_in_different_units_are_rescaled():
    points = np.random.default_rng(0).random((100, 2))
    expected = as_set(Delaunay(points / np.ptp(points, axis=0)).simplices)
    assert as_set(delaunay(points * [1e-9, 1e6]).simplices) == expected
    assert as_set(delaunay(points * [1, 50], rescale=True).simplices) == expected


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.linspace(0, 1, 50)[:, None] * [1, 0.3] + 4e6, "span 1 of 2"),
        (
            (np.random.default_rng(0).random((50, 2)) @ [[1, 2, 3], [0.1, 0.5, 0.2]]).astype("f4"),
            "span 2 of 3",
        ),
        ([[0, 0], [1, 1], [1, 1]], "too few nodes"),
        ([[0, 0], [1, 0], [np.nan, 1]], "non-finite in row 2"),
        (np.zeros((20_000, 6)), "too many points"),
    ],
)
def test_bad_input_is_named(points, cause):
    with pytest.raises(ValueError, match=cause):
        delaunay(points)
