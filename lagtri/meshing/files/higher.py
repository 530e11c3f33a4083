"""A file's quadratic or cubic simplices as a basis."""

import numpy as np

from ..._inputs import Floats, Ints
from ..._warn import warn
from ...elements import Basis
from ..mesh import Mesh
from . import orders
from .cells import highest, volume_change
from .contents import Contents

_SIMPLICES = {1: "line", 2: "triangle", 3: "tetra"}
_STRAIGHT = 1e-3  # of a cell's extent: a node that is off by less was only rounded


def degree_of(contents: Contents) -> int:
    """2 or 3 if all cells of the highest dimension are Lagrange simplices of that degree, else 1."""
    dim, blocks = highest(contents.blocks)
    kinds = {(block.shape, block.nodes.shape[1]) for block in blocks}
    for degree in (2, 3) if dim and contents.is_nodal else ():
        if kinds == {(_SIMPLICES[dim], len(orders.VTK[dim, degree].split()))}:
            return degree
    return 1


def basis_of(contents: Contents, degree: int, points: Floats, sources: Ints) -> tuple[Basis, Ints]:
    """The basis on the file's cells `sources` [t] and its points [m, d], and the point [n] of each node."""
    dim, blocks = highest(contents.blocks)
    rows = np.concatenate([block.rows for block in blocks])
    order = rows.argsort()
    listed = np.concatenate([block.nodes for block in blocks])[
        order[rows.searchsorted(sources, sorter=order)]
    ]
    cells = listed[:, orders.columns(orders.own_order(dim, degree), orders.VTK[dim, degree])]
    is_kept = np.ones(len(points), bool)
    is_kept[cells[:, dim + 1 :]], is_kept[cells[:, : dim + 1]] = False, True
    basis = Basis(Mesh(points[is_kept], (is_kept.cumsum() - 1)[cells[:, : dim + 1]]), degree)
    origins = np.resize(np.flatnonzero(is_kept), basis.n_nodes)
    origins[basis.cells] = cells
    # Some programs give each cell its own copy of a shared node.
    copies, kept = cells[(is_copy := origins[basis.cells] != cells)], origins[basis.cells[is_copy]]
    for name, values in contents.fields.nodes.items() if len(copies) else ():
        if not np.allclose(values[copies], values[kept], 0, 1e-6 * np.nanmax(np.abs(values)), equal_nan=True):
            raise ValueError(
                f"its field {name!r} jumps between cells that share an edge, so no basis holds it"
            )
    misses = np.abs(points[origins] - basis.points).max(axis=1)[basis.cells].max(axis=1)
    corners = basis.mesh.points[basis.mesh.simplices.T]
    extents = (corners.max(axis=0) - corners.min(axis=0)).max(axis=1)
    if count := np.count_nonzero(misses > _STRAIGHT * extents):
        warn(
            f"{count:,} of its {len(cells):,} cells are curved, and are straightened: their nodes keep their "
            f"values, but move by up to {misses.max():.3g}{volume_change(contents.points, blocks)}"
        )
    return basis, origins
