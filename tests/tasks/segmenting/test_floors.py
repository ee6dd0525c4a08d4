"""Floors on the quality of boxes, scribbles and clicks, and proof that the floors can fail.

Each scene is the sample horse, or for a box an ellipse, cut from one photo and laid on another.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

import segcrf

SAMPLES = Path(__file__).parents[3] / "sample_images"
SIZE = (128, 96)


@cache
def scenes(is_round):
    cat, cup = (segcrf.read_image(SAMPLES / f"{name}.png") for name in ("chelsea", "coffee"))
    horse = cv2.imread(str(SAMPLES / "horse.png"), cv2.IMREAD_GRAYSCALE)
    horse = np.pad(cv2.resize(horse, (88, 72), interpolation=cv2.INTER_AREA) < 160, [(12,), (20,)])
    if is_round:
        rows, columns = np.indices(horse.shape)
        horse = np.hypot((rows - 48) / 35, (columns - 64) / 42) < 1
    pairs = [
        (cup[200:, 80:330], cat),
        (cat[:, 100:], cup[:, 330:]),
        (cup[20:250, 170:420], cat[::-1]),
        (cat[::-1, :, ::-1], cup),
    ]
    made = []
    for number, pair in enumerate(pairs):
        truth = horse[:, ::-1] if number % 2 else horse
        coat, ground = (cv2.resize(part, SIZE, interpolation=cv2.INTER_AREA) for part in pair)
        made.append((np.where(truth[..., np.newaxis], coat, ground), truth))
    return made


def boxed(image, truth):
    return segcrf.segment(image, box=(21, 11, 107, 84)).labels == 1


def scribbled(image, truth):
    marks = np.zeros(truth.shape, int)
    marks[42, 46:82] = marks[34:48, 64] = 1
    marks[10:88, 12] = marks[10:88, 116] = marks[6, 20:108] = 2
    return segcrf.segment(image, scribbles=marks).labels == 1


def clicked(image, truth, count=1):
    """Each click goes to the deepest point of the errors."""
    found, points = np.zeros_like(truth), []
    for _ in range(count):
        depths = cv2.distanceTransform(np.pad(found != truth, 1).view(np.uint8), cv2.DIST_L2, 0)
        y, x = np.unravel_index(depths[1:-1, 1:-1].argmax(), truth.shape)
        points.append((x, y, 1 if truth[y, x] else 2))
        found = segcrf.segment(image, points=points).labels == 1
    return found


def corrected(image, truth):
    return clicked(image, truth, count=3)


def mean_iou(way):
    masks = [(way(image, truth), truth) for image, truth in scenes(is_round=way is boxed)]
    return np.mean([(found & truth).sum() / (found | truth).sum() for found, truth in masks])


# Each way's floor, and cues without which it is missed.
FLOORS = {
    boxed: (0.985, ["BoxRefit.vote", "Box.overhang Box.barrier Box.class_geodesic"]),
    scribbled: (
        0.87,
        ["Strokes.class_geodesic", "Strokes.pooled_geodesic", "StrokesRefit.local_color"],
    ),
    clicked: (
        0.88,
        ["Click.distance", "Click.class_geodesic", "Click.backdrop", "ClickRefit.vote"],
    ),
    corrected: (0.95, []),
}


@pytest.mark.parametrize("way", FLOORS)
def test_the_floor_holds(way):
    assert mean_iou(way) > FLOORS[way][0]


@pytest.mark.filterwarnings("ignore:the box holds no distinct object")
@pytest.mark.parametrize(("way", "cues"), [(w, c) for w, (_, cues) in FLOORS.items() for c in cues])
def test_the_floor_is_missed_without_a_cue(way, cues, monkeypatch):
    for cue in cues.split():
        monkeypatch.setattr(f"segcrf.costs.weights.{cue}", 0.0)
    assert mean_iou(way) < FLOORS[way][0]


def test_a_box_that_clips_the_object_keeps_the_rest_of_it():
    scores = []
    for image, truth in scenes(is_round=True):
        found = segcrf.segment(image, box=(29, 20, 99, 77)).labels[20:77, 29:99] == 1
        scores.append(np.mean(found == truth[20:77, 29:99]))
    assert np.mean(scores) > 0.85


def disc_on_green(blur=0.0, rim=0):
    """Return a red disc, perhaps with a `rim` half way to green, and its alpha."""
    radii = np.hypot(*np.indices((120, 120)) - 60)
    alpha = (radii < 35).astype(float)
    alpha = cv2.GaussianBlur(alpha, (0, 0), blur) if blur else alpha
    red = (alpha * np.where(radii < 35 - rim, 1, 0.5) if rim else alpha)[..., np.newaxis]
    return np.rint(red * [200, 30, 30] + (1 - red) * [30, 160, 40]).astype(np.uint8), alpha


@pytest.mark.parametrize("softening", ["blur", "jpeg", "rim"])
def test_a_box_parts_a_blurred_edge_in_the_middle_but_keeps_a_wide_rim(softening):
    image, alpha = disc_on_green(blur=1.5 * (softening == "blur"), rim=15 * (softening == "rim"))
    if softening == "jpeg":
        image = cv2.imdecode(cv2.imencode(".jpg", image)[1], cv2.IMREAD_COLOR)
    found = segcrf.segment(image, box=(15, 15, 105, 105)).labels == 1
    assert np.count_nonzero(abs(found - alpha) > 0.75) < 20
