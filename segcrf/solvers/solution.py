"""What every solver returns."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

Status: TypeAlias = Literal["optimal", "converged", "max_iter", "time_limit", "stopped", "banded"]


class HistoryEntry(NamedTuple):
    """The best energy and bound that a solver had after one of its iterations."""

    iteration: int
    seconds: float
    energy: float
    lower_bound: float | None


@dataclass(frozen=True, eq=False)
class Solution:
    """A labelling, and what is known of how good it is.

    Attributes
    ----------
    labels : ndarray
        The label of each pixel or variable, counted from 0.
    energy : float
        The energy of `labels`.
    lower_bound : float or None
        A proven bound: no labelling has less energy, rounding included.
    status : str
        Why the solver ended: ``"optimal"`` (the bound meets the energy, up to rounding),
        ``"converged"``, ``"max_iter"``, ``"time_limit"`` or ``"stopped"`` (by the callback).
        ``"banded"`` comes only from the tasks, which solve a large image near its boundaries.
    history : tuple of HistoryEntry
        One entry for each iteration.
    solver : str
        The name of the solver that was asked for.
    """

    labels: np.ndarray = field(repr=False)
    energy: float
    lower_bound: float | None
    status: Status
    history: tuple[HistoryEntry, ...] = field(repr=False)
    solver: str
    _least_unary: float = field(default=0.0, repr=False)

    @property
    def gap(self) -> float | None:
        """The most by which `energy` can exceed the minimum, or None without a bound."""
        return None if self.lower_bound is None else self.energy - self.lower_bound

    @property
    def relative_gap(self) -> float | None:
        """`gap` as a fraction of ``energy - Σ min unary``, which no added constant changes."""
        if not self.gap:
            return self.gap
        return self.gap / max(abs(self.energy - self._least_unary), self.gap)
