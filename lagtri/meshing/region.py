"""A user's geometry as one valid region."""

from typing import Any

import numpy as np
lazy import shapely

from .._inputs import as_points
from .._warn import warn

_MAX_CORNERS = 200_000
# As shares of the area. Simplifying a coast leaves small loops; corners in the wrong order leave large ones.
_ROUNDING, _SMALL_LOOPS = 1e-9, 1e-3


def single_parts(geometry: Any) -> np.ndarray:
    """Its planar polygons, lines and points."""
    parts = np.array([shapely.force_2d(geometry)])
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    return parts[~shapely.is_empty(parts)]


def as_region(geometry: Any) -> Any:
    """One valid planar Polygon or MultiPolygon from a geometry, whose parts may touch or overlap."""
    if not isinstance(geometry, shapely.Geometry):
        raise TypeError(f"polygon must be a shapely Polygon or MultiPolygon, not {type(geometry).__name__}")
    parts = single_parts(geometry)
    if not len(parts):
        raise ValueError("the polygon is empty")
    if (count := len(as_points(shapely.get_coordinates(parts), "the polygon", item="corner"))) > _MAX_CORNERS:
        raise ValueError(
            f"too many corners: {count:,}, and the limit is {_MAX_CORNERS:,}. Simplify the polygon"
        )
    names = (
        [f"part {number} of the polygon" for number in range(len(parts))]
        if len(parts) > 1
        else ["the polygon"]
    )
    for name, part in zip(names, parts, strict=True):
        if part.geom_type != "Polygon":
            raise ValueError(f"{name} is a {part.geom_type}, which has no area")
    if not shapely.is_valid(parts).all():
        parts = _repaired(parts, names)
    whole = shapely.multipolygons(parts)
    return whole if whole.is_valid else shapely.union_all(parts)


def _repaired(parts: np.ndarray, names: list[str]) -> np.ndarray:
    """Valid polygons, if what the rings enclose is as large as their signed area, which counts each turn."""
    wound = shapely.make_valid(parts, method="structure", keep_collapsed=False)
    areas = shapely.area([wound, parts])
    doubts, total = np.ptp(areas, axis=0), areas[0].sum()
    worst = doubts.argmax()
    fault = f"{names[worst]} is not valid: {shapely.is_valid_reason(parts[worst])}"
    if not total:
        raise ValueError(f"{fault}, and it has no area")
    if doubts.sum() > _SMALL_LOOPS * total:
        raise ValueError(
            f"{fault}, and its area may be {areas[:, worst].min():.6g} or {areas[:, worst].max():.6g}. Check "
            "the order of its corners, or choose a repair with shapely.make_valid"
        )
    if doubts.sum() > _ROUNDING * total:
        warn(f"{fault}. The repair may have changed the whole area by {doubts.sum() / total:.1e} of it")
    return single_parts(shapely.geometrycollections(wound))
