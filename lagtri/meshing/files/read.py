"""Read meshes and polygons. Whatever is wrong inside a file is a ValueError that names the file."""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._files import FilePath
from ..duplicates import number_rows
from ..inputs import Floats, Ints, as_points, precision_of
from ..mesh import Mesh
from ..polygon import as_region
from ..solid import from_solid
from . import formats
from .cells import join_blocks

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
        given, blocks = (
            _read_volume(file, ending) if ending in formats.VOLUME else _read_surface(file, ending)
        )
        _check_whole(file.read_bytes(), ending, sum(len(nodes) for _, nodes in blocks))
        points = as_points(given, "it", item="node")
        points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
        return _as_mesh(points, join_blocks(points, blocks), precision_of(given), n_nodes)


def read_polygon(path: FilePath) -> Any:
    """The union of the polygons in a GeoJSON or WKT file, as a shapely geometry."""
    import shapely

    file = Path(path)
    is_wkt = formats.ending_of(file, formats.POLYGON) == ".wkt"
    with _blaming(file):
        text = file.read_text(encoding="utf-8-sig")
        if not is_wkt:
            return as_region(shapely.from_geojson(text))
        one_a_line = re.sub(r"\)\s*\n\s*(?=[A-Za-z])", "),", text)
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
        raise ValueError(f"{file} is damaged, cut short or not a {file.suffix} file ({detail})") from error


def _raised_by_lagtri(error: Exception) -> bool:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return trace is not None and trace.tb_frame.f_globals["__name__"].startswith("lagtri.")


def _read_volume(file: Path, ending: str) -> tuple[np.ndarray, list[tuple[str, Ints]]]:
    import meshio

    printed = io.StringIO()
    with contextlib.redirect_stderr(printed):
        content = getattr(meshio, formats.VOLUME[ending][0]).read(str(file))
    for remark in " ".join(printed.getvalue().split()).split("Warning:")[1:]:
        if not any(phrase in remark for phrase in _HARMLESS):
            raise ValueError(f"only part of it can be read:{remark}")
    return content.points, [(block.type, block.data) for block in content.cells]


def _read_surface(file: Path, ending: str) -> tuple[np.ndarray, list[tuple[str, Ints]]]:
    import trimesh

    options = {"process": False, "maintain_order": True, "skip_materials": True, "fix_texture": False}
    surface = trimesh.load_scene(file, ending[1:], **options).to_mesh()
    points, faces = np.asarray(surface.vertices), np.asarray(surface.faces)
    if not len(faces):
        raise ValueError("it has no triangles: is it damaged or cut short?")
    if ending == ".stl":  # it has no nodes, only the corners of each triangle
        number, first = number_rows(points)
        points, faces = points[first], number[faces]
    narrow = points.astype(np.float32)
    return narrow if np.array_equal(narrow, points) else points, [("triangle", faces)]


def _check_whole(content: bytes, ending: str, n_cells: int) -> None:
    """The parsers of these formats stop quietly where a file ends, so compare with what it announces."""
    announced, found = 0, n_cells
    if ending == ".vtk" and (match := re.search(rb"CELL_TYPES\s+(\d+)", content)):
        announced = int(match[1])
    elif ending == ".stl":
        announced = len(re.findall(rb"(?i)outer\s+loop", content))
    elif ending == ".off":
        head, *rows = re.findall(rb"(?m)^[ \t]*\S.*", re.sub(rb"#.*|\w*OFF", b"", content))
        announced, found = sum(map(int, head.split()[:2])), len(rows)
    elif ending == ".ply" and b"format ascii" in content[:100]:
        head, _, body = content.partition(b"end_header")
        announced = sum(map(int, re.findall(rb"(?m)^element\s+\w+\s+(\d+)", head)))
        found = len(body.strip().splitlines())
    if found < announced:
        raise ValueError(f"it is cut short: it announces {announced:,} records, but holds {found:,}")


def _as_mesh(points: Floats, simplices: Ints, precision: float, n_nodes: int | None) -> Mesh:
    dim = simplices.shape[1] - 1
    used = points[np.unique(simplices)]
    width = np.ptp(used, axis=0)
    varies = width > 4 * precision * np.maximum(np.abs(used).max(axis=0), width.max())
    if dim == 3 or varies.sum() <= dim:
        return Mesh(points[:, np.sort(np.argsort(-width, kind="stable")[:dim])], simplices)
    if dim == 1:
        raise ValueError("its cells are lines that do not lie along one axis, so they cover no area")
    from trimesh import Trimesh

    return from_solid(Trimesh(points, simplices, process=False), n_nodes)
