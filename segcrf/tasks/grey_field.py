"""The field that restores one channel: where its parabolas sit, and what its edges weigh.

Plain total variation flattens texture and leaves noise in flat areas, as one weight must serve
both. Here a blurred copy of the image, the pilot, says which is which. The constants are in units
of the noise, and were chosen on crops of photographs at sigma 15, 25 and 50.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcrf.energy.levels import HEAVIEST, SUBLEVELS, LevelEnergy
from segcrf.energy.neighbours import edge_ends, edge_length, offsets

_PILOT_WIDTH = 0.8  # pixels: of the blur that makes the pilot
_SURVEY_WIDTH = 2.4  # pixels: of the blur that averages detail and slopes around a pixel
_PULL = 0.6  # how far towards the pilot a centre moves where there is nothing but noise
_PIXEL_WEIGHT = 3.3  # nats per sigma: of all the edges of a pixel in a flat area
_HALVING_STEP = 0.4  # sigmas: where the pilot changes this much along edges, they weigh half
_FILL_WIDTHS = (0.6, 1.2, 2.4, 4.8)  # pixels
_WIDER_FILL_TRUST = 0.02  # each wider blur matters only where the one before found few pixels
_BLUR_REACH = 3  # widths
_STIFFEST = 1024  # the whole number that stands for the stiffness of a known pixel

# A fill feeds a pilot for the clipping, that another pilot, and its steps are surveyed.
HALO = 1 + sum(
    math.ceil(_BLUR_REACH * width)
    for width in (_FILL_WIDTHS[-1], _PILOT_WIDTH, _PILOT_WIDTH, _SURVEY_WIDTH)
)


@dataclass(frozen=True, eq=False)
class GreyField:
    """The energy ``Σ stiffness_p · (x_p - centres_p)² / 2 + Σ weights_pq · |x_p - x_q|``."""

    centres: np.ndarray
    stiffness: np.ndarray
    weights: np.ndarray

    def on_levels(self, step: float, sigma: float) -> tuple[LevelEnergy, int]:
        """Return the energy of the multiples of `step` near the centres, and the lowest multiple.

        No pixel is stiffer than ``1 / sigma²``.
        """
        centres = np.rint(self.centres * (SUBLEVELS / step)).astype(np.int64)
        lowest = int(centres.min()) // SUBLEVELS
        centres -= lowest * SUBLEVELS
        n_levels = math.ceil(centres.max() / SUBLEVELS) + 1
        unit = (step / sigma) ** 2 / SUBLEVELS
        # Only under very heavy edges does the unit have to be coarser, to make room for them.
        room = HEAVIEST * unit / max(step * float(self.weights.max()), unit)
        stiffest = int(np.clip(room, 1, _STIFFEST))
        unit /= stiffest
        weights = np.minimum(self.weights * np.float32(step / unit), HEAVIEST).astype(np.int32)
        stiffness = np.rint(self.stiffness * (sigma**2 * stiffest)).astype(np.int32)
        connectivity = connectivity_for(centres.ndim)
        return LevelEnergy(centres, stiffness, weights, connectivity, n_levels, unit), lowest


def grey_field(
    values: np.ndarray,
    noise: np.ndarray,
    unknown: np.ndarray,
    spacing: Sequence[float],
    smoothness: float,
) -> GreyField:
    """Build the field of one channel. `noise` is each pixel's sigma; the `unknown` have no unary."""
    smooth = pilot(values, spacing)
    detail = values - smooth
    # As in a Wiener filter, the share of the local detail that noise can explain.
    power = blur(np.square(detail / noise, dtype=np.float32), _SURVEY_WIDTH, spacing)
    expected = _PULL * min(smoothness, 1) * _noise_in_detail(values.shape, spacing)
    centres = values - detail * np.minimum(expected / np.maximum(power, 1e-9), 1)
    weights = smoothness * _edge_weights(smooth, noise, spacing)
    return GreyField(centres, ~unknown / noise**2, weights)


def connectivity_for(ndim: int) -> int:
    """Diagonals keep outlines in a plane from turning square. In a volume they cost too much."""
    return 2 if ndim == 2 else 1


def pilot(values: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    return blur(values, _PILOT_WIDTH, spacing)


def blur(values: np.ndarray, width: float, spacing: Sequence[float]) -> np.ndarray:
    """Apply a Gaussian whose `width` is in units of the smallest pixel size."""
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(values, [width / size for size in spacing], truncate=_BLUR_REACH)


def filled(values: np.ndarray, spacing: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Replace each NaN by a mean of the nearest numbers. Also return where none is near."""
    missing = np.isnan(values)
    if not missing.any():
        return values, missing
    total, weight = np.zeros((2, *values.shape))
    known, shown = 1.0 - missing, np.where(missing, 0, values)
    for rank, width in enumerate(_FILL_WIDTHS):
        total += _WIDER_FILL_TRUST**rank * blur(shown, width, spacing)
        weight += _WIDER_FILL_TRUST**rank * blur(known, width, spacing)
    return np.divide(total, weight, out=shown, where=missing & (weight > 0)), weight == 0


def _noise_in_detail(shape: tuple[int, ...], spacing: Sequence[float]) -> float:
    """Return the variance that noise of variance 1 has after its pilot is taken away."""
    reach = math.ceil(_BLUR_REACH * _PILOT_WIDTH)
    impulse = np.pad(np.ones([1] * len(shape)), [(reach * (size > 1),) * 2 for size in shape])
    return float(np.square(impulse - pilot(impulse, spacing)).sum())


def _edge_weights(smooth: np.ndarray, noise: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Weigh an edge less, the more the pilot changes along the parallel edges around it."""
    steps = offsets(smooth.ndim, connectivity_for(smooth.ndim))
    nearness = np.array([edge_length(offset, spacing) ** -2 for offset in steps])
    weights = np.zeros((len(steps), *smooth.shape), np.float32)
    for plane, offset, share in zip(weights, steps, nearness / nearness.sum(), strict=True):
        here, there = edge_ends(offset)
        sigma = np.maximum(noise[here], noise[there], dtype=np.float32)
        squares = np.square(smooth[here] - smooth[there], dtype=np.float32)
        steepness = blur(squares, _SURVEY_WIDTH, spacing) / (_HALVING_STEP * sigma) ** 2
        plane[here] = float(share * _PIXEL_WEIGHT / 2) / (sigma * (1 + steepness))
    return weights
