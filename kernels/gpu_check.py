"""Check every Triton kernel against the oracle on a GPU, then time it. Needs no installation of lagtri.

python kernels/gpu_check.py              on a GPU
python kernels/gpu_check.py --rehearse   the same code, tiny, in Triton's interpreter
"""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rehearse", action="store_true")
REHEARSE = parser.parse_args().rehearse
os.environ["TRITON_INTERPRET"] = str(int(REHEARSE))
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np  # noqa: E402
import torch  # noqa: E402
from timing import best_time, print_row  # noqa: E402

import lagtri  # noqa: E402
from lagtri.kernels import ops, register, triton  # noqa: E402
from tests.support import meshes, oracle  # noqa: E402

DEVICE = "cpu" if REHEARSE else "cuda"


def check(dim: int, dtype: torch.dtype) -> None:
    """Fused and unfused forward, both gradients and forward mode: that launches all six kernels."""
    whole = meshes.transformed(
        lagtri.meshing.grid(*[np.linspace(0, 1, 4 if dim < 3 else 2) ** 3] * dim), rotate=True
    )
    mesh = lagtri.Mesh(whole.points, whole.simplices[: 13 if dim < 3 else 3])
    inside = meshes.points_on_faces(mesh, dim + 1, 200)[0]
    x = torch.tensor(np.concatenate([inside, meshes.mixed_queries(mesh)]), dtype=dtype, device=DEVICE)
    exact = x.double().cpu().numpy()
    basis = oracle.equation_5(
        mesh.points, mesh.simplices, oracle.closest_points(mesh.points, mesh.simplices, exact)
    )
    values = torch.randn(mesh.n_nodes, 3, dtype=dtype, device=DEVICE, requires_grad=True)
    tolerance = 1e-6 if dtype == torch.float64 else 1e-3

    def expect(result: torch.Tensor, expected: np.ndarray) -> None:
        np.testing.assert_allclose(result.numpy(force=True), expected, rtol=tolerance, atol=tolerance)

    expect(lagtri.interpolate(mesh, values.detach(), x), basis @ values.numpy(force=True))
    out = lagtri.interpolate(mesh, values, x)
    expect(out, basis @ values.numpy(force=True))
    grad = torch.randn_like(out)
    expect(torch.autograd.grad(out, values, grad)[0], basis.T @ grad.numpy(force=True))

    # Interpolating the coordinates is the identity inside the mesh.
    identity = partial(lagtri.interpolate, mesh, torch.tensor(mesh.points, dtype=dtype, device=DEVICE))
    direction = torch.randn_like(x[:200])
    expect(torch.func.vjp(identity, x[:200])[1](direction)[0], direction.numpy(force=True))
    expect(torch.func.jvp(identity, (x[:200],), (direction,))[1], direction.numpy(force=True))
    print(f"ok: {dim}-D {dtype}", flush=True)


def seconds(call: Callable[[], object]) -> float:
    def finished() -> None:
        call()
        if not REHEARSE:
            torch.cuda.synchronize()

    finished()
    return best_time(finished, 1 if REHEARSE else 20)


def measure(dim: int, n_nodes: int, n_queries: int, channels: int) -> None:
    mesh = lagtri.meshing.multiscale(np.random.default_rng(0).random((10 * n_nodes, dim)), n_nodes)
    layer = lagtri.LagLinear(mesh, channels, device=DEVICE).requires_grad_(False)
    x, table = torch.rand(n_queries, dim, device=DEVICE), layer.weight
    place, index, weight = ops.locate(layer.locator, x, 0, x.dtype)
    out = layer(x)
    bag = partial(torch.nn.functional.embedding_bag, index, table, per_sample_weights=weight, mode="sum")
    torch.testing.assert_close(out, bag())
    calls = (
        partial(layer, x),
        partial(ops.locate, layer.locator, x, 0, x.dtype),
        partial(ops.blend, index, weight, table),
        bag,
        partial(ops.scatter, index, weight, out, n_nodes),
        partial(ops.row_dot, index, out, table),
        partial(ops.slope, layer.locator, place, weight, True, x.dtype),
        out.clone,
    )
    print_row(
        dim, f"{n_nodes:,}", f"{n_queries:,}", channels, *(f"{seconds(call) * 1e3:.3f}" for call in calls)
    )


if __name__ == "__main__":
    if REHEARSE:
        register.backend_for = lambda device: triton
    elif not torch.cuda.is_available():
        sys.exit("There is no GPU. Pass --rehearse to run this check in Triton's interpreter.")
    torch.manual_seed(0)
    for dim in (2,) if REHEARSE else meshes.DIMS:
        for dtype in (torch.float64, torch.float32) if dim < 4 else (torch.float64,):
            check(dim, dtype)
    print(
        "Interpreted: these times mean nothing."
        if REHEARSE
        else f"Milliseconds on {torch.cuda.get_device_name()}."
    )
    kernels = (
        "interpolate",
        "locate",
        "blend",
        "embedding_bag",
        "scatter",
        "row_dot",
        "slope",
        "copy of output",
    )
    print_row("d", "Nodes", "Queries", "Channels", *kernels, header=True)
    sizes = [(2, 1000, 2**24, 1), (2, 100_000, 2**24, 1), (2, 100_000, 2**22, 64), (3, 100_000, 2**24, 1)]
    for size in [(2, 50, 100, 2)] if REHEARSE else sizes:
        measure(*size)
