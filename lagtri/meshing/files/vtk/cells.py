"""VTK's types of cell as blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkCellTypeUtilities

from ...._inputs import Ints
from ..contents import Block, by_value, runs_at

_TYPES = {
    "vertex": (0, 1, 2),
    "line": (3, 21, 35, 68, 75),
    "triangle": (5, 22, 34, 69, 76),
    "quad": (9, 23, 28, 30, 70, 77),
    "polygon": (7,),
    "tetra": (10, 24, 71, 78),
    "pyramid": (14, 27, 37),
    "wedge": (13, 26, 31, 32, 73, 80),
    "hexahedron": (12, 25, 29, 33, 72, 79),
    "pentagonal prism": (15,),
    "hexagonal prism": (16,),
}
_SHAPES = {number: shape for shape, numbers in _TYPES.items() for number in numbers}
_POLYLINE, _STRIP, _PIXEL, _VOXEL, _POLYHEDRON = 4, 6, 8, 11, 42
_BEZIER = range(75, 82)
_COPY_OR_HIDDEN = 1 | 32  # the bits of a ghost cell that another piece owns, and of a blanked one


def blocks_of(grid: Any) -> Iterator[Block]:
    """Of a vtkUnstructuredGrid."""
    if not grid.GetNumberOfCells():
        return
    types = vtk_to_numpy(grid.GetCellTypes()).astype(np.int64)
    offsets, nodes = _lists(grid.GetCells())
    if len(offsets) != len(types) + 1:
        raise ValueError(f"it has {len(offsets) - 1:,} cells, but {len(types):,} cell types")
    if (ghosts := grid.GetCellGhostArray()) is not None:
        types[vtk_to_numpy(ghosts) & _COPY_OR_HIDDEN > 0] = 0
    for key, rows in by_value(np.diff(offsets) * 256 + types):
        size, number = divmod(key, 256)
        cells = runs_at(nodes, offsets[rows], size)
        if number in _SHAPES:
            yield Block(_SHAPES[number], cells, rows)
        elif number in (_PIXEL, _VOXEL):  # their corners go in rows, not round
            yield Block(
                "quad" if number == _PIXEL else "hexahedron", cells[:, [0, 1, 3, 2, 4, 5, 7, 6][:size]], rows
            )
        elif number == _POLYLINE:
            yield from (Block("line", cells[:, k : k + 2], rows) for k in range(size - 1))
        elif number == _STRIP:  # every other triangle is turned, so that all face one way
            yield from (
                Block("triangle", cells[:, [k + k % 2, k + 1 - k % 2, k + 2]], rows) for k in range(size - 2)
            )
        elif number == _POLYHEDRON:
            yield from _polyhedra(grid, cells.min(axis=1), rows)
        else:
            name = vtkCellTypeUtilities.GetTypeAsString(number)
            raise ValueError(
                f"it has cells of type {name!r} ({number}), which lagtri cannot split into simplices"
            )


def has_control_points(grid: Any) -> bool:
    return bool(grid.GetNumberOfCells() and np.isin(vtk_to_numpy(grid.GetCellTypes()), _BEZIER).any())


def _lists(cell_array: Any) -> tuple[Ints, Ints]:
    """Offsets [m + 1] into the items of m lists."""
    arrays = cell_array.GetOffsetsArray(), cell_array.GetConnectivityArray()
    offsets, items = (vtk_to_numpy(array).astype(np.int64) for array in arrays)
    if offsets[0] < 0 or offsets[-1] > len(items) or (np.diff(offsets) < 0).any():
        raise ValueError("its offsets do not fit its connectivity")
    return offsets, items


def _polyhedra(grid: Any, apexes: Ints, rows: Ints) -> Iterator[Block]:
    """Each face of each cell, with the cell's lowest node before its own."""
    starts, numbers = _lists(grid.GetPolyhedronFaceLocations())
    offsets, nodes = _lists(grid.GetPolyhedronFaces())
    counts = np.diff(starts)[rows]
    owners = np.arange(len(rows)).repeat(counts)
    faces = numbers[np.arange(len(owners)) + (starts[rows] - counts.cumsum() + counts)[owners]]
    for size, own in by_value(np.diff(offsets)[faces]):
        corners = runs_at(nodes, offsets[faces[own]], size)
        yield Block("cone", np.column_stack([apexes[owners[own]], corners]), rows[owners[own]])
