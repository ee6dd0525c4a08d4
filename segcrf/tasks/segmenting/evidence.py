"""What the hints say of each cell of a working image, with or without a network."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.windows import Window, outside, whole, within
from segcrf.costs.cues.box import box_odds, enclosed_odds
from segcrf.costs.cues.clicks import attached, click_odds
from segcrf.costs.cues.corrections import Mark, corrected, fewer, strokes_in_order
from segcrf.costs.cues.strokes import stroke_scores
from segcrf.costs.weights import WithNetwork
from segcrf.costs.working_image import WorkingImage, probabilities
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.network import encoded, view_of
from segcrf.tasks.segmenting.survey import Survey

if TYPE_CHECKING:
    from segcrf.costs.cues.prompts import Prompter


class Evidence(NamedTuple):
    """Log-probabilities up to a constant, ``(K, *grid)``.

    The `scores` are on the working image, and a network's `logits` on its own grid over its `view`
    of the image. The `total` is their sum on the working image.
    """

    scores: np.ndarray
    total: np.ndarray
    logits: np.ndarray | None = None


def weigh_hints(
    survey: Survey, hints: Hints, network: str | None, thing: np.ndarray | None = None
) -> Evidence:
    """`thing` is log-odds of the clicked object, which take the place of the first click's."""
    working, prompter = survey.working, None if network is None else _prompter(survey, network)
    strokes, box = _strokes(survey, hints)
    if hints.is_one_object:
        return _one_object(working, box, strokes, _clicks(survey, hints), prompter, thing)
    scores = stroke_scores(working, strokes)
    if prompter is None:
        return Evidence(scores, scores)
    return _beside(*prompter.scribbled(scores, strokes), prompter)


def weigh_main_object(survey: Survey, hints: Hints, network: str) -> Evidence:
    """All marks correct what the networks take for the main object."""
    prompter, strokes = _prompter(survey, network), _strokes(survey, hints)[0]
    guess, answer = prompter.main_object()
    marks = fewer([*_clicks(survey, hints), *strokes_in_order(survey.working, guess, strokes)])
    logits = prompter.corrected(answer, marks)
    return _obeying(guess, logits, prompter, marks, list(np.zeros_like(strokes)))


def _one_object(
    working: WorkingImage,
    box: Window | None,
    strokes: np.ndarray,
    clicks: list[Mark],
    prompter: "Prompter | None",
    thing: np.ndarray | None,
) -> Evidence:
    """A box, or else the first mark on the object, gives a guess. The other marks correct it."""
    first = []
    if box is None:
        on_object = [number for number, click in enumerate(clicks) if click.label]
        first = [clicks.pop(on_object[0]) if on_object else Mark.of(1, strokes[1])]
        cells = first[0].cells(working.shape)
        odds = attached(working, click_odds(working, cells), cells) if thing is None else thing
    else:  # a network sees for itself where the box clips the object
        odds = box_odds(working, box) if prompter is None else enclosed_odds(working, box)
    marks = fewer([*clicks, *strokes_in_order(working, odds, strokes)])
    beyond = outside(box or whole(working.shape), whole(working.shape))
    marked = [beyond, first[0].cells(working.shape) if first else np.zeros_like(beyond)]
    if prompter is not None:
        found = prompter.boxed(odds, box, marks) if box else prompter.clicked(odds, first + marks)
        return _obeying(*found, prompter, first + marks, marked)
    marks = first + marks if thing is None else _disobeyed(odds, first + marks)
    odds = corrected(working, odds, marks, marked)
    if box is None and thing is None:
        odds = attached(working, odds, marked[1])
    scores = _against_background(odds)
    return Evidence(scores, scores)


def _obeying(
    guess: np.ndarray,
    logits: np.ndarray,
    prompter: "Prompter",
    marks: list[Mark],
    marked: list[np.ndarray],
) -> Evidence:
    """Weigh one object's guess and logits, and correct them by colors where they ignore a mark."""
    found = _beside(_against_background(guess), _against_background(logits), prompter)
    odds = found.total[1] - found.total[0]
    obeying = corrected(prompter.working, odds, _disobeyed(odds, marks), marked)
    change = _against_background(obeying - odds)
    return Evidence(found.scores + change, found.total + change, found.logits)


def _disobeyed(odds: np.ndarray, marks: list[Mark]) -> list[Mark]:
    return [mark for mark in marks if ((odds > 0) != mark.label)[mark.cells(odds.shape)].any()]


def _beside(guess: np.ndarray, logits: np.ndarray, prompter: "Prompter") -> Evidence:
    """Weigh a guess, and the colors of SAM's masks, beside its logits."""
    logits = logits.clip(-WithNetwork.most_logit, WithNetwork.most_logit)
    small = np.stack(list(map(prompter.on_working, logits)))
    scores = WithNetwork.guess * np.maximum(guess - guess.max(axis=0), -WithNetwork.most_cue)
    scores += WithNetwork.local_color * prompter.working.local_log_density(probabilities(small))
    return Evidence(scores, scores + small, logits)


def _strokes(survey: Survey, hints: Hints) -> tuple[np.ndarray, Window | None]:
    """Return each class's stroked cells on the working image, and the box there."""
    pins = hints.strokes.within(survey.window).scaled(survey.shape, survey.cells)
    return pins.strokes(survey.cells, len(hints.class_ids)) & survey.working.valid, pins.box


def _clicks(survey: Survey, hints: Hints) -> list[Mark]:
    """Return the clicks that lie on the working image."""
    places = hints.clicks.points.T + 0.5 - [side.start for side in survey.window]
    places *= np.divide(survey.cells, survey.shape)
    return [
        Mark(int(label), place[:, np.newaxis])
        for label, place in zip(hints.clicks.ids, places, strict=True)
        if (place > 0).all() and (place < survey.cells).all()
    ]


@remembered
def _prompter(survey: Survey, network: str) -> "Prompter":
    from segcrf.costs.cues.prompts import Prompter

    view, scales = view_of(survey), np.divide(survey.cells, survey.shape)
    cells = tuple(
        slice(side.start * scale, side.stop * scale)
        for side, scale in zip(within(view, survey.window), scales, strict=True)
    )
    return Prompter(*encoded(survey.image, view, network), survey.working, cells)


def _against_background(odds: np.ndarray) -> np.ndarray:
    return np.stack([np.zeros_like(odds), odds])
