"""Iterated conditional modes on a graph, as `solvers.icm` does on a grid, with label costs."""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel
from segcrf.energy.adjacency import Adjacency
from segcrf.energy.graph_crf import GraphCRF
from segcrf.solvers.run import Run


class _Terms(NamedTuple):
    unary: np.ndarray
    adjacency: Adjacency
    weights: np.ndarray
    costs: np.ndarray
    local: np.ndarray  # room for the costs of one node

    @classmethod
    def of(cls, crf: GraphCRF) -> "_Terms":
        return cls(crf.unary, crf._adjacency, crf.weights, crf._costs, np.empty(crf.n_labels))


def solve_graph_icm(crf: GraphCRF, run: Run) -> None:
    terms, labels, nodes = _Terms.of(crf), run.labels.copy(), np.arange(len(run.labels))
    counts = np.bincount(labels, minlength=crf.n_labels)
    for _ in run.iterations():
        _sweep(terms, crf._label_costs.copy(), labels, counts, nodes)
        # Asking the energy to fall also ends a cycle of changes that only rounding favours.
        run.converged = not run.offer(labels, crf._flat_energy(labels))


def drop_labels(crf: GraphCRF, labels: np.ndarray) -> np.ndarray:
    """Give up each label that isn't worth its cost, rarest first. Its nodes take others in use."""
    terms, energy = _Terms.of(crf), crf._flat_energy(labels)
    counts = np.bincount(labels, minlength=crf.n_labels)
    for label in np.argsort(counts, kind="stable"):
        if not (counts[label] and crf._label_costs[label]):
            continue
        trial, trial_counts = labels.copy(), counts.copy()
        trial_counts[label] = 0  # so that its nodes must pay the infinite fee to keep it
        _sweep(
            terms,
            np.full(crf.n_labels, np.inf),
            trial,
            trial_counts,
            np.flatnonzero(labels == label),
        )
        if (trial_energy := crf._flat_energy(trial)) < energy:
            labels, energy = trial, trial_energy
            counts = np.bincount(labels, minlength=crf.n_labels)
    return labels


@kernel
def _sweep(
    terms: _Terms, fees: np.ndarray, labels: np.ndarray, counts: np.ndarray, nodes: np.ndarray
) -> None:
    """Give each of `nodes` its best label. One that no other node has costs its fee."""
    graph, local = terms.adjacency, terms.local
    for p in nodes:
        best = labels[p]
        counts[best] -= 1
        for label in range(len(local)):
            local[label] = terms.unary[p, label] + (0.0 if counts[label] > 0 else fees[label])
        for entry in graph.entries(p):
            arc = graph.arc(entry)
            weight, other = terms.weights[arc >> 1], labels[graph.head(p, arc)]
            for label in range(len(local)):
                local[label] += weight * terms.costs[other, label]
        for label in range(len(local)):
            if local[label] < local[best]:
                best = label
        labels[p] = best
        counts[best] += 1
