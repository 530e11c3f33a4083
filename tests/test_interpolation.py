from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

import lagtri
from tests.support import meshes, oracle

FLOATS = [torch.float32, torch.float64]
SQUARE = lagtri.Mesh([[0, 0], [1, 0], [0, 1], [1, 1]], [[0, 1, 2], [3, 1, 2]])


@pytest.mark.parametrize("x_dtype", FLOATS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_any_batch_shape_and_dtype(dtype, x_dtype, device):
    torch.manual_seed(0)
    for batch, channels in [
        ((), ()),
        ((5,), ()),
        ((2, 1, 3), (2, 2)),
        ((0,), (3,)),
        ((4, 0), ()),
        ((3,), (0,)),
    ]:
        values, x = torch.randn(4, *channels, dtype=dtype), torch.rand(*batch, 2, dtype=x_dtype)
        result = lagtri.interpolate(SQUARE, values.to(device), x.to(device)).cpu()
        assert (result.shape, result.dtype) == (batch + channels, dtype)
        if result.numel():
            basis = oracle.equation_5(SQUARE.points, SQUARE.simplices, x.double().view(-1, 2).numpy())
            assert_allclose(result.reshape(len(basis), -1), basis @ values.view(4, -1).numpy(), atol=1e-6)


def test_arrays_give_arrays_and_one_tensor_gives_a_tensor():
    result = lagtri.interpolate(SQUARE, [0, 2, 4, 6], [[0.5, 0], [1, 1]])
    assert isinstance(result, np.ndarray)
    assert result.tolist() == [1, 6]
    assert lagtri.interpolate(SQUARE, SQUARE.points.astype(np.float32)[:, ::-1], [1, 0]).dtype == np.float32
    assert lagtri.interpolate(SQUARE, SQUARE.points, torch.tensor([0.5, 0.25])).tolist() == [0.5, 0.25]
    assert lagtri.interpolate(SQUARE, torch.arange(4.0), np.eye(2)[::-1]).tolist() == [2, 1]


@pytest.mark.parametrize(("outside", "expected"), [("nearest", 1.5), ("zero", 0), ("nan", np.nan)])
@pytest.mark.parametrize("needs_grad", [False, True])
def test_outside_rules_and_nan_queries(outside, expected, needs_grad, device):
    values = torch.tensor([1.0, 2, 3, 4], device=device, requires_grad=needs_grad)
    x = torch.tensor([[0.5, -2], [np.nan, 0.5], [1, 1], [9, np.nan]], device=device)
    assert_allclose(
        lagtri.interpolate(SQUARE, values, x, outside).numpy(force=True), [expected, np.nan, 4, np.nan]
    )


def test_raise_names_the_query_and_lets_nan_pass(device):
    values = torch.arange(4.0, device=device)
    x = torch.tensor([[np.nan, 0], [1, 1], [0.5, -2]], device=device)
    assert_allclose(lagtri.interpolate(SQUARE, values, x[:2], "raise").cpu(), [np.nan, 3])
    for operands in ((values, x), (values.cpu().numpy(), x.cpu().numpy())):
        with pytest.raises(ValueError, match=r"1 of 3 queries lie outside .* number 2, at \[0.5, -2.0\]"):
            lagtri.interpolate(SQUARE, *operands, "raise")


@pytest.mark.parametrize("outside", ["zero", "nan"])
def test_rows_without_a_value_touch_no_gradient(outside, device):
    values = torch.tensor([np.inf, 2, 3, 4], device=device, requires_grad=True)
    x = torch.tensor([[np.nan, 0], [5, 5], [0.75, 0.75]], device=device, requires_grad=True)
    out = lagtri.interpolate(SQUARE, values, x, outside)
    assert_allclose(out.numpy(force=True), [np.nan, 0 if outside == "zero" else np.nan, 3.25])
    out.backward(torch.tensor([np.nan, 1, 1], device=device))
    assert values.grad.tolist() == [0, 0.25, 0.25, 0.5]
    assert x.grad.tolist() == [[0, 0], [0, 0], [1, 2]]


@pytest.mark.parametrize("dim", meshes.DIMS)
def test_gradients_inside_match_equation_5(dim, device):
    mesh = meshes.random_mesh(dim)
    x = meshes.points_on_faces(mesh, dim + 1, 20)[0]
    rng = np.random.default_rng(0)
    values, grad = rng.normal(size=(mesh.n_nodes, 3)), rng.normal(size=(20, 3))
    basis = partial(oracle.equation_5, mesh.points, mesh.simplices)
    slopes = [((basis(x + h) - basis(x - h)) @ values * grad).sum(axis=1) / 2e-8 for h in 1e-8 * np.eye(dim)]

    inputs = [torch.tensor(array, device=device, requires_grad=True) for array in (values, x)]
    lagtri.interpolate(mesh, *inputs).backward(torch.tensor(grad, device=device))
    assert_allclose(inputs[0].grad.cpu(), basis(x).T @ grad, atol=1e-9)
    assert_allclose(inputs[1].grad.cpu(), np.transpose(slopes), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("make", [meshes.with_holes, meshes.clustered])
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_gradients_of_any_order_inside_and_outside(dim, make, device, interpreted):
    mesh = make(dim)
    if interpreted and make is meshes.with_holes:
        mesh = lagtri.Mesh(mesh.points, mesh.simplices[:1])
    torch.manual_seed(0)
    x = torch.tensor(meshes.points_around(mesh, 25), device=device, requires_grad=True)
    values = torch.randn(mesh.n_nodes, 2, dtype=torch.float64, device=device, requires_grad=True)
    options = {
        "fast_mode": interpreted,
        "eps": 1e-7,
        "nondet_tol": 1e-12,
        "check_undefined_grad": not interpreted,
    }
    function = partial(lagtri.interpolate, mesh)
    assert torch.autograd.gradcheck(function, (values, x), check_forward_ad=not interpreted, **options)
    assert torch.autograd.gradgradcheck(function, (values, x), **options)


def test_boundary_points_get_the_slope_of_their_cell(device):
    mesh = meshes.transformed(lagtri.meshing.grid([0.0, 1, 2], [0.0, 1, 2]), offset=0.1, rotate=True)
    x = torch.tensor(mesh.points, dtype=torch.float32, device=device, requires_grad=True)
    lagtri.interpolate(mesh, mesh.points @ [2.0, -3.0], x).sum().backward()
    assert_allclose(x.grad.cpu(), np.tile([2, -3], (9, 1)), rtol=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("x_strides", [(2, 14), (0, 1), (5, 0), (7, 2)])
@pytest.mark.parametrize("grad_strides", [(0, 0), (1, 7), (0, 1), (9, 1)])
def test_strided_inputs_and_gradients(grad_strides, x_strides, channels, device):
    torch.manual_seed(0)
    values, room = torch.randn(channels, 8, device=device).T[::2], torch.rand(80, device=device)
    strided = values, room.as_strided((7, 2), x_strides, 1), room.as_strided((7, channels), grad_strides, 3)
    results = []
    for *inputs, grad in (strided, [tensor.contiguous() for tensor in strided]):
        inputs = [tensor.detach().requires_grad_() for tensor in inputs]
        out = lagtri.interpolate(SQUARE, *inputs)
        results.append((out, *torch.autograd.grad(out, inputs, grad)))
    assert_close(*results)


def test_arrays_of_any_layout():
    x = np.random.default_rng(0).random((6, 2))
    packed = np.zeros(6, [("flag", "u1"), ("x", "f8", 2)])
    packed["x"] = x
    for same in (np.asfortranarray(x), x[::-1, ::-1].copy()[::-1, ::-1], packed["x"], x.astype(">f8")):
        assert_allclose(lagtri.interpolate(SQUARE, SQUARE.points, same), x)
        assert_allclose(lagtri.interpolate(SQUARE, same[:4], SQUARE.points), x[:4])


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"mesh": SQUARE.points}, TypeError, "lagtri.Mesh"),
        ({"values": torch.zeros(5)}, ValueError, "one row per node"),
        ({"values": torch.zeros(4, dtype=torch.int64)}, TypeError, "values must have dtype .* torch.int64"),
        ({"values": np.zeros(4, complex)}, TypeError, "complex"),
        ({"x": torch.zeros(2, 3)}, ValueError, r"shape \[..., 2\]"),
        ({"x": np.zeros((2, 3)), "values": np.zeros(4)}, ValueError, r"shape \[..., 2\]"),
        ({"x": torch.zeros(3, 2, dtype=torch.int32)}, TypeError, "x must have dtype .* torch.int32"),
        ({"x": torch.zeros(3, 2, device="meta")}, ValueError, "x is on device meta, but .* cpu"),
        ({"outside": "clamp"}, ValueError, "outside must be one of"),
    ],
)
def test_bad_input_is_named(change, error, cause):
    with pytest.raises(error, match=cause):
        lagtri.interpolate(**{"mesh": SQUARE, "values": torch.zeros(4), "x": torch.zeros(3, 2)} | change)
