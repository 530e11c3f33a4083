import itertools
import struct
import warnings

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from lagtri import meshing
from tests.support import meshes


@pytest.mark.parametrize(
    ("ending", "dim"), [*itertools.product(["vtu", "VTK", "msh", "mesh"], [1, 2, 3]), ("npz", 5)]
)
def test_volume_formats_round_trip(tmp_path, ending, dim):
    mesh = meshes.transformed(meshes.with_holes(dim), offset=5e6)
    meshing.write(mesh, tmp_path / f"a.{ending}")
    again = meshing.read(tmp_path / f"a.{ending}")
    assert_array_equal(again.points, mesh.points)
    assert_array_equal(np.sort(again.simplices), np.sort(mesh.simplices))


@pytest.mark.parametrize("ending", ["stl", "ply", "obj", "off", "glb"])
def test_surface_formats_round_trip(tmp_path, ending):
    path, mesh = tmp_path / f"a.{ending}", meshes.transformed(meshes.random_mesh(2), 1e-7)
    meshing.write(mesh, path)
    again = meshing.read(path)
    assert again.n_nodes == mesh.n_nodes
    assert_allclose(again.volumes, mesh.volumes, rtol=1e-3)
    meshing.write(meshing.grid(*[range(3)] * 3), path)
    assert_allclose(meshing.read(path, n_nodes=100).volumes.sum(), 8)


@pytest.mark.filterwarnings("ignore:.*also has the cell fields")
@pytest.mark.parametrize("ending", ["vtu", "vtk", "msh", "npz"])
def test_fields_round_trip(tmp_path, ending):
    mesh, path = meshes.figure_2(), tmp_path / f"a.{ending}"
    nodal = {"höhe <m> & 5% more": np.r_[np.nan, 1:8], "points": mesh.points}
    cellwise = {"material": np.arange(mesh.n_cells), "centre": mesh.points[mesh.simplices].mean(axis=1)}
    meshing.write(mesh, path, nodal, cell_values=cellwise)
    np.testing.assert_equal(meshing.read_values(path), nodal)
    np.testing.assert_equal(meshing.read_values(path, "cells"), cellwise)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_with_mixed_and_dented_faces_and_fields(tmp_path, encoding):
    header = (
        f"ply\nformat {encoding} 1.0\ncomment Léon\nelement vertex 6\nproperty double x\nproperty double y\n"
        "property float32 z\nproperty short depth\nelement face 2\nproperty uchar side\n"
        "property list uchar int vertex_indices\nproperty list ushort float uv\nend_header\n"
    )
    places = (0, 0), (1, 0), (1, 1), (0, 1), (0.5, 0.2), (2, 0)
    rows = [("ddfh", *place, 0, -k) for k, place in enumerate(places)]
    rows += [("BB5iHf", 7, 5, 3, 0, 1, 2, 4, 1, 0.5), ("BB3iH", 8, 3, 1, 5, 2, 0)]
    body = (
        " ".join(map(str, [*row, "\n"])).encode()
        if encoding == "ascii"
        else struct.pack("<>"["big" in encoding] + kinds, *row)
        for kinds, *row in rows
    )
    (path := tmp_path / "a.ply").write_bytes(header.encode("cp1252") + b"".join(body))
    mesh, sides = meshing.read(path), meshing.read_values(path, "cells")["side"]
    assert_allclose(np.bincount(sides, mesh.volumes)[7:], [0.6, 0.5])
    with pytest.warns(UserWarning, match="'uv', which holds lists"), pytest.warns(match="cell fields 'side'"):
        assert_array_equal(meshing.read_values(path)["depth"], -np.arange(6))


def test_values_on_a_closed_surface_do_not_pass_for_the_solids(tmp_path):
    meshing.write(cube := meshing.grid(*[[0, 1]] * 3), tmp_path / "a.ply", cube.points[:, 0])
    with pytest.warns(UserWarning, match="which `read` does not keep"):
        meshing.read_values(tmp_path / "a.ply")


def test_values_colour_a_ply(tmp_path):
    meshing.write(meshes.figure_2(), tmp_path / "a.ply", np.arange(8))
    surface = trimesh.load_mesh(tmp_path / "a.ply", process=False)
    assert surface.vertices[:, 2].tolist() == list(range(8))
    assert len(np.unique(surface.visual.vertex_colors, axis=0)) == 8


@pytest.mark.parametrize(
    ("mesh", "name", "values", "cause"),
    [
        (meshes.figure_2, "a.mesh", np.ones(8), "use .vtu"),
        (meshes.figure_2, "a.msh", {'"': np.ones(8)}, "use .vtu"),
        (meshes.figure_2, "a.vtu", np.ones(7), "one row per node"),
        (meshes.figure_2, "a.doc", None, "must end in"),
        (lambda: meshes.random_mesh(4), "a.vtu", None, "use .npz"),
        (lambda: meshes.transformed(meshes.figure_2(), offset=5e6), "a.stl", None, "float32"),
    ],
)
def test_a_write_that_would_lose_something_is_refused(tmp_path, mesh, name, values, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=cause):
        meshing.write(mesh(), tmp_path / name, values)
    assert (tmp_path / name).read_text() == "old"


@pytest.mark.parametrize(
    "name",
    [
        "a.vtu",
        "a.vtk",
        "a.msh",
        "a.mesh",
        "a.npz",
        "a.stl",
        "a.ply",
        "a.off",
        "a.glb",
        "text.ply",
        "text.stl",
    ],
)
def test_a_file_cut_short_is_a_value_error(tmp_path, name):
    path, mesh = tmp_path / name, meshes.random_mesh(2)
    if name.startswith("text"):
        options = {"file_type": "stl_ascii"} if name.endswith("stl") else {"encoding": "ascii"}
        meshing.to_trimesh(mesh).export(path, **options)
    else:
        meshing.write(mesh, path)
    content = path.read_bytes()
    for size in [*range(0, len(content) - 20, len(content) // 30), *[-5] * name.endswith(("off", "ply"))]:
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=name):
            meshing.read(path)


MEDIT = "MeshVersionFormatted 2\nDimension 2\nVertices\n3\n0 0 0\n1 0 0\n0 1 0\nTriangles\n1\n1 2 3 0\n"
FACET = "facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
CORNERS = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
MSH = (
    "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n1 0 0 0\n2 1 0 0\n3 1 1 0\n4 0 1 0\n$EndNodes\n"
    "$Elements\n{}\n1 2 2 1 1 1 2 3\n2 2 2 2 1 1 2 3\n3 2 2 1 1 1 3 4\n$EndElements\n"
)


@pytest.mark.parametrize(
    ("name", "text", "n_nodes", "area"),
    [
        ("a.obj", CORNERS + "usemtl a\n  f 1/1 2/1 3/1 # first\r\nusemtl b\nf\t1//1\t3//1 \\\n4//1", 4, 1),
        ("a.obj", CORNERS + "f -4 -3 -2 -1\nv 2 0 0\nf 2 -1 3\n", 5, 1.5),
        ("a.obj", CORNERS + "v .5 .2 0\nf 4 1 2 3 5\n", 5, 0.6),
        ("a.off", "OFF 5 1 0\n" + CORNERS.replace("v ", "") + ".5 .2 0\n5 3 0 1 2 4 255 0 0\n", 5, 0.6),
        ("a.msh", MSH.format(3), 4, 1),
        ("a.obj", "//v 5 5 0\n" + CORNERS + "f 1 2 3", 4, 0.5),
        ("a.stl", f"solid a\n{FACET}endsolid a\n\x1a", 3, 0.5),
        ("a.mesh", MEDIT + "Ridges\n1\n1\nEnd\n", 3, 0.5),
    ],
)
def test_text_as_tools_and_people_write_it(tmp_path, name, text, n_nodes, area):
    (tmp_path / name).write_text(text)
    mesh = meshing.read(tmp_path / name)
    assert (mesh.n_nodes, mesh.volumes.sum()) == (n_nodes, pytest.approx(area))


def test_cells_past_the_announced_count_are_noticed(tmp_path):
    (tmp_path / "a.msh").write_text(MSH.format(2))
    with pytest.raises(ValueError, match="more elements than it announces"):
        meshing.read(tmp_path / "a.msh")


def test_a_solid_at_map_coordinates_keeps_its_three_axes(tmp_path):
    trimesh.creation.box([10, 2, 4]).apply_translation([512_000, 5_403_000, 100]).export(tmp_path / "a.obj")
    assert_allclose(meshing.read(tmp_path / "a.obj", n_nodes=200).volumes.sum(), 80)


def test_a_missing_file_and_a_pickle(tmp_path):
    with pytest.raises(FileNotFoundError):
        meshing.read(tmp_path / "a.msh")
    np.savez(tmp_path / "a.npz", points=np.array([print]), simplices=[0])
    with pytest.raises(ValueError, match="allow_pickle"):
        meshing.read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("name", "volume"),
    {
        "insulated.msh": 27.8543639818,
        "cylinder_stokes.msh": 48.4504709374,
        "oriented_squares.msh": 1,
        "mixedtriquad.msh": 0.386444076504,
        "troublesome_mesh.vtk": 2.64,
        "cuubat.msh": 2,
        "quadratic_sphere_tet.msh": 0.505397058897,
        "plane.ply": 4,
        "opengeosys_square.vtu": 1,
        "quad_append_b64_compress.vtu": 9,
        "two_objects_mixed_case_names.stl": 2,
    }.items(),
)
def test_public_files(shared_data, name, volume):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        mesh = meshing.read(shared_data / "meshes" / name)
    assert_allclose(mesh.volumes.sum(), volume, rtol=1e-9)
    assert any("-3.5%" in str(warning.message) for warning in said) == name.startswith("quadratic")
    nodes = mesh.points[np.unique(mesh.simplices)]
    assert meshing.occupancy(mesh, nodes).sum() == len(nodes)


def test_the_public_mixed_quadratic_cells(shared_data):
    with pytest.warns(UserWarning, match="hexahedron27, tetra10, wedge18"):
        mesh = meshing.read(shared_data / "meshes/fichera-mixed-p2.vtk")
    assert mesh.volumes.sum() == pytest.approx(7, rel=0.03)  # seven unit cubes, with their nodes shaken


def test_the_public_open_surface(shared_data):
    with pytest.raises(ValueError, match="open surface in 3-D"):
        meshing.read(shared_data / "meshes/wallhole.obj")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.mesh", MEDIT, "close with End"),
        ("a.msh", MSH.format(3)[:-14], "close with .EndElements"),
        ("a.stl", f"solid a\n{FACET}endsolid a\nsolid b\nfacet nor", "close with endsolid"),
        (
            "a.vtk",
            "# vtk DataFile Version 3.0\n\nASCII\nDATASET STRUCTURED_POINTS\n"
            "DIMENSIONS 900 900 900\nSPACING 1 1 1\nORIGIN 0 0 0\n",
            "too many cells",
        ),
        ("a.geojson", "{}", "read_polygon"),
    ],
)
def test_what_is_refused_with_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        meshing.read(tmp_path / name)
