import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import segcrf
from segcrf import refine, tiled
from segcrf.costs.weights import Snap

RNG = np.random.default_rng(0)
Y, X = np.indices((120, 160)) - np.reshape((58, 75), (2, 1, 1))
RADIUS = np.hypot(Y, X)
STAR = 40 + 4 * np.sin(13 * np.arctan2(Y, X)) > RADIUS
PHOTO = RNG.normal(np.where(STAR[..., None], (170, 120, 80), (110, 130, 120)), 12).astype("u1")
SMALL = cv2.resize(np.float32(STAR), (20, 15), interpolation=cv2.INTER_AREA).clip(0.01, 0.99)
LOGITS = np.log(SMALL / (1 - SMALL))


def iou(labels, truth):
    return np.sum((labels > 0) & truth) / np.sum((labels > 0) | truth)


@pytest.mark.parametrize(
    ("scores", "keywords"),
    [
        (SMALL, {}),
        (np.uint8(255 * SMALL), {}),
        (np.dstack([1 - SMALL, SMALL]), {}),
        (np.stack([0 * LOGITS, LOGITS])[None], {"kind": "logits", "class_axis": 1}),
        (LOGITS[None, None], {"kind": "logits"}),
        (7 * (SMALL > 0.5), {"kind": "labels"}),
        (cv2.resize(SMALL, (24, 24)), {}),
    ],
)
def test_small_scores_get_the_edge_of_the_image(scores, keywords):
    result = refine(scores, PHOTO, **keywords)
    assert result.guesses["snap"] and result.changed > 0
    assert 1 - iou(result.labels, STAR) < 0.45 * (1 - iou(result.before, STAR))
    assert result.crf.energy(result.labels > 0) == result.energy


def test_the_nearby_colors_earn_their_place(monkeypatch):
    assert iou(refine(SMALL, PHOTO).labels, STAR) > 0.985
    monkeypatch.setattr(Snap, "color", 0)
    assert iou(refine(SMALL, PHOTO).labels, STAR) < 0.985


def test_without_smoothing_the_enlargement_is_opencvs():
    result = refine(LOGITS, PHOTO, kind="logits", smoothness=0)
    assert result.changed == 0
    assert_array_equal(result.labels, cv2.resize(LOGITS, (160, 120)) > 0)


@pytest.mark.parametrize("noise", [0, 25])
def test_the_image_decides_the_band_of_a_trimap(noise):
    trimap = np.uint8(np.select([RADIUS < 30, RADIUS < 50], [255, 128]))
    image = np.random.default_rng(1).normal(np.where(RADIUS < 40, 180, 80), noise)
    assert iou(refine(trimap, image).labels, RADIUS < 40) > 0.98
    assert iou(refine(trimap, image, snap=False).labels, RADIUS < 40) < 0.7


def test_faint_scores_and_thin_lines_are_kept():
    assert iou(refine(np.where(STAR, 0.6, 0.4), PHOTO).labels, STAR) > 0.99
    blurred, image = ndimage.gaussian_filter(np.float32(STAR), 4), PHOTO.copy()
    blurred[110, 10:150], image[110, 10:150] = 0.95, 30
    result = refine(blurred, image)
    assert result.guesses["snap"] and result.labels[110, 10:150].all()


def test_a_volume_of_three_classes_is_enlarged():
    truth = np.digitize(
        np.linalg.norm(np.indices((12, 40, 40)).T - (5, 19, 21), axis=-1).T, (9, 15)
    )
    image = np.random.default_rng(2).normal(100 * truth, 10)
    small = np.eye(3)[truth].reshape(12, 10, 4, 10, 4, 3).mean(axis=(2, 4))
    result = refine(small, image, channel_axis=None)
    assert np.sum(result.labels != truth) < 0.3 * np.sum(result.before != truth)


@pytest.mark.filterwarnings("ignore:probabilities is NaN")
@pytest.mark.parametrize("is_partial", [False, True])
def test_tiles_enlarge_alike(is_partial):
    scores, mask = SMALL.copy(), (X < 70) if is_partial else None
    scores[2, 3] = np.nan if is_partial else 0
    whole, parts = refine(scores, PHOTO, mask=mask), tiled.refine(scores, PHOTO, mask=mask, tile=50)
    assert_array_equal(parts.mask, whole.mask)
    assert_array_equal(parts.crf.unary, whole.crf.unary)
    assert (parts.energy, parts.guesses) == (whole.energy, whole.guesses)
    assert whole.mask[16:24, 24:32].any() != is_partial


def test_doubtful_shapes_are_named():
    with pytest.raises(segcrf.InputError, match="class_axis=0"):
        refine(np.stack([1 - SMALL, SMALL]), PHOTO)
    with pytest.raises(segcrf.InputError, match="class_axis=0"):
        refine(np.stack([0 * LOGITS, LOGITS]), PHOTO, kind="logits")
    with pytest.raises(segcrf.InputError, match="snap=True needs the image"):
        refine(SMALL, snap=True)


def pictures():
    truths = np.stack([np.roll(STAR, shift, axis=1) for shift in (0, 45, -35)])
    noise = np.random.default_rng(3).normal(size=(3, 2, 120, 160)) * [[[[0]]], [[[1]]], [[[2]]]]
    images = np.stack([np.roll(PHOTO, shift, axis=1) for shift in (0, 45, -35)])
    return 3 * np.stack([~truths, truths], axis=1) + noise, images


@pytest.mark.parametrize("step", [None, 1, 4], ids=["alone", "images", "larger images"])
def test_a_batch_is_its_pictures_one_by_one(step):
    logits, images = pictures()
    logits, images = logits[..., ::step, ::step], images if step else [None] * 3
    result = refine(logits, images if step else None, kind="logits", class_axis=1)
    each = [refine(*pair, kind="logits", class_axis=0) for pair in zip(logits, images, strict=True)]
    assert result.guesses["batch"]
    assert_array_equal(result.labels, [one.labels for one in each])
    assert result.guesses["smoothness"] == tuple(one.smoothness for one in each)
    assert result.crf.energy(result.labels) == pytest.approx(result.energy)


def test_a_volume_with_classes_second_stays_one():
    ball = np.linalg.norm(np.indices((20, 40, 40)).T - (10, 20, 20), axis=-1).T < 12
    logits = np.stack([~ball, ball], axis=1) + np.random.default_rng(4).normal(size=(20, 2, 40, 40))
    result = refine(logits, kind="logits", class_axis=1)
    assert not result.guesses["batch"]
    assert_array_equal(
        result.labels, refine(logits.swapaxes(0, 1), kind="logits", class_axis=0).labels
    )
    assert refine(logits[:1], kind="logits", class_axis=1, batch=True).labels.shape == (1, 40, 40)
    with pytest.raises(segcrf.InputError, match="batch=True takes pictures"):
        refine(SMALL, batch=True)
