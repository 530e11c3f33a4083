"""Both back ends against Eq. 5 and against the properties of a Lagrange basis."""

import sys

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lagtri
from lagtri.kernels.locator import layout
from tests.support import meshes, oracle

ORDINARY = {
    "figure 2": meshes.figure_2,
    **{f"random {d}-D": lambda d=d: meshes.random_mesh(d) for d in meshes.DIMS},
    **{f"holes {d}-D": lambda d=d: meshes.with_holes(d) for d in (1, 2, 3, 4)},
    **{f"multiscale {d}-D": lambda d=d: meshes.clustered(d) for d in (1, 2, 3)},
    "fan": lambda: meshes.fan(100),
}
GRADED = np.concatenate([[0], np.geomspace(1e-9, 1, 25)])
HARD = {
    "fan": meshes.fan,
    "graded": lambda: lagtri.meshing.grid(GRADED, GRADED),
    "graded 1-D": lambda: lagtri.meshing.grid(np.geomspace(1e-200, 1, 60)),
    "timestamps": lambda: meshes.transformed(meshes.random_mesh(1), 1000, 1.7e9),
    "utm": lambda: meshes.transformed(meshes.with_holes(2), 100, [5e5, 4.5e6]),
    "unequal axes": lambda: meshes.transformed(meshes.with_holes(2), [1e6, 1e-6]),
    "unequal axes 3-D": lambda: meshes.transformed(meshes.with_holes(3), [1e-5, 1, 1e5], [0, 1e3, 1e9]),
    "slanted slivers": lambda: meshes.transformed(meshes.random_mesh(2), [1, 1e-7], rotate=True),
    "rotated grid 3-D": lambda: meshes.transformed(lagtri.meshing.grid(*[np.arange(4.0)] * 3), rotate=True),
    "rotated grid 4-D": lambda: meshes.transformed(
        lagtri.meshing.grid(range(3), *[range(2)] * 3), 1, 1e4, True
    ),
    "delaunay of a rotated grid": lambda: lagtri.meshing.delaunay(
        meshes.transformed(lagtri.meshing.grid(*[range(3)] * 3), 0.1, 5e6, True).points * [1, 1e-8, 1e3]
    ),
    "tiny": lambda: meshes.transformed(meshes.with_holes(2), 1e-30),
    "huge": lambda: meshes.transformed(meshes.with_holes(2), 1e30),
}


def kinds(table):
    return pytest.mark.parametrize("make", table.values(), ids=table)


def encode(mesh, x, device, outside="nearest"):
    return lagtri.LagEncoder(mesh, outside).to(device)(torch.tensor(x, device=device)).cpu().numpy()


def interpolate(mesh, values, x, device, outside="nearest"):
    values, x = torch.tensor(values, device=device), torch.tensor(x, device=device)
    return lagtri.interpolate(mesh, values, x, outside).cpu().numpy()


@kinds(ORDINARY)
def test_equals_equation_5(make, device):
    mesh = make()
    x = meshes.mixed_queries(mesh)
    expected = oracle.equation_5(mesh.points, mesh.simplices, x)
    assert 0 < expected.any(axis=1).sum() < len(x)
    assert_allclose(encode(mesh, x, device, "zero"), expected, atol=1e-10)
    assert_allclose(interpolate(mesh, np.eye(mesh.n_nodes), x, device, "zero"), expected, atol=1e-10)


@kinds(ORDINARY)
def test_nearest_is_equation_5_at_the_closest_point(make, device, interpreted):
    mesh = make()
    x = meshes.points_around(mesh)
    if interpreted and mesh.dim > 2:  # the interpreter takes minutes over thousands of faces
        mesh, x = (
            lagtri.Mesh(mesh.points, mesh.simplices[: 6 if mesh.dim == 3 else 1]),
            x[: 30 if mesh.dim < 5 else 4],
        )
    closest = oracle.closest_points(mesh.points, mesh.simplices, x)
    assert_allclose(
        encode(mesh, x, device), oracle.equation_5(mesh.points, mesh.simplices, closest), atol=1e-7
    )


@pytest.mark.parametrize("dim", meshes.DIMS)
def test_the_cell_tree_alone_equals_equation_5(dim, device, monkeypatch):
    monkeypatch.setattr(layout, "walk_limit", lambda dim: 0)
    mesh = meshes.with_holes(dim, seed=1)
    x = meshes.mixed_queries(mesh)
    assert_allclose(
        encode(mesh, x, device, "zero"), oracle.equation_5(mesh.points, mesh.simplices, x), atol=1e-10
    )


@kinds(ORDINARY | HARD)
def test_kronecker_delta_is_exact(make, device):
    mesh = make()
    used = np.unique(mesh.simplices)
    assert_array_equal(encode(mesh, mesh.points[used], device, "raise"), np.eye(mesh.n_nodes)[used])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@kinds(HARD)
def test_points_on_faces_are_inside_and_reproduced(make, dtype, device):
    mesh = make()
    x = np.concatenate([meshes.points_on_faces(mesh, k)[0] for k in range(1, mesh.dim + 2)]).astype(dtype)
    basis = encode(mesh, x, device, "raise")
    reproduced = interpolate(mesh, mesh.points, x, device, "raise")
    width = np.ptp(mesh.bounds, axis=0)
    coarsest = np.finfo(dtype).eps * (np.abs(mesh.bounds) / width).max()
    assert (np.abs(reproduced - x) / width).max() <= 300 * coarsest
    assert basis.min() >= 0
    assert_allclose(basis.sum(axis=1), 1, atol=1e3 * np.finfo(dtype).eps)


@kinds(HARD)
def test_points_in_cells_get_their_own_weights(make, device):
    mesh = make()
    x, nodes, weights = meshes.points_on_faces(mesh, mesh.dim + 1, 300)
    values = np.random.default_rng(0).normal(size=mesh.n_nodes)
    assert_allclose(interpolate(mesh, values, x, device), (values[nodes] * weights).sum(axis=1), atol=1e-5)


@settings(
    max_examples=15,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
@given(dim=st.integers(1, 3), seed=st.integers(0, 10**6), power=st.integers(-8, 8))
def test_basis_properties(dim, seed, power, device, interpreted):
    mesh = meshes.with_holes(min(dim, 2), seed, 10) if interpreted else meshes.with_holes(dim, seed)
    mesh, dim = meshes.transformed(mesh, 10.0**power), mesh.dim
    rng = np.random.default_rng(seed)
    on_facet, nodes, weights = meshes.points_on_faces(mesh, dim, 30, seed)
    nudge = rng.normal(size=on_facet.shape) * 10.0 ** (power - 11)
    inside = meshes.points_on_faces(mesh, dim + 1, 30, seed)[0]
    x = np.concatenate([on_facet + nudge, on_facet - nudge, inside, meshes.points_around(mesh, 30, seed)])
    basis = encode(mesh, x, device)

    assert basis.min() >= 0
    assert_allclose(basis.sum(axis=1), 1, atol=1e-12, err_msg="partition of unity")
    assert_allclose(basis[60:90] @ mesh.points, inside, atol=10.0 ** (power - 12), err_msg="linear")
    values = rng.normal(size=mesh.n_nodes)
    from_facet = np.tile((values[nodes] * weights).sum(axis=1), 2)
    assert_allclose(basis[:60] @ values, from_facet, atol=1e-5, err_msg="continuity")


def test_unmerged_nodes_give_the_same_function(device):
    mesh = meshes.with_holes(2)
    values, x = np.random.default_rng(0).normal(size=mesh.n_nodes), meshes.mixed_queries(mesh)
    for outside in ("nearest", "nan"):
        merged = interpolate(mesh, values, x, device, outside)
        apart = interpolate(meshes.soup(mesh), values[mesh.simplices.ravel()], x, device, outside)
        assert_allclose(apart, merged, atol=1e-7)


def test_a_flat_cell_is_passed_over(device):
    mesh = lagtri.Mesh([[0, 0], [1, 0], [2, 0], [1, 1]], [[0, 1, 2], [0, 1, 3], [1, 2, 3], [3, 3, 0]])
    x = np.array([[0.5, 0], [1, 0], [1.5, -1], [1, 0.5]])
    assert_allclose(interpolate(mesh, np.array([0.0, 8, 2, 4]), x, device), [4, 8, 5, 6])


@pytest.mark.parametrize("distance", [1e3, 1e12, 1e200, np.inf])
def test_far_queries_reach_the_extreme_node(distance, device):
    mesh = meshes.random_mesh(2)
    x = np.array([[distance, 0.5], [0.5, -distance]])
    expected = mesh.points[[mesh.points[:, 0].argmax(), mesh.points[:, 1].argmin()]]
    assert_allclose(interpolate(mesh, mesh.points, x, device), expected)
    assert np.isnan(interpolate(mesh, mesh.points, x, device, "nan")).all()


def test_a_point_just_past_rounding_is_outside(device):
    mesh = meshes.transformed(lagtri.meshing.grid([0.0, 1], [0.0, 1]), rotate=True)
    middle, centre = mesh.points[:2].mean(axis=0), mesh.points.mean(axis=0)
    for dtype, step in ((np.float64, 1e-9), (np.float32, 1e-5)):
        x = (middle + np.array([[-step], [step]]) * (middle - centre)).astype(dtype)
        assert np.isnan(interpolate(mesh, np.ones(4), x, device, "nan")).tolist() == [False, True]


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_large_meshes_and_batches_on_several_threads(dim):
    mesh = meshes.with_holes(dim, n_nodes=5000)
    x, nodes, weights = meshes.points_on_faces(mesh, dim + 1, 100_003)
    values = np.random.default_rng(0).normal(size=(mesh.n_nodes, 3))
    expected = np.einsum("qk,qkc->qc", weights, values[nodes])
    assert_allclose(lagtri.interpolate(mesh, values, x, "nan"), expected, atol=1e-6)


def test_the_shared_cases(shared_data, device):
    cases = [case for case in map(np.load, sorted(shared_data.glob("cases/*.npz"))) if "refuse" not in case]
    assert cases
    for case in cases:
        points, x, inside = case["points"], case["queries"], case["inside"]
        mesh = (
            lagtri.Mesh(points, case["simplices"]) if "simplices" in case else lagtri.meshing.delaunay(points)
        )
        nodes, noise = np.unique(mesh.simplices), np.random.default_rng(0).normal(size=mesh.n_nodes)
        table = np.column_stack([mesh.points, noise])
        result = interpolate(mesh, table, np.vstack([x, mesh.points[nodes]]), device, "nan")
        assert_array_equal(~np.isnan(result[: len(x), 0]), inside)
        assert (np.abs(result[: len(x), :-1] - x)[inside] <= 1e-13 * np.abs(mesh.bounds).max(axis=0)).all()
        # Where nodes are not merged, a position has several values.
        if len(np.unique(mesh.points, axis=0)) == mesh.n_nodes:
            assert_allclose(result[len(x) :, -1], noise[nodes], atol=1e-12)


# The rough walk is lost beyond float32's range.
@pytest.mark.parametrize(("channels", "scale"), [(1, 1e60), (4, 1), (5, 1e-60)])
def test_long_batches_go_in_parts_and_long_lists_in_turns(channels, scale, device, monkeypatch):
    mesh = meshes.transformed(meshes.with_holes(2), scale)
    rng = np.random.default_rng(0)
    values, x = rng.random((mesh.n_nodes, channels)), rng.uniform(*mesh.bounds, (600, 2)) * 1.4
    expected = lagtri.interpolate(mesh, values, x)
    if module := sys.modules.get("lagtri.kernels.triton.locate"):
        monkeypatch.setattr(module, "_PART", 512)
        monkeypatch.setattr(module, "_LISTED_AT_ONCE", 1)
        monkeypatch.setattr("lagtri.kernels.triton.launch._INTERPRETER_BLOCK", 256)
    for trains in (False, True):
        table = torch.tensor(values, device=device, requires_grad=trains)
        assert_allclose(lagtri.interpolate(mesh, table, x).detach().cpu(), expected, atol=1e-12)
