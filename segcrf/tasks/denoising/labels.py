"""Denoising a binary image or a label map: an Ising or Potts field with learnt unaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.scene import Image, Scene
from segcrf.costs.edges import Uniform
from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.problem.problem import Problem
from segcrf.solvers.solve import solve
from segcrf.tasks.denoising.contexts import (
    REACH,
    UNKNOWN,
    LabelContexts,
    flip_rates,
    learn_contexts,
)

MOST_LABELS = UNKNOWN
_MOST_GUESSED_LABELS = 64
_LEAST_PIXELS_PER_LABEL = 8
# Neighbours in a label map agree more often than this, even with 35% of the pixels flipped. In an
# image with noise of one grey level they don't.
_LEAST_AGREEMENT = 0.4
# They do among sparse photons. But those take several values, change at a tenth of the edges or
# more, and mostly change by one, while a flip goes to any label.
_LEAST_COUNTS, _BUSY, _BY_ONE = 5, 0.1, 0.6
_MOST_NOISE = 0.98  # the sum of the rates; at 1 the image says nothing
# Going 3 pixels changes the label 3 times as often as going 1 among broad shapes, and hardly more
# often among thin strokes. Strokes and ragged outlines can bear only a light weight.
_STRIDE = 3
_RATIOS, _WEIGHTS = (2.5, 2.9), (0.1, 0.9)
_PILOT_WEIGHT = 0.3
# The edges clear clumps of flips, which the contexts take for shapes. With fewer flips than this,
# clumps are rare, and the weight shrinks in proportion: it would only wear away true detail.
_CLUMPING_AMOUNT = 0.05
_LEAST_WEIGHT = 0.01  # still fills a masked hole with the label around it


@dataclass(frozen=True, eq=False)
class LabelPlan:
    """What denoising a label map learns from the whole image. Its energy is local.

    Attributes
    ----------
    values : ndarray, shape (K, channels)
        The pixel value of each label, in the image's dtype.
    weight : float
        Of an edge of length 1 at smoothness 1.
    """

    values: np.ndarray
    contexts: LabelContexts
    weight: float
    smoothness: float
    halo: int = REACH

    @property
    def amount(self) -> float:
        """The share of the pixels that show a wrong label."""
        return float(self.contexts.rates.sum() - self.contexts.rates.mean())

    @property
    def class_ids(self) -> tuple[int, ...]:
        """The rows of `values`."""
        return tuple(range(len(self.values)))

    def costs(self, scene: Scene) -> np.ndarray:
        """A pixel whose value is not among `values` counts as masked."""
        return self.contexts.costs(labels_of(scene, self.values), scene.spacing, self.smoothness)

    def problem(self, image: Image) -> Problem:
        weight = self.weight * self.smoothness
        return Problem(
            image,
            self.class_ids,
            (self,),
            Uniform(),
            weight,
            blanks_masked=False,
            observed=self._seen,
        )

    def _seen(self, scene: Scene, _: np.ndarray) -> np.ndarray:
        seen = labels_of(scene, self.values)
        return np.where(seen == UNKNOWN, 0, seen)


def plan_labels(
    samples: Sequence[Scene], values: np.ndarray, amount: float | None, smoothness: float
) -> LabelPlan:
    """Learn the noise, the contexts and the edge weight of a label map with these `values`."""
    maps, spacing = [labels_of(scene, values) for scene in samples], samples[0].spacing
    if amount is None:
        rates = flip_rates(maps, spacing, len(values))
    else:
        rates = np.full(len(values), amount / max(len(values) - 1, 1))
    rates *= _MOST_NOISE / max(rates.sum(), _MOST_NOISE)
    light = LabelPlan(values, learn_contexts(maps, spacing, rates), _PILOT_WEIGHT, 1.0)
    pilots = [solve(light.problem(scene).crf()).labels for scene in samples]
    far, near = (sum(_changes(pilot, stride) for pilot in pilots) for stride in (_STRIDE, 1))
    weight = float(np.interp(far / max(near, 1), _RATIOS, _WEIGHTS))
    weight = max(weight * min(light.amount / _CLUMPING_AMOUNT, 1), _LEAST_WEIGHT)
    return replace(light, weight=weight, smoothness=smoothness)


def distinct_values(samples: Sequence[Scene]) -> np.ndarray | None:
    """Return the sorted pixel values, a row for each, or None if there are over `MOST_LABELS`."""
    pixels = np.concatenate([scene.valid_pixels() for scene in samples])
    # A few pixels are enough to rule most images out.
    for part in (pixels[:: 1 + len(pixels) // (16 * MOST_LABELS)], pixels):
        ordered = part[np.lexsort(part.T[::-1])]
        values = ordered[np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))]
        if len(values) > MOST_LABELS:
            return None
    return values


def looks_labelled(samples: Sequence[Scene], values: np.ndarray) -> bool:
    """Say whether an image with these few `values` is a label map, or has grey levels."""
    if len(values) <= 2:
        return True
    size = sum(len(scene.valid_pixels()) for scene in samples)
    if len(values) > min(_MOST_GUESSED_LABELS, size / _LEAST_PIXELS_PER_LABEL):
        return False
    # Along every axis: in a ramp of grey levels, all neighbours agree along one.
    agreeing, by_one, pairs = np.zeros((3, len(samples[0].shape)))
    for labels in (labels_of(scene, values) for scene in samples):
        for axis, (here, there) in enumerate(map(edge_ends, offsets(labels.ndim))):
            known = (labels[here] != UNKNOWN) & (labels[there] != UNKNOWN)
            agreeing[axis] += np.count_nonzero(known & (labels[here] == labels[there]))
            steps = np.abs(labels[here].astype(np.int16) - labels[there])
            by_one[axis] += np.count_nonzero(known & (steps == 1))
            pairs[axis] += np.count_nonzero(known)
    changes = pairs.sum() - agreeing.sum()
    is_busy = len(values) >= _LEAST_COUNTS and changes > _BUSY * pairs.sum()
    if is_busy and by_one.sum() > _BY_ONE * changes:
        return False
    return bool(agreeing.any() and (agreeing >= _LEAST_AGREEMENT * pairs).all())


def labels_of(scene: Scene, values: np.ndarray) -> np.ndarray:
    """Return each pixel's row in `values` as uint8: `UNKNOWN` if it is masked or has none."""
    labels = np.full(scene.shape, UNKNOWN, np.uint8)
    for label, value in enumerate(values):
        labels[(scene.pixels == value).all(axis=-1)] = label
    if scene.mask is not None:
        labels[~scene.mask] = UNKNOWN
    return labels


def _changes(labels: np.ndarray, stride: int) -> int:
    """Count the pairs of pixels, `stride` apart along an axis, whose labels differ."""
    turned = (labels.swapaxes(0, axis) for axis in range(labels.ndim))
    return sum(int(np.count_nonzero(view[stride:] != view[:-stride])) for view in turned)
