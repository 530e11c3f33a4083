"""Files that VTK itself writes."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkUnstructuredGrid
from vtkmodules.vtkIOXML import vtkXMLDataSetWriter


def grid_of(points, blocks):
    """From (VTK's type, cells)."""
    grid, nodes = vtkUnstructuredGrid(), vtkPoints()
    nodes.SetData(numpy_to_vtk(np.array(points, float), deep=True))
    grid.SetPoints(nodes)
    for kind, cells in blocks:
        for cell in cells:
            grid.InsertNextCell(kind, len(cell), list(map(int, cell)))
    return grid


def add_fields(data, **fields):
    for name, values in fields.items():
        (array := numpy_to_vtk(values, deep=True)).SetName(name)
        data.AddArray(array)


def save(data, path, writer=None, **settings):
    writer = writer or vtkXMLDataSetWriter()
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    for name, value in settings.items():
        getattr(writer, f"Set{name}")(value)
    assert writer.Write()
    return path
