"""Blurring, and filling gaps by it. Each filter has a known reach, so tiles can be given enough."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

Spacing: TypeAlias = Sequence[float] | np.ndarray

_TRUNCATE = 3  # sigmas
_FILL_SIGMAS = (0.6, 1.2, 2.4, 4.8)
_WIDER_FILL_TRUST = 0.02  # each wider blur matters only where the one before found few pixels
_RELAXATIONS = 8


def blurred(values: np.ndarray, sigma: float, spacing: Spacing | float = 1) -> np.ndarray:
    """Apply a Gaussian, with `sigma` in the units of `spacing`. An infinite spacing is skipped."""
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(values, np.divide(sigma, spacing), truncate=_TRUNCATE)


def blur_reach(sigma: float) -> int:
    return math.ceil(_TRUNCATE * sigma)


def binomial(array: np.ndarray, axes: Iterable[int], passes: int) -> np.ndarray:
    """Filter with [1, 2, 1] / 4 along `axes`: variance ``passes / 2``, with no need of SciPy."""
    array = array.astype(np.float32)
    for axis in axes:
        along = array.swapaxes(0, axis)
        for _ in range(passes):
            flow = along[1:] - along[:-1]
            flow *= np.float32(0.25)
            along[:-1] += flow
            along[1:] -= flow
    return array


FILL_REACH = blur_reach(_FILL_SIGMAS[-1]) + 2 * _RELAXATIONS


def filled(values: np.ndarray, spacing: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Replace each NaN by a guess from the numbers near it. Also return where none is near.

    A guess starts as a weighted mean, and relaxes towards the surface that bends least.
    """
    missing = np.isnan(values)
    if not missing.any():
        return values, missing
    total, weight = np.zeros((2, *values.shape))
    known, surface = 1.0 - missing, np.where(missing, 0, values)
    for rank, sigma in enumerate(_FILL_SIGMAS):
        total += _WIDER_FILL_TRUST**rank * blurred(surface, sigma, spacing)
        weight += _WIDER_FILL_TRUST**rank * blurred(known, sigma, spacing)
    np.divide(total, weight, out=surface, where=missing & (weight > 0))
    # The Laplacian's eigenvalues reach 4·Σ 1/size², and descent is stable below 2 over the square.
    rate = 1.9 / (4 * sum(size**-2 for size in spacing)) ** 2
    for _ in range(_RELAXATIONS):
        surface[missing] -= rate * _laplacian(_laplacian(surface, spacing), spacing)[missing]
    return surface, weight == 0


def _laplacian(values: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    from scipy.ndimage import correlate1d

    bends = (correlate1d(values, [1, -2, 1], axis) / size**2 for axis, size in enumerate(spacing))
    return sum(bends, np.zeros(()))
