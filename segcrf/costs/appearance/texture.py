"""Colour and texture at several scales, described so that turning the image changes nothing.

Model files hold weights for exactly these features: a change needs a new kind of appearance.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from segcrf.energy.neighbours import edge_ends
from segcrf.imaging.blur import blur_reach, blurred

# Gaussian widths, an octave apart, in units of the smallest pixel side.
_SCALES = (1.0, 2.0, 4.0, 8.0)
_PER_SCALE = 5
# The spread of the logarithm of the gain that `refocus` gives to detail.
_FOCUS_SPREAD = 0.15
# The same for all of a row in `relight`; that of its shift; and the part of this that hues get.
_GAIN_SPREAD, _SHIFT_SPREAD, _TINT_SHARE = 0.3, 0.1, 0.3
# The farthest reach is that of the widest Gaussian applied after the second widest.
HALO = blur_reach(_SCALES[-1] + _SCALES[-2])


def feature_count(planes: int) -> int:
    return planes * (1 + _PER_SCALE * len(_SCALES))


def features(
    colors: np.ndarray, mask: np.ndarray | None, spacing: tuple[float, ...]
) -> Iterator[np.ndarray]:
    """Yield the float32 features of `colors`, of shape ``(planes, *grid)``, a grid at a time.

    Masked pixels influence no other. Nothing is measured along an axis of infinite spacing.
    """
    yield from colors
    finer = list(map(_blur(_SCALES[0] / 2, mask, spacing), colors))
    for scale in _SCALES:
        blur = _blur(scale, mask, spacing)
        for index, plane in enumerate(colors):
            smooth = blur(plane)
            yield smooth
            yield blur(np.abs(plane - finer[index]))  # how much finer detail lies nearby
            yield from _shape(smooth, mask, [size / scale for size in spacing])
            finer[index] = smooth


def refocus(rows: np.ndarray, rng: np.random.Generator) -> None:
    """Change features of shape ``(n, count)`` as if each row came from a sharper or softer image.

    Focus and noise differ between images, but hardly within the few that a model is trained on.
    Without this, it would trust slight differences in the amount of detail.
    """
    planes = rows.shape[1] // feature_count(1)
    rows[:, planes + 1 :: _PER_SCALE] *= rng.lognormal(0, _FOCUS_SPREAD, (len(rows), 1))


def relight(rows: np.ndarray, rng: np.random.Generator) -> None:
    """Change every other row as if its light were another, so that other features count for more.

    The rest still teach classes that differ only by a shade.
    """
    rows, planes = rows[::2], rows.shape[1] // feature_count(1)
    rows *= rng.lognormal(0, _GAIN_SPREAD, (len(rows), 1))
    shifts = rng.normal(0, _SHIFT_SPREAD, (len(rows), planes))
    shifts[:, 1:] *= _TINT_SHARE
    rows[:, :planes] += shifts
    rows[:, planes::_PER_SCALE] += np.tile(shifts, len(_SCALES))


def _blur(
    scale: float, mask: np.ndarray | None, spacing: tuple[float, ...]
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a Gaussian filter that averages over the unmasked pixels alone."""
    gaussian = partial(blurred, sigma=scale, spacing=spacing)
    if mask is None:
        return gaussian
    coverage = np.where(mask, gaussian(mask.astype(np.float32)), 1)
    return lambda plane: gaussian(plane * mask) / coverage


def _shape(smooth: np.ndarray, mask: np.ndarray | None, steps: list[float]) -> Iterator[np.ndarray]:
    """Yield the slope, the mean curvature, and how much the curvature varies with direction.

    In 2-D, the sum and the difference of the last two are the Hessian's eigenvalues.
    """
    axes = [axis for axis, size in enumerate(steps) if size < math.inf]

    def derivative(plane: np.ndarray, axis: int) -> np.ndarray:
        return _central_difference(plane, axis, mask) / np.float32(steps[axis])

    slopes = {axis: derivative(smooth, axis) for axis in axes}
    yield np.sqrt(sum(slope * slope for slope in slopes.values()))
    bends = [derivative(slopes[axis], axis) for axis in axes]
    mean = np.mean(bends, axis=0)
    yield mean
    twists = (derivative(slopes[a], b) ** 2 for a in axes for b in axes if a != b)
    yield np.sqrt((sum((bend - mean) ** 2 for bend in bends) + sum(twists)) / len(axes))


def _central_difference(plane: np.ndarray, axis: int, mask: np.ndarray | None) -> np.ndarray:
    """Return the mean of the steps before and after each pixel. One that is missing counts as 0."""
    here, there = edge_ends([int(other == axis) for other in range(plane.ndim)])
    halves = (plane[there] - plane[here]) / 2
    if mask is not None:
        halves *= mask[here] & mask[there]
    difference = np.zeros_like(plane)
    difference[here] = halves
    difference[there] += halves
    return difference
