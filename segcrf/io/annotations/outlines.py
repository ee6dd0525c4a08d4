"""Masks as polygons that run along the pixels' edges, so that they cover exactly those pixels."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy  # which loads `ndimage` only when it is used

from segcrf.base.windows import Window

# An outer ring, then a ring for each hole. A ring has a row (x, y) for each corner, where (0, 0)
# is the top left corner of the image. `signed_area` is positive for the outer ring alone.
Polygon: TypeAlias = list[np.ndarray]


def object_masks(ids: np.ndarray) -> Iterator[tuple[np.ndarray, Window]]:
    """Yield, in the order of their ids, each object's mask within its bounds, and those bounds."""
    if ids.max() > ids.size:  # SciPy lists a window for every number up to the highest
        ids = np.searchsorted(np.union1d(ids, 0), ids)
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


def bridged(polygon: Polygon) -> np.ndarray:
    """Return one ring that covers a polygon, for formats that know no holes.

    A bridge of no width goes straight up from each hole, through the object, to the next ring.
    """
    if len(polygon) == 1:
        return polygon[0]
    rings = [np.roll(ring, -np.lexsort(ring.T)[0], axis=0) for ring in polygon]  # top left first
    # The pixel sides that have the object below them run towards +x. Sort them down each column.
    sides = np.array(
        [
            (x, y, number, index)
            for number, ring in enumerate(rings)
            for index, ((left, y), right) in enumerate(
                zip(ring.tolist(), np.roll(ring[:, 0], -1).tolist(), strict=True)
            )
            for x in range(left, right)
        ]
    )
    height = sides[:, 1].max() + 1
    keys = sides[:, :2] @ (height, 1)
    order = np.argsort(keys)
    tops = np.array([ring[0] for ring in rings[1:]]) @ (height, 1)
    ends = sides[order[np.searchsorted(keys[order], tops) - 1]]
    # Each ring is a list of runs of corners, and of the numbers of the holes to visit between them.
    parts: list[list[Any]] = [[] for _ in rings]
    done = [0] * len(rings)
    for hole in np.lexsort(ends.T[[0, 3]]).tolist():
        (_, _, number, index), end = ends[hole], ends[hole : hole + 1, :2]
        parts[number] += [rings[number][done[number] : index + 1], end, hole + 1, end]
        done[number] = index + 1
    corners: list[np.ndarray] = []
    stack: list[Any] = [0]
    while stack:
        if isinstance(part := stack.pop(), int):
            stack += [*parts[part], rings[part][done[part] :], rings[part][:1]][::-1]
        else:
            corners.append(part)
    return np.concatenate(corners)[:-1]


def joined(rings: list[np.ndarray]) -> np.ndarray:
    """Return one ring for the pieces of an object, bridged where they come nearest."""
    ring, *others = rings
    while others:
        gaps, nearest = scipy.spatial.KDTree(ring).query(np.concatenate(others))
        start, here, number = int(gaps.argmin()), nearest[gaps.argmin()], 0
        while start >= len(others[number]):
            start, number = start - len(others[number]), number + 1
        piece = others.pop(number)
        ring = np.concatenate([ring[: here + 1], piece[start:], piece[: start + 1], ring[here:]])
    return ring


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
