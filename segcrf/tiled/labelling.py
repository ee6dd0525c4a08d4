"""Minimising a `Field` in tiles, and scoring the outcome as a labelling of the whole image."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.errors import warn
from segcrf.base.windows import Window, grown, whole, within
from segcrf.energy.grid import GridCRF
from segcrf.io.scratch import Scratch, ScratchArray
from segcrf.problem.result import full_mask, solution_fields
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.cuts.binary import cut_rounding
from segcrf.solvers.cuts.moves import allows_swap
from segcrf.solvers.solution import HistoryEntry, Solution, Status
from segcrf.solvers.solve import CUT_SOLVERS, maxflow_backend, solve
from segcrf.solvers.units import Units, safe_bound
from segcrf.tiled.descent import descend
from segcrf.tiled.exact import OPEN, common_units, settle
from segcrf.tiled.field import Costs, Field
from segcrf.tiled.passes import Tiling, each_tile

# A tile's share of a lower bound, from its share of the energy and the labels.
Bound = Callable[[GridCRF, np.ndarray], float]


class Labelled(NamedTuple):
    """The arrays of a result, its fields that tell of the energy, and the labels it erased."""

    after: ScratchArray
    before: ScratchArray
    mask: ScratchArray
    figures: dict[str, Any]
    erased: np.ndarray


class _Found(NamedTuple):
    """Labels, and for each pass the time at which it ended and the energy that it saved."""

    labels: ScratchArray
    passes: list[tuple[float, float]]
    status: Status
    bound: Bound | None


def label_field(
    field: Field,
    values: np.ndarray,
    choice: SolverChoice,
    tile: int | None,
    scratch: Scratch,
    blanks_masked: bool = False,
) -> Labelled:
    """Minimise `field`. Label i is stored as ``values[i]``, and if asked, a masked pixel as 0."""
    tiling, started = Tiling(field.shape, tile, field.bytes_per_pixel), time.perf_counter()
    found = _minimise(field, choice, tiling, scratch)
    after, before = (scratch.array(tiling.tiles, values.dtype, values.shape[1:]) for _ in range(2))
    mask = scratch.array(tiling.tiles, np.dtype(bool))
    finish = _Finish(field, found.labels, found.bound, values, blanks_masked, after, before, mask)
    shares, sizes = zip(*each_tile(finish, tiling.tiles), strict=True)
    found.labels.remove()
    energy, before_energy, least_unary, bound = map(math.fsum, zip(*shares, strict=True))
    lower_bound = None if found.bound is None else min(bound, energy)
    ends, gains = zip(*found.passes, strict=True)
    history = tuple(
        HistoryEntry(number, end - started, energy + math.fsum(gains[number:]), lower_bound)
        for number, end in enumerate(ends, 1)
    )
    solution = Solution(
        np.empty(0), energy, lower_bound, found.status, history, choice.solver, least_unary
    )
    figures = solution_fields(solution) | {"before_energy": before_energy}
    size_after, size_before = np.sum(sizes, axis=0)
    return Labelled(after, before, mask, figures, (size_before > 0) & (size_after == 0))


def _minimise(field: Field, choice: SolverChoice, tiling: Tiling, scratch: Scratch) -> _Found:
    # Building one pixel's costs here also refuses what no tile could build.
    corner = field.costs(whole((1,) * len(field.shape)))
    is_cut = choice.solver in CUT_SOLVERS and field.n_labels == 2
    if not is_cut or not allows_swap(corner.pairwise.costs(2)):
        return _descended(field, choice, tiling, scratch)
    units = common_units(field, corner)
    labels, left = settle(field, units, maxflow_backend(choice.maxflow), tiling, scratch)
    if not left:
        return _Found(labels, [(time.perf_counter(), 0.0)], "optimal", partial(_cut_bound, units))
    warn(
        f"the result is not proven optimal: {left:,} pixels depend on regions over "
        f"{tiling.largest:,} pixels across. Use larger tiles than that, or less smoothness"
    )
    rest = replace(field, build=partial(_with_known_pinned, field.build, labels))
    found = _descended(rest, choice, tiling, scratch)
    labels.remove()
    return found


def _descended(field: Field, choice: SolverChoice, tiling: Tiling, scratch: Scratch) -> _Found:
    passes = []
    in_a_tile = replace(choice, certify=False, max_iter=None)
    for outcome in islice(descend(field, in_a_tile, tiling, scratch), choice.max_iter):
        labels, gain, is_last = outcome
        passes.append((time.perf_counter(), gain))
    bound = _relaxed_bound if choice.certify else None
    return _Found(labels, passes, "converged" if is_last else "max_iter", bound)


def _with_known_pinned(build: Callable[[Window], Costs], known: ScratchArray, box: Window) -> Costs:
    labels = known[box]
    return build(box).pinned(labels != OPEN, labels)


def _cut_bound(units: Units, share: GridCRF, labels: np.ndarray) -> float:
    """The labels are optimal in `units`, so only the rounding to those is in doubt."""
    return safe_bound(share, share.energy(labels) - cut_rounding(share, units, labels.ravel()))


def _relaxed_bound(share: GridCRF, labels: np.ndarray) -> float:
    """The shares add up to the energy, so their separate minima add up to no more than its."""
    bound = solve(share, "icm", init=labels, max_iter=1, certify=True).lower_bound
    assert bound is not None
    return bound


@dataclass(frozen=True, eq=False)
class _Finish:
    """Stores the results of a tile, and scores its share: its pixels and the edges from them."""

    field: Field
    labels: ScratchArray
    bound: Bound | None
    values: np.ndarray
    blanks_masked: bool
    after: ScratchArray
    before: ScratchArray
    mask: ScratchArray

    def __call__(self, tile: Window) -> tuple[tuple[float, ...], list[np.ndarray]]:
        """Return the share's energies and bound, and its classes' sizes after and before."""
        window = grown(tile, 1, self.field.shape)
        costs, labels, own = self.field.costs(window), self.labels[window], within(tile, window)
        valid = full_mask(costs.mask, labels.shape)[own]
        self.mask[tile] = valid
        sizes = [
            self._store(self.after, tile, labels[own], valid),
            self._store(self.before, tile, costs.before[own], valid),
        ]
        unary, weights = np.zeros_like(costs.unary), np.zeros_like(costs.weights)
        unary[own], weights[:, *own] = costs.unary[own], costs.weights[:, *own]
        share = costs._replace(unary=unary, weights=weights).crf()
        bound = 0.0 if self.bound is None else self.bound(share, labels)
        return (share.energy(labels), share.energy(costs.before), share._least_unary, bound), sizes

    def _store(
        self, array: ScratchArray, tile: Window, labels: np.ndarray, valid: np.ndarray
    ) -> np.ndarray:
        array[tile] = self.values[labels] * valid if self.blanks_masked else self.values[labels]
        return np.bincount(labels[valid], minlength=len(self.values))
