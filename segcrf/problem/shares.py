"""Scoring a labelling of a whole image, a tile at a time."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from segcrf.base.windows import Window, outside, within
from segcrf.costs.edges import offsets_of
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import flat_steps
from segcrf.problem.problem import Costs
from segcrf.solvers.solution import HistoryEntry, Solution, Status
from segcrf.solvers.solve import solve


class Share(NamedTuple):
    """What a tile's pixels, and the edges from them, add to the figures of the whole image."""

    energy: float
    before_energy: float
    least_unary: float

    @classmethod
    def of(cls, costs: Costs, tile: Window, labels: np.ndarray) -> "Share":
        """Score the `labels` of a window that reaches at least one pixel past the tile."""
        own = within(tile, costs.window)
        least = float(costs.least[own].sum(dtype=np.float64))
        before = least + above_least(costs, tile, costs.before)
        energy = before if labels is costs.before else least + above_least(costs, tile, labels)
        return cls(energy, before, least)

    def solution(
        self,
        energies: Sequence[tuple[float, float]],
        bound: float | None,
        status: Status,
        solver: str,
    ) -> Solution:
        """Return a solution without labels, given the seconds and the energy after each pass."""
        energy = energies[-1][1]
        bound = None if bound is None else min(bound, energy)
        history = tuple(HistoryEntry(n, *entry, bound) for n, entry in enumerate(energies, 1))
        return Solution(np.empty(0), energy, bound, status, history, solver, self.least_unary)


def summed(shares: Iterable[Share]) -> Share:
    return Share(*map(math.fsum, zip(*shares, strict=True)))


def relaxed_bound(share: GridCRF, labels: np.ndarray) -> float:
    """The shares add up to the energy, so their separate minima add up to no more than its."""
    bound = solve(share, "icm", init=labels, max_iter=1, certify=True).lower_bound
    assert bound is not None
    return bound


def above_least(costs: Costs, tile: Window, labels: np.ndarray) -> float:
    """Return what a tile's dissenting pixels, and the edges from it, add to its least costs."""
    is_own, flat = ~outside(tile, costs.window).ravel(), labels.ravel()
    table = costs.problem.pairwise.costs(costs.problem.n_labels)
    at = np.flatnonzero(is_own & (flat != costs.cheapest.ravel()))
    paid = costs.unary.reshape(flat.size, -1)[at, flat[at]]
    total = paid.sum(dtype=np.float64) - costs.least.ravel()[at].sum(dtype=np.float64)
    steps = flat_steps(labels.shape, offsets_of(labels.ndim))
    for number, step in enumerate(steps):
        may_pay = is_own[:-step] if table.diagonal().any() else flat[step:] != flat[:-step]
        if len(at := np.flatnonzero(may_pay & is_own[:-step])):  # or no weight need be computed
            total += (costs.weights[number].ravel()[at] * table[flat[at], flat[at + step]]).sum()
    return float(total)
