"""Bases and their matrices against scikit-fem, and against what theory says of them."""

import math
import pickle

import numpy as np
import pytest
import skfem
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from skfem.helpers import dot, grad, mul

import lagtri
from lagtri import Basis, meshing
from tests.support import meshes, oracle

PEERS = {
    (1, 1): (skfem.MeshLine1, skfem.ElementLineP1),
    (1, 2): (skfem.MeshLine1, skfem.ElementLineP2),
    (2, 1): (skfem.MeshTri1, skfem.ElementTriP1),
    (2, 2): (skfem.MeshTri1, skfem.ElementTriP2),
    (2, 3): (skfem.MeshTri1, skfem.ElementTriP3),
    (3, 1): (skfem.MeshTet1, skfem.ElementTetP1),
    (3, 2): (skfem.MeshTet1, skfem.ElementTetP2),
}


def heat(x):
    return 1 + x[..., 0] * x[..., -1]


@pytest.mark.parametrize(("dim", "degree"), PEERS)
def test_values_boundary_and_matrices_equal_scikit_fems(dim, degree):
    mesh, (kind, element), rng = meshes.random_mesh(dim), PEERS[dim, degree], np.random.default_rng(0)
    ours = Basis(mesh, degree)
    theirs = skfem.Basis(
        kind(mesh.points.T.copy(), mesh.simplices.T.copy()), element(), intorder=2 * degree + 3
    )
    distances, same = KDTree(ours.points).query(theirs.doflocs.T)
    assert distances.max() < 1e-14
    assert_array_equal(np.sort(same), np.arange(ours.n_nodes))
    assert_array_equal(np.flatnonzero(ours.on_boundary[same]), np.sort(theirs.get_dofs().all()))
    values, x = rng.normal(size=ours.n_nodes), mesh.sample(50, seed=0)
    assert_allclose(lagtri.interpolate(ours, values, x), theirs.probes(x.T) @ values[same], atol=1e-10)

    per_cell, matrices = rng.random(mesh.n_cells), rng.random((mesh.n_cells, dim, dim))
    fields = np.moveaxis(matrices, 0, -1)[..., None]
    for matrix, form in [
        (ours.mass(), lambda u, v, w: u * v),
        (ours.mass(per_cell), lambda u, v, w: per_cell[:, None] * u * v),
        (ours.mass(heat), lambda u, v, w: heat(np.moveaxis(w.x, 0, -1)) * u * v),
        (ours.stiffness(), lambda u, v, w: dot(grad(u), grad(v))),
        (ours.stiffness(heat), lambda u, v, w: heat(np.moveaxis(w.x, 0, -1)) * dot(grad(u), grad(v))),
        (ours.stiffness(matrices), lambda u, v, w: dot(mul(fields, grad(u)), grad(v))),
        (ours.stiffness(matrices[0]), lambda u, v, w: dot(mul(fields[:, :, :1], grad(u)), grad(v))),
    ]:
        expected = skfem.BilinearForm(form).assemble(theirs).toarray()
        assert matrix.has_canonical_format
        assert_allclose(matrix.toarray()[np.ix_(same, same)], expected, atol=1e-11 * np.abs(expected).max())


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_errors_fall_with_the_power_degree_plus_one(dim, degree):
    from scipy.sparse.linalg import spsolve

    def wave(x):
        return np.sin(np.pi * x).prod(axis=1)

    errors = []
    for cells in (
        [(8, 16), (8, 16), (4, 8) if degree > 1 else (8, 16)][dim - 1] if (dim, degree) != (3, 3) else (3, 6)
    ):
        basis = Basis(meshing.grid(*[np.linspace(0, 1, cells + 1)] * dim), degree)
        (x, weights), free, solved = (
            basis.mesh.quadrature(2 * degree + 2),
            ~basis.on_boundary,
            np.zeros(basis.n_nodes),
        )
        load = basis.mass() @ (dim * np.pi**2 * wave(basis.points))
        solved[free] = spsolve(basis.stiffness()[free][:, free], load[free])
        misses = (
            lagtri.interpolate(basis, np.column_stack([wave(basis.points), solved]), x) - wave(x)[:, None]
        )
        errors.append(np.sqrt(weights @ misses**2))
    assert_allclose(np.log2(errors[0] / errors[1]), degree + 1, atol=0.25)


@pytest.mark.parametrize(("dim", "degree"), [(1, 3), (3, 3), (4, 2), (6, 3)])
def test_matrices_integrate_polynomials_in_any_dimension(dim, degree):
    basis = Basis(
        meshing.grid(*[[0, 1]] * dim) if dim < 6 else lagtri.Mesh(np.eye(7)[:, 1:], [range(7)]), degree
    )
    power = basis.points[:, -1] ** degree

    def integral(p):
        return 1 / (p + 1) if dim < 6 else math.factorial(p) / math.factorial(p + 6)

    assert_allclose(power @ basis.mass() @ power, integral(2 * degree))
    assert_allclose(power @ basis.stiffness(3) @ power, 3 * degree**2 * integral(2 * degree - 2))


@given(st.integers(1, 4), st.integers(2, 3), st.integers(0, 99))
def test_numbering_follows_the_nodes_alone_and_is_shared_by_neighbours(dim, degree, seed):
    mesh, rng = meshes.with_holes(dim, seed), np.random.default_rng(seed)
    basis = Basis(mesh, degree)
    shuffled = Basis(lagtri.Mesh(mesh.points, rng.permuted(rng.permutation(mesh.simplices), axis=1)), degree)
    assert_array_equal(shuffled.points, basis.points)
    assert_array_equal(basis.points[: mesh.n_nodes], mesh.points)
    assert_array_equal(basis.cells[:, : dim + 1], mesh.simplices)
    assert KDTree(basis.points).query(basis.points, k=2)[0][:, 1].min() > 1e-9
    ends = mesh.points[mesh.edges]
    assert_allclose(
        basis.points[mesh.n_nodes :: degree - 1][: len(ends)],
        ((degree - 1) * ends[:, 0] + ends[:, 1]) / degree,
    )


def test_the_order_that_saved_weights_depend_on():
    basis = pickle.loads(
        pickle.dumps(Basis(lagtri.Mesh([[0, 0], [3, 0], [0, 3], [3, 3]], [[3, 2, 1], [0, 1, 2]]), 3))
    )
    assert basis.cells.tolist() == [[3, 2, 1, 13, 12, 11, 10, 9, 8, 15], [0, 1, 2, 4, 5, 6, 7, 8, 9, 14]]


def test_flat_cells_and_unused_nodes_add_nothing():
    points = [[0, 0], [1, 0], [0, 1], [2, 0], [5, 5]]
    basis = Basis(lagtri.Mesh(points, [[0, 1, 2], [0, 1, 3], [1, 1, 2]]), 3)
    assert_allclose(basis.mass().sum(), 0.5)
    assert_allclose(basis.points[:, 0] @ basis.stiffness() @ basis.points[:, 0], 0.5)
    assert_allclose(lagtri.interpolate(basis, basis.points**3, [[0.25, 0.5]]), [[1 / 64, 1 / 8]])


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
def test_locate_boundary_quadrature_and_sample(dim):
    mesh = meshes.with_holes(dim)
    x = meshes.mixed_queries(mesh).reshape(2, -1, dim)
    cells, weights = mesh.locate(x)
    is_inside = oracle.equation_5(mesh.points, mesh.simplices, x.reshape(-1, dim)).any(axis=1).reshape(2, -1)
    assert_array_equal(cells >= 0, is_inside)
    assert np.isnan(weights[~is_inside]).all()
    assert weights[is_inside].min() >= 0
    assert_allclose(
        np.einsum("...k,...kd->...d", weights, mesh.points[mesh.simplices[cells]])[is_inside], x[is_inside]
    )

    facets, counts = oracle.facet_counts(mesh.simplices)
    assert_array_equal(np.unique(np.sort(mesh.boundary), axis=0), facets[counts == 1])
    if dim > 1:  # facing outward, the facets enclose the volume
        assert_allclose(
            np.linalg.det(mesh.points[mesh.boundary]).sum() / math.factorial(dim), mesh.volumes.sum()
        )

    points, shares = mesh.quadrature(2)
    assert_array_equal(mesh.locate(points)[0], np.arange(mesh.n_cells).repeat(2**dim))
    samples = mesh.sample(40_000, seed=1)
    assert mesh.locate(samples)[0].min() >= 0
    assert_array_equal(samples, mesh.sample(40_000, seed=1))
    for half in np.split(samples, 2):
        assert_allclose((half**2).mean(axis=0), shares @ points**2 / shares.sum(), atol=0.008)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=4))
def test_quadrature_is_exact_up_to_its_order(powers):
    dim = len(powers)
    points, weights = lagtri.Mesh(np.eye(dim + 1)[:, 1:], [range(dim + 1)]).quadrature(sum(powers))
    assert weights.min() > 0
    assert_allclose(
        weights @ (points**powers).prod(axis=1),
        math.prod(map(math.factorial, powers)) / math.factorial(sum(powers) + dim),
    )


def test_bad_input_is_named():
    mesh = meshes.figure_2()
    basis = Basis(mesh, 2)
    for call, message in [
        (lambda: Basis(mesh, 4), "degree must be at most 3"),
        (lambda: Basis(basis, 2), "must be a lagtri.Mesh"),
        (lambda: lagtri.interpolate(basis, np.ones(8), [[1, 1]]), "basis.points"),
        (lambda: basis.mass(np.ones(basis.n_nodes)), "each of the 7 cells"),
        (lambda: basis.mass(np.eye(2)), "must be a number, or"),
        (lambda: basis.stiffness(lambda x: x), "points, but has shape"),
        (lambda: basis.stiffness(np.nan), "not finite"),
        (lambda: mesh.quadrature(99), "order must be at most"),
        (lambda: mesh.locate([1, 2, 3]), r"shape \[..., 2\]"),
        (lambda: lagtri.HatLinear(2, 1, 5, "linear"), "outside must be one of"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
