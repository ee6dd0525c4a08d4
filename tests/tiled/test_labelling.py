"""Tiles against the whole image solved at once."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segcrf
from segcrf import InputError, SegcrfWarning, tiled
from segcrf.tiled import scheduling

LOGITS = {"kind": "logits"}


def assert_same(result, whole):
    assert result.status == "optimal"
    assert_array_equal(result.labels, whole.labels)
    assert_array_equal(result.before, whole.before)
    assert_array_equal(result.mask, whole.mask)
    assert result.energy == pytest.approx(whole.energy, rel=1e-12)
    assert result.before_energy == pytest.approx(whole.before_energy, rel=1e-12)
    assert result.lower_bound <= whole.energy
    assert result.relative_gap < 1e-6


@pytest.mark.parametrize(
    ("shape", "tile"),
    [((61, 83), 17), ((61, 83), 60), ((3, 90), 7), ((9, 8), 1), ((19, 23, 26), 11), ((9, 9), None)],
)
@pytest.mark.parametrize("smoothness", [0, 0.7, 2.5])
def test_two_labels_reach_the_whole_optimum(logits, shape, tile, smoothness):
    scores = logits(shape)
    whole = segcrf.refine(scores, smoothness=smoothness, **LOGITS)
    assert_same(tiled.refine(scores, smoothness=smoothness, tile=tile, **LOGITS), whole)


def slope(shape):
    """Noisy logits of label 1 that rise from left to right, so that both labels keep a side."""
    return np.linspace(-5, 5, shape[-1]) + np.random.default_rng(0).normal(0, 2, shape)


@pytest.mark.parametrize(("smoothness", "classes_left"), [(25, 2), (1e5, 1)])
def test_leftovers_that_span_many_tiles_are_solved(smoothness, classes_left):
    scores = slope((60, 110))
    whole = segcrf.refine(scores, smoothness=smoothness, **LOGITS)
    assert len(np.unique(whole.labels)) == classes_left
    assert_same(tiled.refine(scores, smoothness=smoothness, tile=12, **LOGITS), whole)


@pytest.mark.parametrize(("size", "smoothness"), [(1, 1e20), (1e-6, 1), (1e-20, 1)])
def test_small_costs_decide_under_any_smoothness(size, smoothness):
    scores = size * (slope((20, 30)) + 0.5)
    result = tiled.refine(scores, smoothness=smoothness, tile=12, **LOGITS)
    assert result.labels.all()
    assert_same(result, segcrf.refine(scores, smoothness=smoothness, **LOGITS))


def test_ties_and_lopsided_costs_break_as_in_the_whole_image():
    hard = np.random.default_rng(1).integers(2, size=(40, 50))
    keywords = {"kind": "labels", "smoothness": 1.5, "pairwise": [[0.25, 1], [1, 0]]}
    whole = segcrf.refine(hard, **keywords)
    assert 0.05 < whole.labels.mean() < 0.95
    assert_same(tiled.refine(hard, tile=13, **keywords), whole)


def test_a_region_too_large_is_not_called_optimal(monkeypatch):
    monkeypatch.setattr(scheduling, "_REGION_BYTES", 100_000)
    scores = slope((60, 110))
    whole = segcrf.refine(scores, smoothness=25, **LOGITS)
    with pytest.warns(SegcrfWarning, match="not proven"):
        result = tiled.refine(scores, smoothness=25, tile=16, **LOGITS)
    assert (result.status, result.lower_bound) == ("converged", None)
    assert result.energy == pytest.approx(whole.crf.energy(result.labels))
    assert whole.energy <= result.energy < result.before_energy


def test_segment_with_a_mask_and_spacing(blobs):
    image = blobs((14, 30, 33))[1]
    mask = np.ones(image.shape, bool)
    mask[:, :20, :20] = False  # more than a tile with its margin
    keywords = {"classes": 2, "mask": mask, "spacing": (3, 1, 1), "channel_axis": None}
    assert_same(tiled.segment(image, tile=12, **keywords), segcrf.segment(image, **keywords))


def test_a_trained_model_sees_past_the_tile(blobs):
    truth, image = blobs((90, 130), noise=1.0)
    model = segcrf.train([image], [truth * 300 + 7])
    result = tiled.segment(image, model=model, tile=50)
    assert_same(result, segcrf.segment(image, model=model))
    assert result.labels.dtype == np.uint16


def test_refine_follows_the_image_and_masks_nan_once(blobs, logits):
    image, scores = blobs((50, 60))[1], np.moveaxis(logits((50, 60)), -1, 0)[np.newaxis].copy()
    scores[0, 0, 18:22, 5:45] = np.nan
    with pytest.warns(SegcrfWarning):
        whole = segcrf.refine(scores, image, class_axis=1, **LOGITS)
    with pytest.warns(SegcrfWarning, match="160 of its pixels") as caught:
        result = tiled.refine(scores, image, class_axis=1, tile=20, **LOGITS)
    assert_same(result, whole)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("shape", "tile", "smoothness"),
    [((90, 110), 25, 0.6), ((90, 110), 25, 2), ((20, 24, 28), 13, 1)],
)
def test_more_labels_come_within_a_thousandth(logits, shape, tile, smoothness):
    scores = logits(shape, classes=4)
    whole = segcrf.refine(scores, smoothness=smoothness, **LOGITS)
    result = tiled.refine(scores, smoothness=smoothness, tile=tile, **LOGITS)
    assert result.energy == pytest.approx(whole.crf.energy(result.labels), rel=1e-12)
    assert result.energy - whole.energy < 1e-3 * (whole.energy - whole.crf.unary.min(-1).sum())


@pytest.mark.parametrize("solver", ["graphcut", "icm", "bp"])
def test_no_pass_raises_the_energy(logits, solver):
    scores, keywords = logits((40, 50), classes=3), {"smoothness": 3, **LOGITS}
    crf = segcrf.refine(scores, **keywords).crf
    results = [
        tiled.refine(scores, tile=10, solver=solver, max_iter=n, **keywords) for n in (1, 2, 3)
    ]
    energies = [crf.energy(result.labels) for result in results]
    assert energies[0] > energies[1] >= energies[2]
    assert [entry.energy for entry in results[2].history] == pytest.approx(energies)
    assert results[0].status == "max_iter"


def test_certify_gives_a_true_bound(logits):
    scores, keywords = logits((50, 60), classes=3), {"smoothness": 0.5, "certify": True, **LOGITS}
    result = tiled.refine(scores, tile=30, **keywords)
    assert result.lower_bound <= segcrf.refine(scores, solver="trws", **keywords).energy
    assert result.relative_gap < 0.05


def test_the_number_of_threads_or_tasks_changes_nothing(logits, monkeypatch):
    scores = logits((50, 60), classes=3)
    with dask.config.set(num_workers=1):
        one = tiled.refine(scores, tile=16, **LOGITS)
    monkeypatch.setattr(scheduling, "_MOST_TASKS", 5)
    with dask.config.set(num_workers=3):
        three = tiled.refine(scores, tile=16, **LOGITS)
    assert_array_equal(one.labels, three.labels)
    assert one.energy == three.energy


def test_costs_that_no_cut_represents_are_refused(logits):
    with pytest.raises(InputError, match="trws"):
        tiled.refine(logits((20, 20)), pairwise=[[1, 0], [0, 1]], tile=10, **LOGITS)


def test_a_time_limit_stops_the_passes(logits):
    result = tiled.refine(logits((50, 60)), tile=16, time_limit=0, **LOGITS)
    assert (result.status, result.lower_bound) == ("time_limit", None)
    assert result.crf.energy(result.labels.compute()) == result.energy
