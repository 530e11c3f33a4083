"""Local edits of a constrained Delaunay triangulation in the plane. Its constraints are its boundary."""

from typing import NamedTuple

from .._inputs import Floats, Ints
from .._jit import allocating_subroutine, inline, subroutine

NODES, CELLS = 0, 1  # items of Triangles.made


class Triangles(NamedTuple):
    """Counter-clockwise triangles, with room for n nodes and c cells."""

    made: Ints  # [2]: nodes and cells so far
    points: Floats  # [n, 2]
    side: Ints  # [n, 2]: the ends of the polygon's side that a new node lies on, or -1
    cells: Ints  # [c, 3]
    links: Ints  # [c, 3]: the cell opposite each corner, or -1


@inline
def turn(points: Floats, a: int, b: int, c: int) -> float:
    """Twice the signed area."""
    across = (points[b, 0] - points[a, 0]) * (points[c, 1] - points[a, 1])
    return across - (points[b, 1] - points[a, 1]) * (points[c, 0] - points[a, 0])


@inline
def dot(points: Floats, apex: int, a: int, b: int) -> float:
    """Of the vectors from apex to a and to b."""
    along = (points[a, 0] - points[apex, 0]) * (points[b, 0] - points[apex, 0])
    return along + (points[a, 1] - points[apex, 1]) * (points[b, 1] - points[apex, 1])


@subroutine
def in_circle(points: Floats, a: int, b: int, c: int, node: int) -> bool:
    """Whether a node is inside the circle through a, b, c by more than rounding, so that flips end."""
    total = size = 0.0
    for one, two, three in ((a, b, c), (b, c, a), (c, a, b)):
        total += dot(points, node, one, one) * turn(points, node, two, three)
        size += (
            dot(points, node, one, one)
            * (dot(points, node, two, two) * dot(points, node, three, three)) ** 0.5
        )
    return total > 1e-13 * size


@inline
def corners(mesh: Triangles, cell: int, slot: int) -> tuple[int, int, int]:
    """The cell's nodes, from `slot` on."""
    return mesh.cells[cell, slot], mesh.cells[cell, (slot + 1) % 3], mesh.cells[cell, (slot + 2) % 3]


@subroutine
def _write(mesh: Triangles, cell: int, nodes: tuple[int, int, int], links: tuple[int, int, int]) -> None:
    """Set a cell, and link the cell opposite its first node back to it."""
    for k in range(3):
        mesh.cells[cell, k], mesh.links[cell, k] = nodes[k], links[k]
    for k in range(3 if links[0] >= 0 else 0):
        if mesh.cells[links[0], k] != nodes[1] and mesh.cells[links[0], k] != nodes[2]:
            mesh.links[links[0], k] = cell


@subroutine
def flip_if_needed(mesh: Triangles, cell: int, slot: int) -> int:
    """Flip the edge opposite `slot` if it is not Delaunay, and return the other cell, or else -1.

    The slot's node is then the first of both.
    """
    other = mesh.links[cell, slot]
    if other < 0:
        return -1
    facing = 0 if mesh.links[other, 0] == cell else 1 if mesh.links[other, 1] == cell else 2
    (apex, a, b), far = corners(mesh, cell, slot), mesh.cells[other, facing]
    convex = turn(mesh.points, apex, a, far) > 0 and turn(mesh.points, apex, far, b) > 0
    if not (convex and in_circle(mesh.points, apex, a, b, far)):
        return -1
    past_a, past_b = mesh.links[cell, (slot + 2) % 3], mesh.links[cell, (slot + 1) % 3]
    beyond_a, beyond_b = mesh.links[other, (facing + 1) % 3], mesh.links[other, (facing + 2) % 3]
    _write(mesh, other, (far, b, apex), (past_b, cell, beyond_b))
    _write(mesh, other, (apex, far, b), (beyond_b, past_b, cell))
    _write(mesh, cell, (apex, a, far), (beyond_a, other, past_a))
    return other


@allocating_subroutine
def insert(mesh: Triangles, cell: int, on_slot: int, changed: list[int]) -> None:
    """Add the node whose coordinates are written, and list the cells that change.

    It lies in the cell or, if `on_slot` is not -1, on the boundary edge opposite that slot.
    """
    node, slot, count = mesh.made[NODES], max(on_slot, 0), 3 if on_slot < 0 else 2
    nodes = corners(mesh, cell, slot)
    outer = mesh.links[cell, (slot + 2) % 3], mesh.links[cell, (slot + 1) % 3], mesh.links[cell, slot]
    first, second = cell, mesh.made[CELLS]
    third = second + 1 if count == 3 else -1
    _write(mesh, first, (node, nodes[0], nodes[1]), (outer[0], third, second))
    _write(mesh, second, (node, nodes[2], nodes[0]), (outer[1], first, third))
    waiting = [first, second]
    if count == 3:
        _write(mesh, third, (node, nodes[1], nodes[2]), (outer[2], second, first))
        waiting.append(third)
    mesh.made[NODES] += 1
    mesh.made[CELLS] += count - 1
    while len(waiting):
        other = flip_if_needed(mesh, waiting[-1], 0)
        if other >= 0:
            waiting.append(other)
        else:
            changed.append(waiting.pop())
