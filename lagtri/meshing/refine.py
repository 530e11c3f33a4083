"""Conforming refinement of any mesh."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import as_array, check_cell_count
from .._interrupts import stoppable
from . import priority
from .growth import grow, start_from
from .history import RefinedMesh
from .mesh import Mesh, check_mesh, edge_lengths


@stoppable
def refine(mesh: Mesh, cells: ArrayLike | None = None) -> RefinedMesh:
    """A finer, conforming mesh of the same region, in which the old nodes keep their numbers.

    `fine.history.transfer(values)` gives the same function on it. Flat cells are dropped. To refine toward
    data, use `multiscale(x, n_nodes, start=mesh)`.

    Args:
        cells: numbers, or a mask [t], of the cells to bisect on their longest edge. Their neighbours are
            bisected as far as conformity needs. By default every edge is halved: 2^d cells from each.
    """
    check_mesh(mesh)
    start = start_from(mesh)
    if cells is None:
        check_cell_count(mesh.n_cells << mesh.dim, mesh.dim)
        lengths = edge_lengths(start.unit, mesh.edges)
        edges = mesh.edges[np.argsort(-lengths, kind="stable")]
        return grow(start, mesh.n_nodes + len(edges), partial(priority.split_edges, edges=edges))
    marked = np.flatnonzero(_as_mask(cells, mesh.n_cells)[~mesh._shapes.flat])
    return grow(start, mesh.n_nodes + len(marked) + 1, partial(priority.split_cells, cells=marked))


def _as_mask(cells: ArrayLike, count: int) -> np.ndarray:
    given = as_array(cells)
    if given.dtype == bool:
        if given.shape != (count,):
            raise ValueError(f"a mask of cells must have shape ({count},), but has {given.shape}")
        return given
    mask = np.zeros(count, dtype=bool)
    if given.size:
        if given.dtype.kind not in "iu":
            raise TypeError(f"cells must be cell numbers or a mask, but its dtype is {given.dtype}")
        for number in given[(given < 0) | (given >= count)][:1]:
            raise ValueError(f"there is no cell {number}: cells are 0 to {count - 1}")
        mask[given] = True
    return mask
