"""Inputs, samples, hints and denoising."""

import gc
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import segcrf
from segcrf import InputError, SegcrfWarning, tiled
from segcrf.base import patches
from segcrf.base.scene import Scene
from segcrf.imaging.resample import WORKING_SIZE
from segcrf.problem.result import Outputs
from segcrf.tasks.segmenting.rare import with_rare_tones
from segcrf.tasks.segmenting.survey import Survey


@pytest.fixture
def small_samples(monkeypatch):
    """Make a test's image too large to be its own sample."""
    monkeypatch.setattr(patches, "WHOLE_PIXELS", 2000)
    monkeypatch.setattr(patches, "_PATCH_PIXELS", 256)
    monkeypatch.setattr(patches, "_PATCHES", 12)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda array: da.from_array(array, (1, 13, 50)),
        lambda array: zarr.create_array({}, data=array, chunks=(2, 16, 16)),
        lambda array: np.asfortranarray(array.astype(">f4")),
        np.ndarray.tolist,
    ],
)
def test_any_kind_of_array(blobs, wrap):
    bands = np.stack([blobs((40, 50))[1], blobs((40, 50), noise=1)[1]])
    whole = segcrf.segment(bands, classes=2, channel_axis=0)
    result = tiled.segment(wrap(bands), classes=2, channel_axis=0, tile=30)
    assert_array_equal(result.labels, whole.labels)
    assert_array_equal(result.labels[::-3, 7], whole.labels[::-3, 7])
    assert_array_equal(result.crf.unary, whole.crf.unary)


def test_a_dask_array_is_computed_once(blobs):
    calls = []
    image = da.from_array(blobs((40, 50))[1], 25)
    counted = image.map_blocks(lambda block: calls.append(1) or block, meta=image._meta)
    tiled.segment(counted, classes=2, tile=15)
    assert len(calls) == 4


def test_one_model_serves_tiles_that_hold_one_class(small_samples):
    truth = np.repeat([[1, 2, 3]], 40, axis=1).repeat(80, axis=0)
    image = truth + np.random.default_rng(0).normal(0, 0.2, truth.shape)
    assert np.mean(tiled.segment(image, classes=3, tile=40).labels.compute() == truth) > 0.995


@pytest.mark.parametrize("classes", [None, 4])
def test_tones_too_rare_for_the_sample_are_found(classes, monkeypatch):
    monkeypatch.setattr(patches, "WHOLE_PIXELS", 100_000)
    monkeypatch.setitem(WORKING_SIZE, 2, 1500)
    truth = np.repeat([[1, 3]], 300, axis=1).repeat(500, axis=0)
    truth[40:56, 90:106], truth[400:416, 500:516] = 2, 4
    image = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    labels = tiled.segment(image, classes=classes, tile=300).labels.compute()
    assert np.sum(labels != truth) < 0.03 * 2 * 16**2


def test_a_blurred_edge_is_no_rare_tone(monkeypatch):
    monkeypatch.setattr(patches, "WHOLE_PIXELS", 200_000)
    image = np.tile(np.tanh(np.arange(-4000, 4000) / 3), (30, 1))
    survey = Survey(Scene(image[..., None], None, (1.0, 1.0)), 0)
    assert with_rare_tones(survey) is survey


def test_the_sample_finds_the_few_pixels_that_a_mask_leaves(blobs, small_samples):
    truth, image = blobs((120, 120), noise=0.2, width=3)
    mask = np.zeros(image.shape, bool)
    mask[100:, :20] = True
    labels = tiled.segment(image, classes=2, mask=da.from_array(mask), tile=60).labels.compute()
    assert np.mean(labels == (truth + 1) * mask) > 0.999


def test_a_label_that_the_sample_misses_survives(small_samples):
    labels = np.zeros((150, 150), np.uint8)
    labels[60:], labels[-7:, -7:] = 4, 9
    assert tiled.refine(labels, kind="labels", smoothness=0.5, tile=80).class_ids == (0, 4, 9)
    assert_array_equal(tiled.denoise(labels, tile=80).image, labels)


def test_scribbles_keep_their_ids_and_pixels(blobs, small_samples):
    truth, image = blobs((90, 120), noise=0.3, width=8)
    ids, marks = np.array([3, 700])[truth], np.zeros(truth.shape, int)
    marks[[11, 41, 71]] = ids[[11, 41, 71]]
    marks[55, 55] = ids[55, 55] = 703 - ids[55, 55]
    labels = tiled.segment(image, scribbles=da.from_array(marks), tile=50).labels.compute()
    assert_array_equal(labels[marks > 0], marks[marks > 0])
    assert np.mean(labels == ids) > 0.95


def test_a_box_leaves_out_a_lookalike(small_samples):
    truth = np.zeros((90, 120), int)
    truth[20:50, 30:70] = 1
    image = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    image[75:85, 100:115] += 1
    assert_array_equal(tiled.segment(image, box=(22, 12, 80, 60), tile=50).labels, truth)


@pytest.mark.parametrize(("shape", "tile"), [((150, 170), 60), ((12, 70, 20), 32)])
def test_grey_levels_have_no_seam(blobs, shape, tile):
    noisy = (blobs(shape, classes=3, noise=0.4)[1] * 50 + 70).clip(0, 255).astype(np.uint8)
    whole = segcrf.denoise(noisy, channel_axis=None)
    result = tiled.denoise(noisy, channel_axis=None, tile=tile)
    assert np.abs(result.image.compute().astype(int) - whole.image).max() <= 1
    assert whole.energy * (1 - 1e-9) <= result.energy <= whole.energy * (1 + 1e-5)
    assert result.before_energy == pytest.approx(whole.before_energy)
    assert (result.noise, result.sigma) == (whole.noise, whole.sigma)


def test_hot_pixels_go_even_if_no_sample_holds_one(monkeypatch):
    monkeypatch.setattr("segcrf.base.patches.WHOLE_PIXELS", 0)
    monkeypatch.setattr("segcrf.base.patches._PATCHES", 1)
    monkeypatch.setattr("segcrf.base.patches._PATCH_PIXELS", 1600)
    noisy = np.random.default_rng(0).normal(300, 30, (60, 150)).astype(np.uint16)
    noisy[[0, 30, 59, 8], [0, 10, 149, 120]] = 65535, 2000, 9000, 0
    result = tiled.denoise(noisy, tile=60)
    assert result.outliers == 4
    assert np.abs(result.image.compute() - 300.0).max() < 40


def test_denoising_keeps_the_axes_and_fills_the_mask(blobs):
    noisy = np.stack([blobs((50, 90), noise=0.2, seed=seed)[1] for seed in range(3)])
    mask = np.random.default_rng(0).random((50, 90)) > 0.1
    whole = segcrf.denoise(noisy, channel_axis=0, mask=mask)
    result = tiled.denoise(noisy, channel_axis=0, mask=mask, tile=45)
    np.testing.assert_allclose(result.image.compute(), whole.image, atol=0.02, strict=True)
    assert_array_equal(result.before, whole.before)
    assert_array_equal(result.mask, mask)


def test_a_binary_image_is_denoised_exactly(blobs):
    noisy = (blobs((70, 80))[0] == 1) ^ (np.random.default_rng(1).random((70, 80)) < 0.15)
    whole, result = segcrf.denoise(noisy), tiled.denoise(noisy, tile=23)
    np.testing.assert_array_equal(result.image.compute(), whole.image, strict=True)
    assert (result.status, result.energy) == ("optimal", pytest.approx(whole.energy))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tile": 0}, "tile must be"),
        ({"out": "labels.png"}, ".tif, .tiff or .zarr"),
        ({"mask": np.ones((3, 3))}, "mask has shape"),
        ({"mask": np.zeros((20, 30))}, "no pixel"),
        ({"image": np.zeros(50)}, "2 or 3 axes"),
        ({"image": np.zeros((5, 5), complex)}, "real numbers"),
        ({"classes": 2, "box": (0, 0, 9, 9)}, "leave out classes"),
    ],
)
def test_bad_arguments(blobs, scratch, keywords, message):
    with pytest.raises(InputError, match=message):
        tiled.segment(**{"image": blobs((20, 30))[1], **keywords})
    assert not list(scratch.iterdir())


def test_an_erased_class_gets_a_warning(blobs):
    with pytest.warns(SegcrfWarning, match="erased class"):
        tiled.segment(blobs((20, 30))[1], classes=2, smoothness=1e4, tile=20)


def test_grey_levels_refuse_other_solvers(blobs):
    with pytest.raises(InputError, match="leave out solver"):
        tiled.denoise(blobs((20, 30))[1], solver="icm")


def test_working_files_last_as_long_as_the_labels(blobs, scratch):
    labels = tiled.segment(blobs((20, 30))[1], classes=2, tile=10).labels
    gc.collect()
    assert labels.max().compute() == 2
    del labels
    gc.collect()
    assert not list(scratch.iterdir())


def test_an_interrupted_run_leaves_nothing(blobs, scratch, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Outputs, "store", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tiled.segment(blobs((20, 30))[1], classes=2, out=tmp_path / "labels.zarr")
    assert list(tmp_path.rglob("*")) == [scratch]


def test_without_dask_the_error_says_how_to_install_it():
    code = "import sys; sys.modules['dask'] = None; import segcrf.tiled"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "segcrf[dask]"' in finished.stderr.splitlines()[-1]
