"""How likely each pixel in a box is to be the object, in log-odds."""

import numpy as np

from segcrf.base.windows import Window
from segcrf.costs.paths import UNREACHED, at_seeds, barrier_distance, geodesic_distance
from segcrf.costs.resample import blurred
from segcrf.costs.sketch import Sketch, probabilities, rim_of
from segcrf.costs.weights import Box

_REFITS = 3
# The object is expected to come within this share of the half-width of each side.
_REACH = 0.92
# A correcting stroke's claim falls by e across this range of colour,
# and over this share of the side: reaching further spoils what was right.
_STROKE_RANGE, _STROKE_REACH = 0.1, 0.3
# If less than this share of the sketch lies outside the box, the image's border stands in.
_LEAST_OUTSIDE = 0.04


def box_scores(sketch: Sketch, box: Window, strokes: np.ndarray) -> np.ndarray:
    """Return scores ``(2, *grid)`` for background and object. `strokes` are their marks."""
    inside = np.zeros(sketch.shape, bool)
    inside[box] = sketch.valid[box]
    places = _places(sketch.shape, box)
    first = _first_guess(sketch, inside, surround(sketch.valid, box) & ~strokes[1], places)
    corrections = _corrections(sketch, strokes)
    odds = first + corrections
    for _ in range(_REFITS):
        chance = np.where(strokes.any(axis=0), strokes[1], _chance(odds) * inside)
        local = sketch.local_log_density(np.stack([1 - chance, chance]))
        odds = (
            Box.refit_bias
            + Box.first_guess * first
            + Box.local_color * (local[1] - local[0])
            + corrections
        )
        odds += Box.region * sketch.spread(chance[np.newaxis])[0]
        odds += Box.tightness * _tightness(blurred(chance, sketch.axes, 4), places)
    return np.stack([np.zeros_like(odds), odds])


def surround(valid: np.ndarray, box: Window) -> np.ndarray:
    """Return the pixels to learn the background from: those outside the box, or else the rim."""
    outside = valid.copy()
    outside[box] = False
    return outside | rim_of(valid) if outside.sum() < _LEAST_OUTSIDE * valid.sum() else outside


def _first_guess(
    sketch: Sketch, inside: np.ndarray, outside: np.ndarray, places: list[np.ndarray]
) -> np.ndarray:
    barrier = barrier_distance(outside, sketch.colors, sketch.lengths)
    reached = inside & (barrier < UNREACHED)
    typical = barrier[reached].mean() if reached.any() else 0.0
    barrier = np.log((np.where(reached, barrier, typical * inside) + 0.05) / (typical + 0.05))

    central = _chance(2 - 3 * np.asarray(sum(place**2 for place in places))) * inside
    background, centre = sketch.log_density(np.stack([outside, central]), doubt=0.02)
    near = sketch.local_density(outside[np.newaxis])[0]
    near /= sketch.local_share(outside) + 1e-3
    place = sum(np.log(np.maximum(1 - place**2, 0.02)) for place in places)
    return (
        Box.bias
        + Box.barrier * barrier
        + Box.color * sketch.spread((centre - background)[np.newaxis])[0]
        - Box.near_color * (np.log(near + 1e-3) - centre)
        + Box.place * place
    ).astype(np.float32)


def _tightness(chance: np.ndarray, places: list[np.ndarray]) -> np.ndarray:
    """Favour the likeliest pixels of each row and column that has no likely pixel yet.

    A connected object that fills its box crosses them all (Lempitsky et al. 2009). A row in which
    nothing is even possible gets little, since the box may be loose.
    """
    bonus = np.zeros_like(chance)
    for axis, place in enumerate(places):
        best = chance.max(axis=tuple(set(range(chance.ndim)) - {axis}), keepdims=True)
        need = (1 - best) * (np.abs(place) < _REACH)
        np.maximum(bonus, need * chance / (best + 0.1), out=bonus)
    return bonus


def _corrections(sketch: Sketch, strokes: np.ndarray) -> np.ndarray:
    """Let each stroke claim the area round it, as far as the next edges."""
    odds = np.zeros(sketch.shape, np.float32)
    reach = _STROKE_REACH * odds.size ** (1 / odds.ndim)
    for sign, marks in zip((-1, 1), strokes, strict=True):
        if marks.any():
            fade = barrier_distance(marks, sketch.colors, sketch.lengths) / _STROKE_RANGE
            fade += geodesic_distance(at_seeds(marks), sketch.lengths) / reach
            odds += sign * Box.stroke * np.exp(-np.minimum(fade, 30))
    return odds


def _places(shape: tuple[int, ...], box: Window) -> list[np.ndarray]:
    """Return each axis's coordinate, from -1 to 1 across the box."""
    return [
        ((2 * index + 1 - side.start - side.stop) / (side.stop - side.start)).astype(np.float32)
        for index, side in zip(np.indices(shape, sparse=True), box, strict=True)
    ]


def _chance(odds: np.ndarray) -> np.ndarray:
    return probabilities(np.stack([np.zeros_like(odds), odds]))[1]
