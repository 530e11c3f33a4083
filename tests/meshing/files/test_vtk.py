import itertools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkBitArray, vtkOutputWindow, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkRectilinearGrid
from vtkmodules.vtkFiltersCore import vtkStripper
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkFiltersSources import vtkCellTypeSource
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader, vtkXMLUnstructuredGridWriter

from lagtri import meshing
from tests.support import meshes, oracle
from tests.support.vtk_files import add_fields, grid_of, save

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
LINE, TRIANGLE, POLYGON, QUAD, HEXAHEDRON, WEDGE, PYRAMID = 3, 5, 7, 9, 12, 13, 14
pytestmark = pytest.mark.filterwarnings("ignore:.*also has the cell fields")


def with_fields(mesh):
    grid = grid_of(np.pad(mesh.points, ((0, 0), (0, 1))), [(TRIANGLE, mesh.simplices)])
    nodal = {name: mesh.points @ [k, 1] for k, name in enumerate("uvwpt")} | {"flow": mesh.points}
    add_fields(grid.GetPointData(), **nodal)
    add_fields(grid.GetCellData(), material=np.arange(mesh.n_cells, dtype=np.int32))
    return grid, nodal


def assert_reads_back(path, mesh, nodal, rtol=0):
    again = meshing.read(path)
    assert_allclose(again.points, mesh.points, rtol=rtol)
    assert_array_equal(again.simplices, mesh.simplices)
    found = meshing.read_values(path)
    assert list(found) == list(nodal)
    for name, values in nodal.items():
        assert_allclose(found[name], values, rtol=rtol)
    assert_array_equal(meshing.read_values(path, "cells")["material"], np.arange(mesh.n_cells), strict=False)


def test_every_xml_encoding(tmp_path):
    grid, nodal = with_fields(mesh := meshes.random_mesh(2))
    choices = {
        "DataMode": [0, 1, 2],
        "EncodeAppendedData": [False, True],
        "CompressorType": [0, 1, 2, 3],
        "HeaderType": [32, 64],
        "ByteOrder": [0, 1],
    }
    for values in itertools.product(*choices.values()):
        settings = dict(zip(choices, values, strict=True))
        assert_reads_back(
            save(grid, tmp_path / "a.vtu", vtkXMLUnstructuredGridWriter(), **settings), mesh, nodal
        )


@pytest.mark.parametrize(("version", "binary"), list(itertools.product([42, 51], [False, True])))
def test_every_legacy_encoding(tmp_path, version, binary):
    grid, nodal = with_fields(mesh := meshes.random_mesh(2))
    save(grid, tmp_path / "höhe.VTK", vtkDataSetWriter(), FileVersion=version, FileType=1 + binary)
    assert_reads_back(tmp_path / "höhe.VTK", mesh, nodal, rtol=0 if binary else 1e-10)


def test_all_of_a_legacy_files_scalars_are_read(tmp_path):
    scalars = "".join(
        f"SCALARS {name} float\nLOOKUP_TABLE default\n{k} {k} {k}\n" for k, name in enumerate("abc")
    )
    (path := tmp_path / "a.vtk").write_text(
        "# vtk DataFile Version 2.0\ntitle\nASCII\nDATASET POLYDATA\nPOINTS 3 float\n0 0 0 1 0 0 0 1 0\n"
        f"POLYGONS 1 4\n3 0 1 2\nPOINT_DATA 3\n{scalars}"
    )
    assert {name: values[0] for name, values in meshing.read_values(path).items()} == {"a": 0, "b": 1, "c": 2}


@pytest.mark.filterwarnings("ignore:the cells of higher order")
@pytest.mark.parametrize(
    ("dim", "kind"),
    [
        *((1, kind) for kind in (3, 21, 35, 68, 75)),
        *((2, kind) for kind in (5, 7, 9, 22, 23, 28, 69, 70, 76, 77)),
        *((3, kind) for kind in (10, 12, 13, 14, 15, 16, 24, 25, 26, 27, 29, 37, 42, 71, 72, 73, 78, 79, 80)),
    ],
)
def test_every_type_of_cell_fills_its_box_without_cracks(tmp_path, dim, kind):
    source = vtkCellTypeSource()
    source.SetCellType(kind)
    source.SetBlocksDimensions(2, 2, 2)
    source.SetOutputPrecision(1)
    source.Update()
    add_fields((grid := source.GetOutput()).GetCellData(), number=np.arange(grid.GetNumberOfCells()))
    mesh = meshing.read(path := save(grid, tmp_path / "a.vtu"))
    assert_allclose(mesh.volumes.sum(), 2**dim)
    if dim > 1 and kind not in (15, 16):  # the source's prisms meet their neighbours at hanging nodes
        assert_allclose(oracle.boundary_measure(mesh.points, mesh.simplices), dim * 2**dim)
    for corners, number in zip(mesh.simplices, meshing.read_values(path, "cells")["number"], strict=True):
        ids = grid.GetCell(number).GetPointIds()
        assert set(corners) <= {ids.GetId(k) for k in range(ids.GetNumberOfIds())}


@pytest.mark.parametrize("ending", ["vti", "vtr", "vtk"])
@pytest.mark.parametrize("shape", [(3, 4, 1), (1, 3, 4), (3, 4, 2)])
def test_structured_grids(tmp_path, ending, shape):
    data = vtkImageData() if ending == "vti" else vtkRectilinearGrid()
    data.SetDimensions(*shape)
    for axis, side in zip("XYZ" * (ending != "vti"), shape, strict=False):
        getattr(data, f"Set{axis}Coordinates")(numpy_to_vtk(np.arange(side, dtype=float), deep=True))
    add_fields(data.GetPointData(), sum=np.array([sum(data.GetPoint(k)) for k in range(np.prod(shape))]))
    path = save(data, tmp_path / f"a.{ending}", vtkDataSetWriter() if ending == "vtk" else None)
    mesh = meshing.read(path)
    assert mesh.volumes.sum() == pytest.approx(6)
    assert_array_equal(meshing.read_values(path)["sum"], mesh.points.sum(axis=1))


def test_polydata_with_strips(tmp_path):
    surface, strips = vtkGeometryFilter(), vtkStripper()
    surface.SetInputData(with_fields(mesh := meshes.random_mesh(2))[0])
    strips.SetInputConnection(surface.GetOutputPort())
    strips.Update()
    assert strips.GetOutput().GetNumberOfStrips()
    again = meshing.read(save(strips.GetOutput(), tmp_path / "a.vtp"))
    assert_allclose(np.sort(again.volumes), np.sort(mesh.volumes))


def test_pieces_are_joined_and_their_ghost_cells_left_out(tmp_path):
    texts = []
    for ghosts in ([0, 1], [1, 0]):
        grid = grid_of(SQUARE, [(TRIANGLE, [[0, 1, 2], [0, 2, 3]])])
        add_fields(grid.GetCellData(), vtkGhostType=np.array(ghosts, np.uint8), side=np.array([7, 8]))
        texts.append(save(grid, tmp_path / "a.vtu", DataMode=0).read_text())
    second = re.search(r"(?s)<Piece.*</Piece>", texts[1])[0]
    (path := tmp_path / "a.vtu").write_text(texts[0].replace("</Piece>", "</Piece>" + second))
    assert meshing.read(path).volumes.tolist() == [0.5, 0.5]
    np.testing.assert_equal(meshing.read_values(path, "cells"), {"side": [7, 8]})


def test_time_steps_that_vtk_passes_over_are_named(tmp_path):
    grid, writer = grid_of(SQUARE, [(QUAD, [range(4)])]), vtkXMLUnstructuredGridWriter()
    add_fields(grid.GetPointData(), heat=np.zeros(4))
    writer.SetInputData(grid)
    writer.SetFileName(str(path := tmp_path / "a.vtu"))
    writer.SetNumberOfTimeSteps(3)
    writer.Start()
    for step in range(3):
        (array := grid.GetPointData().GetArray("heat")).Fill(step + 5)
        array.Modified()
        writer.WriteNextTime(step / 4)
    writer.Stop()
    with pytest.warns(UserWarning, match="later time steps or namesakes of 'heat'"):
        assert meshing.read_values(path)["heat"].tolist() == [5] * 4


def test_other_fields_are_named(tmp_path):
    grid, texts, bits = grid_of(SQUARE, [(QUAD, [range(4)])]), vtkStringArray(), vtkBitArray()
    for array, name, values in ((texts, "label", "abcd"), (bits, "wet", [1, 0, 0, 1])):
        array.SetName(name)
        list(map(array.InsertNextValue, values))
        grid.GetPointData().AddArray(array)
    add_fields(grid.GetCellData(), stress=np.array([7.0]))
    with (
        pytest.warns(UserWarning, match="'label', which holds text"),
        pytest.warns(match="cell fields 'stress'"),
    ):
        assert meshing.read_values(save(grid, tmp_path / "a.vtu"))["wet"].tolist() == [1, 0, 0, 1]


def test_vtk_reads_our_fields_under_any_name(tmp_path):
    mesh, name, reader = meshes.figure_2(), 'höhe <"m"> & more', vtkXMLUnstructuredGridReader()
    meshing.write(mesh, tmp_path / "a.vtu", {name: mesh.points}, cell_values={"id": np.arange(mesh.n_cells)})
    reader.SetFileName(str(tmp_path / "a.vtu"))
    reader.Update()
    assert_array_equal(vtk_to_numpy(reader.GetOutput().GetPointData().GetArray(name)), mesh.points)
    assert_array_equal(
        vtk_to_numpy(reader.GetOutput().GetCellData().GetArray("id")), np.arange(mesh.n_cells), strict=True
    )


def read_blocks(tmp_path, points, blocks):
    return meshing.read(save(grid_of(points, blocks), tmp_path / "a.vtu"))


def test_blocks_are_joined_and_a_dented_quadrilateral_is_split_inside(tmp_path):
    points = np.vstack([SQUARE, [[2, 0, 0], [1.2, 0.3, 0], [0.5, -1, 0]]])[:, [0, 2, 1]] + [0, 7, 0]
    blocks = [(LINE, [[0, 1]]), (QUAD, [[0, 1, 2, 3], [4, 5, 2, 1]]), (TRIANGLE, [[0, 1, 6]])]
    mesh = read_blocks(tmp_path, points, blocks)
    assert (mesh.dim, mesh.n_cells) == (2, 5)
    assert_allclose(mesh.volumes.sum(), 1 + 0.25 + 0.5)


def test_hexahedra_wedges_and_pyramids_split_without_cracks(tmp_path):
    points = np.vstack(
        [SQUARE + np.array([0, 0, z]) for z in range(3)] + [[[0.5, 0.5, 3], [2, 0, 0], [2, 0, 1]]]
    )
    blocks = [
        (HEXAHEDRON, [range(8), range(4, 12)]),
        (PYRAMID, [range(8, 13)]),
        (WEDGE, [[1, 13, 2, 5, 14, 6]]),
    ]
    for seed in range(10):
        new = np.random.default_rng(seed).permutation(len(points))
        mesh = read_blocks(
            tmp_path, points[np.argsort(new)], [(kind, new[np.array(b)]) for kind, b in blocks]
        )
        assert_allclose(mesh.volumes.sum(), 2 + 1 / 3 + 0.5)
        assert_allclose(oracle.boundary_measure(mesh.points, mesh.simplices), 10 + 5**0.5 + 2**0.5)


def test_straightening_says_what_it_loses(tmp_path):
    points = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0.5, -0.25, 0], [0.5, 0.5, 0], [0, 0.5, 0]]
    with pytest.warns(UserWarning, match=r"area by -25\.0%"):  # a parabola adds 1/6 to 1/2
        read_blocks(tmp_path, points, [(22, [range(6)])])


def test_cells_that_cannot_be_used_are_named(tmp_path):
    with pytest.raises(ValueError, match=r"type '.*' \(41\)"):
        read_blocks(tmp_path, SQUARE + np.eye(4, 3, k=2), [(41, [range(4)])])
    with pytest.raises(ValueError, match="open surface in 3-D"):
        read_blocks(tmp_path, SQUARE + np.eye(4, 3, k=2), [(QUAD, [range(4)])])


def test_vtks_messages_are_raised_not_printed(tmp_path, capfd):
    window, path = vtkOutputWindow.GetInstance(), save(with_fields(meshes.figure_2())[0], tmp_path / "a.vtu")
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(ValueError, match=r"a\.vtu is cut short"):
        meshing.read(path)
    assert capfd.readouterr() == ("", "")
    assert vtkOutputWindow.GetInstance() is window


@pytest.mark.parametrize(
    ("cells", "values", "cause"),
    [
        ("1 4\n3 0 1 2", "1.5 2", "cut short"),
        ("1 4\n3000000 0 1 2", "1 2 3", "do not add up"),
        ("1 4\n-9 0 1 2", "1 2 3", "do not add up"),
        ("1 3\n3 0 1 2", "1 2 3", "do not add up"),
    ],
)
def test_legacy_faults_that_vtk_would_fill_with_zeros_or_crash_on(tmp_path, cells, values, cause):
    text = (
        "# vtk DataFile Version 3.0\n\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 3 float\n0 0 0 1 0 0 0 1 0\n"
        "CELLS {}\nCELL_TYPES 1\n5\nPOINT_DATA 3\nSCALARS a float\nLOOKUP_TABLE default\n{}"
    )
    (path := tmp_path / "a.vtk").write_text(text.format("1 4\n3 0 1 2", "1 2 3"))
    assert meshing.read_values(path)["a"].tolist() == [1, 2, 3]
    path.write_text(text.format(cells, values))
    with pytest.raises(ValueError, match=cause):
        meshing.read_values(path)
