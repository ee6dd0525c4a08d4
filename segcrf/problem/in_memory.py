"""Solving a problem whose image is in memory: whole, or banded if it is large."""

import math
from dataclasses import replace

import numpy as np

from segcrf.base.memory import require_memory
from segcrf.base.scene import Scene
from segcrf.base.windows import Shape, area, extent
from segcrf.problem.banded import solve_banded
from segcrf.problem.coarse import WHOLE_CELLS, Coarsening, wants_coarse_start
from segcrf.problem.one_cut import is_one_cut, solve_one_cut
from segcrf.problem.problem import WAY_OUT, Problem
from segcrf.problem.result import Labelling, full_mask, id_array, solution_fields
from segcrf.problem.solving import Solved, SolverChoice
from segcrf.solvers.pairwise import CUT_SOLVERS

_BYTES_PER_PIXEL = 12  # for the labels and `before`, under any strategy
_WHOLE_PIXELS_IF_LIGHT = 1 << 22  # under light smoothing a cut is quick, and only memory counts


def require_room(shape: Shape, input_bytes_per_pixel: int) -> None:
    """Refuse an input that no strategy in memory can take, before any pass over it."""
    size = math.prod(shape)
    needed = size * (_BYTES_PER_PIXEL + input_bytes_per_pixel)
    require_memory(needed, f"labelling {size:,} pixels", WAY_OUT)


def solve_in_memory(problem: Problem, choice: SolverChoice) -> Labelling:
    scene = problem.image
    assert isinstance(scene, Scene)
    solved = _solved(problem, choice)
    labels, sizes = _named(problem, scene.mask, solved.labels)
    before, before_sizes = _named(problem, scene.mask, solved.before)
    # `result.crf` is built later, when the caller may have changed the array.
    kept = replace(problem, image=replace(scene, pixels=scene.pixels.copy()))
    figures = solution_fields(solved.solution)
    figures |= {"before_energy": solved.before_energy, "_build_crf": kept.crf}
    mask = full_mask(scene.mask, scene.shape)
    return Labelling(labels, before, mask, sizes, before_sizes, figures)


def wants_band(problem: Problem) -> bool:
    limit = WHOLE_CELLS if wants_coarse_start(problem) else _WHOLE_PIXELS_IF_LIGHT
    return area(problem.region) > limit


def level_labels(level: Problem) -> np.ndarray:
    """Solve a coarse level. Graph cuts do that whatever the solver, so all get the same start."""
    return _solved(level, SolverChoice()).labels


def _solved(problem: Problem, choice: SolverChoice) -> Solved:
    if is_one_cut(problem, choice):
        return solve_one_cut(problem, choice)
    if wants_band(problem) and not (problem.n_labels == 2 and choice.solver in CUT_SOLVERS):
        return solve_banded(problem, choice, level_labels)
    return _solved_whole(problem, choice)


def _solved_whole(problem: Problem, choice: SolverChoice) -> Solved:
    region = problem.region
    problem.require_room(region, 100 + 12 * problem.n_labels)
    costs, start = problem.costs(region), None
    if wants_coarse_start(problem) and not (problem.n_labels == 2 and choice.solver in CUT_SOLVERS):
        grid = Coarsening(problem, 2 * max(extent(region)))
        cells = level_labels(grid.level([grid.pooled(region, costs)]))
        start = grid.start(cells).labels(problem, region)
    crf, before = costs.crf(), costs.before
    del costs  # the energy has its own copy
    solution = choice.solve(crf, start)
    return Solved(solution, solution.labels, before, crf.energy(before))


def _named(
    problem: Problem, mask: np.ndarray | None, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the whole image's class ids given the labels of its region, and the classes' sizes."""
    ids = id_array(problem.class_ids)
    named = np.zeros(problem.shape, ids.dtype)
    if (np.diff(ids) == 1).all():  # faster than a look-up
        np.add(labels, ids[0], out=named[problem.region], casting="unsafe")
    else:
        named[problem.region] = ids[labels]
    if mask is not None:
        labels = labels[mask[problem.region]]
        named *= mask if problem.blanks_masked else True
    return named, np.array([np.count_nonzero(labels == label) for label in range(len(ids))])
