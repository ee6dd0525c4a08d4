"""Pixel values of any dtype, range and band count, as a few comparable float32 planes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from segcrf.base.jit import kernel

# Lightness, red-green and yellow-blue. Chroma counts for more than in RGB, as it does in Lab:
# shading and texture change lightness, while a change of hue usually means another object.
_OPPONENT = np.array([[0.3, 0.59, 0.11], [1.0, -1.0, 0.0], [0.45, 0.45, -0.9]])
# A Gaussian costs the square of this per pixel, and further principal components are mostly noise.
_MOST_PLANES = 8
# In units of the sampled range: far enough to be an outlier, near enough to square in float32.
_FARTHEST = 1e4
# Keeps the root's slope finite at black, where it would otherwise magnify noise without limit.
_TOE = 0.02


@dataclass(frozen=True, eq=False)
class ColorSpace:
    """The affine map ``colour = axes @ ((pixel - origin) / span)``."""

    origin: np.ndarray
    span: np.ndarray
    axes: np.ndarray

    def colors(self, pixels: np.ndarray) -> np.ndarray:
        """Map pixels of shape ``(*grid, channels)`` to float32 of shape ``(planes, *grid)``."""
        planes = np.zeros((len(self.axes), *pixels.shape[:-1]), np.float32)
        if pixels.dtype == np.uint8 and self.axes.shape == (3, 3):
            _look_up(_table(self), pixels.flatten(), planes.reshape(3, -1))
            return planes
        for channel, shares in enumerate(self.axes.T.astype(np.float32)):
            if pixels.dtype == np.uint8:  # a look-up is several times as fast
                unit = self._unit(np.arange(256), channel).take(pixels[..., channel])
            else:
                unit = self._unit(pixels[..., channel], channel)
            for plane in np.flatnonzero(shares):
                planes[plane] += shares[plane] * unit
        return planes

    def _unit(self, samples: np.ndarray, channel: int) -> np.ndarray:
        values = np.subtract(samples, self.origin[channel], dtype=np.float64)
        values /= self.span[channel]
        return self._curve(np.clip(values, -_FARTHEST, _FARTHEST, out=values).astype(np.float32))

    def _curve(self, unit: np.ndarray) -> np.ndarray:
        return unit


class PhotoSpace(ColorSpace):
    """Takes the root of each channel first, so that shadows keep their hues apart."""

    def _curve(self, unit: np.ndarray) -> np.ndarray:
        root = np.sqrt(np.abs(unit) + np.float32(_TOE)) - np.float32(_TOE**0.5)
        return np.copysign(root, unit, out=root)


def photo_space(space: ColorSpace) -> ColorSpace:
    """Return the variant of `space` that best tells objects apart in RGB photos."""
    if len(space.origin) != 3:
        return space
    return PhotoSpace(space.origin, space.span, space.axes * [[1.15], [2.3], [2.3]])


def even_space(space: ColorSpace) -> ColorSpace:
    """Return the variant of `space` that favours no direction, so that white noise stays white."""
    if len(space.origin) != 3:
        return space
    return ColorSpace(space.origin, space.span, np.eye(3) / np.sqrt(3))


def fit_color_space(pixels: np.ndarray) -> ColorSpace:
    """Return a space in which `pixels`, of shape ``(n, channels)``, span about 1.

    Three channels are taken for RGB and share one range. Other bands may be in unlike units, so
    each has its own.
    """
    values = pixels.astype(np.float64)
    channels = values.shape[1]
    ranges = [_usual_range(values)] * 3 if channels == 3 else list(map(_usual_range, values.T))
    origin, span = np.array(ranges).T
    if channels == 3:
        return ColorSpace(origin, span, _OPPONENT)
    axes = np.eye(channels)
    if channels > _MOST_PLANES:
        unit = np.clip((values - origin) / span, -1, 2)
        axes = np.linalg.eigh(np.cov(unit.T, bias=True))[1].T[::-1][:_MOST_PLANES]
        axes = axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
    return ColorSpace(origin, span, axes / np.sqrt(channels))


def _usual_range(values: np.ndarray) -> tuple[float, float]:
    """Return the start and length of the values' range, leaving out hot and dead pixels."""
    least, low, high, most = np.quantile(values, [0, 0.002, 0.998, 1], method="nearest")
    return (low, high - low) if high > low else (least, most - least or 1.0)


@lru_cache(4)
def _table(space: ColorSpace) -> np.ndarray:
    """Return what each of 3 channels adds to each plane at each level of 8 bits."""
    units = np.array([space._unit(np.arange(256), channel) for channel in range(3)])
    return np.ascontiguousarray(space.axes.astype(np.float32)[..., np.newaxis] * units)


@kernel
def _look_up(table: np.ndarray, pixels: np.ndarray, planes: np.ndarray) -> None:
    for p in range(planes.shape[1]):
        red, green, blue = pixels[3 * p], pixels[3 * p + 1], pixels[3 * p + 2]
        for i in range(3):
            planes[i, p] = table[i, 0, red] + table[i, 1, green] + table[i, 2, blue]
