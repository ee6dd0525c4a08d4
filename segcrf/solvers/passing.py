"""Sequential message passing: the sweep that BP and TRW-S share (Kolmogorov 2006).

Pixels have a fixed order. Each in turn sums its unary and all messages to it into a belief, and
sends a share of that to its later neighbours; then the same in reverse. An edge needs only one
message at a time, because each end overwrites the one it has just read. BP sends the whole belief.
TRW-S shares it out, so that the constants taken from beliefs and messages add up to a lower bound.

The order is raster order, except that a few rows come last. They part the grid into strips that
are swept side by side, and depend only on the grid's shape.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.memory import require_memory
from segcrf.base.threads import parallel_map, spans
from segcrf.energy.grid import GridCRF
from segcrf.solvers.lanes import (
    LANES,
    SHARE_BITS,
    least,
    load,
    load_scaled,
    minimum,
    position,
    share,
    store,
)
from segcrf.solvers.messages import MessageRule, spread
from segcrf.solvers.units import bound_above_least, fill_unary, pair_costs, units_for

# A share of a capped cost must still outweigh a message, or forbidden labels weaken the bound.
_HEADROOM = 4
_THINNEST_STRIP = 6  # rows or slices; news crosses only one strip in a sweep


class _Field(NamedTuple):
    unary: np.ndarray  # flattened from (pixels, width)
    messages: np.ndarray  # flattened from (pixels, offsets, width), at each edge's first end
    weights: np.ndarray
    steps: np.ndarray
    labels: np.ndarray
    reweighted: bool


class _Part(NamedTuple):
    """A range of pixels that one thread sweeps, and its working memory."""

    start: int
    stop: int
    is_strip: bool  # it comes before all pixels next to it; a parting row comes after them
    belief: np.ndarray
    scratch: np.ndarray
    messages: np.ndarray  # for the pixel in hand: where each edge's message is, those to send first
    neighbours: np.ndarray
    weights: np.ndarray


class MessagePassing:
    """The messages of one energy. `reweighted` chooses TRW-S over BP."""

    def __init__(self, crf: GridCRF, reweighted: bool) -> None:
        self._crf, self._units = crf, units_for(crf, _HEADROOM)
        self._rule = MessageRule.of(pair_costs(crf, self._units))
        size, width, ceiling = len(crf._flat_unary), self._rule.width, self._units.ceiling
        require_memory(
            size * width * ceiling.itemsize * (1 + len(crf.offsets)),
            f"passing messages among {size:,} pixels with {crf.n_labels} labels",
            'use solver="graphcut" without certify, or work in tiles',
        )
        unary = np.full((size, width), ceiling)
        fill_unary(crf, self._units, unary[:, : crf.n_labels])
        messages = np.zeros(unary.size * len(crf.offsets), unary.dtype)
        self.labels = np.zeros(size, np.int32)
        arrays = unary.ravel(), messages, crf._flat_weights, crf._steps, self.labels
        self._field = _Field(*arrays, reweighted)
        borders = _borders(size, int(crf._steps.max()))
        parts = [self._part(*span, index % 2 == 0) for index, span in enumerate(pairwise(borders))]
        self._strips, self._rows = parts[::2], parts[1::2]

    def sweep(self, decode: bool = True) -> float:
        """Send every message once, and refresh `labels` if `decode`. Return TRW-S's bound."""

        def run(part: _Part, forward: bool) -> int:
            high, low = _sweep(self._field, self._rule, part, forward, decode and not forward)
            return (high << 32) + low

        parallel_map(lambda strip: run(strip, True), self._strips)
        for row in self._rows:
            run(row, True)
        bound = sum(run(row, False) for row in self._rows)
        bound += sum(parallel_map(lambda strip: run(strip, False), self._strips))
        return bound_above_least(self._crf, bound / self._units.scale)

    def _part(self, start: int, stop: int, is_strip: bool) -> _Part:
        # Longer than any pixel needs, so that two threads never write to one cache line.
        ceiling, room = self._units.ceiling, 64
        vectors = np.full(self._rule.width + room, ceiling), self._rule.scratch(ceiling)
        edges = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
        return _Part(start, stop, is_strip, *vectors, *edges)


def _borders(size: int, reach: int) -> list[int]:
    """Return where strips and parting rows begin. A chain is left whole: one sweep solves it."""
    strips = 1 if reach == 1 else max(1, min(len(spans(size)), size // (_THINNEST_STRIP * reach)))
    rows = [size * strip // strips for strip in range(1, strips)]
    return [0, *(border for row in rows for border in (row, row + reach)), size]


@kernel
def _sweep(
    field: _Field, rule: MessageRule, part: _Part, forward: bool, decode: bool
) -> tuple[int, int]:
    """Return the part's share of the bound as its high and low 32 bits, which can't overflow."""
    high, low = 0, 0
    for visited in range(part.stop - part.start):
        p = part.start + visited if forward else part.stop - 1 - visited
        later, first_earlier = _list_edges(field, rule, part, p, forward)
        if decode:
            field.labels[p] = _best_label(field, rule, part, p, later, first_earlier)
        taken = least_belief = _believe(field, rule, part, p, later, first_earlier)
        earlier = 2 * len(field.steps) - first_earlier
        fraction = 1 << SHARE_BITS
        if field.reweighted:
            fraction = np.uint32(fraction) // np.uint32(max(1, later, earlier))
        for edge in range(later):
            taken += _send(field, rule, part, edge, least_belief, fraction)
        high, low = high + (taken >> 32), low + (taken & 0xFFFFFFFF)
    return high, low


@step
def _list_edges(
    field: _Field, rule: MessageRule, part: _Part, p: int, forward: bool
) -> tuple[int, int]:
    """List p's edges to later pixels from the front, and those to earlier ones from the back."""
    directions = len(field.steps)
    later, first_earlier = 0, 2 * directions
    for d in range(directions):
        for q in (p + field.steps[d], p - field.steps[d]):
            first_end = min(p, q)
            if first_end < 0 or field.weights[d, np.uint64(first_end)] == 0:
                continue
            if (q > p if part.start <= q < part.stop else part.is_strip) == forward:
                slot, later = np.uint64(later), later + 1
            else:
                first_earlier -= 1
                slot = np.uint64(first_earlier)
            part.messages[slot] = (first_end * directions + d) * rule.width
            part.neighbours[slot], part.weights[slot] = q, field.weights[d, np.uint64(first_end)]
    return later, first_earlier


@step
def _believe(
    field: _Field, rule: MessageRule, part: _Part, p: int, later: int, first_earlier: int
) -> int:
    """Add up p's unary and the messages to it. Return the least entry."""
    lowest = np.iinfo(np.int64).max
    for lane in range(0, rule.width, LANES):
        belief = load(field.unary, p * rule.width + lane)
        for edge in range(later):
            belief = belief + load(field.messages, part.messages[edge] + lane)
        for edge in range(first_earlier, 2 * len(field.steps)):
            belief = belief + load(field.messages, part.messages[np.uint64(edge)] + lane)
        store(part.belief, lane, belief)
        lowest = min(lowest, least(belief))
    return lowest


@step
def _send(
    field: _Field, rule: MessageRule, part: _Part, edge: int, least_belief: int, fraction: int
) -> int:
    """Replace the message that came over an edge by the reply. Return the constant taken off it."""
    at, weight = part.messages[edge], part.weights[edge]
    lowest = np.iinfo(np.int64).max
    for lane in range(0, rule.width, LANES):
        costs = share(load(part.belief, lane) - least_belief, fraction)
        costs = costs - load(field.messages, at + lane)
        store(field.messages, at + lane, costs)
        lowest = min(lowest, least(costs))
    cap = np.int64(weight * rule.cap)
    for lane in range(at, at + rule.width, LANES):
        store(field.messages, lane, minimum(load(field.messages, lane) - lowest, cap))
    spread(rule, weight, field.messages, at, part.scratch)
    return lowest


@step
def _best_label(
    field: _Field, rule: MessageRule, part: _Part, p: int, later: int, first_earlier: int
) -> int:
    """Choose p's label given the labels of earlier pixels and the messages from later ones."""
    best, lowest = 0, np.iinfo(np.int64).max
    for lane in range(0, rule.width, LANES):
        costs = load(field.unary, p * rule.width + lane)
        for edge in range(later):
            costs = costs + load(field.messages, part.messages[edge] + lane)
        for edge in range(np.uint64(first_earlier), np.uint64(2 * len(field.steps))):
            row = field.labels[np.uint64(part.neighbours[edge])] * rule.width
            costs = costs + load_scaled(rule.table, row + lane, part.weights[edge], field.unary)
        if least(costs) < lowest:
            lowest = least(costs)
            best = lane + position(costs, lowest)
    return best
