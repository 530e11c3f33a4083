import itertools
import json
import re
import warnings

import meshio
import numpy as np
import pytest
import shapely
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from lagtri import meshing
from tests.support import meshes, oracle

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])


def read_blocks(tmp_path, points, blocks):
    meshio.write_points_cells(tmp_path / "a.vtu", points, blocks)
    return meshing.read(tmp_path / "a.vtu")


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


def test_values_reach_vtu_under_any_name(tmp_path):
    mesh = meshes.figure_2()
    fields = {'höhe <"m"> & more': np.arange(8.0), "velocity": mesh.points}
    meshing.write(mesh, tmp_path / "a.vtu", fields)
    saved = meshio.read(tmp_path / "a.vtu").point_data
    assert {name: array.tolist() for name, array in saved.items()} == {
        k: v.tolist() for k, v in fields.items()
    }
    np.testing.assert_equal(meshing.read_values(tmp_path / "a.vtu"), fields)


def test_values_colour_a_ply(tmp_path):
    meshing.write(meshes.figure_2(), tmp_path / "a.ply", np.arange(8))
    surface = trimesh.load_mesh(tmp_path / "a.ply", process=False)
    assert surface.vertices[:, 2].tolist() == list(range(8))
    assert len(np.unique(surface.visual.vertex_colors, axis=0)) == 8


@pytest.mark.parametrize(
    ("mesh", "name", "values", "cause"),
    [
        (meshes.figure_2, "a.msh", np.ones(8), "use .vtu"),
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


def test_blocks_are_joined_and_a_dented_quadrilateral_is_split_inside(tmp_path):
    points = np.vstack([SQUARE, [[2, 0, 0], [1.2, 0.3, 0], [0.5, -1, 0]]])[:, [0, 2, 1]] + [0, 7, 0]
    blocks = [("line", [[0, 1]]), ("quad", [[0, 1, 2, 3], [4, 5, 2, 1]]), ("triangle", [[0, 1, 6]])]
    mesh = read_blocks(tmp_path, points, blocks)
    assert (mesh.dim, mesh.n_cells) == (2, 5)
    assert_allclose(mesh.volumes.sum(), 1 + 0.25 + 0.5)


def test_hexahedra_wedges_and_pyramids_split_without_cracks(tmp_path):
    points = np.vstack(
        [SQUARE + np.array([0, 0, z]) for z in range(3)] + [[[0.5, 0.5, 3], [2, 0, 0], [2, 0, 1]]]
    )
    blocks = [
        ("hexahedron", [range(8), range(4, 12)]),
        ("pyramid", [range(8, 13)]),
        ("wedge", [[1, 13, 2, 5, 14, 6]]),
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
        read_blocks(tmp_path, points, [("triangle6", [range(6)])])


def test_cells_that_cannot_be_used_are_named(tmp_path):
    with pytest.raises(ValueError, match="type 'VTK_LAGRANGE_TRIANGLE'"):
        read_blocks(tmp_path, SQUARE, [("triangle", [[0, 1, 2]]), ("VTK_LAGRANGE_TRIANGLE", [[0, 2, 3]])])
    with pytest.raises(ValueError, match="open surface in 3-D"):
        read_blocks(tmp_path, SQUARE + np.eye(4, 3, k=2), [("quad", [range(4)])])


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
        meshio.write_points_cells(
            path, np.pad(mesh.points, ((0, 0), (0, 1))), {"triangle": mesh.simplices}, binary=False
        )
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


def test_cells_that_a_parser_would_pass_over_are_noticed(tmp_path):
    meshing.write(meshes.figure_2(), tmp_path / "a.vtu")
    pieces = re.sub(r"(?s)<Piece.*</Piece>", lambda piece: 2 * piece[0], (tmp_path / "a.vtu").read_text())
    for name, text, cause in (("a.vtu", pieces, "2 pieces"), ("a.msh", MSH.format(2), "2 of its 3 cells")):
        (tmp_path / name).write_text(text)
        with pytest.raises(ValueError, match=cause):
            meshing.read(tmp_path / name)


def test_a_solid_at_map_coordinates_keeps_its_three_axes(tmp_path):
    trimesh.creation.box([10, 2, 4]).apply_translation([512_000, 5_403_000, 100]).export(tmp_path / "a.obj")
    assert_allclose(meshing.read(tmp_path / "a.obj", n_nodes=200).volumes.sum(), 80)


def test_a_missing_file_and_a_pickle(tmp_path):
    with pytest.raises(FileNotFoundError):
        meshing.read(tmp_path / "a.msh")
    np.savez(tmp_path / "a.npz", points=np.array([print]), simplices=[0])
    with pytest.raises(ValueError, match="allow_pickle"):
        meshing.read(tmp_path / "a.npz")


def test_polygon_files(tmp_path):
    parts = [shapely.box(0, 0, 2, 2) - shapely.box(0.5, 0.5, 1, 1), shapely.box(2, 0, 3, 1)]
    features = [{"type": "Feature", "properties": {}, "geometry": part.__geo_interface__} for part in parts]
    features.append({"type": "Feature", "properties": {}, "geometry": None})
    texts = {
        "a.geojson": "\ufeff" + json.dumps({"type": "FeatureCollection", "features": features}),
        "a.WKT": "SRID=4326;" + shapely.force_3d(shapely.MultiPolygon(parts), 4).wkt.lower() + "\r\n",
        "lines.wkt": "\n\n".join(part.wkt for part in parts),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
        assert meshing.read_polygon(tmp_path / name).equals(shapely.union_all(parts))
        (tmp_path / name).write_text(text[:-9], encoding="utf-8")
        with pytest.raises(ValueError, match="cut short"):
            meshing.read_polygon(tmp_path / name)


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
            "# vtk DataFile Version 3.0\n\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 900 900 900\n",
            "too many cells",
        ),
        ("a.geojson", "{}", "read_polygon"),
    ],
)
def test_what_is_refused_before_parsing(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        meshing.read(tmp_path / name)


def test_lines_in_a_polygon_file(tmp_path):
    island, lake, path = shapely.box(0, 0, 3, 3), shapely.box(1, 1, 2, 2), tmp_path / "a.wkt"
    path.write_text(f"{island.boundary}\n{lake.boundary}")
    assert meshing.read_polygon(path).equals(island - lake)
    path.write_text(f"{island}\n{lake.boundary}\nPOINT (5 5)")
    with pytest.warns(UserWarning, match="left out 2 points and lines"):
        assert meshing.read_polygon(path).equals(island)
    path.write_text("LINESTRING (0 0, 1 0, 1 1)")
    with pytest.raises(ValueError, match="LineString, which has no area"):
        meshing.read_polygon(path)
