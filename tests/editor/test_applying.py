"""Classes that are painted on some images label the others, and are corrected there."""

import numpy as np
import pytest
from playwright.sync_api import expect

import segcrf
from segcrf.cli.app import run as command

GROUND = {"type": "stroke", "label": 1, "size": 7, "points": [[8, 8], [150, 8], [150, 110]]}
DISC = {"type": "stroke", "label": 2, "size": 7, "points": [[32, 60], [58, 60]]}
SQUARE = {"type": "stroke", "label": 3, "size": 7, "points": [[108, 60], [132, 60]]}


@pytest.fixture
def photos(photos):
    """The second is mirrored, so that the first one's strokes would not do for it."""
    segcrf.write_image(photos[2], segcrf.read_image(photos[0])[:, ::-1])
    return photos


def test_the_page_and_the_command_label_the_rest_alike(start, photos, out, truth, tmp_path):
    segcrf.write_image(grey := photos[0].with_name("white.png"), np.zeros(truth.shape, np.uint8))
    run = start([*photos, grey])
    run.edit(GROUND)
    assert "two or more classes" in run.job("/apply")["summary"]
    run.edit(DISC, SQUARE)
    run.edit({"type": "done", "done": True}, image=3)
    painted, progress = run.labels(), run.job("/apply")
    assert "3 classes from 1 image, and applied them to 1 image" in progress["summary"]
    assert [line.split()[0] for line in progress["problems"]] == ["damaged.png", "white.png"]
    assert np.array_equal(run.labels(), painted) and not run.layers(3)
    assert np.mean(run.labels(2) == truth[:, ::-1]) > 0.97

    run.edit({**DISC, "points": [[40, 60]]}, image=2)  # on the square
    assert run.labels(2)[60, 40] == 2
    moved = out.rename(out.with_name("moved"))
    assert command(["segment", str(photos[2]), "--hints", str(moved), "--out", str(tmp_path)]) == 0
    assert np.array_equal(segcrf.read_labels(tmp_path / "second.labels.png"), run.labels(2))


def test_done_images_keep_their_model_and_a_removed_class_takes_it_away(start, photos, truth):
    run = start(photos)
    run.edit(GROUND, DISC), run.job("/apply")
    run.edit({"type": "done", "done": True}, image=3)
    done = run.labels(3)
    run.edit(SQUARE, image=0), run.job("/apply")
    later = start(photos)
    assert np.array_equal(later.labels(3), done) and later.labels(2).max() == 3
    later.edit({"type": "remove-class", "class": 3})
    assert not later.layers(2) and later.layers(3)
    later.edit({"type": "undo"})
    assert later.labels(2).max() == 3


def test_a_class_is_added_on_a_labelled_image_and_learnt(painter, page, start, photos):
    run = start(photos)
    run.edit(GROUND, DISC)
    painter.open(run.serve())

    def apply():
        page.click("#apply")
        expect(page.locator("#job-summary")).to_contain_text("applied them to 2 images")
        page.keyboard.press("Escape")

    apply()
    page.keyboard.type("gsecond\n")
    expect(page.locator("#message")).to_contain_text("learnt from your strokes")
    painter.settle()
    assert painter.label("#overlay", 115, 45) == 2
    page.keyboard.type("nsquare\n")
    painter.drag((28, 60), (52, 60))
    expect(page.locator("#message")).to_contain_text("lacks class 3")
    assert run.labels(2)[[60, 45], 40].tolist() == [3, 1]
    apply()
    expect(page.locator("#message")).to_contain_text("learnt from your strokes")
    painter.settle()
    assert painter.label("#overlay", 40, 45) == 3 and run.labels(3)[45, 120] == 3
