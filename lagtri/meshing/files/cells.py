"""Turn blocks of a file's cells into simplices."""

import math
import re
import warnings

import numpy as np

from ..inputs import Floats, Ints, check_cell_count

# By kind: the dimension and the number of corners, which come first among a cell's nodes.
_KINDS = {
    "vertex": (0, 1),
    "line": (1, 2),
    "triangle": (2, 3),
    "quad": (2, 4),
    "polygon": (2, 0),  # any number
    "tetra": (3, 4),
    "pyramid": (3, 5),
    "wedge": (3, 6),
    "hexahedron": (3, 8),
}
_FACES: dict[int, list[tuple[int, ...]]] = {
    5: [(0, 1, 2, 3), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
    6: [(0, 1, 2), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
    8: [(0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)],
}
_QUADRATIC_EDGES = [(0, 1), (1, 2), (0, 2), (0, 3), (1, 3), (2, 3)]  # in the order of their middle nodes


def join_blocks(points: Floats, blocks: list[tuple[str, Ints]]) -> Ints:
    """All cells of the highest dimension as simplices, from meshio's (type, nodes) and points [n, 3]."""
    known = []
    for name, nodes in blocks:
        kind = re.sub(r"\d+$", "", name)
        if not len(nodes):
            continue
        if kind not in _KINDS:
            raise ValueError(f"it has cells of type {name!r}, which lagtri cannot split into simplices")
        if nodes.min() < 0 or nodes.max() >= len(points):
            raise ValueError(f"node index out of range in its {name} cells: there are {len(points):,} nodes")
        known.append((_KINDS[kind][0], _KINDS[kind][1] or nodes.shape[1], name, nodes.astype(np.int64)))
    dim = max((block[0] for block in known), default=0)
    if dim == 0:
        raise ValueError("it has no cells")

    pieces = sum(len(nodes) * max(1, corners - dim) for own, corners, _, nodes in known if own == dim)
    check_cell_count(pieces, dim)  # there are at least so many
    joined: list[Ints] = []
    for _, corners, _, nodes in (block for block in known if block[0] == dim):
        if corners == dim + 1:
            joined.append(nodes[:, :corners])
        elif dim == 3:
            joined.append(_split_solids(nodes[:, :corners]))
        elif corners == 4:
            joined.append(_split_quads(points, nodes[:, :4]))
        else:
            joined.extend(ring[_split_polygon(points[ring])] for ring in nodes)
    _warn_of_curves(points, dim, [block[1:] for block in known if block[0] == dim])
    return np.concatenate(joined)


def _split_quads(points: Floats, quads: Ints) -> Ints:
    """Along the diagonal that gives the more equal halves, which is the inner one if a quad is not convex."""
    corners = points[quads]
    normals = np.cross(np.roll(corners, -1, axis=1) - corners, np.roll(corners, 1, axis=1) - corners)
    first = (normals[:, 1] * normals[:, 3]).sum(axis=1) >= (normals[:, 0] * normals[:, 2]).sum(axis=1)
    return np.where(first[:, None], quads, np.roll(quads, -1, axis=1))[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _split_polygon(ring: Floats) -> Ints:
    """Triangles on the corners [k, 3] of a polygon that may be dented, facing the way that it does."""
    import shapely

    offsets = ring - ring[0]
    normal = np.cross(offsets[:-1], offsets[1:]).sum(axis=0)
    flat = np.delete(offsets, np.abs(normal).argmax(), axis=1)
    number = {tuple(corner): k for k, corner in enumerate(flat)}
    pieces = shapely.get_coordinates(shapely.constrained_delaunay_triangles(shapely.Polygon(flat)))
    # In the ring's order, a triangle's corners turn the way that the ring does.
    return np.sort(np.array([number[tuple(corner)] for corner in pieces], np.int64).reshape(-1, 4)[:, :3])


def _split_solids(cells: Ints) -> Ints:
    """Join each cell's lowest node to its other faces, each split from its own, so that neighbours agree."""
    apex, tetrahedra = cells.min(axis=1, keepdims=True), []
    for face in _FACES[cells.shape[1]]:
        nodes = cells[:, face]
        turned = np.take_along_axis(
            nodes, (nodes.argmin(axis=1)[:, None] + np.arange(len(face))) % len(face), 1
        )
        for k in range(1, len(face) - 1):
            tetrahedra.append(np.hstack([apex, turned[:, [0, k, k + 1]]])[turned[:, 0] != apex[:, 0]])
    return np.concatenate(tetrahedra)


def _warn_of_curves(points: Floats, dim: int, blocks: list[tuple[int, str, Ints]]) -> None:
    names = sorted({name for corners, name, nodes in blocks if nodes.shape[1] > corners})
    if not names:
        return
    message = f"the cells of higher order ({', '.join(names)}) are straightened: only their corners are used"
    if all(name in ("triangle6", "tetra10") for _, name, _ in blocks):
        straight, curved = _volumes(points[np.concatenate([nodes for *_, nodes in blocks])], dim)
        message += f", which changes the {'area' if dim == 2 else 'volume'} by {straight / curved - 1:+.1%}"
    warnings.warn(message, stacklevel=5)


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
