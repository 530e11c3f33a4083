import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from shapely import Point, Polygon, affinity, box

import lagtri
from lagtri.meshing import from_polygon
from tests.support import oracle

SHAPES = {
    "holes": box(0, 0, 3, 2) - Point(1, 1).buffer(0.5) - box(2, 0.5, 2.02, 1.5),
    "islands": box(0, 0, 2, 2) - box(0.5, 0.5, 1.5, 1.5) | Point(1, 1).buffer(0.2) | box(3, 0, 4, 1),
    "pinched": Polygon(box(0, 0, 2, 2).exterior, [[(1, 0), (1.5, 1), (0.5, 1)]]) | box(2, 2, 3, 3),
    "utm": affinity.translate(affinity.rotate(box(0, 0, 20, 10).segmentize(1), 33), 5e5, 5e6),
    "slanted and split": affinity.rotate(box(0, 0, 2, 1).segmentize(0.1), 33),
    "tiny": affinity.scale(Point(0, 0).buffer(1), 1e-9, 1e-9),
}


def smallest_angles(mesh):
    corners = mesh.points[mesh.simplices]
    sides = np.sort(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2))
    return np.degrees(np.arcsin(2 * mesh.volumes / sides[:, 1] / sides[:, 2]))


def assert_covers_exactly(mesh, polygon):
    assert_allclose(mesh.volumes.sum(), polygon.area, rtol=1e-9)
    assert_allclose(oracle.boundary_measure(mesh.points, mesh.simplices), polygon.length, rtol=1e-9)
    x = np.random.default_rng(0).uniform(*mesh.bounds, (2000, 2))
    inside = lagtri.interpolate(mesh, np.ones(mesh.n_nodes), x, "zero") > 0
    assert_array_equal(inside, shapely.contains_xy(polygon, x))


@pytest.mark.parametrize("polygon", SHAPES.values(), ids=SHAPES)
def test_covers_exactly_with_good_shapes(polygon):
    mesh = from_polygon(polygon, 700)
    assert 700 <= mesh.n_nodes <= 770
    assert_covers_exactly(mesh, polygon)
    assert smallest_angles(mesh).min() >= 25


@pytest.mark.filterwarnings("ignore:near .* the polygon has a detail")
@given(seed=st.integers(0, 10**6), snap=st.sampled_from([0, 0.05]))
def test_unions_of_random_triangles(seed, snap):
    triangles = shapely.polygons(np.random.default_rng(seed).random((6, 3, 2)))
    polygon = shapely.union_all(triangles, grid_size=snap)
    assert_covers_exactly(from_polygon(polygon), polygon)


def test_thin_triangles_stay_near_sharp_corners():
    angle = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    star = Polygon(np.column_stack([np.cos(angle), np.sin(angle)]) * np.tile([1, 0.15], 7)[:, None])
    mesh = from_polygon(star, 2000)
    thin = mesh.points[mesh.simplices[smallest_angles(mesh) < 25]]
    assert mesh.n_nodes <= 2200
    assert np.linalg.norm(thin, axis=2).min() > 0.8


def test_parts_that_touch_or_overlap_are_joined():
    parts = shapely.MultiPolygon([box(0, 0, 1, 1), box(1, 0, 2, 1), box(1.5, 0.5, 3, 1)])
    assert_covers_exactly(from_polygon(parts, 100), shapely.union_all(parts.geoms))


def test_a_hairline_is_warned_of():
    with pytest.warns(UserWarning, match="as fine as the rounding"):
        from_polygon(Polygon([(0, 0), (1, 0), (1, 1 - 1e-15), (2, 2), (1 - 1e-15, 1), (0, 1)]))


def test_too_few_nodes_still_cover_and_warn():
    with pytest.warns(UserWarning, match="too few for good shapes on this polygon of 72 corners"):
        mesh = from_polygon(SHAPES["holes"], 10)
    assert_covers_exactly(mesh, SHAPES["holes"])


@pytest.mark.parametrize(
    ("polygon", "n_nodes", "error", "cause"),
    [
        ([(0, 0), (1, 0), (0, 1)], 50, TypeError, "shapely Polygon"),
        (Polygon([(0, 0), (1, 1), (1, 0), (0, 1)]), 50, ValueError, r"Self-intersection\[0.5 0.5\]"),
        (Polygon(), 50, ValueError, "empty"),
        (shapely.GeometryCollection([box(0, 0, 1, 1), Point(5, 5)]), 50, ValueError, "part 1 .* is a Point"),
        (box(0, 0, 1, 1), 10**9, ValueError, "n_nodes must be"),
    ],
)
def test_bad_input_is_named(polygon, n_nodes, error, cause):
    with pytest.raises(error, match=cause):
        from_polygon(polygon, n_nodes)


def test_a_polygon_that_geos_fails_on_is_turned(monkeypatch):
    triangulate, plate = shapely.constrained_delaunay_triangles, box(1, 1, 4, 3) - box(2, 1.5, 3, 2)

    def fussy(region):
        if region.bounds[0] > 0:
            raise shapely.errors.GEOSException("Unable to find a convex corner")
        return triangulate(region)

    monkeypatch.setattr(shapely, "constrained_delaunay_triangles", fussy)
    mesh = from_polygon(plate, 50)
    assert (mesh.bounds.ravel().tolist(), mesh.volumes.sum()) == ([1, 1, 4, 3], pytest.approx(5.5))
