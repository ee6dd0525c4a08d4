"""Iterated conditional modes (Besag 1986).

Each pixel in turn takes its best label given its neighbours. The energy never rises, and the end is
a local minimum: no change of one pixel improves it. A sweep visits only the pixels with a neighbour
that changed, at O(K) for each neighbour. Memory is 9 bytes a pixel.
"""

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.threads import spans
from segcrf.energy.grid import GridCRF
from segcrf.solvers.run import Run


def solve_icm(crf: GridCRF, run: Run) -> None:
    labels = run.labels.copy()
    stale = np.ones(len(labels), np.bool_)
    terms = crf._flat_unary, crf._flat_weights, crf._steps, crf._costs
    local = np.empty(crf.n_labels)
    for _ in run.iterations():
        for span in spans(len(labels)):
            _sweep(*terms, labels, stale, local, *span)
        # Asking the energy to fall also ends a cycle of changes that only rounding favours.
        run.converged = not (run.offer(labels, crf._flat_energy(labels)) and stale.any())


@kernel
def _sweep(
    unary: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    costs: np.ndarray,
    labels: np.ndarray,
    stale: np.ndarray,
    local: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for p in range(start, stop):
        if not stale[p]:
            continue
        stale[p] = False
        for label in range(len(local)):
            local[label] = unary[p, label]
        for d in range(len(steps)):
            for q in (p - steps[d], p + steps[d]):
                if 0 <= q < len(labels):
                    weight, other = weights[d, min(p, q)], labels[q]
                    for label in range(len(local)):
                        local[label] += weight * costs[other, label]
        best = labels[p]
        for label in range(len(local)):
            if local[label] < local[best]:
                best = label
        if best != labels[p]:
            labels[p] = best
            for d in range(len(steps)):
                for q in (p - steps[d], p + steps[d]):
                    if 0 <= q < len(labels):
                        stale[q] = True
