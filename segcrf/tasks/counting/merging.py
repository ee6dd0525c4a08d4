"""Joining the basins of a watershed into objects, the likeliest pair first."""

import heapq
import math
from collections import defaultdict

import numpy as np

from segcrf.energy.neighbours import edge_ends, offsets

# Two parts stay apart if the evidence for two objects is above this. Its first term is the log of
# the shallower part's depth over that of the neck between them, so a neck of 6% is enough alone.
_LEAST_EVIDENCE = 0.06
# The weight of the log of how much worse one ellipsoid fits the parts than two do.
_MISFIT_WEIGHT = 0.06
_LEAST_MISFIT = 0.01  # of the volume, which pixels alone cause
# The weight of the log of the parts' volume over that of two typical objects. It is capped, so that
# size is never enough alone: one large object is still one.
_SIZE_WEIGHT, _MOST_FROM_SIZE = 0.1, 0.04


def ball_volume(radius: float, ndim: int) -> float:
    return (math.pi if ndim == 2 else 4 / 3 * math.pi) * radius**ndim


class Ellipsoids:
    """The ellipsoid that has the second moments of each labelled part, or of several together.

    `moments[k]` sums the outer product of (1, y, x) with itself over part k, so the moments of a
    union are a sum.
    """

    def __init__(self, parts: np.ndarray) -> None:
        places = np.nonzero(parts)
        ids, terms = parts[places], (np.ones(len(places[0])), *places)
        self.moments = np.array([[np.bincount(ids, a * b) for a in terms] for b in terms]).T
        # A pixel is a unit square, which has a variance of 1/12 along each axis.
        self._of_a_pixel = np.diag([0] + [1 / 12] * parts.ndim)

    def volume(self, part: int) -> float:
        return self.moments[part, 0, 0]

    def excess(self, *parts: int) -> float:
        """Return the ellipsoid's volume less that of the parts: 0 only if they are an ellipsoid."""
        moments = self.moments[list(parts)].sum(axis=0)
        volume, ndim = moments[0, 0], len(moments) - 1
        determinant = np.linalg.det(moments / volume + self._of_a_pixel)  # that of the covariance
        return max(ball_volume(math.sqrt(ndim + 2), ndim) * math.sqrt(determinant) - volume, 0)


def merged(basins: np.ndarray, depth: np.ndarray, typical_volume: float) -> np.ndarray:
    """Give the `basins`, numbered from 1, one id for each object. Volumes are in pixels."""
    shapes, necks = Ellipsoids(basins), _necks(basins, depth)
    owners = np.arange(basins.max() + 1)
    peaks = np.zeros(len(owners), depth.dtype)
    np.maximum.at(peaks, basins.ravel(), depth.ravel())

    def evidence(a: int, b: int) -> float:
        volume = shapes.volume(a) + shapes.volume(b)
        floor = _LEAST_MISFIT * volume
        misfit = (shapes.excess(a, b) + floor) / (shapes.excess(a) + shapes.excess(b) + floor)
        return (
            math.log(min(peaks[a], peaks[b]) / necks[a][b])
            + _MISFIT_WEIGHT * math.log(misfit)
            + min(_SIZE_WEIGHT * math.log(volume / (2 * typical_volume)), _MOST_FROM_SIZE)
        )

    # An entry is out of date once either of its parts has changed, which its volume shows.
    def entry(a: int, b: int) -> tuple[float, int, int, float]:
        return evidence(a, b), a, b, shapes.volume(a) + shapes.volume(b)

    queue = sorted(entry(a, b) for a in necks for b in necks[a] if a < b)
    while queue and queue[0][0] <= _LEAST_EVIDENCE:
        _, a, b, volume = heapq.heappop(queue)
        if b not in necks[a] or volume != shapes.volume(a) + shapes.volume(b):
            continue
        owners[owners == b] = a
        shapes.moments[a] += shapes.moments[b]
        peaks[a] = max(peaks[a], peaks[b])
        for other, neck in necks.pop(b).items():
            del necks[other][b]
            if other != a:
                necks[a][other] = necks[other][a] = max(necks[a].get(other, 0), neck)
        for other in necks[a]:
            heapq.heappush(queue, entry(a, other))
    return owners[basins]


def _necks(basins: np.ndarray, depth: np.ndarray) -> dict[int, dict[int, float]]:
    """Return the greatest depth on the border of each two basins that touch, under both ids."""
    necks: dict[int, dict[int, float]] = defaultdict(dict)
    for here, there in map(edge_ends, offsets(basins.ndim, basins.ndim)):
        ours, theirs = basins[here], basins[there]
        border = (ours != theirs) & (ours > 0) & (theirs > 0)
        depths = np.minimum(depth[here][border], depth[there][border])
        crossings = zip(
            ours[border].tolist(), theirs[border].tolist(), depths.tolist(), strict=True
        )
        for a, b, neck in crossings:
            necks[a][b] = necks[b][a] = max(necks[a].get(b, 0), neck)
    return necks
