"""Simplex meshes and the ways to make, refine, check, read and write them. Nothing here imports torch."""

from .delaunay import DelaunayMesh, delaunay
from .files import read, read_polygon, read_values, write
from .grid import grid
from .history import History, RefinedMesh
from .mesh import Mesh
from .multiscale import multiscale
from .polygon import from_polygon
from .refine import refine
from .solid import SolidMesh, from_solid
from .statistics import occupancy, quality, summary
from .surface import to_trimesh

__all__ = [
    "DelaunayMesh",
    "History",
    "Mesh",
    "RefinedMesh",
    "SolidMesh",
    "delaunay",
    "from_polygon",
    "from_solid",
    "grid",
    "multiscale",
    "occupancy",
    "quality",
    "read",
    "read_polygon",
    "read_values",
    "refine",
    "summary",
    "to_trimesh",
    "write",
]
