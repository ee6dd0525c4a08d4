"""Floors on what is found with no hints. Each is shown to fail without the cue that it guards."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy import ndimage

import segcrf
from segcrf.costs.weights import Ink, Regions
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.segmenting import foreground, routes
from segcrf.tasks.segmenting.answer import case_of
from segcrf.tasks.segmenting.request import SegmentRequest
from tests import scenes
from tests.scenes import iou, noisy

COFFEE = Path(__file__).parents[3] / "sample_images" / "coffee.png"
ONLY_REGIONS = [row for row in routes.ROUTES if row.find == "regions"]


def foreground_of(image, truth):
    return iou(segcrf.segment(image, find="foreground").labels == 1, truth)


def page():
    return foreground_of(*scenes.page())


def section():
    nuclei = scenes.cell_ids((180, 240), radius=5, pitch=12) > 0
    return iou(segcrf.segment(scenes.section(nuclei), classes=2).labels == 1, nuclei)


def photo():
    """Three mottled regions whose colors overlap."""
    truth = np.where(scenes.disc((120, 160), (60, 80), 36), 2, np.indices((120, 160))[0] > 70)
    mottle = ndimage.gaussian_filter(noisy(np.zeros((120, 160, 3)), 130), (1.5, 1.5, 0))
    colors = np.array([(90, 130, 170), (90, 140, 90), (160, 110, 100)])
    image = colors[truth] + mottle + np.linspace(-30, 30, 160)[:, np.newaxis]
    return segcrf.evaluate(segcrf.segment(image).labels, truth).covering


def level_ground(view, *_):
    return view.usual


FLOORS = {
    "ink: the floor on faint edges": (page, 0.85, Ink, "faintest", (0.01, 0.01)),
    "ink: cuts along edges": (page, 0.85, Ink, "smoothness", 0.0),
    "ink: the local ground": (page, 0.85, foreground, "ground_under", level_ground),
    "no hints: evenness": (section, 0.8, routes, "ROUTES", ONLY_REGIONS),
    "no hints: smoothing": (photo, 0.9, Regions, "smoothness", 0.0),
}


@pytest.mark.filterwarnings("ignore::segcrf.SegcrfWarning")
@pytest.mark.parametrize(("score", "floor", "owner", "cue", "off"), FLOORS.values(), ids=FLOORS)
def test_floor(monkeypatch, score, floor, owner, cue, off):
    assert score() > floor
    monkeypatch.setattr(owner, cue, off)
    assert score() < floor


def test_classes_are_smoothed_by_the_size_of_things_not_of_the_image():
    tile = segcrf.read_image(COFFEE)[::4, ::4]
    one, four = (
        segcrf.segment(np.tile(tile, (n, n, 1)), classes=4, find="regions") for n in (1, 2)
    )
    assert four.smoothness < 1.7 * one.smoothness


@pytest.mark.parametrize("classes", [None, 2])
@pytest.mark.parametrize("scale", [1, 1.75, 3])
def test_the_way_does_not_depend_on_the_size(scale, classes):
    def way(image):
        large = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        case = case_of(SegmentRequest(classes=classes), checked_scene(large, "auto", None, None))
        return routes.learn(case).guesses["find"]

    assert way(segcrf.read_image(COFFEE)) == "regions"
    assert way(scenes.page()[0]) == "foreground"
