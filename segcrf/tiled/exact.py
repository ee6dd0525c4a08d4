"""The exact minimum for two labels, by solving each tile against both extreme surroundings.

In a submodular energy, the least optimum of a box can only gain pixels of label 1 when its
surroundings do (Topkis 1978). The whole image's least optimum therefore lies between the box's
with all unknown surroundings at 0 and that with all at 1, and where those agree it is known. The
pixels left open are solved again in shifted and growing tiles, with the known ones pinned.

This needs every box to minimise the very same integers, so all share one `Units`.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from segcrf.base.windows import Tiles, Window, area, extent, grown, outside, whole, within
from segcrf.io.scratch import Scratch, ScratchArray
from segcrf.solvers.cuts.binary import minimum_cut
from segcrf.solvers.cuts.flow_graph import Backend
from segcrf.solvers.units import Units
from segcrf.tiled.field import Costs, Field
from segcrf.tiled.passes import Tiling, each_tile, margin_for

OPEN = 2  # in place of a label that is not known yet
# The tasks' costs are in nats. 32 bits serve while they round a cost by less than its inverse.
_LEAST_SCALE = 1 << 16
_SET_UP_PIXELS = 1 << 14  # reading and posing any box takes as long as solving this many pixels
# At the largest size, shifting on is worth it while a pass settles this share of what was open.
_WORTHWHILE = 0.25


def common_units(field: Field, corner: Costs) -> Units:
    """Return the integers for all tiles. `corner` is the costs of any box."""
    reach = 2 * len(corner.weights) * field.heaviest * float(np.ptp(corner.pairwise.costs(2)))
    narrow = Units.for_reach(reach, np.int32)
    return narrow if narrow.scale >= _LEAST_SCALE else Units.for_reach(reach, np.int64)


def settle(
    field: Field, units: Units, backend: Backend, tiling: Tiling, scratch: Scratch
) -> tuple[ScratchArray, int]:
    """Return the least optimum with `OPEN` where it couldn't be proven, and how often that is."""
    bracket = _Bracket(field, units, backend)

    def run(known: ScratchArray | None, side: int, tiles: Tiles) -> tuple[ScratchArray, int]:
        labels = scratch.array(tiles, np.dtype(np.uint8))
        counts = each_tile(partial(bracket.settle, known, labels, margin_for(side)), tiles)
        if known is not None:
            known.remove()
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
    field: Field
    units: Units
    backend: Backend

    def settle(
        self, known: ScratchArray | None, result: ScratchArray, margin: int, tile: Window
    ) -> int:
        """Write what can be proven of a tile, and return how many of its pixels stay open."""
        padded = grown(tile, margin, self.field.shape)
        window = grown(padded, 1, self.field.shape)
        if known is None:
            labels, boxes = np.full(extent(window), OPEN, np.uint8), [padded]
        else:
            labels = known[window]
            boxes = _around_leftovers(labels[within(padded, window)] == OPEN, padded)
        own = labels[within(tile, window)]
        for box in boxes if (own == OPEN).any() else ():
            ringed = grown(box, 1, self.field.shape)
            self._narrow(labels[within(ringed, window)], box, ringed)
        result[tile] = own
        return int(np.count_nonzero(own == OPEN))

    def _narrow(self, labels: np.ndarray, box: Window, ringed: Window) -> None:
        """Settle open pixels of `box` in `labels`, which also covers the ring around it."""
        costs, in_ring = self.field.costs(ringed), outside(box, ringed)
        is_open = labels == OPEN
        pinned = in_ring | ~is_open
        lower = upper = self._cut(costs.pinned(pinned, labels == 1))
        if (in_ring & is_open).any():
            # What is 1 in the lower answer is 1 in the upper, and costs nothing to solve if pinned.
            upper = self._cut(costs.pinned(pinned | lower, labels != 0))
        np.copyto(labels, lower, where=lower == upper)

    def _cut(self, costs: Costs) -> np.ndarray:
        labels = minimum_cut(costs.crf(), self.units, self.backend)
        assert labels is not None  # it has no time limit
        return labels.astype(bool).reshape(costs.before.shape)


def _around_leftovers(is_open: np.ndarray, box: Window) -> list[Window]:
    """Return a box around each connected group of open pixels, or one around all if quicker."""
    if not is_open.any():
        return []
    [hull] = ndimage.find_objects(is_open.view(np.uint8))
    groups = ndimage.find_objects(ndimage.label(is_open[hull], np.ones((3,) * len(box)))[0])
    if sum(area(group) + _SET_UP_PIXELS for group in groups) > area(hull):
        groups = [whole(extent(hull))]
    return [_moved(_moved(group, hull), box) for group in groups]


def _moved(inner: Window, outer: Window) -> Window:
    """Undo `within`."""
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(a.start + b.start, a.stop + b.start) for a, b in pairs)
