"""Number the nodes of a Lagrange basis. Saved weights depend on this order, so it must never change.

The mesh's own nodes come first. Then come the nodes on edges, and then those on triangles. Both are sorted by
the numbers of their corners, and of an edge's two nodes the first is nearer its lower end.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._inputs import Ints, frozen
from .._interrupts import LONG_WORK, stoppable_if


class Numbering(NamedTuple):
    cells: Ints  # [t, k], in the order of `shapes.lagrange`
    parents: Ints  # [n less the mesh's nodes, degree]: each further node lies at the mean of those


def number_nodes(simplices: Ints, n_nodes: int, degree: int) -> Numbering:
    if degree == 1:
        return Numbering(simplices, np.empty((0, 1), np.int64))
    return stoppable_if(simplices.size > LONG_WORK, _number)(simplices, n_nodes, degree)


def _faces(simplices: Ints, size: int) -> list[Ints]:
    """Of each cell's faces with so many corners, the first corners [t, f], the second, and so on."""
    choices = np.array(list(combinations(range(simplices.shape[1]), size)), np.int64).reshape(-1, size)
    return [simplices.take(corners, axis=1) for corners in choices.T]


def _number(simplices: Ints, n_nodes: int, degree: int) -> Numbering:
    one, other = _faces(simplices, 2)
    edges, edge = np.unique(np.minimum(one, other) * n_nodes + np.maximum(one, other), return_inverse=True)
    low, high = np.divmod(edges, n_nodes)
    if degree == 2:
        return Numbering(frozen(np.hstack([simplices, n_nodes + edge])), np.column_stack([low, high]))
    on_edges = n_nodes + np.stack([2 * edge + (one > other), 2 * edge + (one < other)], axis=2)

    # A triangle is its lowest edge, which has the lowest number too, and its highest corner.
    pairs = {pair: i for i, pair in enumerate(combinations(range(simplices.shape[1]), 2))}
    triples = combinations(range(simplices.shape[1]), 3)
    sides = np.array([[pairs[pair] for pair in combinations(each, 2)] for each in triples], np.int64)
    lowest = np.minimum.reduce([edge.take(side, axis=1) for side in sides.reshape(-1, 3).T])
    triangles, triangle = np.unique(
        lowest * n_nodes + np.maximum.reduce(_faces(simplices, 3)), return_inverse=True
    )
    base, apex = np.divmod(triangles, n_nodes)
    cells = np.hstack([simplices, on_edges.reshape(len(simplices), -1), n_nodes + 2 * len(edges) + triangle])
    thirds = np.column_stack([low, low, high, high, high, low]).reshape(-1, 3)
    return Numbering(frozen(cells), np.vstack([thirds, np.column_stack([low[base], high[base], apex])]))
