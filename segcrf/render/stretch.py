"""Making pixels of any depth and any number of bands visible."""

import math
from dataclasses import dataclass

import numpy as np

# Clipping the tails keeps a few hot pixels from leaving the rest black.
_PERCENTILES = (0.5, 99.5)
_SAMPLED_PIXELS = 1 << 18
# An 8-bit image that stays under this level, such as a mask of 0 and 1, would look black.
_DARKEST_VISIBLE = 32
_STRIP_PIXELS = 1 << 18


@dataclass(frozen=True, eq=False)
class Stretch:
    """Which bands show as red, green and blue, and the values that become black and white."""

    bands: list[int]
    low: np.ndarray
    high: np.ndarray

    def rgb(self, pixels: np.ndarray) -> np.ndarray:
        """Return the picture of `pixels`, shape (rows, columns, channels). May be `pixels`."""
        unscaled = pixels.dtype == np.uint8 and not self.low.any() and (self.high == 255).all()
        if unscaled and pixels.shape[-1] == 3:
            return np.ascontiguousarray(pixels)
        picture = np.empty((*pixels.shape[:2], 3), np.uint8)
        for rows in strips(pixels.shape):
            values = pixels[rows][..., self.bands]
            picture[rows] = values if unscaled else self._levels(values)
        return picture

    def _levels(self, values: np.ndarray) -> np.ndarray:
        # Halving keeps the difference of two extreme floats finite.
        above = np.clip(values, self.low, self.high) / 2 - self.low / 2
        span = self.high / 2 - self.low / 2
        shares = np.divide(above, span, out=np.full_like(above, 0.5), where=span > 0)
        return np.nan_to_num(shares, copy=False) * 255 + 0.5


def fitted_stretch(pixels: np.ndarray, mask: np.ndarray | None) -> Stretch:
    """Choose how to show `pixels`, shape (*grid, channels), from those where `mask` is True."""
    channels = pixels.shape[-1]
    bands = _shown_bands(channels)
    is_scan = pixels.ndim > 3 and channels == 1  # whose 8 bits were never meant for a screen
    if (
        pixels.dtype == np.uint8
        and channels <= 4
        and not is_scan
        and pixels.max() >= _DARKEST_VISIBLE
    ):
        return Stretch(bands, np.zeros(1), np.full(1, 255.0))
    values = _sample(pixels, mask)[:, bands].astype(np.float64)
    # Red, green and blue share one scale, which keeps hues. Other bands have units of their own.
    groups = [values] if channels in (3, 4) else list(values.T)
    low, high = np.array([_limits(group) for group in groups]).T
    return Stretch(bands, low, high)


def strips(shape: tuple[int, ...]) -> list[slice]:
    """Split a picture's rows into parts whose temporary arrays stay small."""
    step = max(1, _STRIP_PIXELS // shape[1])
    return [slice(top, top + step) for top in range(0, shape[0], step)]


def _shown_bands(channels: int) -> list[int]:
    if channels > 4:
        return [channels - 1, channels // 2, 0]  # sensors list their bands from blue to infrared
    # Two bands show as magenta and green, which colour-blind readers can tell apart.
    return {1: [0], 2: [0, 1, 0]}.get(channels, [0, 1, 2])


def _sample(pixels: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    grid = pixels.shape[:-1]
    step = math.ceil((math.prod(grid) / _SAMPLED_PIXELS) ** (1 / len(grid)))
    lattice = (slice(None, None, step),) * len(grid)
    if mask is None:
        return pixels[lattice].reshape(-1, pixels.shape[-1])
    return pixels[lattice][mask[lattice]] if mask[lattice].any() else pixels[mask]


def _limits(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    if finite.size == 0:
        return 0.0, 0.0
    low, high = np.percentile(finite, _PERCENTILES, method="nearest")
    # Sparse marks, such as a few words on a page, lie wholly in the tails.
    return (low, high) if low < high else (finite.min(), finite.max())
