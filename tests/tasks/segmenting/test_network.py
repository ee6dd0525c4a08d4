"""The keyword `network`. The real model runs wherever its extra is installed."""

from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.base import errors
from segcrf.costs.cues.patches import Patches
from segcrf.networks import sam as network
from segcrf.networks.fetching import load_network
from segcrf.networks.sam import encode
from segcrf.tasks.segmenting import evidence
from segcrf.tasks.segmenting.network import encode_ahead
from tests.scenes import disc, iou

SAMPLES = Path(__file__).parents[3] / "sample_images"
COFFEE = segcrf.read_image(SAMPLES / "coffee.png")
BOX = (72, 14, 484, 392)
# (x, y) of the coffee, the saucer, the spoon's bowl, and the table on either side.
DRINK, SAUCER, SPOON, TABLE = (288, 145), (130, 270), (355, 290), [(30, 200), (560, 200)]

real = pytest.mark.network


def at(result, *places):
    return [int(result.labels[y, x]) for x, y in places]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(segcrf.InputError, match=r'pip install "segcrf\[network\]"'):
        segcrf.segment(COFFEE, box=BOX, network=True)


@pytest.mark.parametrize("value", [1, "", ["sam"]])
def test_only_a_flag_a_name_or_a_folder_is_a_network(value):
    with pytest.raises(segcrf.InputError, match="True, a model's name or a folder"):
        segcrf.segment(COFFEE, box=BOX, network=value)


@real
def test_a_tight_and_a_loose_box_find_the_cup_with_one_encoding(monkeypatch):
    encode_ahead(COFFEE.copy())
    monkeypatch.delattr(network, "on_device")
    for box in BOX, (20, 0, 570, 400):
        result = segcrf.segment(COFFEE, box=box, network=True)
        assert at(result, DRINK, SAUCER, *TABLE) == [1, 1, 0, 0]
        assert result.crf.energy(result.labels) == result.energy
        assert result.status == "optimal"


@real
def test_a_hot_pixel_in_the_box_changes_nothing_that_is_encoded(monkeypatch):
    image, seen = COFFEE // 4, []
    image[200, 300] = 255
    both = encode(COFFEE, network.SAM.name), Patches.of(COFFEE)
    monkeypatch.setattr(evidence, "encoded", lambda scene, *_: seen.append(scene) or both)
    segcrf.segment(image, box=BOX, network=True)
    assert np.array_equal(seen[0].pixels, image)


@real
def test_the_network_knows_the_spoon_that_colors_do_not():
    handle, beside = (411, 85), (440, 250)
    result = segcrf.segment(COFFEE, points=[(*SPOON, 1), (*handle, 1)], network=True)
    assert at(result, (350, 260), (345, 310), beside, SAUCER, DRINK) == [1, 1, 0, 0, 0]
    assert 3000 < result.labels.sum() < 9000


@real
def test_a_correction_only_takes_from_the_other_label_and_is_obeyed():
    boxed = segcrf.segment(COFFEE, box=BOX, network=True).labels == 1
    result = segcrf.segment(COFFEE, box=BOX, points=[(*SAUCER, 2)], network=True)
    assert at(result, SAUCER, DRINK) == [0, 1]
    assert (
        ((result.labels == 1) & ~boxed).sum() < 0.01 * boxed.sum() < (boxed > result.labels).sum()
    )


@real
def test_scribbles_of_several_classes_are_kept():
    marks = segcrf.read_labels(SAMPLES / "coffee.scribbles.png")
    result = segcrf.segment(COFFEE, scribbles=marks, network=True)
    assert np.array_equal(result.labels[marks > 0], marks[marks > 0])
    assert np.mean(result.labels == segcrf.segment(COFFEE, scribbles=marks).labels) > 0.8


def test_the_main_object_needs_the_network():
    with pytest.raises(segcrf.InputError, match='find="main" needs network'):
        segcrf.segment(COFFEE, find="main")


@real
def test_with_no_hints_the_main_object_is_found_and_the_guesses_repeat_it():
    result = segcrf.segment(COFFEE, network=True)
    assert (result.guesses["find"], result.class_ids, result.background) == ("main", (0, 1), 0)
    assert at(result, DRINK, SAUCER, *TABLE) == [1, 1, 0, 0]
    again = segcrf.segment(COFFEE, network=True, **result.guesses)
    assert np.array_equal(again.labels, result.labels)


@real
def test_a_click_or_a_stroke_corrects_the_main_object():
    clicked = segcrf.segment(COFFEE, network=True, points=[(*SAUCER, 2)])
    strokes = np.zeros(COFFEE.shape[:2], int)
    strokes[250:290, 130] = 2
    for result in clicked, segcrf.segment(COFFEE, network=True, find="main", scribbles=strokes):
        assert at(result, DRINK, (150, 270), *TABLE) == [1, 0, 0, 0]


@real
def test_a_blank_photo_has_no_main_object():
    with pytest.warns(segcrf.SegcrfWarning, match="no distinct object"):
        segcrf.segment(np.zeros((20, 20)), network=True)


@real
def test_the_hole_of_a_ring_is_clear():
    shape = 300, 400
    ring = disc(shape, (150, 200), 110) & ~disc(shape, (150, 200), 55)
    shine = 0.8 + 0.2 * np.cos(np.hypot(*(np.indices(shape).T - (150, 200)).T) / 9)
    image = np.uint8(np.where(ring[..., None], shine[..., None] * (230, 180, 50), 250))
    for hints in {}, {"box": (80, 30, 320, 270)}:
        assert iou(segcrf.segment(image, network=True, **hints).labels == 1, ring) > 0.95


@real
def test_a_small_object_in_a_large_photo_is_seen_from_near():
    image = np.kron(COFFEE[200:, 500:], np.ones((8, 16, 1), np.uint8))
    rows, columns = np.indices(image.shape[:2])
    pebble = np.hypot((rows - 700) / 14, (columns - 900) / 27) < 1
    image[pebble] = 40, 90, 200
    for hints in {"points": [(900, 700, 1)]}, {"box": (865, 680, 935, 720)}:
        assert iou(segcrf.segment(image, network=True, **hints).labels == 1, pebble) > 0.93


@real
def test_tiles_give_the_same_labels():
    tiled = segcrf.tiled.segment(COFFEE, box=BOX, network=True, tile=256)
    assert np.array_equal(
        tiled.labels.compute(), segcrf.segment(COFFEE, box=BOX, network=True).labels
    )


@real
@pytest.mark.parametrize(
    ("image", "hints", "message"),
    [
        (np.zeros((5, 6, 7)), {"channel_axis": None}, "works on pictures"),
        (COFFEE, {"find": "main", "scribbles": np.full((400, 600), 3)}, "beside the main object"),
        (
            np.zeros((5, 6, 7)),
            {"points": [(1, 1, 1, 1)], "channel_axis": None},
            "works on pictures",
        ),
        (np.zeros((6, 6)), {"scribbles": np.arange(36).reshape(6, 6)}, "limit with network is 32"),
    ],
)
def test_what_the_network_cannot_do_is_explained(image, hints, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.segment(image, network=True, **hints)


@real
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": "{}", "pytorch_model.bin": ""}, "config.json and model.safetensors"),
        ({"config.json": '{"model_type": "bert"}', "model.safetensors": ""}, "of type bert"),
        ({"config.json": '{"model_type": "sam2"}', "model.safetensors": "cut"}, "damaged"),
        ({"config.json": "{", "model.safetensors": ""}, "damaged"),
    ],
)
def test_a_folder_without_a_whole_sam_is_explained(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.segment(COFFEE, box=BOX, network=tmp_path)


@real
def test_no_connection_and_no_cache_is_one_line_with_the_way_out(tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(segcrf.InputError, match=r"^[^\n]*can't be fetched[^\n]*a folder[^\n]*$"):
        load_network(network.SAM)
