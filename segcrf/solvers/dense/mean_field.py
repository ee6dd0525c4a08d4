"""Mean-field inference in a fully connected CRF (Krähenbühl and Koltun 2011).

Every two points p and q add ``Σ weight · k(p, q) · V(x_p, x_q)`` to the energy, where each k is a
normalised Gaussian of their features. Mean field updates every point's distribution Q at once:

    Q_p(a) ∝ exp(-unary[p, a] - Σ weight · Σ_q k(p, q) · Σ_b V(a, b) · Q_q(b))

It has no guarantee and gives no bound. An iteration takes O(points · K · d) time.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.products import product
from segcrf.base.threads import over_spans, parallel_map
from segcrf.energy.pairwise import Pairwise, Potts
from segcrf.solvers.dense.lattice import Lattice
from segcrf.solvers.dense.rows import zero_rows
from segcrf.solvers.solution import Status

_BLOCK = 1 << 16  # this many scores stay in the cache through all steps of an update
# Within this of 0, exponentials and their ratios neither overflow nor turn subnormal and slow.
_SAFE_SCORE = np.float32(30)


class Gaussian(NamedTuple):
    """One kernel: float32 `features` (points, d) in units of sigma, and its `weight`."""

    features: np.ndarray
    weight: float


def mean_field(
    unary: np.ndarray,
    gaussians: Sequence[Gaussian],
    pairwise: Pairwise,
    iterations: int,
    time_limit: float | None = None,
) -> tuple[np.ndarray, Status]:
    """Return Q, which is float32 with the shape (points, K) of `unary`, and why it ended."""
    deadline = time.perf_counter() + (math.inf if time_limit is None else time_limit)
    points, n_labels = unary.shape
    gaussians = [gaussian for gaussian in gaussians if gaussian.weight > 0]
    lattices = parallel_map(lambda gaussian: Lattice(gaussian.features), gaussians)
    q, own_scores = zero_rows(points, n_labels), zero_rows(points, n_labels)
    np.negative(unary, out=own_scores[:, :n_labels])

    def support(index: int) -> np.ndarray:
        at_corners = lattices[index].blurred(q)
        # Potts charges for all labels but one, which is the same as rewarding that one.
        if not isinstance(pairwise, Potts):
            rewards = -pairwise.costs(n_labels).astype(np.float32)
            at_corners[:, :n_labels] = product(at_corners[:, :n_labels], rewards)
        at_corners[:, n_labels:] = 0  # so that the padding's scores stay 0
        at_corners *= np.float32(gaussians[index].weight)
        return at_corners

    over_spans(_update, points, q, own_scores, n_labels, [])
    for _ in range(iterations):
        if time.perf_counter() > deadline:
            return q[:, :n_labels], "time_limit"
        supports = parallel_map(support, range(len(lattices)))
        over_spans(
            _update, points, q, own_scores, n_labels, list(zip(lattices, supports, strict=True))
        )
    return q[:, :n_labels], "max_iter"


def _update(
    q: np.ndarray,
    own_scores: np.ndarray,
    n_labels: int,
    supports: list[tuple[Lattice, np.ndarray]],
    start: int,
    stop: int,
) -> None:
    """Set a span of Q to the softmax of its own scores plus the supports at its corners."""
    length = max(1, _BLOCK // q.shape[1])
    for first in range(start, stop, length):
        last = min(first + length, stop)
        block = q[first:last]
        block[...] = own_scores[first:last]
        for lattice, at_corners in supports:
            lattice.add_slice(at_corners, q, first, last)
        if max(block.max(), -block.min()) > _SAFE_SCORE:
            _lower_peaks_to_zero(block, n_labels)
            np.clip(block, -_SAFE_SCORE, 0, out=block)
        _normalise(np.exp(block, out=block), n_labels)


@kernel
def _lower_peaks_to_zero(scores: np.ndarray, n_labels: int) -> None:
    for p in range(len(scores)):
        peak = np.float32(-np.inf)
        for label in range(n_labels):
            peak = max(peak, scores[p, label])
        for label in range(n_labels):
            scores[p, label] -= peak


@kernel
def _normalise(q: np.ndarray, n_labels: int) -> None:
    for p in range(len(q)):
        total = np.float32(0)
        for label in range(n_labels):
            total += q[p, label]
        scale = np.float32(1) / total
        for label in range(q.shape[1]):
            q[p, label] *= scale
