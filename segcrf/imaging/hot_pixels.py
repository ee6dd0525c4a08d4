"""Hot and dead pixels: lone values that no lens could have drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from segcrf.base.windows import Window, area, overlap, within

Index: TypeAlias = tuple[np.ndarray, ...]

_PASSES = 2  # the highest pixels of a clump hide the others until they are gone
HOT_REACH = 2 * _PASSES
# The steps to the 24 pixels around one, nearest first: 4 beside it, 4 diagonal, and an outer ring.
_NEAREST_FIRST = sorted(np.ndindex(5, 5), key=lambda at: math.dist(at, (2, 2)))
_AROUND: np.ndarray = np.array(_NEAREST_FIRST[1:]) - 2
_TOUCHES = np.abs(_AROUND[8:, np.newaxis] - _AROUND[:8]).max(axis=-1) == 1  # ring by nearest
_LEAST_KNOWN = 3  # of the 8 nearest, as in a corner
# A Gaussian spot only half a pixel wide still lifts the pixels beside it by 0.135 of its height.
_MOST_SPILL = 1 / 8
_RANGE = (0.001, 0.999)  # quantiles
_MARGIN, _JUMP = 0.1, 0.5  # of the range: how far beyond it an outlier lies, and beyond its ring
_OUTLIER_RANGE_RATIO = 8  # a range this many times that of the middle 96% is set by outliers


def hot_pixels(
    plane: np.ndarray,
    least_jump: float,
    known: np.ndarray | None = None,
    suspects: Index | None = None,
    bounds: tuple[float, float] = (np.inf, -np.inf),
) -> Index:
    """Index the pixels, among any `suspects`, that lie `least_jump` above or below those around.

    One may have another beside it. Lines, and spots that spill into their neighbours, are part of
    the picture, unless those neighbours keep within `bounds` that the suspects break. NaN, and
    pixels that aren't `known`, are ignored. Each slice of a volume is judged by itself, since a
    camera has the same hot pixels in all.
    """
    if plane.ndim < 2:
        return (np.empty(0, np.intp),)
    at = _with_two_jumps(plane, least_jump) if suspects is None else suspects
    values, is_hot = plane[at].astype(np.float64), np.zeros(len(at[0]), bool)
    for _ in range(_PASSES if len(values) else 0):
        around = _around(plane, known, at)
        is_hot |= _stands_above(values, around, least_jump, bounds[1])
        is_hot |= _stands_above(-values, -around, least_jump, -bounds[0])
        if not is_hot.any():
            break
        known = np.ones(plane.shape, bool) if known is None else known.copy()
        known[at] &= ~is_hot
    return tuple(along[is_hot] for along in at)


@dataclass(frozen=True, eq=False)
class HotPixels:
    """Those in the `window` of an image that lie beyond its channels' `low` and `high`."""

    halo: ClassVar[int] = HOT_REACH

    low: np.ndarray
    high: np.ndarray
    window: Window

    @classmethod
    def beyond(cls, sample: np.ndarray, window: Window) -> "HotPixels | None":
        """Learn the range of pixels ``(n, channels)``. None if their dtype has no room for any."""
        ranked = np.sort(sample.T, kind="stable" if sample.itemsize == 1 else None)
        ranks = np.rint(np.array([0.002, 0.02, 0.98, 0.998]) * (len(sample) - 1)).astype(int)
        least, low, high, most = ranked[:, ranks].T.astype(np.float64)
        set_by_outliers = (low < high) & (most - least > _OUTLIER_RANGE_RATIO * (high - low))
        low, high = np.where(set_by_outliers, (low, high), (least, most))
        margin = np.where(low < high, _MARGIN * (high - low), np.inf)
        low, high = low - margin, high + margin
        has_room = sample.dtype != np.uint8 or low.max() > 0 or high.min() < 255
        return cls(low, high, window) if has_room and np.isfinite(margin).any() else None

    def removed(self, pixels: np.ndarray, mask: np.ndarray | None, place: Window) -> np.ndarray:
        """Return `pixels`, which lie at `place`, or a copy with medians in place of hot ones."""
        if not area(part := overlap(self.window, place)):
            return pixels
        part, mended = within(part, place), pixels
        for channel, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            plane = pixels[..., channel]
            is_beyond = _beyond(plane[part], low, high)
            if mask is not None:
                is_beyond &= mask[part]
            found = np.unravel_index(np.flatnonzero(is_beyond), is_beyond.shape)
            suspects = tuple(along + side.start for along, side in zip(found, part, strict=True))
            at = hot_pixels(plane, _JUMP * (high - low), mask, suspects, (low, high))
            if len(at[0]):
                mended = pixels.copy() if mended is pixels else mended
                mended[..., channel][at] = _lower_median(_around(plane, mask, at)[:8])
        return mended


def picture_range(samples: Sequence[np.ndarray]) -> float:
    """Return the range of the values, but for lone pixels and the most extreme; 0 if none."""
    medians = []
    for values in samples:
        left, middle, right = values[..., :-2:3], values[..., 1:-1:3], values[..., 2::3]
        median = np.clip(middle, np.minimum(left, right), np.maximum(left, right))
        medians.append(median[~np.isnan(median)])
    known = np.concatenate(medians)
    return float(np.ptp(np.quantile(known, _RANGE))) if known.size else 0.0


def _beyond(values: np.ndarray, low: float, high: float) -> np.ndarray:
    if values.dtype.kind in "iu" and np.isfinite(low):  # integers compare several times as fast
        held = np.iinfo(values.dtype)  # NumPy 2.0 can crash on an integer beyond the dtype
        low, high = max(int(np.ceil(low)), held.min), min(int(np.floor(high)), held.max)
    return (values < low) | (values > high)


def _with_two_jumps(plane: np.ndarray, least_jump: float) -> Index:
    jumps = np.zeros(plane.shape, np.uint8)
    for axis in (-2, -1):
        is_steep = np.abs(np.diff(plane.swapaxes(0, axis), axis=0)) > least_jump
        jumps.swapaxes(0, axis)[1:] += is_steep
        jumps.swapaxes(0, axis)[:-1] += is_steep
    return np.nonzero(jumps > 1)


def _around(plane: np.ndarray, known: np.ndarray | None, at: Index) -> np.ndarray:
    """Return the values ``(24, n)`` round some pixels; NaN where unknown or past the border."""
    rows, columns = at[-2] + _AROUND[:, :1], at[-1] + _AROUND[:, 1:]
    inside = *at[:-2], rows.clip(0, plane.shape[-2] - 1), columns.clip(0, plane.shape[-1] - 1)
    usable = (inside[-2] == rows) & (inside[-1] == columns) & (known is None or known[inside])
    return np.where(usable, plane[inside].astype(np.float64), np.nan)


def _stands_above(
    centres: np.ndarray, around: np.ndarray, least_jump: float, ceiling: float
) -> np.ndarray:
    near, ring = np.nan_to_num(around[:8], nan=-np.inf), around[8:]
    # One high neighbour is another hot pixel, unless it goes on into the ring as a line.
    onward = np.fmax.reduce(np.where(_TOUCHES[:, near.argmax(axis=0)], ring, np.nan))
    second, highest = np.sort(near, axis=0)[-2:]
    height = centres - np.maximum(second, np.fmin(highest, onward))
    spill = _lower_median(around[:4]) - _lower_median(ring)
    is_surrounded = np.count_nonzero(~np.isnan(around[:8]), axis=0) >= _LEAST_KNOWN
    is_lone = (height > least_jump) & (spill < _MOST_SPILL * height)
    return is_surrounded & (is_lone | (second <= ceiling) & (centres - second > least_jump))


def _lower_median(rows: np.ndarray) -> np.ndarray:
    """Return the median of each column's numbers; NaN, and no warning, if it has none."""
    middle = (np.count_nonzero(~np.isnan(rows), axis=0) - 1) // 2
    return np.sort(rows, axis=0)[middle, np.arange(rows.shape[1])]
