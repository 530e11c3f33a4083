import json

import numpy as np
import pytest
import shapely

from lagtri import meshing

SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4], [0, 0]]


def read(tmp_path, *rings):
    (tmp_path / "a.json").write_text(json.dumps({"type": "MultiPolygon", "coordinates": [rings]}))
    return meshing.read_polygon(tmp_path / "a.json")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("rings", "area"),
    [
        pytest.param([[[0, 0], [4, 0], [4, 4], [2, 4], [3, 2], [1, 2], [2, 4], [0, 4]]], 14, id="lagoon"),
        pytest.param([[[0, 0], [4, 0], [9, 0], [4, 0], [4, 4], [0, 4]]], 16, id="spike"),
        pytest.param([[[0, 0], [1, 0], [1, 1], [2, 1], [2, 2], [1, 2], [1, 1], [0, 1]]], 2, id="hourglass"),
        pytest.param([SQUARE, [[0, 1], [1, 1], [1, 2], [0, 2]]], 15, id="hole along the shore"),
        pytest.param([SQUARE, [[0, 2], [2, 1], [4, 2], [2, 3]]], 12, id="hole that parts it"),
        pytest.param([SQUARE, [[1, 1], [1, 1]], [[1, 1], [2, 2], [1, 1]]], 16, id="shrunken holes"),
        pytest.param([[[0, 0, 5], [4, 0], [4, 4, 1, 99], [0, 4], [0, 0, 6]]], 16, id="some heights"),
    ],
)
def test_an_outline_whose_area_is_not_in_doubt_is_repaired(tmp_path, rings, area):
    for turn in (1, -1):
        region = read(tmp_path, *(ring[::turn] for ring in rings))
        assert region.is_valid
        assert meshing.from_polygon(region).volumes.sum() == pytest.approx(area)


def test_a_small_loop_is_repaired_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match=r"Self-intersection\[4 4\]"):
        region = read(tmp_path, [[0, 0], [4, 0], [4, 4.01], [4.01, 4], [0, 4]])
    assert region.area == pytest.approx(16 + 0.01**2 / 2)


@pytest.mark.parametrize(
    "rings",
    [
        [[[0, 0], [4, 4], [4, 0], [0, 4]]],
        [SQUARE, [[5, 0], [6, 0], [6, 1]]],
        [SQUARE[:-1] * 2],
        [[[np.cos(a), np.sin(a)] for a in np.arange(5) * 0.8 * np.pi]],
    ],
    ids=["bow tie", "hole outside", "twice round", "pentagram"],
)
def test_an_outline_whose_area_is_in_doubt_is_refused(tmp_path, rings):
    with pytest.raises(ValueError, match="its area may be"):
        read(tmp_path, *rings)


def test_an_open_ring_and_a_stray_byte(tmp_path):
    (tmp_path / "a.wkt").write_text("POLYGON ((0 0, 4 0, 4 4, 0 4))")
    feature = {"properties": {"name": "Léon"}, "geometry": {"type": "Polygon", "coordinates": [SQUARE]}}
    (tmp_path / "a.json").write_text(json.dumps(feature, ensure_ascii=False), "cp1252")
    assert [meshing.read_polygon(tmp_path / name).area for name in ("a.wkt", "a.json")] == [16, 16]


def test_the_public_coast(shared_data):
    land = meshing.read_polygon(shared_data / "meshes/ne_110m_land.json")
    assert meshing.from_polygon(land).volumes.sum() == pytest.approx(21_496.9513, abs=1e-4)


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
