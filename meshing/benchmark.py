"""Time `meshing.multiscale`, compiled, including the checks that every Mesh gets.

python meshing/benchmark.py
"""

import timeit
from functools import partial

import numpy as np

from lagtri import meshing

CASES = [(2, 50_000, 1024), (2, 10**6, 10**5), (2, 10**7, 10**6), (3, 10**6, 10**5), (6, 50_000, 1024)]

if __name__ == "__main__":
    print("| d | Points | Nodes | Cells | Seconds |\n| --- | --- | --- | --- | --- |")
    for dim, n_points, n_nodes in CASES:
        x = 1 / np.random.default_rng(0).uniform(2, 20, (n_points, dim))
        mesh = meshing.multiscale(x, n_nodes)
        assert mesh.n_nodes == n_nodes
        assert np.isclose(mesh.volumes.sum(), np.ptp(x, axis=0).prod())
        seconds = min(timeit.repeat(partial(meshing.multiscale, x, n_nodes), number=1, repeat=3))
        print(f"| {dim} | {n_points:,} | {n_nodes:,} | {mesh.n_cells:,} | {seconds:.3g} |", flush=True)
