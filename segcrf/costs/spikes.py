"""Repairing hot and dead pixels."""

import numpy as np

from segcrf.base.jit import kernel

# A spike is this many times further from its neighbours than they are from each other. The
# peak of a spot that the optics blurred is not.
_ABRUPT = 2.0


def despiked(planes: np.ndarray, limit: float) -> np.ndarray:
    """Return float32 `planes` without the pixels, alone or in pairs, that stick out by `limit`.

    Only the last two axes count, as those of the sensor. It needs a halo of 1.
    """
    frames = np.ascontiguousarray(planes).reshape(-1, *planes.shape[-2:])
    repaired = frames.copy()
    if min(frames.shape[1:]) > 2:
        _despike(frames, limit, repaired)
    return repaired.reshape(planes.shape)


@kernel
def _despike(frames: np.ndarray, limit: float, repaired: np.ndarray) -> None:
    count, height, width = frames.shape
    for z in range(count):
        for y in range(height):
            for x in range(width):
                value = frames[z, y, x]
                left, right = frames[z, y, max(x - 1, 0)], frames[z, y, min(x + 1, width - 1)]
                if abs(value - left) <= limit and abs(value - right) <= limit:
                    continue
                # The third highest and lowest of the 3×3 pixels: neither it nor its twin.
                top, high, upper = -np.inf, -np.inf, -np.inf
                bottom, low, lower = np.inf, np.inf, np.inf
                first_row, first_column = (
                    min(max(y - 1, 0), height - 3),
                    min(max(x - 1, 0), width - 3),
                )
                for j in range(first_row, first_row + 3):
                    for i in range(first_column, first_column + 3):
                        near = frames[z, j, i]
                        top, high, upper = (
                            max(top, near),
                            max(high, min(top, near)),
                            max(upper, min(high, near)),
                        )
                        bottom, low, lower = (
                            min(bottom, near),
                            min(low, max(bottom, near)),
                            min(lower, max(low, near)),
                        )
                if max(value - upper, lower - value) > limit + _ABRUPT * (upper - lower):
                    repaired[z, y, x] = (upper + lower) / 2
