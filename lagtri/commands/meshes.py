"""The work of `lagtri mesh`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import meshing
from .._columns import unused_name
from .._dates import in_days
from .._inputs import check_cell_count
from .._rows import number_rows
from ..elements import Basis
from ..elements.transfer import to_refined
from ..meshing.files import formats
from ..meshing.files.contents import Fields
from ..meshing.files.read import read_whole
from .console import check_outputs, column_names, say
lazy from ..tables import Spelling, Table
lazy from ..viz.report import write_mesh_picture
lazy from .rows import complete_rows


def _first_mesh(
    source: Path, x: list[str] | None, nodes: int | None, spelling: Spelling | None, with_fields: bool
) -> tuple[Basis, Fields, Any]:
    """The basis, its fields, and the points if the source is a table."""
    ending, others = source.suffix.lower(), formats.POLYGON + formats.MESH
    if x is None and ending not in others:
        raise ValueError(
            f"if {source} is a table, name its coordinate columns with --x; "
            f"polygons and meshes must end in {', '.join(others)}"
        )
    if x is not None:
        if ending in others and ending != formats.ARRAYS:
            raise ValueError(f"--x names the columns of a table, but {source} is a polygon or a mesh")
        names = column_names(x, "--x")
        (points,) = complete_rows(table := Table(source, names, spelling or Spelling()), names)
        places = in_days(points)[0]
        unused = ", ".join(repr(name) for name in table.names if name and name not in points)
        fields = Fields(unread=[f"the table's other columns, {unused}"] * bool(unused))
        return (
            Basis(meshing.delaunay(places) if nodes is None else meshing.multiscale(places, nodes)),
            fields,
            points,
        )
    if ending in formats.POLYGON:
        return Basis(meshing.from_polygon(meshing.read_polygon(source), nodes)), Fields(), None
    basis, fields = read_whole(source, nodes, with_fields, any_degree=True)
    if isinstance(mesh := basis.mesh, meshing.SolidMesh):
        say(f"filled the closed surface; the volume is off by {mesh.volume_error:+.2%}")
    elif nodes is not None:
        raise ValueError(f"{source} has its nodes already: use --refine for more")
    return basis, fields, None


def _refined(basis: Basis, fields: Fields) -> tuple[Basis, Fields]:
    fine = basis.on(mesh := meshing.refine(basis.mesh))
    carry = mesh.history.transfer if basis.degree == 1 else partial(to_refined, basis, fine=fine)
    nodal = {name: carry(values) for name, values in fields.nodes.items()}
    parents = _parents(basis.mesh, mesh) if fields.cells else None
    cellwise = {name: values[parents] for name, values in fields.cells.items()}
    return fine, replace(fields, nodes=nodal, cells=cellwise)


def _parents(mesh: meshing.Mesh, fine: meshing.RefinedMesh) -> np.ndarray:
    """The old cell [t] of each new one: it has the ends of the edges that the new one's nodes lie on."""
    ends = np.vstack([np.arange(mesh.n_nodes).repeat(2).reshape(-1, 2), fine.history.parents])
    ends = np.sort(ends[fine.simplices].reshape(fine.n_cells, -1))
    corners = ends[np.diff(ends, prepend=-1) > 0].reshape(fine.n_cells, -1)
    number, first = number_rows(np.vstack([np.sort(mesh.simplices), corners]))
    return first[number[mesh.n_cells :]]


def _step_by_step(arrays: dict[str, np.ndarray], fields: Fields) -> dict[str, np.ndarray]:
    """A field for each time step, with the time in its name."""
    result: dict[str, np.ndarray] = {}
    for name, values in arrays.items():
        if name not in fields.times:
            result[unused_name(name, result)] = values
        for step, time in enumerate(fields.times.get(name, ())):
            result[unused_name(f"{name} at {time:.12g}", result)] = values[:, step]
    return result


def _write(basis: Basis, fields: Fields, out: Path) -> None:
    names = ", ".join(map(repr, fields.nodes | fields.cells))
    if out.suffix.lower() in formats.WITH_FIELDS:
        nodal, cellwise = (_step_by_step(arrays, fields) for arrays in (fields.nodes, fields.cells))
        meshing.write(basis, out, nodal, cell_values=cellwise)
        say(f"wrote {out}" + f", with the fields {names}" * bool(names))
    else:
        meshing.write(basis.mesh, out)
        if basis.degree > 1:
            say(f"a {out.suffix} file gets only the corners of the cells")
        say(f"wrote {out}" + f", without the fields {names}: a .vtu file would keep them" * bool(names))
    if lost := fields.unread + fields.extras:
        say(f"left out {'; '.join(lost)}")


def mesh_and_report(
    source: Path,
    out: Path | None,
    plot: Path | None,
    x: list[str] | None,
    nodes: int | None,
    refine: int,
    spelling: Spelling | None,
) -> None:
    check_outputs([source], out, plot)
    if out:
        formats.ending_of(out, formats.WRITTEN)
    basis, fields, points = _first_mesh(source, x, nodes, spelling, with_fields=out is not None)
    if plot and basis.dim > 3:
        raise ValueError(f"--plot draws 1 to 3 dimensions, but the mesh has {basis.dim}")
    check_cell_count(basis.mesh.n_cells << basis.dim * min(refine, 32), basis.dim)
    for _ in range(refine):
        basis, fields = _refined(basis, fields)

    result = basis.mesh
    figures = meshing.summary(result, None if nodes is None else in_days(points)[0])
    shown = (
        f"{name} {value:,}" if isinstance(value, int) else f"{name} {value:.6g}"
        for name, value in figures.items()
    )
    say(f"{result.dim}-D mesh: {', '.join(shown)}")
    if basis.degree > 1:
        say(f"its cells have degree {basis.degree}, with {basis.n_nodes:,} nodes in all")
    if out:
        _write(basis, fields, out)
    if plot:
        write_mesh_picture(plot, result, points, source.name)
        say(f"wrote {plot}")
