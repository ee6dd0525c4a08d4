from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import segcrf


def test_a_reference_adds_scores(command, square):
    clean = np.where(square, 180, 60).astype(np.uint8)
    noisy = (clean + np.random.default_rng(0).normal(0, 12, clean.shape)).astype(np.uint8)
    segcrf.write_image("a.png", noisy)
    segcrf.write_image("clean.png", clean)
    (record,) = command("denoise a.png --sigma 12 --reference clean.png --json --report").records
    restored = segcrf.read_image("segcrf-out/a.denoised.png")
    np.testing.assert_array_equal(restored, segcrf.denoise(noisy, sigma=12).image, strict=True)
    error = np.mean((restored - clean.astype(float)) ** 2)
    assert record["psnr"] == pytest.approx(10 * np.log10(255**2 / error))
    assert record["psnr"] > record["before_psnr"]
    assert "PSNR" in Path("segcrf-out/a.report.html").read_text("utf-8")


def test_the_output_has_the_inputs_format_shape_and_dtype(command, photo):
    bands = np.moveaxis(np.tile(photo, 2), -1, 0).astype(np.int16)
    tifffile.imwrite("b.tiff", bands, photometric="minisblack", planarconfig="separate")
    np.save("c.npy", photo / 255)
    rgba = np.dstack([photo, np.full(photo.shape[:2], 200, np.uint8)])
    segcrf.write_image("a.png", rgba)
    command("denoise a.png b.tiff c.npy --sigma 0")
    np.testing.assert_array_equal(Image.open("segcrf-out/a.denoised.png"), rgba, strict=True)
    np.testing.assert_array_equal(tifffile.imread("segcrf-out/b.denoised.tiff"), bands, strict=True)
    np.testing.assert_allclose(np.load("segcrf-out/c.denoised.npy"), photo / 255, strict=True)


def test_a_palette_label_map_stays_one(command, square):
    flipped = square ^ (np.random.default_rng(0).random(square.shape) < 0.03)
    segcrf.write_labels("a.png", 3 + 4 * flipped)
    assert "flips" in command("denoise a.png").out
    assert np.mean(segcrf.read_labels("segcrf-out/a.denoised.png") != 3 + 4 * square) < 0.01


def test_a_reference_in_other_units_is_refused(command, photo):
    segcrf.write_image("deep.png", photo * np.uint16(257))
    np.save("unit.npy", photo / 255)
    np.save("same.npy", photo.astype(float))
    for name in ("deep.png", "unit.npy"):
        assert "same units" in command("denoise a.png --reference", name, status=1).err
    assert "PSNR" in command("denoise a.png --reference same.npy").out


def test_a_palettes_transparency_is_kept(command, square):
    picture = Image.fromarray((square * (1 + np.arange(32) // 16)).astype(np.uint8))
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 0, 255])
    picture.save("a.png", transparency=0)
    command("denoise a.png")
    np.testing.assert_array_equal(segcrf.open_image("segcrf-out/a.denoised.png").mask, square)


def test_photons_are_reported_and_floats_written(command):
    counts = np.random.default_rng(0).poisson(np.linspace(1, 60, 96) * np.ones((96, 1)))
    tifffile.imwrite("c.tif", counts.astype(np.uint16))
    assert "Poisson noise of gain" in command("denoise c.tif --float-output").out
    written = tifffile.imread("segcrf-out/c.denoised.tif")
    assert (written.dtype, written.mean()) == (np.float32, pytest.approx(counts.mean(), rel=0.002))
    assert command("denoise c.tif --solver graphcut --json").records[0]["status"] == "optimal"
