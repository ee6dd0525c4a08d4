"""Two labels by one minimum cut (Greig, Porteous and Seheult 1989; Kolmogorov and Zabih 2004).

Exact if ``V(0,0) + V(1,1) ≤ 2·V(0,1)``. Of several optima it returns the one with the fewest
pixels of label 1. Memory is 31 bytes a pixel with 4 neighbours, and 4 more for each further one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.threads import over_spans
from segcrf.energy.grid import GridCRF
from segcrf.solvers.flow_graph import FREE, SOURCE, Backend, FlowGraph, neighbour
from segcrf.solvers.maxflow import GridMaxflow
from segcrf.solvers.run import Run
from segcrf.solvers.start import offer_start
from segcrf.solvers.units import Units, pair_costs, true_bound, units_for


class _Terms(NamedTuple):
    """A two-label energy as a cut, with label 1 on the source's side.

    Each end of an edge gains ``weight * lean`` from label 1, which accounts for V(0,0) - V(1,1).
    What is left of V is ``weight * apart`` for ends that differ.
    """

    unary: np.ndarray
    weights: np.ndarray
    lean: float
    apart: float
    scale: float
    ceiling: float


def solve_cut(crf: GridCRF, run: Run, backend: Backend) -> None:
    units = units_for(crf)
    for _ in run.iterations():
        if (cut := minimum_cut(crf, units, backend, run.out_of_time)) is not None:
            labels, cost = cut
            run.offer(labels, crf._flat_energy(labels))
            run.raise_bound(true_bound(crf, units, cost))
            run.exact = True
        else:
            offer_start(crf, run, None)


def minimum_cut(
    crf: GridCRF,
    units: Units,
    backend: Backend = GridMaxflow,
    out_of_time: Callable[[], bool] = lambda: False,
) -> tuple[np.ndarray, float] | None:
    """Return the least minimum cut's flat labels and its cost in units, or None if time ran out."""
    (both_0, differ), (_, both_1) = pair_costs(crf, units)
    lean, apart = (both_0 - both_1) / 2, max(0.0, differ - (both_0 + both_1) / 2)
    terms = _Terms(
        crf._flat_unary, crf._flat_weights, lean, apart, units.scale, float(units.ceiling)
    )
    size = len(terms.unary)
    graph = FlowGraph.empty(size, crf._steps, units.ceiling.dtype)
    over_spans(_pose, size, graph, terms)
    if not backend(graph)(out_of_time):
        return None
    labels = np.equal(graph.side, SOURCE, out=graph.terminal).astype(np.int32, copy=False)
    return labels, sum(over_spans(_cost, size, terms, crf._steps, labels))


@step
def _gain(terms: _Terms, p: int) -> np.int64:
    """Return by how many units label 1 is the cheaper at p, rounded toward 0."""
    gain = (np.float64(terms.unary[p, 0]) - terms.unary[p, 1]) * terms.scale
    return np.int64(min(max(gain, -terms.ceiling), terms.ceiling))


@kernel
def _pose(graph: FlowGraph, terms: _Terms, start: int, stop: int) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        gain = _gain(terms, p)
        for d in range(len(terms.weights)):
            q = neighbour(graph, p, 2 * d + 1)
            ahead = terms.weights[d, p]
            behind = terms.weights[d, q] if q < len(graph.side) else 0.0
            graph.residual[p, np.uint32(2 * d)] = ahead * terms.apart
            graph.residual[p, np.uint32(2 * d + 1)] = behind * terms.apart
            if terms.lean:
                gain += np.int64(ahead * terms.lean) + np.int64(behind * terms.lean)
        graph.terminal[p], graph.side[p] = gain, FREE


@kernel
def _cost(terms: _Terms, steps: np.ndarray, labels: np.ndarray, start: int, stop: int) -> float:
    total = 0.0
    for p in range(np.uint64(start), np.uint64(stop)):
        paid = max(0, _gain(terms, p) * (1 - 2 * labels[p]))
        for d in range(len(steps)):
            q = np.uint32(p + np.uint64(steps[d]))
            if q < len(labels):
                weight, ones = terms.weights[d, p], labels[p] + labels[q]
                paid += np.int64(weight * terms.apart) * (ones & 1)
                if terms.lean:
                    paid += np.int64(weight * abs(terms.lean)) * (
                        2 - ones if terms.lean > 0 else ones
                    )
        total += paid
    return total
