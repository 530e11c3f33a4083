"""Simplex meshes and the ways to make them. Nothing here imports torch."""

from .history import History, RefinedMesh
from .mesh import Mesh
from .multiscale import multiscale

__all__ = ["History", "Mesh", "RefinedMesh", "multiscale"]
