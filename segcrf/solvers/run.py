"""The bookkeeping of one solve: limits, history, callback, and the best answer so far."""

import math
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from segcrf.base.checks import frozen
from segcrf.solvers.solution import HistoryEntry, Solution, Status

Callback: TypeAlias = Callable[[HistoryEntry], object]

# A gap below this fraction of `energy - Σ min unary` is rounding.
_OPTIMAL_GAP = 1e-6


class Run:
    """What a solver reports to. A solver is a loop of this form::

        for _ in run.iterations():
            ...
            run.offer(labels, energy)
            run.converged = ...

    `least_unary` is the energy's Σ min unary, above which gaps are measured.
    """

    def __init__(
        self,
        least_unary: float = 0.0,
        max_iter: int | None = None,
        time_limit: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        self.labels = np.empty(0, np.int32)
        self.energy = math.inf
        self.lower_bound: float | None = None
        self.converged = False
        self.exact = False  # set by a solver whose method proves its answer
        self.history: list[HistoryEntry] = []
        self.status: Status = "converged"
        self.least_unary = least_unary
        self.max_iter, self._callback = max_iter, callback
        self._start = time.perf_counter()
        self._deadline = self._start + (math.inf if time_limit is None else time_limit)

    def iterations(self, default_limit: float = math.inf) -> Iterator[int]:
        """Count iterations from 1, recording each, until there is a reason to stop."""
        limit = default_limit if self.max_iter is None else self.max_iter
        while True:
            yield len(self.history) + 1
            seconds = time.perf_counter() - self._start
            entry = HistoryEntry(len(self.history) + 1, seconds, self.energy, self.lower_bound)
            self.history.append(entry)
            reasons: dict[Status, object] = {
                "stopped": self._callback is not None and self._callback(entry),
                "converged": self.converged or self.is_optimal(),
                "time_limit": self.out_of_time(),
                "max_iter": entry.iteration >= limit,
            }
            for status, holds in reasons.items():
                if holds:
                    self.status = status
                    return

    def offer(self, labels: np.ndarray, energy: float) -> bool:
        """Keep a copy of `labels` unless better ones are known. Return whether the energy fell."""
        fell = energy < self.energy
        if energy <= self.energy:
            self.labels, self.energy = labels.astype(np.int32), energy
        return fell

    def raise_bound(self, bound: float) -> None:
        """Keep a proven lower bound unless a higher one is known."""
        if self.lower_bound is None or bound > self.lower_bound:
            self.lower_bound = float(bound)

    def out_of_time(self) -> bool:
        return time.perf_counter() >= self._deadline

    def sequel(self) -> "Run":
        """Return a run that starts from this one's answer, with the time that is left."""
        sequel = Run(self.least_unary, time_limit=self._deadline - time.perf_counter())
        sequel.offer(self.labels, self.energy)
        return sequel

    @property
    def gap(self) -> float:
        return math.inf if self.lower_bound is None else self.energy - self.lower_bound

    def is_optimal(self) -> bool:
        if self.lower_bound is None or self.energy == math.inf:
            return False
        return self.exact or self.gap <= _OPTIMAL_GAP * abs(self.energy - self.least_unary)

    def solution(self, solver: str, shape: tuple[int, ...]) -> Solution:
        return Solution(
            labels=frozen(self.labels.reshape(shape)),
            energy=self.energy,
            lower_bound=None if self.lower_bound is None else min(self.lower_bound, self.energy),
            status="optimal" if self.is_optimal() else self.status,
            history=tuple(self.history),
            solver=solver,
            _least_unary=self.least_unary,
        )
