"""Which solvers take a factor graph, and where they start."""

import numpy as np

from segcrf.base.errors import InputError, warn
from segcrf.energy.factor_graph import FactorGraph, require_possible
from segcrf.solvers.factors.bp import solve_graph_bp
from segcrf.solvers.factors.cut import solve_graph_cut
from segcrf.solvers.factors.exact import solve_exact
from segcrf.solvers.factors.icm import solve_graph_icm
from segcrf.solvers.run import Run

_SOLVERS = {
    "exact": solve_exact,
    "graphcut": solve_graph_cut,
    "bp": solve_graph_bp,
    "icm": solve_graph_icm,
}


def solve_graph(graph: FactorGraph, solver: str, init: np.ndarray | None, run: Run) -> None:
    """Minimise a graph's energy from checked labels `init`, and report to `run`."""
    if solver not in _SOLVERS:
        raise InputError(
            f"solver must be one of {', '.join(_SOLVERS)} for a FactorGraph; got {solver!r}"
        )
    require_possible(graph._least_unary)
    labels = _best_alone(graph) if init is None else init
    run.offer(labels, graph._flat_energy(labels))
    _SOLVERS[solver](graph, run)
    if run.energy == np.inf:
        warn(f'{solver} found no labelling that the graph allows: "exact" finds one if one exists')


def _best_alone(graph: FactorGraph) -> np.ndarray:
    """Return each variable's best state by the factors on it alone."""
    labels = np.zeros(len(graph.states), np.int32)
    for clique, table in graph._tables.items():
        if len(clique) == 1:
            labels[clique] = table.argmin()
    return labels
