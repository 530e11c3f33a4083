"""Read meshes and polygons. Whatever is wrong inside a file is a ValueError that names the file."""

import contextlib
import io
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._files import FilePath, check_readable
from ..duplicates import number_points, number_rows
from ..inputs import Floats, Ints, as_floats, as_points
from ..mesh import Mesh
from ..polygon import as_region, single_parts
from ..solid import from_solid
from . import formats
from .cells import join_blocks
from .checks import check_before_parsing, check_cells_read
from .text import Blocks, parse_obj, parse_off

_FLAT = 1e-6  # an axis this much narrower than the others is constant but for float32's rounding
_PARSERS = {".obj": parse_obj, ".off": parse_off}
_ADVICE = {
    ".msh": ". From Gmsh, save it unpartitioned and as version 2.2",
    ".ply": ". If it has polygons, triangulate them on export",
    ".vtk": ". Try saving it as .vtu",
    ".vtu": ". Try saving it without LZ4 compression, and without polyhedra",
}


def read(path: FilePath, *, n_nodes: int | None = None) -> Mesh:
    """Read the cells of the highest dimension in a mesh file as simplices. Nodes stay in the file's order.

    Constant coordinates are dropped, so a planar file gives a 2-D mesh. A closed surface in 3-D is filled by
    `from_solid(surface, n_nodes)`.
    """
    file = Path(path)
    if file.suffix.lower() in formats.POLYGON:
        raise ValueError(f"{file} holds an outline, not a mesh: use from_polygon(read_polygon(path))")
    ending = formats.ending_of(file)
    with _blaming(file):
        if ending == formats.ARRAYS:
            with np.load(file) as arrays:
                return Mesh(arrays["points"], arrays["simplices"])
        check_before_parsing(content := file.read_bytes(), ending)
        if ending in _PARSERS:
            given, blocks = _PARSERS[ending](content)
        else:
            given, blocks = (_read_volume if ending in formats.VOLUME else _read_surface)(file, ending)
            check_cells_read(content, ending, sum(len(nodes) for _, nodes in blocks))
        if not blocks:
            raise ValueError("it has no cells: is it damaged or cut short?")
        points = as_points(given, "it", item="node")
        points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
        return _as_mesh(points, join_blocks(points, blocks), n_nodes)


def read_values(path: FilePath) -> dict[str, np.ndarray]:
    """The nodal values [n] or [n, c] of a .vtu, .vtk or .msh file by name, for the mesh that `read` gives."""
    ending = formats.ending_of(file := Path(path), (".vtu", ".vtk", ".msh"))
    with _blaming(file):
        check_before_parsing(file.read_bytes(), ending)
        fields = _parsed(file, ending).point_data
    return {name: as_floats(field, name) for name, field in fields.items() if not name.startswith("gmsh:")}


def read_polygon(path: FilePath) -> Any:
    """The union of the polygons in a GeoJSON or WKT file, as a shapely geometry.

    Points and lines are left out. In a file without polygons, closed lines are taken as outlines.
    """
    import shapely
    from shapely.geometry import shape

    file = Path(path)
    is_wkt = formats.ending_of(file, formats.POLYGON) == ".wkt"
    with _blaming(file):
        text = file.read_text(encoding="utf-8-sig")
        if not is_wkt:
            content = json.loads(text)
            shapes = [feature.get("geometry", feature) for feature in content.get("features", [content])]
            return _areas(shapely.GeometryCollection([shape(each) for each in shapes if each]))
        one_a_line = re.sub(r"\)\s*\n\s*(?=[A-Za-z])", "),", re.sub(r"(?i)SRID=\d+;", "", text))
        return _areas(shapely.from_wkt(f"GEOMETRYCOLLECTION ({one_a_line})"))


def _areas(collection: Any) -> Any:
    import shapely

    parts = single_parts(collection)
    kept = parts[shapely.get_dimensions(parts) == 2]
    if not len(kept) and len(parts) and shapely.is_closed(lines := shapely.line_merge(collection)):
        return as_region(shapely.build_area(lines))
    if 0 < len(kept) < len(parts):
        warnings.warn(
            f"left out {len(parts) - len(kept):,} points and lines beside the polygons", stacklevel=3
        )
    return as_region(shapely.multipolygons(kept) if len(kept) else collection)


@contextlib.contextmanager
def _blaming(file: Path) -> Iterator[None]:
    check_readable(file)
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"{file} is damaged, or is text in another encoding than UTF-8") from error
    except (Exception, SystemExit) as error:  # the libraries' parsers fail in every way there is
        if isinstance(error, ValueError) and _raised_by_lagtri(error):
            is_fanned = file.suffix.lower() == ".ply" and "overlapping" in str(error)
            raise ValueError(f"{file}: {error}" + _ADVICE[".ply"] * is_fanned) from None
        detail = f"{type(error).__name__}: {error}".removesuffix(": ")[:300]
        raise ValueError(
            f"{file} is damaged, cut short or a kind of {file.suffix} file that lagtri cannot read ({detail})"
            + _ADVICE.get(file.suffix.lower(), "")
        ) from error


def _raised_by_lagtri(error: Exception) -> bool:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return trace is not None and trace.tb_frame.f_globals["__name__"].startswith("lagtri.")


def _parsed(file: Path, ending: str) -> Any:
    import meshio

    with contextlib.redirect_stderr(io.StringIO()):  # it remarks on each tag that it skips
        return getattr(meshio, formats.VOLUME[ending][0]).read(str(file))


def _read_volume(file: Path, ending: str) -> tuple[np.ndarray, Blocks]:
    content = _parsed(file, ending)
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
