"""Gmsh's .msh files, versions 1 to 4.2, as text or binary.

Gmsh's own library is under the AGPL, and meshio and its forks put values on the wrong nodes.
"""

from .read import read_gmsh
from .write import gmsh_bytes

__all__ = ["gmsh_bytes", "read_gmsh"]
