"""What means nothing changes no foreground: borders, bars, field stops, one bright thing."""

import cv2
import numpy as np
import pytest

import segcrf
from segcrf import tiled
from tests import scenes
from tests.scenes import disc, iou, noisy

IDS = scenes.cell_ids((192, 224))
IMAGES = {
    "cells": noisy(60 + 100.0 * (IDS > 0), 4),
    "colonies": noisy(170 - 80.0 * (IDS > 0), 4),
    "page": scenes.page()[0].clip(1, 254),
}


def foreground(image, **options):
    return segcrf.segment(image, find="foreground", **options)


def covering(name, shape):
    """Return where a piece of clutter lies, and its levels."""
    y, x = np.indices(shape)
    rim = np.minimum(np.minimum(y, shape[0] - 1 - y), np.minimum(x, shape[1] - 1 - x))
    radii = np.hypot(y - shape[0] / 2, x - shape[1] / 2) / min(shape)
    text = cv2.putText(np.zeros(shape, "u1"), "15 kV x2,000", (6, shape[0] - 10), 0, 0.45, 255)
    return {
        "border": (rim < 28, 0),
        "frame": (rim < 2, 255),
        "strip": (x < 20, 0),
        "scale bar": ((abs(y - shape[0] + 10) < 3) & (abs(x - 150) < 25), 4095),
        "data bar": (y >= shape[0] - 32, text),
        "field stop": (radii > 0.49, 0),
        "dish": (radii > 0.46, np.where(radii > 0.49, 30, 230)),
    }[name]


STRAIGHT = ("border", "frame", "strip", "scale bar", "data bar")
CASES = [(kind, name) for kind in ("cells", "page") for name in STRAIGHT]
CASES += [("cells", "field stop"), ("colonies", "field stop"), ("colonies", "dish")]


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_clutter_is_left_out_and_reported(kind, name):
    image = IMAGES[kind]
    where, levels = covering(name, image.shape)
    truth = scenes.page()[1] if kind == "page" else IDS > 0
    result = foreground(np.where(where, levels, image))
    assert not result.labels[where].any()
    assert iou(result.labels == 1, truth & ~where) > 0.85
    assert result.left_out["borders"] == pytest.approx(where.sum(), rel=0.15)


def test_borders_can_be_kept_and_are_the_same_in_tiles():
    image = np.pad(IMAGES["cells"], 20)
    assert foreground(IMAGES["cells"]).left_out == {}
    assert foreground(image, keep_borders=True).left_out == {}
    tiles = tiled.segment(image, find="foreground", tile=150)
    assert np.array_equal(tiles.crf.unary, foreground(image).crf.unary)


def test_one_bright_thing_hides_no_other():
    result = foreground(noisy(100.0 * (IDS > 0) + 400 * (IDS == 9), 4))
    assert len(segcrf.objects(result)) == IDS.max()
    assert iou(result.labels == 1, IDS > 0) > 0.9


def test_noise_saved_as_a_jpeg_has_no_objects():
    saved = cv2.imencode(".jpg", noisy(np.full((200, 200), 10), 2).round().astype("u1"))[1]
    with pytest.warns(segcrf.SegcrfWarning, match="nothing stands out"):
        assert not foreground(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE)).labels.any()


def test_a_product_loses_its_shadow():
    body = disc((200, 240), (90, 110), 55)
    shadow = cv2.GaussianBlur(1.0 * np.roll(body, (20, 25), (0, 1)), (0, 0), 9)
    image = np.where(body[..., None], (190, 60, 50), 240 * (1 - 0.4 * shadow[..., None]))
    assert iou(foreground(noisy(image, 1), subject="product").labels == 1, body) > 0.95


def test_a_book_on_a_table_is_whole():
    image, book = np.full((260, 300, 3), (150.0, 120, 90)), np.zeros((260, 300), bool)
    book[40:220, 70:230] = True
    image[book] = (235, 230, 215)
    image[50:210, 80:220][scenes.writing("A title", (160, 140))] = 30
    assert iou(foreground(noisy(image, 2), subject="product").labels == 1, book) > 0.95


@pytest.mark.parametrize("radius", [25, 40])
@pytest.mark.parametrize("is_round", [True, False])
def test_one_large_thing_on_a_flat_ground_is_no_field(is_round, radius):
    body = np.linalg.norm(np.indices((90, 100)) - 45, 2 if is_round else np.inf, 0) < radius
    image = 250 - cv2.GaussianBlur(1.0 * body, (0, 0), 1)[..., None] * (30, 200, 200)
    assert iou(foreground(image.astype(np.uint8)).labels == 1, body) > 0.85
