"""Read meshes and polygons. Whatever is wrong inside a file is a ValueError that names the file."""

import contextlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._files import FilePath
from ..duplicates import number_points, number_rows
from ..inputs import Floats, Ints, as_points
from ..mesh import Mesh
from ..polygon import as_region
from ..solid import from_solid
from . import formats
from .cells import join_blocks
from .text import Blocks, parse_obj, parse_off

_FLAT = 1e-6  # an axis this much narrower than the others is constant but for float32's rounding
_PARSERS = {".obj": parse_obj, ".off": parse_off}
# meshio reports what it skips only by printing. These remarks are not about nodes or cells.
_HARMLESS = ("tag data", "VTU file corrupt. The size of the data array")


def read(path: FilePath, *, n_nodes: int | None = None) -> Mesh:
    """Read the cells of the highest dimension in a mesh file as simplices. Nodes stay in the file's order.

    Constant coordinates are dropped, so a planar file gives a 2-D mesh. A closed surface in 3-D is filled by
    `from_solid(surface, n_nodes)`.
    """
    file = Path(path)
    ending = formats.ending_of(file)
    with _blaming(file):
        if ending == formats.ARRAYS:
            with np.load(file) as arrays:
                return Mesh(arrays["points"], arrays["simplices"])
        content = file.read_bytes()
        if ending in _PARSERS:
            given, blocks = _PARSERS[ending](content)
        else:
            given, blocks = (_read_volume if ending in formats.VOLUME else _read_surface)(file, ending)
            _check_whole(content, ending, sum(len(nodes) for _, nodes in blocks))
        if not blocks:
            raise ValueError("it has no cells: is it damaged or cut short?")
        points = as_points(given, "it", item="node")
        points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
        return _as_mesh(points, join_blocks(points, blocks), n_nodes)


def read_polygon(path: FilePath) -> Any:
    """The union of the polygons in a GeoJSON or WKT file, as a shapely geometry."""
    import shapely
    from shapely.geometry import shape

    file = Path(path)
    is_wkt = formats.ending_of(file, formats.POLYGON) == ".wkt"
    with _blaming(file):
        text = file.read_text(encoding="utf-8-sig")
        if not is_wkt:
            content = json.loads(text)
            shapes = [feature.get("geometry", feature) for feature in content.get("features", [content])]
            return as_region(shapely.GeometryCollection([shape(each) for each in shapes if each]))
        one_a_line = re.sub(r"\)\s*\n\s*(?=[A-Za-z])", "),", re.sub(r"(?i)SRID=\d+;", "", text))
        return as_region(shapely.from_wkt(f"GEOMETRYCOLLECTION ({one_a_line})"))


@contextlib.contextmanager
def _blaming(file: Path) -> Iterator[None]:
    file.open("rb").close()  # a missing file stays an OSError
    try:
        yield
    except (Exception, SystemExit) as error:  # the libraries' parsers fail in every way there is
        if isinstance(error, ValueError) and _raised_by_lagtri(error):
            raise ValueError(f"{file}: {error}") from None
        detail = f"{type(error).__name__}: {error}".removesuffix(": ")[:300]
        raise ValueError(
            f"{file} is damaged, cut short or a kind of {file.suffix} file that lagtri cannot read ({detail})"
        ) from error


def _raised_by_lagtri(error: Exception) -> bool:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return trace is not None and trace.tb_frame.f_globals["__name__"].startswith("lagtri.")


def _read_volume(file: Path, ending: str) -> tuple[np.ndarray, Blocks]:
    import meshio

    printed = io.StringIO()
    with contextlib.redirect_stderr(printed):
        content = getattr(meshio, formats.VOLUME[ending][0]).read(str(file))
    for remark in " ".join(printed.getvalue().split()).split("Warning:")[1:]:
        if not any(phrase in remark for phrase in _HARMLESS):
            raise ValueError(f"only part of it can be read:{remark}")
    return content.points, [(block.type, block.data) for block in content.cells]


def _read_surface(file: Path, ending: str) -> tuple[np.ndarray, Blocks]:
    import trimesh

    surface = trimesh.load_scene(
        file, ending[1:], process=False, skip_materials=True, fix_texture=False
    ).to_mesh()
    points, faces = np.asarray(surface.vertices), np.asarray(surface.faces)
    if ending != ".ply" and len(faces):  # STL has no nodes, and GLB repeats one for each normal
        number, first = number_points(points)
        points, faces = points[first], number[faces]
    return points, [("triangle", faces)] if len(faces) else []


def _check_whole(content: bytes, ending: str, n_cells: int) -> None:
    """The libraries' parsers can stop early without a word, so count the cells in another way."""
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


def _as_mesh(points: Floats, simplices: Ints, n_nodes: int | None) -> Mesh:
    dim = simplices.shape[1] - 1
    width = np.ptp(points[np.unique(simplices)], axis=0)
    widest = np.argsort(-width, kind="stable")
    if dim == 3 or width[widest[dim]] <= _FLAT * width[widest[dim - 1]]:
        once = number_rows(np.sort(simplices))[1]  # Gmsh lists a cell again for each group that it is in
        return Mesh(points[:, np.sort(widest[:dim])], simplices[once])
    if dim == 1:
        raise ValueError("its cells are lines that do not lie along one axis, so they cover no area")
    from trimesh import Trimesh

    proper = (simplices != np.roll(simplices, 1, axis=1)).all(axis=1)
    surface = Trimesh(points, simplices[proper], process=False)
    if not surface.is_watertight:
        raise ValueError(
            "it is an open surface in 3-D: neither parallel to a coordinate plane nor watertight. If its "
            "faces only lack shared vertices, weld them or save it as STL"
        )
    return from_solid(surface, n_nodes)
