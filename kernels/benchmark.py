"""Check `lagtri.interpolate` against its peers on the CPU, then time them side by side.

python kernels/benchmark.py [--queries 1000000] [--quick]
"""

import argparse
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
import torch
from matplotlib.tri import LinearTriInterpolator, Triangulation
from numba_celltree import CellTree2d
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import Delaunay
from timing import best_time, print_row

import lagtri

PEERS = ("SciPy", "matplotlib", "numba_celltree")
CASES = [
    *[("uniform", 2, n) for n in (100, 1000, 10_000, 100_000)],
    *[("clustered", 2, n) for n in (1000, 100_000)],
    ("disc", 2, 10_000),
    *[("uniform", 3, n) for n in (1000, 30_000)],
]


def sample(kind: str, dim: int, n_nodes: int, n_queries: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and queries, drawn alike; but a fifth of the disc's queries fall outside it."""
    rng = np.random.default_rng(0)
    nodes, queries = rng.random((n_nodes, dim)), rng.random((n_queries, dim))
    if kind == "clustered":  # eight blobs, from 0.3 to 0.003 wide
        centres, widths = rng.uniform(0.2, 0.8, (8, dim)), np.geomspace(0.3, 0.003, 8)[:, None]
        for points in (nodes, queries):
            blob = rng.integers(8, size=len(points))
            points[:] = centres[blob] + widths[blob] * (points - rng.random(points.shape)) / 2
    if kind == "disc":
        turn = np.exp(2j * np.pi * nodes[:, 1]) * np.sqrt(nodes[:, 0]) / 2
        return 0.5 + np.column_stack([turn.real, turn.imag]), queries
    nodes[: 2**dim] = (np.arange(2**dim)[:, None] >> np.arange(dim)) & 1
    return nodes, queries


@numba.njit(parallel=True)
def blend_faces(face, weights, simplices, values):
    """numba_celltree stops at the weights. This finishes its job faster than NumPy would."""
    out = np.full(len(face), np.nan)
    for i in numba.prange(len(face)):
        if face[i] >= 0:
            out[i] = 0
            for k in range(3):
                out[i] += weights[i, k] * values[simplices[face[i], k]]
    return out


def peers(delaunay: Delaunay, values: np.ndarray, x: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    calls = {"SciPy": partial(LinearNDInterpolator(delaunay, values), x)}
    if delaunay.ndim == 2:
        trapezoids = LinearTriInterpolator(Triangulation(*delaunay.points.T, delaunay.simplices), values)
        calls["matplotlib"] = partial(trapezoids, *x.T.copy())
        tree = CellTree2d(delaunay.points, delaunay.simplices, -1)
        calls["numba_celltree"] = lambda: blend_faces(
            *tree.compute_barycentric_weights(x), tree.faces, values
        )
    return calls


def compare(cases: list[tuple[str, int, int]], n_queries: int) -> None:
    print_row("Mesh", "lagtri", "lagtri, 1 thread", *PEERS, "Fastest peer / lagtri", header=True)
    for kind, dim, n_nodes in cases:
        nodes, x = sample(kind, dim, n_nodes, n_queries)
        delaunay, values = Delaunay(nodes), np.random.default_rng(1).normal(size=n_nodes)
        mesh = lagtri.Mesh(nodes, delaunay.simplices)
        ours = partial(lagtri.interpolate, mesh, torch.from_numpy(values), torch.from_numpy(x), "nan")
        result, calls = ours().numpy(), peers(delaunay, values, x)
        # Peers misplace a few queries in slivers, so some peer must confirm each of our results.
        answers = np.array([np.ma.filled(call(), np.nan) for call in calls.values()])
        agree = np.isclose(answers, result, atol=1e-6, equal_nan=True)
        assert agree.any(axis=0).all(), "no peer confirms some results"
        assert agree.mean(axis=1).min() > 0.99, f"the peers agree on only {agree.mean(axis=1)}"
        seconds = {name: best_time(call) for name, call in {"lagtri": ours, **calls}.items()}
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        seconds["serial"] = best_time(ours)
        torch.set_num_threads(threads)
        cells = [
            f"{seconds[k] / n_queries * 1e9:,.0f}" if k in seconds else "-"
            for k in ("lagtri", "serial", *PEERS)
        ]
        ratio = min(seconds[name] for name in calls) / seconds["lagtri"]
        print_row(f"{dim}-D {kind}, {n_nodes:,} nodes", *cells, f"{ratio:.1f}x")


def growth(sizes: tuple[int, ...], n_queries: int) -> None:
    """How the cost grows with the mesh, on each of the three paths that a query can take."""
    print_row("Queries", *(f"{n:,} nodes" for n in sizes), header=True)
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, n_queries)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    data = rng.random((10 * max(sizes), 2)) ** 4
    fans = []
    for n in sizes:
        rim, turn = np.arange(1, n - 1), np.linspace(0, 2 * np.pi, n, endpoint=False)
        fans.append(lagtri.Mesh(np.column_stack([np.cos(turn), np.sin(turn)]), np.c_[0 * rim, rim, rim + 1]))
    for name, meshes, x in (
        ("in a multiscale mesh", [lagtri.meshing.multiscale(data, n) for n in sizes], data[:n_queries]),
        ("in a fan", fans, ring * 0.99 * np.sqrt(rng.random((n_queries, 1)))),
        ("outside a fan, to the nearest point", fans, ring * 1.5),
    ):
        calls = [partial(lagtri.interpolate, mesh, mesh.points[:, 0].copy(), x) for mesh in meshes]
        for call in calls:
            assert np.allclose(call(), x[:, 0] / (1.5 if "outside" in name else 1), atol=0.03)
        print_row(name, *(f"{best_time(call) / len(x) * 1e9:,.0f}" for call in calls))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=1_000_000)
    parser.add_argument("--quick", action="store_true", help="small meshes only")
    options = parser.parse_args()
    print(f"Nanoseconds a query; {options.queries:,} float64 queries; {torch.get_num_threads()} threads.")
    compare([case for case in CASES if case[2] <= 1000 or not options.quick], options.queries)
    growth((100, 1000) if options.quick else (100, 1000, 10_000, 100_000, 1_000_000), options.queries)
