"""Filters for float32 images of any dimension. Lengths are in the units of `spacing`."""

import numpy as np

from segcrf.imaging.blur import Spacing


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
