"""The grid energy of `refine`: what is learnt from the whole map, and the local costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcrf.base.checks import finite_number
from segcrf.energy.contrast import mean_step, squared_steps, weights_of_steps
from segcrf.energy.grid import GridCRF
from segcrf.energy.pairwise import Pairwise
from segcrf.tasks.scene import Scene
from segcrf.tasks.scores import Scores
from segcrf.tasks.speckle import choose_smoothness

# The strongest edge of the image keeps this share of its weight, so specks on edges go too.
_WEIGHT_FLOOR = 0.05


@dataclass(frozen=True)
class Contrast:
    """An image's range of values, and the mean squared step between neighbours in that range."""

    low: float
    span: float
    mean: float = 0.0

    def squares(self, scene: Scene, mask: np.ndarray | None) -> np.ndarray:
        pixels = (scene.pixels.astype(np.float64) - self.low) / self.span
        if mask is not None:
            pixels[~mask] = 0
        return squared_steps(pixels.astype(np.float32), _connectivity(scene.shape), mask)


@dataclass(frozen=True)
class RefinePlan:
    """All that `refine` learns from a whole map. Any window's energy follows from it alone."""

    class_ids: tuple[int, ...]
    smoothness: float
    pairwise: Pairwise
    contrast: Contrast | None
    halo: int = 0

    @property
    def heaviest(self) -> float:
        """An upper bound on the edge weights."""
        return self.smoothness

    def energy(self, scores: Scores, scene: Scene | None) -> GridCRF:
        """Return the energy of a window. Masked pixels have no edges, so they keep their best."""
        connectivity = _connectivity(scores.best.shape)
        if scene is None or self.contrast is None:
            flat = np.zeros((*scores.best.shape, 1), np.float32)
            squares, mean = squared_steps(flat, connectivity, scores.mask), 1.0
        else:
            squares, mean = self.contrast.squares(scene, scores.mask), self.contrast.mean
        weights = weights_of_steps(squares, mean, connectivity, scores.spacing, _WEIGHT_FLOOR)
        weights *= np.float32(self.smoothness)
        return GridCRF(scores.costs, weights, self.pairwise, connectivity)


def plan_refine(
    samples: Sequence[tuple[Scores, Scene | None]], *, pairwise: Pairwise, smoothness: float | None
) -> RefinePlan:
    """Learn a plan from patches of the scores, each with its patch of the image if there is one."""
    class_ids = samples[0][0].class_ids
    if smoothness is None:
        smoothness = choose_smoothness([scores for scores, _ in samples])
    seen = [(scene, scores.mask) for scores, scene in samples if scene is not None]
    contrast = _learn_contrast(seen) if seen else None
    return RefinePlan(class_ids, finite_number(smoothness, "smoothness"), pairwise, contrast)


def _connectivity(shape: tuple[int, ...]) -> int:
    return 2 if len(shape) == 2 else 1


def _learn_contrast(seen: list[tuple[Scene, np.ndarray | None]]) -> Contrast:
    used = [scene.pixels if mask is None else scene.pixels[mask] for scene, mask in seen]
    low = min((float(pixels.min()) for pixels in used if pixels.size), default=0.0)
    high = max((float(pixels.max()) for pixels in used if pixels.size), default=0.0)
    scale = Contrast(low, high - low or 1.0)
    squares = np.concatenate([scale.squares(scene, mask).ravel() for scene, mask in seen])
    return Contrast(scale.low, scale.span, mean_step(squares))
