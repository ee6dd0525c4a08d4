"""Contrast weights whose scale is learnt once, so that any window of an image gets the same."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from segcrf.base.checks import has_frames
from segcrf.base.memo import remembered
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Window, extent, whole
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.energy.contrast import squared_steps, weights_of_steps
from segcrf.energy.neighbours import edge_length, joining, offsets
from segcrf.imaging.resample import reduced_shape, scattered

# The mean over the edges of this many pixels is within a few percent of that over all.
_SAMPLE_SIZE = 5_000


def connectivity_of(ndim: int) -> int:
    """Return 2 for pictures, where diagonals round the outlines, else 1 to save memory."""
    return 2 if ndim == 2 else 1


@cache
def offsets_of(ndim: int) -> tuple[tuple[int, ...], ...]:
    return offsets(ndim, connectivity_of(ndim))


def heaviest_edge(spacing: Sequence[float]) -> float:
    """Return 1, or more in frames: their four edges a pixel must weigh as a picture's eight."""
    return 1 + math.sqrt(0.5) if has_frames(spacing) else 1.0


def color_steps(colors: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Return `squared_steps` of colours of shape ``(planes, *grid)``."""
    return squared_steps(colors, connectivity_of(colors.ndim - 1), mask)


@dataclass(frozen=True, eq=False)
class Contrast:
    """An edge weighs ``(floor + (1 - floor) · exp(-|Δ colour|² / 2 mean_step)) / length``.

    One that touches a masked pixel weighs nothing.
    """

    halo: ClassVar[int] = 0

    space: ColorSpace
    mean_step: float
    floor: float

    def weights(self, scene: Scene) -> np.ndarray:
        squares = color_steps(self.space.colors(scene.pixels), scene.mask)
        connectivity = connectivity_of(len(scene.shape))
        sizes = [size / heaviest_edge(scene.spacing) for size in scene.spacing]
        return weights_of_steps(squares, self.mean_step, connectivity, sizes, self.floor)


class Uniform:
    """An edge weighs ``1 / length``, at masked pixels too."""

    halo = 0

    def weights(self, scene: Scene) -> np.ndarray:
        lengths = [edge_length(offset, scene.spacing) for offset in offsets_of(len(scene.shape))]
        return np.stack([np.full(scene.shape, 1 / length, np.float32) for length in lengths])


@remembered
def fit_contrast(
    space: ColorSpace, image: Image, floor: float, window: Window | None = None
) -> Contrast:
    """Estimate the mean step from edges spread over the image, or over a window of it."""
    window = window or whole(image.shape)
    shape, ndim = extent(window), len(window)
    cells = reduced_shape(shape, (1.0,) * ndim, _SAMPLE_SIZE)
    here = np.reshape(scattered(shape, cells, seed=0), (ndim, 1, -1))
    ends = (
        here + np.array([(0,) * ndim, *joining(offsets_of(ndim), image.spacing)]).T[..., np.newaxis]
    )
    inside = ends.clip(0, np.reshape(shape, (ndim, 1, 1)) - 1)
    pixels, mask = image.at([at + side.start for at, side in zip(inside, window, strict=True)])
    exists = (inside == ends).all(axis=0) & (True if mask is None else mask & mask[0])
    colors = space.colors(pixels)
    squares = np.square(colors[:, 1:] - colors[:, :1]).sum(axis=0)[exists[1:]]
    return Contrast(space, float(squares.sum(dtype=np.float64)) / max(len(squares), 1), floor)
