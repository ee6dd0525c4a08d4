"""Finding classes with no hints: tones where they describe the image, else a photo's regions."""

import math

import numpy as np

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
from segcrf.tasks.segmenting.survey import Survey

_REGION_SIZE = 12_000
_TRIES = 3  # at ever less smoothness, for one that leaves each class asked for half its size


def learn_unhinted(survey: Survey, count: int | None) -> Learnt:
    """Find `count` classes, or as many as suit the image, numbered from dark to light."""
    tones, shape = sampled_tones(survey), survey.sample.shape
    is_picture = len(shape) == 2 and min(shape) > 1
    if not is_picture or (count is not None and tones.are_grey()) or tones.are_plain():
        groups = sampled_tones(survey, with_neighbours=True).classes(count)
        (mixtures, smoothness), floor = fit_tones(survey, groups), Floor.plain
    else:
        (mixtures, smoothness), floor = _fit_regions(survey, count), Floor.photo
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
