"""Measuring the noise of a grey image from the image alone.

Each function takes a list of sample arrays with one channel, in which NaN marks a pixel not to use.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.imaging.blur import filled
from segcrf.tasks.denoising.contexts import pooled_rates

FINEST_STEP = 2.0**-20  # of the range of values
_WIDEST_PATCH = 8  # pixels; in a volume, a patch has as many as this square
_MOST_PATCHES = 10_000
_LEAST_PATCHES = 32
_KNOWN_ENOUGH = 0.9  # of the known pixels of a typical patch
# A drawing is exactly level right up to its strokes. Noise leaves no 2×2 block level, or one in ten
# where it is clipped.
_DRAWN = 0.2
_SLOPES = 0.3  # of the lower frequencies hold what a smooth slope has
_FLAT_SHARE = 0.1  # of the patches; most pictures have this much without texture
_CLIP_FREE = 2.2  # sigmas from a limit, where clipping takes 1% of the noise
_LEAST_CLIP_FREE = 0.2  # of the patches are kept however strong the noise
_LEFT_BY_CLIPPING = 0.5  # of sigma, in the flattest patches of a picture that sits on a limit
_LEAST_IMPULSES = 4  # every image has a lowest and a highest pixel
_LEAST_AMOUNT, _MOST_AMOUNT = 2e-4, 0.98
_TAIL = 1 / 6  # of the range of values


def patch_powers(
    samples: Sequence[np.ndarray],
    beside: Sequence[np.ndarray],
    spacing: Sequence[float],
    of_photons: bool = False,
) -> np.ndarray:
    """Return rows of the patches' power in low and in high frequencies, and their mean `beside`.

    Noise is read from the high frequencies of the patches that have least in the low (after
    Ponomarenko and others). It is independent between the two, so the choice leaves out texture
    without favouring weak noise. A drawing has none to read. But few photons leave level areas
    too, and many lie on slopes: the powers `of_photons` allow for both.
    """
    window = _window(max((values.shape for values in samples), key=math.prod))
    if window is None:
        return np.empty((3, 0))
    patches = _patches([filled(values, spacing)[0] for values in samples], window)
    known = _patches([~np.isnan(values) for values in samples], window).mean(axis=1)
    used = (known > 0) & (np.ptp(patches, axis=1) > 0)  # a constant patch is padding
    if not used.any() or (not of_photons and _is_drawn(patches[used], window)):
        return np.empty((3, 0))
    used &= known >= _KNOWN_ENOUGH * np.median(known[used])
    powers = _band_powers(patches[used], window, _SLOPES if of_photons else 0)
    low, high = powers / known[used]  # a filled pixel adds no noise
    return np.array([low, high, _patches(beside, window)[used].mean(axis=1)])


def gaussian_sigma(low: np.ndarray, high: np.ndarray, room: np.ndarray) -> float:
    """Return the standard deviation of white noise, from `patch_powers`.

    `room` is how far a patch is from the values at which the picture is clipped: close to them, it
    has lost some of its noise.
    """
    if not len(low):
        return 0.0
    enough = min(_CLIP_FREE * math.sqrt(np.median(high)), np.quantile(room, 1 - _LEAST_CLIP_FREE))
    clear = room >= enough
    # On a page, all that is clear of clipping is ink. The clipped paper then sets a ceiling.
    return min(_flat_noise(low[clear], high[clear]), _flat_noise(low, high) / _LEFT_BY_CLIPPING)


def impulse_rates(samples: Sequence[np.ndarray]) -> np.ndarray:
    """Return the shares of the pixels that noise set to 0 and to 1, the extremes of the samples.

    Each is counted where all neighbours are in the other half of the range. Clipped Gaussian noise
    gets there too, but leaves as many pixels just short of the extreme; impulses leave none.
    """
    from scipy.ndimage import binary_dilation, generate_binary_structure

    counts = np.zeros((2, 3), np.int64)
    for values in samples:
        ring = generate_binary_structure(values.ndim, 2)
        ring[(1,) * values.ndim] = False
        for side, distance in enumerate((values, 1 - values)):
            alone = distance[~binary_dilation(distance < 0.5, ring)]
            kinds = ~np.isnan(alone), alone == 0, (alone > 0) & (alone < _TAIL)
            counts[side] += np.count_nonzero(kinds, axis=1)
    chances, hits, near_misses = counts.sum(axis=0).tolist()
    if hits < max(_LEAST_IMPULSES, 2 * near_misses, _LEAST_AMOUNT * chances):
        return np.zeros(2)
    return np.minimum(pooled_rates(counts[:, 1], counts[:, 0]), _MOST_AMOUNT / 2)


def typical_step(samples: Sequence[np.ndarray]) -> float:
    """Return the mean distance between the values of neighbours, or 0 if there are none."""
    total = count = 0.0
    for values in samples:
        for here, there in map(edge_ends, offsets(values.ndim)):
            steps = np.abs(values[here] - values[there])
            total += float(np.nansum(steps))
            count += int(np.count_nonzero(~np.isnan(steps)))
    return total / max(count, 1)


def clipping_bias(means: np.ndarray, sigma: float, limits: np.ndarray) -> np.ndarray:
    """Return how far the true values lie above the `means` of their noisy copies, once clipped."""
    z, shown, _ = clipped_moments(0)
    above, below = (means - limits[0]) / sigma, (limits[1] - means) / sigma
    return sigma * (np.interp(above, shown, z - shown) - np.interp(below, shown, z - shown))


def clipped_moments(least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return some z from `least` up, with the mean and variance of ``max(z + noise, 0)``."""
    from scipy.special import ndtr

    z = np.linspace(least, 4, 65)  # beyond 4 sigma from a limit, clipping changes nothing
    mean = z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return z, mean, z * mean + ndtr(z) - mean**2


def _window(shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """Return the largest shape of patch of which a grid holds enough, if there is one."""
    for side in range(_WIDEST_PATCH, 1, -1):
        window = tuple(min(side, size) for size in shape)
        count = math.prod(size - width + 1 for size, width in zip(shape, window, strict=True))
        if 2 < math.prod(window) <= _WIDEST_PATCH**2 and count >= _LEAST_PATCHES:
            return window
    return None


def _patches(samples: Sequence[np.ndarray], window: tuple[int, ...]) -> np.ndarray:
    """Return patches from all over the samples, a row for each."""
    rows = [np.empty((0, math.prod(window)))]
    stride = 1 + sum(values.size for values in samples) // _MOST_PATCHES
    for values in samples:
        if all(side <= size for side, size in zip(window, values.shape, strict=True)):
            view = sliding_window_view(values, window)
            corners = view.shape[: values.ndim]
            chosen = np.unravel_index(np.arange(0, math.prod(corners), stride), corners)
            rows.append(view[chosen].reshape(-1, math.prod(window)))
    return np.concatenate(rows)


def _is_drawn(patches: np.ndarray, window: tuple[int, ...]) -> bool:
    """Say whether many of a typical patch's blocks, 2 pixels a side, hold one value."""
    blocks = patches.reshape(-1, *window)
    for axis in np.flatnonzero(np.array(window) > 1) + 1:
        first, second = np.delete(blocks, 0, axis), np.delete(blocks, -1, axis)
        blocks = np.where(first == second, first, np.nan)
    return bool(np.median(np.isfinite(blocks).reshape(len(patches), -1).mean(axis=1)) > _DRAWN)


def _band_powers(patches: np.ndarray, window: tuple[int, ...], left_out: float) -> np.ndarray:
    """Return each patch's mean power in its lower frequencies but the lowest, and in its higher."""
    from scipy.fft import dctn

    axes = range(1, len(window) + 1)
    powers = dctn(patches.reshape(-1, *window), axes=axes, norm="ortho").reshape(patches.shape) ** 2
    order = np.argsort(np.indices(window).sum(axis=0).ravel(), kind="stable")
    low, high = np.array_split(order[1:], 2)
    low = low[int(left_out * len(low)) :]
    return np.array([powers[:, low].mean(axis=1), powers[:, high].mean(axis=1)])


def _flat_noise(low: np.ndarray, high: np.ndarray) -> float:
    flattest = np.argsort(low, kind="stable")[: max(_LEAST_PATCHES, int(_FLAT_SHARE * len(low)))]
    return math.sqrt(high[flattest].mean())
