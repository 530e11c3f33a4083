"""The checks of gpu_check.py. On device "cpu" they are its rehearsal."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.testing import assert_close

import lagtri
from lagtri.kernels import ops
from tests.support import dense_hint, meshes, oracle

CHECKS = "Checks"


def against_oracle(device: str, dim: int, dtype: torch.dtype) -> None:
    """With and without a graph, both gradients, and forward mode: that launches every kernel."""
    axis = np.linspace(0, 1, 4 if dim < 3 else 2) ** 3
    whole = meshes.transformed(lagtri.meshing.grid(*[axis] * dim), rotate=True)
    mesh = lagtri.Mesh(whole.points, whole.simplices[: 13 if dim < 3 else 3])
    inside = meshes.points_on_faces(mesh, dim + 1, 200)[0]
    summed = torch.promote_types(dtype, torch.float32)
    x = torch.tensor(np.concatenate([inside, meshes.mixed_queries(mesh)]), dtype=summed, device=device)
    closest = oracle.closest_points(mesh.points, mesh.simplices, x.double().cpu().numpy())
    basis = torch.tensor(oracle.equation_5(mesh.points, mesh.simplices, closest), device=device)
    values = torch.randn(mesh.n_nodes, 3, dtype=dtype, device=device, requires_grad=True)
    tolerance = 1e-6 if dtype == torch.float64 else max(1e-3, 2 * torch.finfo(dtype).eps)
    expect = partial(assert_close, rtol=tolerance, atol=tolerance, check_dtype=False)

    expect(lagtri.interpolate(mesh, values.detach(), x), basis @ values.double())
    out = lagtri.interpolate(mesh, values, x)
    expect(out, basis @ values.double())
    grad = torch.randn_like(out)
    expect(torch.autograd.grad(out, values, grad)[0], basis.T @ grad.double())

    # Interpolating the coordinates is the identity inside the mesh.
    table = torch.tensor(mesh.points[:, np.arange(3) % dim], dtype=summed, device=device)
    identity, direction = partial(lagtri.interpolate, mesh, table), torch.randn_like(x[:200])
    expect(torch.func.jvp(identity, (x[:200],), (direction,))[1], direction[:, np.arange(3) % dim])
    grad = torch.randn_like(out[:200], dtype=summed)
    expected = torch.zeros_like(direction).index_add(1, torch.arange(3, device=device) % dim, grad)
    expect(torch.func.vjp(identity, x[:200])[1](grad)[0], expected)


def against_polynomials(device: str, dim: int, degree: int, dtype: torch.dtype) -> None:
    """The fused kernel with few and many channels, and derivatives up to the third by queries and values."""
    basis = lagtri.Basis(lagtri.meshing.grid(*[[0, 0.4, 1]] * dim), degree)
    points = basis.mesh.sample(9 if device == "cpu" else 999, seed=0)
    cells, x = basis.mesh.locate(points)[0], torch.tensor(points, device=device, requires_grad=True)
    values, results = torch.randn(basis.n_nodes, 9, dtype=dtype, device=device, requires_grad=True), []
    for function in (
        lagtri.interpolate,
        lambda *args: oracle.polynomial_field(basis, args[1].double(), args[2], cells),
    ):
        found = [function(basis, values.detach()[:, :2], x.detach()), function(basis, values, x.detach())]
        found += torch.autograd.grad(found[1].square().sum(), values)
        out = function(basis, values, x)
        for _ in range(1 if device == "cpu" else 3):
            out, to_values = torch.autograd.grad(out.square().sum(), (x, values), create_graph=True)
            found += [out, to_values]
        results.append(found)
    for result, wanted in zip(*results, strict=True):
        assert (result - wanted).norm() < 1e3 * torch.finfo(dtype).eps * wanted.norm()


def cubic_griddata(device: str) -> None:
    points, values, x = (
        torch.rand(9 if device == "cpu" else 9999, width, dtype=torch.float64) for width in (2, 3, 2)
    )
    for method in ("cubic", "nearest"):
        expected = lagtri.griddata(points.numpy(), values.numpy(), x.numpy(), method, "extrapolate")
        result = lagtri.griddata(points.to(device), values.to(device), x.to(device), method, "extrapolate")
        assert_close(result.cpu(), torch.from_numpy(expected))


def hats_against_oracle(device: str, shape: tuple[int, ...], dtype: torch.dtype) -> None:
    """The dense basis, the layer and its three gradients, and forward mode, which takes the pairs."""
    batch, features, n_nodes, outputs = shape
    layer = lagtri.HatLinear(features, outputs, n_nodes, device=device, dtype=dtype).fit_knots(
        torch.randn(999, features)
    )
    x = 2 * torch.randn(batch, features, device=device, dtype=layer.knots.dtype)
    results, grad = [], torch.randn(batch, outputs, device=device, dtype=dtype)
    for exact in (False, True):
        inputs = [
            (t.double() if exact else t).detach().requires_grad_() for t in (x, layer.knots, layer.weight)
        ]
        hats = oracle.equation_6(*inputs[:2]) if exact else ops.hat_encode(x, layer.knots, 0)
        out = hats.flatten(1) @ inputs[2].flatten(0, 1) if exact else ops.hat_blend(*inputs[:2], 0, inputs[2])
        results.append([hats, out, *torch.autograd.grad(out, inputs, grad.to(out.dtype))])
    direction, tolerance = torch.randn_like(x), max(1e-4, 2 * torch.finfo(dtype).eps)
    for result, wanted in zip(*results, strict=True):
        assert (result - wanted).norm() < tolerance * wanted.norm()
    along = torch.func.jvp(layer, (x,), (direction,))[1].double() * grad
    assert (along.sum() - (results[1][2] * direction).sum()).abs() < tolerance * along.abs().sum()


def hint_against_dense(device: str, dtype: torch.dtype) -> None:
    model = lagtri.scattered.HINT(2, 1, 6, preset="small").to(device, dtype)
    tasks = [
        torch.rand(2, size, dim, device=device, dtype=dtype)
        for size in (20, 9 if device == "cpu" else 999)
        for dim in (2, 1)
    ]
    out, auxiliary = dense_hint.hint(model, *tasks[:3], model.neighbour_counts(20))
    losses = model(*tasks), (out - tasks[3]).square().mean() + model.preset.auxiliary * auxiliary
    assert_close(
        *([loss, *torch.autograd.grad(loss, model.parameters())] for loss in losses), rtol=1e-3, atol=1e-5
    )


LAYERS = {
    "linear": lambda *args, **options: lagtri.LagLinear(meshes.clustered(2), 3, *args, **options),
    "hats": lambda *args, **options: lagtri.HatLinear(2, 3, 9, *args, **options).set_knots(
        np.linspace(0, 1, 9)
    ),
    "cubic": lambda *args, **options: lagtri.LagLinear(
        lagtri.Basis(meshes.random_mesh(2), 3), 3, *args, **options
    ).fix([0], 1),
    "smooth": lambda *args, **options: lagtri.LagSpline(meshes.random_mesh(2), 3, *args, **options),
}


def example(
    device: str, kind: str = "linear", outside: str = "nearest", **options: bool
) -> tuple[torch.nn.Module, torch.Tensor]:
    layer = LAYERS[kind](outside, device=device, **options)
    return layer, (1.2 * torch.rand(50_000 if device != "cpu" else 50, 2, device=device)).requires_grad_()


def step(layer: torch.nn.Module, x: torch.Tensor) -> list[torch.Tensor]:
    out = layer(x)
    grads = torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])
    return [out.detach(), *(grad.to_dense() for grad in grads)]


def expect_same(results: list[torch.Tensor], expected: list[torch.Tensor]) -> None:
    for result, wanted in zip(results, expected, strict=True):
        assert_close(result.cpu(), wanted.cpu(), rtol=1e-3, atol=1e-4 * wanted.abs().max().item())


def beside_cpu(device: str, **options: Any) -> None:
    layer, x = example(device, **options)
    results = step(layer, x)
    expect_same(results, step(layer.cpu(), x.detach().cpu().requires_grad_()))


def strided(device: str, kind: str) -> None:
    layer, x = example(device, kind)
    out, plain = layer(x.T.contiguous().T), layer(x)
    inputs = x, layer.weight
    grads = torch.autograd.grad(out.sum(), inputs), torch.autograd.grad(plain, inputs, torch.ones_like(plain))
    expect_same([out, *grads[0]], [plain, *grads[1]])
    assert layer(x[:0]).shape == (0, 3)


def deterministic(device: str, kind: str) -> None:
    layer, x = example(device, kind)
    torch.use_deterministic_algorithms(True)
    try:
        runs = [step(layer, x) for _ in range(2)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(*runs, rtol=0, atol=0)
    expect_same(runs[0], step(layer, x))


def captured(device: str, kind: str) -> None:
    """Capture fails if anything waits for the GPU."""
    layer, x = example(device, kind)
    results = [torch.empty_like(result) for result in step(layer, x)]

    def replay() -> None:
        torch._foreach_copy_(results, step(layer, x))

    if device != "cpu":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            replay()
        replay = graph.replay
    x.data.uniform_()
    replay()
    expect_same(results, step(layer, x))


def replayed(device: str, kind: str) -> None:
    """The compiler's own CUDA graphs, which must leave out the operators that wait for the device."""
    options = {"backend": "aot_eager"} if device == "cpu" else {"mode": "reduce-overhead"}
    for outside in ("nearest", "raise"):
        layer, x = example(device, kind, outside)
        low, high = (0, 1) if kind == "hats" else layer.mesh.points[layer.mesh.simplices[0]][:2]
        x = (
            torch.as_tensor((low + high) / 2, dtype=x.dtype, device=device)
            .expand_as(x)
            .clone()
            .requires_grad_()
        )
        fast = torch.compile(layer, **options)
        for _ in range(3):
            expect_same([result.clone() for result in step(fast, x)[::2]], step(layer, x)[::2])


def ties(device: str) -> None:
    count = 2_600_000 if device != "cpu" else 9
    index, weight = (
        torch.zeros(count, 1, dtype=torch.int32, device=device),
        torch.ones(count, 1, device=device),
    )
    assert abs(ops.scatter(index, weight, weight / count, 500_000).sum() - 1) < 1e-3


def compiled(device: str, kind: str) -> None:
    layer, x = example(device, kind)
    backend = "aot_eager" if device == "cpu" else "inductor"
    expect_same(step(torch.compile(layer, fullgraph=True, dynamic=True, backend=backend), x), step(layer, x))


def large_offsets(device: str) -> None:
    """Rows of the table, of its gradient and of the output that start past item 2^31."""
    count = 2**23 + 2 if device != "cpu" else 9
    table = torch.zeros(count, 256, dtype=torch.bfloat16, device=device)
    table[-1] = 1
    index = torch.arange(count, dtype=torch.int32, device=device)[:, None].repeat(1, 2)
    weight = torch.ones(count, 2, device=device)
    for out in (ops.blend(index, weight, table), ops.scatter(index, weight, table, count)):
        assert (out[-1] == 2).all()
        assert not out[:-1].any()
    assert ops.row_dot(index, table, table)[-2:].tolist() == [[0, 0], [256, 256]]


def jobs(device: str) -> list[tuple]:
    """(table, label, call) of each check."""
    last = device if device == "cpu" else f"cuda:{torch.cuda.device_count() - 1}"
    kinds = [(2, torch.float32), (2, torch.bfloat16)]
    if device != "cpu":
        kinds += [(2, torch.float64), (2, torch.float16), (1, torch.float32), (3, torch.float32)]
        kinds += itertools.product((4, 1, 3, 5, 6), [torch.float64])
    oracles = [(f"Eq. 5 in {d}-D, {dtype}", partial(against_oracle, device, d, dtype)) for d, dtype in kinds]
    shapes = (
        [(40, 35, 5, 3), (512, 3, 4, 32)]
        if device == "cpu"
        else [(9999, 35, 100, 1), (999, 35, 50, 200), (9999, 9, 8, 200)]
    )
    dtypes = [torch.float32] if device == "cpu" else [torch.float32, torch.bfloat16, torch.float64]
    hat_oracles = [
        (f"Eq. 6 at {shape}, {dtype}", partial(hats_against_oracle, device, shape, dtype))
        for dtype in dtypes
        for shape in shapes
    ]
    elements = [(2, 3, torch.float32)]
    if device != "cpu":
        elements += [
            (2, 2, torch.float32),
            *itertools.product((1, 2, 3), (2, 3), [torch.float64]),
            (4, 3, torch.float64),
        ]
    features = {
        "strides and an empty batch": strided,
        "deterministic algorithms": deterministic,
        "CUDA graph": captured,
        "torch.compile": compiled,
        "reduce-overhead": replayed,
    }
    checks = [
        *oracles,
        *[
            (f"degree {p} in {d}-D, {dtype}", partial(against_polynomials, device, d, p, dtype))
            for d, p, dtype in elements
        ],
        ("cubic and nearest griddata", partial(cubic_griddata, device)),
        *hat_oracles,
        *[(f"dense attention, {dtype}", partial(hint_against_dense, device, dtype)) for dtype in dtypes[::2]],
        *[
            (f"{name}, {kind}", partial(check, device, kind))
            for kind in list(LAYERS)[: 2 if device == "cpu" else None]
            for name, check in features.items()
        ],
        ("millions of tied rows", partial(ties, device)),
        ("offsets past 2^31", partial(large_offsets, device)),
        ("learned nodes", partial(beside_cpu, device, learn_nodes=True)),
        ('outside="linear"', partial(beside_cpu, device, outside="linear")),
        ("smooth layer", partial(beside_cpu, device, kind="smooth")),
        ("sparse gradient", partial(beside_cpu, device, sparse=True)),
        (f'outside="zero" on {last}', partial(beside_cpu, last, outside="zero")),
    ]
    return [(CHECKS, *job) for job in checks]
