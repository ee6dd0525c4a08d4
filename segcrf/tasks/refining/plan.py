"""The grid energy of `refine`: what is learnt from the whole map, and the local costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.checks import finite_number
from segcrf.base.errors import InputError, keyword
from segcrf.base.scene import Scene
from segcrf.energy.contrast import mean_step, squared_steps, weights_of_steps
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import offsets
from segcrf.energy.pairwise import Pairwise
from segcrf.tasks.refining.scores import Scores
from segcrf.tasks.refining.speckle import least_smoothness, margins, speckliness

Sample = tuple[Scores, Scene | None]

# Classifiers are wrong far more often than they say: no odds count for more than 100 to 1.
_TRUSTED_COST = math.log(100)
# The strongest edge of the image keeps this share of its weight, so specks on edges go too.
_WEIGHT_FLOOR = 0.15
# Smoothing starts to eat thin parts at the first of these margins, and is hard at the second.
# The balance grows between them, but stays below 1, where all classes would tie on average.
_LIGHT_AND_HARD = (0.2, 0.5)
_FULL_BALANCE = 0.5
_MOST_BONUS = 2.0  # under half of _TRUSTED_COST, so that a sure pixel stays sure
_STRONGEST = 1e20  # so that weights, and sums of them, fit in float32
_PIXELS_SURVEYED = 1 << 14


@dataclass(frozen=True)
class Contrast:
    """An image's range of values, and the mean squared step between neighbours in that range."""

    low: float = 0.0
    span: float = 1.0
    mean: float = 1.0

    def squares(self, scores: Scores, scene: Scene | None) -> np.ndarray:
        """Return the squared steps of the image. No image counts as a flat one."""
        if scene is None:
            pixels = np.zeros((*scores.best.shape, 1))
        else:
            pixels = np.subtract(scene.pixels, self.low, dtype=np.float64)
            if scores.mask is not None:
                pixels[~scores.mask] = 0
            pixels /= self.span
        return squared_steps(pixels.astype(np.float32), _connectivity(scores), scores.mask)

    def weights(self, squares: np.ndarray, scores: Scores) -> np.ndarray:
        """Turn squared steps into edge weights of at most 1, in place."""
        connectivity = _connectivity(scores)
        return weights_of_steps(squares, self.mean, connectivity, scores.spacing, _WEIGHT_FLOOR)


@dataclass(frozen=True)
class RefinePlan:
    """All that `refine` learns from a whole map. Any window's energy follows from it alone."""

    class_ids: tuple[int, ...]
    smoothness: float
    bonuses: tuple[float, ...]
    pairwise: Pairwise
    contrast: Contrast
    halo: int = 0

    @property
    def heaviest(self) -> float:
        """An upper bound on the edge weights."""
        return self.smoothness

    def unary(self, scores: Scores) -> np.ndarray:
        """Return the costs of a window. Masked pixels get no bonus, so their best stays best."""
        costs = np.minimum(scores.costs, np.float32(_TRUSTED_COST))
        used = True if scores.mask is None else scores.mask[..., np.newaxis]
        return np.subtract(costs, np.array(self.bonuses, np.float32), out=costs, where=used)

    def energy(self, scores: Scores, scene: Scene | None) -> GridCRF:
        """Return the energy of a window. Masked pixels have no edges."""
        weights = self.contrast.weights(self.contrast.squares(scores, scene), scores)
        weights *= np.float32(self.smoothness)
        return GridCRF(self.unary(scores), weights, self.pairwise, _connectivity(scores))


def plan_refine(
    samples: Sequence[Sample],
    *,
    pairwise: Pairwise,
    smoothness: float | None = None,
    balance: float | None = None,
) -> RefinePlan:
    """Learn a plan from patches of the scores, each with its patch of the image if there is one."""
    maps = [scores for scores, _ in samples]
    surveyed = np.concatenate([_survey(scores, _PIXELS_SURVEYED // len(maps)) for scores in maps])
    rarities = _rarities(maps, surveyed)
    margin = _margin_at_stake(surveyed, _bonuses(rarities, _FULL_BALANCE))
    contrast, weights = _learn_contrast(samples)
    if smoothness is None:
        steps = offsets(maps[0].best.ndim, _connectivity(maps[0]))
        least = least_smoothness(maps, weights, steps, _TRUSTED_COST)
        # At one margin, a disc of radius 5 just pays for its outline where the image is flat.
        smoothness = max(least, margin * speckliness(maps))
    smoothness = checked_strength(smoothness, "smoothness")
    if balance is None:
        hardness = smoothness / margin if margin else 0
        balance = float(np.interp(hardness, _LIGHT_AND_HARD, (0, _FULL_BALANCE)))
    check_balance(balance)
    bonuses = _bonuses(rarities, balance)
    return RefinePlan(maps[0].class_ids, smoothness, tuple(bonuses.tolist()), pairwise, contrast)


def check_balance(balance: float | None) -> None:
    if balance is not None and finite_number(balance, "balance") > 1:
        raise InputError(f"{keyword('balance')} must be from 0 to 1; got {balance!r}")


def checked_strength(value: float, name: str, positive: bool = False) -> float:
    """Return a smoothness, weight or reach as a float."""
    if finite_number(value, name, positive) > _STRONGEST:
        raise InputError(f"{keyword(name)} must be at most {_STRONGEST:g}; got {value!r}")
    return float(value)


def _connectivity(scores: Scores) -> int:
    # Diagonals keep outlines round and slanted lines whole; in a volume they would triple the work.
    return 2 if scores.best.ndim == 2 else 1


def _used(values: np.ndarray, scores: Scores) -> np.ndarray:
    return values if scores.mask is None else values[scores.mask]


def _survey(scores: Scores, count: int) -> np.ndarray:
    """Return the costs of up to `count` unmasked pixels, spread evenly, with a row for each."""
    costs = _used(scores.costs, scores).reshape(-1, len(scores.class_ids))
    return costs[np.linspace(0, len(costs) - 1, min(count, len(costs))).astype(np.intp)]


def _margin_at_stake(surveyed: np.ndarray, bonuses: np.ndarray) -> float:
    """Return by how much a pixel outside the commonest class prefers its own, bonus included.

    Those pixels are what smoothing can erase; a sure background says nothing of their strength.
    """
    best = surveyed.argmin(axis=1)
    at_stake = best != np.bincount(best, minlength=1).argmax()
    each = np.minimum(margins(surveyed[at_stake]), _TRUSTED_COST) + bonuses[best[at_stake]]
    return float(each.mean()) if each.size else 0.0


def _bonuses(rarities: np.ndarray, balance: float) -> np.ndarray:
    return np.minimum(balance * rarities, _MOST_BONUS)


def _rarities(maps: Sequence[Scores], surveyed: np.ndarray) -> np.ndarray:
    """Return the log of how many times rarer each class is than the commonest.

    Every pixel's score includes its class's prior. A region that smoothing binds together pays
    that once a pixel instead of once, so rare classes shrink unless part of it is paid back.
    A class that is nowhere best gets 0: there is nothing of it to keep.
    """
    chances = np.exp(-surveyed)
    priors = (chances / chances.sum(axis=1, keepdims=True)).sum(axis=0, dtype=np.float64)
    is_seen = np.zeros(len(priors), bool)
    for scores in maps:
        is_seen[_used(scores.best, scores)] = True
    rarities = np.zeros(len(priors))
    rarities[is_seen] = np.log(priors.max() / priors[is_seen])
    return rarities


def _learn_contrast(samples: Sequence[Sample]) -> tuple[Contrast, list[np.ndarray]]:
    """Return the image's contrast, and the edge weights of each sample under it."""
    used = [_used(scene.pixels, scores) for scores, scene in samples if scene is not None]
    low = min((float(pixels.min()) for pixels in used if pixels.size), default=0.0)
    high = max((float(pixels.max()) for pixels in used if pixels.size), default=0.0)
    contrast = Contrast(low, high - low or 1.0)
    squares = [contrast.squares(*sample) for sample in samples]
    contrast = replace(contrast, mean=mean_step(np.concatenate([s.ravel() for s in squares])))
    pairs = zip(squares, samples, strict=True)
    return contrast, [contrast.weights(steps, scores) for steps, (scores, _) in pairs]
