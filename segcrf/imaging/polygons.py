"""The pixels that a polygon covers."""

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.windows import Shape, Window, extent


def polygon_window(corners: ArrayLike, shape: Shape) -> Window:
    """Return the part of a grid that holds some `corners`, which have x first. It may be empty."""
    places = np.asarray(corners)[:, ::-1]
    starts, stops = np.floor(places.min(axis=0)), np.ceil(places.max(axis=0))
    return tuple(map(slice, *np.clip([starts, stops], 0, shape).astype(int).tolist()))


def polygon_area(corners: ArrayLike, window: Window) -> np.ndarray:
    """Return True at the pixels of a window whose centres have an odd number of sides to the left.

    OpenCV would also fill every pixel that a side touches, so that neighbours would overlap.
    """
    (height, width), (top, left) = extent(window), (side.start for side in window)
    ends = np.array([corners, np.roll(corners, -1, axis=0)], float)
    # Each side runs down, so that one which is drawn twice cancels exactly.
    (x0, y0), (x1, y1) = np.where(ends[0, :, 1:] > ends[1, :, 1:], ends[::-1], ends).swapaxes(1, 2)
    firsts, stops = np.ceil([y0 - 0.5, y1 - 0.5]).clip(top, top + height).astype(np.intp)
    sides = np.repeat(np.arange(len(firsts)), counts := stops - firsts)
    rows = np.arange(len(sides)) + (firsts + counts - np.cumsum(counts))[sides]
    places = x0[sides] + (rows + 0.5 - y0[sides]) * (x1 - x0)[sides] / (y1 - y0)[sides]
    columns = (np.ceil(places - 0.5) - left).clip(0, width).astype(np.intp)
    crossings = np.zeros((height, width + 1), bool)
    np.logical_xor.at(crossings, (rows - top, columns), True)
    return np.logical_xor.accumulate(crossings[:, :-1], axis=1)
