import pickle

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from trimesh import creation

import lagtri
from lagtri import meshing
from tests.support import meshes


def hollow_cube():
    cavity = creation.box([1, 1, 1])
    cavity.invert()
    return creation.box([2, 2, 2]) + cavity


SOLIDS = {
    "hollow": hollow_cube,
    "tube": lambda: creation.annulus(0.6, 1, 3),
    "torus": lambda: creation.torus(1, 0.3),
    "thin slanted plate": lambda: creation.box([5, 5, 0.02], trimesh.transformations.euler_matrix(1, 2, 3)),
    "far away": lambda: creation.icosphere(2).apply_translation([5e5, 5e6, 0]),
}


@pytest.mark.parametrize("make", SOLIDS.values(), ids=SOLIDS)
def test_volume_is_within_half_a_percent_and_stated(make):
    surface = make()
    mesh = pickle.loads(pickle.dumps(meshing.from_solid(surface)))
    volume = surface.apply_translation(-surface.centroid).volume
    assert_allclose(mesh.volumes.sum() / volume - 1, mesh.volume_error, atol=1e-9)
    assert abs(mesh.volume_error) < 0.005
    assert 1000 < mesh.n_nodes < 4000


def test_a_cavity_stays_open():
    mesh = meshing.from_solid(hollow_cube(), 1000)
    x = np.random.default_rng(0).uniform(-1.2, 1.2, (3000, 3))
    inside = lagtri.interpolate(mesh, np.ones(mesh.n_nodes), x, "zero") > 0
    assert_array_equal(inside, abs(np.abs(x).max(axis=1) - 0.75) < 0.25)


def test_a_narrow_gap_is_kept_open_or_warned_of():
    pair = creation.box() + creation.box().apply_translation([1.003, 0, 0])
    with pytest.warns(UserWarning, match="walls or gaps finer"):
        meshing.from_solid(pair, 2000)


def test_a_large_volume_error_warns():
    with pytest.warns(UserWarning, match="volume is off by -"):
        meshing.from_solid(creation.box() + creation.box().apply_translation([0.3, 0.2, 0.1]), 500)


def test_bad_surfaces_are_named():
    cube = creation.box()
    with pytest.raises(ValueError, match="open surface in 3-D"):
        meshing.from_solid(trimesh.Trimesh(cube.vertices, cube.faces[1:]))
    with pytest.raises(ValueError, match="face the same way"):
        meshing.from_solid(trimesh.Trimesh(cube.vertices, [cube.faces[0, ::-1], *cube.faces[1:]]))


def test_the_surface_of_a_3d_mesh_is_closed_and_faces_out():
    mesh = meshes.random_mesh(3)
    surface = meshing.to_trimesh(mesh)
    assert surface.is_watertight
    assert_allclose(surface.volume, mesh.volumes.sum())


def test_values_lift_and_colour_a_2d_mesh():
    mesh = lagtri.Mesh([[0, 0], [1, 0], [0, 1], [1, 1]], [[0, 1, 2], [3, 1, 2]])
    surface = meshing.to_trimesh(mesh, [1, 2, 3, np.nan], height=2, cmap="gray")
    assert surface.vertices[:, 2].tolist() == [2, 4, 6, 0]
    assert surface.visual.vertex_colors[:, 0].tolist() == [0, 128, 255, 128]
    assert (surface.face_normals[:, 2] > 0).all()
