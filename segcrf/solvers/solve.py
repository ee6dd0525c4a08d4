"""One way in to every solver."""

from numpy.typing import ArrayLike

from segcrf.base.checks import finite_number, one_of, whole_number
from segcrf.base.errors import InputError, keyword
from segcrf.energy.factor_graph import FactorGraph
from segcrf.energy.graph_crf import GraphCRF
from segcrf.energy.grid import GridCRF
from segcrf.solvers.factors.solve import bound_factors, solve_factors
from segcrf.solvers.pairwise import BACKENDS, CUT_SOLVERS, bound_pairwise, solve_pairwise
from segcrf.solvers.run import Callback, Run
from segcrf.solvers.solution import Solution

GRID_SOLVERS = (*CUT_SOLVERS, "icm", "bp", "trws")


def solve(
    crf: GridCRF | GraphCRF | FactorGraph,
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
    crf : GridCRF, GraphCRF or FactorGraph
        The energy. Any factor graph takes ``"exact"``, ``"bp"`` and ``"icm"``; the other solvers
        need a pairwise one.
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
        The back end of the cuts; by default ``"grid"``, segcrf's own.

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
    if not isinstance(crf, GridCRF | GraphCRF | FactorGraph):
        raise InputError(
            f"crf must be a GridCRF, a GraphCRF or a FactorGraph; got {type(crf).__name__}"
        )
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one history entry; got {callback!r}")
    run = Run(crf._least_unary, max_iter, time_limit, callback)
    if isinstance(crf, FactorGraph):
        solve_factors(crf, solver, init, run, maxflow)
        shape: tuple[int, ...] = (len(crf.states),)
    else:
        solve_pairwise(crf, solver, init, run, maxflow)
        shape = crf.shape
    if certify and run.lower_bound is None:
        proof = run.sequel()
        if isinstance(crf, FactorGraph):
            bound_factors(crf, proof)
        else:
            bound_pairwise(crf, proof)
        run.lower_bound = proof.lower_bound
    return run.solution(solver, shape)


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
        one_of(maxflow, "maxflow", BACKENDS)
        if solver not in CUT_SOLVERS:
            raise InputError(
                f"{keyword('maxflow')} applies to {', '.join(CUT_SOLVERS)}, not to {solver}"
            )
