"""Figures as captions, reports and the editor word them."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from segcrf.solvers.solution import Solution, Status

SOLVER_COLUMNS = ("solver", "energy", "gap", "time", "status")
_LEAST_GAP = 1e-6  # any less would need an exponent
# Why a solver ended: in a table's cell, and in full.
_STATUSES = {
    "optimal": ("proven best", "It is proven that no labelling has less energy."),
    "converged": ("settled", "The solver went on until its steps made no more progress."),
    "max_iter": ("out of iterations", "The solver reached its limit on iterations."),
    "time_limit": ("out of time", "The solver reached its time limit."),
    "stopped": ("stopped early", "The solver was told to stop before it had finished."),
    "banded": (
        "solved near boundaries",
        "To save time, this large image was solved only where a quick first answer left doubt.",
    ),
}


def energy_text(energy: float | None) -> str:
    """Return an energy with about six significant digits."""
    if energy is None:
        return ""
    if math.isinf(energy):
        return "infinite"
    return f"{energy:,.0f}" if 1e5 <= abs(energy) < 1e12 else f"{energy:,.6g}"


def gap_text(status: Status | None, relative_gap: float | None) -> str:
    """Return how near the optimum a labelling is proven to be; empty if nothing is proven."""
    if status == "optimal" or relative_gap == 0:
        return "optimal"
    if relative_gap is None:
        return ""
    # Rounded up to two digits, so that the claim stays true.
    relative_gap = max(relative_gap, _LEAST_GAP)
    unit = 10.0 ** (math.floor(math.log10(100 * relative_gap)) - 1)
    return f"within {math.ceil(round(100 * relative_gap / unit, 9)) * unit:.3g}% of optimal"


def status_text(status: Status | None) -> str:
    """Return why a solver ended, in a few words."""
    return _STATUSES[status][0] if status else ""


def status_sentence(status: Status | None) -> str:
    return _STATUSES[status][1] if status else ""


def with_best_bound(solutions: Sequence[Solution]) -> list[Solution]:
    """Give each solution of one energy the best of their bounds, which holds for all."""
    bound = max((s.lower_bound for s in solutions if s.lower_bound is not None), default=None)
    return [replace(solution, lower_bound=bound) for solution in solutions]


def solver_row(solution: Solution) -> tuple[str, str, str, str, str]:
    """Return the `SOLVER_COLUMNS` that the terminal, the picture and the report all show."""
    gap = gap_text(solution.status, solution.relative_gap)
    figures = energy_text(solution.energy), gap, seconds_text(solve_seconds(solution))
    return solution.solver, *figures, status_text(solution.status)


def solve_seconds(solution: Solution) -> float:
    """Return the time at which a solver ended its last iteration."""
    return solution.history[-1].seconds if solution.history else 0.0


def setting_text(value: object) -> str:
    """Return the value of an option as it could be typed."""
    if isinstance(value, tuple | list):
        separator = " " if any(isinstance(each, tuple) for each in value) else ","
        return separator.join(map(setting_text, value))
    if isinstance(value, Path):  # a report can be sent as it is, so it holds no folder's name
        return Path(os.path.abspath(value)).name
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def classes_text(ids: Iterable[int], names: Mapping[int, str]) -> str:
    """Return classes as "1 cup, 2 spoon"."""
    return ", ".join(f"{id_} {names.get(id_, '')}".rstrip() for id_ in ids)


def seconds_text(seconds: float) -> str:
    """Return a duration in the unit that suits it."""
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def size_text(shape: tuple[int, ...]) -> str:
    """Return the size of a grid, width first."""
    return " × ".join(map(str, shape[::-1])) + (" voxels" if len(shape) >= 3 else " pixels")


def joined(*parts: str) -> str:
    """Return the parts that are not empty, on one line."""
    return " · ".join(part for part in parts if part)
