"""Write .vtu and .vtk in the encodings that other readers than VTK's also take."""

import tempfile
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkUnstructuredGrid
from vtkmodules.vtkIOLegacy import vtkUnstructuredGridWriter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

from ...._inputs import Floats, Ints
from ..contents import Fields
from .messages import raising_messages

_SIMPLEX_TYPES = {2: 3, 3: 5, 4: 10}  # by the number of corners


def vtk_bytes(points: Floats, cells: Ints, fields: Fields, ending: str) -> bytes:
    """Of points [n, 3] and simplices."""
    grid, nodes, lists = vtkUnstructuredGrid(), vtkPoints(), vtkCellArray()
    nodes.SetData(numpy_to_vtk(points, deep=True))
    offsets = np.arange(0, cells.size + 1, cells.shape[1])
    lists.SetData(*(numpy_to_vtk(array, deep=True) for array in (offsets, cells.ravel())))
    grid.SetPoints(nodes)
    grid.SetCells(_SIMPLEX_TYPES[cells.shape[1]], lists)
    for data, arrays in ((grid.GetPointData(), fields.nodes), (grid.GetCellData(), fields.cells)):
        for name, values in arrays.items():
            # VTK writes a name into the XML as it is.
            spelled = quoteattr(name, {'"': "&quot;"})[1:-1] if ending == ".vtu" else name
            (array := numpy_to_vtk(values.reshape(len(values), -1), deep=True)).SetName(spelled)
            data.AddArray(array)
    writer: Any
    if ending == ".vtu":
        writer = vtkXMLUnstructuredGridWriter()
        writer.SetDataModeToBinary()
        writer.SetCompressionLevel(1)
    else:
        writer = vtkUnstructuredGridWriter()
        writer.SetFileVersion(42)
        writer.SetFileTypeToBinary()
    with tempfile.TemporaryDirectory() as folder:
        writer.SetInputData(grid)
        writer.SetFileName(str(draft := Path(folder, "mesh")))
        with raising_messages():
            writer.Write()
        return draft.read_bytes()
