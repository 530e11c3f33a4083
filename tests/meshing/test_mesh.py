import copy
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import ConvexHull, Delaunay

from lagtri import Mesh
from lagtri.meshing import delaunay
from tests.support import meshes, oracle

SQUARE = [[0, 0], [1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize("dim", range(2, 7))
def test_volumes_and_neighbors_match_qhull(dim):
    rng = np.random.default_rng(dim)
    qhull = Delaunay(rng.random((25, dim)))
    order = rng.permuted(np.tile(np.arange(dim + 1), (qhull.nsimplex, 1)), axis=1)
    mesh = Mesh(qhull.points, np.take_along_axis(qhull.simplices, order, axis=1))
    corners = mesh.points[mesh.simplices]
    assert_allclose(mesh.volumes, abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) / math.factorial(dim))
    assert_allclose(mesh.volumes.sum(), ConvexHull(mesh.points).volume)
    assert_array_equal(mesh.neighbors, np.take_along_axis(qhull.neighbors, order, axis=1))


def test_edges_and_bounds():
    mesh = meshes.with_holes(2)
    assert_array_equal(mesh.edges, oracle.facet_counts(mesh.simplices)[0])
    assert_array_equal(Mesh([3, 9, 1, 2], [[2, 3], [0, 3]]).bounds, [[1], [3]])


def test_is_immutable_and_keeps_its_own_copy():
    points, simplices = np.array(SQUARE, float), np.array([[0, 1, 2], [3, 1, 2]])
    mesh = Mesh(points, simplices)
    points[0] = simplices[0] = 7
    for each in (mesh, pickle.loads(pickle.dumps(mesh)), copy.deepcopy(mesh)):
        assert each.points.tolist() == SQUARE
        assert each.simplices.tolist() == [[0, 1, 2], [3, 1, 2]]
        for array in (each.points, each.simplices, each.volumes):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1
        with pytest.raises(AttributeError, match="immutable"):
            each.points = points


def test_takes_tensors():
    mesh = Mesh(torch.tensor(SQUARE, dtype=torch.float32), torch.tensor([[0, 1, 2]]))
    assert mesh.points.dtype == np.float64
    assert mesh.volumes.tolist() == [0.5]


LINE = np.linspace(0, 1, 4)[:, None] * [0.3, 0.7]


@pytest.mark.parametrize(
    ("points", "simplices", "error", "cause"),
    [
        ([[0, 0], [1, 0], [0, np.nan]], [[0, 1, 2]], ValueError, "non-finite in node 2"),
        ([[0, 0], [1e200, 0], [0, 1]], [[0, 1, 2]], ValueError, "beyond 1e.100 in node 1"),
        (np.eye(8, 7), [range(8)], ValueError, "7 dimensions"),
        (np.zeros((2, 2, 2)), [[0, 1, 2]], ValueError, r"shape \[n, d\]"),
        (SQUARE[:2], [[0, 1, 1]], ValueError, "too few nodes"),
        ([["a", "b"]], [[0, 1, 2]], TypeError, "real numbers"),
        (np.array(SQUARE) * 1j, [[0, 1, 2]], TypeError, "complex"),
        (SQUARE, [[0, 1, 2, 3]], ValueError, r"shape \[t, 3\]"),
        (SQUARE, [[0, 1, 2.5]], TypeError, "integers"),
        (SQUARE, [[0, 1, 2], [1, 2, -1]], ValueError, "out of range: cell 1"),
        (SQUARE, [[1, 2, 3], [2, 3, 4]], ValueError, "1-based"),
        (SQUARE, [[0, 1, 2], [0, 1, 3]], ValueError, "overlapping cells: cell 0 .* cell 1"),
        (SQUARE, [[0, 1, 2], [2, 1, 0]], ValueError, "overlapping"),
        ([0, 2, 1], [[0, 1], [1, 2]], ValueError, "overlapping"),
        (LINE, [[0, 1, 2], [1, 2, 3]], ValueError, "span 1 of 2"),
        (LINE + 4e6, [[0, 1, 2], [1, 2, 3]], ValueError, "span 1 of 2"),
        (LINE.astype(np.float32), [[0, 1, 2], [1, 2, 3]], ValueError, "span 1 of 2"),
        (SQUARE, [[0, 1, 1], [2, 2, 3]], ValueError, "every cell is flat"),
    ],
)
def test_bad_input_is_named(points, simplices, error, cause):
    with pytest.raises(error, match=cause):
        Mesh(points, simplices)


def test_the_shared_cases_are_refused_with_their_cause(shared_data):
    causes = {
        "collinear": "span 1 of 2",
        "folded": "overlapping",
        "nan_node": "non-finite in node 5",
        "one_based": "1-based",
    }
    for name, cause in causes.items():
        case = np.load(shared_data / f"cases/refuse_{name}_2d.npz")
        with pytest.raises(ValueError, match=cause):
            Mesh(case["points"], case["simplices"]) if "simplices" in case else delaunay(case["points"])


@pytest.mark.parametrize(
    ("use", "absent"),
    [
        ("lagtri.griddata", "torch shapely trimesh meshio"),
        ("lagtri.LagRegressor", "torch matplotlib"),
        ("lagtri.LagEncoder", "sklearn pandas matplotlib typer safetensors shapely trimesh meshio"),
        ("import lagtri.cli", "numpy"),
    ],
)
def test_imports_only_what_the_job_needs(use, absent):
    code = f"import sys, lagtri; {use}; print(*sys.modules)"
    assert not set(absent.split()) & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
