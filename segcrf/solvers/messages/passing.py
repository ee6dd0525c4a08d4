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

from segcrf.base.errors import keyword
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
from segcrf.solvers.messages.rules import MessageRule, spread
from segcrf.solvers.units import bound_above_least, fill_unary, pair_costs, units_for

# A share of a capped cost must still outweigh a message, or forbidden labels weaken the bound.
_HEADROOM = 4
_WHOLE = 1 << SHARE_BITS
_HUGE = np.iinfo(np.int64).max
_THINNEST_STRIP = 6  # rows or slices; news crosses only one strip in a sweep


class _Field(NamedTuple):
    unary: np.ndarray  # flattened from (pixels, width)
    messages: np.ndarray  # flattened from (pixels, offsets, width), at each edge's first end
    weights: np.ndarray  # flattened from (offsets, pixels)
    steps: np.ndarray
    labels: np.ndarray
    reach: int  # the longest step


class _Part(NamedTuple):
    """A range of pixels that one thread sweeps, and its working memory."""

    start: int
    stop: int
    is_strip: bool  # it comes before all pixels next to it; a parting row comes after them
    share: np.ndarray  # what the pixel in hand sends of its belief
    scratch: np.ndarray
    # The edges of the pixel in hand, those to later pixels first, as distances from its entries.
    to_message: np.ndarray
    to_weight: np.ndarray
    to_neighbour: np.ndarray


class MessagePassing:
    """The messages of one energy."""

    def __init__(self, crf: GridCRF) -> None:
        self._crf, self._units = crf, units_for(crf, _HEADROOM)
        self._rule = MessageRule.of(pair_costs(crf, self._units))
        size, width, ceiling = len(crf._flat_unary), self._rule.width, self._units.ceiling
        require_memory(
            size * width * ceiling.itemsize * (1 + len(crf.offsets)),
            f"passing messages among {size:,} pixels with {crf.n_labels} labels",
            f"use {keyword('solver', 'graphcut')} without {keyword('certify')}, or work in tiles",
        )
        unary = np.full((size, width), ceiling)
        fill_unary(crf, self._units, unary[:, : crf.n_labels])
        messages = np.zeros(unary.size * len(crf.offsets), unary.dtype)
        self.labels = np.zeros(size, np.int32)
        arrays = unary.ravel(), messages, crf.weights.ravel(), crf._steps, self.labels
        self._field = _Field(*arrays, int(crf._steps.max()))
        borders = _borders(size, self._field.reach)
        parts = [self._part(*span, index % 2 == 0) for index, span in enumerate(pairwise(borders))]
        self._strips, self._rows = parts[::2], parts[1::2]

    def sweep(self, blend: float = 0.0, decode: bool = True) -> float:
        """Send every message once, and refresh `labels` if `decode`.

        At a `blend` of 0 a pixel sends TRW-S's share of its belief, and the value returned is a
        lower bound. At 1 it sends all of it, as in BP.
        """

        def run(part: _Part, forward: bool) -> int:
            high, low = _sweep(
                self._field, self._rule, part, forward, blend, decode and not forward
            )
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
        edges = np.empty((3, room), np.int64)
        return _Part(start, stop, is_strip, *vectors, *edges)


def _borders(size: int, reach: int) -> list[int]:
    """Return where strips and parting rows begin. A chain is left whole: one sweep solves it."""
    strips = 1 if reach == 1 else max(1, min(len(spans(size)), size // (_THINNEST_STRIP * reach)))
    rows = [size * strip // strips for strip in range(1, strips)]
    return [0, *(border for row in rows for border in (row, row + reach)), size]


@kernel
def _sweep(
    field: _Field, rule: MessageRule, part: _Part, forward: bool, blend: float, decode: bool
) -> tuple[int, int]:
    """Return the part's share of the bound as its high and low 32 bits, which can't overflow."""
    if rule.width == LANES:  # a known width lets the compiler drop the loops over lanes
        return _visit_all(field, rule, part, forward, blend, decode, LANES)
    return _visit_all(field, rule, part, forward, blend, decode, rule.width)


@step
def _visit_all(
    field: _Field,
    rule: MessageRule,
    part: _Part,
    forward: bool,
    blend: float,
    decode: bool,
    width: int,
) -> tuple[int, int]:
    high = low = later = edges = fraction = 0
    count, reach = part.stop - part.start, field.reach
    for visited in range(count):
        p = part.start + visited if forward else part.stop - 1 - visited
        if visited <= reach or visited >= count - reach:  # between, all pixels have the same edges
            later, edges = _list_edges(field, part, p, forward, width)
            fraction = _WHOLE // max(1, later, edges - later)
            fraction += int(blend * (_WHOLE - fraction))
        if decode:
            field.labels[np.uint64(p)] = _best_label(field, rule, part, p, later, edges, width)
        lowest = _believe(field, part, p, edges, fraction, width)
        kept = max(0, _WHOLE - later * fraction)  # the part of the belief that is not shared out
        taken = (lowest >> SHARE_BITS) * kept + ((lowest & (_WHOLE - 1)) * kept >> SHARE_BITS)
        for edge in range(later):
            taken += _send(field, rule, part, p, edge, width)
        high, low = high + (taken >> 32), low + (taken & 0xFFFFFFFF)
    return high, low


@step
def _list_edges(field: _Field, part: _Part, p: int, forward: bool, width: int) -> tuple[int, int]:
    """List p's edges in `part`. Return how many lead to later pixels, and how many in all."""
    size, directions = len(field.labels), len(field.steps)
    later = edges = 0
    for wants_later in (True, False):
        later = edges
        for d, stride in enumerate(field.steps):
            for q in (p - stride, p + stride):
                is_later = (q > p if part.start <= q < part.stop else part.is_strip) == forward
                if 0 <= q < size and is_later == wants_later:
                    first_end = min(0, q - p)
                    part.to_message[edges] = (first_end * directions + d) * width
                    part.to_weight[edges], part.to_neighbour[edges] = d * size + first_end, q - p
                    edges += 1
    return later, edges


@step
def _believe(field: _Field, part: _Part, p: int, edges: int, fraction: int, width: int) -> int:
    """Add up p's unary and the messages to it, and keep a fraction to send. Return the least."""
    own, lowest = p * len(field.steps) * width, _HUGE
    for lane in range(0, width, LANES):
        belief = load(field.unary, p * width + lane)
        for edge in range(edges):
            belief = belief + load(field.messages, own + part.to_message[edge] + lane)
        store(part.share, lane, share(belief, fraction) if fraction < _WHOLE else belief)
        lowest = min(lowest, least(belief))
    return lowest


@step
def _send(field: _Field, rule: MessageRule, part: _Part, p: int, edge: int, width: int) -> int:
    """Replace the message that came over an edge by the reply. Return the constant taken off it."""
    at = p * len(field.steps) * width + part.to_message[edge]
    weight = field.weights[np.uint64(p + part.to_weight[edge])]
    lows = load(part.share, 0) - load(field.messages, at)
    for lane in range(LANES, width, LANES):
        lows = minimum(lows, load(part.share, lane) - load(field.messages, at + lane))
    lowest, cap = least(lows), np.int64(weight * rule.cap)
    for lane in range(0, width, LANES):
        costs = load(part.share, lane) - load(field.messages, at + lane)
        store(field.messages, at + lane, minimum(costs - lowest, cap))
    spread(rule, weight, field.messages, at, part.scratch)
    return lowest


@step
def _best_label(
    field: _Field, rule: MessageRule, part: _Part, p: int, later: int, edges: int, width: int
) -> int:
    """Choose p's label given the labels of earlier pixels and the messages from later ones."""
    own, best, lowest = p * len(field.steps) * width, 0, _HUGE
    for lane in range(0, width, LANES):
        costs = load(field.unary, p * width + lane)
        for edge in range(later):
            costs = costs + load(field.messages, own + part.to_message[edge] + lane)
        for edge in range(np.uint64(later), np.uint64(edges)):
            row = field.labels[np.uint64(p + part.to_neighbour[edge])] * width
            weight = field.weights[np.uint64(p + part.to_weight[edge])]
            costs = costs + load_scaled(rule.table, row + lane, weight, field.unary)
        if least(costs) < lowest:
            lowest = least(costs)
            best = lane + position(costs, lowest)
    return best
