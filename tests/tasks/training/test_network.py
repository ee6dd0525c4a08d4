"""Training on DINOv2's features. The real network runs wherever its extra is installed."""

from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.base import errors
from segcrf.costs.appearance import backbone
from segcrf.costs.appearance.colors import fit_color_space
from segcrf.networks.dino import WIDTH, Features
from segcrf.problem.strategy import checked_scene

ROOT = Path(__file__).parents[3]
FIXTURE = ROOT / "tests" / "fixtures" / "backbone-2.npz"  # learnt from these two
CAT = segcrf.read_image(ROOT / "sample_images" / "chelsea.png")
STROKES = segcrf.read_labels(ROOT / "sample_images" / "chelsea.scribbles.png")
# Mirrored, and with half its saturation.
OTHER, MARKS = np.uint8((CAT + CAT.mean(axis=2, keepdims=True)) / 2)[:, ::-1], STROKES[:, ::-1]


def recall(model):
    labels = segcrf.segment(OTHER, model=model).labels
    return np.mean([np.mean(labels[id_ == MARKS] == id_) for id_ in model.class_ids])


@pytest.mark.network
def test_the_network_knows_the_parts_of_a_face_in_other_colors(tmp_path):
    segcrf.train(CAT, STROKES, ignore=0, smoothness=1, network=True).save(tmp_path / "cat")
    plain = segcrf.train(CAT, STROKES, ignore=0, smoothness=1)
    assert recall(segcrf.Model.load(tmp_path / "cat")) > 0.9 > 0.7 > recall(plain)


@pytest.mark.network
def test_a_stored_model_gives_the_same_labels_in_tiles():
    model = segcrf.Model.load(FIXTURE)
    assert recall(model) > 0.9
    whole = segcrf.segment(OTHER, model=model, smoothness=0)
    tiled = segcrf.tiled.segment(OTHER, model=model, smoothness=0, tile=200)
    assert np.array_equal(tiled.labels.compute(), whole.labels)


def test_windows_that_disagree_fade_into_each_other(monkeypatch):
    offsets = iter(range(99))

    def features(picture, grid):
        return Features(np.full((*grid, WIDTH), next(offsets), np.float32), None)

    monkeypatch.setattr(backbone, "dino_features", features)
    scene = checked_scene(np.tile(np.arange(900), (70, 1)), "auto", None, None)
    first = backbone.Backbone(7, np.eye(1, WIDTH + 1, dtype=np.float32))
    row = first.planes(scene, fit_color_space(scene.valid_pixels())).costs(scene)[35, :, 0]
    assert (row[0], row[-1]) == pytest.approx((0, 3))
    assert np.abs(np.diff(row)).max() < 1 / 35


def test_a_file_names_its_backbone_and_cannot_ask_for_another(tmp_path):
    with np.load(FIXTURE) as file:
        arrays = dict(file)
    assert arrays["appearance_backbone"] == "facebook/dinov2-small"
    for name in "appearance_backbone", "appearance_revision":
        np.savez(tmp_path / "model.npz", **arrays | {name: np.array("other")})
        with pytest.raises(segcrf.InputError, match="its backbone is not"):
            segcrf.Model.load(tmp_path / "model.npz")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(segcrf.InputError, match=r"segcrf\[network\]"):
        segcrf.train(CAT, STROKES, network=True)
    with pytest.raises(segcrf.InputError, match=r"segcrf\[network\]"):
        segcrf.segment(CAT, model=segcrf.Model.load(FIXTURE))
