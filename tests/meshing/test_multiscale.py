import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lagtri
from lagtri.meshing import multiscale
from tests.support import meshes, oracle


def skewed(count, dim, seed=0):
    return 1 / np.random.default_rng(seed).uniform(2, 20, (count, dim))


def occupancy(points, cells, x):
    corners = np.concatenate([points[cells], np.ones((*cells.shape, 1))], axis=2)
    weights = np.einsum("qj,tjk->tqk", np.column_stack([x, np.ones(len(x))]), np.linalg.inv(corners))
    return np.bincount(weights.min(axis=2).argmax(axis=0), minlength=len(cells))


def assert_fills_its_box(mesh, x):
    """Conforming: a facet has two cells unless it lies in a side of the box."""
    facets, counts = oracle.facet_counts(mesh.simplices)
    on_side = (mesh.points[facets][:, :, None] == mesh.bounds).all(axis=1).any(axis=(1, 2))
    assert_array_equal(counts, np.where(on_side, 1, 2))
    assert_allclose(mesh.volumes.sum(), np.ptp(mesh.bounds, axis=0).prod())
    assert mesh.volumes.min() > 0
    assert ((mesh.bounds[0] <= x) & (x <= mesh.bounds[1])).all()


@pytest.mark.parametrize("rule", ["fullest", "ratio"])
@pytest.mark.parametrize("dim", meshes.DIMS)
def test_exact_size_conforming_and_covering(dim, rule):
    x = skewed(3000, dim)
    mesh = multiscale(x, 150, rule=rule)
    assert mesh.n_nodes == len(np.unique(mesh.simplices)) == 150
    assert_fills_its_box(mesh, x)


@given(
    dim=st.integers(1, 3),
    count=st.integers(1, 60),
    extra=st.integers(0, 80),
    levels=st.sampled_from([1, 2, 5, 10**6]),
    offset=st.sampled_from([0, -3.7, 1.7e9]),
    seed=st.integers(0, 1000),
)
def test_any_data_gives_a_valid_mesh(dim, count, extra, levels, offset, seed):
    x = offset + np.random.default_rng(seed).integers(levels, size=(count, dim)) * 0.1
    mesh = multiscale(x, 2**dim + extra)
    assert mesh.n_nodes == 2**dim + extra
    assert_fills_its_box(mesh, x)


@pytest.mark.parametrize("rule", ["fullest", "ratio"])
@pytest.mark.parametrize("dim", [2, 3])
def test_each_step_follows_its_rule(dim, rule):
    """Replays the history against a brute-force statement of the rule."""
    x = np.random.default_rng(0).random((2000, dim)) ** 2
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    history = multiscale(x, 40, rule=rule).history
    for n_nodes, split in zip(history.sizes, history.parents.tolist(), strict=False):
        points, cells = history.points, history.mesh_at(n_nodes).simplices
        counts = occupancy(points, cells, x)

        def rank(edge, points=points):
            return ((points[edge[0]] - points[edge[1]]) ** 2).sum(), edge

        edges = [list(itertools.combinations(sorted(cell), 2)) for cell in cells.tolist()]
        longest = [max(each, key=rank) for each in edges]
        star = {e: [c for c, each in enumerate(edges) if e in each] for e in longest}
        if rule == "fullest":
            allowed = set()
            for cell in np.flatnonzero(counts == counts.max()):
                edge = longest[cell]
                while (longer := max((longest[c] for c in star[edge]), key=rank)) != edge:
                    edge = longer
                allowed.add(edge)
        else:
            ratio = {
                e: sum(counts[c] for c in s if longest[c] == e) / max(counts[s].sum(), 1)
                for e, s in star.items()
            }
            allowed = {e for e in ratio if ratio[e] == max(ratio.values())}
        assert tuple(split) in allowed
        assert_allclose(points[n_nodes], points[split].mean(axis=0))


def test_cells_are_well_shaped_and_evenly_filled():
    x = skewed(5000, 2)
    mesh = multiscale(x * [1e6, 1e-3], 256)
    counts = occupancy(mesh.points / [1e6, 1e-3], mesh.simplices, x)
    assert counts.max() < 3 * counts.mean()
    assert (counts == 0).mean() < 0.03
    corners = (mesh.points / np.ptp(mesh.bounds, axis=0))[mesh.simplices]
    sides = np.sort(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2))
    assert_allclose(sides / sides[:, :1], np.tile([1, 1, 2**0.5], (mesh.n_cells, 1)))


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_the_papers_single_simplex_covers_the_data(dim):
    x = np.vstack([skewed(1000, dim), [[0.5] * dim]])
    mesh = multiscale(x, 60, rule="ratio", start="simplex")
    assert mesh.history.mesh_at(dim + 1).n_cells == 1
    assert_allclose(lagtri.interpolate(mesh, mesh.points, x, "raise"), x)


@pytest.mark.parametrize("rule", ["fullest", "ratio"])
def test_history_gives_the_mesh_of_each_size(rule):
    x = skewed(2000, 3)
    history = pickle.loads(pickle.dumps(multiscale(x, 200, rule=rule))).history
    for n_nodes in (8, 9, 77, 200):
        earlier, direct = history.mesh_at(n_nodes), multiscale(x, n_nodes, rule=rule)
        assert_array_equal(earlier.points, direct.points)
        assert_array_equal(earlier.simplices, direct.simplices)
    assert_array_equal(history.mesh_at(77).history.mesh_at(9).simplices, history.mesh_at(9).simplices)
    with pytest.raises(ValueError, match="8 to 200 nodes"):
        history.mesh_at(201)


def test_weights_count_like_repeats():
    x = skewed(500, 2)
    weights = np.random.default_rng(0).integers(1, 5, len(x))
    assert_array_equal(
        multiscale(x, 90, weights=weights).points, multiscale(x.repeat(weights, axis=0), 90).points
    )


def test_points_of_weight_zero_are_covered_but_draw_nothing():
    x = np.random.default_rng(0).random((4000, 2))
    mesh = multiscale(x, 200, weights=x[:, 0] < 0.25)
    assert_fills_its_box(mesh, x)
    assert (mesh.points[:, 0] < 0.3).mean() > 0.8


@pytest.mark.parametrize("jitter", [0, 1e-14])
def test_repeated_points_stop_drawing_refinement(jitter):
    rng = np.random.default_rng(0)
    x = np.vstack([rng.random((500, 2)), [0.3, 0.6] + jitter * rng.normal(size=(5000, 2))])
    mesh = multiscale(x, 200)
    assert (np.linalg.norm(mesh.points - [0.3, 0.6], axis=1) < 0.01).sum() < 10


@pytest.mark.parametrize(
    ("x", "options", "error", "cause"),
    [
        ([[0, 0], [1, np.inf]], {}, ValueError, "non-finite in row 1"),
        (np.ma.masked_equal([1, 2, -999], -999), {}, ValueError, "non-finite in row 2"),
        (np.eye(7), {}, ValueError, "7 dimensions"),
        (np.empty((0, 2)), {}, ValueError, "empty"),
        (np.eye(3), {"n_nodes": 7}, ValueError, "too few nodes.* 8 corners"),
        (np.eye(6), {"n_nodes": 10**6}, ValueError, "too many nodes"),
        (np.eye(2), {"n_nodes": 10.5}, TypeError, "integer"),
        (np.eye(2), {"weights": [1, -1]}, ValueError, "non-negative, but row 1"),
        (np.eye(2), {"weights": [1]}, ValueError, "one per point"),
        (np.eye(2), {"weights": [0, 0]}, ValueError, "all zero"),
        (np.eye(2), {"rule": "argmin"}, ValueError, "rule must be one of"),
        ([1e15, 1e15 + 100], {"n_nodes": 1000}, ValueError, "too narrow"),
    ],
)
def test_bad_input_is_named(x, options, error, cause):
    with pytest.raises(error, match=cause):
        multiscale(x, **{"n_nodes": 100} | options)
