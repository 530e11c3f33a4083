import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import lagtri
from lagtri import Basis, meshing
from tests.support import meshes


def box(dim, count, seed):
    corners = meshing.grid(*[[0, 1]] * dim).points
    return meshing.delaunay(np.vstack([corners, np.random.default_rng(seed).random((count, dim))]))


def noise(basis, *channels):
    return np.random.default_rng(0).normal(size=(basis.n_nodes, *channels))


@pytest.mark.parametrize(("dim", "degree"), [(1, 3), (2, 1), (2, 2), (2, 3), (3, 2)])
def test_refinement_keeps_the_function_even_across_slits(dim, degree):
    coarse = Basis(meshes.soup(meshes.with_holes(dim)), degree)
    values, x = noise(coarse, 2), coarse.mesh.sample(300, seed=0)
    for fine in (meshing.refine(coarse.mesh), meshing.refine(coarse.mesh, [0, 3])):
        expected = lagtri.interpolate(coarse, values, x)
        assert_allclose(
            lagtri.interpolate(Basis(fine, degree), fine.history.transfer(values, coarse), x),
            expected,
            atol=1e-9,
        )
    with pytest.raises(ValueError, match="earlier mesh"):
        fine.history.transfer(values, Basis(meshes.transformed(coarse.mesh, 2), degree))


def test_tensors_stay_tensors_and_pass_gradients():
    source, target = Basis(box(2, 3, 0), 2), Basis(box(2, 4, 1), 3)
    values = torch.tensor(noise(source, 2), requires_grad=True)
    assert torch.autograd.gradcheck(lambda values: source.transfer(values, target), values)
    for conservative in (False, True):
        result = source.transfer(values.detach().float(), target, conservative=conservative)
        assert result.dtype == torch.float32
        assert_allclose(
            result, source.transfer(values.numpy(force=True), target, conservative=conservative), atol=1e-5
        )
    with pytest.raises(ValueError, match="detached"):
        source.transfer(values, target, conservative=True)


@pytest.mark.parametrize("counts", [(60, 5), (5, 60)])
@pytest.mark.parametrize(("dim", "degrees"), [(1, (3, 1)), (2, (1, 1)), (2, (2, 3)), (3, (2, 1))])
def test_a_conservative_transfer_is_the_orthogonal_projection(dim, degrees, counts):
    one, other = (
        Basis(box(dim, count, count), degree) for count, degree in zip(counts, degrees, strict=True)
    )
    u, v = noise(one), noise(other)
    there, back = one.transfer(u, other, conservative=True), other.transfer(v, one, conservative=True)
    assert_allclose((other.mass() @ there).sum(), (one.mass() @ u).sum(), atol=1e-11)
    assert_allclose(v @ other.mass() @ there, u @ one.mass() @ back, atol=1e-11)
    x = np.random.default_rng(0).random((400_000, dim))
    product = lagtri.interpolate(one, u, x) * lagtri.interpolate(other, v, x)
    assert_allclose(v @ other.mass() @ there, product.mean(), atol=4 * product.std() / len(x) ** 0.5)


def test_a_conservative_transfer_keeps_what_the_target_can_hold():
    coarse = Basis(meshes.transformed(meshes.with_holes(2), 100, [5e5, 5e6]), 2)
    fine, values = Basis(meshing.refine(coarse.mesh), 3), noise(coarse)
    used = np.unique(coarse.cells)
    there = coarse.transfer(values, fine, conservative=True)
    assert_allclose(fine.transfer(there, coarse, conservative=True)[used], values[used], atol=1e-6)
    assert_allclose(coarse.transfer(values, coarse, conservative=True)[used], values[used], atol=1e-6)


def test_a_constant_stays_one_where_the_regions_differ():
    source, target = Basis(meshes.with_holes(2), 2), meshes.transformed(box(2, 30, 0), 2, -0.5)
    assert_allclose(source.transfer(np.full(source.n_nodes, 7.0), target, conservative=True), 7)


def test_one_cell_may_cover_more_than_a_batch():
    coarse, fine = Basis(box(2, 0, 0)), meshing.grid(*[np.linspace(0, 1, 111)] * 2)
    assert_allclose(coarse.transfer(coarse.points, fine, conservative=True), fine.points, atol=1e-12)
