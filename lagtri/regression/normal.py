"""Sums over the rows: the normal equations of a fit on a mesh, and what its residuals say of each edge."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from .._inputs import Floats, Ints
from .._jit import address, kernel, shift
from ..kernels import arrays
from ..meshing import Mesh
from .samples import Samples

PROBES = 8
_CHUNK = 2**18  # rows that are located at a time


class Normal(NamedTuple):
    """With B the basis [m, n] and W the weights."""

    gram: csr_array  # B'WB
    moments: Floats  # [n, c]: B'Wy
    probes: Floats  # [n, PROBES]: the moments of pure noise, which measure the degrees of freedom


def _located(mesh: Mesh, samples: Samples) -> Iterator[tuple[int, Ints, Ints, Floats, Floats, Floats]]:
    for first in range(0, len(samples.x), _CHUNK):
        x, y, weights = (array[first : first + _CHUNK] for array in samples)
        yield first, *arrays.cells_and_pairs(mesh.locator, x), y, weights


@kernel
def _add_rows(
    first: int,
    cells: Ints,
    index: Ints,
    basis: Floats,
    y: Floats,
    weights: Floats,
    corners: Ints,
    blocks: Floats,
    sums: Floats,
) -> None:
    """Add to each cell's block [t, k, k] of the Gram matrix, and to moments and probes side by side."""
    width, outputs = index.shape[1], y.shape[1]
    room = np.empty(outputs + PROBES)
    for row in range(len(cells)):
        if cells[row] < 0:
            continue
        weight, hats, items = address(weights)[row], shift(address(basis), row * width), address(room)
        for c in range(outputs):
            items[c] = weight * address(y)[row * outputs + c]
        signs = (first + row + 1) * 0x2545F4914F6CDD1D
        signs = (signs ^ (signs >> 31)) * 0x14057B7EF767814F
        for p in range(PROBES):
            items[outputs + p] = np.sqrt(weight) * (2 * ((signs >> (40 + p)) & 1) - 1)
        for a in range(width):
            node, at = address(index)[row * width + a], cells[row] * width + a
            address(corners)[at] = node
            for b in range(width):
                address(blocks)[at * width + b] += weight * hats[a] * hats[b]
            for c in range(outputs + PROBES):
                address(sums)[node * (outputs + PROBES) + c] += hats[a] * items[c]


def normal_equations(mesh: Mesh, samples: Samples) -> Normal:
    """In one pass over the rows, with memory for the mesh alone."""
    width = mesh.dim + 1
    corners, blocks = np.full((mesh.n_cells, width), -1, np.int32), np.zeros((mesh.n_cells, width, width))
    sums = np.zeros((mesh.n_nodes, samples.y.shape[1] + PROBES))
    for chunk in _located(mesh, samples):
        _add_rows(*chunk, corners, blocks, sums)
    used = corners[:, 0] >= 0
    entries = corners[used].repeat(width, axis=1).ravel(), np.tile(corners[used], width).ravel()
    gram = coo_array((blocks[used].ravel(), entries), shape=(mesh.n_nodes,) * 2).tocsr()
    return Normal(gram, sums[:, :-PROBES], sums[:, -PROBES:])


@kernel
def _add_residuals(
    cells: Ints,
    index: Ints,
    basis: Floats,
    y: Floats,
    weights: Floats,
    values: Floats,
    starts: Ints,
    ends: Ints,
    sums: Floats,
    squares: Floats,
) -> None:
    """Add to sums [e, c + 2] each edge's hat times the residuals, the hat's square, and the squares of the
    first; and to squares [n] each node's share of the squared residuals.

    The edges from node a to higher ones are `starts[a]` to `starts[a + 1]`, and lead to `ends`.
    """
    width, outputs = index.shape[1], y.shape[1]
    room = np.empty(outputs)
    for row in range(len(cells)):
        if cells[row] < 0:
            continue
        nodes, hats = shift(address(index), row * width), shift(address(basis), row * width)
        weight, residuals = address(weights)[row], address(room)
        for c in range(outputs):
            residuals[c] = address(y)[row * outputs + c]
            for a in range(width):
                residuals[c] -= hats[a] * address(values)[nodes[a] * outputs + c]
            for a in range(width):
                address(squares)[nodes[a]] += weight * hats[a] * residuals[c] * residuals[c]
        for a in range(width if len(sums) else 0):
            for b in range(a):
                edge, hat = address(starts)[min(nodes[a], nodes[b])], 2 * min(hats[a], hats[b])
                while address(ends)[edge] != max(nodes[a], nodes[b]):
                    edge += 1
                for c in range(outputs):
                    address(sums)[edge * (outputs + 2) + c] += weight * hat * residuals[c]
                address(sums)[edge * (outputs + 2) + outputs] += weight * hat * hat
                for c in range(outputs):
                    pull = weight * hat * residuals[c]
                    address(sums)[edge * (outputs + 2) + outputs + 1] += pull * pull


def residual_sums(mesh: Mesh, samples: Samples, values: Floats, by_edge: bool = True) -> tuple[Floats, ...]:
    """The squared residuals by node [n], and how far a hat at each edge's midpoint would lower their sum [e].

    Both are means over the outputs. Third comes about how many rows [e] agree on each hat.
    """
    edges = mesh.edges if by_edge else np.empty((0, 2), np.int64)
    lookup = np.searchsorted(edges[:, 0], np.arange(mesh.n_nodes)), edges[:, 1].copy()
    sums, values = np.zeros((len(edges), values.shape[1] + 2)), np.ascontiguousarray(values)
    squares = np.zeros(mesh.n_nodes)
    for chunk in _located(mesh, samples):
        _add_residuals(*chunk[1:], values, *lookup, sums, squares)
    pulls, outputs = (sums[:, :-2] ** 2).sum(axis=1), values.shape[1]
    return squares / outputs, pulls / outputs / sums[:, -2].clip(1e-300), pulls / sums[:, -1].clip(1e-300)
