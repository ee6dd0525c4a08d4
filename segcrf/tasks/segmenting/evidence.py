"""What the hints say of each cell of a sketch, with or without a network."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from segcrf.base.windows import outside, whole
from segcrf.costs.cues.box import box_odds, enclosed_odds
from segcrf.costs.cues.clicks import click_odds
from segcrf.costs.cues.corrections import Mark, corrected, fewer, strokes_in_order
from segcrf.costs.cues.strokes import stroke_scores
from segcrf.costs.weights import Network
from segcrf.costs.working_image import WorkingImage, probabilities
from segcrf.problem.pins import Pins
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.survey import Survey

if TYPE_CHECKING:
    from segcrf.costs.cues.prompts import Prompter


class Evidence(NamedTuple):
    """Log-probabilities up to a constant, ``(K, *grid)``.

    The `scores` are on the sketch, and a network's `logits` on its own grid over the whole image.
    The `total` is their sum on the sketch.
    """

    scores: np.ndarray
    total: np.ndarray
    logits: np.ndarray | None = None


def weigh_hints(
    survey: Survey, sketch: WorkingImage, hints: Hints, network: str | None
) -> Evidence:
    prompter = None if network is None else _prompter(survey, sketch, network)
    pins = hints.strokes.within(survey.window).scaled(survey.shape, sketch.shape)
    if hints.is_one_object:
        return _one_object(sketch, pins, _clicks(survey, sketch, hints), prompter)
    return _classes(
        sketch, pins.strokes(sketch.shape, len(hints.class_ids)) & sketch.valid, prompter
    )


def _one_object(
    sketch: WorkingImage, pins: Pins, clicks: list[Mark], prompter: "Prompter | None"
) -> Evidence:
    """A box, or else the first mark on the object, gives a guess. The other marks correct it."""
    strokes, box = pins.strokes(sketch.shape, 2) & sketch.valid, pins.box
    first = []
    if box is None:
        on_object = [number for number, click in enumerate(clicks) if click.label]
        first = [clicks.pop(on_object[0]) if on_object else Mark.of(1, strokes[1])]
        odds = click_odds(sketch, first[0].cells(sketch.shape))
    else:  # a network sees for itself where the box clips the object
        odds = box_odds(sketch, box) if prompter is None else enclosed_odds(sketch, box)
    marks = fewer([*clicks, *strokes_in_order(sketch, odds, strokes)])
    beyond = outside(box or whole(sketch.shape), whole(sketch.shape))
    marked = [beyond, first[0].cells(sketch.shape) if first else np.zeros_like(beyond)]
    if prompter is None:
        scores = _against_background(corrected(sketch, odds, [*first, *marks], marked))
        return Evidence(scores, scores)
    logits = _bounded(_against_background(prompter.object_logits(odds, box, [*first, *marks])))
    scores, total, _ = _beside(logits, _against_background(odds), prompter)
    odds = total[1] - total[0]
    wrong = [m for m in first + marks if ((odds > 0) != m.label)[m.cells(sketch.shape)].any()]
    change = _against_background(corrected(sketch, odds, wrong, marked) - odds)
    return Evidence(scores + change, total + change, logits)


def _classes(sketch: WorkingImage, strokes: np.ndarray, prompter: "Prompter | None") -> Evidence:
    scores = stroke_scores(sketch, strokes)
    if prompter is None:
        return Evidence(scores, scores)
    return _beside(_bounded(prompter.class_logits(scores, strokes)), scores, prompter)


def _beside(logits: np.ndarray, cues: np.ndarray, prompter: "Prompter") -> Evidence:
    """Weigh the hints' cues, and the colors of the network's masks, beside its logits."""
    small = np.stack(list(map(prompter.on_sketch, logits)))
    scores = Network.cues * np.maximum(cues - cues.max(axis=0), -Network.most_cue)
    scores += Network.local_color * prompter.sketch.local_log_density(probabilities(small))
    return Evidence(scores, scores + small, logits)


def _clicks(survey: Survey, sketch: WorkingImage, hints: Hints) -> list[Mark]:
    """Return the clicks that lie on the sketch."""
    places = hints.clicks.points.T + 0.5 - [side.start for side in survey.window]
    places *= np.divide(sketch.shape, survey.shape)
    return [
        Mark(int(label), place[:, np.newaxis])
        for label, place in zip(hints.clicks.ids, places, strict=True)
        if (place > 0).all() and (place < sketch.shape).all()
    ]


def _prompter(survey: Survey, sketch: WorkingImage, network: str) -> "Prompter":
    from segcrf.costs.cues.prompts import Prompter
    from segcrf.networks.sam import encoded

    scales = np.divide(sketch.shape, survey.shape)
    image = tuple(
        slice(-side.start * scale, (length - side.start) * scale)
        for side, length, scale in zip(survey.window, survey.image.shape, scales, strict=True)
    )
    return Prompter(encoded(survey.image, network), sketch, image)


def _bounded(logits: np.ndarray) -> np.ndarray:
    return logits.clip(-Network.most_logit, Network.most_logit)


def _against_background(odds: np.ndarray) -> np.ndarray:
    return np.stack([np.zeros_like(odds), odds])
