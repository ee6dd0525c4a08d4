"""The editor with the real network, wherever its extra is installed."""

from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.base import errors
from segcrf.cli.app import run as command
from segcrf.editor import session
from segcrf.io.annotations.hints_file import Layer, Settings
from segcrf.tasks.annotating.layers import segment_layer

COFFEE = Path(__file__).parents[2] / "sample_images" / "coffee.png"
SPOON = [(355, 290, 1), (411, 85, 1)]


@pytest.mark.network
def test_the_page_the_command_and_segment_agree(start, out, tmp_path):
    run = start([COFFEE], settings={"network": True})
    run.edit({"type": "clear"}, *({"type": "click", "click": click} for click in SPOON))
    assert run.post("/save").status_code == 200
    assert not run.client.get("/status").json["isEncoding"]
    assert command(["segment", str(COFFEE), "--hints", str(out), "--out", str(tmp_path)]) == 0
    expected = segcrf.segment(segcrf.read_image(COFFEE), points=SPOON, network=True).labels
    for folder in (out, tmp_path):
        assert np.array_equal(segcrf.read_labels(folder / "coffee.labels.png"), expected)


@pytest.mark.network
def test_the_main_object_is_proposed_and_corrected(start, out, tmp_path):
    run, photo = start([COFFEE], settings={"network": True}), segcrf.read_image(COFFEE)
    answer = run.folder.session(0).answer
    assert np.array_equal(answer().stack.kept(), segcrf.segment(photo, network=True).labels)
    assert answer().stack.kept()[140, 290]
    run.edit({"type": "click", "click": [20, 380, 1]}, layer="1")
    assert command(["segment", str(COFFEE), "--hints", str(out), "--out", str(tmp_path)]) == 0
    labels = segcrf.read_labels(tmp_path / "coffee.labels.png")
    assert np.array_equal(labels, answer().stack.kept())
    assert labels[380, 20] and labels[140, 290]


def test_a_proposal_is_exported_only_once_it_is_taken_up(start, photos, monkeypatch):
    def boxed(segmenter, layer, settings, file):
        layer = Layer(layer.class_id, (15, 30, 75, 90)) if layer.main else layer
        return segment_layer(segmenter, layer, Settings(), file)

    monkeypatch.setattr(session, "encode_ahead", lambda *_, **__: None)
    monkeypatch.setattr(session, "segment_layer", boxed)
    run = start(photos, settings={"network": True})
    assert [run.labels(image)[60, 45] for image in (0, 2, 3)] == [1, 1, 1]
    assert "Nothing to export" in run.job()["summary"]
    run.edit({"type": "done", "done": True})
    run.edit({"type": "box", "box": [95, 35, 145, 85]}, layer="1", image=2)
    assert "2 of 4 images, with 2 objects" in run.job()["summary"]
    assert run.labels(2)[60, [45, 120]].tolist() == [0, 1]
    run.edit({"type": "stroke", "label": 2, "size": 5, "points": [[9, 9]]}, image=3)
    assert [layer.object_class for layer in run.layers(3)] == [None]


def test_without_the_extra_the_editor_says_so_and_can_go_on(start, photo, capsys, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: name == "flask" or None)
    assert command(["paint", str(photo), "--network"]) == 1
    assert "segcrf[network]" in capsys.readouterr().err

    run = start(settings={"network": True})
    run.edit({"type": "click", "click": [45, 60, 1]})
    assert "segcrf[network]" in run.facts()["warning"]
    assert "segcrf[network]" in run.client.get("/status").json["networkError"]
    assert run.post("/save").status_code == 400
    run.edit({"type": "network", "network": False})
    assert run.labels()[60, 45] == 1 and not run.client.get("/status").json["networkError"]
