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

from ...._inputs import Floats
from ....elements import Basis
from .. import orders
from ..contents import Fields
from .messages import raising_messages

_SIMPLEX_TYPES = {1: (3, 21, 68), 2: (5, 22, 69), 3: (10, 24, 71)}  # by dimension, for degrees 1 to 3


def vtk_bytes(points: Floats, basis: Basis, fields: Fields, ending: str) -> bytes:
    """Of the basis' points [n, 3]."""
    cells = orders.file_cells(basis, orders.VTK)
    grid, nodes, lists = vtkUnstructuredGrid(), vtkPoints(), vtkCellArray()
    nodes.SetData(numpy_to_vtk(points, deep=True))
    offsets = np.arange(0, cells.size + 1, cells.shape[1])
    lists.SetData(*(numpy_to_vtk(array, deep=True) for array in (offsets, cells.ravel())))
    grid.SetPoints(nodes)
    grid.SetCells(_SIMPLEX_TYPES[basis.dim][basis.degree - 1], lists)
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
