"""Sequential message passing: the sweep that BP and TRW-S share (Kolmogorov 2006).

Nodes have a fixed order. Each in turn sums its unary and all messages to it into a belief, and
sends a share of that to its later neighbours; then the same in reverse. An edge needs only one
message at a time, because each end overwrites the one it has just read. BP sends the whole belief.
TRW-S shares it out, so that the constants taken from beliefs and messages add up to a lower bound.
"""

import numpy as np

from segcrf.base.errors import keyword
from segcrf.base.jit import kernel, step
from segcrf.base.memory import require_memory
from segcrf.base.threads import parallel_map
from segcrf.energy.graph_crf import GraphCRF, PairwiseCRF
from segcrf.solvers.icm import drop_labels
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
from segcrf.solvers.messages.fields import Field, GraphField, GridField, Part
from segcrf.solvers.messages.rules import MessageRule, spread
from segcrf.solvers.units import bound_above_least, fill_unary, pair_costs, units_for

# A share of a capped cost must still outweigh a message, or forbidden labels weaken the bound.
_HEADROOM = 4
_WHOLE = 1 << SHARE_BITS
_HUGE = np.iinfo(np.int64).max


class MessagePassing:
    """The messages of one energy."""

    def __init__(self, crf: PairwiseCRF) -> None:
        self._crf, self._units = crf, units_for(crf, _HEADROOM)
        self._rule = MessageRule.of(pair_costs(crf, self._units))
        size, width, ceiling = len(crf._flat_unary), self._rule.width, self._units.ceiling
        require_memory(
            size * width * ceiling.itemsize * (1 + crf._mean_degree / 2),
            f"passing messages among {size:,} nodes with {crf.n_labels} labels",
            f"use {keyword('solver', 'graphcut')} without {keyword('certify')}, or work in tiles",
        )
        unary = np.full((size, width), ceiling)
        fill_unary(crf, self._units, unary[:, : crf.n_labels])
        self._field = (
            GraphField.of(crf, unary) if isinstance(crf, GraphCRF) else GridField.of(crf, unary)
        )
        self.labels = self._field.own_labels()
        parts = [
            self._part(*span, index % 2 == 0) for index, span in enumerate(self._field.parts())
        ]
        self._strips, self._rows = parts[::2], parts[1::2]

    def sweep(self, blend: float = 0.0, decode: bool = True) -> float:
        """Send every message once, and refresh `labels` if `decode`.

        At a `blend` of 0 a node sends TRW-S's share of its belief, and the value returned is a
        lower bound. At 1 it sends all of it, as in BP.
        """

        def run(part: Part, forward: bool) -> int:
            high, low = _sweep(
                self._field, self._rule, part, forward, blend, decode and not forward
            )
            return (high << 32) + low

        parallel_map(lambda strip: run(strip, True), self._strips)
        for row in self._rows:
            run(row, True)
        bound = sum(run(row, False) for row in self._rows)
        bound += sum(parallel_map(lambda strip: run(strip, False), self._strips))
        crf, excess = self._crf, bound / self._units.scale
        if decode:
            self.labels = self._field.own_labels()
        if isinstance(crf, GraphCRF) and crf._has_label_costs:  # which the messages know nothing of
            self.labels = drop_labels(crf, self.labels) if decode else self.labels
            excess += crf._label_costs.min()
        return bound_above_least(crf, excess)

    def _part(self, start: int, stop: int, is_strip: bool) -> Part:
        # Longer than any node needs, so that two threads never write to one cache line.
        ceiling, room = self._units.ceiling, 64
        vectors = np.full(self._rule.width + room, ceiling), self._rule.scratch(ceiling)
        edges = np.empty((3, self._field.most_edges() + room), np.int64)
        return Part(start, stop, is_strip, *vectors, *edges)


@kernel
def _sweep(
    field: Field, rule: MessageRule, part: Part, forward: bool, blend: float, decode: bool
) -> tuple[int, int]:
    """Return the part's share of the bound as its high and low 32 bits, which can't overflow."""
    if rule.width == LANES:  # a known width lets the compiler drop the loops over lanes
        return _visit_all(field, rule, part, forward, blend, decode, LANES)
    return _visit_all(field, rule, part, forward, blend, decode, rule.width)


@step
def _visit_all(
    field: Field,
    rule: MessageRule,
    part: Part,
    forward: bool,
    blend: float,
    decode: bool,
    width: int,
) -> tuple[int, int]:
    high = low = later = edges = fraction = 0
    count, reach = part.stop - part.start, field.reach
    for visited in range(count):
        p = part.start + visited if forward else part.stop - 1 - visited
        if visited <= reach or visited >= count - reach:  # between, all nodes have the same edges
            later, edges = field.list_edges(part, p, forward, width)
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
def _believe(field: Field, part: Part, p: int, edges: int, fraction: int, width: int) -> int:
    """Add up p's unary and the messages to it, and keep a fraction to send. Return the least."""
    own, lowest = p * field.stride * width, _HUGE
    for lane in range(0, width, LANES):
        belief = load(field.unary, p * width + lane)
        for edge in range(edges):
            belief = belief + load(field.messages, own + part.to_message[edge] + lane)
        store(part.share, lane, share(belief, fraction) if fraction < _WHOLE else belief)
        lowest = min(lowest, least(belief))
    return lowest


@step
def _send(field: Field, rule: MessageRule, part: Part, p: int, edge: int, width: int) -> int:
    """Replace the message that came over an edge by the reply. Return the constant taken off it."""
    at = p * field.stride * width + part.to_message[edge]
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
    field: Field, rule: MessageRule, part: Part, p: int, later: int, edges: int, width: int
) -> int:
    """Choose p's label given the labels of earlier nodes and the messages from later ones."""
    own, best, lowest = p * field.stride * width, 0, _HUGE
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
