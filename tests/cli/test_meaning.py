"""What an input means reaches the commands' outputs, whole and in tiles."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms

import segcrf
from tests.geotiffs import RIGHT, VOID, VOID_MAPS, bands, read_map, write_map

pytestmark = pytest.mark.parametrize("tiles", ["", "--tile 32"])
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def output(kind):
    (path,) = Path("segcrf-out").glob(f"*.{kind}.*")
    return path


def nodata_of(path):
    with rasterio.open(path) as file:
        return file.nodata


@pytest.mark.parametrize("kind", ["value", "nan", "alpha-first", "band"])
def test_voids_stay_void(command, tiles, kind):
    VOID_MAPS[kind]("a.tif")
    command(f"segment a.tif --classes 2 {tiles}")
    labels, voids = read_map(output("labels"))
    assert_array_equal(labels[0], (1 + RIGHT) * ~VOID)
    assert_array_equal(voids, VOID)
    command(f"denoise a.tif {tiles}")
    values, voids = read_map(output("denoised"))
    assert_array_equal(voids, VOID)
    assert np.abs(values - (60.0 + 120 * RIGHT))[:, ~VOID].max() < 15


def test_no_data_never_takes_a_class_of_refine(command, tiles):
    write_map("a.tif", np.where(VOID, np.nan, 0.1 + 0.8 * RIGHT)[None].astype(np.float32))
    write_map("b.tif", np.where(VOID, 99, RIGHT)[None].astype(np.uint8), nodata=99)
    for given, nodata in ("a.tif", 255), ("b.tif --kind labels", 99):
        command(f"refine {given} {tiles}")
        path = f"segcrf-out/{given[0]}.labels.tif"
        assert_array_equal(read_map(path)[0][0], np.where(VOID, nodata, RIGHT))
        assert nodata_of(path) == nodata
    write_map("truth.tif", (RIGHT | VOID)[None].astype(np.uint8))
    scored = command(f"evaluate {path} truth.tif --json")
    assert scored.records[0]["mean_iou"] == 1
    assert "256 pixels as no-data" in scored.err


def test_the_voids_of_the_image_are_those_of_its_scores_but_a_mask_makes_none(command, tiles):
    VOID_MAPS["band"]("image.tif")
    np.save("a.npy", 0.1 + 0.8 * RIGHT)
    segcrf.write_image("kept.png", np.arange(48) * np.ones((40, 1)) < 44)
    command(f"refine a.npy --image image.tif --mask kept.png {tiles}")
    assert_array_equal(read_map(output("labels"))[0][0], np.where(VOID, 255, RIGHT))


def test_a_time_lapse_is_not_smoothed_across_time(command, tiles):
    # In every frame, half of the image changes places with the other.
    truth = np.stack([RIGHT, ~RIGHT] * 3)
    noise = np.random.default_rng(0).normal(0, 12, truth.shape)
    entries = {"axes": "TYX", "finterval": 2.5, "unit": "um"}
    frames = (100 + 30 * truth + noise).astype(np.uint8)
    tifffile.imwrite("a.tif", frames, imagej=True, resolution=(4, 4), metadata=entries)
    scores = np.clip(0.4 + 0.2 * truth + noise / 200, 0, 1).astype(np.float32)
    tifffile.imwrite("p.tif", scores, imagej=True, resolution=(4, 4), metadata=entries)

    def result(line, name):
        command(f"{line} {tiles}")
        with tifffile.TiffFile(f"segcrf-out/{name}.tif") as tiff:
            assert (tiff.series[0].axes, tiff.pages[0].get_resolution()) == ("TYX", (4, 4))
            assert (tiff.imagej_metadata["finterval"], tiff.imagej_metadata["unit"]) == (2.5, "um")
            return tiff.asarray()

    assert np.mean(result("segment a.tif --classes 2", "a.labels") == 1 + truth) > 0.99
    assert np.std(result("denoise a.tif", "a.denoised") - 30.0 * truth) < 3
    refine = "refine p.tif --smoothness 2"
    assert np.mean(result(refine, "p.labels") == truth) > 0.99
    assert np.mean(result(f"{refine} --spacing 0.25,0.25,0.25", "p.labels") == truth) < 0.7


def test_nifti_gives_nifti(command, tiles):
    affine = np.array([[0, -0.7, 0, 90], [0.5, 0, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])
    nibabel.Nifti1Image(bands(5, np.int16).T, affine).to_filename("scan.nii.gz")
    command(f"segment scan.nii.gz --classes 2 {tiles}")
    command(f"denoise scan.nii.gz {tiles}")
    labels, denoised = (nibabel.load(f"segcrf-out/scan.{k}.nii.gz") for k in ("labels", "denoised"))
    assert_array_equal(labels.get_fdata().T, [1 + RIGHT] * 5)
    assert (denoised.shape, denoised.get_data_dtype()) == (labels.shape, np.int16)
    assert_allclose([labels.affine, denoised.affine], [affine] * 2, atol=1e-5)


def test_the_profile_and_dpi_reach_every_picture(command, photo, tiles):
    Image.fromarray(photo).save("b.jpg", icc_profile=PROFILE, dpi=(300, 300), quality=95)
    command(f"segment b.jpg --box 7,3,25,21 {tiles}")
    command(f"denoise b.jpg {tiles}")
    for kind in ("labels", "cutout", "overlay", "denoised"):
        with Image.open(output(kind)) as picture:
            assert picture.info.get("icc_profile") == (None if kind == "labels" else PROFILE)
            assert_allclose(np.array(picture.info["dpi"], float), 300, atol=0.01)


@pytest.mark.parametrize("other", [(0, 0, 200), (0, 200, 0), (200, 0, 0)])
def test_a_mask_keeps_its_colors(command, square, tiles, other):
    colors = np.where(square[..., None], other, (0, 0, 90)).astype(np.uint8)
    Image.fromarray(colors).save("a.tif")
    command(f"refine a.tif --kind labels {tiles}")
    with Image.open(output("labels")) as picture:
        assert_array_equal(picture.convert("RGB"), colors)


@pytest.mark.parametrize("ink", [0, 255])
def test_a_mask_in_alpha_is_refined(command, square, tiles, ink):
    Image.fromarray(np.dstack([square * ink, square * 255]).astype(np.uint8)).save("a.png")
    command(f"refine a.png {tiles}")
    assert_array_equal(segcrf.read_labels(output("labels")), square)
    assert command("evaluate", output("labels"), "a.png", "--json").records[0]["mean_iou"] == 1


def test_no_palette_gives_plain_grey(command, photo, square, tiles):
    command(f"segment a.png --classes 2 --no-palette {tiles}")
    with Image.open(output("labels")) as picture:
        assert picture.mode == "L"
        assert_array_equal(picture, 1 + square)


@pytest.mark.parametrize("task", ["segment a.png", "denoise a.png", "refine a.npy"])
def test_a_spacing_with_too_many_numbers_is_named(command, photo, square, tiles, task):
    np.save("a.npy", square * 0.8 + 0.1)
    complaint = command(f"{task} --spacing 1,2,3 {tiles}", status=1).err
    assert "--spacing needs one number for each of 2 axes" in complaint


def test_ink_is_also_written_black_on_white(command, tiles):
    scan = np.full((60, 80), 200) + np.random.default_rng(0).normal(0, 4, (60, 80))
    scan[10:50:12, 8:70] = scan[11:50:12, 8:70] = 40
    Image.fromarray(scan.astype(np.uint8)).save("a.png", dpi=(300, 300))
    (record,) = command(f"segment a.png --find foreground --subject ink --json {tiles}").records
    with Image.open(record["outputs"][1]) as page:
        assert (page.mode, round(page.info["dpi"][0])) == ("L", 300)
        assert np.mean(np.array(page) == np.where(scan < 120, 0, 255)) > 0.99
    assert len(command("evaluate segcrf-out --json", record["outputs"][0]).records) == 1


def test_a_denoised_band_keeps_its_name_and_scale_but_labels_do_not(command, tiles):
    with rasterio.open(write_map("a.tif", bands(2, np.int16)), "r+") as file:
        file.descriptions, file.scales, file.offsets = ("rød", "nir"), (0.5, 2), (-1, 3)
        file.update_tags(1, STATISTICS_MAXIMUM=200)
    command(f"denoise a.tif {tiles}")
    with rasterio.open(output("denoised")) as file:
        assert (file.descriptions, file.scales, file.offsets) == (("rød", "nir"), (0.5, 2), (-1, 3))
        assert not file.tags(1)
    command(f"segment a.tif --classes 2 {tiles}")
    with rasterio.open(output("labels")) as file:
        assert file.scales == (1,)


def test_a_world_file_and_what_gdal_keeps_beside_a_file_carry_over(command, photo, tiles):
    Path("a.pgw").write_text("10\n0\n0\n-10\n500005\n4099995\n")
    band = '<PAMRasterBand band="1"><NoDataValue>7</NoDataValue></PAMRasterBand>'
    Path("a.png.aux.xml").write_text(f"<PAMDataset><SRS>EPSG:32633</SRS>{band}</PAMDataset>")
    finished = command(f"denoise a.png {tiles} --json")
    assert not finished.complaints
    with rasterio.open(finished.records[0]["outputs"][0]) as file:
        assert (file.crs, file.nodata) == ("EPSG:32633", 7)
        assert file.transform[:6] == (10, 0, 500_000, 0, -10, 4_100_000)


def test_the_lowest_logit_rules_out_its_class_and_not_its_pixel(command, square, tiles):
    logits = np.stack([1 - 2 * square, 2 * square - 1, 0 * square], -1).astype(np.float32)
    logits[:12, :, 2] = np.finfo(np.float32).min
    np.save("s.npy", logits)
    finished = command(f"refine s.npy --kind logits --smoothness 0.1 {tiles} --json")
    assert np.array_equal(segcrf.read_labels(finished.records[0]["outputs"][0]), square)
    assert not finished.complaints


def test_labels_that_are_nan_have_no_say(command, tiles):
    write_map("a.tif", np.where(VOID, np.nan, 1 + RIGHT)[None].astype(np.float32))
    assert f"({VOID.sum():,} masked)" in command(f"refine a.tif --kind labels {tiles}").out


def test_scores_of_another_place_than_their_image_are_refused(command, tiles):
    write_map("s.tif", (0.1 + 0.8 * RIGHT)[None].astype(np.float32))
    line = f"refine s.tif --image {write_map('a.tif', bands(1, np.uint8))} {tiles}"
    assert not command(line).complaints
    with rasterio.open("a.tif", "r+") as file:
        file.transform = rasterio.Affine(10, 0, 0, 0, -10, 0)
    assert "don't cover the image" in command(line, status=1).err


def test_the_colour_table_of_a_grey_tiff_is_kept(command, square, tiles):
    table = np.zeros((3, 256), np.uint16)
    table[0, 1] = table[2, 2] = 65535
    tags = [(320, "H", 768, table.ravel().tolist())]
    tifffile.imwrite("m.tif", np.uint8(square + 1), extratags=tags)
    for task in "denoise", "refine --kind labels":
        output = Path(command(f"{task} m.tif --json {tiles}").records[0]["outputs"][0])
        if output.suffix == ".tif":
            with tifffile.TiffFile(output) as tiff:
                assert (tiff.pages[0].colormap[:, :3] == table[:, :3]).all()
        else:
            assert segcrf.read_image(output)[0, 0].tolist() == [255, 0, 0]
