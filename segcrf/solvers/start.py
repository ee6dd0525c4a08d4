"""The labelling that a solver starts from."""

import math

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.jit import kernel
from segcrf.base.threads import over_spans
from segcrf.energy.arrays import least_cost
from segcrf.energy.graph_crf import PairwiseCRF
from segcrf.solvers.run import Run


def offer_start(crf: PairwiseCRF, run: Run, init: ArrayLike | None) -> None:
    """Give the run its first labelling: `init`, or if that is None, each pixel's cheapest label."""
    labels = cheapest(crf._flat_unary) if init is None else crf._checked_labels(init, "init")
    energy = crf._flat_energy(labels)
    if energy == math.inf:
        forbidden = np.isinf(crf._flat_unary[np.arange(len(labels)), labels])
        labels[forbidden] = crf._flat_unary[forbidden].argmin(axis=1)
        energy = crf._flat_energy(labels)
    run.offer(labels, energy)


def cheapest(unary: np.ndarray) -> np.ndarray:
    """Return ``unary.argmin(axis=-1)``, which NumPy is slow at for few labels."""
    flat = np.ascontiguousarray(unary).reshape(-1, unary.shape[-1])
    flat.flags.writeable = False  # one signature for all callers
    labels = np.empty(len(flat), np.int32)
    over_spans(_cheapest, len(labels), flat, labels)
    return labels.reshape(unary.shape[:-1])


@kernel
def _cheapest(unary: np.ndarray, labels: np.ndarray, start: int, stop: int) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        least, best = least_cost(unary, p), 0
        for label in range(unary.shape[1] - 1, -1, -1):
            best = label if unary[p, np.uint64(label)] == least else best
        labels[p] = best
