"""Telling an image of flat areas and sharp outlines, on which total variation does best."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from segcrf.imaging.blur import blur_reach, blurred

_WIDTH = 1.5  # pixels: of the blur through which slopes and levels are seen
_LEVEL_SLOPE = 2.0  # times the root mean square of the slopes that noise leaves
_OUTLINE_REACH = 6  # pixels: from the middle of a blurred outline to level ground
_MOST_ROUGH = 0.03  # of the pixels may lie further from level ground
_MOST_SHADING = 1.6  # the variance inside level areas, over that which noise leaves


def is_flat(planes: Sequence[np.ndarray], sigma: float, spacing: Sequence[float]) -> bool:
    """Say whether samples of a plane, but for white noise and thin outlines, are constant areas."""
    impulse = np.pad(np.ones([1] * len(spacing)), blur_reach(_WIDTH) + 1)
    noise = sigma * blurred(impulse, _WIDTH, spacing)
    rough, shading = [], []
    for plane in planes:
        smooth = blurred(np.nan_to_num(plane), _WIDTH, spacing)
        is_level = _squared_slopes(smooth) < _LEVEL_SLOPE**2 * _squared_slopes(noise).sum()
        is_level = ndimage.minimum_filter(is_level, 3)
        rough.append(1 - ndimage.maximum_filter(is_level, 2 * _OUTLINE_REACH + 3).mean())
        areas, levels = ndimage.label(is_level)[0][is_level], smooth[is_level]
        means = np.bincount(areas, levels) / np.maximum(np.bincount(areas), 1)
        shading.append(np.square(levels - means[areas]).sum() / max(len(levels), 1))
    return np.mean(rough) < _MOST_ROUGH and np.mean(shading) < _MOST_SHADING * np.sum(noise**2)


def _squared_slopes(values: np.ndarray) -> np.ndarray:
    slopes = (ndimage.correlate1d(values, [-1, 0, 1], axis) for axis in range(values.ndim))
    return sum(map(np.square, slopes), np.zeros(()))
