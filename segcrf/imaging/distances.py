"""Euclidean distances to a set of pixels, in the units of the spacing."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage


def distance_to(seeds: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Return the distance to the nearest True pixel; with none, the length of the grid."""
    if not seeds.any():
        return np.full(seeds.shape, np.linalg.norm(np.multiply(seeds.shape, spacing)), np.float32)
    return ndimage.distance_transform_edt(~seeds, spacing).astype(np.float32)


def signed_distance(region: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Return the distance to a region's outline: positive inside it, and negative outside."""
    half = np.float32(min(spacing) / 2)  # the outline runs between the pixels' centres
    return np.where(
        region, distance_to(~region, spacing) - half, half - distance_to(region, spacing)
    )
