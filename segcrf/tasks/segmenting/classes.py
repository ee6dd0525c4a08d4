"""Finding classes with no hints: tones where they describe the image, else a photo's regions."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.costs.colors import ColorSpace, even_space, photo_space
from segcrf.costs.edges import EDGE_FLOOR, connectivity_of, fit_edges
from segcrf.costs.mixtures import Mixtures
from segcrf.costs.model import Model
from segcrf.costs.regions import region_classes
from segcrf.costs.resample import reduced_shape
from segcrf.costs.sketch import Sketch
from segcrf.costs.tones import Tones, tone_mixtures
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.problem.result import full_mask
from segcrf.solvers.solve import solve
from segcrf.tasks.segmenting.reduced import (
    around_sample,
    mixtures_of,
    scale_between,
    shrunk_scene,
    valid_pixels,
)

_REGION_SIZE = 12_000
# For each pixel of a photo's side, since areas outgrow their outlines by the side. Merging takes
# more than solving: it compares whole regions, whose pixels are far from independent evidence.
_MERGING_SMOOTHNESS, _REGION_SMOOTHNESS = 0.13, 0.05
_TRIES = 3  # at ever less smoothness, for one that leaves each class asked for half its size
_TONE_REFITS = 2
# Less leaves noise, and more would cost a line of one pixel more than its colour can pay.
_LEAST_TONE_SMOOTHNESS, _MOST_TONE_SMOOTHNESS = 1.0, 3.0
_COHERENT_ODDS = 6.0  # below this, regions are only a few samples wide
# Where noise makes the steepest steps, an edge must hold a pixel even across them.
_TONE_FLOOR = 0.3


class Classes(NamedTuple):
    """Mixtures, the smoothness that suits them, and the share of it that every edge keeps."""

    mixtures: Mixtures
    smoothness: float
    floor: float = EDGE_FLOOR

    def model(self, ids: Iterable[int]) -> Model:
        constant = self.floor * self.smoothness
        return Model(self.mixtures, tuple(map(int, ids)), constant, self.smoothness - constant)


def find_classes(
    scene: Scene, sample: Scene, space: ColorSpace, count: int | None, seed: int
) -> Classes:
    """Return `count` classes, or as many as suit the image, from dark to light."""
    even = even_space(space)
    tones = Tones(even.colors(sample.pixels), sample.mask)
    is_picture = len(sample.shape) == 2 and min(sample.shape) > 1
    if not is_picture or (count is not None and tones.are_grey()) or tones.are_plain():
        groups = close_tones(scene, sample, even, seed).classes(count)
        found = fit_tones(sample, even, groups, scale_between(scene, sample))
    else:
        found = _fit_regions(scene, photo_space(space), count, seed)
    mixtures = found.mixtures
    centres = mixtures.palette.means @ np.linalg.pinv(mixtures.space.axes).T
    order = np.argsort(mixtures.shares @ centres.mean(axis=1), kind="stable")
    return found._replace(mixtures=replace(mixtures, shares=mixtures.shares[order]))


def close_tones(scene: Scene, sample: Scene, space: ColorSpace, seed: int) -> Tones:
    """Return the tones of a sample, each pixel's noise averaged first with its true neighbours."""
    around = around_sample(scene, sample, seed)
    colors = None if around is None else space.colors(around)
    return Tones(space.colors(sample.pixels), sample.mask, colors)


def fit_tones(sample: Scene, space: ColorSpace, groups: np.ndarray, scale: float) -> Classes:
    """Refit a Gaussian to each group in turn with the solver, for as long as none vanishes."""
    valid, colors = full_mask(sample.mask, sample.shape), space.colors(valid_pixels(sample))
    labels, count = np.zeros(sample.shape, np.int64), groups.max() + 1
    labels[valid] = groups
    weights = _unit_weights(sample, space, _TONE_FLOOR)
    for _ in range(_TONE_REFITS):
        smoothness = _sample_smoothness(_agreement_odds(labels, valid), scale)
        mixtures = tone_mixtures(space, colors, labels[valid])
        solved = _improved(sample, mixtures, np.float32(smoothness) * weights, labels)
        if not np.bincount(solved[valid], minlength=count).all():
            break
        labels = solved
    mixtures = tone_mixtures(space, colors, labels[valid])
    smoothness = _tone_smoothness(_agreement_odds(labels, valid) * scale)
    return Classes(mixtures, smoothness, _TONE_FLOOR)


def _agreement_odds(labels: np.ndarray, valid: np.ndarray) -> float:
    """Return how many pairs of neighbours there are for each pair whose labels differ."""
    edges = differing = 1
    for here, there in map(edge_ends, offsets(labels.ndim)):
        exists = valid[here] & valid[there]
        edges += int(np.count_nonzero(exists))
        differing += int(np.count_nonzero(exists & (labels[here] != labels[there])))
    return edges / differing


def _tone_smoothness(odds: float) -> float:
    return min(max(round(math.log(odds) / 2, 2), _LEAST_TONE_SMOOTHNESS), _MOST_TONE_SMOOTHNESS)


def _sample_smoothness(odds: float, scale: float) -> float:
    """Pixels picked `scale` apart may step over whole regions, which smoothing would then blend."""
    return 0.0 if scale > 1 and odds < _COHERENT_ODDS else _tone_smoothness(odds)


def _fit_regions(scene: Scene, space: ColorSpace, count: int | None, seed: int) -> Classes:
    """Start from merged regions, and refit once after the solver has moved their boundaries."""
    small = shrunk_scene(scene, reduced_shape(scene.shape, scene.spacing, _REGION_SIZE))
    sketch = Sketch(space.colors(small.pixels), small.mask, small.spacing)
    side, weights = math.sqrt(sketch.valid.sum()), _unit_weights(small, space, EDGE_FLOOR)
    labels = np.zeros(small.shape, np.int64)
    labels[sketch.valid] = region_classes(sketch, weights, _MERGING_SMOOTHNESS * side, count)

    def fitted(labels: np.ndarray) -> Mixtures:
        members = np.equal.outer(np.unique(labels[sketch.valid]), labels)
        return mixtures_of(scene, small, space, members, seed)

    mixtures = fitted(labels)
    for smoothness in (_REGION_SMOOTHNESS * side / 2**halvings for halvings in range(_TRIES)):
        solved = _improved(small, mixtures, np.float32(smoothness) * weights, labels)
        sizes = np.bincount(solved[sketch.valid], minlength=len(mixtures.shares))
        if count is None or (2 * sizes > np.bincount(labels[sketch.valid])).all():
            mixtures = fitted(solved)
            break
    return Classes(mixtures, round(smoothness * scale_between(scene, small), 2))


def _unit_weights(scene: Scene, space: ColorSpace, floor: float) -> np.ndarray:
    edges = fit_edges(space, scene.pixels, scene.mask, floor)
    return edges.weights(scene.pixels, scene.mask, scene.spacing)


def _improved(
    scene: Scene, mixtures: Mixtures, weights: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    unary = mixtures.costs(scene.pixels, scene.mask, scene.spacing)
    crf = GridCRF(unary, weights, connectivity=connectivity_of(labels.ndim))
    return solve(crf, init=labels, max_iter=1).labels
