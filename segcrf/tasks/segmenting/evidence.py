"""What the hints say of each cell of a working image, with or without a network."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from segcrf.base.windows import outside, whole
from segcrf.costs.cues.box import box_odds, enclosed_odds
from segcrf.costs.cues.clicks import click_odds
from segcrf.costs.cues.corrections import Mark, corrected, fewer, strokes_in_order
from segcrf.costs.cues.strokes import stroke_scores
from segcrf.costs.weights import WithNetwork
from segcrf.costs.working_image import WorkingImage, probabilities
from segcrf.problem.pins import Pins
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.survey import Survey

if TYPE_CHECKING:
    from segcrf.costs.cues.prompts import Prompter


class Evidence(NamedTuple):
    """Log-probabilities up to a constant, ``(K, *grid)``.

    The `scores` are on the working image, and a network's `logits` on its own grid over the whole
    image. The `total` is their sum on the working image.
    """

    scores: np.ndarray
    total: np.ndarray
    logits: np.ndarray | None = None


def weigh_hints(
    survey: Survey, working: WorkingImage, hints: Hints, network: str | None
) -> Evidence:
    prompter = None if network is None else _prompter(survey, working, network)
    pins = hints.strokes.within(survey.window).scaled(survey.shape, working.shape)
    if hints.is_one_object:
        return _one_object(working, pins, _clicks(survey, working, hints), prompter)
    return _classes(
        working, pins.strokes(working.shape, len(hints.class_ids)) & working.valid, prompter
    )


def _one_object(
    working: WorkingImage, pins: Pins, clicks: list[Mark], prompter: "Prompter | None"
) -> Evidence:
    """A box, or else the first mark on the object, gives a guess. The other marks correct it."""
    strokes, box = pins.strokes(working.shape, 2) & working.valid, pins.box
    first = []
    if box is None:
        on_object = [number for number, click in enumerate(clicks) if click.label]
        first = [clicks.pop(on_object[0]) if on_object else Mark.of(1, strokes[1])]
        odds = click_odds(working, first[0].cells(working.shape))
    else:  # a network sees for itself where the box clips the object
        odds = box_odds(working, box) if prompter is None else enclosed_odds(working, box)
    marks = fewer([*clicks, *strokes_in_order(working, odds, strokes)])
    beyond = outside(box or whole(working.shape), whole(working.shape))
    marked = [beyond, first[0].cells(working.shape) if first else np.zeros_like(beyond)]
    if prompter is None:
        scores = _against_background(corrected(working, odds, [*first, *marks], marked))
        return Evidence(scores, scores)
    logits = _bounded(_against_background(prompter.object_logits(odds, box, [*first, *marks])))
    scores, total, _ = _beside(logits, _against_background(odds), prompter)
    odds = total[1] - total[0]
    wrong = [m for m in first + marks if ((odds > 0) != m.label)[m.cells(working.shape)].any()]
    change = _against_background(corrected(working, odds, wrong, marked) - odds)
    return Evidence(scores + change, total + change, logits)


def _classes(working: WorkingImage, strokes: np.ndarray, prompter: "Prompter | None") -> Evidence:
    scores = stroke_scores(working, strokes)
    if prompter is None:
        return Evidence(scores, scores)
    return _beside(_bounded(prompter.class_logits(scores, strokes)), scores, prompter)


def _beside(logits: np.ndarray, cues: np.ndarray, prompter: "Prompter") -> Evidence:
    """Weigh the hints' cues, and the colors of the network's masks, beside its logits."""
    small = np.stack(list(map(prompter.on_working, logits)))
    scores = WithNetwork.cues * np.maximum(cues - cues.max(axis=0), -WithNetwork.most_cue)
    scores += WithNetwork.local_color * prompter.working.local_log_density(probabilities(small))
    return Evidence(scores, scores + small, logits)


def _clicks(survey: Survey, working: WorkingImage, hints: Hints) -> list[Mark]:
    """Return the clicks that lie on the working image."""
    places = hints.clicks.points.T + 0.5 - [side.start for side in survey.window]
    places *= np.divide(working.shape, survey.shape)
    return [
        Mark(int(label), place[:, np.newaxis])
        for label, place in zip(hints.clicks.ids, places, strict=True)
        if (place > 0).all() and (place < working.shape).all()
    ]


def _prompter(survey: Survey, working: WorkingImage, network: str) -> "Prompter":
    from segcrf.costs.cues.prompts import Prompter
    from segcrf.networks.sam import encoded

    scales = np.divide(working.shape, survey.shape)
    image = tuple(
        slice(-side.start * scale, (length - side.start) * scale)
        for side, length, scale in zip(survey.window, survey.image.shape, scales, strict=True)
    )
    return Prompter(encoded(survey.image, network), working, image)


def _bounded(logits: np.ndarray) -> np.ndarray:
    return logits.clip(-WithNetwork.most_logit, WithNetwork.most_logit)


def _against_background(odds: np.ndarray) -> np.ndarray:
    return np.stack([np.zeros_like(odds), odds])
