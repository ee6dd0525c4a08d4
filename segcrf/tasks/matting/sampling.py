"""For each pixel near an outline, the colours of object and ground that it may be a blend of.

This is global sampling (He, Rhemann, Rother, Tang and Sun 2011). A pair of known pixels is good if
the line between their colours passes near the pixel's, and if both lie close by. Each pixel tries
its neighbours' pairs and a few random ones, as in PatchMatch.
"""

from typing import NamedTuple

import cv2
import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.costs.weights import Matting

_SWEEPS = 3
_REACHES = (1.0, 3.0, 8.0)  # of the random tries, in distances to the nearest known pixel


class Pairs(NamedTuple):
    """For each pixel of a band, the flat indices of its pair, and what that says of it."""

    front: np.ndarray
    back: np.ndarray
    alpha: np.ndarray
    misfit: np.ndarray  # how far the pixel's colour lies from the line
    contrast: np.ndarray  # the squared length of the line


class _Known(NamedTuple):
    """For each pixel of the picture, the nearest known one of a side, and its distance."""

    nearest: np.ndarray
    distance: np.ndarray


def best_pairs(colors: np.ndarray, band: np.ndarray, front: np.ndarray, back: np.ndarray) -> Pairs:
    """Search the pixels `front` and `back` for those of `band`, in `colors` ``(H, W, 3)``."""
    places, sides = np.flatnonzero(band), (_known(front), _known(back))
    slots = np.full(band.size, -1, np.int32)
    slots[places] = np.arange(len(places))
    *figures, costs = np.full((4, len(places)), np.inf, np.float32)
    pairs = Pairs(sides[0].nearest[places], sides[1].nearest[places], *figures)
    jumps = np.random.default_rng(0).uniform(-1, 1, (4093, 2))  # a prime, so that no row repeats
    flat, weight = colors.reshape(-1, 3), Matting.misfit_cost
    _search(flat, band.shape[1], places, slots, sides, jumps, weight, pairs, costs)
    return pairs


def _known(pixels: np.ndarray) -> _Known:
    distance, ranks = cv2.distanceTransformWithLabels(
        (~pixels).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return _Known(np.flatnonzero(pixels)[ranks.ravel() - 1], distance.ravel() + 2)


@step
def _blend(colors: np.ndarray, p: int, front: int, back: int) -> tuple[float, float, float]:
    """Return the alpha, the misfit and the contrast of a pair."""
    contrast, along, away = 1e-6, 0.0, 0.0
    for c in range(3):
        line, offset = colors[front, c] - colors[back, c], colors[p, c] - colors[back, c]
        contrast += line * line
        along += line * offset
        away += offset * offset
    alpha = min(1.0, max(0.0, along / contrast))
    return alpha, np.sqrt(max(0.0, away - alpha * (2 * along - alpha * contrast))), contrast


@step
def _remoteness(side: _Known, width: int, y: int, x: int, sample: int) -> float:
    row = np.uint32(sample) // np.uint32(width)
    down, across = y - np.int64(row), x - (sample - np.int64(row) * width)
    return np.sqrt(down * down + across * across) / side.distance[y * width + x]


@step
def _known_near(side: _Known, width: int, y: int, x: int, jump: np.ndarray, reach: float) -> int:
    length, height = reach * side.distance[y * width + x], len(side.nearest) // width
    row = min(height - 1, max(0, int(y + length * jump[0])))
    return side.nearest[row * width + min(width - 1, max(0, int(x + length * jump[1])))]


@kernel
def _search(
    colors: np.ndarray,
    width: int,
    places: np.ndarray,
    slots: np.ndarray,
    sides: tuple[_Known, _Known],
    jumps: np.ndarray,
    misfit_cost: float,
    pairs: Pairs,
    costs: np.ndarray,
) -> None:
    drawn = 0
    for sweep in range(_SWEEPS):
        behind = -1 if sweep % 2 == 0 else 1
        for turn in range(len(places)):
            n = turn if behind < 0 else len(places) - 1 - turn
            p = places[n]
            y, x = divmod(p, width)
            for trial in range(2 + 2 * len(_REACHES)):
                front, back = pairs.front[n], pairs.back[n]
                if trial < 2:
                    neighbour = slots[p + behind * (width if trial else 1)]
                    if neighbour >= 0:
                        front, back = pairs.front[neighbour], pairs.back[neighbour]
                else:
                    drawn = drawn + 1 if drawn + 1 < len(jumps) else 0
                    reach = _REACHES[trial // 2 - 1]
                    sample = _known_near(sides[trial % 2], width, y, x, jumps[drawn], reach)
                    front, back = (front, sample) if trial % 2 else (sample, back)
                alpha, misfit, contrast = _blend(colors, p, front, back)
                cost = misfit_cost * misfit + _remoteness(sides[0], width, y, x, front)
                cost += _remoteness(sides[1], width, y, x, back)
                if cost < costs[n]:
                    costs[n], pairs.front[n], pairs.back[n] = cost, front, back
                    pairs.alpha[n], pairs.misfit[n], pairs.contrast[n] = alpha, misfit, contrast
