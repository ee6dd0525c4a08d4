"""The table of routes: each choice is reported, can be passed back, and can be overruled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import segcrf
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.segmenting.answer import case_of
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tasks.segmenting.routes import learn
from tests import scenes
from tests.scenes import iou, noisy

SAMPLES = Path(__file__).parents[3] / "sample_images"
PHOTOS = [segcrf.read_image(SAMPLES / f"{name}.png")[::3, ::3] for name in ("coffee", "chelsea")]
IDS = scenes.cell_ids((96, 128))
CELLS = noisy(IDS > 0, 0.1)
Y, X = np.argwhere(IDS == 6).mean(axis=0).astype(int)
MARKS = np.zeros(IDS.shape, int)
MARKS[Y, X - 3 : X + 3], MARKS[0, :60] = 1, 2


def random_image(rng):
    """A crop of a photo, or of a made-up scan or micrograph."""
    images = [*PHOTOS, *PHOTOS, CELLS, scenes.page()[0], scenes.section(IDS > 0)]
    image = images[rng.integers(len(images))]
    top, left = rng.integers(0, 20, 2)
    return image[top : top + 100, left : left + 140]


def random_hints(rng, shape):
    marks = np.zeros(shape, int)
    marks[35:45, 50], marks[3, 5:100] = 1, 2
    choices = [{"classes": 2}, {"box": (20, 10, 90, 70)}, {"points": [(50, 40, 1)]}]
    return [*choices, {"scribbles": marks}][rng.integers(4)]


@pytest.mark.filterwarnings("ignore::segcrf.SegcrfWarning")
@pytest.mark.parametrize("seed", range(20))
def test_the_guesses_give_the_same_labels_and_leave_nothing_to_guess(seed):
    rng = np.random.default_rng(seed)
    image = random_image(rng)
    hints = random_hints(rng, image.shape[:2]) if seed % 2 else {}
    guessed = segcrf.segment(image, **hints)
    again = segcrf.segment(image, **hints, **guessed.guesses)
    assert {"find", "smoothness"} <= set(guessed.guesses)
    assert np.array_equal(again.labels, guessed.labels)
    assert (again.energy, again.guesses) == (guessed.energy, {})


@pytest.mark.parametrize(
    ("hints", "chosen"), [({"scribbles": MARKS}, "alike"), ({"points": [(X, Y, 1)]}, "object")]
)
def test_this_object_or_everything_like_it(hints, chosen):
    assert segcrf.segment(CELLS, **hints).guesses["find"] == chosen
    assert iou(segcrf.segment(CELLS, find="alike", **hints).labels == 1, IDS > 0) > 0.95
    assert iou(segcrf.segment(CELLS, find="object", **hints).labels == 1, IDS == 6) > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"find": "alike"}, 'find="alike" needs hints'),
        ({"find": "object", "classes": 2}, "classes can't be used with find"),
        ({"find": "tones", "scribbles": MARKS}, "can't be used with scribbles"),
    ],
)
def test_a_route_that_cannot_apply_is_refused(arguments, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.segment(CELLS, **arguments)


@dataclass(frozen=True)
class LeftIsLabelZero:
    halo: int = 0

    def costs(self, scene):
        columns = np.arange(IDS.shape[1])[scene.window[1]]
        return np.broadcast_to(np.outer(columns < 32, [0, 99]), (*scene.shape, 2)).astype("f4")


@pytest.mark.parametrize("keywords", [{"classes": 2}, {"box": (1, 1, 127, 95)}])
def test_any_route_takes_further_terms(keywords):
    case = case_of(SegmentRequest(**keywords), checked_scene(CELLS, None, None, None))
    problem = learn(Case(case.request, case.survey, case.hints, [LeftIsLabelZero()])).problem
    labels = segcrf.solve(problem.crf()).labels
    assert iou(labels == 1, (IDS > 0) & (np.arange(128) >= 32)) > 0.95
