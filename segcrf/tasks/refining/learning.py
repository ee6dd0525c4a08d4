"""The problem of `refine`: the costs of the scores, and what is learnt from the whole map."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from segcrf.base.checks import has_frames
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Window
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.edges import Contrast, color_steps, offsets_of
from segcrf.costs.weights import Floor, Refine, Snap
from segcrf.energy.contrast import mean_step
from segcrf.problem.problem import Problem
from segcrf.solvers.start import cheapest
from segcrf.tasks.refining.request import RefineRequest
from segcrf.tasks.refining.scores import Scores, margins
from segcrf.tasks.refining.snapping import nearby_colors, snapping_bonus, unsure_width
from segcrf.tasks.refining.speckle import independence, least_smoothness, speckliness

# Smoothing starts to eat thin parts at the first of these margins, and is hard at the second.
# The balance grows between them.
_LIGHT_AND_HARD = (0.2, 0.5)
# For the edges from one pixel, in nats. Independent errors form no large clumps, so more smoothing
# would only wear away detail.
_ENOUGH_IF_INDEPENDENT = 5.8
_PIXELS_SURVEYED = 1 << 14
_LEAST_UNSURE_WIDTH = 1.0  # pixels
_CELLS_IN_DOUBT = 3  # across an outline in enlarged scores


@dataclass(frozen=True, eq=False)
class ScoreTerm:
    """The costs of the scores that `read` gives for a window, less a bonus for each class."""

    halo: ClassVar[int] = 0

    read: Callable[[Window], Scores]
    bonuses: np.ndarray

    def costs(self, scene: Scene) -> np.ndarray:
        costs = np.minimum(self.read(scene.window).costs, np.float32(_trusted_cost()))
        return np.subtract(costs, self._bonuses(scene), out=costs)

    def best(self, scene: Scene, costs: np.ndarray) -> np.ndarray:
        """Return the classifier's own labels, given this term's `costs`."""
        return cheapest(costs + self._bonuses(scene))

    def _bonuses(self, scene: Scene) -> np.ndarray:
        """Masked pixels get none, so that their best class stays best."""
        return self.bonuses if scene.mask is None else self.bonuses * scene.mask[..., np.newaxis]


def learn_problem(
    request: RefineRequest, guide: Image, read: Callable[[Window], Scores], cell_side: float
) -> tuple[Problem, dict[str, object]]:
    """Return the problem, and the guesses that went into it.

    `guide` is the image, or a flat one if there is none, with the mask of the scores. If those
    were enlarged, `cell_side` is how many pixels each spans, and otherwise 0.
    """
    patches, may_snap = guide.patches(), request.snap
    maps, edges = [read(patch.window) for patch in patches], _contrast(patches)
    if may_snap is None:
        may_snap = request.image is not None and request.smoothness != 0
    width = max(_CELLS_IN_DOUBT * cell_side, unsure_width(maps)) if may_snap else 0
    snap = bool(request.snap) or width >= _LEAST_UNSURE_WIDTH
    smoothness, balance, bonuses = _strengths(request, patches, maps, edges, snap)
    term = ScoreTerm(read, bonuses)
    problem = Problem(
        guide,
        maps[0].class_ids,
        (term, nearby_colors(guide, read, bonuses, width)) if snap else (term,),
        edges,
        smoothness,
        pairwise=request.pairwise_costs,
        blanks_masked=False,
        observed=partial(_best, read) if snap else term.best,
    )
    chosen = {"smoothness": smoothness, "balance": balance} | ({"snap": snap} if may_snap else {})
    return problem, {name: at for name, at in chosen.items() if getattr(request, name) is None}


def _strengths(
    request: RefineRequest,
    patches: Sequence[Scene],
    maps: Sequence[Scores],
    edges: Contrast,
    snap: bool,
) -> tuple[float, float, np.ndarray]:
    """Return the smoothness, the balance, and the bonus that this gives each class."""
    surveyed = np.concatenate([_survey(each, _PIXELS_SURVEYED // len(maps)) for each in maps])
    rarities, smoothness, balance = _rarities(maps, surveyed), request.smoothness, request.balance
    margin = _margin_at_stake(surveyed, _bonuses(rarities, Refine.balance))
    if smoothness is None:
        weights, steps = list(map(edges.weights, patches)), offsets_of(maps[0].best.ndim)
        least = least_smoothness(maps, weights, steps, _trusted_cost())
        # At one margin, a disc of radius 5 just pays for its outline where the image is flat.
        hard = margin * speckliness(maps)
        usual = np.mean(
            [each.sum() / max(1, np.count_nonzero(each.any(axis=0))) for each in weights]
        )
        if hard * usual > _ENOUGH_IF_INDEPENDENT:
            hard += independence(maps) * (_ENOUGH_IF_INDEPENDENT / usual - hard)
        smoothness = max(least, hard)
    if balance is None:
        hardness = smoothness / margin if margin else 0
        balance = float(np.interp(hardness, _LIGHT_AND_HARD, (0, Refine.balance)))
        if snap and rarities.any():
            balance = max(balance, min(1, snapping_bonus(surveyed) / float(rarities.max())))
    if snap and request.smoothness is None:
        smoothness = max(smoothness, Snap.smoothness)
    return float(smoothness), balance, _bonuses(rarities, balance).astype(np.float32)


def _best(read: Callable[[Window], Scores], scene: Scene, _: np.ndarray) -> np.ndarray:
    return read(scene.window).best


def _trusted_cost() -> float:
    return math.log(Refine.trusted_odds)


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
    each = np.minimum(margins(surveyed[at_stake]), _trusted_cost()) + bonuses[best[at_stake]]
    return float(each.mean()) if each.size else 0.0


def _bonuses(rarities: np.ndarray, balance: float) -> np.ndarray:
    return np.minimum(balance * rarities, Refine.most_bonus)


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


def _contrast(patches: Sequence[Scene]) -> Contrast:
    """All channels share one range, as a classifier's input usually does."""
    used = [pixels for patch in patches if (pixels := patch.valid_pixels()).size]
    low = min((float(pixels.min()) for pixels in used), default=0.0)
    high = max((float(pixels.max()) for pixels in used), default=0.0)
    ones = np.ones(patches[0].pixels.shape[-1])
    space = ColorSpace(low * ones, (high - low or 1.0) * ones, np.diag(ones))
    within = slice(1 if has_frames(patches[0].spacing) else 0, None)  # the first step is in time
    squares = [
        color_steps(space.colors(each.pixels), each.mask)[within].ravel() for each in patches
    ]
    return Contrast(space, mean_step(np.concatenate(squares)), Floor.refine)
