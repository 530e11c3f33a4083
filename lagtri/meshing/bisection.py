"""Conforming edge bisection that keeps track of which samples lie in which cell.

Cells are only ever appended, so the arrays are also the history. The samples of a cell are a run of rows of
barycentric coordinates; a bisection partitions that run and touches no other sample.
"""

from typing import NamedTuple

import numpy as np

from .._inputs import Floats, Ints
from .._jit import inline, subroutine

UNSPLIT = np.iinfo(np.int32).max
NODES, CELLS = 0, 1  # items of Forest.made


class Forest(NamedTuple):
    """A mesh under refinement, with room for n nodes and c cells, and its m samples."""

    made: Ints  # [2]: nodes and cells so far
    points: Floats  # [n, d]
    parents: Ints  # [n, 2]
    first_use: Ints  # [n]: head of the node's list of corners; a corner is cell * (d + 1) + slot
    samples: Floats  # [m, d + 2]: barycentric coordinates, then the weight
    cells: Ints  # [c, d + 1]
    next_use: Ints  # [c, d + 1]: the next corner at the same node, or -1
    born: Ints  # [c]
    split: Ints  # [c]
    run: Ints  # [c, 2]: the cell's rows of samples
    load: Floats  # [c]: their weight, or 0 if they all lie at one place
    longest: Ints  # [c, 2]: the longest edge, lower node first
    star: Ints  # [c]: the result of `find_star`


def plant(points: Floats, n_cells: int, n_nodes: int, samples: Floats) -> Forest:
    """An empty forest on starting nodes [n0, d], with room for `n_cells` cells."""
    dim = points.shape[1]
    all_points = np.empty((n_nodes, dim))
    all_points[: len(points)] = points
    return Forest(
        made=np.array([len(points), 0]),
        points=all_points,
        parents=np.empty((n_nodes, 2), np.int32),
        first_use=np.full(n_nodes, -1, np.int32),
        samples=samples,
        cells=np.empty((n_cells, dim + 1), np.int32),
        next_use=np.empty((n_cells, dim + 1), np.int32),
        born=np.empty(n_cells, np.int32),
        split=np.empty(n_cells, np.int32),
        run=np.empty((n_cells, 2), np.int64),
        load=np.empty(n_cells),
        longest=np.empty((n_cells, 2), np.int32),
        star=np.empty(n_cells, np.int32),
    )


def with_more_room(forest: Forest) -> Forest:
    """With twice the room for nodes if they have run out, and else for cells."""
    if forest.made[NODES] == len(forest.points):
        first_use = np.concatenate([forest.first_use, np.full_like(forest.first_use, -1)])
        forest, names = forest._replace(first_use=first_use), ["points", "parents"]
    else:
        names = list(Forest._fields[Forest._fields.index("cells") :])
    return forest._replace(**{name: np.concatenate([getattr(forest, name)] * 2) for name in names})


@inline
def edge_rank(points: Floats, a: int, b: int) -> tuple[float, int, int]:
    """Orders all edges: by squared length, then by node numbers."""
    length = 0.0
    for j in range(points.shape[1]):
        length += (points[a, j] - points[b, j]) * (points[a, j] - points[b, j])
    return length, np.int64(min(a, b)), np.int64(max(a, b))  # type: ignore[return-value]


@subroutine
def adopt(forest: Forest, cell: int, resolution: float) -> None:
    """Finish a new cell whose nodes and run are written. Samples within `resolution` are one place."""
    cells, samples = forest.cells, forest.samples
    corners = cells.shape[1]
    best = (-1.0, 0, 0)
    for k in range(corners):
        node = cells[cell, k]
        forest.next_use[cell, k] = forest.first_use[node]
        forest.first_use[node] = cell * corners + k
        for m in range(k):
            rank = edge_rank(forest.points, node, cells[cell, m])
            if rank > best:
                best = rank
    forest.longest[cell, 0], forest.longest[cell, 1] = best[1], best[2]
    forest.born[cell], forest.split[cell] = forest.made[NODES], UNSPLIT

    start, stop = forest.run[cell, 0], forest.run[cell, 1]
    apart = resolution / np.sqrt(best[0])
    load, spread = 0.0, False
    for row in range(start, stop):
        load += samples[row, corners]
        if not spread:
            for k in range(corners):
                spread |= abs(samples[row, k] - samples[start, k]) > apart
    forest.load[cell] = load if spread else 0.0


@subroutine
def find_star(forest: Forest, a: int, b: int) -> int:
    """List the unsplit cells on edge (a, b) in `forest.star`, and return how many they are."""
    cells, next_use = forest.cells, forest.next_use
    corners = cells.shape[1]
    a, b = max(a, b), min(a, b)  # the younger node is in fewer cells
    found, last_cell, last_slot = 0, -1, 0
    use = forest.first_use[a]
    while use >= 0:
        cell, slot = use // corners, use % corners
        use = next_use[cell, slot]
        if forest.split[cell] == UNSPLIT:
            last_cell, last_slot = cell, slot
            for k in range(corners):
                if cells[cell, k] == b:
                    forest.star[found] = cell
                    found += 1
        elif last_cell < 0:
            forest.first_use[a] = use
        else:
            next_use[last_cell, last_slot] = use
    return found


@inline
def _partition(samples: Floats, start: int, stop: int, slot_a: int, slot_b: int) -> int:
    """Put the samples nearer to a first, in the coordinates of their halves. Returns where b's start."""
    middle = start
    for row in range(start, stop):
        at_a, at_b = samples[row, slot_a], samples[row, slot_b]
        near_a = at_a >= at_b
        rest, halfway = abs(at_a - at_b), 2 * min(at_a, at_b)
        samples[row, slot_a] = rest if near_a else halfway
        samples[row, slot_b] = halfway if near_a else rest
        for k in range(samples.shape[1]):  # swapping always spares an unpredictable branch
            samples[row, k], samples[middle, k] = samples[middle, k], samples[row, k]
        middle += near_a
    return middle


@subroutine
def bisect(forest: Forest, a: int, b: int, star_size: int, resolution: float) -> None:
    """Add the midpoint of (a, b) and halve the cells in `forest.star`. Needs room for 2 * star_size cells."""
    cells, run = forest.cells, forest.run
    node = forest.made[NODES]
    for j in range(forest.points.shape[1]):
        forest.points[node, j] = (forest.points[a, j] + forest.points[b, j]) / 2
    forest.parents[node, 0], forest.parents[node, 1] = a, b
    forest.made[NODES] += 1
    for i in range(star_size):
        cell, half = forest.star[i], forest.made[CELLS]
        slot_a = slot_b = 0
        for k in range(cells.shape[1]):
            cells[half, k] = cells[half + 1, k] = cells[cell, k]
            slot_a = k if cells[cell, k] == a else slot_a
            slot_b = k if cells[cell, k] == b else slot_b
        cells[half, slot_b] = cells[half + 1, slot_a] = node
        run[half, 0], run[half + 1, 1] = run[cell, 0], run[cell, 1]
        run[half, 1] = run[half + 1, 0] = _partition(
            forest.samples, run[cell, 0], run[cell, 1], slot_a, slot_b
        )
        forest.split[cell] = node + 1
        forest.made[CELLS] += 2
        for child in range(half, half + 2):
            adopt(forest, child, resolution)
