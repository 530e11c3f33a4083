"""The normal equations, the penalties and the solvers, against dense forms."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import eye_array

from lagtri import meshing
from lagtri.regression import normal, solver
from lagtri.regression.penalty import BY_ORDER, geometry_of
from lagtri.regression.samples import Samples
from tests.support import meshes, oracle


@given(dim=st.integers(1, 3), seed=st.integers(0, 1000))
def test_sums_over_the_rows_equal_dense_products(dim, seed):
    mesh, rng = meshes.random_mesh(dim, seed), np.random.default_rng(seed)
    x, y, weights = meshes.points_around(mesh, 200, seed), rng.normal(size=(200, 2)), rng.random(200)
    basis, values = oracle.equation_5(mesh.points, mesh.simplices, x), rng.normal(size=(mesh.n_nodes, 2))
    equations = normal.normal_equations(mesh, Samples(x, y, weights))
    assert_allclose(equations.gram.toarray(), basis.T * weights @ basis, atol=1e-9)
    assert_allclose(equations.moments, basis.T * weights @ y, atol=1e-9)

    squares, gains, _ = normal.residual_sums(mesh, Samples(x, y, weights), values)
    residuals, hats = y - basis @ values, 2 * basis[:, mesh.edges].min(axis=2)
    assert_allclose(squares, basis.T * weights @ (residuals**2).mean(axis=1), atol=1e-9)
    assert_allclose(
        gains * (weights @ hats**2), ((hats.T * weights @ residuals) ** 2).mean(axis=1), atol=1e-9
    )


@pytest.mark.parametrize(("dim", "order"), list(itertools.product([1, 2, 3], BY_ORDER)))
def test_a_penalty_spares_the_polynomials_below_its_order(dim, order):
    mesh = meshing.multiscale(np.random.default_rng(0).random((2000, dim)) ** 1.5, 30 * dim**2)
    rows = BY_ORDER[order](geometry_of(mesh, np.ones(dim))).rows
    direction = mesh.points @ np.linspace(1, 2, dim)
    costs = [((rows @ (direction + 1) ** degree) ** 2).sum() for degree in range(order + 1)]
    assert max(costs[:-1]) < 1e-7 * costs[-1]


@pytest.mark.parametrize("order", BY_ORDER)
def test_a_penalty_does_not_depend_on_the_mesh_size(order):
    costs = []
    for side in (30, 60):
        mesh = meshing.grid(*[np.linspace(0, 1, side)] * 2)
        rows = BY_ORDER[order](geometry_of(mesh, np.ones(2))).rows
        costs.append(((rows @ np.sin(3 * mesh.points).prod(axis=1)) ** 2).sum())
    assert costs[0] == pytest.approx(costs[1], rel=0.15)


@pytest.mark.parametrize("banded_nodes", [0, 1000])
def test_both_solvers_solve_and_draw(banded_nodes, monkeypatch):
    monkeypatch.setattr(solver, "_BANDED_NODES_2D", banded_nodes)
    mesh = meshes.clustered(2)
    rows = BY_ORDER[1](geometry_of(mesh, np.ones(2))).rows
    system = (rows.T @ rows + 0.01 * eye_array(mesh.n_nodes)).tocsr()
    inverse = np.linalg.inv(system.toarray())
    assert_allclose(solver.factorise(system, 2).solve(np.eye(mesh.n_nodes)), inverse, atol=1e-9)
    assert_allclose(solver.spread(system, 2), np.sqrt(inverse.diagonal()), rtol=0.05)
