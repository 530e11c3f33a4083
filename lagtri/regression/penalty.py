"""Penalties on the derivatives of a function on a mesh, as sums of squares of small stencils.

Each penalty approximates the integral of the squared derivatives of its order, with lengths in units of
`scales`. Stencils follow the mesh's edges and facets, so none reaches across a hole.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._inputs import Floats, Ints
from .._jit import Axes, kernel
from ..meshing import Mesh
from ..meshing.mesh import edge_lengths


class Stencils(NamedTuple):
    rows: csr_array  # [r, n]: the penalty of values v is the sum of squares of rows @ v
    homes: csr_array  # [r, n]: the nodes that each row is centred on, with weights that sum to 1


class Geometry(NamedTuple):
    """A mesh in units of `scales`."""

    mesh: Mesh
    scales: Floats  # [d]
    lengths: Floats  # [e]: of the edges
    sizes: Floats  # [n]: the mean length of each node's edges
    shares: Floats  # [n]: each node's share of the volume
    links: csr_array  # [n, n]: 1 for each pair of neighbours


def geometry_of(mesh: Mesh, scales: Floats) -> Geometry:
    lengths, ends = edge_lengths(mesh.points / scales, mesh.edges), mesh.edges.T.ravel()
    links = csr_array((np.ones(len(ends)), (ends, np.roll(ends, len(lengths)))), shape=(mesh.n_nodes,) * 2)
    sizes = np.bincount(ends, np.tile(lengths, 2), mesh.n_nodes) / np.diff(links.indptr)
    volumes = (mesh.volumes / scales.prod()).repeat(mesh.dim + 1) / (mesh.dim + 1)
    shares = np.bincount(mesh.simplices.ravel(), volumes).astype(np.float64)
    return Geometry(mesh, scales, lengths, sizes, shares, links)


def _rows(nodes: Ints, entries: Floats | float, n_nodes: int) -> csr_array:
    starts = np.arange(len(nodes) + 1) * nodes.shape[1]
    data = np.broadcast_to(entries, nodes.shape).flatten()
    return csr_array((data, nodes.flatten(), starts), shape=(len(nodes), n_nodes))


def _edge_volumes(geometry: Geometry) -> Floats:
    return (geometry.shares / np.diff(geometry.links.indptr))[geometry.mesh.edges].sum(axis=1)


def stretching(geometry: Geometry) -> Stencils:
    """Order 1: the differences along edges. Constants cost nothing."""
    mesh = geometry.mesh
    slopes = np.outer(np.sqrt(_edge_volumes(geometry)) / geometry.lengths, [-1, 1])
    return Stencils(_rows(mesh.edges, slopes, mesh.n_nodes), _rows(mesh.edges, 0.5, mesh.n_nodes))


@kernel
def _fill_jumps(
    axes: Axes, mesh: tuple, gradients: Floats, volumes: Floats, scales: Floats, nodes: Ints, jumps: Floats
) -> None:
    """For each inner facet [f, d + 2]: its nodes, then the two opposite ones, and their parts in the jump."""
    d, row = len(axes), 0
    points, simplices, neighbors = mesh
    for cell in range(len(simplices)):
        for corner in range(d + 1):
            other = neighbors[cell, corner]
            if other < cell:
                continue
            far = 0
            for k in range(d + 1):
                far = simplices[other, k] if neighbors[other, k] == cell else far
            # The jump is how far this cell's plane misses the far node, over that node's height.
            height = 0.0
            for k in range(d + 1):
                weight, steepness = 1.0 * (k == 0), 0.0
                for j in range(d):
                    weight += gradients[cell, k, j] * (points[far, j] - points[simplices[cell, 0], j])
                    steepness += gradients[cell, k, j] * gradients[cell, k, j] * scales[j] * scales[j]
                at = d if k == corner else k - (k > corner)
                nodes[row, at], jumps[row, at] = simplices[cell, k], -weight
                height = 1 / np.sqrt(steepness) if k == corner else height
            far_height = height * volumes[other] / volumes[cell]
            nodes[row, d + 1], jumps[row, d + 1] = far, 1.0
            factor = np.sqrt(volumes[cell] + volumes[other]) / ((height + far_height) * far_height)
            for k in range(d + 2):
                jumps[row, k] *= factor
            row += 1


def bending(geometry: Geometry) -> Stencils:
    """Order 2: the jumps of the slope across facets. Planes cost nothing."""
    mesh, scales = geometry[:2]
    shape = (mesh.neighbors >= 0).sum() // 2, mesh.dim + 2
    nodes, jumps = np.empty(shape, np.int32), np.empty(shape)
    axes, parts = tuple(range(mesh.dim)), (mesh.points, mesh.simplices, mesh.neighbors)
    _fill_jumps(axes, parts, mesh.weight_gradients(), mesh.volumes / scales.prod(), scales, nodes, jumps)
    return Stencils(_rows(nodes, jumps, mesh.n_nodes), _rows(nodes[:, :-2], 1 / mesh.dim, mesh.n_nodes))


def _nearest_on_mesh(geometry: Geometry, count: int) -> Ints:
    """Each node's `count` nearest [n, count] among those two edges away, filled up with itself."""
    unit, links = geometry.mesh.points / geometry.scales, geometry.links
    near = (links @ links + links).tocsr()
    owners = np.arange(len(unit)).repeat(np.diff(near.indptr))
    slots = np.arange(near.nnz) - near.indptr[owners]
    nodes = np.tile(np.arange(len(unit))[:, None], max(count, slots.max() + 1))
    distances = np.full(nodes.shape, np.inf)
    nodes[owners, slots] = near.indices
    squares = ((unit[near.indices] - unit[owners]) ** 2).sum(axis=1)
    distances[owners, slots] = np.where(near.indices == owners, np.inf, squares)
    return np.take_along_axis(nodes, distances.round(12).argsort(axis=1, kind="stable")[:, :count], axis=1)


def twisting(geometry: Geometry) -> Stencils:
    """Order 3: along each edge, the rise less the mean of the slopes at its ends. Quadratics cost nothing.

    The slope at a node is that of a quadratic through its neighbours.
    """
    mesh, scales = geometry[:2]
    unit, (one, other) = mesh.points / scales, np.triu_indices(mesh.dim)
    near = _nearest_on_mesh(geometry, 2 if mesh.dim == 1 else 10 if mesh.dim == 2 else 4 * len(one))
    offsets = (unit[near] - unit[:, None]) / geometry.sizes[:, None, None]
    terms = np.concatenate([offsets, offsets[..., one] * offsets[..., other]], axis=2)
    weighted = terms.mT / ((offsets**2).sum(axis=2)[:, None] ** 3 + 1e-9)
    ridge = np.diag(np.repeat([1e-14, 1e-10], [mesh.dim, len(one)]))
    slopes = np.linalg.solve(weighted @ terms + ridge, weighted)[:, : mesh.dim]
    # Where the neighbours do not fix a quadratic's slope, as in some corners, the node's edges have no row.
    is_exact = np.abs(slopes @ terms - np.eye(mesh.dim, terms.shape[2])).max(axis=(1, 2)) < 1e-4
    slopes /= geometry.sizes[:, None, None]

    ends = mesh.edges
    halves = -0.5 * np.einsum("ed,ekdm->ekm", unit[ends[:, 1]] - unit[ends[:, 0]], slopes[ends])
    nodes = np.hstack([ends, near[ends].reshape(len(ends), -1)])
    entries = np.hstack([np.array([-1, 1]) - halves.sum(axis=2), halves.reshape(len(ends), -1)])
    factors = (
        np.sqrt(_edge_volumes(geometry)) * is_exact[ends].all(axis=1) / geometry.sizes[ends].mean(axis=1) ** 3
    )
    rows = _rows(nodes, entries * factors[:, None], mesh.n_nodes)
    rows.sum_duplicates()
    return Stencils(rows, _rows(ends, 0.5, mesh.n_nodes))


BY_ORDER = {1: stretching, 2: bending, 3: twisting}
