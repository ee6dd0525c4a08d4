"""Segmenting from a box or scribbles: learn at working size, then solve at full size."""

import math
from dataclasses import replace

import numpy as np

from segcrf.base.errors import warn
from segcrf.base.scene import Scene
from segcrf.base.windows import Window
from segcrf.costs.box import box_scores, surround
from segcrf.costs.colors import ColorSpace, even_space, fit_color_space, photo_space
from segcrf.costs.edges import fit_edges
from segcrf.costs.mixtures import Mixtures, fit_mixtures
from segcrf.costs.resample import scattered
from segcrf.costs.sketch import Sketch, probabilities
from segcrf.costs.strokes import stroke_scores
from segcrf.costs.tones import Tones, tone_owners
from segcrf.problem.result import full_mask
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.segmenting.classes import Classes, close_tones, fit_tones
from segcrf.tasks.segmenting.coarse_to_fine import (
    ALL_OPEN,
    EXACT,
    Field,
    Solved,
    solve_all,
    solve_band,
    solve_specks,
)
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.reduced import (
    mixtures_of,
    pyramid,
    sampled,
    scale_between,
    valid_pixels,
)
from segcrf.tasks.segmenting.windows import cropped, require_room, whole

# For each pixel of the image's side. The cues are smooth already, so little is needed.
_SMOOTHNESS = 0.02
# The weight of a pixel's own colour, as of local colours among the cues.
_DETAIL = 0.5
# The colours of a distinct object differ from its background's by at least this total variation.
_DISTINCT = 0.2


def segment_hinted(
    image: Scene,
    hints: Hints,
    classes: int,
    smoothness: float | None,
    choice: SolverChoice,
    seed: int,
) -> tuple[Solved, Classes]:
    """Return the labels of the hints' surroundings, and the classes for use on other images."""
    crop = hints.surroundings()
    scene, hints = cropped(image, crop), hints.within(crop)
    require_room(min(math.prod(scene.shape), ALL_OPEN), classes)
    sample = sampled(scene, seed)
    space = fit_color_space(valid_pixels(sample))
    if decided := _decisive_tones(scene, sample, even_space(space), hints, classes, seed):
        solved = solve_specks(scene, _field(scene, decided, smoothness), hints, choice)
        _check_object(hints, solved, distinct=True)
        return solved, decided

    levels = pyramid(scene)
    small = levels[0]
    sketch = Sketch(photo_space(space).colors(small.pixels), small.mask, small.spacing)
    scores, members = _scores(sketch, hints.on(small.shape), classes)
    mixtures = mixtures_of(scene, small, photo_space(space), members, seed)
    found = Classes(mixtures, _suggested_smoothness(scene, small))
    field = _with_cues(_field(scene, found, smoothness), sketch, scores)
    solved = _solve(levels, field, hints, choice)
    _check_object(hints, solved, _is_distinct(sketch, members))
    return solved, found._replace(mixtures=_portable(image, crop, sample, members, mixtures, seed))


def _suggested_smoothness(scene: Scene, small: Scene) -> float:
    side = math.prod(small.shape) ** (1 / len(small.shape))
    return round(max(1.0, _SMOOTHNESS * side) * scale_between(scene, small), 2)


def _with_cues(field: Field, sketch: Sketch, scores: np.ndarray) -> Field:
    """Make a pixel cost its cell's scores, plus what its colour says beyond that of the cell."""
    prior = -np.moveaxis(scores, 0, -1) - _DETAIL * field.mixtures.color_costs(sketch.colors)
    prior = np.ascontiguousarray(prior - prior.min(axis=-1, keepdims=True), np.float32)
    return replace(field, color_weight=_DETAIL, prior=prior)


def _scores(sketch: Sketch, hints: Hints, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's scores, and its probabilities given the hints, as ``(K, *grid)``."""
    strokes = hints.strokes(classes) & sketch.valid
    box = hints.box
    scores = stroke_scores(sketch, strokes) if box is None else box_scores(sketch, box, strokes)
    members, certain = probabilities(scores), np.eye(classes)
    hints.impose(np.moveaxis(members, 0, -1), certain[hints.labels], certain[0])
    return scores, members


def _field(scene: Scene, found: Classes, smoothness: float | None) -> Field:
    edges = fit_edges(found.mixtures.space, scene.pixels, scene.mask, found.floor)
    smoothness = found.smoothness if smoothness is None else float(smoothness)
    return Field(found.mixtures, edges, smoothness, math.prod(scene.shape))


def _solve(levels: list[Scene], field: Field, hints: Hints, choice: SolverChoice) -> Solved:
    small, scene = levels[0], levels[-1]
    if small is scene or field.smoothness == 0:
        return solve_all(scene, field, hints, None, choice)
    start = solve_all(small, field.on(small), hints.on(small.shape), None, EXACT)
    if field.size <= ALL_OPEN:
        return solve_all(scene, field, hints, start.labels, choice)
    return solve_band(levels[1:], field, hints, start.labels, start.before, choice)


def _decisive_tones(
    scene: Scene, sample: Scene, space: ColorSpace, hints: Hints, classes: int, seed: int
) -> Classes | None:
    """Return the classes if colour alone decides the image, as with ink on paper.

    Distance from the hints then has nothing to add, and would lose the letters left unmarked.
    Colour decides if the image is plain and the hints give each of its tones to just one class.
    """
    if not Tones(space.colors(sample.pixels), sample.mask).are_plain():
        return None
    tones = close_tones(scene, sample, space, seed)
    found = fit_tones(sample, space, tones.classes(None), scale_between(scene, sample))
    mixtures = found.mixtures
    outside, valid = None, full_mask(sample.mask, sample.shape)
    if (box := hints.on(sample.shape).box) is not None:
        outside = mixtures.color_costs(tones.smooth[:, surround(valid, box)[valid]])
    marks = mixtures.color_costs(space.colors(scene.pixels[*hints.points]))
    owners = tone_owners(marks, hints.labels, outside, classes)
    if owners is None:
        return None
    shares = np.equal.outer(range(classes), owners) @ mixtures.shares
    shares /= shares.sum(axis=1, keepdims=True)
    return found._replace(mixtures=replace(mixtures, shares=shares))


def _portable(
    image: Scene, crop: Window, sample: Scene, members: np.ndarray, mixtures: Mixtures, seed: int
) -> Mixtures:
    """Return mixtures that can do without the hints: they know all the background, and sizes."""
    sizes = members.mean(axis=tuple(range(1, members.ndim)))
    if crop != whole(image.shape) and sample.shape == members.shape[1:]:
        picks = scattered(image.shape, sample.shape, seed)
        inside = [(s.start <= at) & (at < s.stop) for at, s in zip(picks, crop, strict=True)]
        beyond = full_mask(image.mask, image.shape)[picks] & ~np.all(inside, axis=0)
        pixels = np.vstack([valid_pixels(sample), image.pixels[picks][beyond]])
        members = members[:, full_mask(sample.mask, sample.shape)]
        members = np.hstack([members, np.outer([1, 0], np.ones(beyond.sum()))])
        mixtures, sizes = fit_mixtures(mixtures.space, pixels, members), members.mean(axis=1)
    # Half the log of each class's size: all of it would let smoothing erase the small ones.
    return replace(mixtures, shares=mixtures.shares * np.sqrt(sizes + 1e-6)[:, np.newaxis])


def _check_object(hints: Hints, solved: Solved, distinct: bool) -> None:
    if hints.box is not None and not hints.labels.any() and not (distinct and solved.labels.any()):
        warn("the box holds no distinct object: draw it tighter, add strokes or lower smoothness")


def _is_distinct(sketch: Sketch, members: np.ndarray) -> bool:
    counts = sketch.counts(members)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    return bool(np.abs(shares[0] - shares[1]).sum() / 2 > _DISTINCT)
