"""Simplex meshes and the ways to make them. Nothing here imports torch."""

from .delaunay import DelaunayMesh, delaunay
from .grid import grid
from .history import History, RefinedMesh
from .mesh import Mesh
from .multiscale import multiscale

__all__ = ["History", "Mesh", "RefinedMesh", "multiscale"]
