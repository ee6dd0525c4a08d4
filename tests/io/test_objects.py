import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.features import is_valid_geom, rasterize, shapes
from rasterio.warp import transform_geom
from shapely import get_parts
from shapely.geometry import shape
from skimage.measure import points_in_poly, regionprops_table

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
    pairs = [(each["geometry"], each["properties"]["label"]) for each in collection["features"]]
    drawn = rasterize(pairs, SHAPE, transform=transform or rasterio.Affine.identity())
    np.testing.assert_array_equal(drawn, things.labels)

    crs = collection.get("crs", {}).get("properties", {}).get("name")
    assert (crs and rasterio.CRS.from_user_input(crs).to_epsg()) == (transform and 32633)
    holes = 0
    for (geometry, _), area in zip(pairs, things.table["area"], strict=True):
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


def features_of(path):
    return json.loads(path.read_text())["features"]


@pytest.mark.parametrize(
    ("crs", "lonlat"),
    [("EPSG:32633", True), ("+proj=laea +lat_0=11 +lon_0=22 +datum=WGS84", False)],
)
def test_longitudes_and_latitudes_on_request_or_if_the_system_has_no_code(tmp_path, crs, lonlat):
    like = segcrf.open_image(write_map(tmp_path / "map.tif", CLASSES[None].astype("u1"), crs=crs))
    things = segcrf.objects(CLASSES, like=like)
    segcrf.write_objects(path := tmp_path / "out.geojson", things, like=like, lonlat=lonlat)
    assert "crs" not in json.loads(path.read_text())
    outlines = [each["geometry"] for each in features_of(path)]
    assert all(part.exterior.is_ccw for each in outlines for part in get_parts(shape(each)))
    back = zip(transform_geom("EPSG:4326", crs, outlines), things.table["label"], strict=True)
    np.testing.assert_array_equal(rasterize(back, SHAPE, transform=TRANSFORM), things.labels)
    with pytest.raises(segcrf.InputError, match="needs a map"):
        segcrf.write_objects(path, things, lonlat=True)


def test_qupath_gets_a_class_and_numbers(tmp_path):
    things = segcrf.objects([[1, 0, 2]], [[5, 0, np.nan]])
    segcrf.write_objects(tmp_path / "a.geojson", things)
    first, second = (each["properties"] for each in features_of(tmp_path / "a.geojson"))
    assert first["objectType"] == "detection"
    assert second["classification"] == {"name": "class 2", "color": [230, 159, 0]}
    assert first["measurements"]["intensity_mean"] == 5
    assert {type(value) for value in second["measurements"].values()} == {float}


def test_yolo_has_one_ring_for_each_object(tmp_path):
    things = segcrf.objects(CLASSES)
    segcrf.write_objects(tmp_path / "a.txt", things)
    lines = [line.split() for line in (tmp_path / "a.txt").read_text().splitlines()]
    assert [int(line[0]) + 1 for line in lines] == things.table["class"].tolist()
    y, x = np.indices(SHAPE) + 0.5
    for id_, (_, *shares) in enumerate(lines, 1):
        ring = np.array(shares, float).reshape(-1, 2) * SHAPE[::-1]
        inside = points_in_poly(np.column_stack([x.ravel(), y.ravel()]), ring).reshape(SHAPE)
        np.testing.assert_array_equal(inside, things.labels == id_)


def test_yolo_numbers_a_class_alike_in_every_image(tmp_path):
    file = segcrf.open_image(write_map(tmp_path / "a.tif", CLASSES[None].astype("u1")))

    def numbers(labels, **keywords):
        segcrf.write_objects(tmp_path / "a.txt", segcrf.objects(labels, like=file, **keywords))
        return {int(line[0]) for line in (tmp_path / "a.txt").read_text().splitlines()}

    assert numbers(CLASSES.clip(1)) == {0, 1}
    with pytest.warns(segcrf.SegcrfWarning, match="object_classes names 0"):
        assert numbers(CLASSES) == {0, 1}
    assert numbers(CLASSES, object_classes=[0, 1, 2]) == {0, 1, 2}
    assert numbers(CLASSES.clip(1), object_classes=[0, 1, 2]) == {1, 2}


def disc_on_map(path, crs, transform, squeeze=1):
    y, x = np.indices((200, 300))
    disc = np.hypot(y - 60, (x - 150) * squeeze) < 50
    affine = rasterio.Affine(*transform)
    return disc, segcrf.open_image(
        write_map(path, disc[None].astype("u1"), crs=crs, transform=affine)
    )


@pytest.mark.parametrize(
    ("crs", "transform", "squeeze"),
    [
        ("EPSG:4326", (1e-4, 0, 10, 0, -1e-4, 60), 0.5),
        ("EPSG:4326", (0.1, 0, 10, 0, -0.1, 66), 0.5),
        ("EPSG:3857", (10, 0, 1e6, 0, -10, 8.4e6), 1),
        ("EPSG:3857", (8, 6, 1e6, 6, -8, -8.4e6), 1),
    ],
)
def test_a_round_field_is_measured_on_the_ground(tmp_path, crs, transform, squeeze):
    disc, like = disc_on_map(tmp_path / "a.tif", crs, transform, squeeze)
    outline = next(shapes(disc.astype("u1"), disc, transform=rasterio.Affine(*transform)))[0]
    area = shape(transform_geom(crs, "EPSG:6933", outline)).area  # an equal-area projection
    things = segcrf.objects(disc, like=like)
    segcrf.write_objects(tmp_path / "a.csv", segcrf.objects(disc, spacing=like.spacing), like=like)
    for row in rows_of(tmp_path / "a.csv")[0], {k: v[0] for k, v in things.table.items()}:
        assert float(row["area"]) == pytest.approx(area, rel=1e-4)
        assert float(row["eccentricity"]) < 0.1
        assert float(row["perimeter_crofton"]) == pytest.approx(2 * np.sqrt(np.pi * area), rel=0.01)
    assert things.unit == "m"
    assert things.class_table["area"][1] == pytest.approx(area, rel=1e-4)


@pytest.mark.parametrize(
    ("crs", "transform", "share"),
    [
        ("EPSG:4326", (1.2, 0, -180, 0, -0.9, 90), 1),
        ("+proj=ortho +lat_0=0 +lon_0=0 +R=6371007", (5e4, 0, -7.5e6, 0, -7e4, 7e6), None),
    ],
)
def test_a_map_of_the_whole_earth(tmp_path, crs, transform, share):
    disc, like = disc_on_map(tmp_path / "a.tif", crs, transform)
    table = segcrf.objects(disc, like=like).class_table
    assert np.isfinite(table["area"]).all() and table["objects"].tolist() == [0, 1]
    assert share is None or table["area"].sum() == pytest.approx(510.066e12, rel=1e-3)


def test_a_map_in_feet_that_is_true_to_scale_keeps_its_unit(tmp_path):
    disc, like = disc_on_map(tmp_path / "a.tif", "EPSG:2263", (2, 0, 1e6, 0, -2, 2e5))
    things = segcrf.objects(disc, like=like)
    assert (things.unit, things.table["area"][0]) == ("us-ft", 4 * disc.sum())


@pytest.mark.parametrize(
    ("entries", "mean"),
    [
        ({"cf": 0, "c0": -32768.0, "c1": 1.0}, 180),
        ({"cf": 5, "c0": 2.0, "c1": 0.5}, 2 * 32948**0.5),
    ],
)
def test_imagejs_calibration_gives_the_intensities(tmp_path, entries, mean):
    values = np.full((4, 5), 32948, np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, metadata=entries | {"vunit": "HU"})
    file = segcrf.open_image(tmp_path / "a.tif")
    segcrf.write_objects(tmp_path / "a.csv", segcrf.objects(values > 0, file.pixels), like=file)
    (row,) = rows_of(tmp_path / "a.csv")
    assert (float(row["intensity_mean"]), row["intensity_unit"]) == (pytest.approx(mean), "HU")
    # Values that the caller has converted are not converted again.
    assert segcrf.objects(values > 0, values - 32768, like=file).table["intensity_max"] == 180


def test_gdals_scales_give_the_intensities_and_stay_in_the_file(tmp_path):
    with rasterio.open(
        write_map(tmp_path / "a.tif", np.full((2, *SHAPE), 100, "i2")), "r+"
    ) as file:
        file.scales, file.offsets, file.descriptions = (0.5, -2), (1, 0), ("a & <b>", "é")
    like = segcrf.open_image(tmp_path / "a.tif")
    table = segcrf.objects(np.ones(SHAPE, bool), like.pixels, like=like).table
    assert (table["intensity_mean-0"], table["intensity_min-1"]) == (51, -200)
    segcrf.write_image(tmp_path / "b.tif", like.pixels, like=like)
    with rasterio.open(tmp_path / "b.tif") as file:
        assert (file.scales, file.offsets) == ((0.5, -2), (1, 0))
        assert file.descriptions == ("a & <b>", "é")


def test_instances_keep_their_ids_and_are_one_category(tmp_path):
    ids = np.array([[7, 0, 7, 2**24], [3, 3, 0, 0]])
    things = segcrf.objects(ids, instances=True)
    np.testing.assert_array_equal(things.labels, ids)
    assert things.table["label"].tolist() == [3, 7, 2**24]
    assert things.table["area"].tolist() == [2, 2, 1]
    segcrf.write_objects(tmp_path / "a.json", things)
    coco = json.loads((tmp_path / "a.json").read_text())
    assert [each["id"] for each in coco["categories"]] == [1]
    assert [each["bbox"] for each in coco["annotations"]] == [
        [0, 1, 2, 1],
        [0, 0, 3, 1],
        [3, 0, 1, 1],
    ]
    tracked = segcrf.objects(np.stack([ids, ids]), instances=True, spacing=(np.inf, 1, 1)).table
    assert (tracked["label"][::3].tolist(), tracked["frame"][::3].tolist()) == ([3, 3], [0, 1])
    with pytest.warns(segcrf.SegcrfWarning, match="instances=True"):
        segcrf.objects(np.arange(64).reshape(8, 8))


@pytest.mark.parametrize("size", [1, 0.3])
def test_both_perimeters_are_scikit_images(size):
    things = segcrf.objects(CLASSES, spacing=(size, size))
    names = "perimeter", "perimeter_crofton"
    for name, column in regionprops_table(things.labels, properties=names).items():
        np.testing.assert_allclose(things.table[name], size * column)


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


def test_given_ids_keep_touching_objects_of_one_class_apart(tmp_path):
    result = segcrf.refine([[0, 2, 2, 5]], kind="labels", smoothness=0)
    result = replace(result, class_names={2: "=cat", 5: "dog"})
    things = segcrf.objects(result, instances=[[0, 9, 4, 6]])
    segcrf.write_objects(tmp_path / "a.csv", things)
    rows = [(row["label"], row["class"], row["class_name"]) for row in rows_of(tmp_path / "a.csv")]
    assert rows == [("4", "2", "'=cat"), ("6", "5", "dog"), ("9", "2", "'=cat")]
    assert things.class_names == {2: "=cat", 5: "dog"}


def test_class_0_is_left_out_only_as_a_background(tmp_path):
    stripes = np.broadcast_to(np.arange(SHAPE[1]) * 3 // SHAPE[1], SHAPE)
    framed = np.pad(stripes[1:-1, 1:-1], 1)
    like = segcrf.open_image(write_map(tmp_path / "map.tif", stripes[None].astype("u1")))

    def classes(labels, **keywords):
        result = segcrf.refine(labels, kind="labels", smoothness=0)
        return sorted(segcrf.objects(result, **keywords).table["class"].tolist())

    assert (
        classes(stripes) == classes(stripes, like=like) == classes(framed, like=like) == [0, 1, 2]
    )
    assert classes(framed) == [1, 2]
    assert classes(stripes > 1, like=like) == [1]


def test_each_volume_of_a_time_lapse_has_its_own_objects():
    z, y, x = np.indices((12, 14, 24))
    pair = (np.hypot(np.hypot(z - 6, y - 7), np.abs(x - 11.5) - 4.5) < 5.3).astype(int)
    labels = np.stack([0 * pair, pair, pair])
    table = segcrf.objects(labels, labels, split=True, spacing=(np.inf, 2, 2, 2)).table
    assert table["frame"].tolist() == [1, 1, 2, 2]
    assert table["volume"].sum() == 8 * labels.sum()
