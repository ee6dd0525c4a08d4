"""The solver keywords that all tasks share."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from segcrf.base.options import option

if TYPE_CHECKING:
    from numpy import ndarray

    from segcrf.energy.grid import GridCRF
    from segcrf.problem.problem import Problem
    from segcrf.solvers.solution import Solution

Request = TypeVar("Request")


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


def request_of(
    kind: Callable[..., Request], keywords: dict[str, Any], choice: type = SolverChoice
) -> Request:
    """Return a task's request, from keywords among which are those of its `SolverChoice`."""
    of_solver = keywords.keys() & {field.name for field in fields(SolverChoice)}
    solving = choice(**{name: keywords[name] for name in of_solver})
    return kind(solving=solving, **{name: keywords[name] for name in keywords.keys() - of_solver})


class Solved(NamedTuple):
    """A whole problem's figures, and the labels of its region after and before smoothing."""

    solution: "Solution"
    labels: "ndarray"
    before: "ndarray"
    before_energy: float
