"""The noise of a grey or colour image: by plane, by frequency and by brightness."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segcrf.imaging.blur import filled
from segcrf.imaging.hot_pixels import picture_range
from segcrf.tasks.denoising import filters
from segcrf.tasks.denoising.noise import FINEST_STEP, gaussian_sigma, patch_powers
from segcrf.tasks.denoising.photons import PhotonNoise, Tones
from segcrf.tasks.denoising.request import DenoiseRequest
from segcrf.tasks.denoising.sensor import Sensor
from segcrf.tasks.denoising.spectrum import band_powers, noise_spectra

_MOST_SIGMA = 100.0  # ranges of values; this much noise already makes the answer flat
# Fewer impulses than this share of the pixels are blemishes: the rest is denoised as without them.
_MANY_IMPULSES = 0.005
# Beside many, Gaussian noise below this share of the range is the picture's own grain, and stays.
# That doesn't hold for a picture that fills under half of the range up to the impulses.
_GRAIN = 0.03
_DETAIL_LAG = 4  # pixels: channels are decorrelated by their steps over this distance
# Orthonormal rows: brightness, red against blue, and green against both. A camera's noise lies
# along these, so they stand in for principal axes whose first has at least this cosine with theirs.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
_LIKE_BRIGHTNESS = 0.95
_DIM = 1.25  # sigmas: a channel whose mean is this near its floor barely rises above it
_CORRELATED = 2.0  # such noise has so many times the power in low frequencies as in high
_LEAST_SIDE, _MOST_SIDE, _MOST_PIXELS = 32, 512, 1 << 20  # of the pictures that give the spectrum


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """All but `sigma` is in the units of a sensor's reading.

    Attributes
    ----------
    basis : ndarray, shape (channels, channels)
        Orthonormal; each column mixes the channels into a plane.
    spectra : ndarray, shape (planes, bands)
        The variance in each band of frequencies, at the picture's mean.
    limits : ndarray, shape (2, channels)
        Where the noise is clipped, if the bias of that is to be undone; else infinite.
    photons : tuple of PhotonNoise
        One for each channel, or none if the noise is the same at all brightnesses.
    usual : ndarray, shape (channels,)
        The picture's mean.
    sigma : float
        The root mean square over pixels and channels, in the image's units.
    may_be_grain : bool
        Whether the noise is faint, and the picture looks clean.
    """

    basis: np.ndarray
    spectra: np.ndarray
    limits: np.ndarray
    photons: tuple[PhotonNoise, ...]
    usual: np.ndarray
    sigma: float = 0.0
    may_be_grain: bool = False

    @property
    def sigmas(self) -> np.ndarray:
        """Each plane's deviation at a pixel."""
        shares = np.where(np.arange(len(filters.BAND_OF_FILTER)) < filters.FINE, 1, 1 / 15) / 64
        return np.sqrt(self.spectra[:, filters.BAND_OF_FILTER] @ shares)

    @property
    def is_correlated(self) -> bool:
        return bool(np.ptp(self.spectra, axis=1).any())

    def variances(self, means: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Return the photons' variance in each plane, on the last axis, from the channels'."""
        each = [line.variances(mean) for line, mean in zip(self.photons, means, strict=True)]
        return np.stack(each, axis=-1) @ self.basis**2 + FINEST_STEP**2

    def levels(self, picture: np.ndarray) -> Iterator[np.ndarray]:
        """Yield for each plane what to multiply its spectrum by, at each patch and filter."""
        levels = np.ones((1, 1, 2, len(self.basis)))
        if self.photons:
            means = [filters.local_means(channel) for channel in np.moveaxis(picture, -1, 0)]
            levels = self.variances(means) / self.variances(self.usual)
        return map(filters.for_each_filter, np.moveaxis(levels.astype(np.float32), -1, 0))


def learn_noise(
    seen: Sequence[np.ndarray], sensor: Sensor, spacing: Sequence[float], request: DenoiseRequest
) -> NoiseModel:
    """Measure what the request leaves open, in a sensor's readings of samples of an image."""
    # An impulse hits one channel, and mixing would spread it to the others.
    has_many_impulses, channels = sensor.amount >= _MANY_IMPULSES, seen[0].shape[-1]
    is_mixed = channels > 1 and not has_many_impulses
    basis = _principal_axes(seen) if is_mixed else np.eye(channels)
    rotated = [values @ basis for values in seen] if is_mixed else seen
    planes = [[values[..., index] for values in rotated] for index in range(channels)]
    room = [sensor.headroom(values, spacing) for values in seen]
    sigmas = np.array([gaussian_sigma(*patch_powers(plane, room, spacing)) for plane in planes])
    keeps_grain = has_many_impulses and max(map(picture_range, planes)) > 0.5
    sigmas *= sigmas > (_GRAIN if keeps_grain else FINEST_STEP)
    pixels = np.concatenate([values.reshape(-1, channels) for values in seen])
    usual = np.nansum(pixels, axis=0) / np.maximum(np.isfinite(pixels).sum(axis=0), 1)
    counted = partial(_photons, seen, sensor, spacing, request, math.sqrt(np.mean(sigmas**2)))
    is_read_by_frequency = not has_many_impulses and request.sigma != 0

    def measured(photons: tuple[PhotonNoise, ...]) -> NoiseModel:
        flat = np.ones(filters.BANDS)
        white = NoiseModel(basis, np.outer(sigmas**2, flat), sensor.limits, photons, usual)
        if photons:
            white = replace(white, spectra=np.outer(white.variances(usual), flat))
        if not (is_read_by_frequency and white.spectra.any()):
            return white
        model = _with_correlation(white, seen, spacing)
        # The photons were measured in high frequencies, which show only a part of correlated noise.
        ratio = np.sum(model.sigmas**2) / np.sum(white.sigmas**2)
        if request.gain is not None or request.read_noise is not None:
            return replace(model, spectra=model.spectra / ratio)
        return replace(model, photons=tuple(line.times(ratio) for line in photons))

    model = measured(counted(is_white=True))
    # A resampled micrograph still counts photons. A colour photo has been through a tone curve.
    may_count = model.is_correlated and not model.photons and channels != 3
    if may_count and (lines := counted(is_white=False)):
        model = measured(lines)
    photons = model.photons
    spectra, total = model.spectra, math.sqrt(np.mean(model.sigmas**2))
    if request.sigma is None:
        sigma = to_3_digits(total * sensor.span)
    else:
        sigma = float(request.sigma)
        spectra = spectra / total**2 if model.is_correlated else np.ones_like(spectra)
        total = sigma and float(np.clip(sigma / sensor.span, FINEST_STEP, _MOST_SIGMA))
        spectra = spectra * total**2
    if sigma:  # even a plane without noise needs a scale
        spectra = np.maximum(spectra, FINEST_STEP**2)
    # Counts aren't clipped, and a channel that barely rises above its floor keeps its mean too.
    limits = sensor.limits
    limits[0, bool(photons) | (usual - limits[0] < _DIM * total)] = -np.inf
    limits[1, :] = np.inf if photons else limits[1]
    return replace(model, spectra=spectra, limits=limits, sigma=sigma)


def to_3_digits(estimate: float) -> float:
    """Three digits are all that an estimate has, and the same on every machine."""
    return float(f"{estimate:.3g}")


def slice_axis(spacing: Sequence[float]) -> int | None:
    """Return the axis along which a volume is cut into pictures: its coarsest."""
    return int(np.argmax(spacing)) if len(spacing) == 3 else None


def as_slices(values: np.ndarray, axis: int | None) -> np.ndarray:
    return values[np.newaxis] if axis is None else np.moveaxis(values, axis, 0)


def _photons(
    seen: Sequence[np.ndarray],
    sensor: Sensor,
    spacing: Sequence[float],
    request: DenoiseRequest,
    sigma: float,
    is_white: bool,
) -> tuple[PhotonNoise, ...]:
    """Fit each channel, and return them all if any counts photons."""
    if not request.counts_photons and (request.noise or request.sigma is not None):
        return ()
    given = [each and each / sensor.span for each in (request.gain, request.read_noise)]
    lines, is_shown = [], request.counts_photons
    for index, (bottom, top) in enumerate(sensor.limits.T):
        channel = [values[..., index] for values in seen]
        complete = [filled(values, spacing)[0] for values in channel]
        tones = Tones.of(patch_powers(channel, complete, spacing, of_photons=True), top)
        lines.append(tones.fitted(-sensor.origin[index] / sensor.span, *given))
        is_shown |= tones.show(lines[-1], sigma, bottom, is_white)
    return tuple(lines) if is_shown else ()


def _with_correlation(
    model: NoiseModel, seen: Sequence[np.ndarray], spacing: Sequence[float]
) -> NoiseModel:
    """Measure the noise by frequency, and keep that for the planes where it is far from white."""
    stacks = [as_slices(values, slice_axis(spacing)) for values in seen if len(spacing) > 1]
    pictures = [
        picture[top : top + _MOST_SIDE, left : left + _MOST_SIDE]
        for stack in stacks
        for picture in stack
        for top in range(0, picture.shape[0] - _LEAST_SIDE + 1, _MOST_SIDE)
        for left in range(0, picture.shape[1] - _LEAST_SIDE + 1, _MOST_SIDE)
    ]
    powers = []
    for picture in pictures[:: 1 + sum(each[..., 0].size for each in pictures) // _MOST_PIXELS]:
        rows, columns = (side - side % 2 for side in picture.shape[:2])
        picture = np.nan_to_num(picture[:rows, :columns])
        planes = np.moveaxis(picture @ model.basis, -1, 0)
        powers.append(list(map(band_powers, planes, model.levels(picture))))
    if not powers:
        return model
    if (spectra := noise_spectra(powers)) is None:
        return replace(model, may_be_grain=bool(model.sigmas.mean() < _GRAIN and not model.photons))
    low, high = spectra[:, 2:5].mean(axis=1), np.maximum(spectra, model.spectra)[:, -1]
    is_correlated = (low > _CORRELATED * high)[:, np.newaxis]
    return replace(model, spectra=np.where(is_correlated, spectra, model.spectra))


def _principal_axes(samples: Sequence[np.ndarray]) -> np.ndarray:
    """Return the principal axes of the colours' detail: most of it then lies along the first."""
    lines = (np.moveaxis(each, axis, 0) for each in samples for axis in range(each.ndim - 1))
    steps = (line[_DETAIL_LAG:] - line[:-_DETAIL_LAG] for line in lines)
    known = (each[~np.isnan(each).any(axis=-1)] for each in steps)
    axes = np.linalg.eigh(sum(each.T @ each for each in known)).eigenvectors[:, ::-1]
    if len(axes) == 3 and abs(axes[:, 0] @ OPPONENT[0]) > _LIKE_BRIGHTNESS:
        return OPPONENT.T
    return axes.round(9)  # the last digits depend on how BLAS splits its sums
