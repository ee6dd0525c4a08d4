"""Solving a problem whose image is in memory: by one cut, whole, or in tiles if it is large."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from segcrf.base.memory import memory_limit, require_memory
from segcrf.base.scene import Scene
from segcrf.base.threads import each_alone
from segcrf.base.windows import Shape, Tiles, Window, area, extent, placed_in, side_for
from segcrf.problem.coarse import WHOLE_CELLS, Coarsening, wants_coarse_start
from segcrf.problem.in_tiles import solve_in_tiles
from segcrf.problem.one_cut import LastCut, is_one_cut, solve_one_cut
from segcrf.problem.passes import Workspace
from segcrf.problem.problem import WAY_OUT, Problem
from segcrf.problem.result import Labelling, Outputs, full_mask, id_array
from segcrf.problem.solving import Solved, SolverChoice

_BYTES_PER_PIXEL = 12  # for the labels and `before`, under any strategy
_WHOLE_PIXELS_IF_LIGHT = 1 << 22  # under light smoothing a cut is quick, and only memory counts
_STORED_AT_ONCE = 1 << 20


def require_room(shape: Shape, input_bytes_per_pixel: int) -> None:
    """Refuse an input that no strategy in memory can take, before any pass over it."""
    size = math.prod(shape)
    needed = size * (_BYTES_PER_PIXEL + input_bytes_per_pixel)
    require_memory(needed, f"labelling {size:,} pixels", WAY_OUT)


def solve_in_memory(
    problem: Problem,
    choice: SolverChoice,
    values: np.ndarray | None = None,
    last: LastCut | None = None,
) -> Labelling:
    """Label i comes back as ``values[i]``, by default its class id."""
    scene, size = problem.image, area(problem.region)
    assert isinstance(scene, Scene)
    values = id_array(problem.class_ids) if values is None else values
    is_cut = choice.cuts_exactly(problem)
    is_small = size <= (WHOLE_CELLS if wants_coarse_start(problem) else _WHOLE_PIXELS_IF_LIGHT)
    if is_one_cut(problem, choice):
        found = _stored(problem, values, solve_one_cut(problem, choice, last))
    elif is_small or (is_cut and size * _whole_bytes(problem) < memory_limit() // 2):
        found = _stored(problem, values, _solved_whole(problem, choice))
    else:
        choice = replace(choice, certify=choice.certify or is_cut)
        found = solve_in_tiles(problem, choice, Workspace(), values, level_labels)
    # `result.crf` is built later, when the caller may have changed the array.
    kept = replace(problem, image=replace(scene, pixels=scene.pixels.copy()))
    figures = found.figures | {"_build_crf": kept.crf}
    return found._replace(mask=full_mask(scene.mask, scene.shape), figures=figures)


def level_labels(level: Problem) -> np.ndarray:
    """Solve a coarse level. Graph cuts do that whatever the solver, so all get the same start."""
    return solve_in_memory(level, SolverChoice(), np.arange(level.n_labels, dtype=np.int32)).labels


def _whole_bytes(problem: Problem) -> int:
    return 100 + 12 * problem.n_labels


def _solved_whole(problem: Problem, choice: SolverChoice) -> Solved:
    region = problem.region
    problem.require_room(region, _whole_bytes(problem))
    costs, start = problem.costs(region), None
    if wants_coarse_start(problem) and not choice.cuts_exactly(problem):
        grid = Coarsening(problem, 2 * max(extent(region)))
        cells = level_labels(grid.level([grid.pooled(region, costs)]))
        start = grid.start(cells).labels(problem, region)
    crf, before = costs.crf(), costs.before
    del costs  # the energy has its own copy
    solution = choice.solve(crf, start)
    return Solved(solution, solution.labels, before, crf.energy(before))


def _stored(problem: Problem, values: np.ndarray, solved: Solved) -> Labelling:
    """Beyond the problem's region the arrays keep their zeros: the id of a box's background."""
    shape = extent(problem.region)
    grid = Tiles.regular(problem.shape, max(problem.shape))
    outputs = Outputs.of(problem, values, partial(Workspace().array, grid))

    def store(tile: Window) -> np.ndarray:
        placed = placed_in(tile, problem.region)
        valid = problem.image.crop(placed).mask
        return outputs.store(placed, solved.labels[tile], solved.before[tile], valid)

    sizes = each_alone(store, Tiles.regular(shape, side_for(shape, _STORED_AT_ONCE)))
    return outputs.labelling(sizes, solved.solution, solved.before_energy)
