"""Conforming refinement of any mesh."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import as_subset, check_cell_count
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
    is_marked = np.bincount(as_subset(cells, mesh.n_cells, "cell"), minlength=mesh.n_cells) > 0
    marked = np.flatnonzero(is_marked[~mesh.is_flat])
    return grow(start, mesh.n_nodes + len(marked) + 1, partial(priority.split_cells, cells=marked))
