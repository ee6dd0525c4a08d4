"""The strategy for large images: from a start, solve only the pixels in doubt, a tile at a time.

The band holds the pixels near a boundary of the start, or near a pixel whose own costs disagree
with it. Where the answer presses against the band's rim, the next round opens what lies behind.
Tiles overlap, and those that don't touch run side by side, so every change lowers the energy.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from segcrf.base.threads import parallel_map, serially
from segcrf.base.windows import (
    Tiles,
    Window,
    area,
    extent,
    grown,
    hull,
    outside,
    overlap,
    placed_in,
    side_for,
    within,
)
from segcrf.problem.band import boundaries, dissenters, improve, widened
from segcrf.problem.coarse import Start, can_shrink, coarsened, wants_coarse_start
from segcrf.problem.problem import Costs, Problem
from segcrf.problem.shares import Share, relaxed_bound, summed
from segcrf.problem.solving import Solved, SolverChoice
from segcrf.solvers.solution import Status

Outcome = TypeVar("Outcome")

# Up to this many pixels, solving all of them is about as quick: with a coarse start, and without.
_WHOLE_PIXELS, _WHOLE_PIXELS_IF_LIGHT = 400_000, 1 << 22
_TILE_PIXELS = 1 << 16  # their costs stay in the processor's cache
_BYTES_PER_PIXEL = 12  # the labels at work, and the two arrays of ids
_LIGHT_REACH = 3  # from a start at full resolution
# Rounds end with one that gains less than this part of `energy - Σ min unary`.
_SMALL_GAIN = 1e-4
_EXACT = SolverChoice()


def wants_band(problem: Problem) -> bool:
    limit = _WHOLE_PIXELS if wants_coarse_start(problem) else _WHOLE_PIXELS_IF_LIGHT
    return area(problem.region) > limit


def coarse_start(problem: Problem) -> Start:
    """Solve ever smaller levels, each from the answer of the next."""
    level, covered = coarsened(problem)
    if not can_shrink(level):
        return Start(_EXACT.solve(level.crf()).labels.astype(level.label_dtype), covered)
    rounds = _Rounds(level, coarse_start(level), _EXACT)
    rounds.run()
    return Start(rounds.labels, covered)


def solve_banded(problem: Problem, choice: SolverChoice) -> Solved:
    problem.require_room(problem.region, _BYTES_PER_PIXEL)
    start = coarse_start(problem) if wants_coarse_start(problem) else None
    return _Rounds(problem, start, choice).run()


class _Rounds:
    """The labels at work. With no `start`, each pixel starts at its cheapest label."""

    def __init__(self, problem: Problem, start: Start | None, choice: SolverChoice) -> None:
        self.problem, self.choice, self.started = problem, choice, time.perf_counter()
        self.reach = _LIGHT_REACH if start is None else start.reach
        region = problem.region
        self.side = side_for(extent(region), _TILE_PIXELS)
        self.tiles = [placed_in(tile, region) for tile in Tiles.regular(extent(region), self.side)]
        self.start, self.before = (np.zeros(problem.shape, problem.label_dtype) for _ in range(2))
        if start is None:
            _each(self._start_at_cheapest, self.tiles)
        else:
            self.start[region] = start.labels(problem, region)
        self.labels, self.pressed = self.start.copy(), np.zeros(problem.shape, bool)

    def run(self) -> Solved:
        shares, gains = zip(*self._round(self._first_visit), strict=True)
        total, gain = summed(shares), math.fsum(gains)
        energy = total.energy - gain
        energies = [(time.perf_counter() - self.started, energy)]
        status: Status = "banded"
        while self.pressed.any() and gain > _SMALL_GAIN * (energy - total.least_unary):
            if self._time_left() == 0 or len(energies) == self.choice.max_iter:
                status = "max_iter"
                break
            gain = math.fsum(self._round(self._revisit))
            energy -= gain
            energies.append((time.perf_counter() - self.started, energy))
        status = "time_limit" if self._time_left() == 0 else status
        bound = math.fsum(_each(self._bound, self.tiles)) if self.choice.certify else None
        solution = total.solution(energies, bound, status, self.choice.solver)
        region = self.problem.region
        return Solved(solution, self.labels[region], self.before[region], total.before_energy)

    def _start_at_cheapest(self, tile: Window) -> None:
        self.start[tile] = self.problem.costs(tile).cheapest

    def _round(self, visit: Callable[[Window], Outcome]) -> list[Outcome]:
        """Visit all tiles, in groups whose members are a whole tile apart."""
        groups = defaultdict(list)
        for tile in self.tiles:
            groups[*(side.start // self.side % 2 for side in tile)].append(tile)
        return [outcome for tiles in groups.values() for outcome in _each(visit, tiles)]

    def _first_visit(self, tile: Window) -> tuple[Share, float]:
        """Return a tile's share of the start's energy, and what solving its band saves."""
        free = self._overlapping(tile)
        costs = self.problem.costs(grown(free, 1, self.problem.shape))
        self.before[tile] = costs.before[within(tile, costs.window)]
        share, labels = Share.of(costs, tile, self.start[costs.window]), self.labels[costs.window]
        doubtful = boundaries(labels) | self.pressed[costs.window]
        wanted = np.zeros(0, np.intp)
        if (costs.cheapest != labels).any():
            dissent = dissenters(costs, labels)
            doubtful, wanted = doubtful | dissent, costs.cheapest[dissent]
        return share, self._improve(costs, free, doubtful, wanted)

    def _revisit(self, tile: Window) -> float:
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
        margin = min(2 * self.reach, self.side // 4)
        return overlap(grown(tile, margin, self.problem.shape), self.problem.region)

    def _bound(self, tile: Window) -> float:
        costs = self.problem.costs(grown(tile, 1, self.problem.shape))
        return relaxed_bound(costs.share(tile), self.labels[costs.window])

    def _time_left(self) -> float | None:
        limit = self.choice.time_limit
        return limit and max(0.0, self.started + limit - time.perf_counter())


def _each(job: Callable[[Window], Outcome], tiles: Iterable[Window]) -> list[Outcome]:
    def alone(tile: Window) -> Outcome:
        with serially():
            return job(tile)

    return parallel_map(alone, tiles)
