"""Solving a `Problem` in passes over its tiles, and scoring the outcome."""

import math
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.errors import keyword, warn
from segcrf.base.windows import Window, area, grown, whole, within
from segcrf.problem.brackets import settle, units_of
from segcrf.problem.coarse import WHOLE_CELLS, Coarsening, wants_coarse_start
from segcrf.problem.descent import Descent
from segcrf.problem.passes import Tiling, Workspace
from segcrf.problem.problem import Problem
from segcrf.problem.result import Labelling, Outputs
from segcrf.problem.shares import Share, relaxed_bound, summed
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.pairwise import maxflow_backend
from segcrf.solvers.solution import Status
from segcrf.solvers.units import FLOAT_ROUNDING

# Measured at the peak of a tile's solve, with its margin.
_BYTES_PER_PIXEL, _BYTES_PER_COST = 130, 20


class _Found(NamedTuple):
    """Labels, and for each pass the time at which it ended and the energy that it saved."""

    labels: Any
    passes: list[tuple[float, float]]
    status: Status


def solve_in_tiles(
    problem: Problem,
    choice: SolverChoice,
    workspace: Workspace,
    values: np.ndarray,
    solve_level: Callable[[Problem], np.ndarray],
) -> Labelling:
    """Label i is stored as ``values[i]``. `solve_level` gives the labels of a coarse level."""
    started, is_cut = (
        time.perf_counter(),
        choice.cuts_exactly(problem) and choice.time_limit is None,
    )
    bytes_per_pixel = _BYTES_PER_PIXEL + _BYTES_PER_COST * problem.n_labels
    tiling = workspace.tiling(problem.shape, bytes_per_pixel, is_cut and choice.certify)
    choice.solve(problem.crf(whole((1,) * len(problem.shape))))  # refuses what no tile could solve
    descended = partial(_descended, problem, choice, tiling, workspace, solve_level)
    found = _bracketed(problem, choice, tiling, workspace, descended) if is_cut else descended(None)
    outputs = Outputs.of(problem, values, partial(workspace.array, tiling.tiles))
    finish = partial(_finish, problem, found, choice.certify, outputs)
    shares, bounds, sizes = zip(*workspace.each(finish, tiling.tiles), strict=True)
    workspace.discard(found.labels)
    total, bound = summed(shares), math.fsum(bounds) if choice.certify else None
    if found.status == "optimal":
        rounding = FLOAT_ROUNDING * units_of(problem).are_floats
        bound = total.energy - rounding * abs(total.energy - total.least_unary)
    ends, gains = zip(*found.passes, strict=True)
    energies = [
        (end - started, total.energy + math.fsum(gains[number:]))
        for number, end in enumerate(ends, 1)
    ]
    solution = total.solution(energies, bound, found.status, choice.solver)
    return outputs.labelling(sizes, solution, total.before_energy)


def _bracketed(
    problem: Problem,
    choice: SolverChoice,
    tiling: Tiling,
    workspace: Workspace,
    descended: Callable[[Any], _Found],
) -> _Found:
    labels, left = settle(problem, maxflow_backend(choice.maxflow), tiling, workspace)
    if not left:
        return _Found(labels, [(time.perf_counter(), 0.0)], "optimal")
    way_out = "more memory" if choice.certify else keyword("certify", True)
    warn(
        f"the result is not proven optimal: {left:,} pixels depend on regions over "
        f"{tiling.largest:,} pixels across. Use {way_out}, larger tiles, or less smoothness"
    )
    found = descended(labels)
    workspace.discard(labels)
    return found


def _descended(
    problem: Problem,
    choice: SolverChoice,
    tiling: Tiling,
    workspace: Workspace,
    solve_level: Callable[[Problem], np.ndarray],
    proven: Any,
) -> _Found:
    limit, start = math.inf if choice.time_limit is None else choice.time_limit, None
    deadline = time.time() + limit
    if wants_coarse_start(problem) and area(problem.region) > WHOLE_CELLS:
        grid = Coarsening(problem, tiling.side)
        start = grid.start(solve_level(grid.level(workspace.each(grid.pooled, grid.tiles))))
    descent, passes = Descent(problem, choice, deadline, start, proven), []
    for labels, gain, is_last in islice(descent.passes(tiling, workspace), choice.max_iter):
        passes.append((time.perf_counter(), gain))
        status: Status = "max_iter" if not is_last else "converged" if start is None else "banded"
        found = _Found(labels, passes, status)
        if time.time() >= deadline:
            return found._replace(status="time_limit")
    return found


def _finish(
    problem: Problem, found: _Found, certify: bool, outputs: Outputs, tile: Window
) -> tuple[Share, float, np.ndarray]:
    """Store the results of a tile. Return its share, a bound on that, and its classes' sizes."""
    costs = problem.costs(grown(tile, 1, problem.shape))
    labels, own = found.labels[costs.window], within(tile, costs.window)
    valid = None if costs.mask is None else costs.mask[own]
    sizes = outputs.store(tile, labels[own], costs.before[own], valid)
    needs_bound = certify and found.status != "optimal"
    bound = relaxed_bound(costs.share(tile), labels) if needs_bound else 0.0
    return Share.of(costs, tile, labels), bound, sizes
