"""Run a bisection rule on a starting mesh: what `multiscale` and `refine` share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._inputs import EPS, Floats, Ints, check_cell_count
from . import priority
from .bisection import CELLS, NODES, Forest, plant, with_more_room
from .extent import axis_scales
from .history import History, RefinedMesh, fill_midpoints
from .mesh import Mesh

# As a share of the bounding box: points closer than this count as repeats, and no shorter edge is split.
_RESOLUTION = 2.0**-36


class Start(NamedTuple):
    """A starting mesh, and where the data lie in it."""

    points: Floats  # [n, d]
    unit: Floats  # [n, d]: the same, in the coordinates in which lengths are measured
    cells: Ints  # [t, d + 1]
    homes: Ints  # [m]
    samples: Floats  # [m, d + 2]: barycentric coordinates, then the weight


def start_from(mesh: Mesh, scales: Floats | None = None) -> Start:
    """The mesh less its flat cells, with no data. Lengths are in units of `scales` [d]."""
    unit = (mesh.points - mesh.bounds[0]) / (axis_scales(mesh.bounds) if scales is None else scales)
    cells = mesh.simplices[~mesh.is_flat]
    return Start(mesh.points, unit, cells, np.empty(0, np.intp), np.empty((0, mesh.dim + 2)))


def grow(start: Start, n_nodes: int, rule: Callable[[Forest, float], int]) -> RefinedMesh:
    """Refine by a rule of priority.py, with room for `n_nodes` nodes."""
    n_roots, corners = start.cells.shape
    # Midpoints must stay well apart once they are rounded to the mesh's own coordinates.
    unit_length = np.ptp(start.points, axis=0) / np.ptp(start.unit, axis=0)
    resolution = max(_RESOLUTION, float((32 * EPS * np.abs(start.points).max(axis=0) / unit_length).max()))

    by_cell = np.argsort(start.homes.astype(np.min_scalar_type(n_roots)), kind="stable")
    forest = plant(start.unit, n_roots + 2 * corners * n_nodes, n_nodes, start.samples.take(by_cell, axis=0))
    counts = np.bincount(start.homes, minlength=n_roots)
    forest.cells[:n_roots] = start.cells
    forest.run[:n_roots] = np.column_stack([counts.cumsum() - counts, counts.cumsum()])
    priority.adopt_roots(forest, n_roots, resolution)
    while (state := rule(forest, resolution)) == priority.FULL:
        check_cell_count((forest.made[CELLS] + n_roots) // 2, corners - 1)
        forest = with_more_room(forest)
    if state == priority.EXHAUSTED:
        raise ValueError(
            f"the region is too narrow for {n_nodes:,} distinct nodes in float64: it spans "
            f"{start.points.min(axis=0).tolist()} to {start.points.max(axis=0).tolist()}. Subtract the mean, "
            "or ask for fewer nodes"
        )

    parents = forest.parents[len(start.points) : forest.made[NODES]].copy()
    per_cell = (array[: forest.made[CELLS]].copy() for array in (forest.cells, forest.born, forest.split))
    return RefinedMesh(History(fill_midpoints(start.points, parents), parents, *per_cell))
