"""The linear filters of denoising. Each reaches a known distance, so tiles can be given enough."""

import math
from collections.abc import Sequence

import numpy as np

_TRUNCATION = 3  # widths
_FILL_WIDTHS = (0.6, 1.2, 2.4, 4.8)  # pixels
_WIDER_FILL_TRUST = 0.02  # each wider blur matters only where the one before found few pixels
_RELAXATIONS = 8


def blur(values: np.ndarray, width: float, spacing: Sequence[float]) -> np.ndarray:
    """Apply a Gaussian whose `width` is in units of the smallest pixel size."""
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(values, [width / size for size in spacing], truncate=_TRUNCATION)


def blur_reach(width: float) -> int:
    return math.ceil(_TRUNCATION * width)


FILL_REACH = blur_reach(_FILL_WIDTHS[-1]) + 2 * _RELAXATIONS


def filled(values: np.ndarray, spacing: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Replace each NaN by a guess from the numbers near it. Also return where none is near.

    A guess starts as a weighted mean, and relaxes towards the surface that bends least.
    """
    missing = np.isnan(values)
    if not missing.any():
        return values, missing
    total, weight = np.zeros((2, *values.shape))
    known, surface = 1.0 - missing, np.where(missing, 0, values)
    for rank, width in enumerate(_FILL_WIDTHS):
        total += _WIDER_FILL_TRUST**rank * blur(surface, width, spacing)
        weight += _WIDER_FILL_TRUST**rank * blur(known, width, spacing)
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
