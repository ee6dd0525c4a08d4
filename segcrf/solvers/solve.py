"""One way in to every solver."""

from numpy.typing import ArrayLike

from segcrf.base.checks import finite_number, one_of, whole_number
from segcrf.base.errors import InputError
from segcrf.energy.grid import GridCRF
from segcrf.solvers.cut import solve_cut
from segcrf.solvers.flow_graph import Backend
from segcrf.solvers.icm import solve_icm
from segcrf.solvers.maxflow import GridMaxflow
from segcrf.solvers.moves import allows_expansion, allows_swap, solve_expansion, solve_swap
from segcrf.solvers.pymaxflow import PyMaxflow
from segcrf.solvers.run import Callback, Run
from segcrf.solvers.solution import Solution
from segcrf.solvers.start import offer_start

CUT_SOLVERS = ("graphcut", "expansion", "swap")
GRID_SOLVERS = (*CUT_SOLVERS, "icm", "bp", "trws")
_BACKENDS: dict[str, Backend] = {"grid": GridMaxflow, "pymaxflow": PyMaxflow}


def solve(
    crf: GridCRF,
    solver: str = "graphcut",
    *,
    init: ArrayLike | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    certify: bool = False,
    callback: Callback | None = None,
    maxflow: str | None = None,
) -> Solution:
    """Find a labelling of least energy."""
    check_options(solver, max_iter, time_limit, maxflow)
    run = Run(crf._least_unary, max_iter, time_limit, callback)
    _solve_grid(crf, solver, init, run, _BACKENDS[maxflow or "grid"])
    return run.solution(solver, crf.shape)


def check_options(
    solver: str, max_iter: int | None, time_limit: float | None, maxflow: str | None
) -> None:
    """Refuse the options of `solve` that are wrong whatever the energy."""
    one_of(solver, "solver", (*GRID_SOLVERS, "exact"))
    if max_iter is not None:
        whole_number(max_iter, "max_iter", least=1)
    if time_limit is not None:
        finite_number(time_limit, "time_limit")
    if maxflow is not None:
        one_of(maxflow, "maxflow", _BACKENDS)
        if solver not in CUT_SOLVERS:
            raise InputError(f"maxflow applies to {', '.join(CUT_SOLVERS)}, not to {solver}")


def _solve_grid(
    crf: GridCRF, solver: str, init: ArrayLike | None, run: Run, backend: Backend
) -> None:
    method = _cut_method(crf, solver) if solver in CUT_SOLVERS else solver
    if method != "cut" or init is not None:
        offer_start(crf, run, init)
    match method:
        case "cut":
            solve_cut(crf, run, backend)
        case "expansion":
            solve_expansion(crf, run, backend)
        case "swap":
            solve_swap(crf, run, backend)
        case _:
            solve_icm(crf, run)


def _cut_method(crf: GridCRF, solver: str) -> str:
    """Choose among one cut, expansion and swap, or refuse pairwise costs that they can't take."""
    if not allows_swap(crf._costs):
        raise InputError(
            f"no cut can represent these pairwise costs, so {solver} can't solve them: it needs "
            'V(a,a) + V(b,b) ≤ 2·V(a,b) for all labels. Use solver="trws"'
        )
    if crf.n_labels == 2:
        return "cut"  # the best expansion or swap of two labels is the optimum
    if solver != "swap" and allows_expansion(crf._costs):
        return "expansion"
    if solver == "expansion":
        raise InputError(
            "expansion needs pairwise costs that are a metric, with V(a,b) + V(c,c) ≤ V(a,c) + "
            'V(c,b) for all labels, and these are not. Use solver="swap" or "trws"'
        )
    return "swap"
