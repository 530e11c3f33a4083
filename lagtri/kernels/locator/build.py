"""Assemble the locator of a mesh."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ..._interrupts import LONG_WORK, stoppable_if
from ..cpu.threads import over_rows
from . import layout
from .cell_tree import build_cell_tree
from .cells import Cells
from .cover import build_cover
from .face_tree import NO_FACES, build_face_tree
from .grid import build_grid, centre_seeds
from .hull import hull_planes, link_planes
from .resident import Resident
from .rounding import mesh_rounding


class Locator(Resident):
    """What finds a point's cell in a mesh: the array of layout.py, and its copies on devices."""

    def __init__(self, cells: Cells) -> None:
        super().__init__()
        self.cells = cells

    def build(self, with_faces: bool) -> NDArray[np.int64]:
        return stoppable_if(self.cells.simplices.size > LONG_WORK, _build)(self.cells, with_faces)


def _build(mesh: Cells, with_faces: bool) -> NDArray[np.int64]:
    """Only the search for the nearest point needs the boundary's faces."""
    dim = mesh.points.shape[1]
    cells = np.flatnonzero(~mesh.shapes.flat).astype(np.int32)
    corners = mesh.points.take(mesh.simplices, axis=0)
    tree = build_cell_tree(corners, mesh.records, cells)
    grid = build_grid(corners, cells, mesh.bounds)
    cover, side = build_cover(corners if len(cells) == len(mesh.simplices) else corners[cells], mesh.bounds)
    owners, facets = mesh.boundary()
    # If the mesh is its box, clamping a query is the whole search.
    is_box = (mesh.points[facets][:, :, None] == mesh.bounds).all(axis=1).any(axis=(1, 2)).all()
    faces = build_face_tree(mesh, owners, facets) if with_faces and not is_box else NO_FACES
    planes = np.empty(0) if is_box else hull_planes(mesh, owners, facets)

    locator = _pack(
        {
            layout.RECORDS: [mesh.records, faces.records],
            layout.SEEDS: [grid.seeds],
            layout.CELL_NODES: [tree.nodes],
            layout.CELL_ORDER: [tree.order],
            layout.SENSITIVITY: [mesh.shapes.sensitivity],
            layout.FACE_BOXES: [faces.boxes],
            layout.POINTS: [mesh.points],
            layout.COVER: [cover],
            layout.PLANES: [planes],
        }
    )
    locator[[layout.N_CELLS, layout.FACE_LEAVES, layout.FACES_PER_LEAF]] = len(mesh.simplices), *faces[2:]
    locator[layout.COVER_SIDE] = side
    if len(planes):
        records = locator[locator[layout.RECORDS] :][: mesh.records.size]
        link_planes(records.reshape(mesh.records.shape), owners, facets)
    for start, values in {
        layout.LOW: mesh.bounds[0],
        layout.HIGH: mesh.bounds[1],
        layout.BUCKETS: grid.shape,
        layout.BUCKETS_PER_UNIT: grid.per_unit,
        layout.ROUNDING: mesh_rounding(mesh.bounds),
    }.items():
        locator.view(np.float64)[start : start + dim] = values
    layers = int(grid.shape[0])
    work = 8 * dim * len(grid.seeds) // layers
    over_rows(centre_seeds, layers, work, tuple(range(dim)), locator, layout.walk_limit(dim))
    return locator


def _pack(sections: dict[int, list[NDArray]]) -> NDArray[np.int64]:
    """One array with each list of parts as a section."""
    words = [-(-sum(part.nbytes for part in parts) // 64) * 8 for parts in sections.values()]
    starts = list(accumulate(words, initial=layout.HEADER))
    locator = np.zeros(starts[-1], np.int64)
    for (name, parts), start in zip(sections.items(), starts, strict=False):
        locator[name] = start
        room = locator[start:].view(parts[0].dtype)[: sum(part.size for part in parts)]
        np.concatenate([part.ravel() for part in parts], out=room)
    return locator
