"""Scoring a labelling of a whole image, a tile at a time."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from segcrf.base.windows import Window
from segcrf.energy.grid import GridCRF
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
        crf = costs.share(tile)
        energy = crf.energy(labels)
        before_energy = energy if labels is costs.before else crf.energy(costs.before)
        return cls(energy, before_energy, crf._least_unary)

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
