"""Georeferenced files, against GDAL."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms
from rasterio.control import GroundControlPoint

from segcrf import InputError, SegcrfWarning, open_image, read_labels, write_image, write_labels
from segcrf.io.formats import tiff_writing
from segcrf.io.image_file import ImageFile, placement_of
from segcrf.io.labels import labels_suffix, open_labels, read_mask
from tests.geotiffs import LOWEST, RIGHT, TILED, VOID, VOID_MAPS, bands, read_map, write_map

LOSSLESS = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}


@pytest.mark.parametrize("kind", VOID_MAPS)
def test_voids_are_masked_and_stay_void(tmp_path, kind):
    image = open_image(VOID_MAPS[kind](tmp_path / "a.tif"))
    assert_array_equal(image.mask, ~VOID)
    values = np.moveaxis(np.atleast_3d(image.pixels), -1, 0)
    assert_array_equal(values[:, ~VOID], read_map(tmp_path / "a.tif")[0][:, ~VOID])
    write_image(tmp_path / "b.tif", np.full_like(image.pixels, 5), like=image)
    written, voids = read_map(tmp_path / "b.tif")
    assert_array_equal(voids, VOID)
    assert (written[:, ~VOID] == 5).all()
    assert_array_equal(open_image(tmp_path / "b.tif").mask, ~VOID)


@pytest.mark.parametrize(("labels", "nodata"), [((1 + RIGHT) * ~VOID, 0), (1 * RIGHT, None)])
def test_labels_keep_their_values_and_mark_the_voids(tmp_path, labels, nodata):
    write_labels(
        tmp_path / "b.tif", labels, like=open_image(VOID_MAPS["value"](tmp_path / "a.tif"))
    )
    assert_array_equal(read_labels(tmp_path / "b.tif"), labels)
    assert_array_equal(read_map(tmp_path / "b.tif")[1], VOID)
    assert_array_equal(open_labels(tmp_path / "b.tif").mask, ~VOID)
    with rasterio.open(tmp_path / "b.tif") as file:
        assert file.nodata == nodata


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_measured_pixel_never_becomes_no_data(tmp_path, dtype):
    image = open_image(write_map(tmp_path / "a.tif", bands(1, dtype) * ~VOID, nodata=0))
    write_image(tmp_path / "b.tif", np.zeros_like(image.pixels), like=image)
    values, _ = read_map(tmp_path / "b.tif")
    assert_array_equal(values[0] == 0, VOID)
    assert values.max() <= 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_lowest_float_needs_no_tag(tmp_path, dtype):
    write_map(tmp_path / "a.tif", np.where(VOID, dtype(LOWEST), bands(1, dtype)))
    assert_array_equal(open_image(tmp_path / "a.tif").mask, ~VOID)


def test_no_data_is_no_label_and_no_part_of_a_mask(tmp_path):
    write_map(tmp_path / "a.tif", np.where(VOID, np.nan, RIGHT[None].astype(np.float32)))
    write_map(tmp_path / "b.tif", np.where(VOID, 255, RIGHT[None]).astype(np.uint8), nodata=255)
    for path in tmp_path.iterdir():
        assert_array_equal(open_labels(path).mask, ~VOID)
        assert_array_equal(read_mask(path, VOID.shape), RIGHT)


def test_the_tiles_that_sparse_labels_leave_out_are_label_0(tmp_path):
    write_map(tmp_path / "a.tif", RIGHT[None].astype(np.uint8), sparse_ok=True, **TILED)
    labels = open_labels(tmp_path / "a.tif")
    assert_array_equal(labels.pixels, RIGHT)
    assert labels.mask is None


@pytest.mark.parametrize("layout", [{}, TILED])
def test_jpeg_stored_band_by_band(tmp_path, layout):
    path = write_map(tmp_path / "a.tif", bands(3), compress="jpeg", interleave="band", **layout)
    expected = np.moveaxis(read_map(path)[0], 0, -1)
    assert np.abs(open_image(path).pixels.astype(int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {}),
        ("point.tif", {}),
        ("1.1.tif", {"geotiff_version": "1.1"}),
        ("a.jp2", LOSSLESS),
        ("gml.jp2", LOSSLESS | {"geojp2": False}),
    ],
)
@pytest.mark.parametrize(
    ("crs", "transform", "spacing"),
    [
        ("EPSG:32633", (10, 0, 500_000, 0, -20, 4_100_000), (20, 10)),
        ("EPSG:32633", (8, 6, 500_000, 6, -8, 4_100_000), (10, 10)),
        ("EPSG:4326", (0.5, 0, 5, 0, -0.25, 50), (27_780, 39_420)),
    ],
)
def test_the_position_is_gdals(tmp_path, name, options, crs, transform, spacing):
    affine = rasterio.Affine(*transform)
    path = write_map(tmp_path / name, bands(), crs=crs, transform=affine, **options)
    if name == "point.tif":
        with rasterio.open(path, "r+") as file:
            file.update_tags(AREA_OR_POINT="Point")
            file.transform = affine
    image = open_image(path)
    placement = placement_of(image)
    assert (placement.crs, placement.transform) == (crs, pytest.approx(transform))
    assert (image.spacing, placement.unit) == (pytest.approx(spacing, rel=0.01), "m")
    write_labels(labels := tmp_path / f"b{labels_suffix(RIGHT, image)}", RIGHT, like=image)
    with rasterio.open(labels) as file:
        assert (file.crs, file.transform[:6]) == (crs, pytest.approx(transform))


def test_the_fourth_band_of_a_jpeg_2000_is_what_the_file_says(tmp_path):
    values = bands(5, np.uint16)
    values[3] = 65535 * ~VOID
    for count in (4, 5):
        image = open_image(write_map(tmp_path / "a.jp2", values[:count], **LOSSLESS))
        assert_array_equal(image.pixels, np.moveaxis(values[:count], 0, -1))
        assert image.mask is None
    colors = "red green blue alpha"
    image = open_image(write_map(tmp_path / "b.jp2", values[:4], colorinterp=colors, **LOSSLESS))
    assert image.pixels.shape[-1] == 3
    assert_array_equal(image.mask, ~VOID)


def test_a_format_that_cannot_hold_the_position_says_so(tmp_path):
    image = open_image(VOID_MAPS["band"](tmp_path / "a.tif"))
    with pytest.warns(SegcrfWarning, match="b.png can't hold .* position on the map or no-data"):
        write_labels(tmp_path / "b.png", RIGHT, like=image)


def test_a_mask_file_that_gdal_passes_over_is_named(tmp_path):
    write_map(tmp_path / "a.tif", bands())
    tifffile.imwrite(tmp_path / "a.tif.msk", np.zeros((5, 6), np.uint8))
    with pytest.raises(InputError, match=r"a\.tif\.msk is no mask"):
        open_image(tmp_path / "a.tif")


def test_what_might_pass_4_gb_is_a_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff_writing, "_CLASSIC_TIFF_BYTES", 3000)
    for slices in (1, 2):
        write_labels(tmp_path / "a.tif", labels := np.stack([RIGHT] * slices))
        with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
            assert tiff.is_bigtiff == (slices == 2)
            assert_array_equal(tiff.asarray(), labels)


def test_a_cloud_optimised_file_that_is_cut_short_is_refused(tmp_path):
    values = np.tile(bands(), (1, 8, 8))
    path = write_map(tmp_path / "a.tif", values, driver="COG", blocksize=128, compress="none")
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="the file is cut short"):
        open_image(path)


def test_rgb_with_a_further_band_is_still_shown_in_colour(tmp_path):
    image = open_image(write_map(tmp_path / "a.tif", bands(4, np.uint16), photometric="rgb"))
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    with rasterio.open(tmp_path / "b.tif") as file:
        assert [each.name for each in file.colorinterp] == ["red", "green", "blue", "undefined"]


def test_a_map_of_few_bits_keeps_its_classes_and_its_voids(tmp_path):
    classes = np.where(VOID, 15, 3 + RIGHT[None]).astype(np.uint8)
    image = open_image(write_map(tmp_path / "a.tif", classes, nodata=15, nbits=4))
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    values, voids = read_map(tmp_path / "b.tif")
    assert_array_equal(values, classes)
    assert_array_equal(voids, VOID)


@pytest.mark.parametrize(
    ("name", "world"), [("a.png", "a.pgw"), ("a.JPG", "a.JGW"), ("a.tif", "a.tfw")]
)
def test_a_world_file_places_a_picture(tmp_path, name, world):
    write_image(tmp_path / name, bands()[0])
    (tmp_path / world).write_text("2\n0\n0\n-4\n101\n48\n")
    image = open_image(tmp_path / name)
    assert image.spacing == (4, 2)
    write_labels(labels := tmp_path / f"b{labels_suffix(RIGHT, image)}", RIGHT, like=image)
    with rasterio.open(labels) as file:
        assert file.transform[:6] == (2, 0, 100, 0, -4, 50)


def test_statistics_beside_a_picture_change_nothing(tmp_path):
    picture = Image.fromarray(RIGHT.astype(np.uint8)).convert("P")
    picture.save(tmp_path / "a.png", transparency=0)
    (tmp_path / "a.png.aux.xml").write_text("<PAMDataset><Metadata/></PAMDataset>")
    labels = open_labels(tmp_path / "a.png")
    assert labels.mask is None and not placement_of(labels).is_calibrated


def test_control_points_move_with_a_crop(tmp_path):
    points = [GroundControlPoint(r, c, 500 + c, 900 - r) for r, c in ((0, 0), (0, 40), (30, 0))]
    image = open_image(write_map(tmp_path / "a.tif", bands(), transform=None, gcps=points))
    moved = placement_of(image).from_corner((5, 7))
    part = ImageFile(image.pixels[5:20, 7:30], image.channel_axis, _placement=moved)
    write_image(tmp_path / "b.tif", part.pixels, like=part)
    with rasterio.open(tmp_path / "b.tif") as file:
        assert [(p.row, p.col, p.x) for p in file.gcps[0][:2]] == [(-5, -7, 500), (-5, 33, 540)]
        assert file.gcps[1] == "EPSG:32633"


def test_a_jpeg_2000_keeps_its_profile_and_is_refused_when_cut_short(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    rgb = np.ascontiguousarray(np.moveaxis(bands(3), 0, -1))
    head, rest = imagecodecs.jpeg2k_encode(rgb, codecformat="jp2").split(b"\0\0\0\x0fcolr")
    start, header = head.split(b"jp2h")
    header += (11 + len(profile)).to_bytes(4) + b"colr\2\0\0" + profile
    content = start[:-4] + (8 + len(header)).to_bytes(4) + b"jp2h" + header + rest[7:]
    (tmp_path / "a.jp2").write_bytes(content)
    image = open_image(tmp_path / "a.jp2")
    assert_array_equal(image.pixels, rgb)
    assert placement_of(image).display.profile == profile
    (tmp_path / "a.jp2").write_bytes(content[:-900])
    with pytest.raises(InputError, match=r"a\.jp2: damaged"):
        open_image(tmp_path / "a.jp2")


def test_a_file_with_no_position_does_not_import_gdal(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", bands()[0], compression="zlib")
    code = "import segcrf, sys; segcrf.open_image(sys.argv[1]); sys.exit('rasterio' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.tif"], check=True)
