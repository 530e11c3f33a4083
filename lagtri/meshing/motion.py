"""Move a mesh's nodes so that it covers the same region and no cell turns over.

A node on the boundary moves only along its facets. With the boundary in place, cells that all keep their
orientation cannot overlap.
"""

import numpy as np

from .factors import factorize
from .inputs import Floats, frozen
from .mesh import Mesh, boundary_facets

MIN_VOLUME = 0.01  # as a share of the cell's volume at the start
_HALVINGS = 4  # of a step, before it is given up


def node_units(mesh: Mesh) -> Floats:
    """The mean extent [n, d] of each node's cells, and 0 along the axes on which the node must stay."""
    corners = mesh.points[mesh.simplices.T]
    extents = np.repeat(corners.max(axis=0) - corners.min(axis=0), mesh.dim + 1, axis=0)
    nodes = mesh.simplices.ravel()
    sums = np.column_stack([np.bincount(nodes, extent, mesh.n_nodes) for extent in extents.T])
    units = sums / np.bincount(nodes, minlength=mesh.n_nodes).clip(1)[:, None]

    # A facet that is normal to an axis lets its nodes slide along the others, exactly. Any other holds them.
    facets = boundary_facets(mesh)[1]
    normal_to = np.ptp(mesh.points[facets], axis=1) == 0
    holding, axes = np.nonzero(normal_to | ~normal_to.any(axis=1, keepdims=True))
    units[facets[holding], axes[:, None]] = 0
    units[mesh.simplices[mesh._shapes.flat]] = 0
    return units


def hold_back(start: Mesh, units: Floats, before: Floats, wanted: Floats) -> Floats:
    """The step from one shift [n, d] to another, shortened for the nodes of cells that it would crush.

    Nodes are at `start.points + units * shift`, and `before` is sound. Shifts keep their dtype.
    """
    shift, halvings = wanted.copy(), np.zeros(start.n_nodes, np.intp)
    suspects = np.flatnonzero(~start._shapes.flat)
    while True:
        cells = frozen(start.simplices[suspects])
        shapes = factorize(frozen(start.points + units * shift), cells, start.bounds)[1]
        crushed = shapes.flat | ~(shapes.determinant / start._shapes.determinant[suspects] >= MIN_VOLUME)
        held = np.zeros(start.n_nodes, bool)
        held[cells[crushed]] = True
        held &= halvings <= _HALVINGS
        if not held.any():
            return shift
        halvings += held
        share = np.where(halvings[held] > _HALVINGS, 0, 0.5 ** halvings[held])[:, None]
        shift[held] = before[held] + share * (wanted[held] - before[held])
        suspects = np.flatnonzero(held[start.simplices].any(axis=1) & ~start._shapes.flat)
