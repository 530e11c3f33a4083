"""torch.func, compile, export and the other ways in which torch looks inside a call."""

import io
from functools import partial

import pytest
import torch
from torch import func
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import lagtri
from lagtri.kernels import ops
from tests.support import meshes

MESH = meshes.figure_2()
interpolate = partial(lagtri.interpolate, MESH)


def operands(*batch, device="cpu"):
    torch.manual_seed(0)
    shapes = (*batch, 8, 2), (*batch, 5, 2)
    return [3 * torch.rand(shape, dtype=torch.float64, device=device) for shape in shapes]


def loss(values, x):
    return interpolate(values, x).sin().sum()


@pytest.mark.filterwarnings("error")  # torch warns when it falls back to a loop
@pytest.mark.parametrize("function", [interpolate, func.grad(loss, (0, 1))], ids=["value", "grad"])
@pytest.mark.parametrize("dims", [(0, None), (None, 0), (0, 0), (2, 1)])
def test_vmap_equals_a_loop(dims, function, device):
    batched = operands(3, device=device)
    members = [
        [t[0] if dim is None else t[i] for t, dim in zip(batched, dims, strict=True)] for i in range(3)
    ]
    inputs = [t[0] if dim is None else t.movedim(0, dim) for t, dim in zip(batched, dims, strict=True)]
    result = func.vmap(function, dims)(*inputs)
    for i, member in enumerate(members):
        assert_close(result[i] if function is interpolate else tuple(r[i] for r in result), function(*member))


def test_gradients_flow_back_through_vmap():
    inputs = [tensor.requires_grad_() for tensor in operands(2)]
    assert torch.autograd.gradcheck(func.vmap(interpolate), inputs, check_forward_ad=True)


@pytest.mark.parametrize("jacobian", [func.jacrev, func.jacfwd])
def test_jacobians_and_hessians_equal_autograd(jacobian):
    inputs = tuple(operands())
    assert_close(
        jacobian(interpolate, (0, 1))(*inputs), torch.autograd.functional.jacobian(interpolate, inputs)
    )
    for inner in (func.jacrev, func.jacfwd):
        hessian = jacobian(inner(loss, (0, 1)), (0, 1))(*inputs)
        assert_close(hessian, torch.autograd.functional.hessian(loss, inputs))
    assert_close(hessian, torch.autograd.functional.hessian(loss, inputs, vectorize=True))


def test_the_encoder_under_vmap_and_jacfwd():
    encoder, (values, x) = lagtri.LagEncoder(MESH), operands()
    slopes = func.vmap(func.jacfwd(encoder))(x)
    assert_close(values.T @ slopes, func.vmap(func.jacrev(partial(interpolate, values)))(x))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_a_tangent_may_have_another_dtype(dtype, device):
    def function(values, x):
        return (interpolate(values, x).mean() - 1.0) ** 2  # a Python float alone makes a float64 tangent

    doubles = tuple(operands(device=device))
    singles, tangents = tuple(t.float() for t in doubles), tuple(torch.ones_like(t) for t in doubles)
    result = func.jvp(func.grad(function, (0, 1)), singles, tuple(t.to(dtype) for t in tangents))[1]
    expected = func.jvp(func.grad(function, (0, 1)), doubles, tangents)[1]
    assert_close(result, expected, check_dtype=False, atol=5e-3, rtol=5e-3)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_forward_mode_when_compiled(backend):
    torch.compiler.reset()
    values, x = operands()
    slopes = func.jacfwd(lambda x: interpolate(values, x) + x[0])
    assert_close(torch.compile(slopes, backend=backend)(x[0]), slopes(x[0]))


def test_griddata_under_func_and_compile():
    torch.manual_seed(0)
    inputs = torch.rand(12, 2).double(), torch.rand(12).double(), torch.rand(5, 2).double()
    function = partial(lagtri.griddata, fill_value=0)
    expected = torch.autograd.functional.jacobian(function, inputs)
    assert expected[0].any()
    for jacobian in (func.jacrev, func.jacfwd):
        assert_close(jacobian(function, (0, 1, 2))(*inputs), expected)
    assert_close(torch.compile(function, backend="eager")(*inputs), function(*inputs))


def test_a_loss_on_the_slope_trains():
    torch.manual_seed(0)
    layer = lagtri.LagLinear(lagtri.meshing.grid([0.0, 0.4, 1], [0.0, 0.5, 1]), 1)
    optimiser, x = torch.optim.SGD(layer.parameters(), lr=0.2), torch.rand(200, 2, requires_grad=True)
    for _ in range(300):
        optimiser.zero_grad()
        (slope,) = torch.autograd.grad(layer(x).sum(), x, create_graph=True)
        (slope - torch.tensor([2.0, -1])).square().mean().backward()
        optimiser.step()
    assert_close(slope, torch.tensor([2.0, -1]).expand_as(x), atol=1e-3, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_opcheck(dtype):
    layer = lagtri.LagLinear(MESH, 2, dtype=dtype, learn_nodes=True)
    x, table, nodes = (t.detach().requires_grad_() for t in (operands()[1], layer.weight, layer.nodes))
    out, weight, index, place = ops.locate(layer._geometry.search.locator, x, 0, table, None)
    weight, out = weight.detach().requires_grad_(), out.detach().requires_grad_()
    knots, hats = torch.arange(8.0).double().view(2, 4), table.detach().view(2, 4, 2)
    heads, near = torch.rand(1, 3, 2, 4).double(), torch.tensor([[[0, 2], [1, -1], [2, 1]]]).int()
    element = torch.tensor(lagtri.Basis(MESH, 3).table.array(0))
    calls = {
        "attend": (heads.clone().requires_grad_(), heads + 1, heads + 2, near, 0.5),
        "attend_backward": (heads, heads + 1, heads + 2, near, 0.5, heads + 3),
        "hat_pairs": (x.detach(), knots, 0),
        "hat_encode": (x, knots.clone().requires_grad_(), 0),
        "hat_blend": (x, knots.clone().requires_grad_(), 0, hats.clone().requires_grad_()),
        "hat_backward": (x.detach(), knots, 0, hats, out.detach(), [True, False, True]),
        "locate": (layer._geometry.search.locator, x, 0, table, nodes),
        "interpolate": (layer._geometry.search.locator, x, 0, table, None, None),
        "shapes": (element, weight, weight.detach().clone().requires_grad_(), None, None, None),
        "blend": (index, weight, table),
        "scatter": (index, weight, out, 8),
        "row_dot": (index, out, table),
        "slope": (layer._geometry.search.locator, place, index, nodes, x, False, weight.dtype),
    }
    assert sorted(calls) == ops.__all__
    for name, args in calls.items():
        assert set(torch.library.opcheck(getattr(torch.ops.lagtri, name), args).values()) == {"SUCCESS"}


def model_for(mesh):
    """Every entry point, with a mesh that has never been used."""

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.encoder = lagtri.LagLinear(MESH, 2), lagtri.LagEncoder(MESH, "zero")

        def forward(self, x):
            direct = lagtri.interpolate(mesh, self.layer.weight[:, 0], x)[..., None]
            return self.layer(x) * direct + self.encoder(x) @ self.layer.weight

    return Model()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_serves_every_batch(backend):
    torch.compiler.reset()
    model = model_for(meshes.figure_2())
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    for count in (7, 30):
        x = torch.rand(count, 3, 2, requires_grad=True)
        with torch.compiler.set_stance("fail_on_recompile" if count > 7 else "default"):
            results = [f(x) for f in (compiled, model)]
        assert_close(*[(out, *torch.autograd.grad(out.sum(), (x, model.layer.weight))) for out in results])


def test_compiled_code_follows_the_mesh_and_still_raises():
    torch.compiler.reset()
    values, x = torch.arange(8.0), torch.ones(1, 2)
    compiled = torch.compile(lagtri.interpolate, fullgraph=True, backend="aot_eager")
    for scale in (1, 2):
        mesh = meshes.transformed(MESH, scale)
        assert_close(compiled(mesh, values, x, "raise"), lagtri.interpolate(mesh, values, x))
    with pytest.raises(ValueError, match="1 of 1 queries lie outside"):
        compiled(mesh, values, -x, "raise")


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_saves_runs_and_trains(strict):
    model, file, x = model_for(meshes.figure_2()), io.BytesIO(), torch.rand(9, 2, requires_grad=True)
    shapes = ({0: torch.export.Dim("batch")},)
    torch.export.save(
        torch.export.export(model, (x[:4].detach(),), dynamic_shapes=shapes, strict=strict), file
    )
    file.seek(0)
    results = [f(x) for f in (torch.export.load(file).module(), model)]
    assert_close(*[(out, *torch.autograd.grad(out.sum(), x)) for out in results])


def test_tracers_checkpointing_and_the_profiler():
    layer, x = lagtri.LagLinear(MESH, 2), torch.rand(9, 2)
    for model in (torch.nn.Sequential(layer), torch.nn.Sequential(lagtri.LagEncoder(MESH))):
        assert_close(torch.fx.symbolic_trace(model)(x), model(x))
    results = checkpoint(layer, x, use_reentrant=False), layer(x)
    assert_close(*[torch.autograd.grad(out.square().sum(), layer.weight) for out in results])
    with torch.profiler.profile() as profile:
        layer(x).sum().backward()
    assert {"lagtri::locate", "lagtri::scatter"} <= {event.name for event in profile.events()}


def test_a_step_reads_nothing_back_from_the_device():
    """Meta tensors have no values, so this is what capturing a CUDA graph needs."""
    layer = lagtri.LagLinear(MESH, 2, device="meta")
    x = torch.empty(5, 2, device="meta", requires_grad=True)
    layer(x).sum().backward()
    assert (x.grad.shape, layer.weight.grad.shape) == ((5, 2), (8, 2))
