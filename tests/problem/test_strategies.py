"""Whole, banded or in tiles, the energy is the same and what is said of it is true."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import segcrf
from segcrf import tiled
from segcrf.base import patches
from segcrf.base.scene import Scene
from segcrf.problem import banded, in_memory
from segcrf.problem.band import widened
from segcrf.tasks.segmenting.answer import case_of
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tasks.segmenting.routes import learn

SAMPLES = Path(__file__).parents[2] / "sample_images"
COFFEE = segcrf.read_image(SAMPLES / "coffee.png")[::2, ::2]
MARKS = segcrf.read_labels(SAMPLES / "coffee.scribbles.png")[::2, ::2]
BOX = (16, 4, 262, 198)
MODES = {
    "none": {},
    "classes": {"classes": 2},
    "box": {"box": BOX},
    "scribbles": {"scribbles": MARKS},
    "corrected": {"box": BOX, "scribbles": np.uint8([0, 0, 0, 1, 2, 0])[MARKS]},
}
every_mode = pytest.mark.parametrize("hints", MODES.values(), ids=MODES)


@pytest.fixture
def all_are_large(monkeypatch):
    """Send small images down the path of large ones."""
    monkeypatch.setattr(in_memory, "WHOLE_CELLS", 0)
    monkeypatch.setattr(in_memory, "_WHOLE_PIXELS_IF_LIGHT", 20_000)
    monkeypatch.setattr(banded, "_TILE_PIXELS", 100**2)


def assert_true_and_near_a_plain_solve(result):
    crf = result.crf
    labels, before = (
        np.searchsorted(result.class_ids, np.asarray(at)) for at in (result.labels, result.before)
    )
    assert (crf.energy(labels), crf.energy(before)) == (result.energy, result.before_energy)
    plain, least = segcrf.solve(crf).energy, crf.unary.min(axis=-1).sum(dtype=float)
    assert result.energy - least <= 1.005 * (plain - least)
    assert result.status != "optimal" or result.energy <= plain
    assert result.lower_bound is None or result.lower_bound <= plain


def page(side):
    ink = np.zeros((side, side), bool)
    ink[20:90, 20:120] = ink[110::23, 10:-10] = ink[100:-10, 133] = True
    ink[40:44, 170:174] = True
    return ink, np.random.default_rng(0).normal(np.where(ink, 60, 200), 15)


@every_mode
def test_banding_changes_neither_the_energy_nor_much_the_answer(hints, all_are_large):
    result = segcrf.segment(COFFEE, smoothness=10, **hints)
    assert (result.status, result.lower_bound) == ("banded", None)
    assert_true_and_near_a_plain_solve(result)
    pinned = hints.get("scribbles", 0 * MARKS) > 0
    if "box" in hints:
        pinned |= np.pad(np.zeros((194, 246), bool), ((4, 2), (16, 38)), constant_values=True)
    assert_array_equal(np.isinf(result.crf.unary).any(axis=-1), pinned)


@pytest.mark.parametrize("smoothness", [2, 7])
def test_the_band_keeps_what_the_coarse_level_misses(smoothness, all_are_large):
    ink, image = page(400)
    result = segcrf.segment(image, classes=2, smoothness=smoothness)
    assert result.status == "banded"
    assert np.mean(result.labels[100:][ink[100:]] == 1) > 0.98
    assert (result.labels[40:44, 170:174] == 1).all()
    assert_true_and_near_a_plain_solve(result)


def test_certify_gives_the_optimum_of_two_labels_at_any_size(all_are_large):
    result = segcrf.segment(COFFEE, box=BOX, smoothness=10, certify=True)
    assert (result.status, result.energy) == ("optimal", segcrf.solve(result.crf).energy)


def test_certify_bounds_more_labels_in_a_band(all_are_large):
    result = segcrf.segment(COFFEE[:150, :170], classes=3, smoothness=1, certify=True)
    assert result.status == "banded"
    assert 0 <= result.relative_gap < 0.1
    assert_true_and_near_a_plain_solve(result)


@pytest.mark.parametrize(
    ("shape", "classes", "smoothness"),
    [((260, 240), 3, 8), ((150, 170), 2, 1), ((30, 40, 50), 3, 1)],
)
def test_refine_is_banded_too(shape, classes, smoothness, all_are_large):
    rng = np.random.default_rng(0)
    hills = ndimage.gaussian_filter(rng.normal(size=(*shape, classes)), 10, axes=range(len(shape)))
    logits = 3 * np.eye(classes)[hills.argmax(axis=-1)] + rng.normal(size=hills.shape)
    mask = np.indices(shape)[-1] > 5
    result = segcrf.refine(logits, kind="logits", smoothness=smoothness, mask=mask)
    assert result.status == "banded"
    assert_array_equal(result.before, logits.argmax(axis=-1))
    assert_array_equal(result.labels[~mask], result.before[~mask])
    assert_true_and_near_a_plain_solve(result)


def test_limits_stop_the_band_and_say_so(all_are_large):
    result = segcrf.segment(COFFEE, classes=3, smoothness=10, time_limit=0)
    assert result.status == "time_limit"
    assert result.crf.energy(result.labels - 1) == result.energy


def test_threads_change_nothing_in_the_band(monkeypatch, all_are_large):
    outcomes = []
    for threads in "1", "3":
        monkeypatch.setenv("SEGCRF_THREADS", threads)
        outcomes.append(segcrf.segment(COFFEE, scribbles=MARKS, smoothness=10))
    assert_array_equal(outcomes[0].labels, outcomes[1].labels)


@every_mode
def test_tiles_solve_the_same_energy(hints):
    whole, result = segcrf.segment(COFFEE, **hints), tiled.segment(COFFEE, tile=120, **hints)
    assert_array_equal(result.crf.unary, whole.crf.unary)
    assert_array_equal(result.crf.weights, whole.crf.weights)
    assert result.guesses == whole.guesses
    assert_true_and_near_a_plain_solve(result)


@pytest.mark.parametrize("mode", ["box", "scribbles"])
def test_tiles_keep_the_cues_of_an_image_that_they_see_thinned(mode, monkeypatch, all_are_large):
    monkeypatch.setattr(patches, "WHOLE_PIXELS", 20_000)
    keywords = {"smoothness": 10, **MODES[mode]}
    whole, result = segcrf.segment(COFFEE, **keywords), tiled.segment(COFFEE, tile=120, **keywords)
    assert np.mean(result.labels.compute() == whole.labels) > 0.96
    assert_true_and_near_a_plain_solve(result)


def test_a_window_has_the_costs_of_the_whole_image():
    problem = learn(case_of(SegmentRequest(classes=3), Scene(COFFEE, None, (1.0, 1.0)))).problem
    whole, part = problem.crf(), problem.crf(np.s_[13:50, 27:90])
    assert_array_equal(part.unary, whole.unary[13:50, 27:90])
    assert_array_equal(part.weights[:, :-1, 1:-1], whole.weights[:, 13:49, 28:89])


def test_the_energy_outlasts_changes_to_the_image_and_pickling():
    image = COFFEE.copy()
    result = segcrf.segment(image, box=BOX)
    image[:] = 0
    assert pickle.loads(pickle.dumps(result)).crf.energy(result.labels) == result.energy


@pytest.mark.parametrize("reach", [0, 1, 2, 5, 30])
def test_widening_is_scipys(reach):
    pixels = np.random.default_rng(0).random((9, 40, 25)) < 0.002
    assert_array_equal(widened(pixels, reach), ndimage.maximum_filter(pixels, 2 * reach + 1))
