"""Finding ink, cells and products with no hints."""

import numpy as np
import pytest

import segcrf
from segcrf import tiled
from tests import scenes
from tests.scenes import disc, iou, noisy

CELLS, IN_CELLS = scenes.cells()
SUBJECTS = {"ink": scenes.page(), "blobs": (CELLS, IN_CELLS), "product": scenes.product()}
every_subject = pytest.mark.parametrize("subject", SUBJECTS)


def foreground(image, **options):
    return segcrf.segment(image, find="foreground", **options)


@every_subject
@pytest.mark.parametrize("sign", [1, -1])
def test_each_subject_is_found_light_or_dark(subject, sign):
    image, truth = SUBJECTS[subject]
    result = foreground(sign * image)
    assert result.class_ids == (0, 1)
    assert iou(result.labels == 1, truth) > 0.85
    assert result.guesses["subject"] == subject
    assert result.guesses["polarity"] == ("light" if (subject == "blobs") == (sign > 0) else "dark")
    assert result.crf.energy(result.labels) == result.energy


@every_subject
@pytest.mark.parametrize("classes", [None, 2])
def test_the_way_is_chosen_and_its_classes_go_from_dark_to_light(subject, classes):
    image, truth = SUBJECTS[subject]
    result = segcrf.segment(image, classes=classes)
    assert result.guesses["find"] == "foreground"
    assert iou(result.labels == (2 if subject == "blobs" else 1), truth) > 0.85


@every_subject
def test_guesses_that_are_given_are_not_reported_and_change_nothing(subject):
    guessed = foreground(SUBJECTS[subject][0])
    assert set(guessed.guesses) == {"subject", "polarity", "object_size", "smoothness"}
    given = foreground(SUBJECTS[subject][0], **guessed.guesses)
    assert given.guesses == {}
    assert np.array_equal(given.labels, guessed.labels)


@every_subject
def test_tiles_have_the_same_energy_and_labels(subject):
    image = SUBJECTS[subject][0]
    whole, tiles = foreground(image), tiled.segment(image, find="foreground", tile=100)
    assert tiles.guesses == whole.guesses
    assert np.array_equal(tiles.crf.unary, whole.crf.unary)
    assert tiles.energy == pytest.approx(whole.energy)


def test_polarity_picks_the_light_things_the_dark_ones_or_both():
    ids = scenes.cell_ids()
    light, dark = ids % 2 == 1, (ids % 2 == 0) & (ids > 0)
    image = noisy(1.0 * light - dark, 0.1)
    for polarity, truth in {"light": light, "dark": dark, "both": light | dark}.items():
        assert iou(foreground(image, polarity=polarity).labels == 1, truth) > 0.9, polarity


def test_depth_range_and_channels_leave_the_objects_the_same():
    expected = foreground(CELLS).labels == 1
    for same in (
        (30_000 + 60 * CELLS).astype(np.uint16),
        np.dstack([CELLS] * 3),
        np.dstack([0 * CELLS, 0 * CELLS, CELLS]),
        np.dstack([CELLS, noisy(0 * CELLS, 1, seed=5)]),
        np.dstack([CELLS * gain for gain in range(1, 13)]),
    ):
        found = foreground(same, channel_axis=-1 if same.ndim == 3 else None).labels == 1
        assert iou(found, expected) > 0.93, same.shape


def test_channels_are_picked_in_memory_and_in_tiles():
    image = np.dstack([CELLS[::-1, ::-1], CELLS])
    expected = foreground(CELLS).labels
    assert np.array_equal(foreground(image, channels=[1]).labels, expected)
    tiles = tiled.segment(image, find="foreground", channels=[1], tile=100)
    assert np.array_equal(tiles.labels.compute(), expected)


def test_a_volume_with_spacing():
    shape, spacing = (14, 64, 64), (3, 1, 1)
    truth = disc(shape, (5, 18, 20), 10, spacing) | disc(shape, (8, 44, 42), 11, spacing)
    image = noisy(truth + np.linspace(0, 1.5, 64), 0.25)
    result = foreground(image, channel_axis=None, spacing=spacing)
    assert iou(result.labels == 1, truth) > 0.85
    assert 12 < result.guesses["object_size"] < 25


def test_the_peaks_of_noise_do_not_outnumber_a_lone_thing():
    image = np.random.default_rng(0).poisson(0.2 + 2 * disc((200, 200), (60, 70), 5))
    assert len(segcrf.objects(foreground(image))) <= 2


def test_one_long_nucleus_is_no_writing():
    y, x = np.indices((120, 160))
    rod = np.hypot((y - 60) / 6, (x - 80) / 36) < 1
    result = foreground(noisy(1.0 - rod, 0.05))
    assert result.guesses["subject"] != "ink"
    assert iou(result.labels == 1, rod) > 0.9


def test_masked_pixels_influence_nothing():
    mask = ~disc(CELLS.shape, (80, 100), 40)
    labels = foreground(np.where(mask, CELLS, 1e6), mask=mask).labels
    assert iou(labels == 1, IN_CELLS & mask) > 0.85


@pytest.mark.parametrize(
    "field",
    [
        np.full((90, 120), 7),
        noisy(np.zeros((90, 120)), 1),
        noisy(np.zeros((90, 120, 3)), 1),
        noisy(np.zeros((90, 120)), 1).clip(0),
        noisy(np.zeros((90, 120)) + np.linspace(0, 20, 120), 1),
        np.random.default_rng(0).poisson(0.3, (90, 120)),
        np.random.default_rng(0).poisson(0.01, (90, 120)),
        noisy(np.zeros((90, 120)) - 1.5, 1).clip(0),
        noisy(np.zeros((64, 300)) + np.linspace(30, 65, 300), 1),
        noisy(np.zeros((12, 40, 40)), 1),
    ],
    ids=[
        "constant",
        "noise",
        "color",
        "clipped",
        "ramp",
        "photons",
        "sparse",
        "tail",
        "steep",
        "volume",
    ],
)
def test_an_empty_field_gives_an_empty_mask_and_a_warning(field):
    with pytest.warns(segcrf.SegcrfWarning, match="nothing stands out"):
        assert not foreground(field, channel_axis=-1 if field.shape[-1] == 3 else None).labels.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"find": "cells"}, "find must be one of foreground, tones, regions"),
        ({"polarity": 1}, "polarity must be one of light, dark, both"),
        ({"object_size": 0}, "object_size"),
        ({"find": "regions", "polarity": "dark"}, "polarity applies to"),
        ({"find": "foreground", "classes": 3}, "two classes"),
        ({"find": "foreground", "box": (1, 1, 9, 9)}, "foreground. can't be used with box"),
        ({"channels": [1]}, "channels must be distinct numbers from 0 to 0"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.segment(CELLS, **arguments)


@every_subject
def test_the_guesses_of_a_call_with_no_hints_give_its_labels_again(subject):
    guessed = segcrf.segment(SUBJECTS[subject][0])
    again = segcrf.segment(SUBJECTS[subject][0], **guessed.guesses)
    assert np.array_equal(again.labels, guessed.labels)
    assert segcrf.segment(SUBJECTS[subject][0], subject=subject).class_ids == (0, 1)


@pytest.mark.parametrize(
    ("image", "truth"), [*SUBJECTS.values(), (noisy(IN_CELLS, 0.01), IN_CELLS)]
)
def test_the_background_is_neither_counted_nor_cut_out(image, truth):
    result = segcrf.segment(image)
    assert iou(result.labels != result.background, truth) > 0.85
    assert iou(segcrf.objects(result).labels > 0, truth) > 0.85
    assert iou(segcrf.cutout(image, result, soft=False)[..., -1] > 0, truth) > 0.85
