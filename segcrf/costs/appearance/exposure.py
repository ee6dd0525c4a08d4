"""Finding the gain and offset that make an image's values comparable with those of a model.

Matching the ranges would turn an empty field's noise into objects. So each candidate is scored by
how likely it makes the image's colours under the model's, of which an image may show only some.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from segcrf.costs.appearance.colors import ColorSpace, fit_color_space
from segcrf.costs.appearance.gaussians import LEAST_SPREAD
from segcrf.costs.appearance.mixtures import Mixtures

_PIXELS = 1000
_DEGREES = 4  # of freedom of Student's t, whose tails forgive colours that the model never saw
# The largest values of 8, 10, 12, 14 and 16 bits, and of floats.
_FULL_SCALES = np.array([255, 1023, 4095, 16383, 65535, 1])
_GAINS = 2 ** np.arange(-1, 2.01, 1 / 16)  # times that which matches the ranges
# In nats for each pixel: how much better than the values as they are a candidate must fit.
_OTHER_DEPTH, _OTHER_GAIN, _OTHER_OFFSET = 0.15, 0.3, 0.45
# And this share of its own misfit: a view of one thing fits badly, and some gain always a bit less.
_DOUBT = 0.3


def adapted_space(colors: Mixtures, sizes: Sequence[float], pixels: np.ndarray) -> ColorSpace:
    """Return the space in which `pixels` ``(n, channels)`` best fit `colors`: often their own.

    The classes' `sizes` tell which of them a field of one tone is likeliest to show.
    """
    colors = replace(colors, shares=np.average(colors.shares, 0, sizes or None, keepdims=True))
    seen = fit_color_space(pixels)
    some = pixels[:: len(pixels) // _PIXELS + 1]

    def total(candidate: tuple[float, ColorSpace]) -> float:
        cost, space = candidate
        misfit = _misfit(colors, space.colors(some))
        return cost + misfit + (0 if space is colors.space else _DOUBT * max(misfit, 0))

    return min(_candidates(colors.space, seen), key=total)[1]


def _candidates(known: ColorSpace, seen: ColorSpace) -> Iterator[tuple[float, ColorSpace]]:
    """Yield spaces, each with what it costs to assume it."""

    def scaled(gain: float | np.ndarray) -> ColorSpace:
        return replace(known, origin=gain * known.origin, span=gain * known.span)

    yield 0.0, known
    tops = [np.abs([s.origin, s.origin + s.span]).max(axis=0) for s in (seen, known)]
    ratios = tops[0] / tops[1]  # each band of a micrograph has an exposure of its own
    for gain in np.unique(np.divide.outer(_FULL_SCALES, _FULL_SCALES)):
        if _GAINS[0] <= gain / ratios.mean() <= _GAINS[-1]:
            yield _OTHER_DEPTH, scaled(gain)
    for gain in _GAINS:
        yield _OTHER_GAIN, scaled(gain * ratios)
        yield _OTHER_OFFSET, replace(known, origin=seen.origin, span=gain * seen.span)


def _misfit(model: Mixtures, colors: np.ndarray) -> float:
    """Return the divergence of `colors` ``(planes, n)`` from the model's, up to a constant.

    That is their cross-entropy less their entropy, for which a Gaussian's stands in.
    """
    palette, planes = model.palette, len(colors)
    volumes = palette.whitening.log_volumes[:, np.newaxis].astype(np.float64)
    squares = 2 * (palette.costs(colors) - volumes).clip(min=0)
    densities = np.exp(-volumes) * (1 + squares / _DEGREES) ** (-(_DEGREES + planes) / 2)
    covariance = np.cov(colors, bias=True) + LEAST_SPREAD**2 * np.eye(planes)
    cross_entropy = -np.log(model.shares[0] @ densities).mean()
    return float(cross_entropy - np.linalg.slogdet(covariance)[1] / 2)
