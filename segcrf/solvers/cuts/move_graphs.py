"""The cut that finds one best expansion or swap (Kolmogorov and Zabih 2004).

In a move each pixel either stays (the sink's side) or goes (the source's). An edge costs `neither`,
`only_own`, `only_other` or `both`, by which of its ends go. Its two arcs each get half of
``only_own + only_other - neither - both``, and the rest is a gain of each end.
"""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.memory import within_memory
from segcrf.energy.grid import WAY_OUT, GridCRF
from segcrf.solvers.cuts.flow_graph import SOURCE, FlowGraph
from segcrf.solvers.units import Units, fill_unary, pair_costs, ramp

CURRENT = -1  # in place of a label: whichever the pixel has
_BLOCK = 2048  # pixels whose gains stay in the fastest cache while each arc adds to them


class MoveField(NamedTuple):
    """The energy in units, and the labelling that the moves improve."""

    unary: np.ndarray  # (K, pixels), so that a move reads one row
    weights: np.ndarray
    costs: np.ndarray
    farthest: np.int32  # if not 0, V is V(0,1)·min(|a - b|, farthest)
    ceiling: np.number
    labels: np.ndarray
    paid: np.ndarray  # the unary cost of each pixel's label

    @classmethod
    def of(cls, crf: GridCRF, units: Units, labels: np.ndarray) -> "MoveField":
        job = f"making moves on {len(labels):,} pixels and {crf.n_labels:,} labels"
        size = crf.unary.nbytes + crf.unary.size * units.ceiling.itemsize
        with within_memory(size, job, WAY_OUT):
            unary = np.empty((crf.n_labels, len(labels)), units.ceiling.dtype)
        fill_unary(crf, units, unary.T)
        paid = unary.ravel().take(labels * np.intp(len(labels)) + np.arange(len(labels)))
        costs = pair_costs(crf, units)
        slope, cap = ramp(costs)
        farthest = np.int32(cap / slope if slope and cap % slope == 0 else 0)
        return cls(unary, crf._flat_weights, costs, farthest, units.ceiling, labels, paid)


@kernel
def pose_expansion(
    graph: FlowGraph, field: MoveField, _: int, alpha: int, start: int, stop: int
) -> None:
    """Each pixel stays as it is or goes to `alpha`."""
    for first in range(start, stop, _BLOCK):
        last = min(stop, first + _BLOCK)
        gains, paid = graph.terminal[first:last], field.paid[first:last]
        offered = field.unary[alpha, first:last]
        for p in range(len(gains)):
            gains[p] = paid[p] - offered[p] if offered[p] < field.ceiling else -field.ceiling
        for arc, stride in enumerate(graph.steps):
            low = min(max(first, -stride), last)
            high = max(min(last, len(graph.side) - stride), low)
            graph.residual[first:low, arc] = 0
            graph.residual[high:last, arc] = 0
            _add_arcs(graph, field, np.int32(alpha), arc, low, high)


@step
def _add_arcs(
    graph: FlowGraph, field: MoveField, alpha: int, arc: int, low: int, high: int
) -> None:
    """Add one arc of each pixel from `low` to `high` to an expansion."""
    number, stride, costs = graph.terminal.dtype.type, graph.steps[arc], field.costs
    gains, capacities = graph.terminal[low:high], graph.residual[low:high, arc]
    own, other = field.labels[low:], field.labels[low + stride :]
    weights = field.weights[arc >> 1, low + min(0, stride) :]
    if field.farthest:  # the same in whole steps, which vectorises where lookups don't
        half_step = costs[0, 1] / 2
        for p in range(len(gains)):
            unit, neither = number(weights[p] * half_step), _steps(field, own[p], other[p])
            only_own, only_other = _steps(field, alpha, other[p]), _steps(field, alpha, own[p])
            capacities[p] = unit * np.int32(only_own + only_other - neither)
            gains[p] += unit * np.int32(neither - only_own + only_other)
        return
    for p in range(len(gains)):
        a, b, both = np.uint32(own[p]), np.uint32(other[p]), costs[alpha, alpha]
        capacity = _at_least_0(costs[alpha, b] + costs[alpha, a] - costs[a, b] - both) / 2
        capacities[p] = weights[p] * capacity
        gains[p] += number(weights[p] * (costs[a, b] - costs[alpha, b] + capacity))


@step
def _steps(field: MoveField, a: int, b: int) -> np.int32:
    return min(np.int32(abs(np.int32(a - b))), field.farthest)


@step
def _at_least_0(capacity: float) -> float:
    """Rounding can take a capacity that should be 0 just below it."""
    return capacity if capacity > 0 else 0.0


@kernel
def pose_swap(
    graph: FlowGraph, field: MoveField, alpha: int, beta: int, start: int, stop: int
) -> None:
    """The pixels of `alpha` and `beta` stay at `alpha` or go to `beta`. Others get no arcs."""
    number, costs, labels = graph.terminal.dtype.type, field.costs, field.labels
    neither, both = costs[alpha, alpha], costs[beta, beta]
    capacity = _at_least_0(2 * costs[alpha, beta] - neither - both) / 2
    graph.terminal[start:stop] = 0
    for arc in range(len(graph.steps)):
        graph.residual[start:stop, arc] = 0
    for p in range(np.uint64(start), np.uint64(stop)):
        if labels[p] != alpha and labels[p] != beta:
            continue
        gain = field.unary[alpha, p] - field.unary[beta, p]
        if field.unary[alpha + beta - labels[p], p] == field.ceiling:
            gain = field.ceiling if labels[p] == beta else -field.ceiling
        for arc in range(len(graph.steps)):
            q = graph.head(p, arc)
            if q < len(labels):
                weight, other = field.weights[arc >> 1, p if p < q else q], labels[q]
                if other in (alpha, beta):
                    graph.residual[p, arc] = weight * capacity
                    gain += number(weight * (neither - both) / 2)
                else:
                    gain += number(weight * (costs[alpha, other] - costs[beta, other]))
        graph.terminal[p] = gain


@kernel
def apply_move(side: np.ndarray, field: MoveField, stay: int, go: int) -> int:
    """Relabel the pixels as the cut chose. Return how many changed."""
    changed, labels = 0, field.labels
    for p in range(len(side)):
        if side[p] == SOURCE or (stay != CURRENT and labels[p] == go):
            label = go if side[p] == SOURCE else stay
            changed += label != labels[p]
            labels[p], field.paid[p] = label, field.unary[label, p]
    return changed
