"""Layers on higher degrees, fixed nodes, and the smooth layer."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import lagtri
from lagtri import Basis
from tests.support import meshes

MESH = meshes.figure_2()
LAYERS = {
    "cubic": lambda mesh: lagtri.LagLinear(Basis(mesh, 3), 2),
    "learned nodes": lambda mesh: lagtri.LagLinear(Basis(mesh, 2), 2, "linear", learn_nodes=True),
    "fixed": lambda mesh: lagtri.LagLinear(Basis(mesh, 2), 2).fix([0, 5], [1, 2]),
    "smooth": lambda mesh: lagtri.LagSpline(mesh, 2),
}
each_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)


def shaken(layer):
    torch.manual_seed(0)
    for parameter in layer.parameters():
        parameter.data = 0.1 * torch.randn_like(parameter)
    layer.settle_nodes()
    return layer.eval()


def queries(count=20, dtype=torch.float32):
    return torch.tensor(meshes.points_around(MESH, count), dtype=dtype)


def test_the_encoders_forms_agree_with_the_layer(device):
    basis, x = Basis(MESH, 3), queries().to(device)
    layer, encoder = lagtri.LagLinear(basis, 2, device=device), lagtri.LagEncoder(basis, device=device)
    index, weight = encoder.sparse(x.view(4, 5, 2))
    assert index.shape == (4, 5, 10)
    for out in (
        encoder(x) @ layer.weight,
        encoder.design_matrix(x) @ layer.weight,
        (weight[..., None] * layer.weight[index]).sum(2),
    ):
        assert_close(out.view(20, 2), layer(x))


@each_layer
def test_saving_copying_and_casting(make):
    layer, x, file = shaken(make(MESH)), queries(), io.BytesIO()
    torch.save(layer.state_dict(), file)
    file.seek(0)
    other = make(meshes.random_mesh(2))
    other.load_state_dict(torch.load(file))
    (averaged := make(MESH)).load_state_dict(
        {key: (value.double() * 2) / 2 for key, value in layer.state_dict().items()}
    )
    for each in (other, averaged, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_close(each.eval()(x), layer(x))
    half = other.bfloat16()(x)
    assert half.dtype == torch.bfloat16
    assert_close(half.float(), layer(x), atol=0.05, rtol=0.05)


def test_a_state_brings_its_degree_and_its_fixed_nodes():
    x = queries()
    plain, other = lagtri.LagLinear(MESH, 2).eval(), lagtri.LagLinear(MESH, 2).eval()
    for layer in (shaken(LAYERS["fixed"](MESH)), plain):
        other.load_state_dict(layer.state_dict())
        assert other.basis.degree == layer.basis.degree
        assert torch.equal(other(x), layer(x))
    with pytest.raises(ValueError, match="saved nodes need"):
        other.load_state_dict(lagtri.LagSpline(MESH, 2).state_dict())


@each_layer
def test_compile_export_and_vmap(make):
    torch.compiler.reset()
    layer, x = shaken(make(MESH)), queries().requires_grad_()
    exported = torch.export.export(layer, (x.detach(),)).module()
    for function in (torch.compile(layer, fullgraph=True, backend="aot_eager"), exported, torch.vmap(layer)):
        assert_close(*[(out, *torch.autograd.grad(out.square().sum(), x)) for out in (function(x), layer(x))])


def test_interpolate_compiles_and_vmaps_over_values_and_queries():
    torch.compiler.reset()
    basis = Basis(MESH, 2)
    values, x = torch.rand(3, basis.n_nodes, 2), queries(12).view(3, 4, 2)
    compiled = torch.compile(lagtri.interpolate, fullgraph=True, backend="aot_eager")
    assert_close(compiled(basis, values[0], x), lagtri.interpolate(basis, values[0], x))
    for dims, given in (((0, 0), x), ((0, None), x[0])):
        mapped = torch.vmap(lambda values, x: lagtri.interpolate(basis, values, x), dims)(values, given)
        assert_close(mapped, compiled(basis, values, given, batched=True))


@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize("shape", [(3, 5, 2), (3, 2, 4, 2), (1, 2, 4, 2), (5, 2), (3, 0, 2)])
def test_a_batch_of_fields_equals_a_loop(shape, degree):
    basis, rng = Basis(MESH, degree), np.random.default_rng(0)
    values, x = rng.random((3, basis.n_nodes, 2)), 4 * rng.random(shape)
    members = np.broadcast_to(x, (3, *shape[len(shape) > 2 :]))
    expected = torch.tensor(
        np.stack([lagtri.interpolate(basis, *each, "nan") for each in zip(values, members, strict=True)])
    )
    for given in (values, torch.tensor(values)):
        out = torch.as_tensor(lagtri.interpolate(basis, given, x, "nan", batched=True))
        assert out.is_contiguous()
        assert_close(out, expected, equal_nan=True)
    with pytest.raises(ValueError, match="pass batched=True"):
        lagtri.interpolate(basis, values, x)
    with pytest.raises(ValueError, match="for 3 fields"):
        lagtri.interpolate(basis, values, np.ones((2, 5, 2)), batched=True)


def test_gradients_reach_the_nodes_of_a_quadratic_basis():
    layer = shaken(
        lagtri.LagLinear(Basis(lagtri.meshing.grid(*[range(3)] * 2), 2), 1, learn_nodes=True)
    ).double()
    x = 2 * torch.rand(9, 2, dtype=torch.float64)

    def function(shift):
        return torch.func.functional_call(layer, {"node_shift": shift}, x)

    shift = layer.node_shift.detach().clone().requires_grad_()
    assert torch.autograd.gradcheck(function, shift, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, shift)


@pytest.mark.parametrize("sparse", [False, True])
def test_fixed_nodes_hold_whatever_the_optimiser_does(sparse):
    basis = Basis(lagtri.meshing.grid(*[range(3)] * 2), 2)
    edge = basis.points[basis.on_boundary]
    layer = lagtri.LagLinear(basis, 2, sparse=sparse).fix(basis.on_boundary, edge**2).fix([4], 7)
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.1, weight_decay=0 if sparse else 0.5)
    for _ in range(3):
        optimiser.zero_grad()
        layer(2 * torch.rand(99, 2)).sub(9).square().mean().backward()
        optimiser.step()
    x = torch.tensor([[0, 0.3], [1.7, 2], [1, 1]])
    assert_close(layer(x), torch.cat([x[:2] ** 2, torch.full((1, 2), 7)]))
    assert_close(layer(torch.tensor(basis.points)), layer.values)
    assert not layer.weight.grad.to_dense()[layer.fixed].any()
    with pytest.raises(ValueError, match=r"have shape \[1\] or \[1, 2\]"):
        layer.fix([3], [1, 2, 3])
    with pytest.raises(ValueError, match=r"finite in torch\.float16"):
        layer.half().fix([3], 1e6)


@pytest.mark.parametrize("dim", [1, 2])
def test_the_smooth_layer_has_its_values_and_slopes_and_no_kink(dim, device):
    mesh = meshes.with_holes(dim)
    layer = shaken(lagtri.LagSpline(mesh, 1, "linear", device=device, dtype=torch.float64))

    def jets(points):
        x = torch.tensor(points, device=device, requires_grad=True)
        return torch.cat([out := layer(x), *torch.autograd.grad(out.sum(), x)], dim=1)

    used, nodal = (
        np.unique(mesh.simplices),
        torch.cat([layer.weight, layer.rise[..., 0] / layer.spacing], dim=1),
    )
    assert_close(jets(mesh.points[used]), nodal[used])
    # Points on the cells' facets, and on the lines from their corners to their centres.
    corners, rng = mesh.points[mesh.simplices[::3]], np.random.default_rng(0)
    seams = np.vstack(
        [meshes.points_on_faces(mesh, dim, 40)[0], 0.6 * corners[:, 0] + 0.4 * corners.mean(axis=1)]
    )
    steps = 1e-11 * rng.normal(size=seams.shape)
    one, other = (jets(seams + step) for step in (steps, -steps))
    assert_close(one, other, rtol=1e-4, atol=1e-4)


def test_the_smooth_layer_holds_every_quadratic():
    mesh = meshes.with_holes(2)
    layer, nodes = lagtri.LagSpline(mesh, 1, dtype=torch.float64), torch.tensor(mesh.points)
    form = torch.tensor([[2, -1], [-1, 6]]).double()
    layer.weight.data = ((nodes @ form) * nodes).sum(dim=1, keepdim=True) / 2
    layer.rise.data = ((nodes @ form) * layer.spacing)[..., None]
    hessians = torch.vmap(torch.func.hessian(layer))(torch.tensor(mesh.sample(30, seed=0)))
    assert_close(hessians[:, 0], form.expand(30, 2, 2))
    with pytest.raises(ValueError, match="1 or 2 dimensions"):
        lagtri.LagSpline(meshes.random_mesh(3), 1)


def test_a_state_of_the_wrong_shape_leaves_the_fixed_nodes_alone():
    layer, x = LAYERS["fixed"](MESH).eval(), queries()
    before, other = layer(x), LAYERS["fixed"](meshes.random_mesh(2)).state_dict()
    for state in (
        lagtri.LagLinear(layer.basis, 3).state_dict(),
        lagtri.LagLinear(layer.basis, 3).fix([1], 9).state_dict(),
        other | {"fixed": other["fixed"][:3]},
        {key: value for key, value in other.items() if key != "fixed_values"},
    ):
        with pytest.raises((ValueError, RuntimeError), match=r"size mismatch|must have shapes"):
            layer.load_state_dict(state, strict=False)
        assert torch.equal(layer(x), before)
        assert layer.fixed.nonzero().tolist() == [[0], [5]]


def test_fixed_nodes_outlast_the_meta_device():
    with torch.device("meta"):
        lazy = LAYERS["fixed"](MESH)
    for layer in (lazy, LAYERS["fixed"](MESH).to("meta")):
        assert layer.values.is_meta
        layer.to_empty(device="cpu").reset_parameters()
        assert layer.fixed.nonzero().tolist() == [[0], [5]]
        assert layer.values[[0, 5]].tolist() == [[1, 1], [2, 2]]
