"""Iterated conditional modes (Besag 1986), on a grid or a graph.

Each node in turn takes its best label given its neighbours. The energy never rises, and the end is
a local minimum: no change of one node improves it. A sweep visits only the nodes with a neighbour
that changed, at O(K) for each neighbour. Memory is 9 bytes a node.
"""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.threads import spans
from segcrf.energy.graph_crf import GraphCRF, PairwiseCRF
from segcrf.solvers.edges import Edges, edges_of
from segcrf.solvers.run import Run


def solve_icm(crf: PairwiseCRF, run: Run) -> None:
    labels, stale = run.labels.copy(), np.ones(len(run.labels), np.bool_)
    fees = crf._label_costs.copy() if isinstance(crf, GraphCRF) else np.zeros(crf.n_labels)
    counts = np.bincount(labels, minlength=crf.n_labels)
    for _ in run.iterations():
        _sweep(crf, _State(labels, stale, counts, fees))
        if fees.any():  # a change anywhere may have changed what a label costs
            stale[:] = True
        # Asking the energy to fall also ends a cycle of changes that only rounding favours.
        run.converged = not (run.offer(labels, crf._flat_energy(labels)) and stale.any())


def drop_labels(crf: GraphCRF, labels: np.ndarray) -> np.ndarray:
    """Give up each label that isn't worth its cost, rarest first. Its nodes take others in use."""
    energy, counts = crf._flat_energy(labels), np.bincount(labels, minlength=crf.n_labels)
    for label in np.argsort(counts, kind="stable"):
        if not (counts[label] and crf._label_costs[label]):
            continue
        trial = _State(labels.copy(), labels == label, counts.copy(), np.full(len(counts), np.inf))
        trial.counts[label] = 0  # so that its nodes must pay the infinite fee to keep it
        _sweep(crf, trial)
        if (trial_energy := crf._flat_energy(trial.labels)) < energy:
            labels, energy = trial.labels, trial_energy
            counts = np.bincount(labels, minlength=crf.n_labels)
    return labels


class _State(NamedTuple):
    labels: np.ndarray
    stale: np.ndarray  # the nodes to visit
    counts: np.ndarray  # of the nodes with each label
    fees: np.ndarray  # what each label costs if no other node has it


def _sweep(crf: PairwiseCRF, state: _State) -> None:
    for span in spans(len(state.labels)):  # between them, Ctrl-C can act
        _visit(crf._flat_unary, edges_of(crf), crf._costs, state, np.empty(crf.n_labels), *span)


@kernel
def _visit(
    unary: np.ndarray,
    edges: Edges,
    costs: np.ndarray,
    state: _State,
    local: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Give each stale node its best label. `local` is room for the costs of one node."""
    labels, stale, counts, fees = state
    for p in range(start, stop):
        if not stale[p]:
            continue
        best = labels[p]
        for label in range(len(local)):
            is_paid = counts[label] > (label == best)
            local[label] = unary[p, label] + (0.0 if is_paid else fees[label])
        for entry in edges.entries(p):
            q, weight = edges.neighbour(p, entry)
            other = labels[q]
            for label in range(len(local)):
                local[label] += weight * costs[other, label]
        for label in range(len(local)):
            if local[label] < local[best]:
                best = label
        if best != labels[p]:
            counts[labels[p]] -= 1
            counts[best] += 1
            labels[p] = best
            for entry in edges.entries(p):
                stale[edges.neighbour(p, entry)[0]] = True
        stale[p] = False
