"""Keeping the better parts of two labellings (the partition crossover of Whitley et al. 2009).

On a graph with loops, each decoding of the messages errs in places of its own. No edge joins two
connected parts of where two labellings differ, so each part can take the cheaper of the two alone.
"""

import numpy as np

from segcrf.base.jit import kernel
from segcrf.energy.graph_crf import PairwiseCRF
from segcrf.solvers.edges import Edges, edges_of


def crossover(crf: PairwiseCRF, known: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """Return flat labels that are no worse than either, label costs aside. Ties go to `fresh`."""
    labels, waiting = fresh.copy(), known != fresh
    part = np.empty(len(labels), np.int32)
    _keep_cheaper(crf._flat_unary, edges_of(crf), crf._costs, known, labels, waiting, part)
    return labels


@kernel
def _keep_cheaper(
    unary: np.ndarray,
    edges: Edges,
    costs: np.ndarray,
    known: np.ndarray,
    labels: np.ndarray,
    waiting: np.ndarray,
    part: np.ndarray,
) -> None:
    """Flood each part of the `waiting` nodes into the queue `part`, and sum what `known` saves."""
    for seed in range(len(labels)):
        if not waiting[seed]:
            continue
        part[0], waiting[seed], size, visited, saving = seed, False, 1, 0, 0.0
        while visited < size:
            p, visited = int(part[visited]), visited + 1
            saving += np.float64(unary[p, labels[p]]) - unary[p, known[p]]
            for entry in edges.entries(p):
                q, weight = edges.neighbour(p, entry)
                change = weight * (costs[labels[p], labels[q]] - costs[known[p], known[q]])
                saving += change if labels[q] == known[q] else change / 2  # q counts it too
                if waiting[q] and weight > 0:
                    part[size], waiting[q], size = q, False, size + 1
        if saving > 0:
            for p in part[:size]:
                labels[p] = known[p]
