"""What micrographs bring: hot pixels, clipped noise, crowds of like things, other exposures."""

import numpy as np
import pytest
from scipy import ndimage

import segcrf
from segcrf import tiled
from tests import scenes
from tests.scenes import disc, iou, noisy

IDS = scenes.cell_ids()
CELLS = noisy(300 + 200 * (IDS > 0), 30).astype(np.uint16)


def centre(id_):
    return tuple(map(int, ndimage.center_of_mass(id_ == IDS)))


def count(mask):
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[1]


MARKS = np.zeros(IDS.shape, int)
MARKS[disc(IDS.shape, centre(8), 3)], MARKS[0, 10:150] = 2, 1
WAYS = {
    "none": {},
    "foreground": {"find": "foreground"},
    "tones": {"find": "tones"},
    "scribbles": {"scribbles": MARKS},
    "box": {"box": (30, 30, 130, 98)},
}
every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def spiked(image, spikes, value):
    image = image.copy()
    image.flat[np.random.default_rng(spikes).choice(image.size, spikes)] = value
    return image


@every_way
@pytest.mark.parametrize(("spikes", "value"), [(3, 65535), (20, 4095), (150, 65535), (20, 0)])
def test_hot_and_dead_pixels_change_no_object(way, spikes, value):
    clean = segcrf.segment(CELLS, **way)
    result, top = segcrf.segment(spiked(CELLS, spikes, value), **way), clean.class_ids[-1]
    assert result.class_ids == clean.class_ids
    assert iou(result.labels == top, clean.labels == top) > 0.99
    assert count(result.labels == top) == count(clean.labels == top) > 5
    assert count(result.labels != top) == 1


def test_hot_pixels_in_one_channel_and_in_tiles():
    image = np.dstack([CELLS[::-1], spiked(CELLS, 60, 65535)])
    whole = segcrf.segment(image, scribbles=MARKS, channels=[1])
    tiles = tiled.segment(image, scribbles=MARKS, channels=[1], tile=50)
    assert iou(whole.labels == 2, IDS > 0) > 0.99
    assert np.array_equal(tiles.crf.unary, whole.crf.unary)


def test_hot_pixels_are_counted_and_can_be_kept():
    image = spiked(CELLS, 20, 4095)
    assert segcrf.segment(image, find="tones").left_out == {"hot_pixels": 20}
    kept = segcrf.segment(image, find="tones", keep_hot_pixels=True, smoothness=0)
    assert kept.left_out == {}
    assert np.array_equal(kept.labels == kept.class_ids[-1], image == 4095)


def test_sparse_spots_are_no_hot_pixels():
    points = np.zeros((200, 200))
    points[20::40, 20::40] = 1
    image = noisy(100 * ndimage.gaussian_filter(points, 0.8), 0.3)
    assert count(segcrf.segment(image, find="foreground").labels == 1) == 25


@every_way
@pytest.mark.parametrize("ground", [5, -5])
def test_clipped_noise_makes_no_objects(way, ground):
    truth = disc(IDS.shape, (58, 60), 26)
    result = segcrf.segment(noisy(np.where(truth, 40, ground), 18).clip(0).astype(np.uint8), **way)
    found = result.labels == result.class_ids[-1]
    assert count(found) == 1
    assert iou(found, truth) > 0.93


@pytest.mark.parametrize("label", [1, 3])
@pytest.mark.parametrize("image", [CELLS, scenes.section(IDS > 0)], ids=["flat", "stained"])
def test_a_mark_of_one_pixel_takes_its_whole_object_and_no_other(image, label):
    marks = MARKS.copy()
    marks[centre(21)] = label
    result = segcrf.segment(image, scribbles=marks)
    assert np.mean(result.labels[IDS == 21] == label) > 0.9
    assert iou(result.labels == 2, (IDS > 0) & (IDS != 21)) > 0.85
    assert set(range(1, IDS.max() + 1)) - set(IDS[result.labels == 2]) == {21}
    assert np.array_equal(
        tiled.segment(image, scribbles=marks, tile=60).crf.unary, result.crf.unary
    )


def test_a_mark_takes_a_whole_object_in_a_volume():
    ids = scenes.cell_ids((32, 48, 48), radius=5, pitch=16)
    marks = np.zeros(ids.shape, int)
    marks[0], marks[ids == 1], marks[*np.argwhere(ids == 9)[200]] = 1, 2, 3
    labels = segcrf.segment(noisy(ids > 0, 0.1), scribbles=marks, channel_axis=None).labels
    assert np.mean(labels == np.select([ids == 9, ids > 0], [3, 2], 1)) > 0.999


CROWD = scenes.cell_ids((180, 240), radius=5, pitch=12) > 0


def test_dots_on_a_stained_section_find_the_other_nuclei():
    marks, rng = np.zeros(CROWD.shape, int), np.random.default_rng(0)
    for label, inside in enumerate((~CROWD, CROWD), 1):
        marks[*rng.permutation(np.argwhere(ndimage.binary_erosion(inside)))[:5].T] = label
    assert iou(segcrf.segment(scenes.section(CROWD), scribbles=marks).labels == 2, CROWD) > 0.8


@pytest.mark.parametrize("classes", [None, 2])
def test_a_stained_section_is_smoothed_by_the_size_of_its_nuclei(classes):
    assert iou(segcrf.segment(scenes.section(CROWD), classes=classes).labels == 1, CROWD) > 0.8


@pytest.fixture(scope="module", params=["colors", "trained"])
def model(request):
    if request.param == "colors":
        return segcrf.segment(CELLS, classes=2).model
    return segcrf.train([CELLS[:64, :64]], [1 + (IDS[:64, :64] > 0)], smoothness=1)


@pytest.mark.parametrize(("gain", "offset"), [(0.5, 0), (1.5, 0), (1, 70), (0.5, 150), (257, 0)])
def test_a_model_adapts_to_another_exposure_but_not_to_another_field(model, gain, offset):
    other = noisy(300 + 210 * (IDS[::-1] % 3 == 1), 30, seed=1)
    for image, adapts in (other, False), (gain * other + offset, True):
        result = segcrf.segment(image, model=model)
        assert iou(result.labels == 2, IDS[::-1] % 3 == 1) > 0.95
        assert ("adapt" in result.guesses) == adapts
    empty = gain * noisy(np.full(IDS.shape, 300.0), 30, seed=2) + offset
    assert np.mean(segcrf.segment(empty, model=model).labels == 2) < 0.01
    assert "adapt" not in segcrf.segment(image, model=model, adapt=False).guesses


@pytest.mark.parametrize(("noise", "kind"), [(30, "mixtures"), (70, "softmax")])
def test_the_model_of_strokes_learns_texture_if_it_must_and_knows_the_ground(noise, kind, tmp_path):
    image, marks = noisy(300 + 200 * (IDS > 0), noise), MARKS.copy()
    marks[disc(IDS.shape, centre(8), 8)] = 2
    segcrf.segment(image, scribbles=marks).model.save(tmp_path / "cells")
    model = segcrf.Model.load(tmp_path / "cells")
    assert (model._appearance.KIND, model.background) == (kind, 1)
    assert len(segcrf.objects(segcrf.segment(image[::-1], model=model))) == IDS.max()
