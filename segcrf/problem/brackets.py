"""The exact minimum for two labels, by solving each tile against both extreme surroundings.

In a submodular energy, the least optimum of a window can only gain pixels of label 1 when its
surroundings do (Topkis 1978). The whole image's least optimum therefore lies between the window's
with all unknown surroundings at 0 and that with all at 1, and where those agree it is known. The
pixels left open are solved again in shifted and growing tiles, with the known ones pinned.

This needs every window to minimise the very same numbers, so all share one `Units`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from segcrf.base.windows import (
    Tiles,
    Window,
    area,
    extent,
    grown,
    hull,
    outside,
    placed_in,
    whole,
    within,
)
from segcrf.energy.pairwise import Potts
from segcrf.problem.passes import Tiling, Workspace, margin_for
from segcrf.problem.problem import QUANTUM, Costs, Problem, pinned
from segcrf.solvers.cuts.binary import minimum_cut
from segcrf.solvers.cuts.flow_graph import Backend
from segcrf.solvers.units import FLOATS, Units

QUANTA = Units(1 / float(QUANTUM), np.int32(1 << 30))
OPEN = 2  # in place of a label that is not known yet
_SET_UP_PIXELS = 1 << 14  # reading and posing any window takes as long as solving this many pixels
# At the largest size, shifting on is worth it while a pass settles this share of what was open.
_WORTHWHILE = 0.25


def units_of(problem: Problem) -> Units:
    """Return `QUANTA`, in which nothing is rounded, if all costs are whole in them and fit."""
    is_potts = np.array_equal(problem.pairwise.costs(2), Potts().costs(2))
    return QUANTA if is_potts and problem.reach * QUANTA.scale < QUANTA.ceiling else FLOATS


def settle(
    problem: Problem, backend: Backend, tiling: Tiling, workspace: Workspace
) -> tuple[Any, int]:
    """Return the least optimum with `OPEN` where it couldn't be proven, and how often that is."""
    bracket = _Bracket(problem, units_of(problem), backend)

    def run(known: Any, side: int, tiles: Tiles) -> tuple[Any, int]:
        labels = workspace.array(tiles, np.dtype(np.uint8))
        counts = workspace.each(partial(bracket.settle, known, labels, margin_for(side)), tiles)
        if known is not None:
            workspace.discard(known)
        return labels, sum(counts)

    labels, left = run(None, tiling.side, tiling.tiles)
    for side, tiles in tiling.later_passes():
        if not left:
            break
        was_left = left
        labels, left = run(labels, side, tiles)
        if side == tiling.largest and left > (1 - _WORTHWHILE) * was_left:
            break
    return labels, left


@dataclass(frozen=True, eq=False)
class _Bracket:
    problem: Problem
    units: Units
    backend: Backend

    def settle(self, known: Any, result: Any, margin: int, tile: Window) -> int:
        """Write what can be proven of a tile, and return how many of its pixels stay open."""
        padded = grown(tile, margin, self.problem.shape)
        window = grown(padded, 1, self.problem.shape)
        if known is None:
            labels, parts = np.full(extent(window), OPEN, np.uint8), [padded]
        else:
            labels = known[window].copy()
            parts = _around_leftovers(labels[within(padded, window)] == OPEN, padded)
        own = labels[within(tile, window)]
        for part in parts if (own == OPEN).any() else ():
            ringed = grown(part, 1, self.problem.shape)
            self._narrow(labels[within(ringed, window)], part, ringed)
        result[tile] = own
        return int(np.count_nonzero(own == OPEN))

    def _narrow(self, labels: np.ndarray, part: Window, ringed: Window) -> None:
        """Settle open pixels of `part` in `labels`, which also covers the ring around it."""
        costs, in_ring = self.problem.costs(ringed), outside(part, ringed)
        is_open = labels == OPEN
        held = in_ring | ~is_open
        lower = upper = self._cut(costs, held, labels == 1)
        if (in_ring & is_open).any():
            # What is 1 in the lower answer is 1 in the upper, and costs nothing to solve if pinned.
            upper = self._cut(costs, held | lower, labels != 0)
        np.copyto(labels, lower, where=lower == upper)

    def _cut(self, costs: Costs, held: np.ndarray, labels: np.ndarray) -> np.ndarray:
        cut = minimum_cut(costs.crf(pinned(costs.unary, held, labels)), self.units, self.backend)
        assert cut is not None  # it has no time limit
        return cut.astype(bool).reshape(held.shape)


def _around_leftovers(is_open: np.ndarray, part: Window) -> list[Window]:
    """Return a window around each connected group of open pixels, or one around all if quicker."""
    if not is_open.any():
        return []
    around = hull(is_open)
    groups = ndimage.find_objects(ndimage.label(is_open[around], np.ones((3,) * len(part)))[0])
    if sum(area(group) + _SET_UP_PIXELS for group in groups) > area(around):
        groups = [whole(extent(around))]
    return [placed_in(placed_in(group, around), part) for group in groups]
