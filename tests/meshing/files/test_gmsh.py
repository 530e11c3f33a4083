"""Gmsh writes the files, and says what they hold."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lagtri import meshing
from lagtri.meshing.files.gmsh.elements import TYPES
from tests.support import meshes, oracle

FORMATS = [(1, 0), (4.0, 0), *itertools.product([2.2, 3, 4.1, 4.2], [0, 1])]
pytestmark = pytest.mark.filterwarnings("ignore:.*also has the cell fields")


def choose(gmsh, **options):
    for name, value in options.items():
        gmsh.option.setNumber(f"Mesh.{name}", value)


def plate(gmsh):
    """3 by 1: triangles, and beside them quadrilaterals."""
    gmsh.model.occ.addRectangle(0, 0, 0, 2, 1)
    gmsh.model.occ.addRectangle(2, 0, 0, 1, 1)
    gmsh.model.occ.removeAllDuplicates()
    gmsh.model.occ.synchronize()
    gmsh.model.mesh.setRecombine(2, 2)
    choose(gmsh, MeshSizeMax=0.4)
    gmsh.model.mesh.generate(2)


def add_view(gmsh, name, kind, tags, *steps):
    view = gmsh.view.add(name)
    for step, values in enumerate(steps):
        width = values.size // len(tags)
        gmsh.view.addHomogeneousModelData(view, step, "", kind, tags, values.ravel(), step / 2, width)
    return view


@pytest.mark.parametrize(("version", "binary"), FORMATS)
@pytest.mark.parametrize(
    "kind", ["plain", "shuffled", "sparse", "partitioned", "parametric", "groups", "all"]
)
def test_values_land_on_their_nodes_and_cells(gmsh, tmp_path, version, binary, kind):
    kind = "plain" if (version, kind) == (1, "parametric") else kind  # version 1 has no parameters
    plate(gmsh)
    model, rng = gmsh.model.mesh, np.random.default_rng(0)
    tags, cell_tags = model.getNodes()[0], np.concatenate(model.getElements()[1])
    if kind in ("shuffled", "sparse"):
        spread = 1 if kind == "shuffled" else 100_003
        model.renumberNodes(tags, rng.permutation(tags) * spread)
        model.renumberElements(cell_tags, rng.permutation(cell_tags) * spread)
    elif kind == "partitioned":
        choose(gmsh, PartitionCreateGhostCells=1)
        model.partition(3)
    elif kind in ("groups", "all"):
        gmsh.model.addPhysicalGroup(2, [1], name="steel")
        # Gmsh cannot write an old version's values on cells outside all groups.
        gmsh.model.addPhysicalGroup(2, [1, 2] if kind == "groups" or version < 3 else [1], name="hot")
    choose(
        gmsh,
        MshFileVersion=version,
        Binary=binary,
        SaveParametric=kind == "parametric",
        SaveAll=kind == "all",
    )
    gmsh.write(str(path := tmp_path / "a.msh"))
    mesh = meshing.read(path)
    assert_allclose(mesh.volumes.sum(), 3)
    assert_allclose(oracle.boundary_measure(mesh.points, mesh.simplices), 8)

    tags, places = model.getNodes()[:2]
    places = places.reshape(-1, 3)
    cell_tags = np.concatenate(model.getElements(2)[1])
    lows = np.array(
        [min(model.getNode(node)[0][0] for node in model.getElement(tag)[1]) for tag in cell_tags]
    )
    views = [
        add_view(gmsh, "heat", "NodeData", tags, *(places @ [10, step, 0] for step in range(3))),
        add_view(gmsh, "flow", "NodeData", tags, places),
        add_view(gmsh, "is right", "ElementData", cell_tags, 1.0 * (lows > 1.999)),
    ]
    for number, view in enumerate(views):
        gmsh.view.write(view, str(path), append=number > 0)
    mesh, nodal = meshing.read(path), meshing.read_values(path)
    assert_allclose(nodal["heat"], mesh.points @ [[10, 10, 10], [0, 1, 2]], atol=1e-13)
    assert_allclose(nodal["flow"][:, :2], mesh.points, atol=1e-13)
    assert meshing.read_values(path, "steps")["heat"].tolist() == [0, 0.5, 1]
    is_right = mesh.points[mesh.simplices, 0].mean(axis=1) > 2
    assert_array_equal(meshing.read_values(path, "cells")["is right"], is_right)


def test_the_table_of_types_is_gmshs(gmsh):
    names = {"Point": "vertex", "Trihedron": "vertex", "Prism": "wedge"}
    for number, (shape, size) in TYPES.items():
        name, _, _, nodes, *_ = gmsh.model.mesh.getElementProperties(number)
        assert (names.get(name.split()[0], name.lower())[: len(shape)], nodes) == (shape, size)


@pytest.mark.filterwarnings("ignore:the cells of higher order")
@pytest.mark.parametrize(
    ("ending", "order", "incomplete"),
    [("msh", 1, 0), ("msh", 2, 0), ("msh", 2, 1), ("msh", 3, 0), ("vtk", 1, 0), ("vtk", 2, 1)],
)
def test_hexahedra_wedges_pyramids_and_tetrahedra_of_any_order(gmsh, tmp_path, ending, order, incomplete):
    plate(gmsh)
    layer = gmsh.model.occ.extrude([(2, 1), (2, 2)], 0, 0, 1, [2], recombine=True)
    tops = [layer[k - 1] for k, entity in enumerate(layer) if entity[0] == 3]
    gmsh.model.occ.extrude(tops, 0, 0, 1)
    gmsh.model.occ.synchronize()
    choose(gmsh, ElementOrder=order, SecondOrderIncomplete=incomplete)
    gmsh.model.mesh.generate(3)
    assert len(gmsh.model.mesh.getElementTypes(3)) == 4
    gmsh.write(str(path := tmp_path / f"a.{ending}"))
    mesh = meshing.read(path)
    assert_allclose(mesh.volumes.sum(), 6)
    assert_allclose(oracle.boundary_measure(mesh.points, mesh.simplices), 22)


@pytest.mark.filterwarnings("ignore:the cells of higher order")
@pytest.mark.parametrize("order", [1, 2])
def test_medit_files_keep_their_references(gmsh, tmp_path, order):
    plate(gmsh)
    gmsh.model.mesh.setOrder(order)
    gmsh.write(str(path := tmp_path / "a.mesh"))
    references = meshing.read_values(path, "cells")["reference"]
    assert_allclose(np.bincount(references, meshing.read(path).volumes), [0, 2, 1])


def test_a_partial_view_a_twin_and_one_by_corners(gmsh, tmp_path):
    plate(gmsh)
    tags, triangles = gmsh.model.mesh.getNodes()[0], gmsh.model.mesh.getElementsByType(2)[0]
    views = [
        add_view(gmsh, "T", "NodeData", tags[:5], np.ones(5)),
        add_view(gmsh, "T", "NodeData", tags, np.full(len(tags), 2.0)),
        gmsh.view.add("jump"),
    ]
    gmsh.view.addModelData(views[2], 0, "", "ElementNodeData", triangles, np.ones((len(triangles), 3)))
    for view in views:
        gmsh.view.write(view, str(tmp_path / "a.msh"), append=view != views[0])
    with pytest.warns(UserWarning, match="'jump', which has a value for each corner"):
        found = meshing.read_values(tmp_path / "a.msh")
    assert (np.nansum(found["T"]), np.isnan(found["T"]).sum(), set(found["T (2)"])) == (5, len(tags) - 5, {2})


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("ending", ["msh", "mesh", "vtk"])
def test_gmsh_reads_what_we_write(gmsh, tmp_path, dim, ending):
    mesh, path = meshes.with_holes(dim), tmp_path / f"a.{ending}"
    fields = (
        {"values": {"place": mesh.points}, "cell_values": {"size": mesh.volumes}} if ending == "msh" else {}
    )
    meshing.write(mesh, path, **fields)
    gmsh.open(str(path))
    (cell_tags,) = gmsh.model.mesh.getElements(dim)[1]
    assert_allclose(gmsh.model.mesh.getElementQualities(cell_tags, "volume"), mesh.volumes)
    for view, expected in zip(gmsh.view.getTags(), [mesh.points, mesh.volumes][: len(fields)], strict=True):
        _, tags, values, *_ = gmsh.view.getHomogeneousModelData(view, 0)
        assert_array_equal(values, expected[tags - 1].ravel())


@pytest.mark.parametrize(("version", "binary"), FORMATS)
def test_a_file_that_is_cut_or_has_lost_a_piece_is_refused(gmsh, tmp_path, version, binary):
    plate(gmsh)
    choose(gmsh, MshFileVersion=version, Binary=binary)
    gmsh.write(str(path := tmp_path / "a.msh"))
    content = path.read_bytes()
    for at in range(len(content) // 4, len(content) - 200, len(content) // 23):
        for damaged in (content[:at], content[:at] + content[at + 101 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"a\.msh"):
                meshing.read(path)


def test_polytopes_are_not_passed_over(gmsh, tmp_path):
    surface, model = gmsh.model.addDiscreteEntity(2), gmsh.model.mesh
    model.addNodes(2, surface, range(1, 6), [0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 2, 0, 0])
    model.addElementsByType(surface, 2, [1], [2, 5, 3])
    model.addPolygons(surface, [2], [1, 2, 3, 4], [4])
    gmsh.write(str(tmp_path / "a.msh"))
    with pytest.raises(ValueError, match="polytope elements"):
        meshing.read(tmp_path / "a.msh")
