"""Fit the weights of the cues for boxes, clicks and strokes, and write them to costs/weights.py.

ECSSD has no part in this, and is left for hints.py to score on.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from common import parser
from fitting import (
    CELLS,
    Samples,
    assign,
    drawn,
    fit_head,
    maximise_iou,
    recorded,
    sampled,
    using,
    weights_of,
    write_head,
)
from numpy.random import default_rng
from photos import (
    OBJECT,
    UNSURE,
    Photo,
    iou,
    loosened,
    next_click,
    objects,
    salient,
    stroke,
)

from segcrf.base.windows import outside, whole
from segcrf.costs import weights
from segcrf.costs.appearance.perceptron import Perceptron
from segcrf.costs.cues import corrections
from segcrf.costs.cues.box import enclosed_odds
from segcrf.costs.cues.clicks import attached, click_odds
from segcrf.costs.cues.corrections import Mark, seen_as_label
from segcrf.costs.cues.strokes import stroke_scores
from segcrf.costs.weights import Cues, Fitted
from segcrf.imaging.resample import shrunk
from segcrf.problem.pins import Pins
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.segmenting.hints import Marks, checked_hints
from segcrf.tasks.segmenting.survey import Survey

# How much a loose box and one that clips the object count, beside a tight one.
LOOSE, CLIPPED = 0.33, 0.1
CORRECTIONS, STROKES = 4, 0.25  # of each first guess; the share of them that are no clicks


class Case:
    """A photo at working size, with its truth, and a box or else any scribbles."""

    def __init__(self, photo: Photo, box: np.ndarray | None = None, weight: float = 1.0):
        scene = checked_scene(photo.image, "auto", None, None)
        is_scribbled = box is None and photo.scribbles is not None
        marks = Marks.of(photo.scribbles, scene.window) if is_scribbled else None
        hints = checked_hints(scene, box, marks)
        survey = Survey(scene, 0, hints and hints.surroundings(scene.shape))
        self.working, truth, cells = survey.working, photo.truth[survey.window], survey.cells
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


def fit_corrections(cases: list[Case]) -> Perceptron:
    """Learn from a simulated user, whose errors to correct come from the head so far."""
    hidden = np.zeros((1, 16), np.float32)
    hidden[0, 5] = 1  # the first head claims a disc: this cue is the distance over the depth
    head, samples, rng = Perceptron(hidden, np.float32([[0, 0], [-4, 5]])), [], default_rng(0)
    for some in cases[::5], [case for i, case in enumerate(cases) if i % 5]:
        with using("correction", head):
            samples += [each for case in some for each in corrections_of(case, rng)]
        cues = np.vstack([each.cues for each in samples])
        centre, spread = cues.mean(axis=0), cues.std(axis=0)
        standard = [each._replace(cues=(each.cues - centre) / spread) for each in samples]
        head = fit_head(standard, units=16, steps=3000, rate=0.01, decay=0.05)
        head.hidden[:, :-1] /= spread
        head.hidden[:, -1] -= head.hidden[:, :-1] @ centre
    return head


def corrections_of(case: Case, rng: np.random.Generator) -> Iterator[Samples]:
    odds, marked = case.odds(), [case.outside.copy(), np.zeros_like(case.outside)]
    if not case.box:
        marked[1] = case.first_click().cells(odds.shape)
        odds = attached(case.working, odds, marked[1])
    for _ in range(CORRECTIONS):
        found = case.found(odds)
        mark = case.click(found)
        if rng.random() < STROKES:
            wrong = (found != mark.label) & (case.truth == OBJECT * mark.label)
            mark = Mark.of(mark.label, stroke(wrong, rng)) if wrong.any() else mark
        importance = case.importance * ((found != mark.label) | ((odds > 0) != mark.label))
        with mock.patch.object(corrections, "head_odds", wraps=corrections.head_odds) as asked:
            odds = corrections.corrected(case.working, odds, [mark], marked)
        if importance.any():
            cues = list(asked.call_args.args[1].reshape(-1, *odds.shape))
            targets = case.targets if mark.label else 1 - case.targets
            cues, targets, counts = drawn(cues, targets, importance, (cues[5] + 0.5) ** -2)
            # Large errors count for more than small ones, but not in proportion.
            yield Samples(cues, targets, CELLS * counts / max(1, 20 * counts @ targets) ** 0.5)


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


def fit_colors(photos: list[Photo]) -> Perceptron:
    """Set the tables, and return the head for corrections."""
    boxed, plain = fit_boxes(photos), list(map(Case, photos))
    fit_strokes([case for case in plain if case.strokes is not None])
    fit_stages(weights.Click, weights.ClickRefit, plain, Case.odds)
    return fit_corrections(plain + boxed)


def write_tables() -> None:
    path = Path(weights.__file__)
    text = path.read_text(encoding="utf-8")
    for table in Fitted.__subclasses__():
        start = text.index(f"class {table.__name__}(")
        for name, value in weights_of(table).items():
            line = rf"(?m)^    {name} = \S+"
            text = text[:start] + re.sub(line, f"    {name} = {value}", text[start:], count=1)
    path.write_text(text, encoding="utf-8")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--corrections", action="store_true", help="fit only their head")
    options = arguments.parse_args()
    photos = list(objects(options.data / "objects"))
    photos += [photo._replace(scribbles=None) for photo in salient(options.data / "network")]
    if options.corrections:
        head = fit_corrections([*map(Case, photos), *(Case(photo, photo.box) for photo in photos)])
    else:
        head = fit_colors(photos)
        write_tables()
    write_head("correction", head)


if __name__ == "__main__":
    main()
