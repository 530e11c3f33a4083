"""Degrees 2 and 3, and the rule "linear", on both back ends against each cell's polynomial."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import lagtri
from tests.support import meshes, oracle

ELEMENTS = [(1, 3), (2, 2), (2, 3), (3, 2), (3, 3), (5, 3)]


def example(dim, degree, device, channels=2):
    mesh = meshes.with_holes(dim, n_nodes=[9, 12, 8, 7, 7][dim - 1])
    basis, rng = lagtri.Basis(mesh, degree), np.random.default_rng(0)
    return basis, torch.tensor(rng.normal(size=(basis.n_nodes, channels)), device=device, requires_grad=True)


def inside(basis, device, count=12):
    x = meshes.points_on_faces(basis.mesh, basis.dim + 1, count)[0]
    return torch.tensor(x, device=device, requires_grad=True)


@pytest.mark.parametrize(("dim", "degree"), ELEMENTS)
def test_values_are_those_of_each_cells_polynomial_at_the_closest_point(dim, degree, device, interpreted):
    basis, values = example(dim, degree, device, channels=[1, 9, 2][degree - 1])
    mesh = basis.mesh
    x = inside(basis, "cpu").numpy(force=True) if interpreted and dim > 3 else meshes.mixed_queries(mesh, 6)
    closest = torch.tensor(oracle.closest_points(mesh.points, mesh.simplices, x), device=device)
    expected, x = oracle.polynomial_field(basis, values, closest), torch.tensor(x, device=device)
    grad = torch.rand_like(expected)
    assert_close(lagtri.interpolate(basis, values.detach(), x), expected)
    for queries in (x, x.clone().requires_grad_()):  # the fused kernel, and the operators one by one
        out = lagtri.interpolate(basis, values, queries)
        assert_close(out, expected)
        assert_close(
            *(torch.autograd.grad(each, values, grad, retain_graph=True) for each in (out, expected))
        )


@pytest.mark.parametrize(("dim", "degree"), ELEMENTS[:4])
def test_derivatives_of_every_order_equal_the_polynomials(dim, degree, device, interpreted):
    basis, values = example(dim, degree, device)
    x, results = inside(basis, device), []
    for function in (lagtri.interpolate, oracle.polynomial_field):
        torch.manual_seed(0)
        out, found = function(basis, values, x), []
        for _ in range(3 if interpreted and dim != 1 else 4):
            out, to_values = torch.autograd.grad(
                out.sin().sum() + 0 * (x**5).sum(), (x, values), create_graph=True
            )
            found += [out, to_values]
            out = out * torch.rand_like(out) / out.detach().abs().max()
        results.append(found)
    for result, expected in zip(*results, strict=True):
        assert_close(result, expected, rtol=0, atol=1e-8 * expected.abs().max().item())


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("outside", ["nearest", "linear"])
def test_gradcheck_inside_and_outside(degree, outside):
    basis, values = example(2, degree, "cpu", channels=1)
    x = torch.tensor(meshes.points_around(basis.mesh, 8), requires_grad=True)

    def function(values, x):
        return lagtri.interpolate(basis, values, x, outside)

    assert torch.autograd.gradcheck(function, (values, x), check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, (values, x), check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("degree", [2, 3])
def test_forward_mode_nests_and_ends_in_zero(degree):
    basis, values = example(2, degree, "cpu", channels=1)
    x, cell = inside(basis, "cpu", 1).detach(), basis.mesh.locate(inside(basis, "cpu", 1))[0]
    ours, theirs = (
        lambda x: lagtri.interpolate(basis, values, x),
        lambda x: oracle.polynomial_field(basis, values, x, cell),
    )
    for jacobian in (torch.func.jacfwd, torch.func.jacrev, torch.func.jacfwd, torch.func.jacfwd):
        ours, theirs = jacobian(ours), jacobian(theirs)
        assert_close(ours(x), theirs(x))
    assert not ours(x).any()


@pytest.mark.parametrize(("dim", "degree"), [(1, 1), (2, 1), (3, 1), (2, 3)])
def test_linear_continues_a_cell_that_has_the_closest_point(dim, degree, device):
    basis, values = example(dim, degree, device, channels=1)
    mesh = basis.mesh
    x = meshes.mixed_queries(mesh, 8)
    closest = oracle.closest_points(mesh.points, mesh.simplices, x)
    x = torch.tensor(x, device=device, requires_grad=True)
    out = lagtri.interpolate(basis, values, x, "linear")
    assert_close(lagtri.interpolate(basis, values.detach(), x.detach(), "linear"), out)
    result, is_matched = torch.cat([out, *torch.autograd.grad(out.sum(), x)], dim=1), np.zeros(len(x), bool)
    for cell in range(mesh.n_cells):
        holds = oracle.equation_5(mesh.points, mesh.simplices[[cell]], closest, 1e-9).any(axis=1)
        out = oracle.polynomial_field(basis, values, x, np.full(len(x), cell))
        expected = torch.cat([out, *torch.autograd.grad(out.sum(), x)], dim=1)
        is_matched |= holds & result.isclose(expected, atol=1e-7).all(dim=1).cpu().numpy()
    assert is_matched.all()


def test_linear_continues_beyond_a_box(device):
    mesh = lagtri.meshing.grid([0.0, 1, 2], [0.0, 1])
    x = torch.tensor([[-3, 0.5], [9, 9], [np.nan, 0], [1, -1e6]], dtype=torch.float64, device=device)
    plane = x.new_tensor([2, -3])
    assert_close(
        lagtri.interpolate(mesh, x.new_tensor(mesh.points) @ plane, x, "linear"), x @ plane, equal_nan=True
    )


@pytest.mark.parametrize("outside", ["zero", "nan"])
def test_queries_without_a_place_touch_no_gradient(outside, device):
    basis, values = example(2, 3, device, channels=1)
    x = (
        torch.cat([inside(basis, device, 2), values.new_tensor([[9, 9], [np.nan, 0]])])
        .detach()
        .requires_grad_()
    )
    out = lagtri.interpolate(basis, values, x, outside)
    assert_close(out[2:, 0], out.new_tensor([0 if outside == "zero" else np.nan, np.nan]), equal_nan=True)
    assert_close(lagtri.interpolate(basis, values.detach(), x.detach(), outside), out, equal_nan=True)
    (slopes,) = torch.autograd.grad(out.sum(), x, create_graph=True)
    to_values, to_x = torch.autograd.grad(slopes.square().sum(), (values, x))
    assert not slopes[2:].any()
    assert not to_x[2:].any()
    assert to_values.isfinite().all()
    with pytest.raises(ValueError, match="1 of 4 queries lie outside"):
        lagtri.interpolate(basis, values, x, "raise")


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_the_meshes_nodes_give_their_values_exactly(dtype, device):
    basis, values = example(2, 3, device)
    used, table = np.unique(basis.mesh.simplices), values.detach().to(dtype)
    x = torch.tensor(basis.points[used], device=device)
    assert torch.equal(lagtri.interpolate(basis, table, x), table[used])
