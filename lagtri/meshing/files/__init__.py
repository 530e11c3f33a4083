"""Mesh and polygon files, through meshio, trimesh and shapely."""

from .read import read, read_polygon, read_values
from .write import write

__all__ = ["read", "read_polygon", "read_values", "write"]
