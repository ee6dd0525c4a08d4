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
from segcrf.imaging.blur import blur_reach, blurred

_PILOT_WIDTH = 0.8  # pixels: of the blur that makes the pilot
_LOCAL_WIDTH = 2.4  # pixels: of the blur that averages detail and slopes around a pixel
_SHRINKAGE = 0.6  # how far towards the pilot a centre moves where there is nothing but noise
_PIXEL_WEIGHT = 3.3  # nats per sigma: of all the edges of a pixel in a flat area of a plane
_HALVING_STEP = 0.4  # sigmas: where the pilot changes this much along edges, they weigh half
_OUTLINE_STEP = 1.5  # sigmas: a step counts as at most this, or outlines would keep a rim of noise
_APART = 1e3  # a spacing at which an axis counts for nothing, as one of length 1 must
_MOST_STIFFNESS = 1024  # the whole number that stands for the stiffness of a known pixel

PILOT_REACH = blur_reach(_PILOT_WIDTH)
FIELD_REACH = PILOT_REACH + blur_reach(_LOCAL_WIDTH) + 1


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
        stiffest = int(np.clip(room, 1, _MOST_STIFFNESS))
        unit /= stiffest
        weights = np.minimum(self.weights * np.float32(step / unit), HEAVIEST).astype(np.int32)
        stiffness = np.rint(self.stiffness * (sigma**2 * stiffest)).astype(np.int32)
        np.maximum(stiffness, self.stiffness > 0, out=stiffness)
        connectivity = connectivity_for(centres.ndim)
        return LevelEnergy(centres, stiffness, weights, connectivity, n_levels, unit), lowest


def grey_field(
    values: np.ndarray,
    noise: np.ndarray,
    unknown: np.ndarray,
    spacing: Sequence[float],
    smoothness: float,
) -> GreyField:
    """Build one channel's field. `noise` is each pixel's sigma; `unknown` ones have no unary."""
    spacing = [_APART if n == 1 else size for n, size in zip(values.shape, spacing, strict=True)]
    smooth = pilot(values, spacing)
    detail = values - smooth
    # As in a Wiener filter, the share of the local detail that noise can explain.
    power = blurred(np.square(detail / noise, dtype=np.float32), _LOCAL_WIDTH, spacing)
    expected = _SHRINKAGE * min(smoothness, 1) * _noise_in_detail(spacing)
    centres = values - detail * np.minimum(expected / np.maximum(power, 1e-9), 1)
    weights = smoothness * _edge_weights(smooth, noise, spacing)
    return GreyField(centres, ~unknown / noise**2, weights)


def connectivity_for(ndim: int) -> int:
    """Diagonals keep outlines in a plane from turning square. In a volume they cost too much."""
    return 2 if ndim == 2 else 1


def pilot(values: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    return blurred(values, _PILOT_WIDTH, spacing)


def _noise_in_detail(spacing: Sequence[float]) -> float:
    """Return the variance that noise of variance 1 has after its pilot is taken away."""
    impulse = np.pad(np.ones([1] * len(spacing)), PILOT_REACH)
    return float(np.square(impulse - pilot(impulse, spacing)).sum())


def _edge_weights(smooth: np.ndarray, noise: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Weigh an edge less, the more the pilot changes along the parallel edges around it."""
    steps = offsets(smooth.ndim, connectivity_for(smooth.ndim))
    nearness = np.array([edge_length(offset, spacing) ** -2 for offset in steps])
    # With more axes an area averages over more pixels, and needs less weight to come out flat.
    axes = sum(size**-2 for size in spacing)
    flat_weights = _PIXEL_WEIGHT / axes * nearness / nearness.sum()
    weights = np.zeros((len(steps), *smooth.shape), np.float32)
    for plane, offset, weight in zip(weights, steps, flat_weights.tolist(), strict=True):
        here, there = edge_ends(offset)
        sigma = np.maximum(noise[here], noise[there], dtype=np.float32)
        squares = np.square(smooth[here] - smooth[there], dtype=np.float32)
        np.minimum(squares, (_OUTLINE_STEP * sigma) ** 2, out=squares)
        steepness = blurred(squares, _LOCAL_WIDTH, spacing) / (_HALVING_STEP * sigma) ** 2
        plane[here] = weight / (sigma * (1 + steepness))
    return weights
