"""Polygons from GeoJSON and WKT files."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import shapely

from ..._files import FilePath
from ..._interrupts import stoppable
from ..._warn import warn
from ..region import as_region, single_parts
from . import formats
from .errors import naming_faults


@stoppable
def read_polygon(path: FilePath) -> Any:
    """The union of the polygons in a GeoJSON or WKT file, as a shapely geometry.

    Points and lines are left out. In a file without polygons, closed lines are taken as outlines.
    """
    file = Path(path)
    is_wkt = formats.ending_of(file, formats.POLYGON) == ".wkt"
    with naming_faults(file):
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        if not is_wkt:
            return _areas(shapely.GeometryCollection(list(_shapes(json.loads(text)))))
        one_a_line = re.sub(r"\)\s*\n\s*(?=[A-Za-z])", "),", re.sub(r"(?i)SRID=\d+;", "", text))
        try:
            shapes = shapely.from_wkt(whole := f"GEOMETRYCOLLECTION ({one_a_line})")
        except shapely.errors.GEOSException:
            if (shapes := shapely.from_wkt(whole, on_invalid="fix")) is None:  # this closes open rings
                raise
        return _areas(shapes)


def _shapes(item: Any) -> Iterator[Any]:
    """Of any GeoJSON object, or a list of them. shapely refuses rings with heights on some corners only."""
    match item:
        case None | {"coordinates": []}:
            pass
        case [*members] | {"features": members} | {"geometries": members}:
            for member in members:
                yield from _shapes(member)
        case {"geometry": geometry}:
            yield from _shapes(geometry)
        case {"type": str(kind), "coordinates": members} if kind.lower().startswith("multi"):
            yield from _shapes([{"type": kind[5:], "coordinates": member} for member in members])
        case {"type": str(kind), "coordinates": rings} if kind.lower() == "polygon":
            shell, *holes = ([corner[:2] for corner in ring] for ring in rings)
            if len(shell) > 2:  # simplifying a map shrinks some rings to a point or a line
                yield shapely.Polygon(shell, [hole for hole in holes if len(hole) > 2])
        case {"type": str(kind), "coordinates": corners} if kind.lower() == "linestring":
            yield shapely.LineString([corner[:2] for corner in corners])
        case {"type": str(kind), "coordinates": corner} if kind.lower() == "point":
            yield shapely.Point(corner[:2])
        case {"type": "Topology"}:
            raise ValueError("it is TopoJSON: convert it to GeoJSON")
        case _:
            raise ValueError(f"{str(item)[:60]!r} is no GeoJSON feature or geometry")


def _areas(collection: Any) -> Any:
    parts = single_parts(collection)
    kept = parts[shapely.get_dimensions(parts) == 2]
    if not len(kept) and len(parts) and shapely.is_closed(lines := shapely.line_merge(collection)):
        return as_region(shapely.build_area(lines))
    if 0 < len(kept) < len(parts):
        warn(f"left out {len(parts) - len(kept):,} points and lines beside the polygons")
    return as_region(shapely.multipolygons(kept) if len(kept) else collection)
