"""Which method each solver's name stands for, on a grid and on a graph."""

from collections.abc import Callable
from functools import partial

from numpy.typing import ArrayLike

from segcrf.base.errors import InputError, keyword
from segcrf.energy.graph_crf import PairwiseCRF
from segcrf.energy.grid import GridCRF
from segcrf.solvers.cuts.binary import solve_cut
from segcrf.solvers.cuts.flow_graph import Backend
from segcrf.solvers.cuts.maxflow import GridMaxflow
from segcrf.solvers.cuts.metrics import allows_expansion, allows_swap
from segcrf.solvers.cuts.moves import GridMover, Mover, expansions, improve, swaps
from segcrf.solvers.cuts.pymaxflow import PyMaxflow
from segcrf.solvers.factors.exact import solve_exact_crf
from segcrf.solvers.graphs.binary import solve_graph_cut
from segcrf.solvers.graphs.moves import GraphMover
from segcrf.solvers.graphs.network import graph_maxflow
from segcrf.solvers.icm import solve_icm
from segcrf.solvers.messages.bp import solve_bp
from segcrf.solvers.messages.trws import solve_trws
from segcrf.solvers.run import Run
from segcrf.solvers.start import offer_start
from segcrf.solvers.units import bound_above_least

CUT_SOLVERS = ("graphcut", "expansion", "swap")
BACKENDS: dict[str, Backend] = {"grid": GridMaxflow, "pymaxflow": PyMaxflow}
_MOVES = {"expansion": expansions, "swap": swaps}
_WITHOUT_CUTS: dict[str, Callable[[PairwiseCRF, Run], None]] = {
    "icm": solve_icm,
    "bp": solve_bp,
    "trws": solve_trws,
    "exact": solve_exact_crf,
}


def solve_pairwise(
    crf: PairwiseCRF, solver: str, init: ArrayLike | None, run: Run, maxflow: str | None
) -> None:
    """Minimise the energy, and report to `run`."""
    method = _cut_method(crf, solver) if solver in CUT_SOLVERS else solver
    if method != "cut" or init is not None:
        offer_start(crf, run, init)
    if method in _WITHOUT_CUTS:
        _WITHOUT_CUTS[method](crf, run)
    elif method in _MOVES:
        improve(crf, run, _MOVES[method](crf.n_labels), _mover(crf, maxflow))
    elif isinstance(crf, GridCRF):
        solve_cut(crf, run, maxflow_backend(maxflow))
    else:
        solve_graph_cut(crf, run, graph_maxflow(maxflow))


def bound_pairwise(crf: PairwiseCRF, run: Run) -> None:
    """Raise the bound as far as can be done for the labels that `run` starts from."""
    if crf.n_labels == 2 and allows_swap(crf._costs):
        run.raise_bound(bound_above_least(crf, 0.0))
        solve_pairwise(crf, "graphcut", None, run, None)
    else:
        solve_trws(crf, run, decode=False)


def maxflow_backend(maxflow: str | None) -> Backend:
    return BACKENDS[maxflow or "grid"]


def _mover(crf: PairwiseCRF, maxflow: str | None) -> Callable[..., Mover]:
    if isinstance(crf, GridCRF):
        return partial(GridMover, crf, maxflow_backend(maxflow))
    return partial(GraphMover, crf, graph_maxflow(maxflow))


def _cut_method(crf: PairwiseCRF, solver: str) -> str:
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
