"""Segmenting with no hints: flat tones, things on a ground, or else a photo's regions."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.costs.appearance.colors import photo_space
from segcrf.costs.appearance.fields import EVEN, unevenness
from segcrf.costs.appearance.mixtures import Mixtures
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.regions import region_classes
from segcrf.costs.edges import fit_contrast
from segcrf.costs.weights import Floor, Regions
from segcrf.costs.working_image import WorkingImage
from segcrf.imaging.resample import reduced_shape
from segcrf.problem.result import full_mask
from segcrf.tasks.segmenting.learnt import Learnt, renumbered
from segcrf.tasks.segmenting.plain import fit_tones, improved, labels_beside, sampled_tones
from segcrf.tasks.segmenting.sought import ForegroundOptions
from segcrf.tasks.segmenting.survey import Survey

if TYPE_CHECKING:
    from segcrf.tasks.segmenting.foreground import Foreground

# From this prominence an image is things on a ground. A wish for two classes is evidence too, but
# less so for ink, since any photo has lines.
_PROMINENT, _OF_TWO = 5.0, {"ink": 4.0, "blobs": 2.5, "product": 2.5}
_FEATURELESS = 0.03  # with more unevenness, it may be a photo of one textured region
_REGION_SIZE = 12_000
_TRIES = 3  # at ever less smoothness, for one that leaves each class asked for half its size


def learn_unhinted(survey: Survey, count: int | None, sought: ForegroundOptions) -> Learnt:
    """Find the foreground, or `count` classes, or as many as suit the image."""
    found, way = None, sought.way
    if way == "foreground" or (way is None and count in (None, 2) and min(survey.shape[-2:]) > 8):
        # It loads SciPy and OpenCV, which no other way needs.
        from segcrf.tasks.segmenting import foreground

        found = None if way else foreground.glance_at_foreground(survey)
    way = way or _way(survey, count, None if found is None or found.is_empty else found)
    if way == "foreground":
        if found is None or found.terms.relief.covered != survey.window:
            found = foreground.measure_foreground(survey, sought)
        learnt = foreground.learn_foreground(survey, found, sought.way is None or count == 2)
    else:
        learnt = _learn_classes(survey, count, way)
    guesses = {"find": way} | learnt.guesses
    return replace(learnt, guesses={k: v for k, v in guesses.items() if k not in sought.given})


def _way(survey: Survey, count: int | None, found: "Foreground | None") -> str:
    """Choose what to find, given the foreground if there is one."""
    if found and found.prominence > (_PROMINENT if count is None else _OF_TWO[found.subject]):
        return "tones" if sampled_tones(survey, True).are_flat else "foreground"
    tones, sample = sampled_tones(survey), survey.sample
    if not _is_picture(survey) or tones.are_plain:
        return "tones"
    # What looks the same all over has no regions: its things are small, as in a tissue section.
    colors, valid = survey.space.colors(sample.valid_pixels()), full_mask(sample.mask, sample.shape)
    if unevenness(colors, valid) < (_FEATURELESS if count is None else EVEN):
        return "tones" if found is None else "foreground"
    return "tones" if count is not None and tones.are_grey() else "regions"


def _is_picture(survey: Survey) -> bool:
    return len(survey.sample.shape) == 2 and min(survey.sample.shape) > 1


def _learn_classes(survey: Survey, count: int | None, way: str) -> Learnt:
    """Return tones or regions, numbered from dark to light."""
    if way == "tones":
        model = fit_tones(survey, count)
    elif _is_picture(survey):
        model = _fit_regions(survey, count)
    else:
        raise InputError(f"{keyword('find', way)} needs a 2-D image; got {survey.shape}")
    mixtures = model._mixtures
    centres = mixtures.palette.means @ np.linalg.pinv(mixtures.space.axes).T
    order = np.argsort(mixtures.shares @ centres.mean(axis=1), kind="stable")
    return Learnt.of(survey, renumbered(model, order))


def _fit_regions(survey: Survey, count: int | None) -> Model:
    """Start from merged regions, and refit once after the solver has moved their boundaries."""
    space = photo_space(survey.space)
    small = survey.shrunk(reduced_shape(survey.shape, survey.image.spacing, _REGION_SIZE))
    sketch = WorkingImage(space.colors(small.pixels), small.mask, small.spacing)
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
    smoothness *= survey.scale(small)
    if count is not None:
        by_size = Regions.by_size * _run_length(survey, mixtures)
        least = Regions.least_share * Regions.smoothness * side * survey.scale(small)
        smoothness = min(smoothness, max(by_size, least))
    return Model._of(mixtures, (), round(smoothness, 2), Floor.photo)


def _run_length(survey: Survey, mixtures: Mixtures) -> float:
    """Return the mean width in pixels of the things that color alone finds."""
    labels, beside = labels_beside(survey, mixtures)
    return beside[:2].size / (np.count_nonzero(beside[:2] != labels) + 1)
