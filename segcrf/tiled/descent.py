"""Any number of labels: overlapping tiles for a start, then passes that only lower the energy.

In such a pass a tile keeps its first layer of pixels along each cut, and takes the layer past its
end as given. No edge then joins pixels that different tiles may change, so the tiles' gains add up
to the whole image's. Each pass is shifted, to free the layers that the one before kept.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from segcrf.base.windows import Window, extent, grown, outside, within
from segcrf.io.scratch import Scratch, ScratchArray
from segcrf.problem.band import boundaries, improve, unary_disagrees, widened
from segcrf.problem.coarse import Start
from segcrf.problem.problem import Problem, pinned
from segcrf.problem.shares import Share
from segcrf.problem.solving import SolverChoice
from segcrf.tiled.exact import OPEN
from segcrf.tiled.passes import Tiling, each_tile, margin_for

# Passes end with one that gains less than this part of `energy - Σ min unary`.
_SMALL_GAIN = 2e-4


@dataclass(frozen=True, eq=False)
class Descent:
    """With a coarse `start` only a band is solved. Labels that are `proven` are held."""

    problem: Problem
    choice: SolverChoice
    start: Start | None
    proven: ScratchArray | None

    def passes(
        self, tiling: Tiling, scratch: Scratch
    ) -> Iterator[tuple[ScratchArray, float, bool]]:
        """Yield for each pass the labels, the energy that it saved, and whether it is the last."""
        labels = scratch.array(tiling.tiles, self.problem.label_dtype)
        each_tile(partial(self._begin, margin_for(tiling.side), labels), tiling.tiles)
        is_last = len(tiling.tiles) == 1 and self.start is None
        yield labels, 0.0, is_last
        for _, tiles in tiling.later_passes():
            if is_last:
                return
            earlier, labels = labels, scratch.array(tiles, labels.dtype)
            found = each_tile(partial(self._improve, earlier, labels), tiles)
            earlier.remove()
            gain, excess = map(math.fsum, zip(*found, strict=True))
            is_last = gain <= _SMALL_GAIN * abs(excess) or (len(tiles) == 1 and self.start is None)
            yield labels, gain, is_last

    def _begin(self, margin: int, result: ScratchArray, tile: Window) -> None:
        costs = self.problem.costs(grown(tile, margin, self.problem.shape))
        held, known = self._proven(costs.window)
        if self.start is None:
            labels = self.choice.solve(costs.crf(pinned(costs.unary, held, known))).labels
        else:
            labels = np.where(held, known, self.start.labels(self.problem, costs.window))
        result[tile] = labels[within(tile, costs.window)]

    def _improve(
        self, earlier: ScratchArray, result: ScratchArray, tile: Window
    ) -> tuple[float, float]:
        """Return the energy that a tile saved, and what it has left above its least unary costs."""
        free = tuple(slice(span.start + (span.start > 0), span.stop) for span in tile)
        costs = self.problem.costs(grown(free, 1, self.problem.shape))
        labels, wanted = earlier[costs.window], np.arange(self.problem.n_labels)
        band = ~(outside(free, costs.window) | self._proven(costs.window)[0])
        if self.start is not None:
            dissent = unary_disagrees(costs, labels)
            band &= widened(boundaries(labels) | dissent, self.start.reach)
            wanted = costs.cheapest[dissent]
        gain = improve(costs, labels, band, wanted, self.choice)
        result[tile] = labels[within(tile, costs.window)]
        share = Share.of(costs, tile, labels)
        return gain, share.energy - share.least_unary

    def _proven(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return which pixels are proven, and their labels."""
        known = np.full(extent(window), OPEN) if self.proven is None else self.proven[window]
        return known != OPEN, known
