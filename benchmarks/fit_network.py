"""Fit the head for the main object, and the two tables that choose among SAM's masks.

The tables learn from heads that never saw the photo's set. With --validate nothing is written, and
each set is scored with a head and tables that were fitted on the other two.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from unittest import mock

import cv2
import numpy as np
from common import parser, print_table
from fit_weights import write_tables
from fitting import Samples, fit_choice, fit_head, recorded, regress, sampled, using, write_head
from hints import HEADER, ours, row, scores
from photos import OBJECT, SETS, UNSURE, Photo, all_sets, iou, loosened, next_click

from segcrf.base.memo import Memo
from segcrf.base.windows import outside
from segcrf.costs.appearance.perceptron import Perceptron
from segcrf.costs.cues import patches, prompts
from segcrf.costs.weights import Choice, Cues, Guess
from segcrf.imaging.resample import shrunk
from segcrf.networks.running import picture_of
from segcrf.networks.sam import MOST_SIDE, SAM
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.segmenting.answer import case_of
from segcrf.tasks.segmenting.evidence import weigh_hints, weigh_main_object
from segcrf.tasks.segmenting.hints import Hints, Marks
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tasks.segmenting.survey import Survey

# How surely the truth of each source is the main object.
TRUST = {"salient": 1.0, "network": 0.7, "grabcut": 0.6, "voc": 0.3}
HEAD = {"units": 48, "steps": 800, "rate": 3e-3, "decay": 0.5, "noise": 0.7}  # photos are few


def head_examples(photo: Photo) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    scene = checked_scene(photo.image, "auto", None, None)
    features = patches.features_of(picture_of(scene, MOST_SIDE))
    shares = shrunk(photo.whole_truth[..., None] / OBJECT, features.patches.shape[:2]).ravel()
    return patches.head_inputs(features).T, shares, np.full_like(shares, TRUST[photo.source])


def questions(photo: Photo) -> Iterator[tuple[Survey, Hints]]:
    scene = checked_scene(photo.image, "auto", None, None)
    click = next_click(np.zeros(scene.shape, bool), photo.truth)
    for hints in {"box": photo.box}, {"box": loosened(photo.box)}, {"points": [click]}, {}:
        marks = None if hints else Marks.of(photo.scribbles, scene.window)
        case = case_of(SegmentRequest(network=True, **hints), scene, marks)
        yield case.survey, case.hints


class Guessed(Exception):
    """Ends a question at its guess."""


def guesses_of(photo: Photo) -> Iterator[Samples]:
    for survey, hints in questions(photo):
        truth = photo.truth[survey.window]
        known = (truth != UNSURE) & ~outside(hints.pins.box or survey.window, survey.window)
        planes = shrunk(np.dstack([known & (truth == OBJECT), known]), survey.cells)
        on, known = np.moveaxis(planes, -1, 0).astype(np.float32)
        asking = mock.patch.object(prompts.Prompter, "_answers", side_effect=Guessed)
        with recorded(Guess) as seen, asking, suppress(Guessed):
            weigh_hints(survey, hints, SAM.name)
        # Of scribbled classes the object is first, unless it is taken to surround the other.
        first = hints.pins.scaled(survey.shape, survey.cells).strokes(survey.cells, 2)[0]
        if hints.is_one_object or seen[0]["colors"][first].mean() > 0:
            yield sampled(Guess, seen[0], on / (known + 1e-6), known / on.sum(), on + 0.2)


def choices_of(photo: Photo) -> list[tuple[list[Cues], list[float]]]:
    """Return the cues and the IoUs of SAM's masks, for each kind of hint and for none."""
    seen, best, truth = [], prompts.best, photo.truth

    def record(answers: list[prompts.Answer]) -> prompts.Answer:
        masks = (cv2.resize(answer.logits, truth.shape[::-1]) > 0 for answer in answers)
        cues = [{"obedience": 0} | answer.cues for answer in answers]
        seen.append((cues, [iou(mask, truth) for mask in masks]))
        return best(answers)

    with mock.patch.object(prompts, "best", record):
        for survey, hints in questions(photo):
            weigh_hints(survey, hints, SAM.name)
        if photo.source != "voc":  # whose marked object is often not the main one
            truth = photo.whole_truth
            weigh_main_object(survey, Hints.none(), SAM.name)
    return seen


def gathered(measure: Callable, sets: list[list[Photo]], heads: list[Perceptron]) -> list[list]:
    """Return what `measure` finds in each set, with that set's head."""
    found = [[] for _ in sets]
    for samples, photos, head in zip(found, sets, heads, strict=True):
        for photo in photos:
            with using("main_object", head), Memo().active():
                samples += measure(photo)
    return found


def joined(by_set: list[list], but: int | None = None) -> list:
    return [each for number, some in enumerate(by_set) if number != but for each in some]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--validate", action="store_true", help="score, and write nothing")
    options = arguments.parse_args()
    sets = all_sets(options.data)
    examples = [list(map(head_examples, photos)) for photos in sets]
    heads = [fit_head(joined(examples, but=number), **HEAD) for number in range(len(sets))]
    guesses = gathered(guesses_of, sets, heads)
    regress(Guess, joined(guesses))
    choices = gathered(choices_of, sets, heads)
    if not options.validate:
        fit_choice(Choice, joined(choices))
        write_head("main_object", fit_head(joined(examples), **HEAD))
        return write_tables()
    rows = []
    for number, (name, photos, head) in enumerate(zip(SETS, sets, heads, strict=True)):
        regress(Guess, joined(guesses, but=number))
        fit_choice(Choice, joined(choices, but=number))
        with using("main_object", head):
            rows.append(row(name, [[*scores(ours(p, True), p), main_score(p)] for p in photos]))
    return print_table([*HEADER, "Main object"], rows)


def main_score(photo: Photo) -> float:
    return iou(ours(photo, True)(), photo.whole_truth)


if __name__ == "__main__":
    main()
