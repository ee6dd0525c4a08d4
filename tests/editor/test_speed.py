"""What makes a stroke quick must not change its result."""

import threading
from pathlib import Path

import numpy as np

import segcrf
from segcrf.tasks.annotating.marks import layer_marks
from segcrf.tasks.segmenting import segmenter

SAMPLES = Path(__file__).parents[2] / "sample_images"
COFFEE = SAMPLES / "coffee.png"
TABLE = {"type": "stroke", "label": 2, "size": 9, "points": [[30, 380], [30, 100], [150, 20]]}
CUP = {"type": "stroke", "label": 1, "size": 9, "points": [[190, 110], [290, 140], [390, 110]]}
COFFEE_OFF = {"type": "stroke", "label": 2, "size": 41, "points": [[250, 160], [330, 160]]}


def test_a_stroke_cancels_the_solve_of_the_last(start, monkeypatch):
    run = start([COFFEE])
    session, solve, ended = run.folder.session(0), segmenter.solve_in_memory, []
    began, release = threading.Event(), threading.Event()

    def held(*job, **choice):
        began.set()
        release.wait()
        ended.append(solve(*job, **choice))
        return ended[-1]

    monkeypatch.setattr(segmenter, "solve_in_memory", held)
    run.edit(TABLE, CUP)
    began.wait()
    run.edit(COFFEE_OFF)
    release.set()
    final = session.answer().stack.flattened()[0]
    assert len(ended) == 1
    marks = layer_marks(run.layers()[0], final.shape)
    assert np.array_equal(final, segcrf.segment(segcrf.read_image(COFFEE), scribbles=marks).labels)
