"""Which solvers take a factor graph, and where they start."""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.errors import InputError, warn
from segcrf.energy.factor_graph import FactorGraph, require_possible
from segcrf.solvers.factors.bp import solve_factor_bp
from segcrf.solvers.factors.cut import solve_factor_cut
from segcrf.solvers.factors.exact import solve_exact
from segcrf.solvers.factors.icm import solve_factor_icm
from segcrf.solvers.factors.pairwise_form import PairwiseForm
from segcrf.solvers.graphs.network import graph_maxflow
from segcrf.solvers.pairwise import CUT_SOLVERS, bound_pairwise, solve_pairwise
from segcrf.solvers.run import Run

_FOR_ANY_FACTORS = {"exact": solve_exact, "bp": solve_factor_bp, "icm": solve_factor_icm}


def solve_factors(
    graph: FactorGraph, solver: str, init: ArrayLike | None, run: Run, maxflow: str | None
) -> None:
    """Minimise a graph's energy, and report to `run`."""
    labels = _best_alone(graph) if init is None else graph._checked_labels(init, "init")
    require_possible(graph._least_unary)
    run.offer(labels, graph._flat_energy(labels))
    if solver in _FOR_ANY_FACTORS:
        _FOR_ANY_FACTORS[solver](graph, run)
    elif solver in CUT_SOLVERS and max(graph.states) <= 2:
        solve_factor_cut(graph, run, graph_maxflow(maxflow))
    else:
        solve_pairwise(PairwiseForm(graph, solver), solver, labels, run, maxflow)
    if run.energy == np.inf:
        warn(f'{solver} found no labelling that the graph allows: "exact" finds one if one exists')


def bound_factors(graph: FactorGraph, run: Run) -> None:
    """Raise the bound as far as the graph allows. At worst it is each factor's least energy."""
    run.raise_bound(math.nextafter(graph._least_unary, -math.inf))
    try:
        solve_exact(graph, run)
    except InputError:  # too wide
        with suppress(InputError):
            bound_pairwise(PairwiseForm(graph, "trws"), run)


def _best_alone(graph: FactorGraph) -> np.ndarray:
    """Return each variable's best state by the factors on it alone."""
    labels = np.zeros(len(graph.states), np.int32)
    for clique, table in graph._tables.items():
        if len(clique) == 1:
            labels[clique] = table.argmin()
    return labels
