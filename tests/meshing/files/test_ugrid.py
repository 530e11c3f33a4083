import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lagtri import meshing

POINTS = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [2, 0.5], [0.5, 1.2], [1, 2], [0, 2]])
FACES = np.array([[0, 1, 2, 3, -1], [1, 4, 2, -1, -1], [3, 2, 6, 5, 7]])  # the last is dented
AREAS = 1, 0.5, 0.6


def write(path, *, kind="NETCDF4", start=0, fill=-1, turned=False, axes="x y"):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        for name, size in {"node": 8, "face": 3, "corner": 5, "edge": 2, "two": 2, "time": None}.items():
            file.createDimension(name, size)

        def add(name, dimensions, values, dtype="f8", fill=None, **attributes):
            (variable := file.createVariable(name, dtype, dimensions, fill_value=fill)).setncatts(attributes)
            variable[...] = values

        roles = {"node_coordinates": axes, "face_node_connectivity": "faces", "face_dimension": "face"}
        add("mesh", (), 0, "i4", cf_role="mesh_topology", edge_node_connectivity="edges", **roles)
        add("x", "node", POINTS[:, 0], standard_name="longitude")
        add("y", "node", POINTS[:, 1], standard_name="latitude")
        table = np.where(FACES < 0, fill, FACES + start)
        dimensions = ("face", "corner")[:: -1 if turned else 1]
        add("faces", dimensions, table.T if turned else table, "i4", fill, start_index=start)
        add("edges", ("edge", "two"), [[0, 1], [1, 2]], "i4")
        add("time", "time", [6, 12], units="hours since 2020-01-01")
        add("level", ("time", "node"), np.ma.masked_less([POINTS[:, 0], POINTS[:, 1]], 0.1), fill=-999)
        add("area", "face", AREAS)
        add("flux", "edge", [1, 2], location="edge")
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kind": "NETCDF3_CLASSIC"},
        {"start": 1, "fill": 0},
        {"fill": 999_999},
        {"turned": True},
        {"axes": "y x"},
    ],
    ids=str,
)
def test_every_layout_gives_the_same_mesh_and_fields(tmp_path, options):
    mesh = meshing.read(path := write(tmp_path / "bay.nc", **options))
    assert_array_equal(mesh.points, POINTS)
    areas = meshing.read_values(path, "cells")["area"]
    assert_allclose([mesh.volumes[areas == area].sum() for area in AREAS], AREAS)
    with pytest.warns(UserWarning, match="cell fields 'area'"), pytest.warns(match="'flux'"):
        np.testing.assert_equal(meshing.read_values(path), {"level": np.where(POINTS < 0.1, np.nan, POINTS)})
    np.testing.assert_equal(meshing.read_values(path, "steps"), {"level": [6, 12]})


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_cut_file_is_refused(tmp_path, kind):
    content = (path := write(tmp_path / "bay.nc", kind=kind)).read_bytes()
    for size in range(len(content) - 8, 0, -len(content) // 25):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=r"bay\.nc"):
            meshing.read(path)


def test_a_file_without_a_mesh(tmp_path):
    netCDF4.Dataset(tmp_path / "raster.nc", "w").close()
    with pytest.raises(ValueError, match="no UGRID mesh"):
        meshing.read(tmp_path / "raster.nc")


def test_faces_as_arrays_with_any_padding():
    repeated = np.where(FACES < 0, [[3], [2], [7]], FACES)
    for faces in (FACES, np.ma.masked_less(FACES, 0), np.where(FACES < 0, np.nan, FACES), repeated):
        mesh = meshing.from_faces(POINTS, faces)
        assert (mesh.n_cells, mesh.volumes.sum()) == (6, pytest.approx(sum(AREAS)))
    with pytest.raises(ValueError, match="face 1 has fewer than three corners"):
        meshing.from_faces(POINTS, [[0, 1, 2], [0, 1, -1]])


def test_the_public_file(shared_data):
    mesh = meshing.read(path := shared_data / "meshes/ADCIRC_BG_20190910_1t.nc")
    assert (mesh.n_nodes, mesh.n_cells) == (12_769, 23_860)
    with netCDF4.Dataset(path) as file:
        assert_array_equal(mesh.simplices + 1, file["element"][:])
        assert_array_equal(meshing.read_values(path)["ssh"].T, file["ssh"][:].filled(np.nan))
