"""Segmenting a photo from a box or scribbles: cues at working size, beside each pixel's colour."""

import math
from dataclasses import replace

import numpy as np

from segcrf.base.windows import whole
from segcrf.costs.box import box_scores
from segcrf.costs.colors import photo_space
from segcrf.costs.edges import fit_contrast
from segcrf.costs.mixtures import Mixtures, fit_mixtures
from segcrf.costs.model import Model
from segcrf.costs.resample import scattered
from segcrf.costs.sketch import Sketch, probabilities
from segcrf.costs.strokes import stroke_scores
from segcrf.costs.terms import Prior, Weighted
from segcrf.costs.weights import Floor, Hinted
from segcrf.problem.pins import Pins
from segcrf.problem.problem import Problem
from segcrf.problem.result import full_mask
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.survey import Survey

# The colours of a distinct object differ from its background's by at least this total variation.
_DISTINCT = 0.2


def learn_cues(survey: Survey, hints: Hints) -> Learnt:
    space, small = photo_space(survey.space), survey.shrunk(survey.cells)
    sketch = Sketch(space.colors(small.pixels), small.mask, small.spacing)
    pins = hints.pins.within(survey.window).scaled(survey.shape, small.shape)
    scores, members = _scores(sketch, pins, len(hints.class_ids))
    mixtures = survey.mixtures(space, small, members)

    # A pixel costs its cell's scores, plus what its colour says beyond that of the cell.
    cells = -np.moveaxis(scores, 0, -1) - Hinted.color * mixtures.color_costs(sketch.colors)
    cells = np.ascontiguousarray(cells - cells.min(axis=-1, keepdims=True), np.float32)
    terms = Weighted(mixtures, Hinted.color), Prior(cells, survey.window)
    side = math.prod(small.shape) ** (1 / len(small.shape))
    smoothness = round(max(1.0, Hinted.smoothness * side) * survey.scale(small), 2)
    edges = fit_contrast(space, survey.image, Floor.photo, survey.window)
    return Learnt(
        Problem(survey.image, hints.class_ids, terms, edges, smoothness, hints.pins),
        Model._of(_standalone(survey, members, mixtures), hints.class_ids, smoothness, Floor.photo),
        is_distinct=_is_distinct(sketch, members),
    )


def _scores(sketch: Sketch, pins: Pins, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's scores, and its probabilities given the hints, as ``(K, *grid)``."""
    strokes, box = pins.strokes(sketch.shape, classes) & sketch.valid, pins.box
    scores = stroke_scores(sketch, strokes) if box is None else box_scores(sketch, box, strokes)
    members, certain = probabilities(scores), np.eye(classes)
    pins.impose(np.moveaxis(members, 0, -1), certain[pins.labels], certain[0])
    return scores, members


def _standalone(survey: Survey, members: np.ndarray, mixtures: Mixtures) -> Mixtures:
    """Return mixtures that can do without the hints: they know all the background, and sizes."""
    image, sample = survey.image, survey.sample
    sizes = members.mean(axis=tuple(range(1, members.ndim)))
    if survey.window != whole(image.shape) and sample.shape == members.shape[1:]:
        picks = scattered(image.shape, sample.shape, survey.seed)
        sides = zip(picks, survey.window, strict=True)
        inside = np.all([(side.start <= at) & (at < side.stop) for at, side in sides], axis=0)
        picked, mask = image.at(picks)
        beyond = full_mask(mask, sample.shape) & ~inside
        pixels = np.vstack([sample.valid_pixels(), picked[beyond]])
        members = members[:, full_mask(sample.mask, sample.shape)]
        members = np.hstack([members, np.outer([1, 0], np.ones(beyond.sum()))])
        mixtures, sizes = fit_mixtures(mixtures.space, pixels, members), members.mean(axis=1)
    # Half the log of each class's size: all of it would let smoothing erase the small ones.
    return replace(mixtures, shares=mixtures.shares * np.sqrt(sizes + 1e-6)[:, np.newaxis])


def _is_distinct(sketch: Sketch, members: np.ndarray) -> bool:
    counts = sketch.counts(members)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    return bool(np.abs(shares[0] - shares[1]).sum() / 2 > _DISTINCT)
