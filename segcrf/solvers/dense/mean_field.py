"""Mean-field inference in a fully connected CRF (Krähenbühl and Koltun 2011).

Every two points p and q add ``Σ weight · k(p, q) · V(x_p, x_q)`` to the energy, where each k is a
normalised Gaussian of their features. Mean field updates every point's distribution Q at once:

    Q_p(a) ∝ exp(-unary[p, a] - Σ weight · Σ_q k(p, q) · Σ_b V(a, b) · Q_q(b))

It has no guarantee and gives no bound. An iteration takes O(points · K · d) time.
"""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.products import product
from segcrf.base.threads import over_spans, parallel_map
from segcrf.energy.pairwise import Pairwise, Potts
from segcrf.solvers.dense.lattice import Lattice, zero_rows
from segcrf.solvers.lanes import LANES, least, load, minimum, store, times, total
from segcrf.solvers.solution import Status

_BLOCK = 1 << 16  # this many costs stay in the cache through all steps of an update
_MOST_COST = 30  # above the least: smaller probabilities would turn subnormal, and slow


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
    q, own_costs = zero_rows(points, n_labels), zero_rows(points, n_labels)
    over_spans(_pad, points, np.ascontiguousarray(unary, np.float32), own_costs)

    def charges(index: int) -> tuple[Lattice, np.ndarray]:
        at_corners = lattices[index].blurred(q)
        # Potts charges for all labels but one, which is the same as rewarding that one.
        if not (is_potts := isinstance(pairwise, Potts)):
            costs = pairwise.costs(n_labels).astype(np.float32)
            at_corners[:, :n_labels] = product(at_corners[:, :n_labels], costs)
        at_corners *= np.float32(gaussians[index].weight * (-1 if is_potts else 1))
        return lattices[index], at_corners

    over_spans(_update, points, q, own_costs, [])
    for _ in range(iterations):
        if time.perf_counter() > deadline:
            return q[:, :n_labels], "time_limit"
        over_spans(_update, points, q, own_costs, parallel_map(charges, range(len(lattices))))
    return q[:, :n_labels], "max_iter"


def _update(
    q: np.ndarray,
    own_costs: np.ndarray,
    charges: list[tuple[Lattice, np.ndarray]],
    start: int,
    stop: int,
) -> None:
    """Set a span of Q to the softmin of its own costs plus the charges at its corners."""
    length = max(1, _BLOCK // q.shape[1])
    for first in range(start, stop, length):
        rows = slice(first, min(first + length, stop))
        costs, block = own_costs[rows], q[rows]
        for lattice, at_corners in charges:
            lattice.slice(at_corners, costs, block, first)
            costs = block
        _softmin(costs, block)


@kernel
def _pad(unary: np.ndarray, padded: np.ndarray, start: int, stop: int) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        for label in range(padded.shape[1]):
            padded[p, label] = unary[p, label] if label < unary.shape[1] else np.inf


@kernel
def _softmin(costs: np.ndarray, q: np.ndarray) -> None:
    """Three loops, since in one each step would wait for the last."""
    for p in range(len(q)):
        lows = load(costs[p], 0)
        for lane in range(LANES, q.shape[1], LANES):
            lows = minimum(lows, load(costs[p], lane))
        for lane in range(0, q.shape[1], LANES):
            store(q[p], lane, minimum(load(costs[p], lane) - least(lows), _MOST_COST))
    for p in range(len(q)):
        for lane in range(0, q.shape[1], LANES):
            store(q[p], lane, _decay(load(q[p], lane)))
    for p in range(len(q)):
        sums = load(q[p], 0)
        for lane in range(LANES, q.shape[1], LANES):
            sums = sums + load(q[p], lane)
        scale = np.float32(1) / total(sums)
        for lane in range(0, q.shape[1], LANES):
            store(q[p], lane, times(load(q[p], lane), scale))


@step
def _decay(x: Any) -> Any:
    """Return exp(-x) in each lane, as the 32nd power of a Taylor series."""
    small = times(x, -1 / 32)
    value = times(small, 1 / 720)
    for factorial in (120, 24, 6, 2, 1):
        value = times(value + 1 / factorial, small)
    value = value + 1
    for _ in range(5):
        value = times(value, value)
    return value
