import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import Delaunay

from lagtri import Mesh, meshing


@pytest.mark.parametrize("dim", range(1, 7))
def test_a_regular_cell_has_quality_one(dim):
    corners = np.linalg.svd(np.eye(dim + 1) - 1 / (dim + 1)).U[:, :dim]
    assert_allclose(meshing.quality(Mesh(7 * corners, [range(dim + 1)])), 1)


def test_quality_of_half_a_square_and_of_flat_cells():
    mesh = Mesh([[0, 0], [1, 0], [0, 1], [2, 0]], [[0, 1, 2], [0, 1, 3], [2, 2, 2]])
    assert_allclose(meshing.quality(mesh), [3**0.5 / 2, 0, 0])


def test_occupancy_equals_scipy():
    rng = np.random.default_rng(0)
    qhull, x = Delaunay(rng.random((50, 3))), rng.random((2000, 3))
    mesh, cells = Mesh(qhull.points, qhull.simplices), qhull.find_simplex(x)
    assert_array_equal(meshing.occupancy(mesh, x), np.bincount(cells[cells >= 0], minlength=mesh.n_cells))
    assert meshing.summary(mesh, x)["points outside"] == (cells < 0).sum()
    assert meshing.occupancy(mesh, mesh.points).sum() == 50
