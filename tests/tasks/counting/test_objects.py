import math

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label, regionprops_table

import segcrf


def random_classes(shape):
    hills = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 1.5)
    return (hills > 0.05) * (1 + (hills > 0.2))


@pytest.mark.parametrize(
    ("shape", "spacing"), [((40, 50), None), ((40, 50), (0.5, 0.2)), ((9, 24, 24), (2, 0.5, 0.5))]
)
def test_the_table_agrees_with_scikit_image(shape, spacing):
    classes, image = random_classes(shape), np.random.default_rng(1).random((*shape, 2))
    things = segcrf.objects(classes, image, spacing=spacing)
    np.testing.assert_array_equal(things.labels, label(classes))
    names = ["label", "num_pixels", "area", "centroid", "bbox", "equivalent_diameter"]
    names += ["axis_major_length", *(f"intensity_{n}" for n in ("mean", "std", "min", "max"))]
    names += ["axis_minor_length", "eccentricity"] * (len(shape) == 2)
    for name, column in regionprops_table(things.labels, image, names, spacing=spacing).items():
        own = "volume" if name == "area" and len(shape) == 3 else name
        np.testing.assert_allclose(things.table[own], column, atol=1e-6, err_msg=name)
    assert (np.append(0, things.table["class"])[things.labels] == classes).all()


@pytest.mark.parametrize("spacing", [(1, 1), (1, 0.5)])
def test_the_perimeter_of_a_disc_and_of_a_ring(spacing):
    rows, columns = np.indices((70, 140))
    distance = np.hypot(rows * spacing[0] - 35, columns * spacing[1] - 35)
    disc = segcrf.objects(distance < 30, spacing=spacing).table
    assert disc["perimeter_crofton"] == pytest.approx(60 * math.pi, rel=0.02)
    assert disc["circularity"] > 0.97
    ring = segcrf.objects((distance > 15) & (distance < 30), spacing=spacing).table
    assert ring["perimeter_crofton"] == pytest.approx(90 * math.pi, rel=0.02)


def test_min_size_and_objects_at_an_edge_or_a_void():
    labels = np.zeros((9, 12), bool)
    labels[0, 0] = labels[0, 4:6] = labels[3:5, 2:4] = labels[3:6, 7:11] = True
    things = segcrf.objects(labels, min_size=2)
    assert things.table["num_pixels"].tolist() == [2, 4, 12]
    assert things.table["on_edge"].tolist() == [True, False, False]
    assert np.unique(things.labels).tolist() == [0, 1, 2, 3]
    cut = segcrf.objects(labels, min_size=2, mask=np.indices((9, 12))[1] < 9)
    assert cut.table["num_pixels"].tolist() == [2, 4, 6]
    assert cut.table["on_edge"].tolist() == [True, False, True]


def test_a_segmentation_brings_its_mask_and_nan_is_left_out():
    scores = np.tile([0.1, 0.9, 0.9, 0.9, 0.1, 0.9], (4, 1))
    result = segcrf.refine(scores, smoothness=0, class_axis=None, mask=np.indices((4, 6))[1] < 5)
    image = np.tile([0, 2, np.nan, 4, 0, 0], (4, 1))
    table = segcrf.objects(result, image).table
    assert (table["area"].tolist(), table["intensity_mean"].tolist()) == ([12], [3])


def test_a_background_that_is_not_0_is_a_warning_until_the_classes_are_chosen():
    labels = np.pad([[1, 2, 1]], 1, constant_values=2)
    with pytest.warns(segcrf.SegcrfWarning, match="object_classes"):
        assert len(segcrf.objects(labels)) == 3
    assert len(segcrf.objects(labels, object_classes=1)) == 2
    assert len(segcrf.objects(labels - 1, object_classes=[0])) == 2


@pytest.mark.parametrize("ground", [1, 7])
def test_the_class_that_lies_round_scribbled_things_is_no_object(ground):
    discs = np.hypot(*(np.indices((64, 64)) % 32 - 16)) < 7
    marks = np.zeros(discs.shape, np.uint8)
    marks[14:18, 14:18], marks[32, 5:60] = 3, ground
    image = np.random.default_rng(0).normal(20 + 100 * discs, 5)
    things = segcrf.objects(
        segcrf.segment(image, scribbles=marks, mask=~np.eye(64, dtype=bool)[::-1] | discs)
    )
    assert (len(things), things.guesses["object_classes"]) == (4, (3,))


def test_each_frame_of_a_time_lapse_has_its_own_objects():
    frames = np.tile(np.pad(np.ones((2, 3), bool), 2), (3, 1, 1))
    table = segcrf.objects(frames, frames, split=True, spacing=(math.inf, 2, 2)).table
    assert (table["frame"].tolist(), table["area"].tolist()) == ([0, 1, 2], [24] * 3)
    assert not table["on_edge"].any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (6, 6), (1, 4, 4)])
@pytest.mark.parametrize("count", [0, 1])
def test_empty_and_full_images(shape, count):
    things = segcrf.objects(np.full(shape, count), np.ones(shape), split=True)
    assert len(things) == things.labels.max() == count
    assert {len(column) for column in things.table.values()} == {count}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"result_or_labels": np.full((4, 4), 0.5)}, "whole numbers"),
        ({"result_or_labels": [1, 0]}, "2 or 3 axes"),
        ({"result_or_labels": np.broadcast_to(True, (10**6, 10**6))}, "GB of memory"),
        ({"image": np.ones((4, 5))}, r"\(4, 4\).*\(4, 5\)"),
        ({"min_size": -1}, "min_size"),
        ({"spacing": (1, 1, 1)}, "spacing"),
        ({"spacing": (math.inf, 1)}, "spacing"),
        ({"split_size": 9}, "only with split=True"),
        ({"split": True, "split_size": 0}, "split_size"),
    ],
)
def test_errors(keywords, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.objects(**{"result_or_labels": np.eye(4)} | keywords)
