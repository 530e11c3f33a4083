"""Assemble the locator of a mesh."""

from itertools import accumulate
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..._interrupts import stoppable_if
from ...meshing import Mesh
from ...meshing.cell_search import mesh_rounding
from ...meshing.cell_tree import build_cell_tree
from ...meshing.mesh import LONG_WORK, boundary_facets
from ..cpu.threads import over_rows
from . import layout
from .cover import build_cover
from .face_tree import NO_FACES, build_face_tree
from .grid import build_grid, centre_seeds
from .hull import hull_planes, link_planes

_locators: WeakKeyDictionary[Mesh, tuple[NDArray[np.int64], bool]] = WeakKeyDictionary()


def locator_of(mesh: Mesh, rule: int) -> NDArray[np.int64]:
    """A locator (layout.py) that serves the rule, built on first use and kept as long as the mesh."""
    locator, with_faces = _locators.get(mesh, (None, False))
    if locator is None or (rule == layout.NEAREST and not with_faces):
        locator = stoppable_if(mesh.simplices.size > LONG_WORK, build_locator)(mesh, rule == layout.NEAREST)
        _locators[mesh] = locator, rule == layout.NEAREST
    return locator


def build_locator(mesh: Mesh, with_faces: bool) -> NDArray[np.int64]:
    """Only the search for the nearest point needs the boundary's faces."""
    dim = mesh.dim
    cells = np.flatnonzero(~mesh._shapes.flat).astype(np.int32)
    corners = mesh.points.take(mesh.simplices, axis=0)
    tree = build_cell_tree(corners, mesh._records, cells)
    grid = build_grid(corners, cells, mesh.bounds)
    cover, side = build_cover(corners if len(cells) == mesh.n_cells else corners[cells], mesh.bounds)
    owners, facets = boundary_facets(mesh)
    # If the mesh is its box, clamping a query is the whole search.
    is_box = (mesh.points[facets][:, :, None] == mesh.bounds).all(axis=1).any(axis=(1, 2)).all()
    faces = build_face_tree(mesh, facets) if with_faces and not is_box else NO_FACES
    planes = np.empty(0) if is_box else hull_planes(mesh, owners, facets)

    locator = _pack(
        {
            layout.RECORDS: [mesh._records, faces.records],
            layout.SEEDS: [grid.seeds],
            layout.CELL_NODES: [tree.nodes],
            layout.CELL_ORDER: [tree.order],
            layout.SENSITIVITY: [mesh._shapes.sensitivity],
            layout.FACE_BOXES: [faces.boxes],
            layout.POINTS: [mesh.points],
            layout.COVER: [cover],
            layout.PLANES: [planes],
        }
    )
    locator[[layout.N_CELLS, layout.FACE_LEAVES, layout.FACES_PER_LEAF]] = mesh.n_cells, *faces[2:]
    locator[layout.COVER_SIDE] = side
    if len(planes):
        records = locator[locator[layout.RECORDS] :][: mesh._records.size]
        link_planes(records.reshape(mesh._records.shape), owners, facets)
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
