"""The rules that choose the next edge to bisect: the two of Algorithm 1, those of `refine`, and one for fits.

Each goes on until it has finished (DONE), needs more room (FULL; call again with more), or has no edge left
above the resolution (EXHAUSTED). Queues are rebuilt from the forest on each call, and entries that a
bisection outdates are dropped when they surface.
"""

from heapq import heappop, heappush

import numpy as np

from .._inputs import Floats, Ints
from .._jit import address, inline, kernel, stack, subroutine
from .bisection import CELLS, NODES, UNSPLIT, Forest, adopt, bisect, edge_rank, find_star
from .cell_queue import drop_first, sift_up

DONE, FULL, EXHAUSTED = range(3)


@kernel
def adopt_roots(forest: Forest, n_roots: int, resolution: float) -> None:
    for cell in range(n_roots):
        adopt(forest, cell, resolution)
    forest.made[CELLS] = n_roots


@inline
def _longest(forest: Forest, cell: int) -> tuple[float, int, int]:
    return edge_rank(forest.points, forest.longest[cell, 0], forest.longest[cell, 1])


@inline
def _has_room(forest: Forest, star_size: int) -> bool:
    return forest.made[NODES] < len(forest.points) and forest.made[CELLS] + 2 * star_size <= len(forest.cells)


@subroutine
def _bisect_toward(forest: Forest, cell: int, resolution: float) -> bool:
    """Follow longer edges from a cell to one that is the longest of all its cells; bisect it if it fits."""
    edge, longer, star_size = (-1.0, 0, 0), _longest(forest, cell), 0
    while longer > edge:
        edge = longer
        star_size = find_star(forest, edge[1], edge[2])
        for i in range(star_size):
            rank = _longest(forest, forest.star[i])
            if rank > longer:
                longer = rank
    if not _has_room(forest, star_size):
        return False
    bisect(forest, edge[1], edge[2], star_size, resolution)
    return True


@kernel
def split_cells(forest: Forest, resolution: float, cells: Ints) -> int:
    for cell in cells:
        while forest.split[cell] == UNSPLIT:
            if not _bisect_toward(forest, cell, resolution):
                return FULL
    return DONE


@kernel
def split_edges(forest: Forest, resolution: float, edges: Ints) -> int:
    for i in range(len(edges)):
        star_size = find_star(forest, edges[i, 0], edges[i, 1])
        if star_size:
            if not _has_room(forest, star_size):
                return FULL
            bisect(forest, edges[i, 0], edges[i, 1], star_size, resolution)
    return DONE


@kernel
def _refine_by_rank(forest: Forest, resolution: float, sizes: Floats, n_sized: int, queue: Floats) -> int:
    """Work toward the cell of highest rank: its weight or, if there are sizes, its length over its size."""
    heap, entry, corners = address(queue), stack(3, np.float64), forest.cells.shape[1]
    waiting = queued = 0
    while forest.made[NODES] < len(forest.points):
        for node in range(n_sized, forest.made[NODES] if len(sizes) else 0):
            sizes[node] = (sizes[forest.parents[node, 0]] + sizes[forest.parents[node, 1]]) / 2
        for cell in range(queued, forest.made[CELLS]):
            rank, length = forest.load[cell], _longest(forest, cell)[0]
            if len(sizes):
                rank = np.log(length) / 2
                for k in range(corners):
                    rank -= sizes[forest.cells[cell, k]] / corners
            if forest.split[cell] == UNSPLIT and length > resolution * resolution:
                entry[0], entry[1], entry[2] = rank, length, cell
                sift_up(heap, waiting, entry)
                waiting += 1
        n_sized, queued = forest.made[NODES], forest.made[CELLS]
        while waiting and forest.split[int(heap[2])] != UNSPLIT:
            waiting -= 1
            drop_first(heap, waiting)
        if not waiting or heap[0] < 0:
            return DONE if len(sizes) else EXHAUSTED
        if not _bisect_toward(forest, int(heap[2]), resolution):
            return FULL
    return DONE


def refine_fullest(forest: Forest, resolution: float) -> int:
    """Work toward the cell that holds the most weight."""
    return _refine_by_rank(forest, resolution, np.empty(0), 0, np.empty((len(forest.cells), 3)))


def refine_to_sizes(forest: Forest, resolution: float, log_sizes: Floats) -> int:
    """Work toward the cell that is longest for the sizes [n0] of its corners, until none is too long."""
    sizes = np.resize(log_sizes, len(forest.points))
    return _refine_by_rank(forest, resolution, sizes, len(log_sizes), np.empty((len(forest.cells), 3)))


@inline
def _ratio_entry(forest: Forest, a: int, b: int) -> tuple[tuple[float, float, float, int, int], int]:
    """Queue entry of edge (a, b) with a < b, and the size of its star, which is left in the forest."""
    star_size = find_star(forest, a, b)
    as_longest = total = 0.0
    for i in range(star_size):
        cell = forest.star[i]
        total += forest.load[cell]
        if forest.longest[cell, 0] == a and forest.longest[cell, 1] == b:
            as_longest += forest.load[cell]
    ratio = as_longest / total if total else 0.0
    return (-ratio, -as_longest, -edge_rank(forest.points, a, b)[0], a, b), star_size


@kernel
def refine_ratio(forest: Forest, resolution: float) -> int:
    """The paper's rule, with argmax for its misprinted argmin. Ties go to fuller, then longer edges."""
    queue = [(0.0, 0.0, 0.0, 0, 0) for _ in range(0)]
    queued = 0
    while forest.made[NODES] < len(forest.points):
        changed = {(0, 0)}
        for cell in range(queued, forest.made[CELLS]):
            for k in range(forest.cells.shape[1] if forest.split[cell] == UNSPLIT else 0):
                for m in range(k):
                    length, a, b = edge_rank(forest.points, forest.cells[cell, k], forest.cells[cell, m])
                    if length > resolution * resolution and (a, b) not in changed:
                        changed.add((a, b))
                        heappush(queue, _ratio_entry(forest, a, b)[0])
        queued = forest.made[CELLS]
        while True:
            if not len(queue):
                return EXHAUSTED
            entry = heappop(queue)
            current, star_size = _ratio_entry(forest, entry[3], entry[4])
            if star_size and current == entry:
                break
        if not _has_room(forest, star_size):
            return FULL
        bisect(forest, entry[3], entry[4], star_size, resolution)
    return DONE
