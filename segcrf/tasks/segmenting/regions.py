"""Segmenting a photo with no hints: regions of like color and texture, grouped into classes."""

import math

import numpy as np

from segcrf.costs.appearance.colors import photo_space
from segcrf.costs.appearance.mixtures import Mixtures
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.regions import region_classes
from segcrf.costs.edges import fit_contrast
from segcrf.costs.weights import Floor, Regions
from segcrf.costs.working_image import WorkingImage
from segcrf.imaging.resample import reduced_shape
from segcrf.tasks.segmenting.plain import improved, labels_beside
from segcrf.tasks.segmenting.survey import Survey

_REGION_SIZE = 12_000
_TRIES = 3  # at ever less smoothness, for one that leaves each class asked for half its size


def fit_regions(survey: Survey, count: int | None) -> Model:
    """Start from merged regions, and refit once after the solver has moved their boundaries.

    Asking for as many classes as would be chosen gives the same classes.
    """
    space = photo_space(survey.space)
    small = survey.shrunk(reduced_shape(survey.shape, survey.image.spacing, _REGION_SIZE))
    working = WorkingImage(space.colors(small.pixels), small.mask, small.spacing)
    valid, side = working.valid, math.sqrt(working.valid.sum())
    weights = fit_contrast(space, small, Floor.photo).weights(small)

    def merged(count: int | None) -> np.ndarray:
        labels = np.zeros(small.shape, np.int64)
        labels[valid] = region_classes(working, weights, Regions.merging * side, count)
        return labels

    def fitted(labels: np.ndarray) -> Mixtures:
        return survey.mixtures(space, small, np.equal.outer(np.unique(labels[valid]), labels))

    labels, smoothness = merged(None), Regions.smoothness * side
    mixtures = fitted(improved(small, fitted(labels), np.float32(smoothness) * weights, labels))
    if count not in (None, mixtures.classes):
        labels = merged(count)
        mixtures = fitted(labels)
        for smoothness in (Regions.smoothness * side / 2**halvings for halvings in range(_TRIES)):
            solved = improved(small, mixtures, np.float32(smoothness) * weights, labels)
            sizes = np.bincount(solved[valid], minlength=mixtures.classes)
            if (2 * sizes > np.bincount(labels[valid])).all():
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
