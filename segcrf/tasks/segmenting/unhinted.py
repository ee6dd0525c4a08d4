"""Segmenting with no hints: flat tones, things on a ground, or else a photo's regions."""

import math
from dataclasses import replace

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.costs.colors import photo_space
from segcrf.costs.edges import fit_contrast
from segcrf.costs.mixtures import Mixtures
from segcrf.costs.model import Model
from segcrf.costs.regions import region_classes
from segcrf.costs.resample import reduced_shape
from segcrf.costs.sketch import Sketch
from segcrf.costs.weights import Floor, Regions
from segcrf.tasks.segmenting.learnt import Learnt, renumbered
from segcrf.tasks.segmenting.plain import fit_tones, improved, sampled_tones
from segcrf.tasks.segmenting.sought import Sought
from segcrf.tasks.segmenting.survey import Survey

# From this prominence an image is things on a ground. A wish for two classes is evidence too.
_PROMINENT, _PROMINENT_OF_TWO = 4.0, 2.5
_REGION_SIZE = 12_000
_TRIES = 3  # at ever less smoothness, for one that leaves each class asked for half its size


def learn_unhinted(survey: Survey, count: int | None, sought: Sought) -> Learnt:
    """Find the foreground, or `count` classes, or as many as suit the image."""
    # These load SciPy and OpenCV, which no other way needs.
    from segcrf.tasks.segmenting.foreground import learn_foreground, measure_foreground

    found, way = None, sought.way
    if way == "foreground" or (way is None and count in (None, 2) and min(survey.shape[-2:]) > 8):
        found = measure_foreground(survey, sought)
    way = way or _way(survey, count, 0.0 if found is None else found.prominence)
    if way == "foreground":
        learnt = learn_foreground(survey, found, by_tone=sought.find is None)
    else:
        learnt = _learn_classes(survey, count, way)
    guesses = {"find": way} | learnt.guesses
    return replace(learnt, guesses={k: v for k, v in guesses.items() if k not in sought.given})


def _way(survey: Survey, count: int | None, prominence: float) -> str:
    if prominence > (_PROMINENT if count is None else _PROMINENT_OF_TWO):
        return "tones" if sampled_tones(survey, with_neighbours=True).are_flat() else "foreground"
    tones = sampled_tones(survey)
    is_grey = count is not None and tones.are_grey()
    return "tones" if not _is_picture(survey) or is_grey or tones.are_plain() else "regions"


def _is_picture(survey: Survey) -> bool:
    return len(survey.sample.shape) == 2 and min(survey.sample.shape) > 1


def _learn_classes(survey: Survey, count: int | None, way: str) -> Learnt:
    """Return tones or regions, numbered from dark to light."""
    if way == "tones":
        groups = sampled_tones(survey, with_neighbours=True).classes(count)
        (mixtures, smoothness), floor = fit_tones(survey, groups), Floor.plain
    elif _is_picture(survey):
        (mixtures, smoothness), floor = _fit_regions(survey, count), Floor.photo
    else:
        raise InputError(f"{keyword('find', way)} needs a 2-D image; got {survey.shape}")
    centres = mixtures.palette.means @ np.linalg.pinv(mixtures.space.axes).T
    order = np.argsort(mixtures.shares @ centres.mean(axis=1), kind="stable")
    return Learnt.of(survey, renumbered(Model._of(mixtures, (), smoothness, floor), order))


def _fit_regions(survey: Survey, count: int | None) -> tuple[Mixtures, float]:
    """Start from merged regions, and refit once after the solver has moved their boundaries."""
    space = photo_space(survey.space)
    small = survey.shrunk(reduced_shape(survey.shape, survey.image.spacing, _REGION_SIZE))
    sketch = Sketch(space.colors(small.pixels), small.mask, small.spacing)
    side = math.sqrt(sketch.valid.sum())
    weights = fit_contrast(space, small, Floor.photo).weights(small)
    labels = np.zeros(small.shape, np.int64)
    labels[sketch.valid] = region_classes(sketch, weights, Regions.merging * side, count)

    def fitted(labels: np.ndarray) -> Mixtures:
        members = np.equal.outer(np.unique(labels[sketch.valid]), labels)
        return survey.mixtures(space, small, members)

    mixtures = fitted(labels)
    for smoothness in (Regions.smoothness * side / 2**halvings for halvings in range(_TRIES)):
        solved = improved(small, mixtures, np.float32(smoothness) * weights, labels)
        sizes = np.bincount(solved[sketch.valid], minlength=len(mixtures.shares))
        if count is None or (2 * sizes > np.bincount(labels[sketch.valid])).all():
            mixtures = fitted(solved)
            break
    return mixtures, round(smoothness * survey.scale(small), 2)
