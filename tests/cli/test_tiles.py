import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

import segcrf
from segcrf.batch import pipeline


def test_segment_matches_the_whole_image(command, photo, written):
    [whole] = command("segment a.png --classes 2 --json --out whole").records
    [record] = command("segment a.png --classes 2 --json --tile 10 --save-model m.npz").records
    assert written() == ["a.compare.png", "a.labels.tif", "a.overlay.png"]
    assert record["energy"] == pytest.approx(whole["energy"])
    assert np.array_equal(*(segcrf.read_labels(each["outputs"][0]) for each in (whole, record)))
    assert segcrf.Model.load("m.npz").class_ids == (1, 2)
    assert "skipped" in command("segment a.png --classes 2 --tile 10 --skip-existing").out


def test_the_preview_is_reduced(command, photo, monkeypatch):
    monkeypatch.setattr(pipeline, "_PREVIEW_PIXELS", 100)
    command("segment a.png --classes 2 --tile 10")
    assert segcrf.read_image("segcrf-out/a.overlay.png").shape == (8, 11, 3)


@pytest.mark.parametrize("name", ["marks.png", "marks.npy"])
def test_scribbles(command, photo, square, name):
    marks = np.zeros(square.shape, np.uint8)
    marks[1:3], marks[10:13, 12:20] = 3, 6
    segcrf.write_labels(name, marks)
    command(f"segment a.png --scribbles {name} --tile 10")
    assert np.array_equal(segcrf.read_labels("segcrf-out/a.labels.tif"), np.where(square, 6, 3))


def test_a_zarr_volume_with_nodata_and_a_flat_mask(command, square):
    volume = np.stack([square * 9.0 + 1] * 6) + np.random.default_rng(0).random((6, 24, 32))
    volume[0] = -9999
    zarr.create_array("v.zarr", data=volume, chunks=(2, 8, 8))
    kept = np.arange(32) * np.ones((24, 1)) > 3
    segcrf.write_image("kept.png", kept)
    for _ in range(2):
        command("segment v.zarr --classes 2 --tile 16 --zarr --nodata -9999 --mask kept.png")
    assert np.array_equal(zarr.load("segcrf-out/v.labels.zarr"), (square + 1) * kept * (volume > 0))


@pytest.mark.parametrize("options", ["", "--image a.png"])
def test_refine_takes_the_bands_of_a_tiff_as_classes(command, photo, square, options):
    chances = np.stack([~square, square]) * np.float32(0.8) + np.float32(0.1)
    chances[:, 2, 2] = 0.1, 0.9
    tifffile.imwrite("s.tif", chances, planarconfig="separate", tile=(16, 16))
    command(f"refine s.tif --tile 10 --smoothness 1 {options}")
    assert np.array_equal(segcrf.read_labels("segcrf-out/s.labels.tif"), square)


@pytest.mark.parametrize("channels", [0, slice(None)])
def test_denoise(command, photo, written, channels):
    np.save("b.npy", photo[..., channels])
    command("denoise b.npy --tile 16")
    assert written() == ["b.compare.png", "b.denoised.tif"]
    restored = segcrf.read_image("segcrf-out/b.denoised.tif")
    assert np.array_equal(restored, segcrf.denoise(photo[..., channels]).image)


@pytest.mark.parametrize(
    "line",
    [
        "segment a.png --tile 9 --report",
        "refine a.png --tile 9 --dense",
        "denoise a.png --tile 9 --reference a.png",
        "denoise a.png --zarr",
    ],
)
def test_options_that_cannot_apply(command, photo, line):
    assert "--tile" in command(line, status=2).err


def test_without_the_extra(command, photo, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install "segcrf[dask]"' in command("segment a.png --tile 9", status=1).err
    assert not Path("segcrf-out").exists()


@pytest.mark.parametrize("options, suffix", [("", "tif"), ("--zarr", "zarr")])
def test_a_box_writes_its_cutout(command, photo, square, options, suffix):
    assert (
        "an object of 144 pixels"
        in command(f"segment a.png --box 7,3,25,21 --no-soft --tile 10 {options}").out
    )
    cut = (zarr.load if options else tifffile.imread)(f"segcrf-out/a.cutout.{suffix}")
    assert np.array_equal(cut, np.dstack([photo, 255 * square]) * square[..., None])
    if not options:
        assert np.array_equal(segcrf.open_image("segcrf-out/a.cutout.tif").mask, square)


def test_a_batch_keeps_its_pictures_apart(command, square):
    truths = np.stack([square, ~square, np.roll(square, 9)])
    logits = np.stack([~truths, truths], axis=1) + np.random.default_rng(0).normal(0, 0.4, (24, 32))
    np.save("s.npy", logits * np.array([1, 0.1, 1])[:, None, None, None])
    line = "refine s.npy --kind logits --class-axis 1 --smoothness 0.2 --json"
    [whole], [record] = command(f"{line} --out whole").records, command(f"{line} --tile 10").records
    assert (record["guesses"], record["energy"]) == (whole["guesses"], whole["energy"])
    assert record["guesses"]["batch"]
    assert np.array_equal(*(segcrf.read_labels(each["outputs"][0]) for each in (whole, record)))


@pytest.mark.parametrize("options, suffix", [("", "png"), ("--tile 20", "tif")])
def test_naming_ink_is_enough_for_its_page(command, options, suffix):
    ink = np.zeros((48, 64), bool)
    ink[8::12, 6:58] = ink[9::12, 6:58] = True
    page = np.random.default_rng(0).normal(np.where(ink, 40, 210), 4)
    segcrf.write_image("a.png", page.astype(np.uint8))
    command(f"segment a.png --subject ink {options}")
    assert np.array_equal(segcrf.read_image(f"segcrf-out/a.ink.{suffix}"), 255 * ~ink)


@pytest.mark.parametrize("tiles", ["", "--tile 16"])
def test_bands_that_may_be_slices_are_a_reported_guess(command, square, tiles):
    np.save("a.npy", square[..., np.newaxis] * np.arange(1, 9.0))
    (warning,) = command(f"segment a.npy --classes 2 {tiles}").complaints
    assert "taken as a volume" in warning and "--channel-axis -1" in warning
    for axis, shape in ("-1", square.shape), ("none", (*square.shape, 8)):
        finished = command(f"segment a.npy --classes 2 --json {tiles} --channel-axis {axis}")
        assert segcrf.read_labels(finished.records[0]["outputs"][0]).shape == shape
        assert not finished.complaints
