"""How likely each pixel in a box is to be the object, in log-odds."""

import math

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.windows import Window
from segcrf.costs.paths import UNREACHED, at_seeds, geodesic_distance
from segcrf.costs.resample import blurred
from segcrf.costs.sketch import Sketch, backdrop_of, chance_of, rim_of, soft_log
from segcrf.costs.weights import Box, BoxRefit, Cues

_REFITS = 3
# The object comes within these shares of the half-width of each side of a tight and a loose box.
_TIGHT_REACH, _LOOSE_REACH = 0.92, 0.65
_MARGIN = 1 / 7  # of a box's length: what a loose box leaves empty at each end
# If less than this share of the sketch lies outside the box, the image's border stands in.
_LEAST_OUTSIDE = 0.04


@remembered
def box_odds(sketch: Sketch, box: Window) -> np.ndarray:
    cues = _BoxCues(sketch, box)
    odds = first = Box.weigh(cues.first())
    fit = cues.fit(chance_of(first))
    for _ in range(_REFITS):
        odds = BoxRefit.weigh(cues.refitted(chance_of(odds), fit) | {"first_guess": first})
    return odds


def surround(valid: np.ndarray, box: Window) -> np.ndarray:
    """Return the pixels to learn the background from: those outside the box, or else the rim."""
    outside = valid.copy()
    outside[box] = False
    is_scant = outside.sum() < _LEAST_OUTSIDE * valid.sum()
    return outside | backdrop_of(valid) if is_scant else outside


class _BoxCues:
    def __init__(self, sketch: Sketch, box: Window) -> None:
        self.sketch, self.box, self.outside = sketch, box, surround(sketch.valid, box)
        self.inside = np.zeros(sketch.shape, bool)
        self.inside[box] = sketch.valid[box]
        # Each axis's coordinate, from -1 to 1 across the box.
        indices: tuple[np.ndarray, ...] = np.indices(sketch.shape, sparse=True)
        self.places = [
            ((2 * index + 1 - side.start - side.stop) / (side.stop - side.start)).astype(np.float32)
            for index, side in zip(indices, box, strict=True)
        ]
        self.radius_squared = np.asarray(sum(place**2 for place in self.places))

    def first(self) -> Cues:
        sketch, outside, backdrop = self.sketch, self.outside, backdrop_of(self.sketch.valid)
        central = chance_of(2 - 3 * self.radius_squared) * self.inside
        members = np.stack([outside, central, rim_of(self.inside)])
        background, centre, outline = sketch.log_density(members, doubt=0.02)
        sizes, moments = sketch.counts(np.stack([sketch.valid, self.radius_squared]))
        scatter = soft_log(moments / (sizes + 1e-3), 0.05).take(sketch.words)
        color, unlike_outline, scatter, leak = sketch.spread(
            np.stack([centre - background, centre - outline, scatter, outside | backdrop])
        )
        near = sketch.local_density(outside[np.newaxis])[0] / (sketch.local_share(outside) + 1e-3)
        lengths = np.sqrt(2 * sketch.lengths_across(chance_of(unlike_outline)[np.newaxis]))
        return {
            "bias": 1,
            "color": color,
            "scatter": scatter,
            "near_color": soft_log(near, 1e-3) - centre,
            "barrier": self._relative(sketch.barrier(outside), 0.05),
            "far_barrier": self._relative(sketch.barrier(backdrop), 0.05),
            "geodesic": self._relative(sketch.geodesic(outside), 1),
            "class_geodesic": self._relative(geodesic_distance(at_seeds(outside), lengths), 0.1),
            "leak": soft_log(leak, 0.01),
        }

    def fit(self, chance: np.ndarray) -> float:
        """Return how tight the box seems, from 0 to 1, by the chances at its emptiest side."""
        chance, sides = blurred(chance * self.inside, self.sketch.axes, 4)[self.box], []
        for axis, length in enumerate(chance.shape):
            best, margin = _best_across(chance, axis).ravel(), math.ceil(_MARGIN * length)
            sides += [best[:margin].mean(), best[-margin:].mean()]
        return math.sqrt(min(sides))

    def refitted(self, chance: np.ndarray, fit: float) -> Cues:
        sketch, chance = self.sketch, chance * self.inside
        background, foreground = sketch.log_density(np.stack([1 - chance, chance]), doubt=0.02)
        color, region = sketch.spread(np.stack([foreground - background, chance]))
        # The box may clip the object, so what looks like it outside teaches neither class.
        clipped = chance_of(3 * color - 1) * ~self.inside
        local = sketch.local_log_density(np.stack([(1 - chance) * (1 - clipped), chance]))
        smooth = blurred(chance, sketch.axes, 4)
        core = smooth * np.exp(-self.radius_squared)
        return {
            "bias": 1,
            "color": color,
            "local_color": local[1] - local[0],
            "region": region,
            "remoteness": self._relative(sketch.geodesic(core >= 0.8 * core.max()), 1),
            "radius": np.sqrt(self.radius_squared),
            "fit": fit,
            "tightness": fit * self._tightness(smooth, _TIGHT_REACH),
            "inner_tightness": self._tightness(smooth, _LOOSE_REACH),
        }

    def _relative(self, distances: np.ndarray, softening: float) -> np.ndarray:
        """Return the log of distances over their mean in the box; 0 where a mask cuts them off."""
        reached = distances < UNREACHED
        counted = distances[reached & self.inside]
        typical = counted.sum() / max(1, len(counted))
        return np.where(reached, soft_log(distances, softening) - soft_log(typical, softening), 0)

    def _tightness(self, chance: np.ndarray, reach: float) -> np.ndarray:
        """Favour the likeliest pixels of each row and column that has no likely pixel yet.

        A connected object that fills its box crosses them all (Lempitsky et al. 2009). A row in
        which nothing is even possible gets little, since the box may be loose.
        """
        bonus = np.zeros_like(chance)
        for axis, place in enumerate(self.places):
            best = _best_across(chance, axis)
            need = (1 - best) * (np.abs(place) < reach)
            np.maximum(bonus, need * chance / (best + 0.1), out=bonus)
        return bonus


def _best_across(chance: np.ndarray, axis: int) -> np.ndarray:
    return chance.max(axis=tuple(set(range(chance.ndim)) - {axis}), keepdims=True)
