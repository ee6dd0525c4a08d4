"""How likely each pixel is to be of each scribbled class, as log-probabilities up to a constant.

Every class is treated alike, whatever its id.
"""

import numpy as np

from segcrf.costs.cues.paths import UNREACHED, at_seeds, geodesic_distance
from segcrf.costs.weights import Cues, Strokes, StrokesRefit
from segcrf.costs.working_image import WorkingImage, probabilities, rim_of, soft_log

_REFITS = 2
_CORE = 3  # a pixel this many times nearer to one class than to any other is of that class
# A class that is nearest to this share of the image's border surrounds the others.
_SURROUNDING = 0.6


def stroke_scores(working: WorkingImage, strokes: np.ndarray) -> np.ndarray:
    """Return scores ``(K, *grid)``, given each class's marked pixels in the same shape."""
    cues = _first_cues(working, strokes)
    scores = first = Strokes.weigh(cues)
    for _ in range(_REFITS):
        members = np.where(strokes.any(axis=0), strokes, probabilities(scores))
        scores = StrokesRefit.weigh(
            {
                "first_guess": first,
                "local_color": working.local_log_density(members),
                "vote": np.stack(list(map(working.hierarchy.pooled, members))),
                "surrounds": cues["surrounds"],
            }
        )
    return scores


def surrounding(working: WorkingImage, distances: np.ndarray) -> np.ndarray:
    """Return whether each class surrounds the others, given the distances from their strokes."""
    votes = np.bincount(
        distances[:, rim_of(working.valid)].argmin(axis=0), minlength=len(distances)
    )
    return votes > _SURROUNDING * votes.sum()


def _first_cues(working: WorkingImage, strokes: np.ndarray) -> Cues:
    in_plane, in_image, barrier = (
        np.stack(list(map(measure, strokes)))
        for measure in (working.distance, working.geodesic, working.barrier)
    )
    surrounds, rim = surrounding(working, in_plane), rim_of(working.valid)

    # Strokes are thin samples of their classes. The pixels clearly nearest to each add to them.
    cores = strokes | (_CORE * in_image < _second_least(in_image))
    lengths = working.lengths_across(probabilities(working.log_density(cores, doubt=0.02)))
    geodesic = np.stack([geodesic_distance(at_seeds(marks), lengths) for marks in strokes])
    for label in np.flatnonzero(surrounds):  # the border is a further, weaker stroke of that class
        start = geodesic[label]
        start[rim] = np.minimum(start[rim], np.median(start[rim]) / 2)
        geodesic[label] = geodesic_distance(start, lengths)
    each = (-1, *(1,) * rim.ndim)
    surrounds = surrounds.astype(np.float32).reshape(each)
    radii = np.array(list(map(_radius, strokes)), np.float32).reshape(each)
    geodesic = soft_log(geodesic, 0.1)
    return {
        "distance": soft_log(in_plane, 3.0),
        "barrier": soft_log(barrier, 0.05),
        "class_geodesic": geodesic,
        "pooled_geodesic": np.stack(list(map(working.hierarchy.pooled, geodesic))),
        "color": working.spread(working.log_density(strokes, doubt=0.05)),
        "surrounds": surrounds,
        "backdrop": surrounds * working.backdrop_share,
        "overreach": surrounds.max() * (1 - surrounds) * np.minimum(in_plane / (radii + 5), 2),
    }


def _radius(marks: np.ndarray) -> float:
    """Return the root mean square distance of the marks from their middle."""
    return float(np.sqrt(np.var(np.nonzero(marks), axis=1).sum())) if marks.any() else 0.0


def _second_least(distances: np.ndarray) -> np.ndarray:
    least, second = distances[0], np.full_like(distances[0], UNREACHED)
    for distance in distances[1:]:
        least, second = np.minimum(least, distance), np.minimum(second, np.maximum(least, distance))
    return second
