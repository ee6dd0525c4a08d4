"""Contrast weights whose scale is learnt once, so that any window of an image gets the same."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcrf.costs.colors import ColorSpace
from segcrf.costs.resample import reduced_shape, scattered
from segcrf.energy.contrast import squared_steps, weights_of_steps
from segcrf.energy.neighbours import offsets

# The share of the smoothness that even the strongest edge keeps, so that outlines stay short.
EDGE_FLOOR = 0.05
# The mean over the edges of this many pixels is within a few percent of that over all.
_SAMPLE_SIZE = 5_000


def connectivity_of(ndim: int) -> int:
    """Return 2 for pictures, where diagonals round the outlines, else 1 to save memory."""
    return 2 if ndim == 2 else 1


def color_steps(colors: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Return `squared_steps` of colours of shape ``(planes, *grid)``."""
    return squared_steps(np.moveaxis(colors, 0, -1), connectivity_of(colors.ndim - 1), mask)


@dataclass(frozen=True, eq=False)
class Edges:
    """An edge weighs ``(floor + (1 - floor) · exp(-|Δ colour|² / 2 mean_step)) / length``."""

    space: ColorSpace
    mean_step: float
    floor: float

    def weights(
        self, pixels: np.ndarray, mask: np.ndarray | None, spacing: Sequence[float]
    ) -> np.ndarray:
        """Return weights from 0 to 1 for a `GridCRF` with `connectivity_of` the grid."""
        squares = color_steps(self.space.colors(pixels), mask)
        connectivity = connectivity_of(len(spacing))
        return weights_of_steps(squares, self.mean_step, connectivity, spacing, self.floor)


def fit_edges(
    space: ColorSpace, pixels: np.ndarray, mask: np.ndarray | None, floor: float
) -> Edges:
    """Estimate the mean step from edges spread over the image."""
    shape = pixels.shape[:-1]
    cells = reduced_shape(shape, (1.0,) * len(shape), _SAMPLE_SIZE)
    here = np.reshape(scattered(shape, cells, seed=0), (len(shape), -1))
    colors, total, count = space.colors(pixels[*here]), 0.0, 0
    for offset in offsets(len(shape), connectivity_of(len(shape))):
        beyond = here + np.array(offset)[:, np.newaxis]
        there = beyond.clip(0, np.array(shape)[:, np.newaxis] - 1)
        exists = (there == beyond).all(axis=0)
        if mask is not None:
            exists &= mask[*here] & mask[*there]
        squares = np.square(colors - space.colors(pixels[*there])).sum(axis=0)[exists]
        total, count = total + float(squares.sum(dtype=np.float64)), count + len(squares)
    return Edges(space, total / max(count, 1), floor)
