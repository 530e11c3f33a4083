"""Write meshes."""

import contextlib
import io
import tempfile
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
from numpy.typing import ArrayLike

from ..._files import FilePath, write_atomically
from ..inputs import as_floats
from ..mesh import Mesh, check_mesh, edge_lengths
from ..surface import positive_cells, to_trimesh
from . import formats

Values = ArrayLike | Mapping[str, ArrayLike] | None


def write(mesh: Mesh, path: FilePath, values: Values = None) -> None:
    """Write a mesh, atomically, in the format that the path's ending names.

    Args:
        values: nodal values. A .vtu file takes [n] or [n, c], or a dict of those by name. A surface file
            takes [n], as `to_trimesh` does.
    """
    check_mesh(mesh)
    ending = formats.ending_of(Path(path))
    if values is not None and ending not in (".vtu", *formats.SURFACE):
        raise ValueError(f"a {ending} file is written without values: use .vtu for them")
    if ending == formats.ARRAYS:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, points=mesh.points, simplices=mesh.simplices)
        content = buffer.getvalue()
    elif mesh.dim > 3:
        raise ValueError(f"a {ending} file holds at most 3 dimensions, but the mesh has {mesh.dim}: use .npz")
    elif ending in formats.VOLUME:
        content = _volume_bytes(mesh, ending, values)
    elif isinstance(values, Mapping):
        raise ValueError(f"a {ending} file takes one array of values, not a dict: use .vtu for several")
    else:
        content = _surface_bytes(mesh, ending, values)
    write_atomically(path, content)


def _volume_bytes(mesh: Mesh, ending: str, values: Values) -> bytes:
    import meshio

    if not isinstance(values, Mapping):
        values = {} if values is None else {"values": values}
    fields = {}
    for name, given in values.items():
        field = as_floats(given, f"values {name!r}")
        if field.ndim not in (1, 2) or len(field) != mesh.n_nodes:
            raise ValueError(
                f"values {name!r} must have one row per node, {mesh.n_nodes}, but has shape {field.shape}"
            )
        # meshio writes names into the XML as they are, and in the locale's encoding.
        escaped = quoteattr(str(name), {'"': "&quot;"})[1:-1].encode("ascii", "xmlcharrefreplace").decode()
        fields[escaped] = field
    cells = positive_cells(mesh)  # as solvers and ParaView expect
    points = np.pad(mesh.points, ((0, 0), (0, 3 - mesh.dim)))
    content = meshio.Mesh(points, [(("line", "triangle", "tetra")[mesh.dim - 1], cells)], point_data=fields)
    module, options = formats.VOLUME[ending]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        draft = Path(folder, f"mesh{ending}")
        getattr(meshio, module).write(str(draft), content, **options)
        return draft.read_bytes()


def _surface_bytes(mesh: Mesh, ending: str, values: ArrayLike | None) -> bytes:
    surface = to_trimesh(mesh, values)
    if ending in (".obj", ".off"):
        decimals = max(17 - int(np.log10(np.ptp(mesh.bounds, axis=0).min())), 1)
        return surface.export(file_type=ending[1:], digits=decimals).encode()
    moved = np.linalg.norm(mesh.points.astype(np.float32) - mesh.points, axis=1)[mesh.edges].max(axis=1)
    if (moved > 0.01 * edge_lengths(mesh.points, mesh.edges)).any():
        raise ValueError(
            f"a {ending} file holds float32, which would move nodes by up to {moved.max():.2g} and distort "
            "cells: subtract the mesh's offset, or use .obj or .vtu"
        )
    return surface.export(file_type=ending[1:])
