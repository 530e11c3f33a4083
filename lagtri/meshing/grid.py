"""Meshes of rectilinear grids."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import MAX_DIM, Ints, as_points, check_cell_count, check_fixed
from .mesh import Mesh


def kuhn_cells(shape: tuple[int, ...]) -> Ints:
    """Cells [boxes, d!, d + 1] on a grid of nodes in C order: a path through a box per order of axes."""
    numbers = np.arange(math.prod(shape)).reshape(shape)
    strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
    steps = strides[list(itertools.permutations(range(len(shape))))]
    paths = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
    return numbers[(slice(-1),) * len(shape)].reshape(-1, 1, 1) + paths


def grid(*axes: ArrayLike) -> Mesh:
    """The Kuhn triangulation of a rectilinear grid: d! cells in each box.

    Each axis is a strictly rising or falling array. Nodes are in the order of
    `np.meshgrid(*axes, indexing="ij")`, so `values.ravel()` of an array [len(axes[0]), ...] are nodal values.
    """
    if not 1 <= len(axes) <= MAX_DIM:
        raise ValueError(f"a grid has 1 to {MAX_DIM} dimensions, but {len(axes)} axes were given")
    for j, axis in enumerate(axes):
        check_fixed(axis, f"axis {j}")
    ticks = [as_points(axis, f"axis {j}", item="position") for j, axis in enumerate(axes)]
    for j, tick in enumerate(ticks):
        if tick.shape[1] != 1 or len(tick) < 2:
            raise ValueError(
                f"axis {j} must be one row of at least 2 coordinates, but has shape {np.shape(axes[j])}"
            )
        signs = np.sign(np.diff(tick[:, 0]))
        for at in np.flatnonzero(signs * signs[0] <= 0)[:1]:
            raise ValueError(f"axis {j} must rise or fall strictly, but does not at position {at + 1}")
    shape, dim = tuple(map(len, ticks)), len(ticks)
    check_cell_count(math.prod(n - 1 for n in shape) * math.factorial(dim), dim)
    points = np.stack(np.meshgrid(*ticks, indexing="ij", copy=False), axis=-1).reshape(-1, dim)
    return Mesh(points, kuhn_cells(shape).reshape(-1, dim + 1))
