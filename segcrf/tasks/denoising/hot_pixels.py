"""Finding hot and dead pixels, whatever their values: those that no lens could have drawn."""

from collections.abc import Sequence

import numpy as np

from segcrf.energy.neighbours import edge_ends, offsets

_RADIUS = 2
_PASSES = 2  # the highest pixels of a clump hide the others until they are gone
HOT_REACH = _PASSES * _RADIUS
# The 24 pixels around one, nearest first: 4 beside it, 4 diagonal ones, and an outer ring.
_AROUND: np.ndarray = np.array(
    sorted(np.ndindex(5, 5), key=lambda at: np.hypot(at[0] - 2, at[1] - 2))[1:]
)
_LEAST_KNOWN = 3  # of the 8 nearest, as in a corner
# A Gaussian spot only half a pixel wide still lifts the pixels beside it by 0.135 of its height.
_MOST_SPILL = 1 / 8
_RANGE = (0.001, 0.999)  # quantiles


def hot_pixels(values: np.ndarray, least_jump: float) -> np.ndarray:
    """Return True where a pixel lies over `least_jump` above or below those around it.

    It may have one such pixel beside it. Lines, and spots that spill into their neighbours, are
    part of the picture. `values` has one channel, with NaN where it is unknown. Each plane of a
    volume is judged by itself, since a camera has the same hot pixels in all.
    """
    found = np.zeros(values.shape, bool)
    for _ in range(_PASSES if values.ndim > 1 else 0):
        more = _outliers(np.where(found, np.nan, values), least_jump)
        if not more.any():
            break
        found |= more
    return found


def picture_range(samples: Sequence[np.ndarray]) -> float:
    """Return the range of the values, but for lone pixels and the most extreme; 0 if none."""
    medians = []
    for values in samples:
        left, middle, right = values[..., :-2:3], values[..., 1:-1:3], values[..., 2::3]
        median = np.clip(middle, np.minimum(left, right), np.maximum(left, right))
        medians.append(median[~np.isnan(median)])
    known = np.concatenate(medians)
    return float(np.ptp(np.quantile(known, _RANGE))) if known.size else 0.0


def _outliers(values: np.ndarray, least_jump: float) -> np.ndarray:
    found = np.zeros(values.shape, bool)
    jumps = np.zeros(values.shape, np.uint8)
    for here, there in map(edge_ends, offsets(values.ndim)[-2:]):
        is_steep = np.abs(values[here] - values[there]) > least_jump
        jumps[here] += is_steep
        jumps[there] += is_steep
    *planes, rows, columns = suspects = np.nonzero(jumps > 1)
    if len(rows):
        margins = [(0, 0)] * len(planes) + [(_RADIUS, _RADIUS)] * 2
        padded = np.pad(values, margins, constant_values=np.nan)
        around = padded[*planes, rows + _AROUND[:, :1], columns + _AROUND[:, 1:]]
        found[suspects] = _stands_above(values[suspects], around, least_jump)
        found[suspects] |= _stands_above(-values[suspects], -around, least_jump)
    return found


def _stands_above(centres: np.ndarray, around: np.ndarray, least_jump: float) -> np.ndarray:
    near, ring = np.sort(np.nan_to_num(around[:8], nan=-np.inf), axis=0), around[8:]
    # One high neighbour is another hot pixel, unless they go on into the ring as a line.
    height = centres - np.maximum(near[-2], np.fmin(near[-1], np.fmax.reduce(ring)))
    spill = _lower_median(around[:4]) - _lower_median(ring)
    is_surrounded = np.count_nonzero(~np.isnan(around[:8]), axis=0) >= _LEAST_KNOWN
    return is_surrounded & (height > least_jump) & (spill < _MOST_SPILL * height)


def _lower_median(rows: np.ndarray) -> np.ndarray:
    """Return the median of each column's numbers; NaN, and no warning, if it has none."""
    middle = (np.count_nonzero(~np.isnan(rows), axis=0) - 1) // 2
    return np.sort(rows, axis=0)[middle, np.arange(rows.shape[1])]
