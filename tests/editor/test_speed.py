"""What makes a stroke quick must not change its result: drafts, and reuse between strokes."""

import threading
from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.costs.working_image import WorkingImage
from segcrf.tasks.annotating import layers
from segcrf.tasks.annotating.marks import layer_marks

SAMPLES = Path(__file__).parents[2] / "sample_images"
COFFEE = SAMPLES / "coffee.png"
TABLE = {"type": "stroke", "label": 2, "size": 9, "points": [[30, 380], [30, 100], [150, 20]]}
CUP = {"type": "stroke", "label": 1, "size": 9, "points": [[190, 110], [290, 140], [390, 110]]}
COFFEE_OFF = {"type": "stroke", "label": 2, "size": 41, "points": [[250, 160], [330, 160]]}


@pytest.mark.parametrize("box", [None, (50, 5, 520, 395)])
def test_a_draft_comes_first_and_then_the_labels_of_segment(start, box, monkeypatch):
    monkeypatch.setattr("segcrf.problem.draft._FEWEST_PIXELS", 0)
    run = start([COFFEE], box=box)
    session = run.folder.session(0)
    run.edit(TABLE, CUP)
    earlier = session.answer().stack.flattened()[0]

    release, solve = threading.Event(), layers.solve_in_memory
    monkeypatch.setattr(layers, "solve_in_memory", lambda *job: release.wait() and solve(*job))
    run.edit(COFFEE_OFF)
    draft = session.draft_or_answer()
    release.set()
    rough, final = draft.stack.flattened()[0], session.answer().stack.flattened()[0]
    assert draft.is_draft
    assert np.mean(rough != final) < min(0.03, np.mean(earlier != final) / 2)

    marks = layer_marks(run.layers()[0], final.shape)
    fresh = segcrf.segment(segcrf.read_image(COFFEE), box=box, scribbles=marks)
    assert np.array_equal(final, fresh.labels)


@pytest.mark.parametrize("name", ["chelsea.png", "text.png"])
@pytest.mark.parametrize(
    "first",
    [
        {"type": "box", "box": [10, 10, 140, 110]},
        {"type": "click", "click": [80, 60, 1]},
        {"type": "stroke", "label": 1, "size": 5, "points": [[70, 60], [90, 60]]},
    ],
)
def test_reused_steps_change_no_label(start, tmp_path, name, first, monkeypatch):
    image = segcrf.read_image(SAMPLES / name)[50:170, 100:260]
    segcrf.write_image(tmp_path / name, image)
    run, random = start([tmp_path / name]), np.random.default_rng(0)
    run.edit(first)
    sketches, sketch = [], WorkingImage.__init__
    monkeypatch.setattr(WorkingImage, "__init__", lambda *parts: sketches.append(sketch(*parts)))
    for label in (2, 1, 2):
        points = random.uniform(20, 100, (2, 2)).tolist()
        run.edit({"type": "stroke", "label": label, "size": 3, "points": points})
        labels = run.labels()
    assert len(sketches) <= 1
    (layer,) = run.layers()
    fresh = segcrf.segment(image, box=layer.box, points=layer.clicks or None, scribbles=run.marks())
    assert np.array_equal(labels, fresh.labels)
