"""Blend, scatter and row-dot against dense matrix products."""

import pytest
import torch
from torch.testing import assert_close

from lagtri.kernels import ops


def operands(count, width, n_nodes, channels, dtype, device):
    torch.manual_seed(0)
    index = torch.randint(-1, n_nodes, (count, width), dtype=torch.int32, device=device)
    shapes = (count, width), (n_nodes, channels), (count, channels)
    return index, *(torch.randn(shape, dtype=dtype, device=device) for shape in shapes)


def check_against_dense(index, weight, table, rows):
    choice = (index[..., None] == torch.arange(len(table), device=index.device)).double()
    matrix = torch.einsum("qk,qkn->qn", weight.double(), choice)
    close = {"check_dtype": False, "rtol": 0, "atol": 1e-9 if table.dtype == torch.float64 else 1e-3}
    assert_close(ops.blend(index, weight, table), matrix @ table.double(), **close)
    assert_close(ops.scatter(index, weight, rows, len(table)), matrix.T @ rows.double(), **close)
    expected = torch.einsum("qkn,qn->qk", choice, rows.double() @ table.double().T)
    assert_close(ops.row_dot(index, rows, table), expected, **close)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("count", "width", "channels"),
    [(2500, 3, 1), (77, 2, 3), (50, 10, 200), (1, 3, 16), (0, 3, 2), (5, 3, 0)],
)
def test_match_dense_products(count, width, channels, dtype, device):
    check_against_dense(*operands(count, width, 11, channels, dtype, device))


def test_on_several_threads():
    check_against_dense(*operands(40_001, 3, 11, 8, torch.float64, "cpu"))


def test_with_deterministic_algorithms(device):
    torch.use_deterministic_algorithms(True)
    try:
        index, weight, _, rows = operands(500, 3, 11, 4, torch.float64, device)
        result = ops.scatter(index, weight, rows, 11)
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(result, ops.scatter(index, weight, rows, 11))


def test_are_each_others_derivatives(device):
    index, *floats = operands(4, 3, 5, 2, torch.float64, device)

    def all_three(weight, table, rows):
        return (
            ops.blend(index, weight, table),
            ops.scatter(index, weight, rows, 5),
            ops.row_dot(index, rows, table),
        )

    inputs = [tensor.requires_grad_() for tensor in floats]
    assert torch.autograd.gradcheck(
        all_three, inputs, check_forward_ad=True, fast_mode=True, nondet_tol=1e-12
    )


@pytest.mark.parametrize(("n_nodes", "channels"), [(3, 1), (400_000, 1), (20_000, 16)])
def test_many_tied_rows_keep_their_sum(n_nodes, channels, device, interpreted):
    count = 400_000 if interpreted else 2_600_000
    index = torch.full((count, 1), 2, dtype=torch.int32, device=device)
    rows = torch.full((1, 1), 1 / count, device=device).expand(count, channels)
    sums = ops.scatter(index, torch.ones(count, 1, device=device), rows, n_nodes)
    assert_close(sums[2], torch.ones(channels, device=device), rtol=1e-4, atol=0)
