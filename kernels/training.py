"""Time `LagLinear`, forward and backward, beside the plain PyTorch forms of it.

python kernels/training.py [--only plain dense latency startup]

The plain forms get their index and weights from lagtri's own search, which is timed with them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from samples import in_holes, sample
from timing import print_row, typical_time
from torch import Tensor

import lagtri
from lagtri.kernels import ops
from lagtri.kernels.locator import layout


class Case(NamedTuple):
    kind: str
    dim: int
    n_nodes: int
    channels: int
    n_queries: int
    to_queries: bool = False  # whether the queries take a gradient too
    degree: int = 1

    def __str__(self) -> str:
        mesh = f"{self.dim}-D {self.kind}, {self.n_nodes:,} nodes" + f", degree {self.degree}" * (
            self.degree > 1
        )
        return f"{mesh}, {self.n_queries:,} x {self.channels}" + ", also to x" * self.to_queries


CASES = [
    Case("uniform", 1, 1000, 1, 1_000_000),
    Case("uniform", 2, 100, 1, 100),
    Case("uniform", 2, 1000, 16, 1000),
    Case("uniform", 2, 1000, 1, 30_000),
    Case("uniform", 2, 1000, 1, 1_000_000),
    Case("uniform", 2, 1000, 1, 1_000_000, True),
    Case("clustered", 2, 100_000, 1, 10_000_000),
    Case("clustered", 2, 100_000, 4, 1_000_000),
    Case("clustered", 2, 100_000, 64, 1_000_000),
    Case("clustered", 2, 100_000, 64, 100_000, True),
    Case("uniform", 2, 1000, 256, 100_000),
    Case("uniform", 2, 1_000_000, 16, 100_000),
    Case("uniform", 3, 10_000, 1, 1_000_000),
    Case("clustered", 3, 10_000, 16, 1_000_000),
    Case("uniform", 4, 1000, 8, 100_000),
    Case("uniform", 2, 1000, 1, 1000, True, degree=2),
    Case("uniform", 2, 10_000, 1, 1_000_000, degree=2),
    Case("uniform", 2, 10_000, 1, 1_000_000, True, degree=3),
    Case("clustered", 3, 10_000, 16, 100_000, degree=2),
]


@cache
def mesh_of(kind: str, dim: int, n_nodes: int) -> lagtri.Mesh:
    mesh = lagtri.meshing.delaunay(sample(kind, dim, n_nodes, 0)[0])
    if kind != "holes":
        return mesh
    return lagtri.Mesh(mesh.points, mesh.simplices[~in_holes(mesh.points[mesh.simplices].mean(axis=1))])


def prepare(case: Case, device: str, **options: bool) -> tuple[lagtri.LagLinear, Tensor]:
    """A float32 layer and its queries."""
    layer = lagtri.LagLinear(
        lagtri.Basis(mesh_of(*case[:3]), case.degree), case.channels, device=device, **options
    )
    x = torch.tensor(sample(*case[:3], case.n_queries)[1], dtype=torch.float32, device=device)
    return layer, x.requires_grad_(case.to_queries)


def lagrange(linear: Tensor, degree: int) -> Tensor:
    """The shape functions, written out. They are in lagtri's order."""
    if degree == 1:
        return linear
    slots = linear.unbind(dim=1)
    if degree == 2:
        return torch.stack(
            [a * (2 * a - 1) for a in slots] + [4 * a * b for a, b in combinations(slots, 2)], 1
        )
    corners = [a * (3 * a - 1) * (1.5 * a - 1) for a in slots]
    edges = [4.5 * a * b * (3 * near - 1) for a, b in combinations(slots, 2) for near in (a, b)]
    return torch.stack(corners + edges + [27 * a * b * c for a, b, c in combinations(slots, 3)], 1)


def gather(index: Tensor, weight: Tensor, table: Tensor, degree: int = 1) -> Tensor:
    return (table[index] * lagrange(weight, degree)[..., None]).sum(dim=1)


def bag(index: Tensor, weight: Tensor, table: Tensor, degree: int = 1) -> Tensor:
    return torch.nn.functional.embedding_bag(
        index, table, per_sample_weights=lagrange(weight, degree), mode="sum"
    )


def after_search(form: Callable[..., Tensor], layer: lagtri.LagLinear, x: Tensor) -> Tensor:
    """Above degree 1 the shape functions are plain PyTorch too."""
    locator, element, *_ = layer._geometry.search
    _, weight, index, place = ops.locate(locator, x, 0, None, None)
    if element is None:
        return form(index, weight, layer.weight)
    return form(
        element[(place >> layout.PLACE_BITS) + layout.FIRST_PLACE], weight, layer.weight, layer.basis.degree
    )


def dense_form(layer: lagtri.LagLinear) -> Callable[[Tensor], Tensor]:
    """Eq. 5: the weights of each query in every cell, kept where none is negative and summed by node."""
    mesh, table = layer.mesh, layer.weight
    ones = np.ones((mesh.n_cells, mesh.dim + 1, 1))
    inverses = torch.tensor(np.linalg.inv(np.concatenate([mesh.points[mesh.simplices], ones], 2))).to(table)
    slopes, offsets = inverses[:, :-1].permute(1, 2, 0).flatten(1), inverses[:, -1].T.flatten()
    nodes = torch.tensor(mesh.simplices.T.flatten(), device=table.device)

    def forward(x: Tensor) -> Tensor:
        weights = torch.addmm(offsets, x, slopes).view(len(x), mesh.dim + 1, -1)
        inside = (weights.amin(dim=1, keepdim=True) >= -1e-5).to(weights.dtype)
        # Applying M to the table, and not to the weights, spares the largest product.
        return (weights * inside).flatten(1) @ table[nodes] / inside.sum(dim=2).clamp_min(1)

    return forward


def time_steps(layer: lagtri.LagLinear, x: Tensor, forms: list[Callable], budget: float) -> list[float]:
    """Seconds forward and backward for the layer and each form, once they agree."""
    inputs = [layer.weight, x][: 1 + x.requires_grad]
    grad = torch.randn(len(x), layer.out_features, device=x.device)

    def step(form: Callable[[Tensor], Tensor]) -> tuple[Tensor, ...]:
        out = form(x)
        return out.detach(), *torch.autograd.grad(out, inputs, grad)

    for form in forms:
        for ours, theirs in zip(step(layer), step(form), strict=True):
            assert (ours - theirs).norm() < 1e-2 * ours.norm()
    return [typical_time(partial(step, form), x.device.type, budget) for form in (layer, *forms)]


def beside_plain(case: Case, device: str, budget: float = 0.5, backend: str = "inductor") -> list[float]:
    """Seconds for lagtri, `embedding_bag` and a gather compiled for these very shapes."""
    layer, x = prepare(case, device)
    torch.compiler.reset()
    compiled = torch.compile(gather, fullgraph=True, dynamic=False, backend=backend)
    return time_steps(layer, x, [partial(after_search, form, layer) for form in (bag, compiled)], budget)


def beside_dense(case: Case, device: str, budget: float = 0.5) -> list[float]:
    layer, x = prepare(case, device)
    return time_steps(layer, x, [dense_form(layer)], budget)


def print_table(cases: list[Case], measure: Callable[[Case], list[float]], *peers: str) -> None:
    print_row("Mesh, queries x channels", "lagtri", *peers, "Fastest peer / lagtri", header=True)
    for case in cases:
        seconds = measure(case)
        print_row(case, *(f"{t * 1e3:,.3f}" for t in seconds), f"{min(seconds[1:]) / seconds[0]:.1f}x")


def latency(budget: float) -> None:
    """Microseconds for 100 queries."""
    print_row("Mesh", "`LagLinear`", "with a graph", "`interpolate`", "on arrays", "`sparse`", header=True)
    for dim in (1, 2, 3, 4):
        layer, x = prepare(Case("uniform", dim, 1000, 1, 100), "cpu")
        values = layer.weight.detach()
        calls = (
            partial(prepare(Case("uniform", dim, 1000, 1, 100), "cpu")[0].requires_grad_(False), x),
            partial(layer, x),
            partial(lagtri.interpolate, layer.mesh, values, x),
            partial(lagtri.interpolate, layer.mesh, values.numpy(), x.numpy()),
            partial(lagtri.LagEncoder(layer.mesh).sparse, x),
        )
        print_row(f"{dim}-D, 1,000 nodes", *(f"{typical_time(c, 'cpu', budget) * 1e6:.0f}" for c in calls))


FIRST_RESULT = """
import time, torch
x, start = torch.rand(1000, 2), time.perf_counter()
import lagtri
lagtri.LagLinear(lagtri.meshing.{}, 1)(x)
print(time.perf_counter() - start)
"""


def startup() -> None:
    """Seconds from `import torch` to the first result, with nothing compiled and then with all cached."""
    print_row("Mesh", "Cold", "Warm", header=True)
    for mesh in ("grid(range(30), range(30))", "delaunay(x)", "multiscale(x, 200)"):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", FIRST_RESULT.format(mesh)]
            env = os.environ | {"NUMBA_CACHE_DIR": folder}
            print_row(
                f"`{mesh}`", *(f"{float(subprocess.check_output(command, env=env)):.2f}" for _ in range(2))
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["plain", "dense", "latency", "startup"])
    dense = [
        Case("uniform", 2, 1024, channels, count)
        for channels, count in ((1, 1000), (1, 30_000), (16, 30_000))
    ]
    tables = {
        "plain": partial(
            print_table, CASES, partial(beside_plain, device="cpu"), "`embedding_bag`", "Compiled gather"
        ),
        "dense": partial(print_table, dense, partial(beside_dense, device="cpu"), "Dense Eq. 5"),
        "latency": partial(latency, 0.3),
        "startup": startup,
    }
    print(f"{torch.get_num_threads()} threads. Steps are in ms, latency in µs, startup in s.")
    for name in parser.parse_args().only:
        tables[name]()
