"""NumPy's .npz files, which hold a mesh of any dimension."""

import io
from pathlib import Path

import numpy as np

from ...elements import Basis
from ..mesh import Mesh
from .contents import Fields

_OF_NODES, _OF_CELLS, _DEGREE = "node_values.", "cell_values.", "basis_degree"


def read_npz(file: Path, with_fields: bool) -> tuple[Basis, Fields]:
    fields = Fields()
    with np.load(file) as arrays:
        if absent := {"points", "simplices"} - set(arrays):
            raise ValueError(f"it has no array {absent.pop()!r}, but {', '.join(map(repr, arrays))}")
        mesh = Mesh(arrays["points"], arrays["simplices"])
        basis = Basis(mesh, arrays[_DEGREE][()] if _DEGREE in arrays else 1)
        for name in (name for name in arrays if with_fields and name not in ("points", "simplices", _DEGREE)):
            array = arrays[name]
            rows = len(array) if array.ndim and array.dtype.kind in "biuf" else None
            if rows == basis.n_nodes and not name.startswith(_OF_CELLS):
                fields.nodes[name.removeprefix(_OF_NODES)] = array
            elif rows == mesh.n_cells:
                fields.cells[name.removeprefix(_OF_CELLS)] = array
            else:
                fields.unread.append(f"{name!r}, which has no number for each node or cell")
    return basis, fields


def npz_bytes(basis: Basis, fields: Fields) -> bytes:
    arrays = {"points": basis.mesh.points, "simplices": basis.mesh.simplices}
    if basis.degree > 1:
        arrays[_DEGREE] = np.array(basis.degree)
    arrays |= {_OF_NODES + name: array for name, array in fields.nodes.items()}
    arrays |= {_OF_CELLS + name: array for name, array in fields.cells.items()}
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()
