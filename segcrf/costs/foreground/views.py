"""Parts of an image that are small enough to study: all of it thinned, and a close-up."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import ndimage

from segcrf.base.scene import Scene
from segcrf.base.windows import Shape, Window, thinned, whole
from segcrf.costs.appearance.colors import ColorSpace, even_space, fit_color_space
from segcrf.costs.foreground.filters import gradient, length
from segcrf.imaging.blur import blurred
from segcrf.imaging.noise import noise_of
from segcrf.imaging.resample import reduced_shape, shrunk_scene

_OVERVIEW_PIXELS = 1 << 18
_LIMITS = (-3, 4)  # in ranges of the image, so that a speck of glare outweighs nothing
# A channel that spans fewer deviations of its noise than this counts for less.
_CLEAN_RANGE = 30.0
# Below this share of the main variation, lightness hides what hue shows, as with red on green.
_LIGHTNESS_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class View:
    """Colors ``(planes, *grid)``, the cells that count, and a cell's sides in pixels."""

    planes: np.ndarray
    valid: np.ndarray
    spacing: np.ndarray

    @classmethod
    def of(cls, scene: Scene, space: ColorSpace, spacing: tuple[float, ...]) -> "View":
        """Look at a window of an image that has this `spacing`."""
        planes, steps = space.colors(scene.pixels), [side.step or 1 for side in scene.window]
        valid = np.ones(scene.shape, bool) if scene.mask is None else scene.mask
        if valid.any() and not valid.all():
            planes[:, ~valid] = np.median(planes[:, valid], axis=1, keepdims=True)
        return cls(planes.clip(*_LIMITS), valid, np.multiply(spacing, steps))

    @property
    def lightness(self) -> np.ndarray:
        return self.planes.mean(axis=0)

    @property
    def extent(self) -> np.ndarray:
        return self.spacing * self.valid.shape

    @property
    def usual(self) -> np.ndarray:
        """The median color, shaped to subtract from `planes`."""
        return np.median(self.planes[:, self.valid], axis=1).reshape(-1, *(1,) * self.valid.ndim)

    def shrunk(self, size: int) -> "View":
        """Return the means of about `size` cells."""
        cells = reduced_shape(self.valid.shape, self.spacing.tolist(), size)
        mask = None if self.valid.all() else self.valid
        scene = Scene(np.moveaxis(self.planes * self.valid, 0, -1), mask, (1.0,) * len(cells))
        small = shrunk_scene(scene, cells)
        return View(
            np.moveaxis(small.pixels, -1, 0).astype(np.float32, order="C"),
            np.ones(cells, bool) if small.mask is None else small.mask,
            self.extent / cells,
        )


class Readable(Protocol):
    """What is needed here of an `Image`."""

    @property
    def shape(self) -> Shape: ...

    @property
    def spacing(self) -> tuple[float, ...]: ...

    def crop(self, window: Window) -> Scene: ...


class Views:
    """An image's thinned `scene`, the `space` that shows it best, and its `overview` in that."""

    def __init__(self, image: Readable) -> None:
        self.image, self.scene = image, image.crop(overview_window(image))
        if not self.scene.valid_pixels().size:  # a mask may let through only what was thinned out
            self.scene = replace(self.scene, mask=None)
        sample = self.scene.valid_pixels()
        self.space = _contrast_space(
            fit_color_space(sample[:: len(sample) // 20_000 | 1]), self.scene
        )
        self.overview = View.of(self.scene, self.space, image.spacing)

    def close_up(self, side: int, step: int = 1, slices: int = 1) -> Scene:
        """Return the square that holds the most edges, from a few `slices` of a volume."""
        shape = self.image.shape
        sides, starts = np.minimum(shape[-2:], side), np.zeros(2, int)
        if (sides < shape[-2:]).any():
            steps = (self.overview.spacing / self.image.spacing)[-2:]
            busy = ndimage.uniform_filter(
                self._edges, np.ceil(sides / steps).astype(int), mode="constant"
            )
            centre = np.unravel_index(busy.argmax(), busy.shape) * steps
            starts = np.clip(centre - sides // 2, 0, shape[-2:] - sides).astype(int)
        spans = [slice(int(at), int(at + n), step) for at, n in zip(starts, sides, strict=True)]
        depths = [slice(n // slices // 2, n, math.ceil(n / slices)) for n in shape[:-2]]
        return self.image.crop((*depths, *spans))

    @cached_property
    def _edges(self) -> np.ndarray:
        """The slopes beyond those of noise."""
        view = self.overview
        plane = blurred(view.lightness, view.spacing.min(), view.spacing)
        slopes = length(gradient(plane, view.spacing)) * view.valid
        edges = np.maximum(slopes - 3 * np.median(slopes[view.valid]), 0)
        return edges.reshape(-1, *edges.shape[-2:]).mean(axis=0)


def overview_window(image: Readable) -> Window:
    cells = reduced_shape(image.shape, image.spacing, _OVERVIEW_PIXELS)
    steps = [math.ceil(side / count) for side, count in zip(image.shape, cells, strict=True)]
    return thinned(whole(image.shape), steps)


def _contrast_space(space: ColorSpace, scene: Scene) -> ColorSpace:
    """Return a space whose planes span up to 1, and whose mean shows what varies in the scene."""
    space = even_space(space)
    axes = space.axes / np.linalg.norm(space.axes, axis=1, keepdims=True)
    if len(axes) == 1:
        return replace(space, axes=axes)
    view = View.of(scene, replace(space, axes=axes), scene.spacing)
    noises = np.array([noise_of(plane, scene.mask) for plane in view.planes])
    gains = 1 / np.maximum(_CLEAN_RANGE * noises, 1)
    gains /= gains[noises > 0].max(initial=gains.min())
    small = view.shrunk(4_000)
    if small.valid.sum() > 1:
        covariance = np.cov(small.planes[:, small.valid]) * np.outer(gains, gains)
        variances, directions = np.linalg.eigh(covariance)
        main = directions[:, -1] * np.copysign(1, directions[:, -1].sum())
        if covariance.sum() / len(axes) < _LIGHTNESS_SHARE * variances[-1]:
            gains = np.copysign(gains, main)
    return replace(space, axes=axes * gains[:, np.newaxis])
