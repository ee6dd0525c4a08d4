"""The solver keywords that all tasks share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segcrf.energy.grid import GridCRF
from segcrf.solvers.solution import Solution
from segcrf.solvers.solve import check_options, solve


@dataclass(frozen=True)
class SolverChoice:
    """How a task solves its energies. Checked on creation, before the task does any work."""

    solver: str = "graphcut"
    certify: bool = False
    max_iter: int | None = None
    time_limit: float | None = None
    maxflow: str | None = None

    def __post_init__(self) -> None:
        check_options(self.solver, self.max_iter, self.time_limit, self.maxflow)

    def solve(self, crf: GridCRF, init: np.ndarray | None = None) -> Solution:
        return solve(crf, init=init, **vars(self))


class Solved(NamedTuple):
    """A whole problem's figures, and the labels of its region after and before smoothing."""

    solution: Solution
    labels: np.ndarray
    before: np.ndarray
    before_energy: float
