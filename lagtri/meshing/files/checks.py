"""What the libraries' parsers do not check: they take any size, and can stop early without a word."""

import math
import re

from ..inputs import check_cell_count


def _ends_within_a_solid(text: bytes) -> bool:
    return re.search(rb"(?m)^\s*(solid|facet)\b", text.rpartition(b"endsolid")[2]) is not None


def check_before_parsing(content: bytes, ending: str) -> None:
    """The closing word of a format that has one, and the size of a grid that a few bytes announce."""
    if ending == ".vtk" and (grid := re.search(rb"(?i)DIMENSIONS\s+(\d+)\s+(\d+)\s+(\d+)", content[:2000])):
        boxes = [int(side) - 1 for side in grid.groups() if int(side) > 1]
        check_cell_count(math.prod(boxes) * math.factorial(len(boxes)), len(boxes))
    is_text_stl = ending == ".stl" and re.match(rb"(?is)\s*solid.{,200}?\sfacet\s+normal", content)
    lacks = {
        "$EndElements": ending == ".msh" and b"$EndElements" not in content,
        "End": ending == ".mesh" and not re.search(rb"(?i)\nend\b|\send\s*\Z", content),
        "endsolid": is_text_stl and _ends_within_a_solid(content.lower()),
    }
    for word in filter(lacks.get, lacks):
        raise ValueError(f"it does not close with {word}: is it cut short?")


def check_cells_read(content: bytes, ending: str, n_cells: int) -> None:
    """Count the cells in another way."""
    held = 0
    if ending == ".vtk":
        held = sum(map(int, re.findall(rb"CELL_TYPES\s+(\d+)", content)))
    elif ending == ".vtu":
        pieces = re.findall(rb"<Piece[^>]*NumberOfCells\s*=\s*.\s*(\d+)", content)
        if (held := sum(map(int, pieces))) > n_cells and len(pieces) > 1:
            raise ValueError(f"it has {len(pieces)} pieces, and only one can be read: save it as one")
    elif ending == ".stl":
        held = len(re.findall(rb"(?i)outer\s+loop", content))
    elif ending == ".msh" and re.search(rb"\$MeshFormat\s+2\S*\s+0", content):
        held = len(
            re.findall(rb"(?m)^[ \t]*\d+[ \t]+\d", content.partition(b"$Elements")[2].partition(b"$End")[0])
        )
    elif ending == ".ply" and b"format ascii" in content[:100]:
        head, _, body = content.partition(b"end_header")
        counts = dict(re.findall(rb"(?m)^element\s+(\w+)\s+(\d+)", head))
        rows = [line.split() for line in body.strip().splitlines()[int(counts[b"vertex"]) :]]
        held = int(counts.get(b"face", 0))
        n_cells = sum(len(row) > int(row[0]) for row in rows[:held])
    if n_cells < held:
        raise ValueError(f"only {n_cells:,} of its {held:,} cells can be read: it is damaged or cut short")
