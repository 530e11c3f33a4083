"""Quadratic penalties on nodal values."""

import numpy as np
from scipy.sparse import csr_array

from ..meshing import Mesh
from ..meshing.inputs import Floats, Ints


def _sum_of_squares(nodes: Ints, coefficients: Floats, n_nodes: int) -> csr_array:
    """The matrix [n, n] of the sum over rows r of (coefficients[r] . values[nodes[r]])²."""
    starts = np.arange(len(nodes) + 1) * nodes.shape[1]
    rows = csr_array((coefficients.ravel(), nodes.ravel(), starts), shape=(len(nodes), n_nodes))
    return (rows.T @ rows).tocsr()


def bending(mesh: Mesh, scales: Floats) -> csr_array:
    """The squared jumps of the slope across facets [n, n], in units of scales [d]. Planes cost nothing."""
    dim = mesh.dim
    corners = mesh.points[mesh.simplices]
    edges = (corners[:, 1:] - corners[:, :1]) / scales
    volumes, inverse = np.abs(np.linalg.det(edges)), np.linalg.inv(edges).transpose(0, 2, 1)
    gradients = np.concatenate([-inverse.sum(axis=1, keepdims=True), inverse], axis=1)  # [t, d + 1, d]

    cell, slot = np.nonzero(mesh.neighbors > np.arange(mesh.n_cells)[:, None])
    other = mesh.neighbors[cell, slot]
    normal = gradients[cell, slot]
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    jumps = np.hstack(
        [np.einsum("fkd,fd->fk", gradients[c], n) for c, n in ((cell, normal), (other, -normal))]
    )
    # Each squared jump counts by the linear size of its cells, so fine cells bend more freely.
    volume = volumes[cell] + volumes[other]
    jumps *= (volume ** (1 / (2 * dim)))[:, None]
    return _sum_of_squares(np.hstack([mesh.simplices[cell], mesh.simplices[other]]), jumps, mesh.n_nodes)


def stretching(edges: Ints, n_nodes: int) -> csr_array:
    """The squared differences along edges [e, 2], as [n, n]. Constants cost nothing."""
    return _sum_of_squares(edges, np.tile([1.0, -1.0], (len(edges), 1)), n_nodes)
