from pathlib import Path

import numpy as np
import pytest

import segcrf


def test_scores_of_one_file(command, square):
    found, truth = np.roll(square, 3, axis=1), 255 * square
    truth[0] = 128
    segcrf.write_labels("a.png", found)
    segcrf.write_labels("t.png", truth)
    (record,) = command("evaluate a.png t.png --ignore 128 --json").records
    assert record["iou"]["255"] == pytest.approx(9 / 15)
    assert record["accuracy"] == pytest.approx(1 - 72 / (23 * 32))
    assert "0.600" in command("evaluate a.png t.png --ignore 128").out
    assert not Path("segcrf-out").exists()


def test_a_folder_of_outputs_is_scored_against_a_folder_of_truth(command, square, written):
    for name, labels in {"a": square, "b": ~square, "c": square}.items():
        segcrf.write_labels(f"found/{name}.labels.png", labels)
        segcrf.write_labels(f"found/{name}.overlay.png", labels)
    for name in ("a", "b_1", "b_2"):
        segcrf.write_labels(f"truth/{name}.png", square)
    finished = command("evaluate found truth --errors", status=1)
    assert "mean of 2 files: mean IoU 0.500" in finished.out
    assert ["c.labels.png" in line for line in finished.complaints] == [True]
    assert written() == ["a.labels.errors.png", "b.labels.errors.png"]
