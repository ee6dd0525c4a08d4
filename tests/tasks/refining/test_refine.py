import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw

from segcrf import InputError, Linear, SegcrfWarning, Segmentation, refine

grid_and_dense = pytest.mark.parametrize("dense", [False, True], ids=["grid", "dense"])


def ball(shape, radius):
    centred = np.moveaxis(np.indices(shape), 0, -1) - (np.array(shape) - 1) / 2
    return np.linalg.norm(centred, axis=-1) < radius


def noisy(shape=(64, 64), radius=20, seed=0):
    rng, truth = np.random.default_rng(seed), ball(shape, radius)
    chance = 1 / (1 + np.exp(1 - 2 * truth - rng.normal(size=shape)))
    return chance, truth + rng.normal(0, 0.2, shape), truth


def lines():
    drawn = np.zeros((64, 64), bool)
    drawn[5, 4:60] = drawn[10:60, 3] = True
    drawn[np.arange(10, 60), np.arange(10, 60)] = True
    drawn[np.arange(60) // 3 + 8, np.arange(60)] |= np.arange(60) > 20
    return drawn


@grid_and_dense
@pytest.mark.parametrize("with_image", [False, True])
@pytest.mark.parametrize(("shape", "radius"), [((64, 64), 20), ((24, 24, 24), 9)])
def test_a_speckled_map_is_smoothed_hard(shape, radius, with_image, dense):
    chance, image, truth = noisy(shape, radius)
    seen = {"image": image, "channel_axis": None} if with_image else {}
    result = refine(chance, class_axis=None, dense=dense, **seen)
    assert isinstance(result, Segmentation)
    assert (result.labels != truth).mean() < (result.before != truth).mean() / 4


@grid_and_dense
@pytest.mark.parametrize("chance", [0.6, 1.0])
def test_lines_in_a_clean_map_survive(chance, dense):
    result = refine(chance * lines(), noisy()[1], dense=dense)
    np.testing.assert_array_equal(result.labels, lines())


@pytest.mark.parametrize("size", [9, 12, 16])
def test_thin_text_survives(size):
    page = Image.new("L", (300, 80))
    ImageDraw.Draw(page).text(
        (2, 2), "Mississippi, in its jumping quilt.\n" * 4, 255, font_size=size
    )
    ink = np.asarray(page) > 127
    assert (refine(ink).labels != ink).sum() < 0.03 * ink.sum()


def test_lone_specks_in_a_hard_mask_go_while_lines_stay():
    specked = lines()
    specked[50, 20] = specked[40, 10] = specked[35, 55] = True
    np.testing.assert_array_equal(refine(specked).labels, lines())


@grid_and_dense
def test_confident_specks_can_be_smoothed_away(dense):
    specked = np.zeros((40, 40))
    specked[:, 20:] = specked[5:8, 5:8] = 1
    specked[30, 30] = 0
    labels = refine(specked, smoothness=3, dense=dense).labels
    np.testing.assert_array_equal(labels, np.indices((40, 40))[1] >= 20)


@pytest.mark.parametrize("n_classes", [2, 5, 21])
def test_random_wrong_labels_are_removed(n_classes):
    _, image, truth = noisy()
    rng = np.random.default_rng(0)
    flipped = np.where(
        rng.random(truth.shape) < 0.2, rng.integers(0, n_classes, truth.shape), truth
    )
    assert (refine(flipped, image, kind="labels").labels == truth).mean() > 0.99


def test_independent_flips_cost_no_thin_parts():
    bars = np.indices((96, 96))[1] // 6 % 2
    flipped = bars ^ (np.random.default_rng(0).random(bars.shape) < 0.15)
    assert np.mean(refine(flipped, kind="labels").labels != bars) < 0.06


def test_balance_keeps_a_faint_rare_class():
    truth = ball((96, 96), 12)
    chance = np.where(truth, np.random.default_rng(0).uniform(0.2, 0.8, truth.shape), 0.02)
    with pytest.warns(SegcrfWarning, match="erased"):
        assert not refine(chance, smoothness=1, balance=0).labels.any()
    assert (refine(chance, smoothness=1).labels != truth).sum() < 0.1 * truth.sum()


def test_boundaries_follow_the_image():
    columns = np.indices((20, 30))[1]
    chance = np.select([columns < 10, columns >= 20], [0.1, 0.9], 0.5)
    for edge in (12, 17):
        np.testing.assert_array_equal(
            refine(chance, columns >= edge, smoothness=1).labels, columns >= edge
        )


@grid_and_dense
def test_scaling_the_image_changes_nothing(dense):
    chance, image, _ = noisy()
    plain, scaled = (refine(chance, i, dense=dense).labels for i in (image, 1e-20 * (image + 7)))
    np.testing.assert_array_equal(plain, scaled)


@grid_and_dense
def test_many_bands(dense):
    chance, image, truth = noisy()
    bands = image[..., np.newaxis] * np.arange(9)
    assert (refine(chance, bands, channel_axis=-1, dense=dense).labels == truth).mean() > 0.99


def test_a_table_keeps_two_classes_apart():
    touching = np.repeat([[0, 2]], 8, axis=0).repeat(8, axis=1)
    table = [[0, 1, 50], [1, 0, 1], [50, 1, 0]]
    labels = refine(touching, kind="labels", pairwise=table, smoothness=0.5).labels
    assert set(labels.ravel()) == {0, 1, 2}
    assert np.abs(np.diff(labels)).max() == 1


def test_ordered_costs_count_the_absent_ids():
    assert refine([[2, 5]], kind="labels", pairwise=Linear()).class_ids == (2, 3, 4, 5)


@grid_and_dense
def test_masked_pixels_influence_nothing_and_keep_their_best(dense):
    chance, image, _ = noisy()
    mask = np.random.default_rng(1).random(chance.shape) > 0.05
    mask[:20] = False
    first = refine(chance, image, mask=mask, dense=dense)
    other = refine(
        np.where(mask, chance, -9999), np.where(mask, image, 1e9), mask=mask, dense=dense
    )
    assert first.smoothness == other.smoothness > 0
    np.testing.assert_array_equal(first.labels[mask], other.labels[mask])
    np.testing.assert_array_equal(first.labels[~mask], chance[~mask] > 0.5)
    np.testing.assert_array_equal(first.mask, mask)


def test_nan_in_the_image_is_masked():
    chance, image, _ = noisy()
    image[3, 4] = np.nan
    with pytest.warns(SegcrfWarning, match="image is NaN"):
        assert not refine(chance, image).mask[3, 4]


@grid_and_dense
@pytest.mark.parametrize("shape", [(1,), (7,), (1, 1), (1, 7), (7, 1), (5, 5)])
def test_tiny_and_constant_maps(shape, dense):
    image = np.zeros(shape if len(shape) > 1 else (*shape, 1))
    result = refine(
        np.full(shape, 0.8), image, channel_axis=None if len(shape) > 1 else -1, dense=dense
    )
    np.testing.assert_array_equal(result.labels, np.ones(shape))
    assert (refine(np.full(shape, 3), kind="labels", dense=dense).labels == 3).all()


@pytest.mark.parametrize("solver", ["graphcut", "icm", "bp", "trws"])
def test_the_result_describes_its_energy(solver):
    chance, image, _ = noisy()
    result = refine(chance, image, solver=solver)
    image[...] = 0
    result = pickle.loads(pickle.dumps(result))
    assert result.crf.energy(result.labels) == pytest.approx(result.energy)
    assert result.energy < result.before_energy == pytest.approx(result.crf.energy(result.before))


@grid_and_dense
def test_the_reported_smoothness_repeats_the_result(dense):
    chance, image, _ = noisy()
    first = refine(chance, image, dense=dense)
    again = refine(chance, image, dense=dense, smoothness=first.smoothness)
    np.testing.assert_array_equal(first.labels, again.labels)


def test_spacing_loosens_distant_slices():
    stripes = np.indices((6, 8, 8))[0] % 2 == 0
    options = {"class_axis": None, "smoothness": 3}
    assert (refine(stripes, **options).labels != stripes).any()
    np.testing.assert_array_equal(refine(stripes, spacing=(10, 1, 1), **options).labels, stripes)


def test_dense_parameters_are_those_of_the_paper():
    chance, image, _ = noisy((20, 24), 7)
    reaches = {"gaussian_sigma": 1.5, "bilateral_sigma": 8, "color_sigma": 0.4}
    result = refine(
        chance, image, dense=True, gaussian_weight=1, bilateral_weight=2, max_iter=3, **reaches
    )
    where = np.indices(chance.shape).reshape(2, -1).T
    kernel = 0
    for weight, features in ((1, where / 1.5), (2, np.c_[where / 8, image.ravel() / 0.4])):
        gaussian = np.exp(-0.5 * np.square(features[:, None] - features).sum(axis=-1))
        kernel += weight * gaussian / np.sqrt(np.outer(gaussian.sum(0), gaussian.sum(0)))
    q = p = chance.ravel()
    for _ in range(3):
        q = 1 / (1 + (1 - p) / p * np.exp(kernel @ (1 - 2 * q)))
    assert np.abs(result.probabilities[..., 1].ravel() - q).mean() < 0.01
    assert (result.crf, result.energy, result.smoothness) == (None, None, None)


def test_a_weight_left_out_is_chosen_from_the_scores():
    chance, image, truth = noisy()
    for name in ("gaussian_weight", "bilateral_weight"):
        assert (refine(chance, image, dense=True, **{name: 0}).labels == truth).mean() > 0.98


def test_dense_stops_at_its_time_limit():
    result = refine(noisy()[0], dense=True, time_limit=0, max_iter=10**9)
    assert result.status == "time_limit"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smoothness": -1}, "smoothness"),
        ({"smoothness": 1e300}, "at most"),
        ({"balance": 2}, "balance"),
        ({"pairwise": np.ones((3, 3))}, "2 labels"),
        ({"pairwise": np.ones((3, 3)), "dense": True}, "2 labels"),
        ({"channel_axis": 0}, "class_axis"),
        ({"dense": "yes"}, "dense"),
        ({"gaussian_sigma": 3}, "dense=True"),
        ({"dense": True, "gaussian_sigma": 0}, "gaussian_sigma"),
        ({"dense": True, "color_sigma": 3}, "needs the image"),
        ({"dense": True, "gaussian_weight": 3, "smoothness": 1}, "smoothness"),
        ({"dense": True, "solver": "bp"}, "solver"),
        ({"dense": True, "certify": True}, "certify"),
    ],
)
def test_options_that_cannot_apply_are_errors(options, message):
    with pytest.raises(InputError, match=message):
        refine(np.full((4, 4), 0.3), **options)


@grid_and_dense
def test_a_huge_job_is_refused_at_once(dense):
    with pytest.raises(InputError, match="GB"):
        refine(np.broadcast_to(np.float32(0.5), (10**6, 10**6)), dense=dense)


@grid_and_dense
@pytest.mark.filterwarnings("error::segcrf.SegcrfWarning")
def test_an_emptied_mask_gets_a_warning_unless_it_held_only_specks(dense):
    chance = np.full((40, 40), 0.1)
    chance[5::10, 5::10] = 0.9
    assert not refine(chance, smoothness=50, dense=dense).labels.any()
    chance[np.diag_indices(40)] = 0.9
    with pytest.warns(SegcrfWarning, match="erased every class but 0"):
        assert not refine(chance, smoothness=50, dense=dense).labels.any()
