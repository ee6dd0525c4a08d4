"""The solver keywords that all tasks share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from segcrf.base.options import option

if TYPE_CHECKING:
    from numpy import ndarray

    from segcrf.energy.grid import GridCRF
    from segcrf.problem.problem import Problem
    from segcrf.solvers.solution import Solution


@dataclass(frozen=True)
class SolverChoice:
    """How a task solves its energies. Checked on creation, before the task does any work."""

    solver: str = option(
        "graphcut, expansion, swap, icm, bp, trws or exact.", "graphcut", metavar="NAME"
    )
    certify: bool = option("Prove how near the optimum the answer is.", False)
    max_iter: int | None = option("Stop the solver after this many iterations.", metavar="N")
    time_limit: float | None = option("Stop the solver after this long.", metavar="SECONDS")
    maxflow: str | None = option("The max-flow behind graph cuts.", metavar="grid|pymaxflow")

    def __post_init__(self) -> None:
        from segcrf.solvers.solve import check_options

        check_options(self.solver, self.max_iter, self.time_limit, self.maxflow)

    def cuts_exactly(self, problem: "Problem") -> bool:
        from segcrf.solvers.pairwise import CUT_SOLVERS

        return problem.n_labels == 2 and self.solver in CUT_SOLVERS

    def solve(self, crf: "GridCRF", init: "ndarray | None" = None) -> "Solution":
        from segcrf.solvers.solve import solve

        return solve(crf, init=init, **vars(self))


class Solved(NamedTuple):
    """A whole problem's figures, and the labels of its region after and before smoothing."""

    solution: "Solution"
    labels: "ndarray"
    before: "ndarray"
    before_energy: float
