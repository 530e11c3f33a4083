"""Half precision, autocast, and tensors past 2^31 items."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import lagtri
from lagtri.kernels import ops
from tests.support import meshes, oracle

HALVES = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])


@HALVES
@pytest.mark.parametrize("channels", [1, 16])
def test_every_half_is_read_exactly_and_rounded_to_nearest(channels, dtype):
    table = torch.arange(-(2**15), 2**15).short().view(dtype).view(-1, channels)
    index = torch.arange(len(table), dtype=torch.int32)[:, None].repeat(1, 2)
    index[:, 1] = index[:, 1].roll(1)
    for weights in ([1, 0], [0.5, 0.5], [0.3, 0], [1.0003, 0], [3e4, 0]):
        weight = torch.tensor(weights, dtype=torch.float32).expand(len(table), 2)
        expected = (table.float()[index] * weight[..., None]).sum(dim=1).to(dtype)
        assert_close(ops.blend(index, weight, table), expected, rtol=0, atol=0, equal_nan=True)


@HALVES
def test_half_tables_keep_the_geometry_and_sum_in_float32(dtype, device):
    torch.manual_seed(0)
    mesh = meshes.figure_2()
    points = meshes.points_on_faces(mesh, 3, 5000)[0]
    basis = torch.tensor(oracle.equation_5(mesh.points, mesh.simplices, points), device=device)
    layer = lagtri.LagLinear(meshes.transformed(mesh, offset=4.5e6), 3).to(device, dtype)
    x = torch.tensor(points + 4.5e6, device=device, requires_grad=True)
    exact = layer.weight.detach().double()
    close = {"rtol": torch.finfo(dtype).eps, "atol": 1e-6, "check_dtype": False}

    out = layer(x)
    assert out.dtype == dtype
    assert_close(out.double(), basis @ exact, **close)
    out.mul_(1).sum().backward()  # in half precision, these sums would stall
    assert_close(layer.weight.grad.double(), basis.sum(dim=0)[:, None].expand(8, 3), **close)
    assert_close(x.grad, torch.autograd.grad(lagtri.interpolate(layer.mesh, exact, x).sum(), x)[0], **close)


@HALVES
def test_autocast_gives_half_queries_and_gets_full_results(dtype, device):
    torch.manual_seed(0)
    front, layer = torch.nn.Linear(3, 2, device=device), lagtri.LagLinear(meshes.figure_2(), 4, device=device)
    with torch.autocast(device, dtype):
        x = front(torch.rand(20, 3, device=device)) + 1
        out, encoding = layer(x), lagtri.LagEncoder(layer.mesh, device=device)(x)
    assert (x.dtype, out.dtype, encoding.dtype) == (dtype, torch.float32, dtype)
    assert_close(out, layer(x.float()), rtol=0, atol=0)
    assert_close(encoding.float() @ layer.weight, out, rtol=0, atol=0.01)
    out.sum().backward()
    assert front.weight.grad.abs().sum() > 0


def test_griddata_averages_repeats_in_float32():
    values = torch.tensor([1, 4e4, 4e4], dtype=torch.float16)
    assert lagtri.griddata(np.array([0.0, 1, 1]), values, np.ones(1)).item() == 4e4


def test_offsets_past_two_to_the_31(device):
    """Pages that nothing touches take no memory."""
    n_nodes, channels = 2**23 + 2, 256
    table = torch.empty(n_nodes, channels, dtype=torch.float16, device=device)
    table[-2:] = torch.tensor([[1.0], [3.0]])
    index = torch.tensor([[n_nodes - 2, n_nodes - 1]] * 2, dtype=torch.int32, device=device)
    weight = torch.full((2, 2), 0.5, device=device)
    assert ops.blend(index, weight, table).unique().tolist() == [2]
    table[0] = 2
    far_rows = table[:: n_nodes - 1]
    assert ops.row_dot(index, far_rows, table).tolist() == [[512, 1536], [768, 2304]]
    assert ops.scatter(index - (n_nodes - 2), weight, far_rows, 2).unique().tolist() == [2.5]


def test_a_gradient_past_two_to_the_31():
    n_nodes = 2**23 + 2
    index = torch.tensor([[1, n_nodes - 1]], dtype=torch.int32)
    sums = ops.scatter(index, torch.tensor([[1.0, 2]]), torch.ones(1, 256), n_nodes)
    assert np.unique(sums[[0, 1, -1]], axis=1).tolist() == [[0], [1], [2]]
