"""One way in to every solver."""

import math
from contextlib import suppress
from typing import cast

from numpy.typing import ArrayLike

from segcrf.base.checks import finite_number, one_of, whole_number
from segcrf.base.errors import InputError, keyword
from segcrf.energy.factor_graph import FactorGraph
from segcrf.energy.grid import GridCRF
from segcrf.solvers.cuts.binary import solve_cut
from segcrf.solvers.cuts.flow_graph import Backend
from segcrf.solvers.cuts.maxflow import GridMaxflow
from segcrf.solvers.cuts.metrics import allows_expansion, allows_swap
from segcrf.solvers.cuts.moves import solve_expansion, solve_swap
from segcrf.solvers.cuts.pymaxflow import PyMaxflow
from segcrf.solvers.factors.exact import solve_exact, solve_exact_grid
from segcrf.solvers.factors.solve import solve_graph
from segcrf.solvers.icm import solve_icm
from segcrf.solvers.messages.bp import solve_bp
from segcrf.solvers.messages.trws import solve_trws
from segcrf.solvers.run import Callback, Run
from segcrf.solvers.solution import Solution
from segcrf.solvers.start import offer_start
from segcrf.solvers.units import bound_above_least

CUT_SOLVERS = ("graphcut", "expansion", "swap")
GRID_SOLVERS = (*CUT_SOLVERS, "icm", "bp", "trws")
_BACKENDS: dict[str, Backend] = {"grid": GridMaxflow, "pymaxflow": PyMaxflow}


def solve(
    crf: GridCRF | FactorGraph,
    solver: str = "graphcut",
    *,
    init: ArrayLike | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    certify: bool = False,
    callback: Callback | None = None,
    maxflow: str | None = None,
) -> Solution:
    """Find a labelling of least energy.

    Parameters
    ----------
    crf : GridCRF or FactorGraph
        The energy. A factor graph takes ``"exact"``, ``"bp"``, ``"icm"`` and ``"graphcut"``.
    solver : str
        ``"graphcut"`` is one exact cut for two labels, else ``"expansion"`` if the pairwise costs
        are a metric, else ``"swap"``. ``"trws"`` takes any costs and gives a lower bound. ``"bp"``
        and ``"icm"`` are quick and local. ``"exact"`` is for small or narrow models.
    init : array_like of int, optional
        Labels to start from; the answer is never worse. A forbidden label in it is replaced.
        By default each pixel starts at its cheapest label.
    max_iter : int, optional
        The most iterations: sweeps of the grid, or cycles through the labels.
    time_limit : float, optional
        Seconds after which to return the best labels so far. A sweep in progress is finished.
    certify : bool
        Also find a proven lower bound, if the solver gives none. The labels stay the solver's.
    callback : callable, optional
        Gets each entry of the history as it is made. Returning True stops the solver.
    maxflow : {"grid", "pymaxflow"}, optional
        The back end of a grid's cuts; by default ``"grid"``, segcrf's own.

    Returns
    -------
    Solution

    Examples
    --------
    >>> solution = solve(GridCRF([[0, 2], [1, 0], [0, 2]], weights=1))
    >>> solution.labels.tolist(), solution.energy, solution.status
    ([0, 0, 0], 1.0, 'optimal')
    """
    check_options(solver, max_iter, time_limit, maxflow)
    if not isinstance(crf, GridCRF | FactorGraph):
        raise InputError(f"crf must be a GridCRF or a FactorGraph; got {type(crf).__name__}")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one history entry; got {callback!r}")
    run = Run(crf._least_unary, max_iter, time_limit, callback)
    if isinstance(crf, FactorGraph):
        if maxflow == "grid":
            raise InputError('maxflow="grid" needs a GridCRF: a factor graph is cut by PyMaxflow')
        solve_graph(crf, solver, None if init is None else crf._checked_labels(init, "init"), run)
        shape: tuple[int, ...] = (len(crf.states),)
    else:
        _solve_grid(crf, solver, init, run, maxflow_backend(maxflow))
        shape = crf.shape
    if certify and run.lower_bound is None:
        run.raise_bound(_lower_bound(crf, run.sequel()))
    return run.solution(solver, shape)


def maxflow_backend(maxflow: str | None) -> Backend:
    return _BACKENDS[maxflow or "grid"]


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
            raise InputError(
                f"{keyword('maxflow')} applies to {', '.join(CUT_SOLVERS)}, not to {solver}"
            )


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
        case "icm":
            solve_icm(crf, run)
        case "bp":
            solve_bp(crf, run)
        case "trws":
            solve_trws(crf, run)
        case "exact":
            solve_exact_grid(crf, run)


def _lower_bound(crf: GridCRF | FactorGraph, run: Run) -> float:
    """Return the best bound that can be had for the labels that `run` starts from."""
    if isinstance(crf, FactorGraph):
        run.raise_bound(math.nextafter(crf._least_unary, -math.inf))
        with suppress(InputError):  # too wide: the least energy of each factor must do
            solve_exact(crf, run)
    elif crf.n_labels == 2 and allows_swap(crf._costs):
        run.raise_bound(bound_above_least(crf, 0.0))
        solve_cut(crf, run, GridMaxflow)
    else:
        solve_trws(crf, run, decode=False)
    return cast(float, run.lower_bound)


def _cut_method(crf: GridCRF, solver: str) -> str:
    """Choose among one cut, expansion and swap, or refuse pairwise costs that they can't take."""
    if not allows_swap(crf._costs):
        raise InputError(
            f"no cut can represent these pairwise costs, so {solver} can't solve them: it needs "
            f"V(a,a) + V(b,b) ≤ 2·V(a,b) for all labels. Use {keyword('solver', 'trws')}"
        )
    if crf.n_labels == 2:
        return "cut"  # the best expansion or swap of two labels is the optimum
    if solver != "swap" and allows_expansion(crf._costs):
        return "expansion"
    if solver == "expansion":
        raise InputError(
            "expansion needs pairwise costs that are a metric, with V(a,b) + V(c,c) ≤ V(a,c) + "
            f'V(c,b) for all labels, and these are not. Use {keyword("solver", "swap")} or "trws"'
        )
    return "swap"
