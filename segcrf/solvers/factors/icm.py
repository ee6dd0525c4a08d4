"""Iterated conditional modes (Besag 1986) on a factor graph.

Each variable in turn takes its best state given all others, so the result is a local minimum.
A sweep takes time linear in the links times their states.
"""

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.energy.factor_graph import FactorGraph
from segcrf.solvers.factors.arrays import GraphArrays, graph_arrays
from segcrf.solvers.run import Run

# A smaller share of a variable's cost could be rounding, on which ties would flip for ever.
_LEAST_GAIN = 1e-13


def solve_factor_icm(graph: FactorGraph, run: Run) -> None:
    arrays, labels = graph_arrays(graph), run.labels.copy()
    for _ in run.iterations():
        run.converged = not _sweep(arrays, labels)
        run.offer(labels, graph._flat_energy(labels))


@kernel
def _sweep(graph: GraphArrays, labels: np.ndarray) -> bool:
    changed = False
    for variable in graph.order:
        best, least = labels[variable], _local_cost(graph, labels, variable)
        for state in range(graph.states[variable]):
            labels[variable] = state
            cost = _local_cost(graph, labels, variable)
            if cost < least * (1 - _LEAST_GAIN):
                best, least, changed = state, cost, True
        labels[variable] = best
    return changed


@step
def _local_cost(graph: GraphArrays, labels: np.ndarray, variable: int) -> float:
    total = 0.0
    for link in graph.incident[graph.first_in[variable] : graph.first_in[variable + 1]]:
        factor = graph.factor[link]
        entry = graph.cost_start[factor]
        for member in range(graph.link_start[factor], graph.link_start[factor + 1]):
            entry += graph.stride[member] * labels[graph.variable[member]]
        total += graph.costs[entry]
    return total
