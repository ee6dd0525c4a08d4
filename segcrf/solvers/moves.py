"""Alpha-expansion and alpha-beta swap (Boykov, Veksler and Zabih 2001).

A move offers each pixel a choice of two labels, and one cut finds the best choices for all. An
expansion offers every pixel the label α; a swap lets the pixels of α and β trade. An iteration
tries every move once, and the energy never rises.

Expansion needs ``V(a,b) + V(α,α) ≤ V(a,α) + V(α,b)``, as in a metric, takes K cuts an iteration,
and for Potts costs ends within twice the minimum. Swap needs only ``V(a,a) + V(b,b) ≤ 2·V(a,b)``,
takes K(K-1)/2 cuts, and has no such guarantee. Memory is that of a cut and 4K + 12 bytes a pixel.
"""

import itertools
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.threads import over_spans
from segcrf.energy.grid import GridCRF
from segcrf.solvers.flow_graph import ABSENT, FREE, SOURCE, Backend, FlowGraph, neighbour
from segcrf.solvers.run import Run
from segcrf.solvers.units import fill_unary, pair_costs, units_for

_CURRENT = -1  # in place of a label: whichever the pixel has
_ROUNDING = 1e-12


def allows_swap(costs: np.ndarray) -> bool:
    same = np.diag(costs)
    return bool((same[:, np.newaxis] + same <= 2 * costs + _ROUNDING * np.ptp(costs)).all())


def allows_expansion(costs: np.ndarray) -> bool:
    slack = _ROUNDING * np.ptp(costs)
    return all(
        (costs + row[alpha] <= row[:, np.newaxis] + row + slack).all()
        for alpha, row in enumerate(costs)
    )


class _Field(NamedTuple):
    """The energy in units, and the labelling that the moves improve."""

    unary: np.ndarray  # (K, pixels), so that a move reads one row
    weights: np.ndarray
    costs: np.ndarray
    ceiling: np.signedinteger
    labels: np.ndarray
    paid: np.ndarray  # the unary cost of each pixel's label
    pull: np.ndarray  # the sum of each pixel's weights


def solve_expansion(crf: GridCRF, run: Run, backend: Backend) -> None:
    _improve(crf, run, backend, [(_CURRENT, alpha) for alpha in range(crf.n_labels)])


def solve_swap(crf: GridCRF, run: Run, backend: Backend) -> None:
    _improve(crf, run, backend, list(itertools.combinations(range(crf.n_labels), 2)))


def _improve(crf: GridCRF, run: Run, backend: Backend, moves: list[tuple[int, int]]) -> None:
    """Cycle through moves, each the label on the sink's side and the one on the source's."""
    field = _field(crf, run.labels.copy())
    size = len(field.labels)
    graph = FlowGraph.empty(size, crf._steps, field.unary.dtype)
    cut = backend(graph)
    idle = 0  # moves since the last change, that one included: repeating them would gain nothing
    for _ in run.iterations():
        for move in moves:
            if idle == len(moves) or run.out_of_time():
                break
            idle += 1
            if sum(over_spans(_enlist, size, graph, field, *move)):
                over_spans(_pose, size, graph, field, *move)
                if cut(run.out_of_time) and sum(over_spans(_apply, size, graph, field, *move)):
                    idle = 1
        # Asking the energy to fall also ends a cycle of changes between equally good labellings.
        fell = run.offer(field.labels, crf._flat_energy(field.labels))
        run.converged = (idle == len(moves) or not fell) and not run.out_of_time()


def _field(crf: GridCRF, labels: np.ndarray) -> _Field:
    units = units_for(crf)
    unary = np.empty((crf.n_labels, len(labels)), units.ceiling.dtype)
    fill_unary(crf, units, unary.T)
    pull = crf._flat_weights.sum(axis=0)
    for weights, flat_step in zip(crf._flat_weights, crf._steps, strict=True):
        pull[flat_step:] += weights[:-flat_step]
    paid = unary[labels, np.arange(len(labels))]
    costs = pair_costs(crf, units)
    return _Field(unary, crf._flat_weights, costs, units.ceiling, labels, paid, pull)


@kernel
def _enlist(graph: FlowGraph, field: _Field, stay: int, go: int, start: int, stop: int) -> int:
    """Mark the pixels that take part in a move as FREE, the others as ABSENT. Return how many."""
    count = 0
    for p in range(np.uint64(start), np.uint64(stop)):
        label = np.uint32(field.labels[p])
        if stay == _CURRENT:
            # At best its edges save V(label, α) each. If that can't pay for α, the pixel stays.
            most_saved = field.pull[p] * (field.costs[go, label] - field.costs[go, go])
            cost = field.unary[go, p]
            joins = (label != go) & (cost - field.paid[p] < most_saved) & (cost < field.ceiling)
        else:
            other = field.unary[stay + go - label, p] if label in (stay, go) else field.ceiling
            joins = other < field.ceiling
        graph.side[p] = FREE if joins else ABSENT
        count += joins
    return count


@kernel
def _pose(graph: FlowGraph, field: _Field, stay: int, go: int, start: int, stop: int) -> None:
    """Set the capacities of the pixels that take part. Each writes only its own."""
    for p in range(np.uint64(start), np.uint64(stop)):
        if graph.side[p] == ABSENT:
            continue
        own = np.uint32(field.labels[p] if stay == _CURRENT else stay)
        gain = np.int64(field.unary[own, p]) - field.unary[go, p]
        for arc in range(len(graph.steps)):
            q = neighbour(graph, p, arc)
            capacity = 0
            if q < len(graph.side):
                weight = field.weights[arc >> 1, min(p, q)]
                takes_part = graph.side[q] != ABSENT
                other = np.uint32(stay if takes_part and stay != _CURRENT else field.labels[q])
                neither, only_p = _cost(field, weight, own, other), _cost(field, weight, go, other)
                if takes_part:
                    only_q, both = _cost(field, weight, own, go), _cost(field, weight, go, go)
                    # The two arcs share what disagreeing costs; the backward one gets an odd unit.
                    capacity = (max(0, only_p + only_q - neither - both) + (arc & 1)) >> 1
                gain += neither - only_p + capacity
            graph.residual[p, arc] = capacity
        graph.terminal[p] = gain


@step
def _cost(field: _Field, weight: float, a: int, b: int) -> np.int64:
    return np.int64(weight * field.costs[np.uint32(a), np.uint32(b)])


@kernel
def _apply(graph: FlowGraph, field: _Field, stay: int, go: int, start: int, stop: int) -> int:
    """Relabel the pixels as the cut chose. Return how many changed."""
    changed = 0
    for p in range(np.uint64(start), np.uint64(stop)):
        if graph.side[p] == SOURCE or (stay != _CURRENT and graph.side[p] != ABSENT):
            label = go if graph.side[p] == SOURCE else stay
            changed += label != field.labels[p]
            field.labels[p], field.paid[p] = label, field.unary[label, p]
    return changed
