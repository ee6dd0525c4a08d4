"""Any number of labels: overlapping tiles for a start, then passes that only lower the energy.

In such a pass a tile keeps its first layer of pixels along each cut, and takes the layer past its
end as given. No edge then joins pixels that different tiles may change, so the tiles' gains add up
to the whole image's. Each pass is shifted, to free the layers that the one before kept.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.windows import Tiles, Window, grown, hull, outside, placed_in, within
from segcrf.energy.grid import GridCRF
from segcrf.energy.pairwise import Potts
from segcrf.imaging.regions import boundaries
from segcrf.problem.band import unary_disagrees, widened
from segcrf.problem.brackets import OPEN
from segcrf.problem.coarse import Start
from segcrf.problem.passes import Tiling, Workspace, margin_for
from segcrf.problem.problem import Costs, Problem, pinned
from segcrf.problem.shares import above_least
from segcrf.problem.solving import SolverChoice

# Passes end with one that gains less than this part of `energy - Σ min unary`.
_SMALL_GAIN = 2e-4


class _State(NamedTuple):
    """The labels, and where they press against pixels that were held: at a seam or a band's rim."""

    labels: Any
    unsettled: Any


@dataclass(frozen=True, eq=False)
class Descent:
    """With a coarse `start` only a band is solved. Labels that are `proven` are held."""

    problem: Problem
    choice: SolverChoice
    deadline: float  # by the wall clock, which workers on other machines share
    start: Start | None
    proven: Any

    def passes(self, tiling: Tiling, workspace: Workspace) -> Iterator[tuple[Any, float, bool]]:
        """Yield for each pass the labels, the energy that it saved, and whether it is the last."""

        def new_state(tiles: Tiles) -> _State:
            dtypes = self.problem.label_dtype, np.dtype(bool)
            return _State(*(workspace.array(tiles, dtype) for dtype in dtypes))

        state = new_state(tiling.tiles)
        begin = partial(self._begin, margin_for(tiling.side), state)
        small_gain = _SMALL_GAIN * abs(math.fsum(workspace.each(begin, tiling.tiles)))
        is_last = len(tiling.tiles) == 1 and self.start is None
        yield state.labels, 0.0, is_last
        if self.start is not None:  # the coarse level has made all the decisions that span tiles
            tiling = tiling._replace(largest=tiling.side)
        for _, tiles in tiling.later_passes():
            if is_last:
                return workspace.discard(state.unsettled)
            earlier, state = state, new_state(tiles)
            gain = math.fsum(workspace.each(partial(self._go_on, earlier, state), tiles))
            for array in earlier:
                workspace.discard(array)
            is_last = gain <= small_gain or (len(tiles) == 1 and self.start is None)
            yield state.labels, gain, is_last

    def _begin(self, margin: int, result: _State, tile: Window) -> float:
        """Return the energy that a tile has left above its least unary costs."""
        costs = self.problem.costs(grown(tile, margin, self.problem.shape))
        first = self.start.labels(self.problem, costs.window) if self.start else costs.cheapest
        if self.proven is not None:
            first = np.where((known := self.proven[costs.window]) == OPEN, first, known)
        band, wanted = np.ones(first.shape, bool), costs.cheapest
        if self.start is not None:
            dissent = unary_disagrees(costs, first)
            band, wanted = widened(boundaries(first) | dissent, self.start.reach), wanted[dissent]
        labels, own = first.copy(), within(tile, costs.window)
        self._improve(costs, labels, band, wanted)
        seam = widened(outside(tile, costs.window), 1)
        unsettled = (labels != first) & (seam | widened(~band, 1)) | seam & boundaries(labels)
        result.labels[tile], result.unsettled[tile] = labels[own], unsettled[own]
        return above_least(costs, tile, labels)

    def _go_on(self, earlier: _State, result: _State, tile: Window) -> float:
        """Return the energy that a tile saved."""
        free = tuple(slice(span.start + (span.start > 0), span.stop) for span in tile)
        window, gain = grown(free, 1, self.problem.shape), 0.0
        first, band = earlier.labels[window], ~outside(free, window)
        labels, unsettled = first.copy(), earlier.unsettled[window]
        if self.start is not None:
            band &= widened(unsettled, 2 * self.start.reach)
        if band.any():
            part = grown(hull(band), 1, band.shape)
            costs = self.problem.costs(placed_in(part, window))
            wanted = costs.cheapest if self.start is None else labels[part]
            gain = self._improve(costs, labels[part], band[part], wanted)
        unsettled, own = widened(~band, 1) & (unsettled | (labels != first)), within(tile, window)
        result.labels[tile], result.unsettled[tile] = labels[own], unsettled[own]
        return gain

    def _improve(
        self, costs: Costs, labels: np.ndarray, band: np.ndarray, wanted: np.ndarray
    ) -> float:
        """Solve the `band` of a window in place, and return the energy that this saves.

        Under Potts costs, pixels are offered only the labels that are `wanted` or held close by.
        """
        if self.proven is not None:
            band = band & (self.proven[costs.window] == OPEN)
        if not band.any():
            return 0.0
        part, pairwise = grown(hull(band), 1, band.shape), self.problem.pairwise
        offered = np.full(self.problem.n_labels, not isinstance(pairwise, Potts))
        offered[wanted] = offered[labels[part]] = True
        if offered.sum() == 1:
            return 0.0
        start = (np.cumsum(offered) - 1).astype(labels.dtype).take(labels[part])
        unary = pinned(costs.unary[part].compress(offered, axis=-1), ~band[part], start)
        crf = GridCRF(unary, costs.weights[:, *part], pairwise, costs.connectivity)
        left = None if self.deadline == math.inf else max(0.0, self.deadline - time.time())
        choice = replace(self.choice, certify=False, max_iter=None, time_limit=left)
        solution = choice.solve(crf, start)
        if (gain := crf.energy(start) - solution.energy) > 0:
            labels[part] = np.flatnonzero(offered).take(solution.labels)
        return gain
