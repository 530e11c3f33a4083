"""Quadratic and cubic simplices, as VTK and Gmsh themselves write and evaluate them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkFiltersSources import vtkCellTypeSource
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import lagtri
from lagtri import Basis, meshing
from lagtri.cli import app
from tests.support import meshes
from tests.support.vtk_files import add_fields, grid_of, save

each_element = pytest.mark.parametrize(("dim", "degree"), [(d, p) for d in (1, 2, 3) for p in (2, 3)])
pytestmark = pytest.mark.filterwarnings("error:.*cells")


def noisy(dim, degree):
    basis = Basis(meshes.with_holes(dim, n_nodes=9), degree)
    return basis, np.random.default_rng(0).normal(size=basis.n_nodes)


def assert_vtk_evaluates(grid, basis, values):
    theirs, local = (
        vtk_to_numpy(grid.GetPointData().GetArray("u")),
        [0.1, 0.2, 0.3][: basis.dim] + [0] * (3 - basis.dim),
    )
    for number in range(grid.GetNumberOfCells()):
        cell, x = grid.GetCell(number), [0.0] * 3
        nodes = [cell.GetPointId(k) for k in range(cell.GetNumberOfPoints())]
        cell.EvaluateLocation(reference(0), local, x, weights := [0.0] * len(nodes))
        assert_allclose(
            lagtri.interpolate(basis, values, x[: basis.dim], "raise"), theirs[nodes] @ weights, atol=1e-9
        )


def vtk_source(kind, degree):
    source = vtkCellTypeSource(
        cell_type=kind, cell_order=degree, blocks_dimensions=(2, 1, 1), output_precision=1
    )
    source.Update()
    grid = source.GetOutput()
    add_fields(grid.GetPointData(), u=np.sin(vtk_to_numpy(grid.GetPoints().GetData()) @ [91, 37, 53]))
    return grid


@pytest.mark.parametrize(
    ("kind", "degree"), [(21, 2), (22, 2), (24, 2), *((kind, p) for kind in (68, 69, 71) for p in (2, 3))]
)
def test_what_vtk_writes_is_read_as_vtk_evaluates_it(tmp_path, kind, degree):
    basis, fields = meshing.read_basis(save(grid := vtk_source(kind, degree), tmp_path / "a.vtu"))
    assert basis.degree == degree
    assert_vtk_evaluates(grid, basis, fields["u"])


@each_element
def test_vtk_evaluates_what_is_written(tmp_path, dim, degree):
    basis, values = noisy(dim, degree)
    meshing.write(basis, path := tmp_path / "a.vtu", {"u": values})
    (reader := vtkXMLUnstructuredGridReader(file_name=str(path))).Update()
    assert_vtk_evaluates(reader.GetOutput(), basis, values)


@each_element
def test_gmsh_both_ways(gmsh, tmp_path, dim, degree):
    basis, values = noisy(dim, degree)
    meshing.write(basis, path := tmp_path / "a.msh", {"u": values})
    gmsh.open(str(path))
    (kind,), (view,) = gmsh.model.mesh.getElementTypes(dim), gmsh.view.getTags()
    local = [0.1, 0.2, 0.3][:dim] + [0] * (3 - dim)
    jacobians, _, x = gmsh.model.mesh.getJacobians(kind, local)
    assert np.linalg.det(jacobians.reshape(-1, 3, 3)[:, :dim, :dim]).min() > 0
    tags, rows = gmsh.view.getHomogeneousModelData(view, 0)[1:3]
    nodes = gmsh.model.mesh.getElementsByType(kind)[1].reshape(basis.mesh.n_cells, -1)
    expected = (
        rows[np.searchsorted(tags, nodes)] @ gmsh.model.mesh.getBasisFunctions(kind, local, "Lagrange")[1]
    )
    x = x.reshape(-1, 3)[:, :dim]
    assert_allclose(lagtri.interpolate(basis, values, x, "raise"), expected, atol=1e-9)

    gmsh.view.write(view, str(path := tmp_path / "b.msh"))
    again, fields = meshing.read_basis(path)
    assert_allclose(lagtri.interpolate(again, fields["u"], x, "raise"), expected, atol=1e-9)
    if degree == 2:
        gmsh.write(str(path := tmp_path / "c.mesh"))
        assert meshing.read_basis(path)[0].degree == 2


@pytest.mark.parametrize("ending", ["vtu", "vtk", "msh", "npz"])
def test_a_round_trip_keeps_the_numbering_and_read_names_what_it_loses(tmp_path, ending):
    basis, values = noisy(3, 3)
    meshing.write(basis, path := tmp_path / f"a.{ending}", values)
    again, fields = meshing.read_basis(path)
    assert_array_equal(again.points, basis.points)
    assert_array_equal(fields["values"], values)
    with pytest.warns(UserWarning, match="use read_basis"):
        assert meshing.read(path).n_cells == basis.mesh.n_cells
    meshing.write(basis.mesh, path, values[:9])
    assert meshing.read_basis(path)[0].degree == 1


def test_the_command_keeps_the_degree_through_refinement(tmp_path):
    (basis, values), source, out = noisy(2, 3), tmp_path / "a.msh", tmp_path / "b.vtu"
    meshing.write(basis, source, values)
    assert (
        "degree 3"
        in CliRunner().invoke(app, ["mesh", str(source), "--refine", "1", "--out", str(out)]).output
    )
    (fine, fields), x = meshing.read_basis(out), basis.mesh.sample(99, seed=0)
    assert_allclose(
        lagtri.interpolate(fine, fields["values"], x), lagtri.interpolate(basis, values, x), atol=1e-9
    )


def test_what_cannot_be_kept_is_named(tmp_path):
    points = [
        [0, 0, 0],
        [1, 0, 0],
        [0, 1, 0],
        [0.5, -0.25, 0],
        [0.5, 0.5, 0],
        [0, 0.5, 0],
        [1, 1, 0],
        [1, 0.5, 0],
        [0.5, 1, 0],
        [0.5, 0.5, 0],
    ]
    with pytest.warns(UserWarning, match=r"1 of its 1 cells are curved.* 0\.25, .*area by -25\.0%"):
        meshing.read_basis(save(grid_of(points, [(22, [range(6)])]), tmp_path / "a.vtu"))
    add_fields(
        (grid := grid_of(points, [(22, [range(6), [1, 6, 2, 7, 8, 9]])])).GetPointData(), u=np.arange(10.0)
    )
    with pytest.raises(ValueError, match="'u' jumps between cells"):
        meshing.read_basis(save(grid, tmp_path / "a.vtu"))
    for kind, degree in ((76, 2), (69, 4), (28, 2)):  # Bézier, quartic, and quadrilateral
        with pytest.warns(UserWarning, match="only their corners are used"):
            assert meshing.read_basis(save(vtk_source(kind, degree), tmp_path / "a.vtu"))[0].degree == 1
    with pytest.raises(ValueError, match="linear cells only"):
        meshing.write(noisy(2, 2)[0], tmp_path / "a.stl")
