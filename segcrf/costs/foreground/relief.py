"""How far each pixel stands out from the ground, and how that compares with the noise."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.windows import Window
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.foreground.ground import height
from segcrf.imaging.blur import blurred
from segcrf.imaging.noise import noise_of
from segcrf.imaging.resample import interpolated

_LEAST_SIGMA, _MOST_SIGMA = 0.7, 6.0
_NOISE_LEFT = 0.1  # of the contrast, after smoothing
_LIGHT = (0.5, 1.5)
_HALF = 0.45  # of the contrast: what is higher is a thing
_BEYOND_NOISE = 5.0  # deviations of the ground


@dataclass(frozen=True, eq=False)
class Relief:
    """Heights over a `ground` ``(*cells, planes)`` that is stretched over the window `covered`.

    The ground is at 0 and a typical thing at 1. `sign` is as in `height`. `light`
    ``(*cells, 1)`` is the contrast at each place as a multiple of `contrast`, if it varies.
    """

    space: ColorSpace
    ground: np.ndarray
    covered: Window
    sign: int
    contrast: float
    light: np.ndarray | None = None

    @property
    def weber_contrast(self) -> float:
        """The things' contrast as a share of the ground's brightness."""
        brightness = np.sqrt(np.square(self.ground - black_of(self.space)).mean())
        return self.contrast / max(float(brightness), 1e-30)

    def heights(self, scene: Scene) -> np.ndarray:
        differences = self.space.colors(scene.pixels)
        differences -= np.moveaxis(interpolated(self.ground, self.covered, scene.window), -1, 0)
        if scene.mask is not None:
            differences *= scene.mask
        heights = height(differences, self.sign) / np.float32(self.contrast)
        if self.light is not None:
            heights /= interpolated(self.light, self.covered, scene.window)[..., 0]
        return heights


def black_of(space: ColorSpace) -> np.ndarray:
    return space.axes @ (-space.origin / space.span)


def lit(relief: Relief, scene: Scene) -> Relief:
    """Allow for stains and shadows, where ink has less room between the paper and black."""
    black = np.quantile(
        relief.sign * relief.space.colors(scene.valid_pixels()[::7]).mean(axis=0), 0.995
    )
    room = black - relief.sign * relief.ground.mean(axis=-1, keepdims=True)
    usual = np.median(interpolated(room, relief.covered, scene.window)[::4, ::4])
    if usual <= 0:
        return relief
    return replace(relief, light=(room / usual).clip(*_LIGHT).astype(np.float32))


class Levels(NamedTuple):
    """Figures of a relief, in its units.

    Attributes
    ----------
    noise : float
        The deviation of one pixel's noise.
    sigma : float
        The smoothing that this noise calls for, in pixels.
    spread : float
        The deviation of the smoothed ground.
    cover : float
        The share of the pixels that are things.
    """

    noise: float
    sigma: float
    spread: float
    cover: float


def calibrated(relief: Relief, scene: Scene) -> tuple[Relief, Levels]:
    """Rescale a roughly scaled relief so that the median of the scene's things is at 1."""
    heights, ndim = relief.heights(scene), sum(size < 2 for size in scene.spacing)
    noise = noise_of(heights, scene.mask)
    # A Gaussian divides white noise by (2 √π sigma) ^ (ndim / 2).
    sigma = (noise / _NOISE_LEFT) ** (2 / ndim) / (2 * math.sqrt(math.pi))
    sigma = min(max(sigma, _LEAST_SIGMA), _MOST_SIGMA)
    values = blurred(heights, sigma, scene.spacing)
    values = np.sort(values if scene.mask is None else values[scene.mask], axis=None)
    # Things raise the ground's upper tail, so its deviation is read from the lower.
    count = max(int(np.searchsorted(values, _HALF)), len(values) // 5)
    spread, typical = float(values[count // 2] - values[int(0.16 * count)]), 1.0
    white = noise / (2 * math.sqrt(math.pi) * sigma) ** (ndim / 2)
    spread = max(spread, white)  # noise that is clipped at black has no lower tail
    noise_left = 1.5 * white  # real noise is a little correlated, and so keeps more
    # Where things are few, the peaks of noise would outnumber them.
    beyond_noise = min(_BEYOND_NOISE * min(spread, noise_left), _HALF * values[-1])
    least = max(min(4 * spread, 0.7), beyond_noise)
    for _ in range(4):
        things = values[np.searchsorted(values, max(_HALF * typical, least)) :]
        if len(things):
            typical = float(things[len(things) // 2])
    levels = Levels(noise / typical, sigma, spread / typical, len(things) / len(values))
    return replace(relief, contrast=relief.contrast * typical), levels
