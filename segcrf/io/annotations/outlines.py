"""Masks as polygons that run along the pixels' edges, so that they cover exactly those pixels."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import scipy  # which loads `ndimage` only when it is used

from segcrf.base.windows import Window

# An outer ring, then a ring for each hole. A ring has a row (x, y) for each corner, where (0, 0)
# is the top left corner of the image. `signed_area` is positive for the outer ring alone.
Polygon: TypeAlias = list[np.ndarray]


def object_masks(ids: np.ndarray) -> Iterator[tuple[np.ndarray, Window]]:
    """Yield, in the order of their ids, each object's mask within its bounds, and those bounds."""
    for id_, window in enumerate(scipy.ndimage.find_objects(ids), 1):
        if window is not None:
            yield ids[window] == id_, window


def polygons(mask: np.ndarray, window: Window) -> list[Polygon]:
    """Return a polygon for each piece of a 2-D `mask` that lies at `window` of its image.

    Pixels that share only a corner are in different pieces. No ring then touches itself, which
    the Simple Features standard forbids.
    """
    return [
        _rings(piece, (window[1].start + columns.start, window[0].start + rows.start))
        for piece, (rows, columns) in object_masks(scipy.ndimage.label(mask)[0])
    ]


def signed_area(ring: np.ndarray) -> float:
    """Return the area inside a ring, positive if it turns from the x axis towards the y axis."""
    x, y = (ring - ring[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _rings(piece: np.ndarray, origin: tuple[int, int]) -> Polygon:
    from skimage.measure import find_contours

    rings = []
    for contour in find_contours(np.pad(piece, 1), 0.5, fully_connected="high"):
        # Marching squares visits the middle of each pixel edge. A diagonal step cuts off a corner.
        turns = np.diff(contour, axis=0).all(axis=1)
        corners = (contour[:-1] + contour[1:])[turns] // 2
        rings.append(corners[:, ::-1].astype(np.int64) + origin)
    return sorted(rings, key=signed_area, reverse=True)
