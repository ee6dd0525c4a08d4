"""Any number of labels: overlapping tiles for a start, then passes that only lower the energy.

In such a pass a tile keeps its first layer of pixels along each cut, and takes the layer past its
end as given. No edge then joins pixels that different tiles may change, so the tiles' gains add up
to the whole image's. Each pass is shifted, to free the layers that the one before kept.
"""

import math
from collections.abc import Iterator
from functools import partial

from segcrf.base.windows import Window, grown, outside, within
from segcrf.io.scratch import Scratch, ScratchArray
from segcrf.problem.solving import SolverChoice
from segcrf.tiled.field import Field
from segcrf.tiled.passes import Tiling, each_tile, margin_for

# Passes end with one that gains less than this part of `energy - Σ min unary`.
_SMALL_GAIN = 2e-4


def descend(
    field: Field, choice: SolverChoice, tiling: Tiling, scratch: Scratch
) -> Iterator[tuple[ScratchArray, float, bool]]:
    """Yield for each pass the labels, the energy that it saved, and whether it is the last."""
    labels = scratch.array(tiling.tiles, field.label_dtype)
    each_tile(partial(_start, field, choice, margin_for(tiling.side), labels), tiling.tiles)
    is_last = len(tiling.tiles) == 1
    yield labels, 0.0, is_last
    for _, tiles in tiling.later_passes():
        if is_last:
            return
        earlier, labels = labels, scratch.array(tiles, field.label_dtype)
        found = each_tile(partial(_improve, field, choice, earlier, labels), tiles)
        earlier.remove()
        gain, excess = map(math.fsum, zip(*found, strict=True))
        is_last = gain <= _SMALL_GAIN * abs(excess) or len(tiles) == 1
        yield labels, gain, is_last


def _start(
    field: Field, choice: SolverChoice, margin: int, result: ScratchArray, tile: Window
) -> None:
    padded = grown(tile, margin, field.shape)
    result[tile] = choice.solve(field.costs(padded).crf()).labels[within(tile, padded)]


def _improve(
    field: Field, choice: SolverChoice, earlier: ScratchArray, result: ScratchArray, tile: Window
) -> tuple[float, float]:
    """Return the energy that a tile saved, and what it still has above its least unary costs."""
    free = tuple(slice(span.start + (span.start > 0), span.stop) for span in tile)
    window = grown(free, 1, field.shape)
    labels = earlier[window]
    crf = field.costs(window).pinned(outside(free, window), labels).crf()
    solution = choice.solve(crf, labels)
    result[tile] = solution.labels[within(tile, window)]
    return crf.energy(labels) - solution.energy, solution.energy - crf._least_unary
