"""Write binary version 2.2, which most solvers read."""

import numpy as np

from ...._inputs import Floats
from ....elements import Basis
from .. import orders
from ..contents import Fields

_SIMPLEX_TYPES = {1: (1, 8, 26), 2: (2, 9, 21), 3: (4, 11, 29)}  # by dimension, for degrees 1 to 3


def gmsh_bytes(points: Floats, basis: Basis, fields: Fields) -> bytes:
    """Of the basis' points [n, 3]."""
    cells = orders.file_cells(basis, orders.GMSH)
    # Each cell has its tag, a physical group and an entity before its nodes.
    rows = np.ones((len(cells), 3 + cells.shape[1]), "<i4")
    rows[:, 0], rows[:, 1], rows[:, 3:] = np.arange(1, len(cells) + 1), 0, cells + 1
    header = np.array([_SIMPLEX_TYPES[basis.dim][basis.degree - 1], len(cells), 2], "<i4")
    parts = [
        _section("MeshFormat", "2.2 1 8", np.ones(1, "<i4")),
        _section("Nodes", str(len(points)), _tagged(points)),
        _section("Elements", str(len(cells)), header, rows),
    ]
    for kind, arrays in (("NodeData", fields.nodes), ("ElementData", fields.cells)):
        for name, array in arrays.items():
            if '"' in name or "\n" in name:
                raise ValueError(f"a .msh file cannot hold the quotes or line break in {name!r}: use .vtu")
            values = array.reshape(len(array), -1)
            parts.append(
                _section(kind, f'1\n"{name}"\n1\n0\n3\n0\n{values.shape[1]}\n{len(values)}', _tagged(values))
            )
    return b"".join(parts)


def _tagged(values: np.ndarray) -> np.ndarray:
    records = np.empty(len(values), [("tag", "<i4"), ("values", "<f8", values.shape[1:])])
    records["tag"], records["values"] = np.arange(1, len(values) + 1), values
    return records


def _section(name: str, text: str, *arrays: np.ndarray) -> bytes:
    return b"".join(
        [f"${name}\n{text}\n".encode(), *map(np.ndarray.tobytes, arrays), f"\n$End{name}\n".encode()]
    )
