"""Write meshes and their fields."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..._files import FilePath, write_atomically
from ..._inputs import as_array, as_floats
from ..._interrupts import stoppable
from ...elements import Basis, as_basis
from ..mesh import Mesh, edge_lengths
from ..surface import positive_cells, to_trimesh
from . import formats
from .contents import Fields
from .gmsh import gmsh_bytes
from .medit import medit_bytes
from .npz import npz_bytes
from .text import obj_bytes, off_bytes
lazy from .vtk import vtk_bytes

type Values = ArrayLike | Mapping[str, ArrayLike] | None


def write(mesh: Mesh | Basis, path: FilePath, values: Values = None, *, cell_values: Values = None) -> None:
    """Write a mesh, atomically, in the format that the path's ending names.

    Args:
        mesh: a mesh; or a `Basis`, whose degree a .vtu, .vtk, .msh or .npz file keeps.
        values: nodal values. A .vtu, .vtk, .msh or .npz file takes [n] or [n, c], or a dict of those by name.
            Further axes become components. A surface file takes [n], as `to_trimesh` does.
        cell_values: the same for the cells, [t] or [t, c]. Surface files take none.
    """
    basis, ending = as_basis(mesh), formats.ending_of(Path(path), formats.WRITTEN)
    mesh = basis.mesh
    if basis.degree > 1 and ending not in formats.WITH_FIELDS:
        raise ValueError(f"a {ending} file is written with linear cells only: pass basis.mesh, or use .vtu")
    is_one_array = cell_values is None and not isinstance(values, Mapping)
    if mesh.dim > 3 and ending != formats.ARRAYS:
        raise ValueError(f"a {ending} file holds at most 3 dimensions, but the mesh has {mesh.dim}: use .npz")
    if ending in formats.SURFACE:
        if not is_one_array:
            raise ValueError(f"a {ending} file takes one array of nodal values: use .vtu for more")
        write_atomically(path, _surface_bytes(mesh, ending, values))  # type: ignore[arg-type]
        return
    fields = Fields(_named(values, basis.n_nodes, "node"), _named(cell_values, mesh.n_cells, "cell"))
    if ending not in formats.WITH_FIELDS and fields.nodes | fields.cells:
        raise ValueError(f"a {ending} file is written without values: use .vtu for them")
    write_atomically(path, _volume_bytes(basis, ending, fields))


def _named(values: Values, count: int, item: str) -> dict[str, np.ndarray]:
    """Integers stay so, since solvers read materials from them."""
    if not isinstance(values, Mapping):
        values = {} if values is None else {"values": values}
    fields = {}
    for name, given in values.items():
        if not str(name):
            raise ValueError("a field's name must not be empty")
        field = as_array(given)
        field = (
            field.astype(field.dtype.name)
            if field.dtype.kind in "iu"
            else as_floats(given, f"values {name!r}")
        )
        if field.shape[:1] != (count,) or not field.size:
            raise ValueError(
                f"values {name!r} must have one row per {item}, {count}, but has shape {field.shape}"
            )
        fields[str(name)] = field
    return fields


@stoppable
def _volume_bytes(basis: Basis, ending: str, fields: Fields) -> bytes:
    if ending == formats.ARRAYS:
        return npz_bytes(basis, fields)
    points = np.pad(basis.points, ((0, 0), (0, 3 - basis.dim)))
    if ending == ".mesh":
        return medit_bytes(points, positive_cells(basis.mesh))
    return gmsh_bytes(points, basis, fields) if ending == ".msh" else vtk_bytes(points, basis, fields, ending)


@stoppable
def _surface_bytes(mesh: Mesh, ending: str, values: ArrayLike | None) -> bytes:
    surface = to_trimesh(mesh, values)
    if ending == ".obj":
        return obj_bytes(
            surface.vertices, surface.faces, None if values is None else surface.visual.vertex_colors
        )
    if ending == ".off":
        return off_bytes(surface.vertices, surface.faces)
    moved = np.linalg.norm(mesh.points.astype(np.float32) - mesh.points, axis=1)[mesh.edges].max(axis=1)
    if (moved > 0.01 * edge_lengths(mesh.points, mesh.edges)).any():
        raise ValueError(
            f"a {ending} file holds float32, which would move nodes by up to {moved.max():.2g} and distort "
            "cells: subtract the mesh's offset, or use .obj or .vtu"
        )
    return surface.export(file_type=ending[1:])
