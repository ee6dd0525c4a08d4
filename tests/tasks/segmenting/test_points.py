"""Clicks: alone, with a box and with strokes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import segcrf
from segcrf.tasks.segmenting import answer
from segcrf.tasks.segmenting.routes import learn
from tests import scenes

SAMPLES = Path(__file__).parents[3] / "sample_images"
ROWS, COLUMNS = np.indices((60, 100))
LEFT, RIGHT = ((ROWS - 30) ** 2 + (COLUMNS - x) ** 2 < 14**2 for x in (28, 72))
TWINS = (LEFT | RIGHT) + np.random.default_rng(0).normal(0, 0.05, LEFT.shape)


def found(image=TWINS, **hints):
    return segcrf.segment(image, **hints).labels == 1


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def test_one_click_finds_one_object_and_a_second_adds_its_twin():
    result = segcrf.segment(TWINS, points=[(28, 30, 1)])
    assert result.class_ids == (0, 1)
    assert result.crf.energy(result.labels) == result.energy
    assert iou(result.labels == 1, LEFT) > 0.95
    assert iou(found(points=[(28, 30, 1), (72, 30, 1)]), LEFT | RIGHT) > 0.95


def test_a_click_in_a_field_of_nuclei_finds_the_one_under_it():
    path = sorted((SAMPLES / "nuclei").iterdir())[0]
    image = segcrf.read_image(path)
    ids = segcrf.read_labels(next((SAMPLES / "nuclei_truth").glob(f"{path.stem}.*")))
    segmenter, scores = segcrf.Segmenter(image), []
    for nucleus in (ids == id_ for id_ in np.unique(ids)[1:7]):
        y, x = np.unravel_index(ndimage.distance_transform_edt(nucleus).argmax(), ids.shape)
        scores.append(iou(segmenter.update(points=[(x, y, 1)]).labels == 1, nucleus))
    assert np.median(scores) > 0.8 and min(scores) > 0.4


def test_pieces_that_touch_no_click_are_not_the_object():
    image = segcrf.read_image(SAMPLES / "coffee.png")[::3, ::3]
    for x, y in np.random.default_rng(0).integers(10, 120, (6, 2)):
        pieces = ndimage.label(found(image, points=[(x, y, 1)]), np.ones((3, 3)))[0]
        assert np.mean(pieces[pieces > 0] == pieces[y, x]) > 0.99


def test_a_correction_mends_its_error_and_leaps_over_nothing():
    rng = np.random.default_rng(0)
    bar = (abs(ROWS - 30) < 20) & (abs(COLUMNS - 50) < 5)
    blots = [scenes.disc(bar.shape, (30, x), 11) & ~bar for x in (35, 65)]
    image = np.dstack([bar, blots[0] | blots[1], 0 * bar]) + rng.normal(0, 0.05, (60, 100, 3))
    hints = {"box": (20, 6, 80, 54), "find": "object"}
    assert iou(found(image, **hints), bar | blots[0] | blots[1]) > 0.95
    assert iou(found(image, points=[(35, 30, 2)], **hints), bar | blots[1]) > 0.95


def test_a_click_takes_a_twin_out_of_a_box():
    assert iou(found(box=(10, 10, 90, 50), points=[(72, 30, 2)]), LEFT) > 0.95


def test_a_click_outside_the_box_widens_it():
    assert found(box=(10, 10, 46, 50), points=[(72, 30, 1)])[30, 60:73].all()


def test_clicks_combine_with_strokes():
    strokes = np.zeros(LEFT.shape, int)
    strokes[28:32, 72] = 1
    assert iou(found(points=[(28, 30, 1)], scribbles=strokes), LEFT | RIGHT) > 0.95
    assert iou(found(points=[(28, 30, 2)], scribbles=strokes), RIGHT) > 0.95


def test_a_click_in_a_volume_lists_x_first():
    ball = np.square(np.indices((16, 30, 40)).T - (8, 12, 28)).sum(axis=-1).T < 36
    volume = ball + np.random.default_rng(0).normal(0, 0.1, ball.shape)
    assert iou(found(volume, points=[(28, 12, 8, 1)], channel_axis=None), ball) > 0.9


@pytest.mark.parametrize("count", [2, 7, 60])
def test_any_clicks_are_obeyed_and_the_last_on_a_pixel_counts(count):
    rng = np.random.default_rng(count)
    points = np.column_stack([*rng.integers(0, 12, (2, count)) * 5, rng.integers(1, 3, count)])
    points = [(99.9, 59.9, 2), *points.tolist(), (99, 59, 1)]
    labels = found(points=points)
    for (x, y), side in {(int(x), int(y)): side for x, y, side in points}.items():
        assert labels[y, x] == (side == 1)


def test_no_clicks_beside_a_box_change_nothing():
    assert np.array_equal(found(box=(10, 10, 46, 50), points=[]), found(box=(10, 10, 46, 50)))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (20, 20)])
def test_a_click_on_a_constant_image(shape):
    assert found(np.zeros(shape), points=[(0, 0, 1)])[0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": (28, 30, 1)}, r"a list of \(x, y, id\)"),
        ({"points": [(28, 30)]}, r"a list of \(x, y, id\)"),
        ({"points": [(28, np.nan, 1)]}, "a list of"),
        ({"points": [(28, 30, 0)]}, "1, on the object, or 2, off it"),
        ({"points": [(30, 72, 1)]}, "outside the image, whose size is 100×60"),
        ({"points": [(28, 30, 2)]}, "no point lies on the object"),
        ({"points": []}, "no point lies on the object"),
        ({"points": [(28, 30, 1)], "classes": 2}, "classes can't be used with points"),
        ({"points": [(28, 30, 1)], "scribbles": 3 * LEFT}, "beside points must be 1"),
        ({"scribbles": ROWS * 100 + COLUMNS}, "5,999 classes, and the limit is 256"),
    ],
)
def test_bad_hints_are_explained(arguments, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.segment(TWINS, **arguments)


@pytest.mark.parametrize(
    ("shape", "hints"),
    [((40, 60), {"box": (24, 14, 37, 27)}), ((12, 30, 40), {"points": [(20, 15, 6, 1)]})],
)
def test_a_collapsed_result_is_retried_with_less_smoothing(shape, hints, monkeypatch):
    def heavily(case):
        learnt = learn(case)
        return replace(learnt, problem=replace(learnt.problem, smoothness=400.0))

    monkeypatch.setattr(answer, "learn", heavily)
    cube = (np.abs(np.indices(shape).T - np.array(shape) // 2) < 4).all(axis=-1).T
    image = cube + np.random.default_rng(0).normal(0, 0.1, shape)
    result = segcrf.segment(image, channel_axis=None, **hints)
    assert result.smoothness < 400
    assert iou(result.labels == 1, cube) > 0.7
