"""Move a mesh's nodes so that it covers the same region and no cell turns over.

A node on the boundary moves only along its facets. With the boundary in place, cells that all keep their
orientation cannot overlap.
"""

import numpy as np

from .._inputs import MAX_CORNERS, Floats, Ints
from .._jit import Axes, address, kernel, stack
from ..kernels.locator.factors import factorize_record
from .mesh import Mesh

MIN_VOLUME = 0.01  # as a share of the cell's volume at the start
_HALVINGS = 4  # of a step, before it is given up
_RECORD_ROOM = MAX_CORNERS**2


def node_extents(mesh: Mesh) -> Floats:
    """The mean extent [n, d] of each node's cells."""
    corners = mesh.points[mesh.simplices.T]
    extents = np.repeat(corners.max(axis=0) - corners.min(axis=0), mesh.dim + 1, axis=0)
    nodes = mesh.simplices.ravel()
    sums = np.column_stack([np.bincount(nodes, extent, mesh.n_nodes) for extent in extents.T])
    return sums / np.bincount(nodes, minlength=mesh.n_nodes).clip(1)[:, None]


def node_units(mesh: Mesh) -> Floats:
    """`node_extents`, with 0 along the axes on which a node must stay."""
    units = node_extents(mesh)
    # A facet that is normal to an axis lets its nodes slide along the others, exactly. Any other holds them.
    facets = mesh.boundary
    normal_to = np.ptp(mesh.points[facets], axis=1) == 0
    holding, axes = np.nonzero(normal_to | ~normal_to.any(axis=1, keepdims=True))
    units[facets[holding], axes[:, None]] = 0
    units[mesh.simplices[mesh.is_flat]] = 0
    return units


@kernel
def _hold_back(
    axes: Axes, start: tuple, units: Floats, before: Floats, shift: Floats, halvings: Ints, changed: Ints
) -> None:
    """Sweep over the cells until none is crushed. `changed` [n] is the last sweep that moved each node."""
    d = len(axes)
    points, simplices, determinants, flat = start
    record, sweep, again = stack(_RECORD_ROOM, np.float64), 0, True
    while again:
        sweep, again = sweep + 1, False
        for cell in range(len(simplices)):
            nodes, latest = simplices[cell], 0
            for k in range(d + 1):
                latest = max(latest, address(changed)[nodes[k]])
            if flat[cell] or latest < sweep - 1:
                continue
            for j in range(d):
                origin = points[nodes[0], j] + units[nodes[0], j] * shift[nodes[0], j]
                for k in range(d):
                    node = nodes[k + 1]
                    record[d + j * d + k] = points[node, j] + units[node, j] * shift[node, j] - origin
            if factorize_record(axes, record) / determinants[cell] >= MIN_VOLUME:
                continue
            for k in range(d + 1):
                node = nodes[k]
                if halvings[node] <= _HALVINGS:
                    share = 0.5 if halvings[node] < _HALVINGS else 0.0
                    for j in range(d):
                        shift[node, j] = before[node, j] + share * (shift[node, j] - before[node, j])
                    halvings[node], changed[node], again = halvings[node] + 1, sweep, True


def hold_back(start: Mesh, units: Floats, before: Floats, wanted: Floats) -> Floats:
    """The step from one shift [n, d] to another, shortened for the nodes of cells that it would crush.

    Nodes are at `start.points + units * shift`, and `before` is sound. The result has the dtype of `wanted`.
    """
    shift, counts = wanted.copy(), np.zeros((2, start.n_nodes), np.int32)
    cells = start.points, start.simplices, start._shapes.determinant, start.is_flat
    _hold_back(tuple(range(start.dim)), cells, units, before.astype(np.float64), shift, *counts)
    return shift
