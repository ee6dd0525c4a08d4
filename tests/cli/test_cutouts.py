from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

import segcrf

ALPHA = ndimage.gaussian_filter(1.0 * (np.hypot(*np.indices((90, 100)) - 45) < 25), 1.5)
PHOTO = np.uint8((30, 170, 50) + ALPHA[..., None] * (170, -140, -20))
SEGMENT = "segment a.tif --box 12,12,80,80"


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("", {}),
        ("--no-soft", {"soft": False}),
        ("--crop --margin 60", {"crop": True, "margin": 60}),
    ],
)
def test_the_cutout_is_the_librarys_whole_and_in_tiles(command, options, keywords):
    segcrf.write_image("a.tif", PHOTO)
    for tiling, suffix in ("", "png"), ("--tile 32", "tif"):
        command(f"{SEGMENT} {options} {tiling}")
        labels = segcrf.read_labels(f"segcrf-out/a.labels.{suffix}")
        cut = np.array(Image.open(f"segcrf-out/a.cutout.{suffix}"))
        assert_array_equal(cut, segcrf.cutout(PHOTO, labels, **keywords))
        assert labels.max() == 1 and (len(np.unique(cut[..., 3])) > 2) == ("soft" not in keywords)


@pytest.mark.parametrize("tiling", ["", "--tile 32"])
@pytest.mark.parametrize("shear", [0, 2])
def test_a_cropped_cutout_keeps_its_place_on_the_map(command, tiling, shear):
    transform = rasterio.Affine(10, shear, 5e5, shear, -10, 4e6)
    profile = {"width": 100, "height": 90, "count": 3, "dtype": "uint8", "crs": "EPSG:32633"}
    with rasterio.open("a.tif", "w", "GTiff", transform=transform, **profile) as file:
        file.write(np.moveaxis(PHOTO, 2, 0))
    command(f"{SEGMENT} --crop --no-soft {tiling}")
    rows, columns = np.nonzero(segcrf.read_labels("segcrf-out/a.labels.tif"))
    with rasterio.open("segcrf-out/a.cutout.tif") as file:
        assert file.xy(0, 0) == rasterio.transform.xy(transform, rows.min(), columns.min())


def test_a_cutout_is_laid_on_a_picture_in_tiles_and_on_white_as_jpeg(command):
    ground = np.random.default_rng(0).integers(0, 256, (30, 70, 3), np.uint8)
    segcrf.write_image("a.tif", PHOTO)
    segcrf.write_image("ground.png", ground)
    command(f"{SEGMENT} --background ground.png --tile 32")
    labels = segcrf.read_labels("segcrf-out/a.labels.tif")
    laid = segcrf.read_image("segcrf-out/a.cutout.tif")
    assert_array_equal(laid, segcrf.cutout(PHOTO, labels, background=ground))
    segcrf.write_image("a.tif", PHOTO * np.uint16(257))
    command(f"{SEGMENT} --jpeg")
    with Image.open("segcrf-out/a.cutout.jpg") as jpeg:
        assert np.abs(jpeg - 1.0 * segcrf.cutout(PHOTO, labels, background="white")).mean() < 1
    assert "--tile" in command(f"{SEGMENT} --jpeg --tile 32", status=2).err
    assert "--crop" in command(f"{SEGMENT} --margin 3", status=2).err
    assert "a colour" in command(f"{SEGMENT} --background lost.png", status=2).err


@pytest.mark.parametrize(("subject", "is_cut"), [("product", True), ("blobs", False)])
def test_of_the_foregrounds_a_product_is_cut_out(command, tmp_path, subject, is_cut):
    segcrf.write_image("a.tif", PHOTO)
    command(f"segment a.tif --subject {subject}")
    assert (tmp_path / "segcrf-out/a.cutout.png").exists() == is_cut


def test_a_product_is_cut_out_though_it_was_only_guessed(command, written):
    segcrf.write_image("a.tif", np.uint8(250 - ALPHA[..., None] * (30, 200, 200)))
    (record,) = command("segment a.tif --json").records
    assert record["guesses"]["subject"] == "product" and "a.cutout.png" in written()


def test_only_a_photo_with_no_options_is_told_how_to_get_a_cutout(command):
    with Image.open(Path(__file__).parents[2] / "sample_images" / "coffee.png") as coffee:
        for name in "ab":
            coffee.resize((90, 60)).save(f"{name}.jpg")
    assert command("segment .").out.count("for a cut-out, add --network") == 1
    assert "cut-out" not in command("segment a.jpg --classes 3").out


def test_options_of_a_cutout_need_one(command):
    segcrf.write_image("a.tif", PHOTO)
    assert "--box" in command("segment a.tif --crop", status=2).err
