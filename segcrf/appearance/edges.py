"""Contrast weights whose scale is learnt once, so that any window of an image gets the same."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcrf.appearance.colours import ColourSpace
from segcrf.energy.contrast import squared_steps, weights_of_steps


def connectivity_of(ndim: int) -> int:
    """Return 2 for pictures, where diagonals round the outlines, else 1 to save memory."""
    return 2 if ndim == 2 else 1


@dataclass(frozen=True, eq=False)
class Edges:
    """An edge weighs ``(floor + (1 - floor) · exp(-|Δ colour|² / 2 mean_step)) / length``."""

    space: ColourSpace
    mean_step: float
    floor: float

    def weights(
        self, pixels: np.ndarray, mask: np.ndarray | None, spacing: Sequence[float]
    ) -> np.ndarray:
        """Return weights from 0 to 1 for a `GridCRF` with `connectivity_of` the grid."""
        connectivity = connectivity_of(len(spacing))
        squares = squared_steps(np.moveaxis(self.space.colours(pixels), 0, -1), connectivity, mask)
        return weights_of_steps(squares, self.mean_step, connectivity, spacing, self.floor)
