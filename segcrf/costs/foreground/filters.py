"""Filters for float32 images of any dimension. Lengths are in the units of `spacing`."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import ndimage

Spacing: TypeAlias = Sequence[float] | np.ndarray

_TRUNCATE = 3.0  # deviations
_SAMPLES = 30_000


def gaussian_halo(sigma: float) -> int:
    return math.ceil(_TRUNCATE * sigma)


def smoothed(plane: np.ndarray, sigma: float, spacing: Spacing) -> np.ndarray:
    sigmas = np.divide(sigma, spacing)
    return ndimage.gaussian_filter(plane, sigmas, truncate=_TRUNCATE, mode="mirror")


def box_sides(radius: float, spacing: Spacing) -> list[int]:
    return [2 * round(radius / size) + 1 for size in spacing]


def gradient(plane: np.ndarray, spacing: Spacing) -> np.ndarray:
    """Return central differences as ``(ndim, *grid)``; 0 across the border."""
    slopes = np.zeros((plane.ndim, *plane.shape), np.float32)
    for axis, size in enumerate(spacing):
        values, slope = np.moveaxis(plane, axis, 0), np.moveaxis(slopes[axis], axis, 0)
        np.subtract(values[2:], values[:-2], out=slope[1:-1])
        slope *= np.float32(0.5 / size)
    return slopes


def length(vectors: np.ndarray) -> np.ndarray:
    """Return the norm along the first axis."""
    return np.sqrt(np.square(vectors).sum(axis=0))


def noise_of(plane: np.ndarray, mask: np.ndarray | None) -> float:
    """Return the deviation of white noise, from the steps along rows.

    Steps across edges are capped. A quantile would give 0 for noise that is clipped at black.
    """
    steps = np.abs(np.diff(plane))
    steps = (steps if mask is None else steps[mask[..., 1:] & mask[..., :-1]]).ravel()
    steps = steps[:: len(steps) // _SAMPLES | 1]
    if len(steps) == 0:
        return 0.0
    for _ in range(2):
        steps = np.minimum(steps, 4 * steps.mean())
    return max(math.sqrt(np.square(steps).mean() / 2), spikes_of(plane, mask))


def spikes_of(plane: np.ndarray, mask: np.ndarray | None) -> float:
    """Return the root mean square of how far pixels lie beyond all their 8 neighbours.

    It is the deviation of sparse noise, such as single photons, whose steps would pass for edges.
    """
    if plane.ndim < 2 or min(plane.shape[-2:]) < 3:
        return 0.0
    shifts, step = ((0, -2), (1, -1), (2, None)), plane.size // _SAMPLES | 1
    box = [(..., slice(a, b, step), slice(*columns)) for a, b in shifts for columns in shifts]
    known = True if mask is None else np.all([mask[at] for at in box], axis=0)
    own, around = plane[box.pop(4)], np.array([plane[at] for at in box])
    return math.sqrt(np.square((own - own.clip(around.min(0), around.max(0))) * known).mean())
