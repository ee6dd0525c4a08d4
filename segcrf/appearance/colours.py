"""Pixel values of any dtype, range and band count, as a few comparable float32 planes."""

from dataclasses import dataclass

import numpy as np

# Lightness, red-green and yellow-blue. Chroma counts for more than in RGB, as it does in Lab:
# shading and texture change lightness, while a change of hue usually means another object.
_OPPONENT = np.array([[0.3, 0.59, 0.11], [1.0, -1.0, 0.0], [0.45, 0.45, -0.9]])
# A Gaussian costs the square of this per pixel, and further principal components are mostly noise.
_MOST_PLANES = 8
# In units of the sampled range: far enough to be an outlier, near enough to square in float32.
_FARTHEST = 1e4


@dataclass(frozen=True, eq=False)
class ColourSpace:
    """The affine map ``colour = axes @ ((pixel - origin) / span)``."""

    origin: np.ndarray
    span: np.ndarray
    axes: np.ndarray

    def colours(self, pixels: np.ndarray) -> np.ndarray:
        """Map pixels of shape ``(*grid, channels)`` to float32 of shape ``(planes, *grid)``."""
        planes = np.zeros((len(self.axes), *pixels.shape[:-1]), np.float32)
        for channel, shares in enumerate(self.axes.T.astype(np.float32)):
            values = np.subtract(pixels[..., channel], self.origin[channel], dtype=np.float64)
            values /= self.span[channel]
            unit = np.clip(values, -_FARTHEST, _FARTHEST, out=values).astype(np.float32)
            for plane, share in zip(planes, shares, strict=True):
                plane += share * unit
        return planes


def fit_colour_space(pixels: np.ndarray) -> ColourSpace:
    """Return a space in which `pixels`, of shape ``(n, channels)``, span about 1.

    Three channels are taken for RGB and share one range. Other bands may be in unlike units, so
    each has its own.
    """
    values = pixels.astype(np.float64)
    channels = values.shape[1]
    ranges = [_usual_range(values)] * 3 if channels == 3 else list(map(_usual_range, values.T))
    origin, span = np.array(ranges).T
    if channels == 3:
        return ColourSpace(origin, span, _OPPONENT)
    axes = np.eye(channels)
    if channels > _MOST_PLANES:
        unit = np.clip((values - origin) / span, -1, 2)
        axes = np.linalg.eigh(np.cov(unit.T, bias=True))[1].T[::-1][:_MOST_PLANES]
        axes = axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
    return ColourSpace(origin, span, axes / np.sqrt(channels))


def _usual_range(values: np.ndarray) -> tuple[float, float]:
    """Return the start and length of the values' range, leaving out hot and dead pixels."""
    least, low, high, most = np.quantile(values, [0, 0.002, 0.998, 1], method="nearest")
    return (low, high - low) if high > low else (least, most - least or 1.0)
