"""A Segmenter gives what segment gives, and does each piece of work once."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.costs.working_image import WorkingImage
from segcrf.problem import one_cut
from segcrf.tasks.segmenting import segmenter as module

SAMPLES = Path(segcrf.__file__).parents[1] / "sample_images"
BOX = (10, 10, 140, 110)


def crop(name):
    return segcrf.read_image(SAMPLES / name)[50:170, 100:260]


@pytest.mark.parametrize("name", ["chelsea.png", "text.png"])
@pytest.mark.parametrize("first", [{"box": BOX}, {"points": [(80, 60, 1)]}, {}])
def test_each_update_gives_the_result_of_segment(name, first):
    image, random = crop(name), np.random.default_rng(0)
    segmenter, marks = segcrf.Segmenter(image, seed=3), np.zeros(image.shape[:2], np.uint8)
    marks[60, 70:90] = 1
    for label in (2, 1, 2):
        row, column = random.integers(20, 100, 2)
        marks[row : row + 3, column : column + 20] = label
        result = segmenter.update(scribbles=marks, **first)
        fresh = segcrf.segment(image, scribbles=marks, seed=3, **first)
        assert np.array_equal(result.labels, fresh.labels)
        assert (result.energy, result.guesses) == (fresh.energy, fresh.guesses)


@pytest.mark.parametrize("first", [{"box": BOX}, {}])
def test_a_cut_goes_on_from_the_last_flow_to_the_optimum(first, monkeypatch):
    monkeypatch.setattr(one_cut, "CACHED_PIXELS", 5000)
    posed, pose = [], one_cut._Grid.pose_edges
    monkeypatch.setattr(one_cut._Grid, "pose_edges", lambda *job: posed.append(pose(*job)))
    image, random = crop("chelsea.png"), np.random.default_rng(1)
    mask = random.random(image.shape[:2]) > 0.05
    segmenter = segcrf.Segmenter(image, mask=mask, smoothness=4)
    marks = np.zeros(mask.shape, np.uint8)
    marks[60, 70:90], marks[15] = 1, 2
    segmenter.update(scribbles=marks, **first)
    posed.clear()
    for label in (2, 1, 0, 2, 1):  # strokes that cross, erase and overturn each other
        marks[70:72, random.integers(20, 60) : random.integers(80, 130)] = label
        result = segmenter.update(scribbles=marks, **first)
        crf, before = result.crf, np.searchsorted(result.class_ids, result.before)
        best = segcrf.solve(crf, "graphcut")
        assert np.array_equal(np.take(result.class_ids, best.labels)[mask], result.labels[mask])
        assert result.energy == pytest.approx(best.energy, rel=1e-9)
        before[~mask] = 0
        assert result.before_energy == pytest.approx(crf.energy(before), rel=1e-9)
    assert not posed
    segmenter.update(scribbles=marks, smoothness=9, **first)
    assert posed


def test_the_working_image_is_made_once_for_all_corrections(monkeypatch):
    made, make = [], WorkingImage.__init__
    monkeypatch.setattr(WorkingImage, "__init__", lambda *parts: made.append(make(*parts)))
    segmenter, clicks = segcrf.Segmenter(crop("chelsea.png")), [(80, 60, 1), (20, 20, 2)]
    for count in range(3):
        segmenter.update(box=BOX, points=clicks[:count])
    assert len(made) == 1


def test_options_hold_for_each_update_unless_it_has_its_own():
    image = crop("chelsea.png").copy()
    fresh = segcrf.segment(image, box=BOX, smoothness=3, solver="icm")
    segmenter = segcrf.Segmenter(image, smoothness=3, solver="icm")
    image[...] = 0
    assert segmenter.update(box=BOX, smoothness=0).changed == 0
    assert np.array_equal(segmenter.update(box=BOX).labels, fresh.labels)
    with pytest.raises(segcrf.InputError, match="solver"):
        segcrf.Segmenter(image, solver="best")


def test_an_update_cancels_one_that_is_under_way(monkeypatch):
    segmenter, answer = segcrf.Segmenter(crop("chelsea.png")), module.answer
    began = threading.Event()

    def endless_at_first(*job):
        is_first = not began.is_set()
        began.set()
        while is_first:
            answer(*job)
        return answer(*job)

    monkeypatch.setattr(module, "answer", endless_at_first)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(segmenter.update, box=BOX)
        began.wait()
        assert segmenter.update(box=BOX, points=[(80, 60, 1)]).labels[60, 80] == 1
        with pytest.raises(CancelledError):
            first.result()
