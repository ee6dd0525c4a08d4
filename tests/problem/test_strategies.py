"""Whole, by one cut or in tiles, the energy is the same and what is said of it is true."""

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
from segcrf.costs.edges import Uniform
from segcrf.problem import in_memory, in_tiles, one_cut, passes
from segcrf.problem.band import widened
from segcrf.problem.problem import Problem
from segcrf.problem.solving import SolverChoice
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
    monkeypatch.setattr(in_tiles, "WHOLE_CELLS", 0)
    monkeypatch.setattr(passes, "CACHED_PIXELS", 100**2)
    monkeypatch.setattr(one_cut, "CACHED_PIXELS", 50**2)


def assert_true_and_near_a_plain_solve(result):
    crf = result.crf
    labels, before = (
        np.searchsorted(result.class_ids, np.asarray(at)) for at in (result.labels, result.before)
    )
    assert (crf.energy(labels), crf.energy(before)) == (result.energy, result.before_energy)
    plain, least = segcrf.solve(crf).energy, crf.unary.min(axis=-1).sum(dtype=float)
    assert result.energy - least <= 1.005 * (plain - least)
    if len(result.class_ids) == 2:
        assert (result.status, result.energy, result.lower_bound) == ("optimal", plain, plain)
    return plain


def page(side):
    ink = np.zeros((side, side), bool)
    ink[20:90, 20:120] = ink[110::23, 10:-10] = ink[100:-10, 133] = True
    ink[40:44, 170:174] = True
    return ink, np.random.default_rng(0).normal(np.where(ink, 60, 200), 15)


@every_mode
def test_banding_changes_neither_the_energy_nor_much_the_answer(hints, all_are_large):
    result = segcrf.segment(COFFEE, smoothness=10, **hints)
    if len(result.class_ids) > 2:
        assert (result.status, result.lower_bound) == ("banded", None)
    assert_true_and_near_a_plain_solve(result)
    pinned = hints.get("scribbles", 0 * MARKS) > 0
    if "box" in hints:
        pinned |= np.pad(np.zeros((194, 246), bool), ((4, 2), (16, 38)), constant_values=True)
    assert_array_equal(np.isinf(result.crf.unary).any(axis=-1), pinned)


def test_the_band_keeps_what_the_coarse_level_misses(all_are_large):
    ink, image = page(300)
    image[200:, 200:] += 150
    result = segcrf.segment(image, classes=3, smoothness=7)
    assert result.status == "banded"
    assert np.mean(result.labels[100:, :200][ink[100:, :200]] == 1) > 0.98
    assert (result.labels[40:44, 170:174] == 1).all()
    assert_true_and_near_a_plain_solve(result)


@pytest.mark.parametrize("shape", [(700,), (1, 90), (61, 83), (9, 14, 11)])
@pytest.mark.parametrize("smoothness", [0, 0.6, 3, 40, 1e4])
def test_one_cut_is_the_least_optimum_that_pymaxflow_finds(shape, smoothness, monkeypatch):
    monkeypatch.setattr(one_cut, "CACHED_PIXELS", 150)
    rng = np.random.default_rng(0)
    logits = np.rint(np.linspace(-4, 4, shape[-1]) + rng.normal(0, 2, shape))  # with ties
    keywords = {"kind": "logits", "class_axis": None, "mask": rng.random(shape) < 0.9}
    result = segcrf.refine(logits, smoothness=smoothness, **keywords)
    peer = segcrf.solve(result.crf, maxflow="pymaxflow")
    assert_array_equal(result.labels, peer.labels)
    assert (result.status, result.energy) == ("optimal", peer.energy)
    assert result.before_energy == result.crf.energy(result.before)


@pytest.mark.parametrize("has_room", [True, False])
def test_a_weak_patch_is_decided_as_a_whole(has_room, all_are_large, monkeypatch):
    """It pays for three sides of its outline to save the fourth, and so must go."""
    if not has_room:
        for module in in_memory, one_cut:
            monkeypatch.setattr(module, "memory_limit", lambda: 0)
    chances = np.full((200, 260), 0.01)
    chances[40:160, 20:130], chances[40:160, 130:240] = 0.504, 0.99
    result = segcrf.refine(chances, smoothness=2, balance=0)
    assert not result.labels[:, :125].any()
    assert_true_and_near_a_plain_solve(result)


def test_certify_bounds_more_labels_in_tiles(all_are_large):
    result = segcrf.segment(COFFEE[:150, :170], classes=3, smoothness=1, certify=True)
    assert 0 <= result.relative_gap < 0.1
    assert result.lower_bound <= assert_true_and_near_a_plain_solve(result)


@pytest.mark.parametrize(
    ("shape", "classes", "smoothness", "status"),
    [
        ((260, 240), 3, 8, "banded"),
        ((150, 170), 2, 1, "optimal"),
        ((30, 40, 50), 3, 1, "converged"),
    ],
)
def test_refine_takes_the_same_ways(shape, classes, smoothness, status, all_are_large):
    rng = np.random.default_rng(0)
    hills = ndimage.gaussian_filter(rng.normal(size=(*shape, classes)), 10, axes=range(len(shape)))
    logits = 3 * np.eye(classes)[hills.argmax(axis=-1)] + rng.normal(size=hills.shape)
    mask = np.indices(shape)[-1] > 5
    result = segcrf.refine(logits, kind="logits", smoothness=smoothness, mask=mask)
    assert result.status == status
    assert_array_equal(result.before, logits.argmax(axis=-1))
    assert_array_equal(result.labels[~mask], result.before[~mask])
    assert_true_and_near_a_plain_solve(result)


@pytest.mark.parametrize("classes", [2, 3])
def test_limits_stop_a_large_solve_and_say_so(classes, all_are_large):
    result = segcrf.segment(COFFEE, classes=classes, smoothness=10, time_limit=0)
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


def test_a_wide_halo_is_not_computed_many_times_over():
    seen = []

    class Wide:
        halo = 112

        def costs(self, scene):
            seen.append(scene.pixels.size)
            return np.concatenate([scene.pixels, -scene.pixels], axis=-1).astype(np.float32)

    scene = Scene(np.ones((60, 150, 150, 1)), None, (1.0, 1.0, 1.0))
    assert in_memory.solve_in_memory(
        Problem(scene, (0, 1), (Wide(),), Uniform(), 1), SolverChoice()
    ).labels.all()
    assert sum(seen) < 2 * scene.pixels.size
