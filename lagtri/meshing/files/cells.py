"""Turn blocks of a file's cells into simplices."""

import math

import numpy as np
lazy import shapely

from ..._inputs import Floats, Ints, check_cell_count
from .contents import Block

# By shape: the dimension and the number of corners, where 0 is any number. A cone is one face of a
# polyhedron, after the node that it is joined to.
_SHAPES = {
    "vertex": (0, 0),
    "line": (1, 2),
    "triangle": (2, 3),
    "quad": (2, 4),
    "polygon": (2, 0),
    "tetra": (3, 4),
    "pyramid": (3, 5),
    "wedge": (3, 6),
    "hexahedron": (3, 8),
    "pentagonal prism": (3, 10),
    "hexagonal prism": (3, 12),
    "cone": (3, 0),
}
_PYRAMID_FACES = [[0, 1, 2, 3], [0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]]
_QUADRATIC_EDGES = [(0, 1), (1, 2), (0, 2), (0, 3), (1, 3), (2, 3)]  # in the order of their middle nodes

type Pieces = tuple[Ints, Ints]  # simplices, and the cell that each is a part of


def highest(blocks: list[Block]) -> tuple[int, list[Block]]:
    """The highest dimension of any cell, and the blocks that have it."""
    dim = max((_SHAPES[block.shape][0] for block in blocks if len(block.nodes)), default=0)
    return dim, [block for block in blocks if len(block.nodes) and _SHAPES[block.shape][0] == dim]


def split_cells(points: Floats, blocks: list[Block]) -> Pieces:
    """All cells of the highest dimension as simplices, in the file's order, on points [n, 3]."""
    dim, blocks = highest(blocks)
    if dim == 0:
        raise ValueError("it has no cells: is it a cloud of points, or cut short?")
    for shape, nodes, _ in blocks:
        if nodes.shape[1] < max(_SHAPES[shape][1], dim + 1):
            raise ValueError(f"it has a {shape} with only {nodes.shape[1]} nodes")
        if nodes.min() < 0 or nodes.max() >= len(points):
            raise ValueError(f"node index out of range in its {shape} cells: there are {len(points):,} nodes")
    corners = [nodes[:, : _SHAPES[shape][1] or None] for shape, nodes, _ in blocks]
    check_cell_count(sum(len(nodes) * (nodes.shape[1] - dim) for nodes in corners), dim)  # at least so many
    simplices, rows = [], []
    for block, nodes in zip(blocks, corners, strict=True):
        pieces, owners = _split(points, block.shape, nodes, dim)
        simplices.append(pieces)
        rows.append(block.rows[owners])
    if len(blocks) == 1 and (np.diff(rows[0]) >= 0).all():
        return simplices[0], rows[0]
    order = (sources := np.concatenate(rows)).argsort(kind="stable")
    return np.concatenate(simplices)[order], sources[order]


def _split(points: Floats, shape: str, cells: Ints, dim: int) -> Pieces:
    if shape == "cone":
        pieces, owners = _cones(cells[:, 0], [cells[:, 1:]])
    elif cells.shape[1] == dim + 1:
        return cells, np.arange(len(cells))
    elif dim == 3:
        pieces, owners = _cones(cells.min(axis=1), [cells[:, face] for face in _faces(cells.shape[1])])
    elif cells.shape[1] == 4:
        pieces, owners = _split_quads(points, cells), np.arange(len(cells)).repeat(2)
    else:
        pieces, owners = _split_polygons(points, cells)
    # Some programs write a triangle as a quadrilateral, or a wedge as a hexahedron, by repeating nodes.
    is_proper = np.diff(np.sort(pieces)).all(axis=1)
    return pieces[is_proper], owners[is_proper]


def _faces(corners: int) -> list[list[int]]:
    """Of a pyramid, or of a prism with any base."""
    if corners == 5:
        return _PYRAMID_FACES
    base = range(n := corners // 2)
    return [[*base], [k + n for k in base], *([k, (k + 1) % n, (k + 1) % n + n, k + n] for k in base)]


def _split_quads(points: Floats, quads: Ints) -> Ints:
    """Along the diagonal that gives the more equal halves, which is the inner one if a quad is not convex."""
    corners = points[quads]
    normals = np.cross(np.roll(corners, -1, axis=1) - corners, np.roll(corners, 1, axis=1) - corners)
    first = (normals[:, 1] * normals[:, 3]).sum(axis=1) >= (normals[:, 0] * normals[:, 2]).sum(axis=1)
    return np.where(first[:, None], quads, np.roll(quads, -1, axis=1))[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _split_polygons(points: Floats, rings: Ints) -> Pieces:
    """Convex ones as fans, all at once, and the others one by one."""
    size, sides = rings.shape[1], points[np.roll(rings, -1, axis=1)] - points[rings]
    turns = np.cross(np.roll(sides, 1, axis=1), sides)
    normals = turns.sum(axis=1, keepdims=True)
    # At a straight corner, a fan would leave a flat triangle.
    is_convex = ((turns * normals).sum(axis=2) > 1e-6 * (normals**2).sum(axis=2)).all(axis=1)
    fan = [[0, k, k + 1] for k in range(1, size - 1)]
    pieces, owners = [rings[is_convex][:, fan].reshape(-1, 3)], [np.flatnonzero(is_convex).repeat(size - 2)]
    for row in np.flatnonzero(~is_convex):
        pieces.append(rings[row, _split_polygon(points[rings[row]])])
        owners.append(np.full(len(pieces[-1]), row))
    return np.concatenate(pieces), np.concatenate(owners)


def _split_polygon(ring: Floats) -> Ints:
    """Triangles on the corners [k, 3] of a polygon that may be dented, facing the way that it does."""
    offsets = ring - ring[0]
    normal = np.cross(offsets[:-1], offsets[1:]).sum(axis=0)
    flat = np.delete(offsets, np.abs(normal).argmax(), axis=1)
    number = {tuple(corner): k for k, corner in enumerate(flat)}
    pieces = shapely.get_coordinates(shapely.constrained_delaunay_triangles(shapely.Polygon(flat)))
    # In the ring's order, a triangle's corners turn the way that the ring does.
    return np.sort(np.array([number[tuple(corner)] for corner in pieces], np.int64).reshape(-1, 4)[:, :3])


def _cones(apexes: Ints, faces: list[Ints]) -> Pieces:
    """Join each cell's lowest node [t] to its faces, each split from its own lowest, so neighbours agree."""
    tetrahedra, owners = [], []
    for nodes in faces:
        size = nodes.shape[1]
        turned = np.take_along_axis(nodes, (nodes.argmin(axis=1)[:, None] + np.arange(size)) % size, 1)
        rows = np.flatnonzero(turned[:, 0] != apexes)
        for k in range(1, size - 1):
            tetrahedra.append(np.column_stack([apexes[rows], turned[rows][:, [0, k, k + 1]]]))
            owners.append(rows)
    return np.concatenate(tetrahedra), np.concatenate(owners)


def straightening(points: Floats, blocks: list[Block]) -> str | None:
    """What `split_cells` loses of cells of higher order, in words."""
    blocks = highest(blocks)[1]
    names = {
        f"{shape}{nodes.shape[1]}" for shape, nodes, _ in blocks if 0 < _SHAPES[shape][1] < nodes.shape[1]
    }
    if not names:
        return None
    listed = ", ".join(sorted(names))
    change = volume_change(points, blocks)
    return f"the cells of higher order ({listed}) are straightened: only their corners are used{change}"


def volume_change(points: Floats, blocks: list[Block]) -> str:
    """Of straightening quadratic triangles or tetrahedra, as the end of a sentence. Empty for others."""
    if not all(f"{shape}{nodes.shape[1]}" in ("triangle6", "tetra10") for shape, nodes, _ in blocks):
        return ""
    dim = _SHAPES[blocks[0].shape][0]
    straight, curved = _volumes(points[np.concatenate([block.nodes for block in blocks])], dim)
    return f", which changes the {'area' if dim == 2 else 'volume'} by {straight / curved - 1:+.1%}"


def _volumes(nodes: Floats, dim: int) -> tuple[float, float]:
    """Total volume of quadratic simplices [t, nodes, 3], straight and curved, by a rule exact for cubics."""

    def measure(tangents: Floats) -> float:
        edges = tangents[:, 1:] - tangents[:, :1]
        return np.sqrt(np.abs(np.linalg.det(edges @ edges.transpose(0, 2, 1)))).sum() / math.factorial(dim)

    def at(weights: Floats) -> float:
        tangents = nodes[:, : dim + 1] * (4 * weights - 1)[:, None]
        for middle, (a, b) in zip(range(dim + 1, nodes.shape[1]), _QUADRATIC_EDGES, strict=False):
            tangents[:, a] += 4 * weights[b] * nodes[:, middle]
            tangents[:, b] += 4 * weights[a] * nodes[:, middle]
        return measure(tangents)

    outer = sum(at((1 + 2 * row) / (dim + 3)) for row in np.eye(dim + 1)) * (dim + 3) ** 2 / (dim + 1)
    curved = (outer - (dim + 1) ** 2 * at(np.full(dim + 1, 1 / (dim + 1)))) / (4 * (dim + 2))
    return measure(nodes[:, : dim + 1]), curved
