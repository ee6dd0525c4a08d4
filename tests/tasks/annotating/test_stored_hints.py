from pathlib import Path

import segcrf
from segcrf.cli.app import run

TESTS = Path(__file__).parents[2]


def test_every_kind_of_hint_in_version_1_is_obeyed(tmp_path):
    image, hints = TESTS.parent / "sample_images/coffee.png", TESTS / "fixtures/coffee-1.hints.json"
    assert run(["segment", str(image), "--hints", str(hints), "--out", str(tmp_path)]) == 0
    labels = segcrf.read_labels(*tmp_path.glob("coffee.labels.*"))
    stroke, scribble, click, boxed, polygon = (
        (130, 290),
        (550, 100),
        (290, 140),
        (360, 290),
        (50, 22),
    )
    assert [labels[y, x] for x, y in (stroke, scribble, click, boxed, polygon)] == [2, 1, 3, 7, 7]
    assert labels[50, 290] != 3 and labels[235, 330] != 7 and labels[15, 50] != 7
