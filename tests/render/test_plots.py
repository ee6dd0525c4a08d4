import math

import numpy as np
import pytest

import segcrf
from segcrf.io.palette import label_colors
from segcrf.render.plots import energy_plot
from segcrf.solvers.solution import HistoryEntry


def solution(*steps):
    """A solution whose history has these (seconds, energy, lower bound)."""
    history = tuple(HistoryEntry(index, *step) for index, step in enumerate(steps))
    return segcrf.Solution(np.zeros(1), *steps[-1][1:], "converged", history, "bp")


def places(plot, number):
    """The rows and columns, left of the legend, that have the colour of that solution."""
    return np.nonzero((plot[:, :975] == label_colors([number])[number]).all(axis=-1))


def test_a_quick_poor_solver_is_drawn_above_and_left_of_a_slow_good_one():
    quick = solution((0.01, 900.0, None), (0.02, 800.0, None))
    slow = solution((1.0, 101.0, 90.0), (2.0, 100.1, 100.0))
    plot = energy_plot([quick, slow])
    (quick_rows, quick_columns), (slow_rows, slow_columns) = places(plot, 1), places(plot, 2)
    assert quick_rows.max() < slow_rows.min() and quick_columns.max() < slow_columns.min()


@pytest.mark.parametrize(
    "steps, before",
    [
        ([(0.0, 5.0, 5.0)], None),
        ([(0.1, -1e12, None)], 3.0),
        ([(0.1, math.inf, -math.inf), (0.2, 1e-9, 0.0)], math.inf),
    ],
)
def test_short_and_extreme_histories_are_drawn(steps, before):
    rows, _ = places(energy_plot([solution(*steps)], before), 1)
    assert rows.size > 10
