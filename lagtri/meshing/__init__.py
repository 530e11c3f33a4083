"""Simplex meshes and the ways to make, refine, check, read and write them. Nothing here imports torch."""

from typing import TYPE_CHECKING

from .._exports import on_first_use
from .delaunay import DelaunayMesh, delaunay
from .grid import grid
from .history import History, RefinedMesh
from .mesh import Mesh
from .multiscale import multiscale
from .refine import refine
from .statistics import occupancy, quality, summary

if TYPE_CHECKING:
    from .files.faces import from_faces
    from .files.outlines import read_polygon
    from .files.read import read, read_basis, read_values
    from .files.write import write
    from .polygon import from_polygon
    from .solid import SolidMesh, from_solid
    from .surface import to_trimesh

__all__ = [
    "DelaunayMesh",
    "History",
    "Mesh",
    "RefinedMesh",
    "SolidMesh",
    "delaunay",
    "from_faces",
    "from_polygon",
    "from_solid",
    "grid",
    "multiscale",
    "occupancy",
    "quality",
    "read",
    "read_basis",
    "read_polygon",
    "read_values",
    "refine",
    "summary",
    "to_trimesh",
    "write",
]

__getattr__ = on_first_use(
    __name__,
    {
        "files.faces": ["from_faces"],
        "files.outlines": ["read_polygon"],
        "files.read": ["read", "read_basis", "read_values"],
        "files.write": ["write"],
        "polygon": ["from_polygon"],
        "solid": ["SolidMesh", "from_solid"],
        "surface": ["to_trimesh"],
    },
)


def __dir__() -> list[str]:
    return __all__
