"""Hints in volumes, on a phantom unlike those that the weights were fitted on."""

import numpy as np
import pytest
from scipy import ndimage

import segcrf

Z, Y, X = np.indices((36, 48, 64))
# A bent, tapering body between a twin of its tone and a brighter slab, in a textured ground.
BODY = np.hypot(np.hypot(Y - 18 - (Z - 18) ** 2 / 25, X - 20) / (8 - Z / 12), (Z - 18) / 13) < 1
TWIN = np.linalg.norm([Z - 18, Y - 24, X - 50], axis=0) < 8


def scan(contrast=45):
    rng = np.random.default_rng(0)
    texture = 60 * ndimage.gaussian_filter(rng.normal(size=Z.shape), 2.5)
    tones = ndimage.gaussian_filter(100.0 + contrast * (BODY | TWIN) + 110 * (X < 7), 0.7)
    return (tones + texture + rng.normal(0, 12, Z.shape)).astype(np.float32)


def hints_for(truth, kind):
    z, y, x = (int(along.mean()) for along in truth.nonzero())
    (window,) = ndimage.find_objects(truth.astype(int))
    marks = np.zeros(truth.shape, np.uint8)
    for at in np.linspace(window[0].start, window[0].stop - 1, 5).round().astype(int)[1:-1]:
        away = ndimage.distance_transform_edt(~truth[at])
        marks[at] = 2 - truth[at] if kind == "slices" else 2 * ((away > 3) & (away <= 4))
        marks[at][ndimage.binary_erosion(truth[at], iterations=3)] = 1
    box = [side.start for side in window[::-1]] + [side.stop for side in window[::-1]]
    return {"box": {"box": box}, "click": {"points": [(x, y, z, 1)]}}.get(
        kind, {"scribbles": marks}
    )


def found(image, **keywords):
    return segcrf.segment(image, channel_axis=None, **keywords).labels == 1


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize("kind", ["slices", "strokes", "box", "click"])
@pytest.mark.parametrize(("step", "contrast"), [(1, 45), (3, -45)])
def test_hints_find_their_object_and_not_its_twin(kind, step, contrast):
    body = BODY[::step]
    labels = found(scan(contrast)[::step], spacing=(step, 1, 1), **hints_for(body, kind))
    assert dice(labels, body) > 0.85
    assert not labels[TWIN[::step]].any()


@pytest.mark.parametrize("kind", ["strokes", "box"])
def test_axes_flips_and_units_change_next_to_nothing(kind):
    hints = hints_for(BODY, kind)
    labels = found(scan(), **hints)
    assert dice(labels, found(900 - 7 * scan(), spacing=(0.2, 0.2, 0.2), **hints)) > 0.99
    turned = found(scan().swapaxes(1, 2)[::-1], **hints_for(BODY.swapaxes(1, 2)[::-1], kind))
    assert dice(labels, turned[::-1].swapaxes(1, 2)) > 0.95


def test_look_alikes_are_found_on_request_and_guesses_repeat_the_result():
    hints = hints_for(BODY, "click")
    result = segcrf.segment(scan(), channel_axis=None, **hints)
    assert result.guesses["find"] == "object" and result.background == 0
    assert (
        segcrf.segment(scan(), **hints, **{"channel_axis": None} | result.guesses).labels
        == result.labels
    ).all()
    assert found(scan(), find="alike", **hints)[TWIN].mean() > 0.8


def test_each_outlined_class_is_an_object():
    marks = 3 * (hints_for(BODY, "slices")["scribbles"] > 0).astype(np.uint8)
    marks[(marks > 0) & BODY], marks[(marks > 0) & TWIN] = 1, 2
    result = segcrf.segment(scan(), channel_axis=None, scribbles=marks)
    assert result.background == 3
    assert dice(result.labels == 1, BODY) > 0.85 and dice(result.labels == 2, TWIN) > 0.85


def test_a_box_round_all_of_a_cropped_scan_finds_what_lies_in_it():
    crop = np.s_[8:29, 14:35, 40:61]
    assert dice(found(scan()[crop], box=(0, 0, 0, 21, 21, 21)), TWIN[crop]) > 0.85


@pytest.mark.parametrize("alternate", [False, True])
def test_strokes_across_a_tissue_label_all_of_it(alternate):
    rng = np.random.default_rng(0)
    hills = ndimage.gaussian_filter(rng.normal(size=(8, 64, 64)), (0.7, 2.5, 2.5))
    walls = np.abs(hills) < 0.4 * hills.std()
    image = ndimage.gaussian_filter(rng.normal(100 - 60 * walls, 40), (0, 1, 1))
    z, y, _ = np.indices(walls.shape)
    marks = (2 - walls) * (y % 16 == 8) * (z % 2 == 1)
    marks *= (marks == 1 + z // 2 % 2) | (not alternate)
    result = segcrf.segment(image, channel_axis=None, spacing=(10, 1, 1), scribbles=marks)
    assert result.guesses["find"] == "alike" and dice(result.labels == 1, walls) > 0.6


def test_a_click_in_a_long_cavity_does_not_find_what_encloses_it():
    z, y, x = np.ogrid[-50:50, -80:80, -60:60]
    brain = (z / 46) ** 2 + (y / 76) ** 2 + (x / 56) ** 2 < 1
    cavity = (np.hypot(z, x - y**2 / 200) < 5) & (abs(y + 5) < 45)
    image = np.random.default_rng(0).normal(180.0 * brain - 110 * cavity, 6).astype(np.float32)
    assert dice(found(image, points=[(64, 110, 50, 1)]), cavity) > 0.8
