"""How `refine` reads its scores. Smoothness 0 shows the reading alone."""

import numpy as np
import pytest

from segcrf import InputError, SegcrfWarning, refine

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 3, (12, 16))
LOGITS = 3 * np.eye(3)[TRUTH] + RNG.random((12, 16, 3))
SOFT = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=-1, keepdims=True)
FIRST = SOFT.transpose(2, 0, 1)
ONE = SOFT[..., 1]
IMAGE = RNG.random((12, 16, 3))

with_and_without_image = pytest.mark.parametrize("image", [None, IMAGE], ids=["alone", "image"])


def read(scores, image=None, **options):
    return refine(scores, image, smoothness=0, **options).labels


class Tensor:
    def detach(self):
        return SOFT


@with_and_without_image
@pytest.mark.parametrize(
    ("scores", "options"),
    [
        (SOFT, {}),
        (SOFT[None], {}),
        (FIRST, {"class_axis": 0}),
        (FIRST, {"class_axis": -3}),
        (FIRST[None], {"class_axis": 1}),
        (SOFT.astype(np.float16), {}),
        (SOFT.astype(">f8"), {}),
        (SOFT[::-1].copy()[::-1], {}),
        ((SOFT * 255).astype(np.uint8), {}),
        ((SOFT * 65535).astype(">u2"), {}),
        (np.eye(3, dtype=bool)[TRUTH], {}),
        (np.eye(3, dtype=np.uint8)[TRUTH], {"kind": "probabilities"}),
        (SOFT / 2, {"kind": "probabilities"}),
        (Tensor(), {}),
        (LOGITS, {"kind": "logits"}),
        (LOGITS * 1e300, {"kind": "logits"}),
        (LOGITS * 1e-300, {"kind": "logits"}),
        (np.log(FIRST)[None], {"kind": "logits", "class_axis": 1}),
        (np.where(SOFT > 0.5, np.inf, -np.inf), {"kind": "logits"}),
        (TRUTH, {"kind": "labels"}),
        (TRUTH[None, ..., None].astype(float), {"kind": "labels"}),
    ],
)
def test_every_form_gives_the_same_labels(scores, options, image):
    np.testing.assert_array_equal(read(scores, image, **options), TRUTH)


@with_and_without_image
@pytest.mark.parametrize(
    ("scores", "options"),
    [
        (ONE, {}),
        (ONE[None], {}),
        (ONE[None, None], {}),
        (ONE[..., None], {}),
        (ONE[None], {"class_axis": 0}),
        (ONE[None, None], {"class_axis": 1}),
        (ONE[None], {"class_axis": None}),
        (np.rint(ONE * 255).astype(np.uint8), {}),
        (ONE > 0.5, {}),
        ((ONE > 0.5) * np.uint8(255), {}),
        (np.log(ONE / (1 - ONE)), {"kind": "logits"}),
    ],
)
def test_one_score_a_pixel_is_for_label_1(scores, options, image):
    np.testing.assert_array_equal(read(scores, image, **options), TRUTH == 1)


@pytest.mark.parametrize(
    ("scores", "image", "options", "advice"),
    [
        (FIRST, IMAGE, {}, "class_axis=0"),
        (FIRST, None, {}, "class_axis=0"),
        (FIRST[None], IMAGE, {}, "class_axis=1"),
        (FIRST[None], None, {}, "class_axis=1"),
        (FIRST[None], None, {"class_axis": 0}, "class_axis=1"),
        (SOFT, IMAGE, {"class_axis": 0}, "pass class_axis=-1"),
        (SOFT, None, {"class_axis": 0}, "pass class_axis=-1"),
        (SOFT, IMAGE, {"class_axis": None}, "pass class_axis=-1"),
        (FIRST[:, :3, :3], IMAGE[:3, :3], {}, "class_axis=0"),
        (np.log(FIRST), None, {"kind": "logits"}, "class_axis=0"),
        (np.log(FIRST)[None], None, {"kind": "logits"}, "class_axis=1"),
        (RNG.random((9, 9, 9)), None, {}, "class_axis=None"),
        (ONE.T, IMAGE, {}, "transposed"),
        (np.stack([SOFT, SOFT]), IMAGE, {}, "one image"),
        (SOFT, None, {"class_axis": 3}, "class_axis must be"),
        (0.5, None, {}, "not a number"),
        (LOGITS, None, {}, 'kind="logits"'),
        (np.log(SOFT), IMAGE, {}, 'kind="logits"'),
        (np.log(FIRST), None, {}, 'kind="logits"'),
        (np.log(ONE), None, {"kind": "probabilities"}, 'kind="logits"'),
        (np.where(ONE > 0.5, 0, -np.inf), None, {}, 'kind="logits"'),
        (TRUTH, None, {}, 'kind="labels"'),
        (TRUTH.astype(float), None, {}, 'kind="labels"'),
        ((TRUTH > 0).astype(np.uint8), IMAGE, {}, 'kind="labels"'),
        (np.array([0, 15, 255], np.uint8)[TRUTH], None, {}, 'kind="labels"'),
        (RNG.integers(0, 21, (30, 30), np.uint8), None, {}, 'kind="labels"'),
        (np.eye(3, dtype=np.uint8)[TRUTH], IMAGE, {}, 'kind="probabilities"'),
        (ONE, None, {"kind": "labels"}, "whole numbers"),
        (TRUTH, None, {"kind": "labels", "class_axis": 0}, "no class axis"),
        (SOFT, None, {"kind": "softmax"}, "kind must be"),
        (np.full((4, 4), np.nan), None, {}, "no pixel"),
    ],
)
def test_a_doubt_is_an_error_that_says_what_to_pass(scores, image, options, advice):
    with pytest.raises(InputError, match=advice):
        refine(scores, image, **options)


def test_an_axis_counted_from_0_settles_a_doubt():
    logits = RNG.normal(size=(5, 6, 40))
    np.testing.assert_array_equal(read(logits, kind="logits", class_axis=2), logits.argmax(axis=2))


def test_scores_that_do_not_sum_to_1_get_a_warning():
    with pytest.warns(SegcrfWarning, match="sum to 1"):
        np.testing.assert_array_equal(read(SOFT / 2, IMAGE), TRUTH)


def test_a_faint_8_bit_map_is_not_taken_for_ids():
    hill = 20 * np.exp(-np.square(np.indices((60, 60)) - 30).sum(axis=0) / 400)
    with pytest.warns(SegcrfWarning, match="faint"):
        assert not read(hill.astype(np.uint8)).any()


def test_labels_keep_their_ids():
    ids = np.array([-4, 7, 2**40])
    result = refine(ids[TRUTH], kind="labels", smoothness=0)
    assert result.class_ids == (-4, 7, 2**40)
    np.testing.assert_array_equal(result.labels, ids[TRUTH])


@pytest.mark.parametrize("dense", [False, True])
def test_smoothness_0_is_the_best_label_however_close(dense):
    scores = 0.5 + np.array([[0, 1e-15, -1e-15, 0.5, -0.5]])
    assert read(scores, dense=dense).tolist() == [[0, 1, 0, 1, 0]]


@pytest.mark.parametrize(("scores", "kind"), [(SOFT, None), (LOGITS, "logits"), (TRUTH, "labels")])
def test_nan_is_masked_and_counted(scores, kind):
    scores = scores.astype(float)
    scores[2, 3:6] = np.nan
    with pytest.warns(SegcrfWarning, match="at 3 of"):
        result = refine(scores, IMAGE, kind=kind)
    assert np.argwhere(~result.mask).tolist() == [[2, 3], [2, 4], [2, 5]]
    assert np.isfinite(result.energy)


def test_costs_are_the_log_odds_against_each_class():
    unary = refine(SOFT, smoothness=0).crf.unary
    np.testing.assert_allclose(unary, LOGITS.max(axis=-1, keepdims=True) - LOGITS, atol=1e-5)
