"""How likely each pixel in a box is to be the object, in log-odds."""

import math

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.windows import Window, outside, whole
from segcrf.costs.cues.paths import UNREACHED, at_seeds, geodesic_distance
from segcrf.costs.weights import Box, BoxRefit, Cues
from segcrf.costs.working_image import WorkingImage, backdrop_of, chance_of, rim_of, soft_log
from segcrf.imaging.blur import binomial

_REFITS = 3
_REACH = 0.92  # the object comes within this share of the half-width of each side of a tight box
_MARGIN = 1 / 7  # of a box's length: what a loose box leaves empty at each end
# If less than this share of the working image lies outside the box, the image's border stands in.
_LEAST_OUTSIDE = 0.04
# The mean chance of the object just outside a box that may clip it, and one that surely does.
_CLIPPING = (0.01, 0.04)


@remembered
def box_odds(working: WorkingImage, box: Window) -> np.ndarray:
    """If the object seems to run on past the box, what lies there is no sample of background."""
    odds, beyond = enclosed_odds(working, box), outside(box, whole(working.shape))
    ring = beyond & working.valid & (binomial(beyond, working.axes, 1) < 1)
    clipping = np.interp(chance_of(odds)[ring].sum() / max(1, ring.sum()), _CLIPPING, (0, 1))
    if clipping:
        sides = zip(box, working.shape, strict=True)
        widest = tuple(slice(min(1, side.start), max(end - 1, side.stop)) for side, end in sides)
        odds += np.float32(clipping) * (enclosed_odds(working, widest) - odds)
    return odds


@remembered
def enclosed_odds(working: WorkingImage, box: Window) -> np.ndarray:
    """Return the log-odds of an object that the box holds whole."""
    cues = _BoxCues(working, box)
    odds = first = Box.weigh(cues.first())
    fit = cues.fit(chance_of(first))
    for _ in range(_REFITS):
        odds = BoxRefit.weigh(cues.refitted(chance_of(odds), fit) | {"first_guess": first})
    return odds


def surround(valid: np.ndarray, box: Window) -> np.ndarray:
    """Return the pixels to learn the background from: those outside the box, or else the rim."""
    beyond = valid & outside(box, whole(valid.shape))
    is_scant = beyond.sum() < _LEAST_OUTSIDE * valid.sum()
    return beyond | backdrop_of(valid) if is_scant else beyond


class _BoxCues:
    def __init__(self, working: WorkingImage, box: Window) -> None:
        self.working, self.box, self.outside = working, box, surround(working.valid, box)
        self.inside = np.zeros(working.shape, bool)
        self.inside[box] = working.valid[box]
        self.overhang = working.hierarchy.log_share(self.outside, 0.02)
        # Each axis's coordinate, from -1 to 1 across the box.
        indices: tuple[np.ndarray, ...] = np.indices(working.shape, sparse=True)
        self.places = [
            ((2 * index + 1 - side.start - side.stop) / (side.stop - side.start)).astype(np.float32)
            for index, side in zip(indices, box, strict=True)
        ]
        self.radius_squared = np.asarray(sum(place**2 for place in self.places))

    def first(self) -> Cues:
        working, pooled = self.working, self.working.hierarchy.pooled
        central = chance_of(2 - 3 * self.radius_squared) * self.inside
        members = np.stack([self.outside, central, rim_of(self.inside)])
        background, centre, outline = working.log_density(members, doubt=0.02)
        color, unlike_outline = working.spread(np.stack([centre - background, centre - outline]))
        lengths = np.sqrt(2 * working.lengths_across(chance_of(unlike_outline)[np.newaxis]))
        geodesic = geodesic_distance(at_seeds(self.outside), lengths)
        return {
            "bias": 1,
            "overhang": self.overhang,
            "color": color,
            "pooled_color": pooled(color),
            "barrier": pooled(self._relative(working.barrier(backdrop_of(working.valid)), 0.05)),
            "class_geodesic": pooled(self._relative(geodesic, 0.1)),
        }

    def fit(self, chance: np.ndarray) -> float:
        """Return how tight the box seems, from 0 to 1, by the chances at its emptiest side."""
        chance, sides = binomial(chance * self.inside, self.working.axes, 4)[self.box], []
        for axis, length in enumerate(chance.shape):
            best, margin = _best_across(chance, axis).ravel(), math.ceil(_MARGIN * length)
            sides += [best[:margin].mean(), best[-margin:].mean()]
        return math.sqrt(min(sides))

    def refitted(self, chance: np.ndarray, fit: float) -> Cues:
        working, chance = self.working, chance * self.inside
        background, foreground = working.log_density(np.stack([1 - chance, chance]), doubt=0.02)
        color = working.spread((foreground - background)[np.newaxis])[0]
        # The box may clip the object, so what looks like it outside teaches neither class.
        clipped = chance_of(3 * color - 1) * ~self.inside
        local = working.local_log_density(np.stack([(1 - chance) * (1 - clipped), chance]))
        smooth = binomial(chance, working.axes, 4)
        core, tightness = smooth * np.exp(-self.radius_squared), fit * self._tightness(smooth)
        return {
            "bias": 1,
            "overhang": self.overhang,
            "color": color,
            "local_color": local[1] - local[0],
            "vote": working.hierarchy.pooled(chance),
            "remoteness": self._relative(working.geodesic(core >= 0.8 * core.max()), 1),
            "fit": fit,
            "tightness": tightness + working.hierarchy.pooled(tightness),
        }

    def _relative(self, distances: np.ndarray, softening: float) -> np.ndarray:
        """Return the log of distances over their mean in the box; 0 where a mask cuts them off."""
        reached = distances < UNREACHED
        counted = distances[reached & self.inside]
        typical = counted.sum() / max(1, len(counted))
        return np.where(reached, soft_log(distances, softening) - soft_log(typical, softening), 0)

    def _tightness(self, chance: np.ndarray) -> np.ndarray:
        """Favour the likeliest pixels of each row and column that has no likely pixel yet.

        A connected object that fills its box crosses them all (Lempitsky et al. 2009). A row in
        which nothing is even possible gets little, since the box may be loose.
        """
        bonus = np.zeros_like(chance)
        for axis, place in enumerate(self.places):
            best = _best_across(chance, axis)
            need = (1 - best) * (np.abs(place) < _REACH)
            np.maximum(bonus, need * chance / (best + 0.1), out=bonus)
        return bonus


def _best_across(chance: np.ndarray, axis: int) -> np.ndarray:
    return chance.max(axis=tuple(set(range(chance.ndim)) - {axis}), keepdims=True)
