"""The editor with the real network, wherever its extra is installed."""

from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.base import errors
from segcrf.cli.app import run as command

COFFEE = Path(__file__).parents[2] / "sample_images" / "coffee.png"
SPOON = [(355, 290, 1), (411, 85, 1)]


@pytest.mark.network
def test_the_page_the_command_and_segment_agree(start, out, tmp_path):
    run = start([COFFEE], settings={"network": True})
    run.edit(*({"type": "click", "click": click} for click in SPOON))
    assert run.post("/save").status_code == 200
    assert not run.client.get("/status").json["isEncoding"]
    assert command(["segment", str(COFFEE), "--hints", str(out), "--out", str(tmp_path)]) == 0
    expected = segcrf.segment(segcrf.read_image(COFFEE), points=SPOON, network=True).labels
    for folder in (out, tmp_path):
        assert np.array_equal(segcrf.read_labels(folder / "coffee.labels.png"), expected)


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
