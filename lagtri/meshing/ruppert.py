"""Ruppert's refinement of a polygon's triangulation, worst triangle first, and smoothing after it."""

import math
from heapq import heappop, heappush

import numpy as np

from .._inputs import Ints
from .._jit import allocating_subroutine, kernel, subroutine
from .triangles import CELLS, NODES, Triangles, corners, dot, flip_if_needed, in_circle, insert, turn

GOOD_SINE = math.sin(math.radians(25))


@subroutine
def _sharpest(mesh: Triangles, cell: int) -> tuple[float, int, float]:
    """The signed sine of the smallest angle, its slot, and the squared length of the edge opposite."""
    slot, shortest, product = 0, np.inf, 1.0
    for k in range(3):
        _, a, b = corners(mesh, cell, k)
        length = dot(mesh.points, a, b, b)
        product *= length
        if length < shortest:
            slot, shortest = k, length
    a, b, c = corners(mesh, cell, 0)
    return turn(mesh.points, a, b, c) / math.sqrt(product / shortest), slot, shortest


@subroutine
def _is_wedged(mesh: Triangles, cell: int, slot: int) -> bool:
    """Whether the angle at `slot` is due to a sharp corner of the polygon, so that no refinement cures it."""
    if mesh.links[cell, (slot + 1) % 3] < 0 and mesh.links[cell, (slot + 2) % 3] < 0:
        return True
    _, a, b = corners(mesh, cell, slot)
    for end in range(2):
        corner = mesh.side[a, end]
        if corner >= 0 and (corner == mesh.side[b, 0] or corner == mesh.side[b, 1]):
            to_a, to_b = dot(mesh.points, corner, a, a), dot(mesh.points, corner, b, b)
            if abs(to_a - to_b) < 1e-3 * to_a and dot(mesh.points, corner, a, b) > to_a / 2:
                return True
    return False


@subroutine
def _urgency(mesh: Triangles, cell: int, shortest_allowed: float) -> float:
    """Lower is sooner: a thin triangle's sine less 1, or else a positive number that falls with its size."""
    sine, slot, shortest = _sharpest(mesh, cell)
    if shortest < shortest_allowed**2:
        return np.inf
    if sine < GOOD_SINE and not _is_wedged(mesh, cell, slot):
        return sine - 1
    return max(sine, GOOD_SINE) ** 2 / shortest if sine >= GOOD_SINE else sine / shortest


@subroutine
def _place_on_boundary(mesh: Triangles, cell: int, slot: int, n_given: int) -> None:
    """Write the next node on a boundary edge: midway, or a power of two from a corner of the polygon.

    Nodes on both sides of a sharp corner then lie at equal distances, and stop splitting each other's edges.
    """
    node = mesh.made[NODES]
    _, one, other = corners(mesh, cell, slot)
    a, b = min(one, other), max(one, other)
    share = 0.5
    if a < n_given <= b:
        length = math.sqrt(dot(mesh.points, a, b, b))
        share = 2.0 ** round(math.log2(length / 2)) / length
    for j in range(2):
        mesh.points[node, j] = mesh.points[a, j] + share * (mesh.points[b, j] - mesh.points[a, j])
        mesh.side[node, j] = mesh.side[b, j] if b >= n_given else (a, b)[j]


@allocating_subroutine
def _find_place(mesh: Triangles, cell: int, n_given: int, seen: Ints, visit: int) -> tuple[int, int]:
    """Write the next node at the cell's circumcentre, or on a boundary edge that is too near to that.

    Returns the arguments of `insert`; the cell is -1 if rounding leaves no place.
    """
    points, node = mesh.points, mesh.made[NODES]
    a, b, c = corners(mesh, cell, 0)
    to_b, to_c, area = dot(points, a, b, b), dot(points, a, c, c), 2 * turn(points, a, b, c)
    points[node, 0] = (
        points[a, 0] + (to_b * (points[c, 1] - points[a, 1]) - to_c * (points[b, 1] - points[a, 1])) / area
    )
    points[node, 1] = (
        points[a, 1] + (to_c * (points[b, 0] - points[a, 0]) - to_b * (points[c, 0] - points[a, 0])) / area
    )
    mesh.side[node, 0] = mesh.side[node, 1] = -1

    home, cavity, seen[cell] = -1, [cell], visit
    split_cell, split_slot, longest = -1, -1, 0.0
    while len(cavity):
        here, holds = cavity.pop(), True
        for k in range(3):
            (_, a, b), other = corners(mesh, here, k), mesh.links[here, k]
            beyond = turn(points, a, b, node) < -1e-14 * dot(points, a, b, b)
            holds &= not beyond
            if other < 0:
                if (beyond or dot(points, node, a, b) < 0) and dot(points, a, b, b) > longest:
                    split_cell, split_slot, longest = here, k, dot(points, a, b, b)
            elif seen[other] != visit:
                a, b, c = corners(mesh, other, 0)
                if in_circle(points, a, b, c, node):
                    seen[other] = visit
                    cavity.append(other)
        home = here if holds else home
    if split_cell < 0:
        return home, -1
    _place_on_boundary(mesh, split_cell, split_slot, n_given)
    return split_cell, split_slot


@kernel
def improve(mesh: Triangles, n_given: int, n_nodes: int, shortest_allowed: float, seen: Ints) -> bool:
    """Add nodes until there are `n_nodes` and no triangle is thin (True), or there is no room (False)."""
    queue = [(0.0, 0) for _ in range(0)]
    changed = list(range(mesh.made[CELLS]))
    visit = 0
    while True:
        while len(changed):
            cell = changed.pop()
            heappush(queue, (_urgency(mesh, cell, shortest_allowed), cell))
        if not len(queue):
            return True
        urgency, cell = heappop(queue)
        if urgency != _urgency(mesh, cell, shortest_allowed):
            continue
        if urgency == np.inf or (urgency > 0 and mesh.made[NODES] >= n_nodes):
            return True
        if mesh.made[NODES] == len(mesh.points):
            return False
        visit += 1
        home, slot = _find_place(mesh, cell, n_given, seen, visit)
        if home >= 0:
            changed.append(cell)
            insert(mesh, home, slot, changed)


@kernel
def flip_all(mesh: Triangles) -> None:
    """Flip edges until the triangulation is Delaunay."""
    waiting = list(range(mesh.made[CELLS]))
    while len(waiting):
        cell = waiting.pop()
        for slot in range(3):
            other = flip_if_needed(mesh, cell, slot)
            if other >= 0:
                waiting.append(cell)
                waiting.append(other)
                break


@kernel
def smooth(mesh: Triangles, n_given: int, starts: Ints, stars: Ints) -> None:
    """Move each inner node to the mean of its neighbours, unless that sharpens its worst triangle."""
    for node in range(n_given, mesh.made[NODES]):
        if mesh.side[node, 0] >= 0:
            continue
        old_x, old_y = mesh.points[node, 0], mesh.points[node, 1]
        x = y = 0.0
        before = after = 1.0
        for at in range(starts[node], starts[node + 1]):
            following = corners(mesh, stars[at] // 3, stars[at] % 3)[1]
            x, y = x + (mesh.points[following, 0] - old_x), y + (mesh.points[following, 1] - old_y)
            before = min(before, _sharpest(mesh, stars[at] // 3)[0])
        count = starts[node + 1] - starts[node]
        mesh.points[node, 0], mesh.points[node, 1] = old_x + x / count, old_y + y / count
        for at in range(starts[node], starts[node + 1]):
            after = min(after, _sharpest(mesh, stars[at] // 3)[0])
        if not after >= before:
            mesh.points[node, 0], mesh.points[node, 1] = old_x, old_y
