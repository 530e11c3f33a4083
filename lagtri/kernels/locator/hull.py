"""For boundary facets, a parallel plane that has the whole mesh behind it.

A walk that leaves the mesh through a facet, toward a query beyond its plane, needs no search of the cell
tree. On a convex mesh that settles every query outside. A plane is d + 2 float64: the outward normal, the
offset along it, and the facet's cell.
"""

import numpy as np

from ..._inputs import EPS, Floats, Ints
from . import layout
from .cell_tree import SLACK
from .cells import Cells

# Facets times their nodes, which the time grows with. Boundaries above this are long and seldom convex.
_PAIRS, _PAIRS_PER_CELL = 2**20, 16


def hull_planes(mesh: Cells, owners: Ints, facets: Ints) -> Floats:
    """Planes [b, d + 2] for the boundary's facets [b, d] and their cells [b], or none."""
    outer = np.unique(facets)
    if len(facets) * len(outer) > _PAIRS + _PAIRS_PER_CELL * len(mesh.simplices):
        return np.empty((0, mesh.points.shape[1] + 2))
    width = mesh.bounds[1] - mesh.bounds[0]
    corners = mesh.points[facets]
    normals = np.linalg.qr(((corners[:, 1:] - corners[:, :1]) / width).mT, "complete").Q[..., -1] / width
    inward = (mesh.points[mesh.simplices[owners]] - corners[:, :1]).sum(axis=1)
    heights = (normals * inward).sum(axis=1)
    normals *= np.copysign(1, -heights)[:, None]
    margin = 8 * EPS * np.abs(normals) @ np.abs(mesh.bounds).max(axis=0) + SLACK * np.abs(heights)
    offsets = np.einsum("bd,dn->bn", normals, mesh.points[outer].T.copy()).max(axis=1) + margin
    return np.column_stack([normals, offsets, owners])


def link_planes(records: Ints, owners: Ints, facets: Ints) -> None:
    """Write each plane's number in the link through its facet, in a copy of the cells' records."""
    dim = facets.shape[1]
    slots = records.view(np.int32)[:, 2 * dim * (dim + 1) :]
    opposite = (slots[owners, : dim + 1, None] != facets[:, None]).all(axis=2).argmax(axis=1)
    slots[owners, dim + 1 + opposite] = layout.FIRST_PLANE - np.arange(len(facets))
