"""Mesh and polygon files, through meshio, trimesh and shapely."""

from .read import read, read_polygon
from .write import write

__all__ = ["read", "read_polygon", "write"]
