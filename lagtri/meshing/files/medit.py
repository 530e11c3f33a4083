"""Medit's .mesh files: keywords, each followed by a count and that many rows."""

import re
from pathlib import Path

import numpy as np

from ..._inputs import Floats, Ints
from .contents import Block, Contents, Fields
from .numbers import Numbers, as_lines

_CELLS = {
    "edges": ("line", 2),
    "edgesp2": ("line", 3),
    "triangles": ("triangle", 3),
    "trianglesp2": ("triangle", 6),
    "quadrilaterals": ("quad", 4),
    "quadrilateralsq2": ("quad", 9),
    "tetrahedra": ("tetra", 4),
    "tetrahedrap2": ("tetra", 10),
    "pyramids": ("pyramid", 5),
    "prisms": ("wedge", 6),
    "pentahedra": ("wedge", 6),
    "hexahedra": ("hexahedron", 8),
    "hexaedra": ("hexahedron", 8),
    "hexahedraq2": ("hexahedron", 27),
}


def read_medit(file: Path, with_fields: bool) -> Contents:
    """Each row ends in a reference, which is a field where it tells rows apart."""
    text = re.sub(rb"#[^\n]*", b"", file.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    if text.lstrip().startswith(b"MFEM"):
        raise ValueError("it is MFEM's .mesh, and lagtri reads Medit's: save it as .vtk or .vtu")
    _, *parts = re.split(rb"([A-Za-z][A-Za-z]\w+)", text)
    sections = [(word.decode().lower(), body) for word, body in zip(parts[::2], parts[1::2], strict=True)]
    if "end" not in (bodies := dict(sections)):
        raise ValueError("it does not close with End: is it cut short?")
    if not {"dimension", "vertices"} <= bodies.keys():
        raise ValueError("it lacks the keyword Dimension or Vertices")
    points, of_nodes = _rows(bodies["vertices"], "vertices", "f8", int(bodies["dimension"]))
    blocks, of_cells = [], list[Ints]([np.empty(0, np.int64)])
    for word, body in sections:
        if word in _CELLS:
            nodes, references = _rows(body, word, "i8", _CELLS[word][1])
            blocks.append(Block(_CELLS[word][0], nodes - 1, sum(map(len, of_cells)) + np.arange(len(nodes))))
            of_cells.append(references)
        elif word.startswith(tuple(_CELLS)) and not word.endswith("ordering") and "on" not in word:
            raise ValueError(f"it has the cells {word!r}, which lagtri does not read")
    nodal, cellwise = (
        {"reference": array} if (array != array[:1]).any() else {}
        for array in (of_nodes, np.concatenate(of_cells))
    )
    return Contents(
        points,
        blocks,
        Fields(nodal, cellwise, unread=[repr(word) for word in bodies if word.startswith("solat")]),
    )


def _rows(body: bytes, what: str, kind: str, width: int) -> tuple[np.ndarray, Ints]:
    numbers = Numbers(body, None, are_whole=kind == "i8")
    rows, references = numbers.table(numbers.integers("i8")[0], (kind, width), ("i8", 1))
    numbers.finish(what)
    return rows, references[:, 0]


def medit_bytes(points: Floats, cells: Ints) -> bytes:
    """Of points [n, 3] and simplices."""
    keyword = ("Edges", "Triangles", "Tetrahedra")[cells.shape[1] - 2]
    parts = [b"MeshVersionFormatted 2\nDimension 3\n"]
    for word, rows in (("Vertices", points), (keyword, cells + 1)):
        parts += [f"\n{word}\n{len(rows)}\n".encode(), as_lines("%r " * rows.shape[1] + "1\n", rows)]
    return b"".join([*parts, b"\nEnd\n"])
