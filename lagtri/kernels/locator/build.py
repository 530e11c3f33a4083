"""Assemble the locator of a mesh."""

from functools import reduce
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...meshing import Mesh
from ...meshing.cell_search import MESH_STEPS
from ...meshing.cell_tree import build_cell_tree
from ...meshing.factors import link_slots, node_slots
from ...meshing.inputs import EPS
from ..cpu import locate
from . import layout
from .face_tree import build_face_tree
from .grid import build_grid

_locators: WeakKeyDictionary[Mesh, NDArray[np.int64]] = WeakKeyDictionary()
_SEEDING_BATCH = 2**18  # bounds the memory for weights that seeding throws away


def locator_of(mesh: Mesh) -> NDArray[np.int64]:
    """The locator (layout.py), built on first use and kept as long as the mesh."""
    if mesh not in _locators:
        _locators[mesh] = build_locator(mesh)
    return _locators[mesh]


def build_locator(mesh: Mesh) -> NDArray[np.int64]:
    dim = mesh.dim
    cells = np.flatnonzero(~mesh._shapes.flat)
    corners = mesh.points.take(mesh.simplices, axis=0)
    tree = build_cell_tree(corners, mesh._records, cells)
    faces = build_face_tree(mesh)
    by_corner = (corners if len(cells) == mesh.n_cells else corners[cells]).transpose(1, 2, 0).copy()
    mean_extent = (reduce(np.maximum, by_corner) - reduce(np.minimum, by_corner)).mean(axis=1)
    grid = build_grid(by_corner.mean(axis=0).T, cells, mean_extent, mesh.bounds)

    locator, sections = _pack(
        {
            layout.RECORDS: [mesh._records, faces.records],
            layout.SEEDS: [grid.seeds],
            layout.CELL_NODES: [tree.nodes],
            layout.CELL_ORDER: [tree.order],
            layout.SENSITIVITY: [mesh._shapes.sensitivity],
            layout.FACE_BOXES: [faces.boxes],
            layout.POINTS: [mesh.points],
        }
    )
    locator[[layout.N_CELLS, layout.FACE_LEAVES, layout.FACES_PER_LEAF]] = mesh.n_cells, *faces[2:]
    for start, values in {
        layout.LOW: mesh.bounds[0],
        layout.HIGH: mesh.bounds[1],
        layout.BUCKETS: grid.shape,
        layout.BUCKETS_PER_UNIT: grid.per_unit,
        layout.ROUNDING: MESH_STEPS * EPS * np.abs(mesh.bounds).max(axis=0),
    }.items():
        locator.view(np.float64)[start : start + dim] = values

    records = sections[layout.RECORDS]
    nodes, links = node_slots(records, dim), link_slots(records, dim)
    for corner in range(dim + 1):
        np.copyto(links, mesh.neighbors[:, corner, None], where=nodes == mesh.simplices[:, corner, None])

    # The locator now works. Use it to give each bucket the very cell at its centre.
    for start in range(0, len(grid.seeds), _SEEDING_BATCH):
        batch = slice(start, start + _SEEDING_BATCH)
        place = locate(locator, grid.centres[batch], layout.ZERO, np.dtype(np.float64))[0]
        seeds = sections[layout.SEEDS][batch]
        np.copyto(seeds, place >> layout.PLACE_BITS, where=(place >= 0) & (seeds >= 0), casting="same_kind")
    return locator


def _pack(parts: dict[int, list[NDArray]]) -> tuple[NDArray[np.int64], dict[int, NDArray]]:
    """One array with each list of parts as a section, and a view of each section's first part."""
    words = [-(-sum(part.nbytes for part in section) // 64) * 8 for section in parts.values()]
    starts = np.cumsum([layout.HEADER, *words])
    locator = np.zeros(starts[-1], np.int64)
    views = {}
    for (name, section), start in zip(parts.items(), starts, strict=False):
        locator[name] = start
        room = locator[start:].view(section[0].dtype)
        np.concatenate([part.ravel() for part in section], out=room[: sum(part.size for part in section)])
        views[name] = room[: section[0].size].reshape(section[0].shape)
    return locator, views
