import csv
import json

import numpy as np
import pytest
import rasterio
from rasterio.features import is_valid_geom, rasterize

import segcrf
from segcrf.io.annotations.outlines import signed_area
from tests.geotiffs import SHAPE, TRANSFORM, write_map

# Dense enough for holes, islands in holes, and pixels that share only a corner.
CLASSES = np.random.default_rng(0).choice(3, SHAPE, p=(0.3, 0.6, 0.1))


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("transform", [None, TRANSFORM, TRANSFORM @ rasterio.Affine.rotation(30)])
def test_gdal_draws_the_outlines_back_into_the_same_pixels(tmp_path, transform):
    like = transform and segcrf.open_image(
        write_map(tmp_path / "map.tif", CLASSES[None].astype("u1"), transform=transform)
    )
    things = segcrf.objects(CLASSES, spacing=like and like.spacing)
    segcrf.write_objects(tmp_path / "out.geojson", things, like=like)
    collection = json.loads((tmp_path / "out.geojson").read_text())
    shapes = [(each["geometry"], each["properties"]["label"]) for each in collection["features"]]
    drawn = rasterize(shapes, SHAPE, transform=transform or rasterio.Affine.identity())
    np.testing.assert_array_equal(drawn, things.labels)

    crs = collection.get("crs", {}).get("properties", {}).get("name")
    assert (crs and rasterio.CRS.from_user_input(crs).to_epsg()) == (transform and 32633)
    holes = 0
    for (geometry, _), area in zip(shapes, things.table["area"], strict=True):
        assert is_valid_geom(geometry)
        pieces = geometry["coordinates"]
        pieces = [pieces] if geometry["type"] == "Polygon" else pieces
        rings = [ring for piece in pieces for ring in piece]
        holes += len(rings) - len(pieces)
        assert all(
            ring[0] == ring[-1] and len(set(map(tuple, ring))) == len(ring) - 1 for ring in rings
        )
        assert sum(signed_area(np.array(ring)) for ring in rings) == pytest.approx(area)
    assert holes > 10


def test_the_table_has_the_unit_and_the_place_on_the_map(tmp_path):
    mask = np.zeros(SHAPE, np.uint8)
    mask[4:7, 10:15] = 1
    like = segcrf.open_image(write_map(tmp_path / "map.tif", mask[None]))
    segcrf.write_objects(tmp_path / "m.csv", segcrf.objects(mask, spacing=like.spacing), like=like)
    segcrf.write_objects(tmp_path / "px.csv", segcrf.objects(mask), like=like)
    for name, area in (("m", "1500"), ("px", "15")):
        (row,) = rows_of(tmp_path / f"{name}.csv")
        assert (row["area"], row["unit"]) == (area, name)
        assert (float(row["map_x"]), float(row["map_y"])) == rasterio.transform.xy(TRANSFORM, 5, 12)


def test_a_coordinate_system_with_no_code_is_a_warning(tmp_path):
    crs = "+proj=laea +lat_0=11 +lon_0=22 +datum=WGS84"
    like = segcrf.open_image(write_map(tmp_path / "map.tif", CLASSES[None].astype("u1"), crs=crs))
    with pytest.warns(segcrf.SegcrfWarning, match="no EPSG code"):
        segcrf.write_objects(tmp_path / "out.geojson", segcrf.objects(CLASSES), like=like)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=1+1.png", "'=1+1.png"), ("-a.png", "'-a.png"), ("@a", "'@a"), ('é, "b".png', 'é, "b".png')],
)
def test_a_name_stays_text_and_a_negative_number_a_number(tmp_path, name, cell):
    things = segcrf.objects([[1, 0, 1]], [[-2.5, 0, np.nan]])
    segcrf.write_objects(tmp_path / "t.csv", things, image_name=name)
    rows = [(row["image"], row["intensity_mean"]) for row in rows_of(tmp_path / "t.csv")]
    assert rows == [(cell, "-2.5"), (cell, "")]


@pytest.mark.parametrize(("name", "shape"), [("a.xlsx", (2, 2)), ("a.geojson", (2, 2, 2))])
def test_a_format_that_cannot_hold_the_objects_is_refused(tmp_path, name, shape):
    with pytest.raises(segcrf.InputError, match="2-D outlines"):
        segcrf.write_objects(tmp_path / name, segcrf.objects(np.ones(shape)))
    assert not list(tmp_path.iterdir())
