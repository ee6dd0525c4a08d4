"""Hot and dead pixels: lone values beyond the image's range, which tell nothing of the scene."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segcrf.base.windows import Window, overlap, within

_MARGIN = 0.1  # of the range: a spike lies further beyond it
_JUMP = 0.5  # of the range: and further from its neighbours
_OUTLIER_RANGE_RATIO = (
    8  # a range this many times that of the middle 96% is set by the spikes themselves
)


@dataclass(frozen=True, eq=False)
class Spikes:
    """Those in the `window` of an image whose channels span from `low` to `high`."""

    halo: ClassVar[int] = 4

    low: np.ndarray
    high: np.ndarray
    window: Window

    @classmethod
    def beyond(cls, sample: np.ndarray, window: Window) -> "Spikes | None":
        """Learn the range of pixels ``(n, channels)``. None if their dtype has no room for any."""
        ranked = np.sort(sample.T, kind="stable" if sample.itemsize == 1 else None)
        ranks = np.rint(np.array([0.002, 0.02, 0.98, 0.998]) * (len(sample) - 1)).astype(int)
        least, low, high, most = ranked[:, ranks].T.astype(np.float64)
        is_swollen = (low < high) & (most - least > _OUTLIER_RANGE_RATIO * (high - low))
        low, high = np.where(is_swollen, (low, high), (least, most))
        margin = np.where(low < high, _MARGIN * (high - low), np.inf)
        low, high = low - margin, high + margin
        has_room = sample.dtype != np.uint8 or low.max() > 0 or high.min() < 255
        return cls(low, high, window) if has_room and np.isfinite(margin).any() else None

    def removed(self, pixels: np.ndarray, mask: np.ndarray | None, place: Window) -> np.ndarray:
        """Return `pixels`, which lie at `place`, or a copy with medians in place of the spikes.

        A spike stands alone or in a pair among the 3×3 pixels of its frame, or is left so once its
        neighbours are mended.
        """
        once = self._mended(pixels, mask, place)
        return once if once is pixels else self._mended(once, mask, place)

    def _mended(self, pixels: np.ndarray, mask: np.ndarray | None, place: Window) -> np.ndarray:
        shape, part = pixels.shape[:-1], overlap(self.window, place)
        if len(shape) < 2 or min(shape[-2:]) < 3 or any(s.stop <= s.start for s in part):
            return pixels
        part, mended = within(part, place), pixels
        for channel, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            plane = pixels[..., channel]
            is_beyond = _beyond(plane[part], low, high)
            if mask is not None:
                is_beyond &= mask[part]
            found = np.unravel_index(np.flatnonzero(is_beyond), is_beyond.shape)
            at = [along + side.start for along, side in zip(found, part, strict=True)]
            around, values = _neighbourhoods(at, shape), plane[*at].astype(np.float64)
            near = (
                plane[*around] if mask is None else np.where(mask[*around], plane[*around], values)
            )
            lower, median, upper = np.sort(near, axis=0)[[2, 4, 6]].astype(np.float64)
            # A spot that the optics blurred lifts its neighbours out of the range too.
            is_spike = (low <= lower) & (upper <= high)
            is_spike &= np.maximum(values - upper, lower - values) > _JUMP * (high - low)
            if is_spike.any():
                mended = pixels.copy() if mended is pixels else mended
                mended[*(along[is_spike] for along in at), channel] = median[is_spike]
        return mended


def _beyond(values: np.ndarray, low: float, high: float) -> np.ndarray:
    if values.dtype.kind in "iu" and np.isfinite(low):  # integers compare several times as fast
        held = np.iinfo(values.dtype)  # NumPy 2.0 can crash on an integer beyond the dtype
        low, high = max(int(np.ceil(low)), held.min), min(int(np.floor(high)), held.max)
    return (values < low) | (values > high)


def _neighbourhoods(at: list[np.ndarray], shape: tuple[int, ...]) -> list[np.ndarray]:
    """Return the indices ``(9, n)`` of the 3×3 pixels round each, moved inwards at a border."""
    down, across = np.indices((3, 3)).reshape(2, 9, 1) - 1
    rows, columns = at[-2].clip(1, shape[-2] - 2), at[-1].clip(1, shape[-1] - 2)
    return [*at[:-2], rows + down, columns + across]
