"""Seeded meshes of each kind, and queries on them."""

import numpy as np

from lagtri import Mesh, meshing

DIMS = range(1, 7)


def figure_2():
    """The paper's connectivity; it prints no coordinates, so these are chosen to fit."""
    points = [[0, 0], [2.1, 2.6], [4, 2.2], [2.9, 1.7], [3.6, 0.3], [1.7, 0], [0.2, 1.5], [1.6, 1.3]]
    return Mesh(points, np.array([[6, 0, 3, 2, 7, 3, 4], [7, 6, 7, 3, 4, 4, 3], [5, 5, 1, 1, 5, 7, 2]]).T)


def triangulate(points):
    if points.shape[1] == 1:
        order = np.argsort(points[:, 0])
        return Mesh(points, np.column_stack([order[:-1], order[1:]]))
    from scipy.spatial import Delaunay

    return Mesh(points, Delaunay(points).simplices)


def random_mesh(dim, seed=0, n_nodes=None):
    return triangulate(
        np.random.default_rng(seed).random((n_nodes or [20, 40, 30, 18, 13, 12][dim - 1], dim))
    )


def with_holes(dim, seed=0, n_nodes=None):
    """A third of the cells are missing, which also leaves unused nodes and separate parts."""
    mesh = random_mesh(dim, seed, n_nodes)
    return Mesh(mesh.points, mesh.simplices[np.random.default_rng(seed).random(mesh.n_cells) > 1 / 3])


def clustered(dim, seed=0):
    return meshing.multiscale(np.random.default_rng(seed).random((2000, dim)) ** 4, 2**dim + 60)


def fan(n_nodes=300):
    angle = np.linspace(0, 2 * np.pi, n_nodes, endpoint=False)
    rim = np.arange(1, n_nodes - 1)
    return Mesh(np.column_stack([np.cos(angle), np.sin(angle)]), np.column_stack([0 * rim, rim, rim + 1]))


def transformed(mesh, scale=1.0, offset=0.0, rotate=False):
    points = mesh.points * scale
    if rotate:
        points = points @ np.linalg.qr(np.random.default_rng(0).normal(size=(mesh.dim, mesh.dim))).Q
    return Mesh(points + offset, mesh.simplices)


def soup(mesh):
    """Every cell with nodes of its own."""
    return Mesh(mesh.points[mesh.simplices.ravel()], np.arange(mesh.simplices.size).reshape(mesh.n_cells, -1))


def points_on_faces(mesh, n_corners, count=100, seed=0):
    """Random points in faces of `n_corners` corners, with the nodes and weights that make them."""
    rng = np.random.default_rng(seed)
    nodes = rng.permuted(mesh.simplices[rng.integers(mesh.n_cells, size=count)], axis=1)[:, :n_corners]
    weights = rng.dirichlet(np.ones(n_corners), count) if n_corners > 1 else np.ones((count, 1))
    corners = mesh.points[nodes]
    return corners[:, 0] + np.einsum("qk,qkd->qd", weights, corners - corners[:, :1]), nodes, weights


def points_around(mesh, count=100, seed=0):
    low, high = mesh.bounds
    return low + (high - low) * np.random.default_rng(seed).uniform(-0.25, 1.25, (count, mesh.dim))


def mixed_queries(mesh, count=30):
    """Inside, on faces of every dimension, at nodes, and outside."""
    on_faces = [points_on_faces(mesh, k, count, seed=k)[0] for k in range(1, mesh.dim + 2)]
    return np.concatenate([*on_faces, points_around(mesh, 2 * count)])
