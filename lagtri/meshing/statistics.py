"""How well a mesh is shaped, and how it is filled."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import Floats, Ints, as_points_in
from .._interrupts import stoppable
from .mesh import Mesh, check_mesh, edge_lengths


def quality(mesh: Mesh) -> Floats:
    """The mean ratio of each cell [t]: 1 if regular, 0.87 for half a square, 0 if flat."""
    check_mesh(mesh)
    dim = mesh.dim
    squares = np.zeros(mesh.n_cells)
    for one, other in zip(*np.triu_indices(dim + 1, 1), strict=True):
        squares += edge_lengths(mesh.points, mesh.simplices[:, [one, other]]) ** 2
    regular = math.sqrt((dim + 1) / 2**dim) / math.factorial(dim)  # the volume with edges of length 1
    mean_square = squares.clip(np.finfo(np.float64).tiny) / math.comb(dim + 1, 2)
    return np.minimum((mesh.volumes / regular) ** (2 / dim) / mean_square, 1)


@stoppable
def occupancy(mesh: Mesh, x: ArrayLike) -> Ints:
    """How many of the points x [m, d] lie in each cell [t]. Each counts once; those outside do not count."""
    check_mesh(mesh)
    cells = mesh.locate(as_points_in(mesh.dim, x))[0]
    return np.bincount(cells[cells >= 0], minlength=mesh.n_cells)


@stoppable
def summary(mesh: Mesh, x: ArrayLike | None = None) -> dict[str, float]:
    """The main figures of a mesh and, if given, of the points x [m, d] in it."""
    shapes = quality(mesh)
    figures = {
        "nodes": mesh.n_nodes,
        "cells": mesh.n_cells,
        "volume": float(mesh.volumes.sum()),
        "lowest quality": float(shapes.min()),
        "median quality": float(np.median(shapes)),
    }
    if x is not None:
        counts = occupancy(mesh, x)
        figures["points outside"] = len(as_points_in(mesh.dim, x)) - int(counts.sum())
        figures["most points in a cell"] = int(counts.max())
        figures["empty cells"] = int((counts == 0).sum())
    return figures
