"""Distances and diffusion along paths through an image, by sweeps forth and back.

Edge values have the layout of `GridCRF` weights. An edge that doesn't exist has infinite length,
or conductance 0.
"""

from functools import lru_cache

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.costs.edges import connectivity_of
from segcrf.energy.neighbours import flat_steps, offsets

# The distance of a pixel that no path reaches.
UNREACHED = 1e6
# A round follows a path through two more reversals of direction. Photos need few.
_ROUNDS = 3


def geodesic_distance(start: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the least ``start[q] + length of a path from q`` for each pixel (Toivanen 1996)."""
    distance = start.astype(np.float32, order="C")
    _geodesic(distance.ravel(), _flat(lengths), steps_of(start.shape))
    return distance


def at_seeds(seeds: np.ndarray) -> np.ndarray:
    """Return the start of distances that are measured from the True pixels."""
    return np.where(seeds, np.float32(0), np.float32(UNREACHED))


def barrier_distance(seeds: np.ndarray, colors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return about the least range of colours on a path from the seeds (Zhang et al. 2015).

    The range is summed over the planes of `colors`. Unlike a geodesic distance it doesn't grow
    along a path through texture or noise.
    """
    distance, flat = at_seeds(seeds), _flat(colors).T.copy()
    axes = steps_of(seeds.shape)[: seeds.ndim]
    _barrier(distance.ravel(), flat, flat.copy(), flat.copy(), _flat(lengths), axes)
    return distance


def diffused(planes: np.ndarray, conductance: np.ndarray) -> np.ndarray:
    """Smooth ``(planes, *grid)`` within regions but not across edges (Gastal and Oliveira 2011)."""
    smooth = planes.astype(np.float32, order="C")
    axes = steps_of(planes.shape[1:])[: planes.ndim - 1]
    _diffuse(_flat(smooth), _flat(conductance), axes)
    return smooth


@lru_cache
def steps_of(shape: tuple[int, ...]) -> np.ndarray:
    """Return the flat step of each direction of edges, those along the axes first."""
    return flat_steps(shape, offsets(len(shape), connectivity_of(len(shape))))


def _flat(planes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(planes, np.float32).reshape(len(planes), -1)


@kernel
def _geodesic(distance: np.ndarray, lengths: np.ndarray, steps: np.ndarray) -> None:
    size = len(distance)
    for _ in range(_ROUNDS):
        for p in range(size):
            least = distance[p]
            for d in range(len(steps)):
                q = np.uint64(p - steps[d])
                if q < np.uint64(size):
                    least = min(least, distance[q] + lengths[d, q])
            distance[p] = least
        for back in range(size):
            p = size - 1 - back
            least = distance[p]
            for d in range(len(steps)):
                q = np.uint64(p + steps[d])
                if q < np.uint64(size):
                    least = min(least, distance[q] + lengths[d, p])
            distance[p] = least


@kernel
def _barrier(
    distance: np.ndarray,
    colors: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    lengths: np.ndarray,
    steps: np.ndarray,
) -> None:
    size = len(distance)
    for sweep in range(2 * _ROUNDS):
        for i in range(size):
            p = size - 1 - i if sweep % 2 else i
            for d in range(len(steps)):
                q = p + steps[d] if sweep % 2 else p - steps[d]
                if 0 <= q < size and distance[q] < distance[p] and lengths[d, min(p, q)] < np.inf:
                    _extend(distance, colors, low, high, np.uint64(q), np.uint64(p))


@step
def _extend(
    distance: np.ndarray, colors: np.ndarray, low: np.ndarray, high: np.ndarray, q: int, p: int
) -> None:
    """Take the path that ends at q on to p, if that narrows the range of p."""
    barrier = np.float32(0)
    for c in range(colors.shape[1]):
        barrier += max(high[q, c], colors[p, c]) - min(low[q, c], colors[p, c])
    if barrier < distance[p]:
        distance[p] = barrier
        for c in range(colors.shape[1]):
            low[p, c], high[p, c] = min(low[q, c], colors[p, c]), max(high[q, c], colors[p, c])


@kernel
def _diffuse(planes: np.ndarray, conductance: np.ndarray, steps: np.ndarray) -> None:
    for k in range(len(planes)):
        for turn in range(2 * len(steps)):
            d = turn % len(steps)
            if steps[d] == 1:
                _diffuse_along(planes[k], conductance[d])
            else:
                _diffuse_across(planes[k], conductance[d], steps[d])


@step
def _diffuse_along(plane: np.ndarray, conductance: np.ndarray) -> None:
    """Each value waits for the last, which is therefore kept out of memory."""
    one, last = np.float32(1), plane[0]
    for p in range(np.uint64(len(plane) - 1)):
        q = p + np.uint64(1)
        plane[q] = last = (one - conductance[p]) * plane[q] + conductance[p] * last
    for back in range(len(plane) - 1):
        r = np.uint64(len(plane) - 2 - back)
        plane[r] = last = (one - conductance[r]) * plane[r] + conductance[r] * last


@step
def _diffuse_across(plane: np.ndarray, conductance: np.ndarray, width: int) -> None:
    """A whole row moves at once, so that the loop can vectorise."""
    gaps = len(plane) // width - 1
    for turn in range(2 * gaps):
        start = width * (turn if turn < gaps else 2 * gaps - 1 - turn)
        upper, lower, shares = plane[start:], plane[start + width :], conductance[start:]
        source, target = (upper, lower) if turn < gaps else (lower, upper)
        for p in range(np.uint64(width)):
            target[p] += shares[p] * (source[p] - target[p])
