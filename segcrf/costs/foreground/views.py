"""Parts of an image that are small enough to study: all of it thinned, and a close-up."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Window, side_for, thinned, whole
from segcrf.costs.appearance.colors import ColorSpace, even_space
from segcrf.costs.foreground.filters import gradient, length
from segcrf.imaging.blur import blurred
from segcrf.imaging.noise import noise_of
from segcrf.imaging.resample import reduced_shape, shrunk_scene

_OVERVIEW_PIXELS, _CLOSE_UP_PIXELS = 1 << 18, 400_000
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


def overview_window(image: Image) -> Window:
    cells = reduced_shape(image.shape, image.spacing, _OVERVIEW_PIXELS)
    steps = [math.ceil(side / count) for side, count in zip(image.shape, cells, strict=True)]
    return thinned(whole(image.shape), steps)


def busiest_window(image: Image, overview: View) -> Window:
    """Return the close-up, at full resolution, that holds the most edges."""
    sides = np.minimum(side_for(image.shape, _CLOSE_UP_PIXELS), image.shape)
    steps = overview.spacing / image.spacing
    plane = blurred(overview.lightness, overview.spacing.min(), overview.spacing)
    slopes = length(gradient(plane, overview.spacing)) * overview.valid
    edges = np.maximum(slopes - 3 * np.median(slopes[overview.valid]), 0) ** 2
    busy = ndimage.uniform_filter(edges, np.ceil(sides / steps).astype(int), mode="constant")
    centre = np.unravel_index(busy.argmax(), busy.shape) * steps
    starts = np.clip(centre - sides // 2, 0, image.shape - sides).astype(int)
    return tuple(slice(int(at), int(at + side)) for at, side in zip(starts, sides, strict=True))


def contrast_space(space: ColorSpace, scene: Scene) -> ColorSpace:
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
