"""Read meshes and their fields."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
lazy from trimesh import Trimesh

from ..._files import FilePath
from ..._inputs import Floats, Ints, as_floats, as_points, check_choice
from ..._interrupts import stoppable
from ..._rows import number_rows
from ..._warn import warn
from ...elements import Basis
from ..extent import bounding_box
from ..mesh import Mesh
from . import formats
from .cells import split_cells, straightening
from .contents import Contents, Fields
from .errors import naming_faults
from .gmsh import read_gmsh
from .higher import basis_of, degree_of
from .medit import read_medit
from .npz import read_npz
from .ply import read_ply
from .text import read_obj, read_off
lazy from ..solid import from_solid
lazy from .scenes import read_scene
lazy from .ugrid import read_ugrid
lazy from .vtk import read_vtk

_FLAT = 1e-6  # an axis this much narrower than the others is constant but for float32's rounding
_KEEP_DEGREE = ". To keep the values at all their nodes, use read_basis"
_OWN_READERS = {".msh": read_gmsh, ".mesh": read_medit, ".ply": read_ply, ".obj": read_obj, ".off": read_off}


class _Simplices(NamedTuple):
    points: Floats  # [n, d], or [n, 3] for lines or a surface that do not lie along the axes
    cells: Ints
    sources: Ints  # [t], the file's cell that each is a part of
    copies: tuple[Ints, Ints] | None = None  # the simplex and the file's cell of each, if some are repeats

    @property
    def fills_space(self) -> bool:
        return self.cells.shape[1] == self.points.shape[1] + 1


def read(path: FilePath, *, n_nodes: int | None = None) -> Mesh:
    """Read the cells of the highest dimension in a mesh file as simplices. Nodes stay in the file's order.

    Constant coordinates are dropped, so a planar file gives a 2-D mesh. A closed surface in 3-D is filled by
    `from_solid(surface, n_nodes)`.
    """
    return read_whole(Path(path), n_nodes, with_fields=False, any_degree=False)[0].mesh


def read_basis(path: FilePath) -> tuple[Basis, dict[str, np.ndarray]]:
    """A file's cells as a `Basis` of their own degree, and its nodal fields by name in that basis' order.

    Quadratic and cubic simplices keep the values at all their nodes. Curved ones are straightened, with a
    warning. Any other file gives what `read` and `read_values` do, at degree 1.
    """
    basis, fields = read_whole(file := Path(path), None, with_fields=True, any_degree=True)
    return basis, _nodal(file, fields)


@stoppable
def read_whole(file: Path, n_nodes: int | None, with_fields: bool, any_degree: bool) -> tuple[Basis, Fields]:
    """The basis, and the fields that fit it. All else that the file holds is named in them."""
    with _reading(file):
        if file.suffix.lower() == formats.ARRAYS:
            basis, fields = read_npz(file, with_fields)
            return (basis, fields) if any_degree else _on_corners(basis, fields)
        contents = _contents(file, with_fields)
        simplices = _simplices(contents)
        degree = degree_of(contents) if simplices.fills_space else 1
        if not (any_degree and degree > 1) and (message := straightening(contents.points, contents.blocks)):
            warn(message + _KEEP_DEGREE * (degree > 1))
        fields = _on_simplices(contents.fields, simplices)
        fields.extras = list(contents.extras)
        if fields.cells and len(np.unique(simplices.sources)) < len(
            next(iter(contents.fields.cells.values()))
        ):
            fields.extras.append("the cell fields' values on boundary cells and on repeated cells")
        if any_degree and degree > 1:
            basis, origins = basis_of(contents, degree, simplices.points, simplices.sources)
            return basis, replace(
                fields, nodes={name: array[origins] for name, array in fields.nodes.items()}
            )
        if simplices.fills_space:
            return Basis(Mesh(simplices.points, simplices.cells)), fields
        lost = [f"{name!r}, which is on the surface only" for name in fields.nodes | fields.cells]
        return Basis(_filled(simplices, n_nodes)), Fields(unread=lost + fields.unread, extras=fields.extras)


def _on_corners(basis: Basis, fields: Fields) -> tuple[Basis, Fields]:
    if basis.degree > 1:
        warn(f"only the corners of the cells of degree {basis.degree} are used{_KEEP_DEGREE}")
    nodal = {name: array[: basis.mesh.n_nodes] for name, array in fields.nodes.items()}
    return Basis(basis.mesh), replace(fields, nodes=nodal)


@stoppable
def read_values(path: FilePath, on: Literal["nodes", "cells", "steps"] = "nodes") -> dict[str, np.ndarray]:
    """A mesh file's fields by name, for the mesh that `read` gives. A missing value is NaN.

    Args:
        on: "nodes" gives float64 [n] or [n, c], and warns of the file's other fields. "cells" gives [t] or
            [t, c], where each simplex has the value of the cell that it was split from. A field with s time
            steps has them on its second axis, as in [n, s] or [n, s, c], and "steps" gives their times [s].
    """
    check_choice(on, "on", ("nodes", "cells", "steps"))
    with _reading(file := Path(path)):
        if file.suffix.lower() == formats.ARRAYS:
            fields = _on_corners(*read_npz(file, True))[1]
        else:
            fields = (contents := _contents(file, True)).fields
            if any(block.shape != "vertex" for block in contents.blocks) or on == "cells":
                fields = _on_simplices(fields, simplices := _simplices(contents))
                if not simplices.fills_space:
                    warn(f"the fields of {file} are on its own nodes and cells, which `read` does not keep")
    if on != "nodes":
        return fields.cells if on == "cells" else fields.times
    return _nodal(file, fields)


def _nodal(file: Path, fields: Fields) -> dict[str, np.ndarray]:
    if fields.cells:
        names = ", ".join(map(repr, fields.cells))
        warn(f'{file} also has the cell fields {names}: read them with read_values(path, on="cells")')
    if fields.unread:
        warn(f"left out of {file}: {'; '.join(fields.unread)}")
    return {name: as_floats(values, name) for name, values in fields.nodes.items()}


def _reading(file: Path) -> AbstractContextManager[None]:
    if file.suffix.lower() in formats.POLYGON:
        raise ValueError(f"{file} holds an outline, not a mesh: use from_polygon(read_polygon(path))")
    formats.ending_of(file, formats.MESH)
    return naming_faults(file)


def _contents(file: Path, with_fields: bool) -> Contents:
    """With points [n, 3]."""
    ending = file.suffix.lower()
    reader = _OWN_READERS.get(ending) or (
        read_vtk if ending in formats.VTK else read_ugrid if ending in formats.UGRID else read_scene
    )
    contents = reader(file, with_fields)
    if not len(contents.points):
        raise ValueError("it has no nodes: is it cut short?")
    points = as_points(contents.points, "it", item="node")
    contents.points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    for name, values in contents.fields.nodes.items():
        if len(values) != len(points):
            raise ValueError(f"its field {name!r} has {len(values):,} rows for {len(points):,} nodes")
    return contents


def _simplices(contents: Contents) -> _Simplices:
    points, (cells, sources) = contents.points, split_cells(contents.points, contents.blocks)
    dim, is_used = cells.shape[1] - 1, np.bincount(cells.ravel(), minlength=len(points)) > 0
    width = np.ptp(bounding_box(points if is_used.all() else points[is_used]), axis=0)
    widest = np.argsort(-width, kind="stable")
    if dim < 3 and width[widest[dim]] > _FLAT * width[widest[dim - 1]]:
        return _Simplices(points, cells, sources)
    points = points[:, np.sort(widest[:dim])]
    # Gmsh lists a cell again for each group that it is in. Copies have the same sum of random numbers at
    # their nodes, so one sort shows that most files have none.
    marks = np.random.default_rng(0).integers(2**60, size=len(points))
    if np.diff(np.sort(sum(marks[corners] for corners in cells.T))).all():
        return _Simplices(points, cells, sources)
    number, first = number_rows(np.sort(cells))
    return _Simplices(points, cells[first], sources[first], (number, sources))


def _on_simplices(fields: Fields, simplices: _Simplices) -> Fields:
    cellwise = {name: values[simplices.sources] for name, values in fields.cells.items()}
    for name, values in cellwise.items():
        if simplices.copies and values.dtype.kind == "f":  # only one copy of a cell need have a value
            np.fmax.at(others := values.copy(), simplices.copies[0], fields.cells[name][simplices.copies[1]])
            np.copyto(values, others, where=np.isnan(values))
    return replace(fields, cells=cellwise)


def _filled(simplices: _Simplices, n_nodes: int | None) -> Mesh:
    points, cells, *_ = simplices
    if cells.shape[1] == 2:
        raise ValueError("its cells are lines that do not lie along one axis, so they cover no area")
    surface = Trimesh(points, cells[(cells != np.roll(cells, 1, axis=1)).all(axis=1)], process=False)
    if not surface.is_watertight:
        raise ValueError(
            "it is an open surface in 3-D: neither parallel to a coordinate plane nor watertight. If its "
            "faces only lack shared vertices, weld them or save it as STL"
        )
    return from_solid(surface, n_nodes)
