"""Segmenting with the classes of a model, which were learnt from other images."""

from dataclasses import replace

import numpy as np

from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.memo import remembered
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.appearance.exposure import adapted_space
from segcrf.costs.appearance.mixtures import Mixtures
from segcrf.costs.appearance.model import Appearance, Model
from segcrf.costs.appearance.softmax import Softmax
from segcrf.costs.cues.paths import at_seeds, barrier_distance, geodesic_distance
from segcrf.costs.edges import Uniform, color_steps
from segcrf.costs.terms import Prior
from segcrf.costs.working_image import probabilities
from segcrf.imaging.resample import shrunk
from segcrf.problem.pins import Pins
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.survey import Survey

# 8-bit, 16-bit and 0-to-1 values differ by 255 times; exposures of one camera by less than this.
_OTHER_UNITS = 50
_OTHER_RANGE = 0.35  # of the model's range: the brightest things differ this much between fields
# A correction fades over this range of colors and weighted chances along a path, and over this
# share of the image's side. It starts at a multiple of what most of its stroke lacks.
_UNLIKE, _CHANCE_WEIGHT, _REACH = 0.5, 0.3, 0.2
_OVERSHOOT, _MOST = 2.0, 0.9


def learn_with_model(case: Case) -> Learnt:
    """Return the model's problem, with a term that carries any strokes over what they mark."""
    survey, model, pins = case.survey, case.request.model, case.hints and case.hints.pins
    assert model is not None
    term = _for_image(survey, model, case.request.adapt)
    problem = Learnt.of(survey, replace(model, _appearance=term), pins).problem
    if pins:
        problem = replace(problem, terms=(term, _corrections(survey, term, pins)))
    guesses: dict[str, object] = {} if term.space is model._appearance.space else {"adapt": True}
    return Learnt(problem, model, guesses, background=model.background)


@remembered
def _for_image(survey: Survey, model: Model, adapt: bool | None) -> Appearance:
    """Refuse an image of other channels, and adapt to one of another exposure or bit depth."""
    appearance, pixels = model._appearance, survey.sample.valid_pixels()
    if appearance.channels != pixels.shape[-1]:
        raise InputError(
            f"model is for images of {appearance.channels} channels, but the image has "
            f"{pixels.shape[-1]}: convert the image, or check {keyword('channel_axis')}"
        )
    space, colors = appearance.space, getattr(appearance, "colors", appearance)
    if adapt is not False and np.ptp(pixels, axis=0).any():  # a constant image has no range
        if isinstance(colors, Mixtures):
            space = adapted_space(colors, model._sizes, pixels)
        else:
            space = _by_range(space, survey.space, adapt)
    appearance = replace(appearance, space=space)
    return appearance.on(survey.image) if isinstance(appearance, Softmax) else appearance


def _corrections(survey: Survey, term: Appearance, pins: Pins) -> Prior:
    """Favour each stroke's class, by as much as it lacks there, as far as things look the same."""
    small, costs = survey.shrunk(survey.cells), _cell_costs(survey, term)
    colors = survey.space.colors(small.pixels)
    looks = np.concatenate([colors, _CHANCE_WEIGHT * probabilities(-costs)])
    exists = np.isfinite(color_steps(colors, small.mask))
    lengths = np.where(exists, 1 / Uniform().weights(small), np.inf)
    gains = np.zeros_like(costs)
    strokes = pins.scaled(survey.shape, small.shape).strokes(small.shape, term.classes)
    for label in np.unique(pins.labels):
        seeds = strokes[label]
        lack = np.quantile(costs[label, seeds] - costs[:, seeds].min(axis=0), _MOST)
        unlike = barrier_distance(seeds, looks, lengths) / _UNLIKE
        far = geodesic_distance(at_seeds(seeds), lengths) / (_REACH * max(small.shape))
        gains[label] = _OVERSHOOT * lack * np.exp(-(np.hypot(unlike, far).clip(max=9) ** 2))
    return Prior(np.moveaxis(gains.max(axis=0) - gains, 0, -1).copy(), survey.window)


@remembered
def _cell_costs(survey: Survey, term: Appearance) -> np.ndarray:
    costs = shrunk(term.costs(survey.image.overview(survey.window)), survey.cells)
    return np.moveaxis(costs, -1, 0).astype(np.float32)


def _by_range(known: ColorSpace, seen: ColorSpace, adapt: bool | None) -> ColorSpace:
    """A trained model of format 1 holds no colours, so only other units can be told for sure."""
    ends, own = (np.array([s.origin, s.origin + s.span]) for s in (known, seen))
    if adapt or not 1 / _OTHER_UNITS < np.abs(own).max() / np.abs(ends).max() < _OTHER_UNITS:
        return replace(known, origin=seen.origin, span=seen.span)
    if (np.abs(own - ends) > _OTHER_RANGE * known.span).any():
        warn(
            "the image's values have another range than those that the model learnt from: if the "
            f"exposure differs, pass {keyword('adapt', True)}, or train the model again"
        )
    return known
