"""Check, then time, the ways to make a mesh: compiled, and with the checks that every Mesh gets.

python meshing/benchmark.py
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import shapely
import trimesh
from scipy.spatial import ConvexHull, Delaunay

from lagtri import meshing


def seconds(call: Callable[[], object]) -> str:
    return f"{min(timeit.repeat(call, number=1, repeat=2)):.3g}"


def report(name: str, make: Callable[[], meshing.Mesh], volume: float, peer: Callable | None = None) -> None:
    mesh = make()
    assert np.isclose(mesh.volumes.sum(), volume, rtol=0.005 if hasattr(mesh, "volume_error") else 1e-9)
    cells = name, f"{mesh.n_nodes:,}", f"{mesh.n_cells:,}", seconds(make), seconds(peer) if peer else "-"
    print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    print("| Call | Nodes | Cells | Seconds | SciPy's `Delaunay` |\n" + "| --- " * 5 + "|")
    rng = np.random.default_rng(0)
    for dim, count, nodes in [(2, 50_000, 1024), (2, 10**6, 10**5), (2, 10**7, 10**6), (3, 10**6, 10**5)]:
        x = 1 / rng.uniform(2, 20, (count, dim))
        report(
            f"`multiscale`, {dim}-D, {count:,} points",
            partial(meshing.multiscale, x, nodes),
            np.ptp(x, 0).prod(),
        )
    for name, x in {
        "2-D random": rng.random((100_000, 2)),
        "2-D random, ten times": rng.random((1_000_000, 2)),
        "3-D random": rng.random((100_000, 3)),
        "3-D grid": meshing.grid(*[range(40)] * 3).points,
    }.items():
        report(
            f"`delaunay`, {name}", partial(meshing.delaunay, x), ConvexHull(x).volume, partial(Delaunay, x)
        )
    plate, ring = shapely.box(0, 0, 3, 2) - shapely.Point(1, 1).buffer(0.5), trimesh.creation.torus(1, 0.3)
    for nodes in (10_000, 100_000):
        report("`from_polygon`", partial(meshing.from_polygon, plate, nodes), plate.area)
        report("`refine`, uniform", partial(meshing.refine, meshing.from_polygon(plate, nodes)), plate.area)
        report("`from_solid`", partial(meshing.from_solid, ring, nodes), ring.volume)
