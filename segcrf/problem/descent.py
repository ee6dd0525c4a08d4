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
from typing import Any

import numpy as np

from segcrf.base.windows import Window, grown, hull, outside, within
from segcrf.energy.grid import GridCRF
from segcrf.energy.pairwise import Potts
from segcrf.problem.band import boundaries, unary_disagrees, widened
from segcrf.problem.brackets import OPEN
from segcrf.problem.coarse import Start
from segcrf.problem.passes import Tiling, Workspace, margin_for
from segcrf.problem.problem import Costs, Problem, pinned
from segcrf.problem.shares import Share
from segcrf.problem.solving import SolverChoice

# Passes end with one that gains less than this part of `energy - Σ min unary`.
_SMALL_GAIN = 2e-4


@dataclass(frozen=True, eq=False)
class Descent:
    """With a coarse `start` only a band is solved. Labels that are `proven` are held."""

    problem: Problem
    choice: SolverChoice
    deadline: float
    start: Start | None
    proven: Any

    def passes(self, tiling: Tiling, workspace: Workspace) -> Iterator[tuple[Any, float, bool]]:
        """Yield for each pass the labels, the energy that it saved, and whether it is the last."""
        labels = workspace.array(tiling.tiles, self.problem.label_dtype)
        workspace.each(partial(self._begin, margin_for(tiling.side), labels), tiling.tiles)
        is_last = len(tiling.tiles) == 1 and self.start is None
        yield labels, 0.0, is_last
        if self.start is not None:  # the coarse level has made all the decisions that span tiles
            tiling = tiling._replace(largest=tiling.side)
        for _, tiles in tiling.later_passes():
            if is_last:
                return
            earlier, labels = labels, workspace.array(tiles, labels.dtype)
            found = workspace.each(partial(self._go_on, earlier, labels), tiles)
            workspace.discard(earlier)
            gain, excess = map(math.fsum, zip(*found, strict=True))
            is_last = gain <= _SMALL_GAIN * abs(excess) or (len(tiles) == 1 and self.start is None)
            yield labels, gain, is_last

    def _begin(self, margin: int, result: Any, tile: Window) -> None:
        costs = self.problem.costs(grown(tile, margin, self.problem.shape))
        labels = self.start.labels(self.problem, costs.window) if self.start else costs.cheapest
        if self.proven is not None:
            labels = np.where((known := self.proven[costs.window]) == OPEN, labels, known)
        labels = labels.copy()
        self._improve(costs, labels, costs.window)
        result[tile] = labels[within(tile, costs.window)]

    def _go_on(self, earlier: Any, result: Any, tile: Window) -> tuple[float, float]:
        """Return the energy that a tile saved, and what it has left above its least unary costs."""
        free = tuple(slice(span.start + (span.start > 0), span.stop) for span in tile)
        costs = self.problem.costs(grown(free, 1, self.problem.shape))
        labels = earlier[costs.window].copy()
        gain = self._improve(costs, labels, free)
        result[tile] = labels[within(tile, costs.window)]
        share = Share.of(costs, tile, labels)
        return gain, share.energy - share.least_unary

    def _improve(self, costs: Costs, labels: np.ndarray, free: Window) -> float:
        """Solve the `free` part of a window in place, and return the energy that this saves.

        Under Potts costs, pixels are offered only the labels that are held or wanted close by.
        """
        band, wanted, pairwise = ~outside(free, costs.window), costs.cheapest, self.problem.pairwise
        if self.proven is not None:
            band &= self.proven[costs.window] == OPEN
        if self.start is not None:
            dissent = unary_disagrees(costs, labels)
            band &= widened(boundaries(labels) | dissent, self.start.reach)
            wanted = wanted[dissent]
        if not band.any():
            return 0.0
        part = grown(hull(band), 1, band.shape)
        offered = np.full(self.problem.n_labels, not isinstance(pairwise, Potts))
        offered[wanted] = offered[labels[part]] = True
        if offered.sum() == 1:
            return 0.0
        start = (np.cumsum(offered) - 1).astype(labels.dtype).take(labels[part])
        unary = pinned(costs.unary[part].compress(offered, axis=-1), ~band[part], start)
        crf = GridCRF(unary, costs.weights[:, *part], pairwise, costs.connectivity)
        left = None if self.deadline == math.inf else max(0.0, self.deadline - time.perf_counter())
        choice = replace(self.choice, certify=False, max_iter=None, time_limit=left)
        solution = choice.solve(crf, start)
        if (gain := crf.energy(start) - solution.energy) > 0:
            labels[part] = np.flatnonzero(offered).take(solution.labels)
        return gain
