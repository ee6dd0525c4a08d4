"""The strategy for images beyond memory: solving a `Problem` in tiles, and scoring the outcome."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from segcrf.base.errors import keyword, warn
from segcrf.base.windows import Window, grown, whole, within
from segcrf.io.scratch import Scratch, ScratchArray
from segcrf.problem.coarse import Coarsening, wants_coarse_start
from segcrf.problem.in_memory import level_labels, wants_band
from segcrf.problem.problem import Problem
from segcrf.problem.result import Labelling, full_mask, id_array, solution_fields
from segcrf.problem.shares import Share, relaxed_bound, summed
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.cuts.binary import cut_rounding
from segcrf.solvers.cuts.metrics import allows_swap
from segcrf.solvers.pairwise import CUT_SOLVERS, maxflow_backend
from segcrf.solvers.solution import Status
from segcrf.solvers.units import Units, safe_bound
from segcrf.tiled.descent import Descent
from segcrf.tiled.exact import common_precisions, settle
from segcrf.tiled.passes import Tiling, each_tile

# Measured at the peak of a tile's solve, with its margin.
_BYTES_PER_PIXEL, _BYTES_PER_COST = 130, 20
_FILE_DTYPES = (np.uint8, np.uint16, np.int32)


class _Found(NamedTuple):
    """Labels, and for each pass the time at which it ended and the energy that it saved."""

    labels: ScratchArray
    passes: list[tuple[float, float]]
    status: Status
    units: Units | None = None  # those in which the labels are optimal, if they are


def solve_in_tiles(
    problem: Problem,
    choice: SolverChoice,
    tile: int | None,
    scratch: Scratch,
    values: np.ndarray | None = None,
) -> Labelling:
    """Return arrays in `scratch`. Label i is stored as ``values[i]``, by default its class id."""
    values = id_array(problem.class_ids, _FILE_DTYPES) if values is None else values
    bytes_per_pixel = _BYTES_PER_PIXEL + _BYTES_PER_COST * problem.n_labels
    tiling = Tiling(problem.shape, tile, bytes_per_pixel, choice.certify and problem.n_labels == 2)
    started = time.perf_counter()
    after, before = (scratch.array(tiling.tiles, values.dtype, values.shape[1:]) for _ in range(2))
    mask = scratch.array(tiling.tiles, np.dtype(bool))
    for found in _minimise(problem, choice, tiling, scratch):
        finish = _Finish(problem, found, choice.certify, values, after, before, mask)
        shares, bounds, roundings, sizes = zip(*each_tile(finish, tiling.tiles), strict=True)
        found.labels.remove()
        total = summed(shares)
        excess = abs(total.energy - total.least_unary)
        if found.units is None or found.units.suffice(math.fsum(roundings), excess):
            break
    ends, gains = zip(*found.passes, strict=True)
    energies = [
        (end - started, total.energy + math.fsum(gains[number:]))
        for number, end in enumerate(ends, 1)
    ]
    bound = math.fsum(bounds) if choice.certify or found.units else None
    figures = solution_fields(total.solution(energies, bound, found.status, choice.solver))
    figures |= {"before_energy": total.before_energy, "_build_crf": problem.crf}
    size_after, size_before = np.sum(sizes, axis=0)
    return Labelling(after, before, mask, size_after, size_before, figures)


def _minimise(
    problem: Problem, choice: SolverChoice, tiling: Tiling, scratch: Scratch
) -> Iterator[_Found]:
    """Yield an answer, and after an optimum in some units, that in finer ones."""
    problem.crf(whole((1,) * len(problem.shape)))  # refuses what no tile could build
    is_cut = choice.solver in CUT_SOLVERS and problem.n_labels == 2
    if not is_cut or not allows_swap(problem.pairwise.costs(2)):
        yield _descended(problem, choice, tiling, scratch, None)
        return
    for units in common_precisions(problem):
        labels, left = settle(problem, units, maxflow_backend(choice.maxflow), tiling, scratch)
        if left:
            break
        yield _Found(labels, [(time.perf_counter(), 0.0)], "optimal", units)
    way_out = "more memory" if choice.certify else keyword("certify", True)
    warn(
        f"the result is not proven optimal: {left:,} pixels depend on regions over "
        f"{tiling.largest:,} pixels across. Use {way_out}, larger tiles, or less smoothness"
    )
    found = _descended(problem, choice, tiling, scratch, labels)
    labels.remove()
    yield found


def _descended(
    problem: Problem,
    choice: SolverChoice,
    tiling: Tiling,
    scratch: Scratch,
    proven: ScratchArray | None,
) -> _Found:
    start = None
    if wants_coarse_start(problem) and wants_band(problem):
        grid = Coarsening(problem, tiling.side)
        start = grid.start(level_labels(grid.level(each_tile(grid.pooled, grid.tiles))))
    descent = Descent(problem, replace(choice, certify=False, max_iter=None), start, proven)
    passes = []
    for outcome in islice(descent.passes(tiling, scratch), choice.max_iter):
        labels, gain, is_last = outcome
        passes.append((time.perf_counter(), gain))
    status: Status = "max_iter" if not is_last else "converged" if start is None else "banded"
    return _Found(labels, passes, status)


@dataclass(frozen=True, eq=False)
class _Finish:
    """Stores the results of a tile, and scores its share."""

    problem: Problem
    found: _Found
    certify: bool
    values: np.ndarray
    after: ScratchArray
    before: ScratchArray
    mask: ScratchArray

    def __call__(self, tile: Window) -> tuple[Share, float, float, list[np.ndarray]]:
        """Return the share, its bound and rounding, and its classes' sizes after and before."""
        costs = self.problem.costs(grown(tile, 1, self.problem.shape))
        labels, own = self.found.labels[costs.window], within(tile, costs.window)
        self.mask[tile] = valid = full_mask(costs.mask, labels.shape)[own]
        sizes = [
            self._store(self.after, tile, labels[own], valid),
            self._store(self.before, tile, costs.before[own], valid),
        ]
        bound = rounding = 0.0
        if self.found.units is not None:
            share = costs.share(tile)
            rounding = cut_rounding(share, self.found.units, labels.ravel())
            bound = safe_bound(share, share.energy(labels) - rounding)
        elif self.certify:
            bound = relaxed_bound(costs.share(tile), labels)
        return Share.of(costs, tile, labels), bound, rounding, sizes

    def _store(
        self, array: ScratchArray, tile: Window, labels: np.ndarray, valid: np.ndarray
    ) -> np.ndarray:
        values = self.values[labels]
        array[tile] = values * valid if self.problem.blanks_masked else values
        return np.bincount(labels[valid], minlength=len(self.values))
