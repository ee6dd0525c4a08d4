"""The work of ``segcrf compare``."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segcrf.cli.batch import Item, Outcome, threads
from segcrf.cli.jobs.results import described, given, run_batch, wanted
from segcrf.cli.jobs.segment import Segmenter
from segcrf.cli.options import Hints, Limits, Output, Reading
from segcrf.cli.terminal import counted
from segcrf.energy.grid import GridCRF
from segcrf.io.atomic import write_text
from segcrf.io.folders import find_files
from segcrf.render import report
from segcrf.render.plots import energy_plot
from segcrf.render.sheet import solver_sheet
from segcrf.render.wording import energy_text, gap_text, seconds_text
from segcrf.solvers.solution import Solution
from segcrf.solvers.solve import CUT_SOLVERS, GRID_SOLVERS, solve

_WARM_UP_SIDE = 8


@dataclass(frozen=True)
class _Job:
    segmenter: Segmenter
    limits: Limits
    has_report: bool

    @property
    def settings(self) -> dict[str, object]:
        return given(self.segmenter.hints, self.limits, self.segmenter.reading)

    def __call__(self, item: Item) -> Outcome:
        image = self.segmenter.open(item)
        result, drawing = self.segmenter(item, image, smoothness=self.limits.smoothness)
        assert result.crf is not None
        runs = [self._timed(result.crf, solver) for solver in GRID_SOLVERS]
        solutions = [solution for solution, _ in runs]
        drawing.picture("solvers", solver_sheet(image.pixels, result, solutions, **drawing.style))
        drawing.picture("energy", energy_plot(solutions))
        contact = ""
        if self.has_report:
            shown = item.path.name, image.pixels, result
            page = report.compare_report(*shown, solutions, self.settings, **drawing.style)
            write_text(item.outputs.draft("report", ".html"), page)
            contact = report.contact_entry(*shown, **drawing.style)

        # All solve one energy, so the best bound holds for each.
        bound = max((s.lower_bound for s in solutions if s.lower_bound is not None), default=None)
        runs = [(replace(solution, lower_bound=bound), seconds) for solution, seconds in runs]
        best = min((solution for solution, _ in runs), key=lambda solution: solution.energy)
        outcome = described(
            replace(result, **_facts(best)),
            counted(len(result.class_ids), "class"),
            contact,
            solvers=[_facts(solution) | {"seconds": seconds} for solution, seconds in runs],
        )
        table = [("solver", "energy", "gap", "time", "status"), *(_row(*run) for run in runs)]
        details = (
            [] if bound is None else [f"no labelling has an energy below {energy_text(bound)}"]
        )
        return replace(outcome, table=table, details=details)

    def _timed(self, crf: GridCRF, solver: str) -> tuple[Solution, float]:
        maxflow = self.limits.maxflow if solver in CUT_SOLVERS else None
        # Loading a solver's kernels would otherwise count as its time.
        shape = (*[_WARM_UP_SIDE] * len(crf.shape), crf.n_labels)
        unary = np.random.default_rng(0).random(shape, np.float32)
        solve(GridCRF(unary, 0.5, crf.pairwise, crf.connectivity), solver, maxflow=maxflow)
        limits: dict[str, Any] = {
            "max_iter": self.limits.max_iter,
            "time_limit": self.limits.time_limit,
        }
        started = time.perf_counter()
        solution = solve(crf, solver, maxflow=maxflow, **limits)
        return solution, time.perf_counter() - started


def run_compare(
    images: list[str], hints: Hints, limits: Limits, reading: Reading, output: Output
) -> None:
    job = _Job(Segmenter.of(hints, reading), limits, output.report)
    kinds = ["solvers", "energy", *wanted(report=output.report)]
    batch = job.segmenter.batch("Comparing solvers on", find_files(images), kinds, output)
    # One input at a time, or the solvers would be timed against each other's load.
    run_batch(batch, job, threads(1), job.settings)


def _facts(solution: Solution) -> dict[str, Any]:
    names = ("solver", "energy", "lower_bound", "relative_gap", "status")
    return {name: getattr(solution, name) for name in names}


def _row(solution: Solution, seconds: float) -> tuple[str, ...]:
    gap = gap_text(solution.status, solution.relative_gap)
    figures = energy_text(solution.energy), gap, seconds_text(seconds)
    return solution.solver, *figures, solution.status
