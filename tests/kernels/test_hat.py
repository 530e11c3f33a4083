"""The hat operators against the dense Eq. 6."""

from functools import partial

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch import func
from torch.testing import assert_close

from lagtri.kernels import ops
from lagtri.kernels.queries import rule_for
from tests.support.oracle import equation_6


def operands(rows, features, n, channels, device="cpu", batch=()):
    torch.manual_seed(0)
    knots = (torch.rand(*batch, features, n, dtype=torch.float64) + 0.05).cumsum(-1)
    knots = knots / knots[..., -1:]
    x = 1.3 * torch.rand(*batch, rows, features, dtype=torch.float64) - 0.1
    return [t.to(device) for t in (x, knots, torch.randn(*batch, features, n, channels, dtype=torch.float64))]


def layer(x, knots, table, outside="nearest"):
    return ops.hat_blend(x, knots, rule_for(outside), table)


def dense(x, knots, table, outside="nearest"):
    return torch.einsum("qfn,fnc->qc", equation_6(x, knots, outside), table)


def with_gradients(function, inputs, grad):
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    out = function(*inputs)
    return out, *torch.autograd.grad(out, inputs, grad.to(out.dtype))


def check(shape, device, outside="nearest"):
    inputs = operands(*shape, device)
    grad = torch.randn(shape[0], shape[3], device=device)
    assert_close(*(with_gradients(partial(f, outside=outside), inputs, grad) for f in (layer, dense)))


@pytest.mark.parametrize("outside", ["nearest", "zero"])
@pytest.mark.parametrize(
    "shape", [(1, 1, 2, 1), (37, 35, 5, 1), (20, 3, 100, 5), (9, 5, 3, 150), (600, 5, 4, 35)]
)
def test_value_and_gradients_equal_equation_6(shape, outside, device):
    check(shape, device, outside)


@pytest.mark.parametrize("shape", [(9000, 33, 6, 35), (70, 70, 300, 150), (4500, 40, 70, 1)])
def test_blocks_and_threads(shape):
    check(shape, "cpu")


@given(st.integers(0, 300), st.integers(1, 40), st.integers(2, 80), st.sampled_from([1, 4, 7, 32, 70]))
@settings(suppress_health_check=[HealthCheck.too_slow])
def test_any_shape(rows, features, n, channels):
    check((rows, features, n, channels), "cpu")


@pytest.mark.parametrize("n", [2, 7, 64, 65, 257])
@pytest.mark.parametrize("outside", ["nearest", "zero", "nan"])
def test_the_basis_is_exact_at_knots_and_follows_the_rule(n, outside, device):
    x, knots, _ = (tensor.float() for tensor in operands(20, 3, n, 1, device))
    x[0, :2], x[1, 0] = torch.tensor([torch.inf, -torch.inf]), torch.nan
    hats = ops.hat_encode(torch.cat([knots.T, x]), knots, rule_for(outside))
    assert torch.equal(hats[:n], torch.eye(n, device=device)[:, None].expand(n, 3, n))
    assert_close(hats[n:], equation_6(x, knots, outside), equal_nan=True)
    assert_close(ops.hat_encode(x.requires_grad_(), knots, rule_for(outside)), hats[n:], equal_nan=True)


@pytest.mark.parametrize("rows", [6, 600])
@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(("outside", "value"), [("nearest", torch.nan), ("zero", torch.nan), ("nan", 9)])
def test_a_nan_row_touches_no_other(outside, value, create_graph, rows, device):
    x, knots, table = operands(rows, 3, 5, 32, device)
    x = x.clamp(0.6, 0.9)
    x[0, 1] = value
    inputs = [tensor.requires_grad_() for tensor in (x, knots, table)]
    out, expected = layer(*inputs, outside), dense(x[1:], knots, table)
    assert out[0].isnan().all()
    assert_close(out[1:], expected)
    grads = torch.autograd.grad(out[1:].sum(), inputs, create_graph=create_graph)
    assert_close(grads, torch.autograd.grad(expected.sum(), inputs))


def test_the_gradient_of_a_missing_row_is_dropped(device):
    x, knots, table = operands(600, 2, 5, 32, device)
    x[0] = torch.nan
    assert (
        torch.autograd.grad(layer(x, knots, table.requires_grad_()).square().nansum(), table)[0]
        .isfinite()
        .all()
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("rows", [50, 1200])
def test_narrow_tables_are_summed_in_float32(dtype, rows, device):
    x, knots, table = operands(rows, 20, 4, 35, device)
    inputs, grad = (x.float(), knots.float(), table.to(dtype)), torch.randn(rows, 35, device=device).to(dtype)
    results = with_gradients(layer, inputs, grad)
    assert [result.dtype for result in results] == [dtype, torch.float32, torch.float32, dtype]
    for result, expected in zip(
        results, with_gradients(dense, [t.double() for t in inputs], grad), strict=True
    ):
        assert_close(
            result.double(),
            expected,
            rtol=torch.finfo(result.dtype).eps,
            atol=1e-5 * expected.abs().max().item(),
        )


@pytest.mark.parametrize("grad", [torch.ones(1, 1).expand(30, 5), torch.arange(150.0).view(5, 30).T])
def test_strides(grad, device):
    inputs = operands(30, 4, 6, 5, device)
    strided, grad = [tensor.mT.contiguous().mT for tensor in inputs], grad.to(device)
    grad = grad.double() if grad.stride(0) else grad[:1, :1].double().expand_as(grad)
    assert_close(with_gradients(layer, strided, grad), with_gradients(dense, inputs, grad))
    strided[0] = inputs[0] = inputs[0][:1].expand(30, 4)
    assert_close(ops.hat_encode(*strided[:2], 0), equation_6(*inputs[:2]))


@pytest.mark.parametrize("outside", ["nearest", "zero"])
@pytest.mark.parametrize("name", ["hat_blend", "hat_encode"])
def test_derivatives_of_second_order_in_both_modes(name, outside):
    inputs = [tensor.requires_grad_() for tensor in operands(4, 5, 3, 1)]

    def function(x, knots, table):
        return getattr(ops, name)(x, knots, rule_for(outside), *[table][: name == "hat_blend"])

    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True)


def test_hessians_equal_those_of_equation_6(device):
    inputs = operands(3, 5, 3, 1, device)
    expected = func.hessian(lambda *a: dense(*a).sin().sum(), (0, 1, 2))(*inputs)
    for outer, inner in [(func.jacfwd, func.jacrev), (func.jacrev, func.jacfwd), (func.jacfwd, func.jacfwd)]:
        assert_close(outer(inner(lambda *a: layer(*a).sin().sum(), (0, 1, 2)), (0, 1, 2))(*inputs), expected)


@pytest.mark.filterwarnings("error")  # torch warns when it falls back to a loop
@pytest.mark.parametrize("dims", [(0, None, None), (None, 0, None), (None, None, 0), (1, 2, 3)])
def test_vmap_equals_a_loop(dims):
    def function(x, knots, table):
        grads = func.grad(lambda *a: layer(*a).sin().sum(), (0, 1, 2))(x, knots, table)
        slopes = func.grad(lambda x: layer(x, knots, table).sin().sum())(x)
        return (
            layer(x, knots, table),
            ops.hat_encode(x, knots, 0),
            *ops.hat_pairs(x, knots, 1),
            slopes,
            *grads,
        )

    batched = list(zip(operands(6, 2, 4, 1, batch=(3,)), dims, strict=True))
    results = func.vmap(function, dims)(*(t[0] if dim is None else t.movedim(0, dim) for t, dim in batched))
    for i in range(3):
        assert_close(
            [r[i] for r in results], list(function(*(t[0 if dim is None else i] for t, dim in batched)))
        )


def test_a_row_does_not_depend_on_the_size_of_its_batch(device):
    knots = torch.linspace(0, 1, 8, device=device).expand(3, -1)
    table, x = torch.randn(3, 8, 32, device=device), torch.rand(600, 3, device=device) / 2
    table[0, -1, 0] = torch.inf  # no row is near this knot
    assert torch.equal(ops.hat_blend(x, knots, 0, table)[:9], ops.hat_blend(x[:9], knots, 0, table))
