"""Two labels by one minimum cut (Greig, Porteous and Seheult 1989; Kolmogorov and Zabih 2004).

Exact if ``V(0,0) + V(1,1) ≤ 2·V(0,1)``. Of several optima it returns the one with the fewest
pixels of label 1. Memory is 32 bytes a pixel with 4 neighbours, and 4 more for each further one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from segcrf.base.jit import kernel
from segcrf.energy.graph_crf import PairwiseCRF
from segcrf.energy.grid import GridCRF
from segcrf.solvers.cuts.flow_graph import SOURCE, Backend, FlowGraph
from segcrf.solvers.cuts.maxflow import GridMaxflow
from segcrf.solvers.run import Run
from segcrf.solvers.start import offer_start
from segcrf.solvers.units import (
    CUT_HEADROOM,
    FLOAT_ROUNDING,
    Units,
    excess_of,
    pair_costs,
    precisions,
    safe_bound,
)


def solve_cut(crf: GridCRF, run: Run, backend: Backend) -> None:
    cut_exactly(crf, run, lambda units: minimum_cut(crf, units, backend, run.out_of_time))


def cut_exactly(crf: PairwiseCRF, run: Run, cut: Callable[[Units], np.ndarray | None]) -> None:
    """Cut in ever finer units, until their rounding can't matter. `cut` is as `minimum_cut`."""
    for _ in run.iterations():
        coarser = None
        for units in precisions(crf, CUT_HEADROOM):
            if (labels := cut(units)) is None:
                offer_start(crf, run, coarser)
                break
            energy = crf._flat_energy(labels)
            rounding = cut_rounding(crf, units, labels)
            run.raise_bound(safe_bound(crf, energy - rounding))
            if units.suffice(rounding, excess_of(crf, energy)):
                run.offer(labels, energy)
                run.exact = True
                break
            coarser = labels.reshape(crf.unary.shape[:-1])


def minimum_cut(
    crf: GridCRF,
    units: Units,
    backend: Backend = GridMaxflow,
    out_of_time: Callable[[], bool] = lambda: False,
) -> np.ndarray | None:
    """Return the flat labels of the least minimum cut in `units`, or None if time ran out."""
    lean, apart = lean_and_apart(crf, units)
    size = len(crf._flat_unary)
    graph = FlowGraph.empty(size, crf._steps, units.ceiling.dtype)
    terms = crf.unary.ravel(), crf._flat_weights, lean, apart, units.scale, float(units.ceiling)
    if not backend(graph)(out_of_time, partial(_pose, graph, *terms)):
        return None
    goes = graph.side == SOURCE
    del graph  # so that the labels can have its memory
    return goes.astype(np.int32)


def lean_and_apart(crf: PairwiseCRF, units: Units) -> tuple[float, float]:
    """Split V, in units, into what each end gains from label 1 and what ends that differ pay."""
    (both_0, differ), (_, both_1) = pair_costs(crf, units)
    return (both_0 - both_1) / 2, max(0.0, differ - (both_0 + both_1) / 2)


def cut_rounding(crf: PairwiseCRF, units: Units, labels: np.ndarray) -> float:
    """Return the most by which `labels` cost less in units than in truth: one for each term paid.

    No labelling costs less in units than the cut, nor less in truth than in units.
    """
    if units.are_floats:
        return FLOAT_ROUNDING * excess_of(crf, crf._flat_energy(labels))
    if units.are_exact_for(crf):
        return 0.0
    paid = np.count_nonzero((crf._flat_unary[:, 1] < crf._flat_unary[:, 0]) != labels)
    paid += crf._count_cut_edges(labels)
    if crf._costs[0, 0] != crf._costs[1, 1]:
        paid += 2 * crf._flat_weights.size
    return float(paid / units.scale)


@kernel
def _pose(
    graph: FlowGraph,
    unary: np.ndarray,
    weights: np.ndarray,
    lean: float,
    apart: float,
    scale: float,
    ceiling: float,
    start: int,
    stop: int,
) -> None:
    """Label 1 is the source's side.

    Each end of an edge gains ``weight * lean`` from label 1, which accounts for V(0,0) - V(1,1).
    What is left of V is ``weight * apart`` for ends that differ.
    """
    number = graph.terminal.dtype.type
    gains, costs = graph.terminal[start:stop], unary[2 * start : 2 * stop]
    for p in range(len(gains)):
        gain = (np.float64(costs[2 * p]) - costs[2 * p + 1]) * scale
        gains[p] = min(max(gain, -ceiling), ceiling)
    for arc in range(len(graph.steps)):
        behind = max(0, -graph.steps[arc])  # an edge's weight is stored at its first end
        first = min(max(start, behind), stop)
        graph.residual[start:first, arc] = 0
        capacities, gains = graph.residual[first:stop, arc], graph.terminal[first:stop]
        arc_weights = weights[arc >> 1, max(0, first - behind) :]
        for p in range(len(capacities)):
            capacities[p] = arc_weights[p] * apart
        for p in range(len(gains) if lean else 0):
            gains[p] += number(arc_weights[p] * lean)
