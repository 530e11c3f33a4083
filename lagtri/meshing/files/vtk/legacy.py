"""VTK's reader of .vtk files, guarded against the faults that it does not notice."""

import re
from pathlib import Path
from typing import Any

from vtkmodules.vtkIOLegacy import vtkDataSetReader

from ..numbers import Numbers

_ATTRIBUTES = "Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields"
_CELL_LISTS = re.compile(
    rb"(?i)\n[ \t]*(?:CELLS|LINES|POLYGONS|TRIANGLE_STRIPS|VERTICES)\s+(\d+)\s+(\d+)[ \t\r]*\n"
)
_WORD = re.compile(rb"[A-Za-z#]|\Z")


def legacy_reader(file: Path) -> Any:
    content = file.read_bytes()
    reader: Any = vtkDataSetReader()
    is_binary = re.match(rb"(?i)(?:.*\n){2}\s*BINARY", content) is not None
    if not re.match(rb"(?i).*Version\s+[5-9]", content):
        for heading in _CELL_LISTS.finditer(content, content.find(b"\n") + 1):
            _check_cell_list(content, heading, is_binary)
    if is_binary or content[-1:].isspace():
        reader.SetFileName(str(file))
    else:  # VTK fills up an array with zeros if the text ends right after a digit
        reader.ReadFromInputStringOn()
        reader.SetBinaryInputString(content + b"\n", len(content) + 1)
    for attribute in _ATTRIBUTES:  # by default it keeps only the first of each
        getattr(reader, f"ReadAll{attribute}On")()
    return reader


def _check_cell_list(content: bytes, heading: re.Match[bytes], is_binary: bool) -> None:
    """Before version 5 each cell starts with its count of nodes, and VTK crashes on a wrong one."""
    count, size, start = int(heading[1]), int(heading[2]), heading.end()
    end = start + 4 * size if is_binary else next(_WORD.finditer(content, start)).start()
    (items,) = Numbers(content[start:end], ">" if is_binary else None, are_whole=True).table(size, ("i4", 1))
    if count and size and size == count * (items[0, 0] + 1) and (items[:: size // count] == items[0]).all():
        return
    counts, position = memoryview(items.ravel()), 0
    while position < size and counts[position] >= 0:
        position += counts[position] + 1
    if position != size:
        raise ValueError(f"its cells do not add up to the {size:,} numbers that it announces")
