"""Fit the weights of the cues for boxes, clicks and strokes, and write them to costs/weights.py."""

import re
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from common import parser, print_table
from fitting import (
    Samples,
    assign,
    fit_choice,
    maximise_iou,
    recorded,
    regress,
    sampled,
    weights_of,
)
from hints import HEADER, ours, row, scores
from photos import (
    GOAL,
    MOST_CLICKS,
    OBJECT,
    UNSURE,
    Photo,
    iou,
    loosened,
    next_click,
    objects,
    salient,
)

from segcrf.base.memo import Memo, remembered
from segcrf.base.windows import outside, whole
from segcrf.costs import weights
from segcrf.costs.appearance.colors import photo_space
from segcrf.costs.cues import prompts
from segcrf.costs.cues.box import enclosed_odds
from segcrf.costs.cues.clicks import click_odds
from segcrf.costs.cues.corrections import Mark, corrected, seen_as_label
from segcrf.costs.cues.strokes import stroke_scores
from segcrf.costs.weights import Cues, Fitted
from segcrf.costs.working_image import WorkingImage
from segcrf.imaging.resample import shrunk
from segcrf.networks.sam import SAM
from segcrf.problem.pins import Pins
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.segmenting.evidence import weigh_hints
from segcrf.tasks.segmenting.hints import Marks, checked_hints
from segcrf.tasks.segmenting.survey import Survey

# How much a loose box and one that clips the object count, beside a tight one.
LOOSE, CLIPPED = 0.33, 0.1
BOX_CORRECTIONS = 4


class Case:
    """A photo at working size, with its truth, and a box or else any scribbles."""

    def __init__(self, photo: Photo, box: np.ndarray | None = None, weight: float = 1.0):
        scene = checked_scene(photo.image, "auto", None, None)
        is_scribbled = box is None and photo.scribbles is not None
        marks = Marks.of(photo.scribbles, scene.window) if is_scribbled else None
        hints = checked_hints(scene, box, marks)
        survey = Survey(scene, 0, hints and hints.surroundings(scene.shape))
        self.working, truth, cells = (
            working_image_of(survey),
            photo.truth[survey.window],
            survey.cells,
        )
        pins = hints.pins.within(survey.window).scaled(survey.shape, cells) if hints else Pins()
        self.box, self.weight = pins.box, weight
        self.strokes = pins.strokes(cells, 2) if is_scribbled else None
        self.outside = outside(pins.box or whole(cells), whole(cells))
        shares = shrunk(np.dstack([truth == OBJECT, truth != UNSURE]), cells)
        on, known = np.moveaxis(shares, -1, 0).astype(np.float32) * ~self.outside
        self.targets, self.importance = on / (known + 1e-6), weight * known / on.sum()
        self.truth = np.where(known < 0.5, UNSURE, OBJECT * (self.targets > 0.5))

    def samples(self, table: type[Fitted], cues: Cues) -> Samples:
        focus = 1.0 if self.box else self.targets + 0.2  # most of a whole photo is easy ground
        return sampled(table, cues, self.targets, self.importance, focus)

    def found(self, odds: np.ndarray) -> np.ndarray:
        return seen_as_label(self.working, odds) & ~self.outside

    def iou(self, odds: np.ndarray) -> float:
        return iou(self.found(odds), self.truth)

    def click(self, found: np.ndarray) -> Mark:
        x, y, side = next_click(found, self.truth)
        return Mark(int(side == 1), np.array([[y], [x]]) + 0.5)

    def first_click(self) -> Mark:
        return self.click(np.zeros_like(self.outside))

    def odds(self) -> np.ndarray:
        if self.box:
            return enclosed_odds(self.working, self.box)
        return click_odds(self.working, self.first_click().cells(self.working.shape))


def fit_stages(
    first: type[Fitted],
    refit: type[Fitted],
    cases: list[Case],
    run: Callable[[Case], np.ndarray],
    contrast: Callable[[Cues], Cues] = dict,
) -> None:
    """Fit a first guess, and then its refits to what they see when they run, in two rounds.

    Each starts from zero, so the weights that were in the table have no bearing on the outcome.
    """
    assign(refit, {"first_guess": 1})
    for table in first, refit, refit:
        samples = []
        for case in cases:
            with recorded(table) as seen:
                run(case)
            samples += [case.samples(table, contrast(cues)) for cues in seen[:1] + seen[2:][-1:]]
        maximise_iou(table, samples, likelihood=0.5 if table is first else 0.15)

    # Local colors gain from one refit to the next, which the fit of a single refit can't see.
    def score(local_color: float) -> float:
        refit.local_color = local_color
        return sum(case.weight * case.iou(run(case)) for case in cases)

    refit.local_color = max([refit.local_color, round(2.5 * refit.local_color, 2)], key=score)


def fit_corrections(cases: list[Case]) -> None:
    """Learn from a simulated user, whose errors to correct come from the weights so far."""
    assign(weights.Correction, {"bias": 1, "relative_distance": -3})
    samples: list[Samples] = []
    for some in cases[::4], cases[1::4], cases[2::4], cases[3::4]:
        samples += [each for case in some for each in corrections_of(case)]
        regress(weights.Correction, samples)


def corrections_of(case: Case) -> list[Samples]:
    odds, marked, samples = case.odds(), [case.outside.copy(), np.zeros_like(case.outside)], []
    if not case.box:
        marked[1] = case.first_click().cells(odds.shape)
    for _ in range(BOX_CORRECTIONS if case.box else MOST_CLICKS - 1):
        if not case.box and case.iou(odds) >= GOAL:
            break
        mark = case.click(case.found(odds))
        importance = case.importance * ((odds > 0) != mark.label)
        with recorded(weights.Correction) as seen:
            odds = corrected(case.working, odds, [mark], marked)
        if importance.any():
            targets = case.targets if mark.label else 1 - case.targets
            focus = (seen[0]["far"] + 0.5) ** -2
            samples.append(sampled(weights.Correction, seen[0], targets, importance, focus))
    return samples


def fit_boxes(photos: list[Photo]) -> list[Case]:
    """Return the tight boxes."""
    rng = np.random.default_rng(0)
    tight = [Case(p, p.box) for p in photos]
    loose = [Case(p, loosened(p.box, rng.uniform(0.1, 0.3, 4)), LOOSE) for p in photos]
    clipped = [Case(p, loosened(p.box, -rng.uniform(0, 0.2, 4)), 2 * CLIPPED) for p in photos[::2]]
    fit_stages(weights.Box, weights.BoxRefit, tight + loose + clipped, Case.odds)
    return tight


def fit_strokes(cases: list[Case]) -> None:
    fit_stages(
        weights.Strokes,
        weights.StrokesRefit,
        cases,
        lambda case: np.subtract(*stroke_scores(case.working, case.strokes)),
        lambda cues: {name: cue[0] - cue[1] for name, cue in cues.items()},
    )


def fit_colors(photos: list[Photo]) -> None:
    boxed, plain = fit_boxes(photos), list(map(Case, photos))
    fit_strokes([case for case in plain if case.strokes is not None])
    fit_stages(weights.Click, weights.ClickRefit, plain, Case.odds)
    fit_corrections(plain + boxed)


def choices_of(photo: Photo) -> list[tuple[type[Fitted], list[Cues], list[float]]]:
    """Return the network's masks for each kind of hint: their table, their cues and their IoUs."""
    seen, best = [], prompts.best

    def record(table: type[Fitted], answers: list[prompts.Answer]) -> prompts.Answer:
        masks = (cv2.resize(answer.logits, photo.truth.shape[::-1]) > 0 for answer in answers)
        seen.append((table, [a.cues for a in answers], [iou(mask, photo.truth) for mask in masks]))
        return best(table, answers)

    scene = checked_scene(photo.image, "auto", None, None)
    click = next_click(np.zeros(scene.shape, bool), photo.truth)
    with mock.patch.object(prompts, "best", record), Memo().active():
        for hints in (
            checked_hints(scene, photo.box, None),
            checked_hints(scene, loosened(photo.box), None),
            checked_hints(scene, None, None, [click]),
            checked_hints(scene, None, Marks.of(photo.scribbles, scene.window)),
        ):
            survey = Survey(scene, 0, hints.surroundings(scene.shape))
            weigh_hints(survey, working_image_of(survey), hints, SAM.name)
    return seen


def fit_answers(choices: list[list[tuple]]) -> None:
    for table in weights.BoxAnswer, weights.ClickAnswer, weights.StrokeAnswer:
        fit_choice(table, [each[1:] for some in choices for each in some if each[0] is table])


def working_image_of(survey: Survey) -> WorkingImage:
    small = survey.shrunk(survey.cells)
    return remembered(WorkingImage)(
        photo_space(survey.space).colors(small.pixels), None, small.spacing
    )


def write_tables() -> None:
    path = Path(weights.__file__)
    text = path.read_text(encoding="utf-8")
    for table in Fitted.__subclasses__():
        start = text.index(f"class {table.__name__}(")
        for name, value in weights_of(table).items():
            line = rf"(?m)^    {name} = \S+"
            text = text[:start] + re.sub(line, f"    {name} = {value}", text[start:], count=1)
    path.write_text(text, encoding="utf-8")


def fit(photos: list[Photo], more: list[Photo], network: bool) -> None:
    if network:
        fit_answers(list(map(choices_of, photos)))
    else:
        fit_colors(photos + more)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--network", action="store_true", help="fit its tables, not the others")
    arguments.add_argument("--validate", action="store_true", help="score, and write nothing")
    options = arguments.parse_args()
    photos = list(objects(options.data / "objects"))
    names = {photo.name for photo in photos}  # both sets draw on BSDS
    more = [photo for photo in salient(options.data / "network") if photo.name not in names]
    if not options.validate:
        fit(photos, more, options.network)
        return write_tables()
    each = []
    for held_out in 0, 1:
        fit(photos[1 - held_out :: 2], more, options.network)
        each += [scores(ours(photo, options.network), photo) for photo in photos[held_out::2]]
    return print_table(HEADER, [row("segcrf, cross-validated", each)])


if __name__ == "__main__":
    main()
