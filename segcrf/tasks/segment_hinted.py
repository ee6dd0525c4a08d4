"""Segmenting from a box or scribbles: learn at working size, then solve at full size."""

import math
from dataclasses import replace

import numpy as np

from segcrf.appearance.box import box_scores
from segcrf.appearance.colours import ColourSpace, even_space, fit_colour_space, photo_space
from segcrf.appearance.edges import fit_edges
from segcrf.appearance.gaussians import least_rows
from segcrf.appearance.mixtures import Mixtures
from segcrf.appearance.sketch import Sketch, probabilities
from segcrf.appearance.strokes import stroke_scores
from segcrf.appearance.tones import decisive_groups, tone_mixtures
from segcrf.base.errors import warn
from segcrf.tasks.coarse_to_fine import (
    ALL_OPEN,
    EXACT,
    Field,
    Solved,
    pyramid,
    solve_all,
    solve_band,
    solve_specks,
)
from segcrf.tasks.hints import Hints
from segcrf.tasks.scene import Scene
from segcrf.tasks.segment_plan import (
    EDGE_FLOOR,
    mixtures_of,
    sampled,
    scale_between,
    valid_pixels,
)
from segcrf.tasks.solving import SolverChoice

# For each pixel of the image's side. The cues are smooth already, so little is needed.
_SMOOTHNESS = 0.02
_PLAIN_SMOOTHNESS = 2.0
# What the colour of a pixel adds to that of its cell.
_DETAIL = 0.5
_SAMPLE_SIZE = 5_000
# The colours of a distinct object differ from its background's by at least this total variation.
_DISTINCT = 0.2


def segment_hinted(
    scene: Scene,
    hints: Hints,
    classes: int,
    smoothness: float | None,
    choice: SolverChoice,
    seed: int,
) -> tuple[Solved, Field, float]:
    """Return the labels, the energy behind them, and the smoothness that the data suggest."""
    levels = pyramid(scene)
    small, sample = levels[0], valid_pixels(sampled(scene, _SAMPLE_SIZE, seed))
    space = fit_colour_space(sample)
    sketch = Sketch(photo_space(space).colours(small.pixels), small.mask, small.spacing)
    coarse = hints.on(small.shape)
    strokes = coarse.strokes(classes) & sketch.valid
    if coarse.box is None:
        scores = stroke_scores(sketch, strokes)
    else:
        scores = box_scores(sketch, coarse.box, strokes)
    members = probabilities(scores)
    coarse.impose(np.moveaxis(members, 0, -1), np.eye(classes)[coarse.labels], np.eye(classes)[0])

    if hints.box is not None and not hints.labels.any():
        _check_object(sketch, members)
    tones = _decisive_tones(scene, hints, small, members, even_space(space), sample)
    if tones is not None:
        field = _field(scene, tones, _PLAIN_SMOOTHNESS if smoothness is None else smoothness)
        return solve_specks(scene, field, hints, choice), field, _PLAIN_SMOOTHNESS

    side = math.prod(small.shape) ** (1 / len(small.shape))
    suggested = round(max(1.0, _SMOOTHNESS * side) * scale_between(scene, small), 2)
    mixtures = mixtures_of(scene, small, photo_space(space), members, seed)
    prior = -np.moveaxis(scores, 0, -1) - _DETAIL * mixtures.colour_costs(sketch.colours)
    prior = np.ascontiguousarray(prior - prior.min(axis=-1, keepdims=True), np.float32)
    field = _field(scene, mixtures, suggested if smoothness is None else smoothness)
    field = replace(field, colour_weight=_DETAIL, prior=prior)
    return _solve(levels, field, hints, choice), field, suggested


def _field(scene: Scene, mixtures: Mixtures, smoothness: float) -> Field:
    edges = fit_edges(mixtures.space, scene.pixels, scene.mask, EDGE_FLOOR)
    return Field(mixtures, edges, float(smoothness), math.prod(scene.shape))


def _solve(levels: list[Scene], field: Field, hints: Hints, choice: SolverChoice) -> Solved:
    small, scene = levels[0], levels[-1]
    if small is scene or field.smoothness == 0:
        return solve_all(scene, field, hints, None, choice)
    start = solve_all(small, field.on(small), hints.on(small.shape), None, EXACT)
    if field.size <= ALL_OPEN:
        return solve_all(scene, field, hints, start.labels, choice)
    return solve_band(levels[1:], field, hints, start.labels, start.before, choice)


def _decisive_tones(
    scene: Scene,
    hints: Hints,
    small: Scene,
    members: np.ndarray,
    space: ColourSpace,
    sample: np.ndarray,
) -> Mixtures | None:
    """Return a tone for each class if colour alone decides the image, as with ink on paper.

    Distance from the hints then has nothing to add, and would lose the letters left unmarked.
    """
    if hints.box is None:
        pixels, groups = scene.pixels[*hints.points], hints.labels
    else:
        pixels = valid_pixels(small)
        groups = valid_pixels(replace(small, pixels=least_rows(-members)[..., np.newaxis]))[:, 0]
    colours, known = space.colours(sample), space.colours(pixels)
    nearest = decisive_groups(known, groups, len(members), colours)
    if nearest is None:
        return None
    if hints.box is None:
        colours, nearest = np.hstack([colours, known]), np.concatenate([nearest, groups])
    return (
        tone_mixtures(space, colours, nearest)
        if len(set(nearest.tolist())) == len(members)
        else None
    )


def _check_object(sketch: Sketch, members: np.ndarray) -> None:
    counts = sketch.counts(members)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    if np.abs(shares[0] - shares[1]).sum() / 2 < _DISTINCT:
        warn("the box holds no distinct object: draw it tighter, or add strokes")
