"""``segcrf compare``."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import segcrf
from segcrf.batch.items import Item, Order, Outcome
from segcrf.batch.options import Reading
from segcrf.batch.workers import threads
from segcrf.cli.groups import Typed, Without
from segcrf.cli.options import Images, Output
from segcrf.cli.running import batch_of, described, run_task
from segcrf.cli.terminal import counted
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.segmenting.request import SegmentRequest

if TYPE_CHECKING:
    from segcrf import GridCRF, Solution

_WARM_UP_SIDE = 8
_FIGURES = ("solver", "energy", "lower_bound", "relative_gap", "status")


def compare(
    images: Images,
    *,
    request: Annotated[SegmentRequest, Without(["solver", "certify"])],
    reading: Reading,
    output: Output,
    typed: Typed,
) -> None:
    """Run every solver on one energy, and show them side by side.

    The energy is the one that segment solves. Prints a table, and writes the labellings to
    STEM.solvers.png and a plot of energy against time to STEM.energy.png.
    """
    order = Order(request=request, kinds=["solvers", "energy"], reading=reading)
    batch = batch_of("compare", images, order, output, typed)
    # One input at a time, or the solvers would be timed against each other's load.
    run_task("Comparing solvers on", batch, _compare, output, threads(1))


def _compare(item: Item) -> Outcome:
    from segcrf.render import plots, report, sheet, wording
    from segcrf.solvers.solve import GRID_SOLVERS

    limits, unlimited = item.request.solving, replace(item.request, solving=SolverChoice())
    from segcrf.batch import pipeline

    product = pipeline.segment(replace(item, request=unlimited))
    solved = [_solved(product.result.crf, solver, limits) for solver in GRID_SOLVERS]
    solutions = wording.with_best_bound(solved)
    best = min(solutions, key=lambda solution: solution.energy)
    product.result = result = replace(product.result, **_figures(best))
    product.picture(
        "solvers", sheet.solver_sheet(product.image.pixels, result, solutions, **product.style)
    )
    product.picture("energy", plots.energy_plot(solutions))
    if "report" in item.kinds:
        product.write_report(report.compare_report, solutions)
    product.record["solvers"] = [
        _figures(each) | {"seconds": wording.solve_seconds(each)} for each in solutions
    ]
    bound = wording.energy_text(best.lower_bound)
    return replace(
        described(product, counted(len(result.class_ids), "class")),
        table=[wording.SOLVER_COLUMNS, *map(wording.solver_row, solutions)],
        details=[f"no labelling has an energy below {bound}"] if bound else [],
    )


def _solved(crf: "GridCRF", solver: str, limits: SolverChoice) -> "Solution":
    import numpy as np

    from segcrf.solvers.pairwise import CUT_SOLVERS
    from segcrf.solvers.solve import solve

    maxflow = limits.maxflow if solver in CUT_SOLVERS else None
    # Loading a solver's kernels would otherwise count as its time.
    shape = (*[_WARM_UP_SIDE] * len(crf.shape), crf.n_labels)
    unary = np.random.default_rng(0).random(shape, np.float32)
    solve(segcrf.GridCRF(unary, 0.5, crf.pairwise, crf.connectivity), solver, maxflow=maxflow)
    if solver not in CUT_SOLVERS:  # a wide grid has kernels of its own
        solve(crf, solver, max_iter=1)
    return solve(
        crf, solver, maxflow=maxflow, max_iter=limits.max_iter, time_limit=limits.time_limit
    )


def _figures(solution: "Solution") -> dict[str, Any]:
    return {name: getattr(solution, name) for name in _FIGURES}
