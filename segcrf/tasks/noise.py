"""Measuring the noise of a grey image from the image alone.

Each function takes a list of sample arrays with one channel, in which NaN marks a pixel not to use.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segcrf.energy.neighbours import edge_ends, offsets

_LARGEST_PATCH = 64  # pixels
_MOST_PATCHES = 10_000
_LEAST_PATCHES = 32
_FLAT_SHARE = 0.1  # of the patches; most pictures have this much without texture
_CLIP_FREE = 2.2  # sigmas from a limit, where clipping takes 1% of the noise
_LEAST_CLIP_FREE = 0.2  # of the patches are kept however strong the noise
_LEAST_IMPULSES = 4  # every image has a lowest and a highest pixel
_LEAST_AMOUNT, _MOST_AMOUNT = 2e-4, 0.98
_TAIL = 1 / 6  # of the range of values


def gaussian_sigma(samples: Sequence[np.ndarray], headroom: Sequence[np.ndarray]) -> float:
    """Return the standard deviation of the white noise in the samples.

    It is read from the high frequencies of the patches that have least in their low frequencies
    (Ponomarenko, Lukin and others 2007). Noise is independent between the two, so the choice leaves
    out texture without favouring weak noise. `headroom` is how far the picture is, at each pixel,
    from the values at which it is clipped: patches close to them have lost some of their noise.
    """
    for window in _windows(samples[0].shape):
        patches = _patches(samples, window)
        whole = ~np.isnan(patches).any(axis=1)
        if np.count_nonzero(whole) >= _LEAST_PATCHES:
            break
    else:
        return 0.0
    used = np.ptp(patches, axis=1) > 0  # neither NaN nor padding
    if np.count_nonzero(used) < _LEAST_PATCHES:
        return 0.0
    low, high = _band_powers(patches[used], window)
    room = _patches(headroom, window)[used].mean(axis=1)
    enough = min(_CLIP_FREE * math.sqrt(np.median(high)), np.quantile(room, 1 - _LEAST_CLIP_FREE))
    low, high = low[room >= enough], high[room >= enough]
    flattest = np.argsort(low, kind="stable")[: max(_LEAST_PATCHES, int(_FLAT_SHARE * len(low)))]
    return math.sqrt(high[flattest].mean())


def impulse_amount(samples: Sequence[np.ndarray]) -> float:
    """Return the share of the pixels that noise set to 0 or 1, the extremes of the samples.

    It is counted where the neighbours are far from that extreme, and none is at it. Clipped
    Gaussian noise gets there too, but leaves as many pixels just short of it; impulses leave none.
    """
    chances = hits = near_misses = 0
    for values in samples:
        total, count = np.zeros_like(values), np.zeros_like(values)
        beside = np.zeros((2, *values.shape), bool)
        ordinary = (values > 0) & (values < 1)
        plain = np.where(ordinary, values, 0)
        for offset in offsets(values.ndim, min(values.ndim, 2)):
            for here, there in (edge_ends(offset), edge_ends(offset)[::-1]):
                total[here] += plain[there]
                count[here] += ordinary[there]
                for extreme in (0, 1):
                    beside[extreme][here] |= values[there] == extreme
        for extreme, far in enumerate((2 * total > count, 2 * total < count)):
            distance = np.abs(values[far & ~beside[extreme]] - extreme)
            chances += np.count_nonzero(~np.isnan(distance))
            hits += np.count_nonzero(distance == 0)
            near_misses += np.count_nonzero((distance > 0) & (distance < _TAIL))
    if hits < max(_LEAST_IMPULSES, 2 * near_misses, _LEAST_AMOUNT * chances):
        return 0.0
    return float(min(2 * hits / chances, _MOST_AMOUNT))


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
    from scipy.special import ndtr

    # Beyond 4 sigma from a limit there is no bias. E[max(z + noise, 0)] = z·Φ(z) + φ(z).
    z = np.linspace(0, 4, 65)
    shown = z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    above, below = (means - limits[0]) / sigma, (limits[1] - means) / sigma
    return sigma * (np.interp(above, shown, z - shown) - np.interp(below, shown, z - shown))


def _windows(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """List the shapes of patches to try, the largest first."""
    cubes = {tuple(min(side, size) for size in shape) for side in range(2, 9)}
    return sorted((cube for cube in cubes if 2 < math.prod(cube) <= _LARGEST_PATCH), reverse=True)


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


def _band_powers(patches: np.ndarray, window: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's mean power in its lower frequencies but the constant, and its higher."""
    from scipy.fft import dctn

    axes = range(1, len(window) + 1)
    powers = dctn(patches.reshape(-1, *window), axes=axes, norm="ortho").reshape(patches.shape) ** 2
    order = np.argsort(np.indices(window).sum(axis=0).ravel(), kind="stable")
    low, high = np.array_split(order[1:], 2)
    return powers[:, low].mean(axis=1), powers[:, high].mean(axis=1)
