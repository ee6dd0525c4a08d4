"""The exact minimum of a narrow factor graph, by max-sum variable elimination (Dechter 1999).

Time and memory are linear in the number of variables and exponential in the graph's width.
"""

import math
from contextlib import suppress

import numpy as np

from segcrf.energy.elimination import Elimination, require_narrow
from segcrf.energy.factor_graph import FactorGraph, require_possible
from segcrf.energy.factors import Factor
from segcrf.energy.graph_crf import GraphCRF, PairwiseCRF
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import edge_ends
from segcrf.solvers.run import Run
from segcrf.solvers.units import safe_bound


def solve_exact(graph: FactorGraph, run: Run) -> None:
    """Find the minimum in one iteration. If time runs out, the starting labels remain."""
    for _ in run.iterations():
        with suppress(TimeoutError):
            elimination = Elimination(graph.states, graph._tables, np.maximum, run.out_of_time)
            # No term is negative, so each addition errs by at most an ulp of the total.
            additions = len(graph.factors) + len(graph.states)
            rounding = additions * math.ulp(elimination.total)
            offer_minimum(graph, run, elimination.best_labels(), rounding)


def solve_exact_crf(crf: PairwiseCRF, run: Run) -> None:
    """Solve an energy as a factor graph, and score the answer as the energy itself does."""
    graph = _narrow_graph(crf) if isinstance(crf, GridCRF) else _with_label_variables(crf)
    for _ in run.iterations():
        elimination = run.sequel()
        solve_exact(graph, elimination)
        labels = elimination.labels[: len(run.labels)]
        run.offer(labels, crf._flat_energy(labels))
        if elimination.exact:
            run.raise_bound(safe_bound(crf, run.energy - elimination.gap))
            run.exact = True


def _narrow_graph(crf: GridCRF) -> FactorGraph:
    """Convert a grid for `solve_exact`, unless its shape already shows it to be too wide.

    A solid block of joined pixels is at least as wide as its second longest side, and the bound
    spares a photo the seconds that converting it takes.
    """
    axes = len(crf.shape)
    joined = (crf.weights[axis][edge_ends(crf.offsets[axis])[0]].all() for axis in range(axes))
    if axes > 1 and all(joined):
        require_narrow(
            math.prod(crf.shape) // max(crf.shape), crf.n_labels ** sorted(crf.shape)[-2]
        )
    return FactorGraph.from_grid(crf)


def _with_label_variables(crf: GraphCRF) -> FactorGraph:
    """Convert a graph. After its nodes comes a variable for each label cost: 1 if it is paid."""
    plain, nodes = FactorGraph._from_crf(crf), len(crf.unary)
    states, factors = [*plain.states], [*plain.factors]
    for label in np.flatnonzero(crf._label_costs):
        unpaid = np.zeros((crf.n_labels, 2))
        unpaid[label, 0] = np.inf
        factors.append(Factor((len(states),), energy=[0, crf._label_costs[label]]))
        factors += [Factor((p, len(states)), energy=unpaid) for p in range(nodes)]
        states.append(2)
    return FactorGraph(states, factors)


def offer_minimum(graph: FactorGraph, run: Run, labels: np.ndarray, rounding: float) -> None:
    """Report labels that are the minimum of an energy within `rounding` of the graph's own."""
    energy = graph._flat_energy(labels)
    require_possible(energy)
    run.offer(labels, energy)
    run.raise_bound(energy - 2 * (rounding + math.ulp(energy)))
    run.exact = True
