import numpy as np
import pytest
from scipy import ndimage

import segcrf


def balls(shape, centres, radius, spacing=1):
    """Return the ids of balls, which share what they overlap."""
    points = np.moveaxis(np.indices(shape), 0, -1) * spacing
    distances = np.array([np.linalg.norm(points - centre, axis=-1) for centre in centres])
    return (distances.argmin(axis=0) + 1) * (distances.min(axis=0) < radius)


def f1(things, truth):
    return segcrf.evaluate(things.labels, truth).object_f1


@pytest.mark.parametrize("radius", [4, 10, 30])
def test_a_clump_is_parted_at_any_scale(radius):
    centres = radius * np.array([(2, 2), (2, 3.6), (3.6, 1.9), (3.1, 4.9), (1.5, 7), (5.8, 7)])
    truth = balls((6 * radius, 9 * radius), centres, radius)
    things = segcrf.objects(truth > 0, split=True)
    assert (len(segcrf.objects(truth > 0)), f1(things, truth)) == (3, 1)
    assert ((things.labels > 0) == (truth > 0)).all()
    assert things.guesses["split_size"] == pytest.approx(2 * radius, rel=0.2)


def test_a_packed_sheet():
    truth = balls((120, 120), [(10 + 19 * i, 10 + 19 * j) for i, j in np.ndindex(6, 6)], 10)
    assert f1(segcrf.objects(truth > 0, split=True), truth) == 1


def test_a_volume_with_spacing():
    spacing = (3, 1, 1)
    truth = balls((16, 30, 44), [(13, 15, 12), (30, 15, 12), (30, 15, 29)], 10, spacing)
    assert f1(segcrf.objects(truth > 0, split=True, spacing=spacing), truth) == 1


def test_single_objects_of_other_shapes_and_sizes_stay_whole():
    y, x = np.indices((200, 330))
    shapes = [np.hypot(y - 15, x - 15 - 25 * n) < 10 for n in range(12)] + [
        np.hypot((y - 70) / 30, (x - 80) / 70) < 1,  # a giant
        np.hypot((y - x + 130) / 10, (y + x - 270) / 45) < 1,  # a slanted needle
        np.hypot(y - 120, x - np.clip(x, 20, 110)) < 9,  # a rod
        np.hypot((y - np.clip(y, 110, 150)), x - np.clip(x, 150, 200)) < 1,  # a box
        abs(np.hypot(y - 160, x - 50) - 16) < 5,  # a ring
        (np.hypot(y - 140, x - 270) < 22) & (np.hypot(y - 143, x - 266) > 4),  # a hole
    ]
    mask = np.any(shapes, axis=0)
    assert len(segcrf.objects(mask, split=True)) == len(shapes)
    assert len(segcrf.objects(mask, 100.0 * mask, split=True)) == len(shapes)


@pytest.mark.parametrize("contrast", [100, -100, (0, 60, -60)])
def test_a_seam_in_the_image_parts_what_has_no_neck(contrast):
    y, x = np.indices((40, 60))
    mask = np.hypot((y - 20) / 12, (x - 30) / 22) < 1
    level = ndimage.gaussian_filter(mask * np.where(abs(x - 30) < 2, 0.2, 1), 1)
    image = 120 + np.multiply.outer(level, contrast)
    assert len(segcrf.objects(mask, split=True)) == 1
    assert f1(segcrf.objects(mask, image, split=True), mask * (1 + (x > 30))) == 1


def test_split_size_overrides_the_guess():
    mask = balls((40, 50), [(20, 19), (20, 31)], 10) > 0
    assert len(segcrf.objects(mask, split=True)) == 2
    given = segcrf.objects(mask, split=True, split_size=60)
    assert (len(given), given.guesses) == (1, {})


def test_no_part_crosses_classes_or_is_lost():
    hills = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(90, 90)), 2)
    classes = np.digitize(hills, [0, 0.15])
    things = segcrf.objects(classes, hills, split=True)
    assert (np.append(0, things.table["class"])[things.labels] == classes).all()
    assert np.unique(things.labels).tolist() == list(range(len(things) + 1))
