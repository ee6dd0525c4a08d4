"""How likely each pixel is to be of each scribbled class, as log-probabilities up to a constant.

Every class is treated alike, whatever its id.
"""

import numpy as np

from segcrf.costs.edges import color_steps
from segcrf.costs.paths import UNREACHED, at_seeds, barrier_distance, geodesic_distance
from segcrf.costs.resample import blurred
from segcrf.costs.sketch import Sketch, probabilities, rim_of
from segcrf.costs.weights import Strokes

_REFITS = 4
_NOISE = 0.3  # steps of colour below this share of the typical one make no path longer
_CORE = 3  # a pixel this many times nearer to one class than to any other is of that class
# A class that is nearest to this share of the image's border surrounds the others.
_SURROUNDING = 0.6


def stroke_scores(sketch: Sketch, strokes: np.ndarray) -> np.ndarray:
    """Return scores ``(K, *grid)``, given each class's marked pixels in the same shape."""
    in_plane = _distances(strokes, sketch.lengths)
    votes = np.bincount(in_plane[:, rim_of(sketch.valid)].argmin(axis=0), minlength=len(strokes))
    surrounds = votes > _SURROUNDING * votes.sum()
    first = _first_guess(sketch, strokes, surrounds) - Strokes.distance * _log(in_plane, 3.0)
    scores, marked = first, strokes.any(axis=0)
    for _ in range(_REFITS):
        members = np.where(marked, strokes, probabilities(scores))
        scores = Strokes.first_guess * first + Strokes.local_color * sketch.local_log_density(
            members
        )
        scores += Strokes.region * sketch.spread(members)
        scores[surrounds] -= Strokes.handicap
    return scores


def _first_guess(sketch: Sketch, strokes: np.ndarray, surrounds: np.ndarray) -> np.ndarray:
    barrier = np.stack([barrier_distance(s, sketch.colors, sketch.lengths) for s in strokes])
    color = sketch.log_density(strokes, doubt=0.05)

    # Strokes are thin samples of their classes. The pixels clearly nearest to each add to them.
    in_image = _distances(strokes, np.maximum(sketch.contrast - _NOISE, 0) + 0.02 * sketch.lengths)
    cores = strokes | (_CORE * in_image < _second_least(in_image))
    chances = probabilities(sketch.log_density(cores, doubt=0.02))
    # Paths are long where the likely class changes (Bai and Sapiro 2007).
    steps = color_steps(blurred(chances, range(1, chances.ndim), 1), None)
    lengths = steps / 2 + 0.001 * sketch.lengths
    geodesic, rim = _distances(strokes, lengths), rim_of(sketch.valid)
    for label in np.flatnonzero(surrounds):  # the border is a further, weaker stroke of that class
        start = geodesic[label]
        start[rim] = np.minimum(start[rim], np.median(start[rim]) / 2)
        geodesic[label] = geodesic_distance(start, lengths)
    return (
        Strokes.color * sketch.spread(color)
        - Strokes.barrier * _log(barrier, 0.05)
        - Strokes.geodesic * _log(geodesic, 0.1)
    )


def _distances(strokes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.stack([geodesic_distance(at_seeds(marks), lengths) for marks in strokes])


def _second_least(distances: np.ndarray) -> np.ndarray:
    least, second = distances[0], np.full_like(distances[0], UNREACHED)
    for distance in distances[1:]:
        least, second = np.minimum(least, distance), np.minimum(second, np.maximum(least, distance))
    return second


def _log(distances: np.ndarray, softening: float) -> np.ndarray:
    """Only ratios of distances count, so that no cue depends on the image's size or contrast."""
    return np.log(distances + np.float32(softening))
