"""What the strong edges of an image say of the things that they bound, before any threshold.

Rays go from points on the edges across the things, as in the stroke width transform (Epshtein,
Ofek and Wexler 2010). Each point judges by its own level, so uneven light doesn't matter.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from segcrf.costs.foreground.filters import box_sides, gradient, length
from segcrf.imaging.blur import blurred
from segcrf.imaging.noise import sparse_noise

_POINTS = 500
_STRONG = 0.35  # of the steepest slopes
_CLEAR = 12.0  # edges that are this many times steeper than the ground need no more smoothing
_WORTH_HALVING = 1.4  # the resolution is halved only for edges that much clearer
_MOST_HALVINGS = 3
_FEWEST_CELLS = 2_000
_NOISE_SLOPE = 0.18  # the median for white noise of deviation 1, smoothed by one cell
# In a crowded field neither side is the rarer, and such fields are mostly stained, so dark.
_TIE = 0.04


class Outlines(NamedTuple):
    """Medians over the strong edges. Lengths are in pixels.

    Attributes
    ----------
    sign : int
        1 if the things are lighter than the ground, else -1.
    enclosure : float
        By how much the ground outweighs the things round an edge: 0 at a straight border between
        two halves, and towards 1 for thin or small things far apart.
    width, contrast : float
        The distance across a thing, and its difference from the ground.
    elongation : float
        The distance along it, over that across.
    blur : float
        The width of an edge.
    clarity : float
        The steepest slopes over the usual one. Noise alone gives about 3.
    """

    sign: int
    enclosure: float
    width: float
    contrast: float
    elongation: float
    blur: float
    clarity: float


class _Level(NamedTuple):
    """A plane smoothed by `sigma`, with its gradient."""

    plane: np.ndarray
    spacing: np.ndarray
    sigma: float
    gradient: np.ndarray
    slopes: np.ndarray
    steepest: float
    clarity: float

    def read(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values nearest to `places` ``(ndim, n, m)``, and which are off the grid."""
        cells = np.rint(places / self.spacing[:, None, None]).astype(np.intp)
        inside = cells.clip(0, np.reshape(self.plane.shape, (-1, 1, 1)) - 1)
        return self.plane[*inside], (cells != inside).any(axis=0)


def measure_outlines(
    plane: np.ndarray, valid: np.ndarray, spacing: np.ndarray, sign: int | None = None
) -> Outlines | None:
    """Return None if the plane is constant. `sign` is found unless it is given."""
    level = _clearest_level(plane, valid, spacing)
    if level.steepest < 1e-6:
        return None
    rng, at = np.random.default_rng(0), _edge_points(level)
    points = (np.array(at) * level.spacing[:, None])[..., None]
    normals = _unit(np.array([part[at] for part in level.gradient]))[..., None]
    own = level.plane[at][:, None]
    # Rays stay within a frame of a time-lapse, whose frames are as good as infinitely far apart.
    reach = max(4 * level.sigma, *(level.plane.shape * level.spacing)[-2:])
    free_axes = ((level.spacing < reach) & np.greater(level.plane.shape, 1))[:, None, None]

    def random_directions(count: int) -> np.ndarray:
        return rng.normal(size=(plane.ndim, _POINTS, count)) * free_axes

    around = _unit(random_directions(16)) * np.geomspace(2 * level.sigma, reach / 2, 16)
    darker = np.mean([np.sign(own - level.read(points + way)[0]) for way in (around, -around)])
    sign = sign or (1 if darker > _TIE else -1)
    distances = level.sigma * np.unique(np.rint(np.geomspace(1, reach / level.sigma, 48)))

    def run(starts: np.ndarray, directions: np.ndarray) -> np.ndarray:
        values, is_off = level.read(starts + directions * distances)
        has_left = is_off | (sign * (values - own) < 0) | (distances == distances[-1])
        return distances[has_left.argmax(axis=1)][:, None]

    widths = run(points, sign * normals)
    middles, tangents = points + sign * normals * widths / 2, random_directions(1)
    tangents = _unit(tangents - normals * (tangents * normals).sum(axis=0))
    lengths = run(middles, tangents) + run(middles, -tangents)
    profiles = level.read(points + normals * widths * [-0.5, -0.25, 0.25, 0.5])[0]
    slope = float(np.median(level.slopes[at]))
    contrast = max(float(np.median(np.ptp(profiles, axis=1))), slope * level.sigma)
    return Outlines(
        sign=sign,
        enclosure=float(sign * darker),
        width=float(np.median(widths)),
        contrast=contrast,
        elongation=float(np.quantile(lengths / widths, 2 / 3)),  # joints and bends cut many short
        blur=contrast / slope,
        clarity=level.clarity,
    )


def _clearest_level(plane: np.ndarray, valid: np.ndarray, spacing: np.ndarray) -> _Level:
    """Smooth and halve the plane until its edges stand out from its noise."""
    least = _NOISE_SLOPE * sparse_noise(plane, valid) / spacing.min()
    best = level = _level(plane, valid, spacing, float(spacing.min()), least)
    for _ in range(_MOST_HALVINGS):
        if best.clarity > _CLEAR or level.plane.size < _FEWEST_CELLS:
            break
        steps = np.where(level.spacing < 1.4 * level.sigma, 2, 1)
        kept = tuple(slice(None, None, step) for step in steps)
        valid, least = valid[kept], least / 2 / math.sqrt(steps.prod())
        level = _level(level.plane[kept], valid, level.spacing * steps, 2 * level.sigma, least)
        best = level if level.clarity > _WORTH_HALVING * best.clarity else best
    return best


def _level(
    plane: np.ndarray, valid: np.ndarray, spacing: np.ndarray, sigma: float, least: float
) -> _Level:
    """The usual slope is at `least` that of sparse noise, which leaves most places level."""
    plane = blurred(plane, sigma, spacing)
    vectors = gradient(plane, spacing)
    slopes = length(vectors)
    counted = slopes.ravel()
    if not valid.all():
        inner = ndimage.minimum_filter(valid, box_sides(3 * sigma, spacing))
        inner = inner if inner.any() else valid
        slopes *= inner
        counted = slopes[inner] if inner.any() else counted
    middle = len(counted) // 2
    ranks = [middle, max(middle, len(counted) - max(20, len(counted) // 1000))]
    usual, steepest = np.partition(counted, ranks)[ranks].tolist()
    steepest = max(steepest, float(slopes.max()) / 10)  # a lone spot has few edges
    return _Level(
        plane, spacing, sigma, vectors, slopes, steepest, steepest / max(usual, least, 1e-9)
    )


def _edge_points(level: _Level) -> tuple[np.ndarray, ...]:
    """Spread points over the strong edges, in proportion to the square of their slope."""
    strong = np.flatnonzero(level.slopes > _STRONG * level.steepest)
    totals = np.cumsum(np.minimum(level.slopes.flat[strong], level.steepest) ** 2, dtype=np.float64)
    picks = np.searchsorted(totals, (np.arange(_POINTS) + 0.5) / _POINTS * totals[-1])
    return np.unravel_index(strong[picks], level.plane.shape)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (length(vectors) + 1e-12)
