"""What recorded a grey or colour image: its range of values, its clipping, and its impulses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.scene import Scene
from segcrf.tasks.denoising.contexts import UNKNOWN, LabelContexts, learn_contexts
from segcrf.tasks.denoising.filters import blur
from segcrf.tasks.denoising.labels import known_pixels
from segcrf.tasks.denoising.noise import impulse_amount

_PEPPER, _ORDINARY, _SALT = range(3)
# An image is clipped at its lowest or highest value if so many of its pixels pile up there.
_LEAST_PILE, _LEAST_PILE_SHARE = 4, 5e-4
# An impulse left in harms more than a true pixel filled in, so the context counts this many times.
_DOUBT = 4.0
_HEADROOM_WIDTH = 2.0  # pixels: a blur that leaves a seventh of the noise
_FARTHEST = 512.0  # ranges from the samples' values; the levels of a tile must fit in 32 bits


@dataclass(frozen=True, eq=False)
class Sensor:
    """Turns pixels into floats that span 1, with NaN where a value can't be used, and back.

    Attributes
    ----------
    lowest, highest : float
        The extremes of all channels, in the image's units.
    origin : ndarray, shape (channels,)
        The median pixel, which reads as 0.
    clipped : ndarray of bool, shape (2,)
        Whether the image is clipped at `lowest`, and at `highest`.
    impulses : LabelContexts or None
        Tells salt and pepper from the parts of the picture that are truly white or black.
    """

    lowest: float
    highest: float
    origin: np.ndarray
    clipped: np.ndarray
    impulses: LabelContexts | None = None

    @property
    def span(self) -> float:
        return self.highest - self.lowest or 1.0

    @property
    def amount(self) -> float:
        """The share of the pixels that are salt or pepper."""
        return 0.0 if self.impulses is None else float(self.impulses.rates.sum())

    @property
    def limits(self) -> np.ndarray:
        """The lowest and highest reading of each channel; infinite where there is no clipping."""
        ends = np.where(self.clipped, [self.lowest, self.highest], [-np.inf, np.inf])
        return (ends[:, np.newaxis] - self.origin) / self.span

    def read(self, scene: Scene) -> np.ndarray:
        values = np.subtract(scene.pixels, self.origin, dtype=np.float64, order="C")
        values = np.clip(values / self.span, -_FARTHEST, _FARTHEST)
        if scene.mask is not None:
            values[~scene.mask] = np.nan
        if self.impulses is not None:
            for index, seen in enumerate(self._extremes(scene)):
                likeliest = self.impulses.costs(seen, scene.spacing, _DOUBT).argmin(axis=-1)
                values[(seen != _ORDINARY) & (seen != likeliest), index] = np.nan
        return values

    def write(self, values: np.ndarray, noisy: np.ndarray) -> np.ndarray:
        """Turn the restored reading of the `noisy` pixels into pixels of their dtype."""
        pixels, dtype = values * self.span + self.origin, noisy.dtype
        # A tile may hold values beyond those of the samples, and must keep them.
        if self.clipped[0]:
            pixels = np.maximum(pixels, np.minimum(noisy, self.lowest))
        if self.clipped[1]:
            pixels = np.minimum(pixels, np.maximum(noisy, self.highest))
        if dtype.kind == "f":
            return np.clip(pixels, np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
        # The greatest 64-bit integer rounds up to a float that is out of range.
        greatest = np.nextafter(np.iinfo(dtype).max + 1.0, 0)
        return np.clip(np.rint(pixels), np.iinfo(dtype).min, greatest).astype(dtype)

    def headroom(self, values: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
        """Return how far from clipping the picture behind a reading is, up to 1, at each pixel."""
        room = np.ones(values.shape[:-1])
        for channel, low, high in zip(np.moveaxis(values, -1, 0), *self.limits, strict=True):
            mean = blur(np.nan_to_num(channel), _HEADROOM_WIDTH, spacing)
            room = np.minimum(room, np.minimum(mean - low, high - mean))
        return room

    def _extremes(self, scene: Scene) -> list[np.ndarray]:
        """Label each channel's pixels as pepper, ordinary, salt or unknown."""
        labels = np.full(scene.pixels.shape, _ORDINARY, np.uint8)
        labels[scene.pixels == self.lowest] = _PEPPER
        labels[scene.pixels == self.highest] = _SALT
        if scene.mask is not None:
            labels[~scene.mask] = UNKNOWN
        return list(np.moveaxis(labels, -1, 0))


def learn_sensor(samples: Sequence[Scene], amount: float | None) -> Sensor:
    """Learn the range and the clipping, and the `amount` of impulses unless it is given."""
    pixels = np.concatenate([known_pixels(scene) for scene in samples])
    ends = pixels.min(), pixels.max()
    piles = np.array([np.count_nonzero(pixels == end) for end in ends])
    origin = np.quantile(pixels.astype(np.float64), 0.5, axis=0, method="lower")
    clipped = piles >= max(_LEAST_PILE, _LEAST_PILE_SHARE * pixels.size)
    sensor = Sensor(float(ends[0]), float(ends[1]), origin, clipped)
    if amount is None:
        amount = impulse_amount([part for scene in samples for part in _unit_range(scene, sensor)])
    if not amount:
        return sensor
    extremes = [labels for scene in samples for labels in sensor._extremes(scene)]
    rates = np.array([amount / 2, 0, amount / 2])
    return replace(sensor, impulses=learn_contexts(extremes, samples[0].spacing, rates))


def _unit_range(scene: Scene, sensor: Sensor) -> np.ndarray:
    """Return the channels, on the first axis, scaled to run from exactly 0 to exactly 1."""
    values = (scene.pixels.astype(np.float64) - sensor.lowest) / sensor.span
    if scene.mask is not None:
        values[~scene.mask] = np.nan
    return np.moveaxis(values, -1, 0)
