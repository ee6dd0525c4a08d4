"""Scores on another grid than their image's, as networks give them, read at the image's pixels."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from segcrf.base.windows import Shape, Window, extent, grown, whole, within
from segcrf.imaging.resample import enlarged, interpolated
from segcrf.tasks.refining.scores import Scores

_LEAST_WEIGHT = 1 / 16  # a pixel's own cell weighs at least 1/8


@dataclass(frozen=True)
class Cover:
    """A grid of `cells`, stretched over the window `covered` of an image, which may jut out."""

    cells: Shape
    covered: Window

    @property
    def cell_side(self) -> float:
        """How many pixels a cell spans at most, or 0 if that is no more than one."""
        side = max(np.divide(extent(self.covered), self.cells).tolist())
        return side if side > 1 else 0

    def picture(self) -> "Cover | None":
        """Return the cover of each picture of a batch."""
        return (
            None
            if self.covered[1:] == whole(self.cells[1:])
            else Cover(self.cells[1:], self.covered[1:])
        )

    def cells_around(self, window: Window) -> Window:
        """Return the cells that a window of the image interpolates between."""
        sides = zip(within(window, self.covered), extent(self.covered), self.cells, strict=True)
        touched = (
            slice(side.start * count // length, math.ceil(side.stop * count / length))
            for side, length, count in sides
        )
        return grown(tuple(touched), 1, self.cells)

    def nearest(self, values: np.ndarray, window: Window) -> np.ndarray:
        """Give each pixel of a window the value of its cell, from those of the `cells_around`."""
        return enlarged(values, self.covered, window, (self.cells_around(window), self.cells))

    def interpolated(
        self, read: Callable[[Window], Scores], window: Window, as_logits: bool
    ) -> np.ndarray:
        """Interpolate linearly between the scores that `read` gives, as logits or probabilities."""
        near = self.cells_around(window)
        scores, place = read(near), (self.covered, window, (near, self.cells))
        values = -scores.costs if as_logits else chances(scores.costs)
        if scores.mask is None:
            return interpolated(values, *place)
        # A cell with no score has no say beside it, and is itself the first class.
        weights = scores.mask[..., None].astype(np.float32)
        values = interpolated(values * weights, *place) * enlarged(weights, *place)
        return values / np.maximum(interpolated(weights, *place), _LEAST_WEIGHT)


def chances(costs: np.ndarray) -> np.ndarray:
    odds = np.exp(-costs)
    return odds / odds.sum(axis=-1, keepdims=True)
