"""Two labels on a graph by one minimum cut, as `cuts.binary` does on a grid."""

import numpy as np

from segcrf.base.jit import kernel
from segcrf.energy.graph_crf import GraphCRF
from segcrf.solvers.cuts.binary import cut_exactly, lean_and_apart
from segcrf.solvers.graphs.network import FlowNetwork, Maxflow
from segcrf.solvers.run import Run
from segcrf.solvers.units import Units, safe_bound


def solve_graph_cut(crf: GraphCRF, run: Run, maxflow: Maxflow) -> None:
    def minimum_cut(units: Units) -> np.ndarray | None:
        network = FlowNetwork.empty(crf._adjacency, units.ceiling.dtype)
        terms = crf.unary, crf.weights, *lean_and_apart(crf, units)
        _pose(network, *terms, units.scale, float(units.ceiling))
        goes = maxflow(network, run.out_of_time)
        return None if goes is None else goes.astype(np.int32)

    if crf._has_label_costs:
        _solve_with_label_costs(crf, run, maxflow)
    else:
        cut_exactly(crf, run, minimum_cut)


def _solve_with_label_costs(crf: GraphCRF, run: Run, maxflow: Maxflow) -> None:
    """A labelling has one label, or pays for both and is then no better than the plain cut."""
    for _ in run.iterations():
        mixed = run.sequel()
        solve_graph_cut(GraphCRF(crf.unary, crf.edges, crf.weights, crf.pairwise), mixed, maxflow)
        uniform = [np.full(crf.shape, label, np.int32) for label in (0, 1)]
        for labels in (mixed.labels, *uniform[::-1]):
            run.offer(labels, crf._flat_energy(labels))
        if mixed.lower_bound is not None:
            bound = min(mixed.lower_bound + crf._label_costs.sum(), run.energy)
            run.raise_bound(safe_bound(crf, bound))
        run.exact = mixed.exact


@kernel
def _pose(
    network: FlowNetwork,
    unary: np.ndarray,
    weights: np.ndarray,
    lean: float,
    apart: float,
    scale: float,
    ceiling: float,
) -> None:
    """Label 1 is the source's side."""
    gains, tails = network.terminal, network.adjacency.tails
    for p in range(len(gains)):
        gain = (np.float64(unary[p, 0]) - unary[p, 1]) * scale
        gains[p] = min(max(gain, -ceiling), ceiling)
    for edge in range(len(weights)):
        network.residual[2 * edge] = network.residual[2 * edge + 1] = weights[edge] * apart
    for arc in range(len(tails) if lean else 0):
        gains[tails[arc]] += gains.dtype.type(weights[arc >> 1] * lean)
