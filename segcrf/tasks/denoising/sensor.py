"""What recorded a grey or colour image: its range of values, its clipping, and its impulses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.patches import EVEN_STRIDES
from segcrf.base.scene import Scene
from segcrf.base.windows import Window
from segcrf.imaging.blur import blurred
from segcrf.imaging.hot_pixels import hot_pixels, picture_range
from segcrf.tasks.denoising.contexts import UNKNOWN, LabelContexts, learn_contexts
from segcrf.tasks.denoising.dots import are_written
from segcrf.tasks.denoising.noise import impulse_rates

_PEPPER, _ORDINARY, _SALT = range(3)
# An image is clipped at its lowest or highest value if so many of its pixels pile up there.
_LEAST_PILE, _LEAST_PILE_SHARE = 4, 5e-4
# An impulse left in harms more than a true pixel filled in, so the context counts this many times.
_CONTEXT_WEIGHT = 4.0
# Noise doesn't lift a pixel so many sigmas above its neighbours, and the finest detail of a photo
# seldom lifts it by this share of the picture's range.
_HOT_SIGMAS, _HOT_SHARE = 5.0, 0.5
_CLEAN = 0.01  # of that range: a picture with less noise counts as clean
_HEADROOM_WIDTH = 2.0  # pixels: a blur that leaves a seventh of the noise
_GROUND = 1 / 3  # of the range: paper, which most pixels show, lies this near one end
_FARTHEST = 512.0  # ranges from the samples' values; the levels of a tile must fit in 32 bits


@dataclass(frozen=True, eq=False)
class Sensor:
    """Turns pixels into floats that span 1, with NaN where a value can't be used, and back.

    Attributes
    ----------
    lowest, highest : float
        The extremes of all channels but for hot and dead pixels, in the image's units.
    origin : ndarray, shape (channels,)
        The median pixel, which reads as 0.
    clipped : ndarray of bool, shape (2,)
        Whether the image is clipped at `lowest`, and at `highest`.
    hot_jump : float
        How far a hot or dead pixel lies from its neighbours at least; inf to keep them all.
    impulses : LabelContexts or None
        Tells salt and pepper from the parts of the picture that are truly white or black.
    """

    lowest: float
    highest: float
    origin: np.ndarray
    clipped: np.ndarray
    hot_jump: float = math.inf
    impulses: LabelContexts | None = None

    @property
    def span(self) -> float:
        return self.highest - self.lowest or 1.0

    @property
    def amount(self) -> float:
        """The share of the pixels that are salt or pepper."""
        return 0.0 if self.impulses is None else float(self.impulses.rates.sum())

    @property
    def ink_side(self) -> int:
        """-1 if the picture may be dark ink on paper, 1 if light, and 0 if it has no ground."""
        ground = (self.origin.mean() - self.lowest) / self.span
        return int(ground < _GROUND) - int(ground > 1 - _GROUND)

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
                likeliest = self.impulses.costs(seen, scene.spacing, _CONTEXT_WEIGHT).argmin(
                    axis=-1
                )
                values[(seen != _ORDINARY) & (seen != likeliest), index] = np.nan
        if self.hot_jump < math.inf:
            for channel in np.moveaxis(values, -1, 0):
                spots = hot_pixels(channel, self.hot_jump / self.span)
                if self.ink_side and channel.ndim == 2 and len(spots[0]):
                    is_blemish = ~are_written(self.ink_side * channel, spots)
                    spots = tuple(along[is_blemish] for along in spots)
                channel[spots] = np.nan
        return values

    def for_noise(self, sigma: float) -> "Sensor":
        """Return a sensor that also finds the fainter hot pixels that stand out from this noise.

        A clean photo or a drawing keeps its dots.
        """
        if sigma < _CLEAN * self.hot_jump:
            return self
        return replace(self, hot_jump=max(_HOT_SIGMAS * sigma, _HOT_SHARE * self.hot_jump))

    def write(self, values: np.ndarray, scene: Scene, dtype: np.dtype) -> np.ndarray:
        """Turn the restored reading of a scene into pixels."""
        pixels, noisy = values * self.span + self.origin, scene.pixels
        # A tile may hold values beyond those of the samples, and must keep them.
        if self.clipped[0]:
            pixels = np.maximum(pixels, np.minimum(noisy, self.lowest))
        if self.clipped[1]:
            pixels = np.minimum(pixels, np.maximum(noisy, self.highest))
        if dtype.kind == "f":
            return np.clip(pixels, np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
        # The greatest 64-bit integer rounds up to a float that is out of range.
        greatest = np.nextafter(np.iinfo(dtype).max + 1.0, 0)
        pixels += _dither(scene.window)[..., np.newaxis]
        return np.clip(np.rint(pixels), np.iinfo(dtype).min, greatest).astype(dtype)

    def headroom(self, values: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
        """Return how far from clipping the picture behind a reading is, up to 1, at each pixel."""
        room = np.ones(values.shape[:-1])
        for channel, low, high in zip(np.moveaxis(values, -1, 0), *self.limits, strict=True):
            mean = blurred(np.nan_to_num(channel), _HEADROOM_WIDTH, spacing)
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
    """Learn the range and the clipping, and the `amount` of impulses unless it is given.

    With an `amount` of 0, no pixel is an impulse, hot or dead.
    """
    pixels = np.concatenate([scene.valid_pixels() for scene in samples])
    origin = np.quantile(pixels.astype(np.float64), 0.5, axis=0, method="lower")
    channels = [channel for scene in samples for channel in _channels(scene)]
    # Until the noise is known, a hot pixel has to jump by more than the picture's whole range.
    hot_jump = math.inf if amount == 0 else picture_range(channels) or math.inf
    ordinary = np.concatenate([_ordinary(channel, hot_jump) for channel in channels])
    lowest, highest = float(ordinary.min()), float(ordinary.max())
    piles = np.array([np.count_nonzero(pixels == end) for end in (lowest, highest)])
    clipped = piles >= max(_LEAST_PILE, _LEAST_PILE_SHARE * pixels.size)
    sensor = Sensor(lowest, highest, origin, clipped, hot_jump)
    if amount is None:
        counted = impulse_rates([(channel - lowest) / sensor.span for channel in channels])
        pepper, salt = np.minimum(counted, piles / pixels.size)  # there may be none of one
    else:
        pepper = salt = amount / 2
    if not pepper + salt:
        return sensor
    extremes = [labels for scene in samples for labels in sensor._extremes(scene)]
    rates = np.array([pepper, 0, salt])
    return replace(sensor, impulses=learn_contexts(extremes, samples[0].spacing, rates))


def _dither(window: Window) -> np.ndarray:
    """Return evenly spread offsets under ±1/2. Rounded without them, a level 2.3 would lose 0.3."""
    places = zip(np.ogrid[window], EVEN_STRIDES[len(window)], strict=True)
    return 0.998 * (np.asarray(sum(place * stride for place, stride in places)) % 1 - 0.5)


def _ordinary(channel: np.ndarray, hot_jump: float) -> np.ndarray:
    is_ordinary = ~np.isnan(channel)
    is_ordinary[hot_pixels(channel, hot_jump)] = False
    return channel[is_ordinary]


def _channels(scene: Scene) -> np.ndarray:
    """Return the channels as floats, on the first axis, with NaN at the masked pixels."""
    values = scene.pixels.astype(np.float64)
    if scene.mask is not None:
        values[~scene.mask] = np.nan
    return np.moveaxis(values, -1, 0)
