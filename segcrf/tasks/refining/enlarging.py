"""Scores that are smaller than their image, as networks give them, read at the image's size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.checks import has_frames
from segcrf.base.errors import InputError, warn
from segcrf.base.scene import Image
from segcrf.base.windows import Shape, Window, grown, whole
from segcrf.imaging.resample import enlarged, interpolated
from segcrf.tasks.refining.scores import Coding, Scores

_LEAST_WEIGHT = 1 / 16  # a pixel's own cell weighs at least 1/8


@dataclass(frozen=True, eq=False)
class Enlarged:
    """Interpolates linearly between the `cells` that `read` gives, stretched over `image`.

    Logits are interpolated as they are, and other scores as probabilities.
    """

    read: Callable[[Window], Scores]
    coding: Coding
    cells: Shape
    image: Image

    def __post_init__(self) -> None:
        if has_frames(self.image.spacing) and self.cells[0] != self.image.shape[0]:
            raise InputError(
                f"the scores have {self.cells[0]} frames, but the image has {self.image.shape[0]}"
            )
        (rows, columns), (height, width) = ((1, *at)[-2:] for at in (self.cells, self.image.shape))
        # Networks that resize their input to a square give a square for any image.
        if rows != columns and abs(rows * width - columns * height) > 1.5 * max(height, width):
            warn(
                f"the scores of {self.cells} have other proportions than the image of "
                f"{self.image.shape}, and are stretched over it: crop off any padding first"
            )

    def __call__(self, window: Window) -> Scores:
        shape, is_logits = self.image.shape, self.coding.kind == "logits"
        near = _cells_around(window, shape, self.cells)
        small, mask = self.read(near), self.image.crop(window).mask
        values = -small.costs if is_logits else _chances(small.costs)
        place = whole(shape), window, (near, self.cells)
        if small.mask is None:
            values = interpolated(values, *place)
        else:  # a cell with no score has no say beside it, and is itself the first class
            weights, has_score = small.mask[..., None].astype("f4"), enlarged(small.mask, *place)
            values = interpolated(values * weights, *place) * has_score[..., None]
            values /= np.maximum(interpolated(weights, *place), _LEAST_WEIGHT)
            mask = has_score if mask is None else mask & has_score
        coding = replace(self.coding, kind="logits" if is_logits else "probabilities")
        return coding.read(values, mask, self.image.spacing)


def side_of(cells: Shape, shape: Shape) -> float:
    """Return how many pixels a cell spans at most, or 0 if the scores need no enlarging."""
    return 0 if cells == shape else max(np.divide(shape, cells).tolist())


def enlarged_part(
    read: Callable[[Window], np.ndarray], cells: Shape, shape: Shape, window: Window
) -> np.ndarray:
    """Return for a window of the image what `read` gives for the cell of each pixel."""
    near = _cells_around(window, shape, cells)
    return enlarged(read(near), whole(shape), window, (near, cells))


def _cells_around(window: Window, shape: Shape, cells: Shape) -> Window:
    """Return the cells that a window of the image interpolates between."""
    touched = (
        slice(side.start * count // length, math.ceil(side.stop * count / length))
        for side, length, count in zip(window, shape, cells, strict=True)
    )
    return grown(tuple(touched), 1, cells)


def _chances(costs: np.ndarray) -> np.ndarray:
    odds = np.exp(-costs)
    return odds / odds.sum(axis=-1, keepdims=True)
