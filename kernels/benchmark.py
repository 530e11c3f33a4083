"""Check `lagtri.interpolate` against its peers on the CPU, then time them side by side.

python kernels/benchmark.py [--queries 1000000] [--quick] [--only compare line cliffs building griddata]
"""

import argparse
import itertools
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
import torch
from matplotlib.tri import LinearTriInterpolator, Triangulation
from numba_celltree import CellTree2d
from samples import sample
from scipy.interpolate import LinearNDInterpolator, griddata
from scipy.spatial import Delaunay
from timing import best_time, print_row

import lagtri
from lagtri import meshing

OURS = ("float64", "float32", "float64, 1 thread")
PEERS = ("SciPy", "matplotlib", "numba_celltree")
CASES = [
    *[("uniform", 2, n) for n in (100, 1000, 10_000, 100_000, 1_000_000)],
    *[("clustered", 2, n) for n in (100, 1000, 100_000, 1_000_000)],
    ("scattered", 2, 100),
    ("disc", 2, 10_000),
    *[("uniform", 3, n) for n in (100, 1000, 30_000, 1_000_000)],
    *[("clustered", 3, n) for n in (100, 30_000)],
    ("scattered", 3, 100),
    ("uniform", 4, 1000),
]
SLOW_PEER_QUERIES = 100_000  # SciPy and matplotlib take time in proportion, and minutes on the largest meshes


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
    some = x[:SLOW_PEER_QUERIES] if delaunay.npoints > 10_000 else x
    calls = {"SciPy": partial(LinearNDInterpolator(delaunay, values), some)}
    if delaunay.ndim == 2:
        trapezoids = LinearTriInterpolator(Triangulation(*delaunay.points.T, delaunay.simplices), values)
        calls["matplotlib"] = partial(trapezoids, *some.T.copy())
        tree = CellTree2d(delaunay.points, delaunay.simplices, -1)
        calls["numba_celltree"] = lambda: blend_faces(
            *tree.compute_barycentric_weights(x), tree.faces, values
        )
    return calls


def time_ours(mesh: lagtri.Mesh, values: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """The float64 result, and nanoseconds a query: in float64, in float32, and in float64 on one thread."""
    double, single = (
        partial(
            lagtri.interpolate, mesh, torch.tensor(values, dtype=dtype), torch.tensor(x, dtype=dtype), "nan"
        )
        for dtype in (torch.float64, torch.float32)
    )
    result, threads = double(), torch.get_num_threads()
    assert (single() - result).abs().nanmedian() < 0.02
    seconds = [best_time(double), best_time(single)]
    torch.set_num_threads(1)
    seconds.append(best_time(double))
    torch.set_num_threads(threads)
    return result.numpy(), [time / len(x) * 1e9 for time in seconds]


def compare(cases: list[tuple[str, int, int]], n_queries: int) -> None:
    print_row("Mesh", *OURS, *PEERS, "Fastest peer / lagtri", header=True)
    for kind, dim, n_nodes in cases:
        nodes, x = sample(kind, dim, n_nodes, n_queries)
        delaunay, values = Delaunay(nodes), np.random.default_rng(1).normal(size=n_nodes)
        result, ours = time_ours(lagtri.Mesh(nodes, delaunay.simplices), values, x)
        theirs, agree = {}, []
        for name, call in peers(delaunay, values, x).items():
            answer = np.ma.filled(call(), np.nan)
            agree.append(
                np.isclose(answer, result[: len(answer)], atol=1e-6, equal_nan=True)[:SLOW_PEER_QUERIES]
            )
            theirs[name] = best_time(call) / len(answer) * 1e9
        # Peers misplace a few queries in slivers, so some peer must confirm each of our results.
        assert np.any(agree, axis=0).all(), "no peer confirms some results"
        assert np.mean(agree, axis=1).min() > 0.9, f"the peers agree on only {np.mean(agree, axis=1)}"
        cells = [f"{time:.1f}" for time in ours] + [
            f"{theirs[k]:,.0f}" if k in theirs else "-" for k in PEERS
        ]
        print_row(
            f"{dim}-D {kind}, {n_nodes:,} nodes", *cells, f"{min(theirs.values()) / max(ours[:2]):.1f}x"
        )


def line(sizes: tuple[int, ...], n_queries: int) -> None:
    print_row("Mesh", *OURS, "`numpy.interp`", "NumPy / lagtri", header=True)
    for kind, n_nodes in itertools.product(("uniform", "clustered", "sorted"), sizes):
        nodes, x = sample(kind, 1, n_nodes, n_queries)
        nodes, x = np.sort(nodes[:, 0]), np.sort(x, axis=0) if kind == "sorted" else x
        values = np.random.default_rng(1).normal(size=n_nodes)
        result, ours = time_ours(meshing.grid(nodes), values, x)
        peer = partial(np.interp, x[:, 0], nodes, values)
        assert np.allclose(result, peer())
        theirs = best_time(peer) / n_queries * 1e9
        name = "uniform, sorted queries" if kind == "sorted" else kind
        print_row(
            f"{name}, {n_nodes:,} nodes",
            *(f"{t:.1f}" for t in (*ours, theirs)),
            f"{theirs / max(ours[:2]):.1f}x",
        )


def fan(n_nodes: int) -> lagtri.Mesh:
    rim, turn = np.arange(1, n_nodes - 1), np.linspace(0, 2 * np.pi, n_nodes, endpoint=False)
    return lagtri.Mesh(
        np.column_stack([np.cos(turn), np.sin(turn)]), np.column_stack([0 * rim, rim, rim + 1])
    )


def uniform(dim: int, n_nodes: int) -> lagtri.Mesh:
    return meshing.delaunay(sample("uniform", dim, n_nodes, 0)[0])


def lattice(dim: int, n_nodes: int, grading: float = 1) -> lagtri.Mesh:
    return meshing.grid(*[np.geomspace(1, grading, round(n_nodes ** (1 / dim))).cumsum()] * dim)


def funnel(dim: int, n_nodes: int) -> lagtri.Mesh:
    """Cells that shrink a million to one toward a point."""
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(n_nodes, dim))
    radii = np.geomspace(1e-6, 1, n_nodes) / np.linalg.norm(directions, axis=1)
    return meshing.delaunay(directions * radii[:, None])


def time_on(mesh: lagtri.Mesh, x: np.ndarray, expected: np.ndarray, tolerance: float) -> float:
    call = partial(lagtri.interpolate, mesh, mesh.points[:, 0].copy(), x)
    assert np.allclose(call(), expected, rtol=1e-9, atol=tolerance)
    return best_time(call) / len(x) * 1e9


def time_inside(mesh: lagtri.Mesh, n_queries: int) -> float:
    """The slower of two samples: one spread evenly over the cells, and one over the volume."""
    rng, times = np.random.default_rng(0), []
    for odds in (None, mesh.volumes / mesh.volumes.sum()):
        corners = mesh.points[mesh.simplices[rng.choice(mesh.n_cells, n_queries, p=odds)]]
        x = np.einsum("qk,qkd->qd", rng.dirichlet(np.ones(mesh.dim + 1), n_queries), corners)
        times.append(time_on(mesh, x, x[:, 0], 1e-12))
    return max(times)


def cliffs(sizes: tuple[int, ...], n_queries: int) -> None:
    print_row("Mesh", *(f"{n:,} nodes" for n in sizes), header=True)
    for dim in (2, 3):
        base = [time_inside(uniform(dim, n), n_queries) for n in sizes]
        print_row(f"{dim}-D uniform", *(f"{time:,.0f}" for time in base))
        kinds = {
            "grid": partial(lattice, dim),
            "grid graded 1e6": partial(lattice, dim, grading=1e6),
            "graded 1e6 to a point": partial(funnel, dim),
        }
        for name, make in (kinds | {"fan": fan} if dim == 2 else kinds).items():
            times = [time_inside(make(n), n_queries) for n in sizes]
            print_row(
                f"{dim}-D {name}", *(f"{t:,.0f} ({t / b:.1f}x)" for t, b in zip(times, base, strict=True))
            )
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, n_queries)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    print_row(
        "2-D fan, nearest from outside",
        *(f"{time_on(fan(n), 1.5 * ring, ring[:, 0], 0.03):,.0f}" for n in sizes),
    )


def building(cases: list[tuple[str, int, int]]) -> None:
    print_row("Mesh", "Locator", "With faces", "`Mesh` and locator", "numba_celltree", header=True)
    for kind, dim, n_nodes in cases:
        mesh = meshing.delaunay(sample(kind, dim, n_nodes, 0)[0])
        arrays = mesh.points.copy(), mesh.simplices.copy()
        calls = (
            partial(mesh.locator.build, False),
            partial(mesh.locator.build, True),
            lambda arrays=arrays: lagtri.Mesh(*arrays).locator.build(False),
            partial(CellTree2d, *arrays, -1),
        )
        print_row(f"{kind}, {n_nodes:,} nodes", *(f"{best_time(call, 9) * 1e3:,.1f}" for call in calls))


def one_off(n_points: int, n_queries: int) -> None:
    print_row("`griddata`", "lagtri", "SciPy", "SciPy / lagtri", header=True)
    for dim in (2, 3):
        rng = np.random.default_rng(0)
        inputs = rng.random((n_points, dim)), rng.normal(size=n_points), rng.random((n_queries, dim))
        assert np.allclose(lagtri.griddata(*inputs), griddata(*inputs), atol=1e-6, equal_nan=True)
        ours, theirs = (best_time(partial(function, *inputs)) for function in (lagtri.griddata, griddata))
        print_row(f"{dim}-D, {n_points:,} points", f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.0f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=1_000_000)
    parser.add_argument("--quick", action="store_true", help="small meshes only")
    parser.add_argument("--only", nargs="+", default=["compare", "line", "cliffs", "building", "griddata"])
    options = parser.parse_args()
    cases = [case for case in CASES if (case[1] < 4 and case[2] == 100) or not options.quick]
    print(f"{options.queries:,} queries; {torch.get_num_threads()} threads.")
    print("Queries are in nanoseconds each, building in milliseconds, griddata in seconds.")
    tables = {
        "compare": partial(compare, cases, options.queries),
        "line": partial(line, (100,) if options.quick else (100, 10_000, 1_000_000), options.queries),
        "cliffs": partial(cliffs, (200,) if options.quick else (1000, 10_000, 100_000), options.queries),
        "building": partial(building, [case for case in cases if case[1] == 2 and case[2] <= 100_000]),
        "griddata": partial(one_off, 200 if options.quick else 10_000, options.queries),
    }
    for name in options.only:
        tables[name]()
