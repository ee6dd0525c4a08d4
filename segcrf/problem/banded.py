"""The strategy for large images: from a start, solve only the pixels in doubt, a tile at a time.

The band holds the pixels near a boundary of the start, or near a pixel whose own costs disagree
with it. Where the answer presses against the band's rim, the next round opens what lies behind.
Tiles overlap, and those that don't touch run side by side, so every change lowers the energy.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from segcrf.base.threads import each_alone
from segcrf.base.windows import (
    Window,
    extent,
    grown,
    hull,
    outside,
    overlap,
    placed_in,
    side_for,
    within,
)
from segcrf.problem.band import boundaries, improve, unary_disagrees, widened
from segcrf.problem.coarse import Coarsening, Pooled, wants_coarse_start
from segcrf.problem.problem import Costs, Problem
from segcrf.problem.shares import Share, relaxed_bound, summed
from segcrf.problem.solving import Solved, SolverChoice
from segcrf.solvers.solution import Status

_TILE_PIXELS = 1 << 16  # their costs stay in the processor's cache
_BYTES_PER_PIXEL = 14  # the labels at work, and the two arrays of ids
_LIGHT_REACH = 12  # from the cheapest labels: twice the width of what light smoothing can erase
# Rounds end with one that gains less than this part of `energy - Σ min unary`.
_SMALL_GAIN = 1e-4


def solve_banded(
    problem: Problem, choice: SolverChoice, solve_level: Callable[[Problem], np.ndarray]
) -> Solved:
    """Start from a coarse level, whose labels `solve_level` gives, or from the cheapest labels."""
    problem.require_room(problem.region, _BYTES_PER_PIXEL)
    return _Rounds(problem, choice, solve_level).run()


class _Rounds:
    """The labels at work, in arrays as large as the image."""

    def __init__(
        self, problem: Problem, choice: SolverChoice, solve_level: Callable[[Problem], np.ndarray]
    ) -> None:
        self.problem, self.choice, self.started = problem, choice, time.perf_counter()
        self.grid = Coarsening(problem, side_for(extent(problem.region), _TILE_PIXELS))
        self.cheapest, self.before = np.zeros((2, *problem.shape), problem.label_dtype)
        shares, parts = zip(*each_alone(self._survey, self.grid.tiles), strict=True)
        self.shares = list(shares)
        self.start, self.reach = self.cheapest, _LIGHT_REACH
        if wants_coarse_start(problem):
            start = self.grid.start(solve_level(self.grid.level(parts)))
            self.start, self.reach = np.zeros_like(self.cheapest), start.reach
            self.start[problem.region] = start.labels(problem, problem.region)
        self.labels, self.pressed = self.start.copy(), np.zeros(problem.shape, bool)

    def run(self) -> Solved:
        gain = self._round(self._first_visit)
        total = summed(self.shares)
        energy = total.energy - gain
        energies = [(time.perf_counter() - self.started, energy)]
        status: Status = "banded"
        while self.pressed.any() and gain > _SMALL_GAIN * (energy - total.least_unary):
            if self._time_left() == 0 or len(energies) == self.choice.max_iter:
                status = "max_iter"
                break
            gain = self._round(self._revisit)
            energy -= gain
            energies.append((time.perf_counter() - self.started, energy))
        status = "time_limit" if self._time_left() == 0 else status
        bound = math.fsum(each_alone(self._bound, self.grid.tiles)) if self.choice.certify else None
        solution = total.solution(energies, bound, status, self.choice.solver)
        region = self.problem.region
        return Solved(solution, self.labels[region], self.before[region], total.before_energy)

    def _survey(self, tile: Window) -> tuple[Share, Pooled | None]:
        """Note what each pixel prefers. Return the share of that, and the costs of the cells."""
        costs = self.grid.costs(tile)
        own = within(tile, costs.window)
        self.cheapest[tile], self.before[tile] = costs.cheapest[own], costs.before[own]
        pooled = self.grid.pooled(tile, costs) if wants_coarse_start(self.problem) else None
        return Share.of(costs, tile, costs.cheapest), pooled

    def _round(self, visit: Callable[[int], float]) -> float:
        """Visit the tiles in groups whose members are a whole tile apart, and return the gain."""
        groups = defaultdict(list)
        for number, tile in enumerate(self.grid.tiles):
            groups[*(side.start // self.grid.side % 2 for side in tile)].append(number)
        return math.fsum(gain for group in groups.values() for gain in each_alone(visit, group))

    def _first_visit(self, number: int) -> float:
        """Make the tile's share that of the start, and solve its band."""
        tile = self.grid.tiles[number]
        free, near = self._overlapping(tile), grown(tile, 1, self.problem.shape)
        costs = self.problem.costs(grown(free, 1, self.problem.shape))
        if not np.array_equal(self.start[near], self.cheapest[near]):
            energy = costs.share(tile).energy(self.start[costs.window])
            self.shares[number] = self.shares[number]._replace(energy=energy)
        labels, cheapest = self.labels[costs.window], self.cheapest[costs.window]
        doubtful, wanted = boundaries(labels) | self.pressed[costs.window], cheapest[:0]
        if not np.array_equal(labels[within(near, costs.window)], self.cheapest[near]):
            dissent = unary_disagrees(costs, labels)
            doubtful, wanted = doubtful | dissent, cheapest[dissent]
        return self._improve(costs, free, doubtful, wanted)

    def _revisit(self, number: int) -> float:
        tile = self.grid.tiles[number]
        if not self.pressed[tile].any():
            return 0.0
        near = grown(placed_in(hull(self.pressed[tile]), tile), 2 * self.reach, self.problem.shape)
        free = overlap(near, self._overlapping(tile))
        costs = self.problem.costs(grown(free, 1, self.problem.shape))
        doubtful = widened(self.pressed[costs.window], self.reach)
        return self._improve(costs, free, doubtful, np.zeros(0, np.intp))

    def _improve(
        self, costs: Costs, free: Window, doubtful: np.ndarray, wanted: np.ndarray
    ) -> float:
        labels, pressed = self.labels[costs.window], self.pressed[costs.window]
        band = widened(doubtful, self.reach) & ~outside(free, costs.window)
        choice = replace(self.choice, certify=False, time_limit=self._time_left())
        earlier = labels.copy()
        gain = improve(costs, labels, band, wanted, choice)
        rim = widened(~band, 1)
        pressed[...] = rim & (pressed | (labels != earlier))
        return gain

    def _overlapping(self, tile: Window) -> Window:
        margin = min(2 * self.reach, self.grid.side // 4)
        return overlap(grown(tile, margin, self.problem.shape), self.problem.region)

    def _bound(self, tile: Window) -> float:
        costs = self.grid.costs(tile)
        return relaxed_bound(costs.share(tile), self.labels[costs.window])

    def _time_left(self) -> float | None:
        limit = self.choice.time_limit
        return limit and max(0.0, self.started + limit - time.perf_counter())
