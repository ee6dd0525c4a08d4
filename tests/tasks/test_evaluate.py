import itertools

import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import variation_of_information

import segcrf


def square(shift=0):
    labels = np.zeros((40, 40), np.uint8)
    labels[10:30, 10 + shift : 30 + shift] = 1
    return labels


def pieces(labels):
    numbers = np.zeros(labels.shape, int)
    for value in np.unique(labels):
        found, _ = ndimage.label(labels == value, np.ones((3,) * labels.ndim))
        numbers = np.where(found, found + numbers.max(), numbers)
    return numbers.ravel()


@pytest.mark.parametrize("shape", [(30,), (7, 8), (3, 4, 5)])
@pytest.mark.parametrize("seed", range(3))
def test_scores_match_their_definitions(shape, seed):
    labels, truth = np.random.default_rng(seed).integers(-1, 4, (2, *shape))
    scores = segcrf.evaluate(labels, truth)

    def iou(a, b):
        return (a & b).sum() / (a | b).sum()

    assert scores.accuracy == pytest.approx((labels == truth).mean())
    assert scores.iou == pytest.approx({k: iou(labels == k, truth == k) for k in range(-1, 4)})
    assert scores.dice == pytest.approx({k: 2 * j / (1 + j) for k, j in scores.iou.items()})
    found, true = pieces(labels), pieces(truth)
    best = [max(iou(found == f, true == t) for f in set(found)) for t in true]
    pairs = itertools.combinations(range(labels.size), 2)
    agree = [(found[p] == found[q]) == (true[p] == true[q]) for p, q in pairs]
    assert scores.covering == pytest.approx(np.mean(best))
    assert scores.pri == pytest.approx(np.mean(agree))
    assert scores.voi == pytest.approx(variation_of_information(found, true).sum())


@pytest.mark.parametrize("labels", [square(), np.zeros((1, 1), int), np.ones((2, 3, 4), bool)])
def test_the_truth_itself_scores_perfectly(labels):
    scores = segcrf.evaluate(labels, labels)
    assert scores.mean_iou == scores.mean_dice == scores.accuracy == scores.boundary_f == 1
    assert (scores.covering, scores.pri, scores.voi, scores.object_f1) == (1, 1, 0, 1)


def test_a_mask_of_ones_matches_a_mask_of_255():
    assert segcrf.evaluate(square(), 255 * square()).iou == {0: 1, 255: 1}
    assert segcrf.evaluate(255 * square(), square()).iou == {0: 1, 1: 1}


def test_a_boundary_anywhere_in_an_ignored_band_is_right():
    truth = 255 * square()
    truth[:, 7:13] = truth[:, 27:33] = 128
    scores = segcrf.evaluate(square(2), truth, ignore=128, tolerance=0)
    assert (scores.iou, scores.boundary_f, scores.covering) == ({0: 1, 255: 1}, 1, 1)
    assert segcrf.evaluate(square(2), truth, mask=truth != 128, tolerance=0) == scores


def test_boundary_distances_use_tolerance_and_spacing():
    labels, truth = np.indices((9, 30))[1] > 10, np.indices((9, 30))[1] > 14
    assert segcrf.evaluate(labels, truth, tolerance=4).boundary_f == 1
    assert segcrf.evaluate(labels, truth, tolerance=3).boundary_f == 0.5
    assert segcrf.evaluate(labels, truth, tolerance=4, spacing=(1, 2)).boundary_f == 0
    assert segcrf.evaluate(0 * labels, truth).boundary_f == 0


def test_objects_match_at_an_iou_above_a_half_whatever_their_ids():
    truth = [1, 1, 1, 2, 2, 2, 2, 0, 3, 3, 0, 0, 0, 4]
    found = [7, 7, 0, 5, 5, 6, 6, 0, 1, 1, 1, 0, 9, 0]  # a hit, two halves, a hit, a speck, a miss
    scores = segcrf.evaluate(found, truth)
    assert (scores.object_precision, scores.object_recall) == (2 / 5, 2 / 4)
    assert scores.object_f1 == pytest.approx(4 / 9)
    assert segcrf.evaluate(found, truth, ignore=4).object_recall == 2 / 3
    nothing = segcrf.evaluate([0] * 14, truth)
    assert (nothing.object_precision, nothing.object_recall, nothing.object_f1) == (1, 0, 0)


def test_several_truths_are_averaged():
    each = [segcrf.evaluate(square(), square(shift)) for shift in (0, 5)]
    both = segcrf.evaluate(square(), [square(0), square(5)])
    assert both.iou[1] == pytest.approx(0.8)
    assert both.voi == pytest.approx((each[0].voi + each[1].voi) / 2)


def test_ids_that_never_match_give_a_warning():
    with pytest.warns(segcrf.SegcrfWarning, match="share no class id"):
        assert segcrf.evaluate(square() + 1, 255 * square()).covering == 1


@pytest.mark.parametrize(
    ("truth", "keywords", "message"),
    [
        (np.zeros((40, 41)), {}, r"\(40, 41\).*\(40, 40\)"),
        (square() / 2, {}, "whole numbers"),
        (square(), {"ignore": (0, 1)}, "no pixel to score"),
        (square(), {"tolerance": -1}, "tolerance"),
    ],
)
def test_bad_arguments_are_named(truth, keywords, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.evaluate(square(), truth, **keywords)
