"""Attention over listed neighbours, against dense attention with a mask."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from lagtri.kernels import ops


def operands(tasks, tokens, n, most, heads, width, dtype=torch.float64, device="cpu"):
    torch.manual_seed(0)
    index = torch.rand(tasks, tokens, n).argsort()[..., :most].int()
    index[torch.arange(index.shape[2]) >= torch.randint(most + 1, (tasks, tokens, 1))] = -1
    floats = [3 * torch.randn(tasks, size, heads, width, dtype=dtype) for size in (tokens, n, n)]
    return [tensor.to(device).requires_grad_() for tensor in floats], index.to(device)


def dense(queries, keys, values, index, scale):
    allowed = (index[..., None] == torch.arange(keys.shape[1], device=index.device)).any(dim=2)[:, None]
    scores = scale * torch.einsum("bthw,bnhw->bhtn", queries.double(), keys.double())
    weights = scores.masked_fill(~allowed, -1e30).softmax(dim=3) * allowed
    return torch.einsum("bhtn,bnhw->bthw", weights, values.double()).to(queries.dtype)


def check(floats, index):
    grad = torch.randn_like(floats[0])
    results = [
        [out := f(*floats, index, 0.3), *torch.autograd.grad(out, floats, grad)] for f in (ops.attend, dense)
    ]
    assert_close(*results, **{"rtol": 1e-4, "atol": 2e-4} if grad.dtype == torch.float32 else {})


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(1, 1, 1, 1, 1, 1), (2, 33, 40, 19, 3, 16), (1, 5, 6, 6, 2, 64)])
def test_value_and_gradients(shape, dtype, device):
    check(*operands(*shape, dtype, device))


@given(st.integers(1, 3), st.integers(0, 900), st.integers(1, 70), st.integers(1, 70), st.integers(1, 5))
def test_any_shape(tasks, tokens, n, most, heads):
    check(*operands(tasks, tokens, n, most, heads, 16, torch.float32))


def test_scores_far_apart_and_nan(device):
    (queries, keys, values), index = operands(1, 9, 12, 8, 2, 16, torch.float32, device)
    assert_close(ops.attend(queries, keys, values, index, 1e4), dense(queries, keys, values, index, 1e4))
    queries.data[0, 0], index[0, 0] = torch.nan, 0
    assert (
        ops.attend(queries, keys, values, index, 1.0)[0].isnan().any(dim=(1, 2)).tolist()
        == [True] + [False] * 8
    )


def test_higher_derivatives_and_vmap():
    floats, index = operands(2, 3, 4, 3, 1, 1)

    def attend(*floats):
        return ops.attend(*floats, index, 0.1)

    assert torch.autograd.gradcheck(attend, floats, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(attend, floats)
    assert_close(
        torch.func.jacrev(attend, (0, 1, 2))(*floats),
        torch.autograd.functional.jacobian(attend, tuple(floats)),
    )
