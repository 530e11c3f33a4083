"""VTK's legacy and XML files, through VTK's own readers and writers."""

from .read import read_vtk
from .write import vtk_bytes

__all__ = ["read_vtk", "vtk_bytes"]
