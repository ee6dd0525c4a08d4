"""``segcrf compare``."""

import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import segcrf
from segcrf.batch.items import Item, Outcome
from segcrf.batch.workers import threads
from segcrf.cli.options import Classes, Images, Limits, Output, Reading
from segcrf.cli.running import batch_of, described, produce, run_task
from segcrf.cli.terminal import counted
from segcrf.io.atomic import write_text
from segcrf.io.folders import find_files

if TYPE_CHECKING:
    from segcrf import GridCRF, Solution
    from segcrf.batch.product import Product

_WARM_UP_SIDE = 8
_FIGURES = ("solver", "energy", "lower_bound", "relative_gap", "status")


def compare(
    images: Images, *, classes: Classes, limits: Limits, reading: Reading, output: Output
) -> None:
    """Run every solver on one energy, and show them side by side.

    The energy is the one that segment solves. Prints a table, and writes the labellings to
    STEM.solvers.png and a plot of energy against time to STEM.energy.png.
    """
    batch = batch_of(find_files(images), ["solvers", "energy"], output, classes, limits, reading)
    job = partial(_compare, classes.keywords(), limits)
    # One input at a time, or the solvers would be timed against each other's load.
    run_task("Comparing solvers on", batch, job, output, threads(1))


def _compare(keywords: dict[str, Any], limits: Limits, item: Item) -> Outcome:
    from segcrf.render.wording import energy_text, gap_text, seconds_text
    from segcrf.solvers.solve import GRID_SOLVERS

    product = produce("segment", item, smoothness=limits.smoothness, **keywords)
    runs = [_timed(product.result.crf, solver, limits) for solver in GRID_SOLVERS]
    _draw(product, [solution for solution, _ in runs])

    # All solve one energy, so the best bound holds for each.
    bound = max((s.lower_bound for s, _ in runs if s.lower_bound is not None), default=None)
    runs = [(replace(solution, lower_bound=bound), seconds) for solution, seconds in runs]
    best = min((solution for solution, _ in runs), key=lambda solution: solution.energy)
    product.result = replace(product.result, **_figures(best))
    product.record["solvers"] = [_figures(each) | {"seconds": seconds} for each, seconds in runs]
    table = [("solver", "energy", "gap", "time", "status")]
    for each, seconds in runs:
        energy, gap = energy_text(each.energy), gap_text(each.status, each.relative_gap)
        table.append((each.solver, energy, gap, seconds_text(seconds), each.status))
    details = [] if bound is None else [f"no labelling has an energy below {energy_text(bound)}"]
    outcome = described(product, counted(len(product.result.class_ids), "class"))
    return replace(outcome, table=table, details=details)


def _timed(crf: "GridCRF", solver: str, limits: Limits) -> tuple["Solution", float]:
    import numpy as np

    from segcrf.solvers.solve import CUT_SOLVERS, solve

    maxflow = limits.maxflow if solver in CUT_SOLVERS else None
    # Loading a solver's kernels would otherwise count as its time.
    shape = (*[_WARM_UP_SIDE] * len(crf.shape), crf.n_labels)
    unary = np.random.default_rng(0).random(shape, np.float32)
    solve(segcrf.GridCRF(unary, 0.5, crf.pairwise, crf.connectivity), solver, maxflow=maxflow)
    started = time.perf_counter()
    solution = solve(
        crf, solver, maxflow=maxflow, max_iter=limits.max_iter, time_limit=limits.time_limit
    )
    return solution, time.perf_counter() - started


def _draw(product: "Product", solutions: list["Solution"]) -> None:
    from segcrf.render import plots, report, sheet

    item, shown = product.item, (product.image.pixels, product.result)
    product.picture("solvers", sheet.solver_sheet(*shown, solutions, **product.style))
    product.picture("energy", plots.energy_plot(solutions))
    if "report" in item.kinds:
        page = report.compare_report(
            item.path.name, *shown, solutions, item.options, **product.style
        )
        write_text(product.draft("report", ".html"), page)
        product.contact = report.contact_entry(item.path.name, *shown, **product.style)


def _figures(solution: "Solution") -> dict[str, Any]:
    return {name: getattr(solution, name) for name in _FIGURES}
