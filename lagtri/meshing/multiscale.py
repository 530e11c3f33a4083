"""Algorithm 1 of the LagEncoder paper: a mesh that is fine where the data are dense."""

import itertools
import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import priority
from .bisection import CELLS, Forest, plant, with_more_room
from .history import History, RefinedMesh
from .inputs import EPS, Floats, Ints, as_count, as_points, as_weights, bounding_box, check_choice, max_cells

_RULES = {"fullest": priority.refine_fullest, "ratio": priority.refine_ratio}
# As a share of the bounding box: points closer than this count as repeats, and no shorter edge is split.
_RESOLUTION = 2.0**-36


class _Start(NamedTuple):
    """A starting mesh that covers the unit cube, and where the data lie in it."""

    points: Floats  # [n, d]
    cells: Ints  # [t, d + 1]
    homes: Ints  # [m]
    barycentric: Floats  # [m, d + 1]


def multiscale(
    x: ArrayLike,
    n_nodes: int,
    *,
    weights: ArrayLike | None = None,
    rule: Literal["fullest", "ratio"] = "fullest",
    start: Literal["box", "simplex"] = "box",
) -> RefinedMesh:
    """A conforming mesh of exactly `n_nodes` nodes that covers `x`, with about as many points in each cell.

    Lengths are measured with each axis scaled to the range of the data, so units do not matter.

    Args:
        x: points [m, d], or [m] in one dimension.
        n_nodes: at least 2^d, the corners of the box (d + 1 with `start="simplex"`).
        weights: [m], how much each point draws refinement. Points of weight 0 are still covered.
        rule: "fullest" refines the cell with the most weight by longest-edge bisection, which keeps cells
            well shaped. "ratio" is the paper's rule, which does not.
        start: the data's bounding "box", or one "simplex" round that box, as in the paper.

    Returns:
        The mesh. `mesh.history.mesh_at(k)` is the mesh that `n_nodes=k` gives.
    """
    check_choice(rule, "rule", tuple(_RULES))
    check_choice(start, "start", ("box", "simplex"))
    data = as_points(x, "x")
    dim = data.shape[1]
    n_nodes = _check_n_nodes(as_count(n_nodes, "n_nodes"), dim, start)
    loads = as_weights(weights, len(data), "weights")

    low, high = _roomy_box(data)
    # Midpoints must stay well apart once they are rounded to the data's own coordinates.
    resolution = max(_RESOLUTION, float((32 * EPS * np.maximum(-low, high) / (high - low)).max()))
    if not loads.all():
        data, loads = data[loads > 0], loads[loads > 0]
    first = (_kuhn_box if start == "box" else _corner_simplex)((data - low) / (high - low))
    forest = _plant(first, loads, n_nodes, resolution)
    while (state := _RULES[rule](forest, resolution)) == priority.FULL:
        forest = with_more_room(forest)
    if state == priority.EXHAUSTED:
        raise ValueError(
            f"x is too narrow for {n_nodes:,} distinct nodes in float64: it spans {low.tolist()} to "
            f"{high.tolist()}. Subtract its mean, or ask for fewer nodes"
        )

    points = np.where(forest.points == 1, high, low + forest.points * (high - low))
    per_cell = (array[: forest.made[CELLS]].copy() for array in (forest.cells, forest.born, forest.split))
    return RefinedMesh(History(points, forest.parents[len(first.points) :], *per_cell))


def _check_n_nodes(n_nodes: int, dim: int, start: str) -> int:
    fewest = 2**dim if start == "box" else dim + 1
    most = max_cells(dim) // (2 * math.factorial(dim))
    if n_nodes < fewest:
        raise ValueError(
            f"too few nodes: n_nodes is {n_nodes}, but the starting {start} in {dim}-D has {fewest} corners"
        )
    if n_nodes > most:
        raise ValueError(f"too many nodes: n_nodes is {n_nodes:,}, and the limit in {dim}-D is {most:,}")
    return n_nodes


def _roomy_box(data: Floats) -> tuple[Floats, Floats]:
    """The bounding box, widened along axes that are constant to rounding."""
    low, high = bounding_box(data)
    magnitude = np.maximum(-low, high)
    margin = np.where(high - low <= 64 * EPS * magnitude, np.maximum(0.5, magnitude * 2.0**-20), 0.0)
    return low - margin, high + margin


def _kuhn_box(unit: Floats) -> _Start:
    """The cube in d! cells, one for each order of the coordinates."""
    dim = unit.shape[1]
    orders = np.array(list(itertools.permutations(range(dim))))
    points = (np.arange(2**dim)[:, None] >> np.arange(dim)) & 1
    cells = np.pad(np.cumsum(1 << orders, axis=1), ((0, 0), (1, 0)))
    descending = np.argsort(-unit, axis=1, kind="stable")
    digits = dim ** np.arange(dim)[::-1]
    homes = np.searchsorted(orders @ digits, descending @ digits)
    barycentric = -np.diff(np.take_along_axis(unit, descending, axis=1), axis=1, prepend=1.0, append=0.0)
    return _Start(points.astype(np.float64), cells, homes, barycentric)


def _corner_simplex(unit: Floats) -> _Start:
    """One cell on the cube's lowest corner. Its legs are d long, so it reaches the highest corner."""
    dim = unit.shape[1]
    barycentric = np.column_stack([1 - unit.sum(axis=1) / dim, unit / dim])
    points = dim * np.eye(dim + 1, dim, k=-1)
    return _Start(points, np.arange(dim + 1)[None], np.zeros(len(unit), np.intp), barycentric)


def _plant(first: _Start, loads: Floats, n_nodes: int, resolution: float) -> Forest:
    n_roots, corners = first.cells.shape
    by_cell = np.argsort(first.homes.astype(np.min_scalar_type(n_roots)), kind="stable")
    samples = np.column_stack([first.barycentric, loads]).take(by_cell, axis=0)
    forest = plant(first.points, n_roots + 2 * corners * n_nodes, n_nodes, samples)
    counts = np.bincount(first.homes, minlength=n_roots)
    forest.cells[:n_roots] = first.cells
    forest.run[:n_roots] = np.column_stack([counts.cumsum() - counts, counts.cumsum()])
    priority.adopt_roots(forest, n_roots, resolution)
    return forest
