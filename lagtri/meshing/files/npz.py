"""NumPy's .npz files, which hold a mesh of any dimension."""

import io
from pathlib import Path

import numpy as np

from ..mesh import Mesh
from .contents import Fields

_OF_NODES, _OF_CELLS = "node_values.", "cell_values."


def read_npz(file: Path, with_fields: bool) -> tuple[Mesh, Fields]:
    fields = Fields()
    with np.load(file) as arrays:
        if absent := {"points", "simplices"} - set(arrays):
            raise ValueError(f"it has no array {absent.pop()!r}, but {', '.join(map(repr, arrays))}")
        mesh = Mesh(arrays["points"], arrays["simplices"])
        for name in (name for name in arrays if with_fields and name not in ("points", "simplices")):
            array = arrays[name]
            rows = len(array) if array.ndim and array.dtype.kind in "biuf" else None
            if rows == mesh.n_nodes and not name.startswith(_OF_CELLS):
                fields.nodes[name.removeprefix(_OF_NODES)] = array
            elif rows == mesh.n_cells:
                fields.cells[name.removeprefix(_OF_CELLS)] = array
            else:
                fields.unread.append(f"{name!r}, which has no number for each node or cell")
    return mesh, fields


def npz_bytes(mesh: Mesh, fields: Fields) -> bytes:
    arrays = {"points": mesh.points, "simplices": mesh.simplices}
    arrays |= {_OF_NODES + name: array for name, array in fields.nodes.items()}
    arrays |= {_OF_CELLS + name: array for name, array in fields.cells.items()}
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()
