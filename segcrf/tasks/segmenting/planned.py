"""Solving the energy of a plan: with no hints, or with a model."""

import math

import numpy as np

from segcrf.base.scene import Scene
from segcrf.costs.edges import connectivity_of
from segcrf.costs.mixtures import Mixtures
from segcrf.costs.resample import enlarged, scattered, shrunk
from segcrf.energy.grid import GridCRF
from segcrf.problem.result import full_mask
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.segmenting.coarse_to_fine import (
    ALL_OPEN,
    EXACT,
    Field,
    Solved,
    best_labels,
    label_type,
    solve_band,
    solve_specks,
)
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.plan import SegmentPlan
from segcrf.tasks.segmenting.reduced import pyramid
from segcrf.tasks.segmenting.windows import Packing, require_room, whole

# Above this smoothness a cut must move flow a long way, and a coarse start pays.
_STRONG = 6.0
# Under lighter smoothing, all pixels are open in the last energy up to this many.
_LIGHT_ALL_OPEN = 4_200_000


def solve_plan(scene: Scene, plan: SegmentPlan, choice: SolverChoice, seed: int) -> Solved:
    """Solve the plan's energy on all pixels, or on a large image only where it is in doubt."""
    size, mixtures, start = math.prod(scene.shape), plan.model._appearance, None
    if isinstance(mixtures, Mixtures) and plan.smoothness > 0:
        field, hints = Field(mixtures, plan.edges, plan.smoothness, size), Hints.none(scene.shape)
        if plan.smoothness > _STRONG and len(levels := pyramid(scene)) > 1:
            start = _coarse_labels(scene, levels[0], field, seed)
            if size > ALL_OPEN:
                return solve_band(
                    levels[1:], field, hints, start, best_labels(scene, field), choice
                )
            start = enlarged(start, scene.shape)
        elif size > _LIGHT_ALL_OPEN:
            return solve_specks(scene, field, hints, choice)
    require_room(size, len(plan.class_ids))
    crf = plan.energy(scene)
    solution, before = choice.solve(crf, init=start), crf.unary.argmin(axis=-1)
    return Solved(
        Packing([whole(scene.shape)]), crf, solution, solution.labels, before, crf.energy(before)
    )


def _coarse_labels(scene: Scene, small: Scene, field: Field, seed: int) -> np.ndarray:
    """Solve at working size. A cell costs the mean of some true pixels, not its mean colour."""
    cells = tuple(
        min(2 * count, length) for count, length in zip(small.shape, scene.shape, strict=True)
    )
    picks = scattered(scene.shape, cells, seed)
    costs = field.mixtures.costs(scene.pixels[picks], None, scene.spacing)
    costs *= full_mask(scene.mask, scene.shape)[picks][..., np.newaxis]
    coarse = field.on(small)
    weights = coarse.edges.weights(small.pixels, small.mask, small.spacing)
    weights *= np.float32(coarse.smoothness)
    unary = shrunk(costs, small.shape).astype(np.float32)
    crf = GridCRF(unary, weights, connectivity=connectivity_of(len(cells)))
    return EXACT.solve(crf).labels.astype(label_type(field))
