import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lagtri
from lagtri import meshing
from tests.support import meshes, oracle


def assert_refines(fine, coarse):
    assert_array_equal(fine.points[: coarse.n_nodes], coarse.points)
    assert_allclose(fine.volumes.sum(), coarse.volumes.sum())
    assert_allclose(*(oracle.boundary_measure(mesh.points, mesh.simplices) for mesh in (fine, coarse)))
    values = np.random.default_rng(0).normal(size=(coarse.n_nodes, 2))
    x = meshes.points_on_faces(coarse, coarse.dim + 1)[0]
    before = lagtri.interpolate(coarse, values, x, "raise")
    assert_allclose(lagtri.interpolate(fine, fine.history.transfer(values), x, "raise"), before, atol=1e-8)


@pytest.mark.parametrize("dim", meshes.DIMS)
def test_uniform(dim):
    coarse = meshes.with_holes(dim)
    fine = meshing.refine(coarse)
    assert_refines(fine, coarse)
    assert fine.n_nodes == coarse.n_nodes + len(coarse.edges)
    assert_allclose(np.sort(fine.volumes), np.sort(coarse.volumes).repeat(2**dim) / 2**dim)


@given(dim=st.integers(1, 4), seed=st.integers(0, 10**6), share=st.sampled_from([0, 0.05, 1]))
def test_marked(dim, seed, share):
    coarse = meshes.with_holes(dim, seed)
    marked = np.random.default_rng(seed).random(coarse.n_cells) < share
    fine = meshing.refine(coarse, marked)
    assert_refines(fine, coarse)
    assert not set(map(tuple, coarse.simplices[marked].tolist())) & set(map(tuple, fine.simplices.tolist()))
    assert_array_equal(meshing.refine(coarse, np.flatnonzero(marked)).simplices, fine.simplices)


def test_repeated_refinement_stays_local_and_well_shaped():
    mesh = meshing.grid(*[range(5)] * 3)
    for _ in range(30):
        mesh = meshing.refine(mesh, meshing.occupancy(mesh, [[1.3, 2.4, 0.7]]) > 0)
    assert mesh.volumes.min() < 1e-9
    assert mesh.n_nodes < 1000
    assert meshing.quality(mesh).min() > 0.5


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_toward_data(dim):
    coarse = meshes.with_holes(dim)
    x = np.random.default_rng(0).random((5000, dim)) ** 3
    fine = meshing.multiscale(x, 600, start=coarse)
    assert fine.n_nodes == 600
    assert_refines(fine, coarse)
    assert meshing.occupancy(fine, x).max() < meshing.occupancy(coarse, x).max() / 5


def test_flat_cells_are_dropped():
    coarse = lagtri.Mesh([[0, 0], [1, 0], [2, 0], [1, 1]], [[0, 1, 2], [3, 3, 0], [0, 1, 3], [1, 2, 3]])
    assert len(np.unique(meshing.refine(coarse).simplices)) == meshing.refine(coarse).n_nodes == 9
    fine = meshing.multiscale([[1.2, 0.1], [1.3, 0.1]], 5, start=coarse)
    assert fine.points[-1].tolist() == [1.5, 0.5]


def test_transfer_takes_tensors_from_any_earlier_mesh():
    mesh = meshes.clustered(2)
    values = torch.tensor(mesh.points[:20], requires_grad=True)
    result = mesh.history.transfer(values)
    assert_allclose(result.detach(), mesh.points)
    assert_allclose(torch.autograd.grad(result.sum(), values)[0].sum(), 2 * mesh.n_nodes)
    with pytest.raises(ValueError, match="a row for each node"):
        mesh.history.transfer(np.ones(2))


def test_bad_input_is_named():
    mesh = meshes.figure_2()
    for cells, cause in (([7], "no cell 7"), ([True], r"shape \(7,\)")):
        with pytest.raises(ValueError, match=cause):
            meshing.refine(mesh, cells)
    with pytest.raises(ValueError, match="no point of x lies in"):
        meshing.multiscale([[9, 9]], 20, start=mesh)
    with pytest.raises(ValueError, match="too few nodes"):
        meshing.multiscale([[1, 1]], 7, start=mesh)
