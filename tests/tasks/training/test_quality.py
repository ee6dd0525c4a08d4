"""Floors on the quality of `train`. Each is also shown to fail without the cue that it guards."""

from functools import cache, partial

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import segcrf
from segcrf.costs.appearance import perceptron, texture
from segcrf.tasks.training import fitting

SHAPE = (96, 96)


def blobs(rng, width):
    field = ndimage.gaussian_filter(rng.normal(size=SHAPE), width)
    return field > np.median(field)


def grass_and_gravel(rng):
    """Only their texture differs, as each has a mean of 0 and a deviation of 1."""
    truth, patches = blobs(rng, 10), []
    for photo in data.grass(), data.gravel():
        top, left = rng.integers(400, size=2)
        patch = photo[top : top + SHAPE[0], left : left + SHAPE[1]]
        patches.append((patch - patch.mean()) / patch.std())
    return np.where(truth, *patches), truth


def grey_between_black_and_white(rng):
    truth = blobs(rng, 1.5)
    return np.where(truth, 0, rng.choice([-1, 1], SHAPE)) + rng.normal(0, 0.1, SHAPE), truth


def rare_specks(rng):
    truth = np.zeros(SHAPE, bool)
    truth[*rng.integers(SHAPE[0], size=(2, 6))] = True
    return 4 * truth + rng.normal(size=SHAPE), truth


def lighter_and_grainier(rng, gain=1.0):
    truth = blobs(rng, 10)
    return 0.25 * truth + gain * np.where(truth, 1.2, 1) * rng.normal(size=SHAPE), truth


def mean_recall(draw, draw_unseen=None, **keywords):
    rng = np.random.default_rng(0)
    model = segcrf.train(*zip(draw(rng), draw(rng), strict=True), ignore=[], **keywords)
    image, truth = (draw_unseen or draw)(rng)
    labels = segcrf.segment(image, model=model).labels
    return np.mean([np.mean(labels[truth == id_] == id_) for id_ in (0, 1)])


mosaic = partial(mean_recall, grass_and_gravel)
unsmoothed = partial(mosaic, smoothness=0)
middle = partial(mean_recall, grey_between_black_and_white, smoothness=0)
specks = partial(mean_recall, rare_specks, smoothness=0)
noisier = partial(
    mean_recall, lighter_and_grainier, partial(lighter_and_grainier, gain=1.3), smoothness=0
)
with_all_cues = cache(lambda score: score())

# The score, its floor, and the setting that switches the cue off.
CUES = {
    "learnt smoothing": (mosaic, 0.74, fitting, "best_strengths", lambda *_: (0, 0)),
    "wide filters": (unsmoothed, 0.665, texture, "_SCALES", (0.1,) * 4),
    "slope and curvature": (
        unsmoothed,
        0.665,
        texture,
        "_shape",
        lambda plane, *_: [0 * plane] * 3,
    ),
    "hidden layer": (middle, 0.98, perceptron, "_HIDDEN_UNITS", 1),
    "rare classes drawn more often": (specks, 0.97, fitting, "_LEAST_SHARE", 0),
    "varied focus": (noisier, 0.75, texture, "_FOCUS_SPREAD", 0),
}


@pytest.mark.parametrize("cue", CUES)
def test_floor(cue, monkeypatch):
    score, floor, *setting = CUES[cue]
    assert with_all_cues(score) > floor
    monkeypatch.setattr(*setting)
    assert score() < floor
