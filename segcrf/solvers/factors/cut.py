"""The exact minimum of a binary, pairwise, submodular factor graph, by one cut.

The construction is Kolmogorov and Zabih's (2004). State 1 is the source's side. The network is
that of a `GraphCRF`, but an edge's two arcs may differ, so that a table can forbid one of its
entries and cost the others no digits.
"""

import math

import numpy as np

from segcrf.base.errors import InputError
from segcrf.energy.adjacency import Adjacency
from segcrf.energy.factor_graph import FactorGraph
from segcrf.solvers.factors.arrays import forbidding_cost
from segcrf.solvers.factors.exact import offer_minimum
from segcrf.solvers.factors.pairwise_form import WAY_OUT
from segcrf.solvers.graphs.network import FlowNetwork, Maxflow
from segcrf.solvers.run import Run

# A table that misses submodularity by this share of its energies is taken to be modular.
_ROUNDING = 1e-12


def solve_factor_cut(graph: FactorGraph, run: Run, maxflow: Maxflow) -> None:
    unary, ends, tables = _binary_terms(graph)
    e00, e01, e10, e11 = tables.T
    excess = np.maximum(e00 + e11 - e01 - e10, 0)
    if (faulty := excess > _ROUNDING * (e00 + e11)).any():
        raise InputError(
            "graphcut needs E(0, 0) + E(1, 1) <= E(0, 1) + E(1, 0), which fails on variables "
            f"{tuple(ends[faulty][0].tolist())}: {WAY_OUT}"
        )
    # E(p, q) = e00 + first·p + second·q + forward·[p > q] + backward·[p < q]. Of the values of
    # `first` that leave no capacity negative, the one nearest 0 loses the fewest digits.
    first = np.clip(0, e11 - e01, e10 - e00)
    second = e11 - e00 - first
    forward, backward = e10 - e00 - first, np.maximum(e01 - e11 + first, 0)
    shares = np.stack([first, second], axis=1)
    gains = -unary - np.bincount(ends.ravel(), shares.ravel(), len(unary))

    for _ in run.iterations():
        network, unit = _in_units(gains, ends, forward, backward)
        if (goes := maxflow(network, run.out_of_time)) is None:
            continue
        labels = goes.astype(np.int32)
        size = np.abs(unary).sum() + np.abs(shares).sum()
        terms = len(graph.factors) + len(graph.states)
        offer_minimum(graph, run, labels, terms * (unit + 4 * math.ulp(size)) + float(excess.sum()))


def _binary_terms(graph: FactorGraph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each variable's E(1) - E(0), each pair's variables, and its four finite energies."""
    forbidden = forbidding_cost(graph)
    # A forbidden row or column stays submodular only if its off-diagonal entry costs the more.
    ceilings = forbidden * np.array([1, 2, 2, 1])
    unary = np.zeros(len(graph.states))
    pairs = {}
    for clique, table in graph._tables.items():
        if len(clique) == 1:
            unary[clique] = min(table[1], forbidden) - min(table[0], forbidden)
        elif len(clique) == 2:
            pairs[clique] = np.minimum(table.ravel(), ceilings)
        else:
            raise InputError(
                f"graphcut needs factors on at most two variables; got one on {clique}: {WAY_OUT}"
            )
    return unary, np.array([*pairs], int).reshape(-1, 2), np.reshape([*pairs.values()], (-1, 4))


def _in_units(
    gains: np.ndarray, ends: np.ndarray, forward: np.ndarray, backward: np.ndarray
) -> tuple[FlowNetwork, float]:
    """Pose the cut in whole units, so that ties break one way. Return the unit too."""
    p, q = (gains > 0)[ends.T]
    known_cuts = (
        gains[gains > 0].sum(),
        -gains[gains < 0].sum(),
        forward[p & ~q].sum() + backward[q & ~p].sum(),
    )
    # No minimum cut has an arc above a known cut, so huge costs need not coarsen the unit.
    ceiling = 2 * min(known_cuts) + np.finfo(float).tiny
    capacities = [np.clip(arcs, -ceiling, ceiling) for arcs in (gains, forward, backward)]
    # In these units every sum of capacities is a whole number that a float holds exactly.
    unit = 2 * math.ulp(sum(np.abs(arcs).sum() for arcs in capacities))
    network = FlowNetwork.empty(Adjacency.of(ends.astype(np.int32), len(gains)), np.dtype(np.int64))
    slots = network.terminal, network.residual[::2], network.residual[1::2]
    for slot, arcs in zip(slots, capacities, strict=True):
        slot[:] = np.rint(arcs / unit)
    return network, unit
