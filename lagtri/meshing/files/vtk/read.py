"""Read any of VTK's data sets as an unstructured grid."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules import vtkIOXML
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkUnsignedCharArray
from vtkmodules.vtkCommonDataModel import vtkUnstructuredGrid
from vtkmodules.vtkFiltersCore import vtkAppendFilter

from ...._inputs import check_cell_count
from ..contents import Contents, Fields
from .cells import blocks_of, has_control_points
from .legacy import legacy_reader
from .messages import raising_messages

_XML_READERS = {
    ".vtu": vtkIOXML.vtkXMLUnstructuredGridReader,
    ".vtp": vtkIOXML.vtkXMLPolyDataReader,
    ".vti": vtkIOXML.vtkXMLImageDataReader,
    ".vtr": vtkIOXML.vtkXMLRectilinearGridReader,
    ".vts": vtkIOXML.vtkXMLStructuredGridReader,
}


def read_vtk(file: Path, with_fields: bool) -> Contents:
    if file.suffix.lower() in _XML_READERS:
        reader = _XML_READERS[file.suffix.lower()]()
        reader.SetFileName(str(file))
    else:
        reader = legacy_reader(file)
    with raising_messages() as repeated:
        reader.Update()
    if reader.GetOutput() is None:
        raise ValueError("it holds no data set with cells")
    grid, overall = _as_grid(reader.GetOutput()), reader.GetOutput().GetFieldData()
    points = np.empty((0, 3)) if grid.GetPoints() is None else vtk_to_numpy(grid.GetPoints().GetData())
    contents = Contents(points, list(blocks_of(grid)))
    contents.is_nodal = not has_control_points(grid)
    contents.extras = [
        f"the field data {overall.GetArrayName(k)!r}" for k in range(overall.GetNumberOfArrays())
    ]
    if with_fields:
        contents.fields = _fields(grid)
        contents.fields.unread += [
            f"the later time steps or namesakes of {name!r}, which VTK passes over"
            for name in dict.fromkeys(repeated)
        ]
    return contents


def _as_grid(data: Any) -> Any:
    if isinstance(data, vtkUnstructuredGrid):
        return data
    if hasattr(data, "GetExtent"):  # a few bytes can announce any number of cells
        boxes = [side for side in np.diff(data.GetExtent())[::2].tolist() if side > 0]
        check_cell_count(math.prod(boxes) * math.factorial(len(boxes)), len(boxes))
    converter = vtkAppendFilter()
    converter.SetOutputPointsPrecision(vtkAppendFilter.DOUBLE_PRECISION)
    converter.AddInputData(data)
    with raising_messages():
        converter.Update()
    return converter.GetOutput()


def _fields(grid: Any) -> Fields:
    fields = Fields()
    for data, found in ((grid.GetPointData(), fields.nodes), (grid.GetCellData(), fields.cells)):
        for number in range(data.GetNumberOfArrays()):
            array = data.GetAbstractArray(number)
            name = array.GetName() or f"array {number}"
            name = name.decode(errors="replace") if isinstance(name, bytes) else name
            if array.IsA("vtkBitArray"):
                found[name] = _bits(array)
            elif not array.IsA("vtkDataArray"):
                fields.unread.append(f"{name!r}, which holds text")
            elif name != "vtkGhostType":
                found[name] = vtk_to_numpy(array).copy()
    return fields


def _bits(array: Any) -> np.ndarray:
    (numbers := vtkUnsignedCharArray()).DeepCopy(array)
    return vtk_to_numpy(numbers).copy()
