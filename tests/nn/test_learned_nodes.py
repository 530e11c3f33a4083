import copy
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torch import func
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import lagtri
from tests.support import meshes, oracle

GRID = lagtri.meshing.grid(*[np.linspace(0, 1, 6)] * 2)


def layer_on(mesh, **options):
    torch.manual_seed(0)
    return lagtri.LagLinear(mesh, 1, learn_nodes=True, **{"dtype": torch.float64} | options)


def train(layer, steps, lr=0.03, model=None):
    """Fit a sharp front. Returns the last loss."""
    x = torch.rand(1500, 2, dtype=layer.weight.dtype, generator=torch.Generator().manual_seed(0))
    y = torch.tanh(30 * (x[:, :1] - 0.47 - 0.1 * x[:, 1:]))
    optimiser = torch.optim.Adam(layer.parameters(), lr=lr)
    for _ in range(steps):
        optimiser.zero_grad()
        loss = ((layer if model is None else model)(x) - y).square().mean()
        loss.backward()
        optimiser.step()
    return loss.item()


def signed_volumes(points, simplices):
    return np.linalg.det(points[simplices[:, 1:]] - points[simplices[:, :1]])


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_gradient_to_the_nodes_matches_equation_5(dim, device):
    mesh = lagtri.meshing.multiscale(np.random.default_rng(0).random((200, dim)), 2**dim + 12)
    layer = layer_on(mesh, device=device)
    x = meshes.points_on_faces(mesh, dim + 1, 40)[0]
    layer(torch.tensor(x, device=device)).sum().backward()
    direction = torch.randn_like(layer.node_shift)
    motion = 1e-7 * torch.autograd.grad(layer.nodes, layer.node_shift, direction)[0].cpu().numpy()
    ends = [oracle.equation_5(mesh.points + sign * motion, mesh.simplices, x) for sign in (1, -1)]
    expected = ((ends[0] - ends[1]) @ layer.weight.numpy(force=True)).sum() / 2e-7
    assert abs(expected) > 0.01
    assert_allclose((layer.node_shift.grad * direction).sum().item(), expected, rtol=1e-5)


@pytest.mark.parametrize("notched", [False, True])
def test_derivatives_of_any_order_inside_and_outside(notched):
    mesh = lagtri.meshing.grid(*[np.linspace(0, 1, 4)] * 2)
    if notched:
        mesh = lagtri.Mesh(
            mesh.points, mesh.simplices[mesh.points[mesh.simplices].mean(axis=1).min(axis=1) < 1 / 3]
        )
    layer = layer_on(mesh)

    def function(shift, weight, x):
        return func.functional_call(layer, {"node_shift": shift, "weight": weight}, x)

    def slope_loss(*inputs):
        return func.grad(lambda x: function(*inputs[:2], x).sin().sum())(inputs[2]).square().sum()

    inputs = (
        0.05 * torch.randn_like(layer.node_shift),
        layer.weight,
        torch.tensor(meshes.points_around(mesh, 25)),
    )
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    options = {"fast_mode": True, "eps": 1e-7}
    for each in (function, slope_loss):
        assert torch.autograd.gradcheck(each, inputs, check_forward_ad=True, **options)
        assert torch.autograd.gradgradcheck(each, inputs, check_fwd_over_rev=True, **options)
    assert_close(func.jacfwd(slope_loss)(*inputs), func.jacrev(slope_loss)(*inputs))
    hessians = [outer(func.jacfwd(function))(*inputs) for outer in (func.jacfwd, func.jacrev)]
    assert_close(*hessians)
    assert not layer.node_shift.any()


def test_nodes_gather_at_a_front_and_the_locator_follows():
    layer = layer_on(GRID)
    assert train(layer, 300) < train(lagtri.LagLinear(GRID, 1), 300) / 20
    x = meshes.points_on_faces(GRID, 3)[0]
    assert_allclose(layer.nodes.detach(), layer.mesh.points)
    expected = oracle.equation_5(layer.mesh.points, GRID.simplices, x) @ layer.weight.numpy(force=True)
    assert_allclose(layer(torch.tensor(x)).detach(), expected, atol=1e-10)


@given(
    make=st.sampled_from([meshes.clustered, meshes.with_holes, meshes.random_mesh]),
    dim=st.integers(1, 3),
    size=st.sampled_from([0.1, 1, 1e3]),
)
def test_no_step_turns_a_cell_over_or_changes_the_region(make, dim, size):
    mesh = make(dim)
    layer = layer_on(mesh, dtype=torch.float32)
    for _ in range(4):
        layer.node_shift.data += size * torch.randn_like(layer.node_shift)
        points = layer.mesh.points
        shares = signed_volumes(points, mesh.simplices) / signed_volumes(mesh.points, mesh.simplices)
        assert shares.min() >= 0.0099
        assert_allclose(layer.mesh.volumes.sum(), mesh.volumes.sum(), rtol=1e-12)
        assert_array_equal(layer.mesh.bounds, mesh.bounds)
        assert_allclose(layer.nodes.detach(), points)


def test_moved_nodes_travel_with_the_module_and_keep_their_precision():
    layer, x = layer_on(GRID, dtype=torch.float32), torch.rand(30, 2)
    train(layer, 20)
    loaded = layer_on(meshes.figure_2(), dtype=torch.float32)
    loaded.load_state_dict(layer.state_dict())
    copies = loaded, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))
    for other in copies:
        assert_close(other(x), layer(x), rtol=0, atol=0)
    assert {train(other, 5) for other in copies} == {train(layer, 5)}
    before = layer.mesh.points
    assert_array_equal(layer.bfloat16().mesh.points, before)
    assert train(layer, 2) < 1


def test_a_jammed_mesh_survives_a_half_checkpoint_and_a_layer_with_fixed_nodes():
    layer, x = layer_on(GRID, dtype=torch.float32), torch.rand(300, 2)
    train(layer, 100, lr=0.3)
    state, halved, fixed = layer.state_dict(), layer_on(GRID, dtype=torch.float32), lagtri.LagLinear(GRID, 1)
    halved.load_state_dict(state | {"node_shift": state["node_shift"].bfloat16()})
    fixed.load_state_dict(state, strict=False)
    restarted = copy.deepcopy(layer)
    restarted.load_state_dict(fixed.state_dict())
    assert not restarted.node_shift.any()
    for other in (halved, fixed, restarted):
        assert_close(other(x), layer(x), atol=1e-4, rtol=0)


def test_compiled_training_equals_eager_and_a_stale_locator_raises():
    torch.compiler.reset()
    eager, layer = layer_on(GRID), layer_on(GRID)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert_allclose(train(layer, 30, 0.2, compiled), train(eager, 30, 0.2))
    x = torch.rand(1500, 2, dtype=torch.float64)
    assert_close(torch.export.export(layer, (x,)).module()(x), eager(x))
    layer.node_shift.data *= 0.9
    with pytest.raises(RuntimeError, match=r"settle_nodes\(\)"):
        compiled(x)
    layer.settle_nodes()
    assert_close(compiled(x), layer(x))


def test_distortion_measures_the_stretch_of_each_cell():
    layer = layer_on(lagtri.meshing.grid([0.0, 1, 2]))
    assert layer.distortion() == 0
    layer.node_shift.data[1] = 0.5
    assert_allclose(layer.distortion().item(), (1.5**2 + 1.5**-2 + 0.5**2 + 0.5**-2) / 2 - 2)
    assert torch.autograd.grad(layer.distortion(), layer.node_shift)[0][1] > 0


def test_the_encoder_learns_nodes_too():
    layer, encoder = layer_on(GRID), lagtri.LagEncoder(GRID, learn_nodes=True).double()
    x = torch.rand(30, 2, dtype=torch.float64)
    (layer(x) + encoder(x) @ layer.weight).sum().backward()
    assert_close(encoder.node_shift.grad, layer.node_shift.grad)


def test_what_cannot_be_right_raises():
    layer, x = layer_on(GRID), torch.rand(3, 2)

    def shifted(shift):
        return func.functional_call(layer, {"node_shift": shift}, x)

    with pytest.raises(ValueError, match="turns a cell over"):
        shifted(5 * torch.randn(36, 2))
    with pytest.raises(ValueError, match="vmap cannot run over"):
        func.vmap(shifted)(torch.zeros(2, 36, 2))
    graph = make_fx(layer)(x)
    train(layer, 1)
    with pytest.raises(RuntimeError, match="settle_nodes"):
        graph(x)
    layer.node_shift.data[7] = np.nan
    with pytest.raises(ValueError, match="training has diverged"):
        layer(x)
