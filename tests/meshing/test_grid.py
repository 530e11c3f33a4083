import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lagtri.meshing import grid
from tests.support import oracle


@pytest.mark.parametrize("dim", range(1, 7))
def test_fills_the_box_with_conforming_cells(dim):
    axes = [[0, 0.5, 2], [3, 2, 1], *[[0, 2]] * 4][:dim]
    mesh = grid(*axes)
    assert_array_equal(mesh.points[:, 0].reshape(list(map(len, axes))), np.meshgrid(*axes, indexing="ij")[0])
    assert mesh.n_cells == math.factorial(dim) * min(2**dim, 4)
    assert_allclose(mesh.volumes.sum(), 2**dim)
    assert_allclose(oracle.boundary_measure(mesh.points, mesh.simplices), dim * 2**dim)


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        ([], "1 to 6"),
        ([[0, 1], [0, 1, 1]], "axis 1 must rise or fall strictly, but does not at position 2"),
        ([[0]], "at least 2"),
        ([np.eye(2)], "one row"),
        ([range(100)] * 6, "too many cells"),
    ],
)
def test_bad_input_is_named(axes, cause):
    with pytest.raises(ValueError, match=cause):
        grid(*axes)
