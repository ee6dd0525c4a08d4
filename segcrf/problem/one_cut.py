"""The optimum of two labels by one minimum cut, in a graph that is posed a tile at a time.

No costs of the whole image are ever held, only the graph. Flow that is moved inside a tile changes
no cut's cost, so each tile is first cut alone, in the processor's cache. The cut of the whole graph
then only moves the flow that must cross between tiles (Liu and Sun 2010).

Costs are whole multiples of a quantum, so in its units nothing is rounded, and the energy can be
read from the flow: it is the least unary costs plus all the gains that the flow used up.

When only the unary costs change, the last flow still fits the edges, and the cut goes on from it
(Kohli and Torr 2007). The least minimum cut is unique, so the labels are those of a fresh start.
"""

import math
import time
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.memory import memory_limit
from segcrf.base.threads import over_spans
from segcrf.base.windows import (
    Shape,
    Tiles,
    Window,
    area,
    extent,
    grown,
    placed_in,
    side_for,
    within,
)
from segcrf.costs.edges import offsets_of
from segcrf.energy.neighbours import edge_ends, flat_steps
from segcrf.problem.brackets import QUANTA, units_of
from segcrf.problem.passes import CACHED_PIXELS, Workspace
from segcrf.problem.problem import QUANTUM, Problem
from segcrf.problem.shares import Share, summed
from segcrf.problem.solving import Solved, SolverChoice
from segcrf.solvers.cuts.flow_graph import SOURCE, FlowGraph
from segcrf.solvers.cuts.maxflow import GridMaxflow
from segcrf.solvers.run import Run

_BYTES_PER_PIXEL = 70  # the graph, and the image beside it
_KEPT_SHARE = 0.125  # of the memory: a program may have several images open
_HALOS_A_SIDE = 8  # each tile computes its halo again, so it must be much wider
_MOST_GAIN = np.float32(QUANTA.ceiling)
_FEW_DISSENTERS = 0.002  # of a tile: the search finds so few sooner than a head start would


def is_one_cut(problem: Problem, choice: SolverChoice) -> bool:
    fits = area(problem.region) * _BYTES_PER_PIXEL < memory_limit()
    keeps_flow = choice.maxflow != "pymaxflow"
    return choice.cuts_exactly(problem) and units_of(problem) is QUANTA and keeps_flow and fits


class LastCut:
    """Keeps a graph with its flow, and the gains that were posed, for a cut with the same edges."""

    def __init__(self) -> None:
        self._graphs: dict[Hashable, tuple[_Grid, np.ndarray]] = {}

    def take(self, problem: Problem) -> "tuple[_Grid, np.ndarray] | None":
        """Give the graph away, since a cut that is cancelled may leave it in any state."""
        graphs, self._graphs = self._graphs, {}
        return graphs.get(self._edges(problem))

    def keep(self, problem: Problem, grid: "_Grid", posed: np.ndarray) -> None:
        if posed.size * _BYTES_PER_PIXEL < _KEPT_SHARE * memory_limit():
            self._graphs = {self._edges(problem): (grid, posed)}

    @staticmethod
    def _edges(problem: Problem) -> Hashable:
        sides = ((side.start, side.stop) for side in problem.region)
        return problem.image, problem.edges, problem.smoothness, *sides


def solve_one_cut(problem: Problem, choice: SolverChoice, last: LastCut | None = None) -> Solved:
    started, run = time.perf_counter(), Run(time_limit=choice.time_limit)
    shape, each, kept = extent(problem.region), Workspace().each, last and last.take(problem)
    grid, posed = kept or (_Grid.empty(shape), np.empty(shape if last else 0, np.int32))
    tiles, before = _tiles(problem), np.empty(shape, np.uint8)

    def pose(tile: Window) -> tuple[Share, int]:
        costs = problem.costs(placed_in(tile, problem.region))
        gains = np.empty(extent(tile), np.int32)
        paid = least = _fill_gains(costs.unary.reshape(-1), gains.reshape(-1))
        before[tile] = gains > 0 if problem.observed is None else costs.before
        if problem.observed is not None:
            paid = np.take_along_axis(costs.unary, before[*tile, None], -1).sum(dtype=np.float64)
        if kept:
            grid.gains[tile] += gains - posed[tile]
        else:
            grid.gains[tile] = gains
            grid.pose_edges(problem, tile)
        if last:
            posed[tile] = gains
        share = np.count_nonzero(before[tile]) / area(tile)
        if min(share, 1 - share) > _FEW_DISSENTERS:
            grid.cut_alone(tile, run)
        return Share(paid, paid, least), _from_source(gains)

    shares, gains = zip(*each(pose, tiles), strict=True)
    total, severed = summed(shares), sum(over_spans(grid.severed, before.size, before.ravel()))
    before_energy = total.before_energy + severed / QUANTA.scale
    labels, energy, bound = before, before_energy, None
    if not run.out_of_time() and GridMaxflow(grid.graph._replace(warm=True))(run.out_of_time):
        labels = (grid.graph.side == SOURCE).view(np.uint8).reshape(shape)
        flow = sum(gains) - sum(each(lambda tile: _from_source(grid.gains[tile]), tiles))
        energy = bound = total.least_unary + flow / QUANTA.scale
        if last:
            last.keep(problem, grid, posed)
    ends = [(time.perf_counter() - started, energy)]
    solution = total.solution(
        ends, bound, "time_limit" if bound is None else "optimal", choice.solver
    )
    return Solved(solution, labels, before, before_energy)


def _tiles(problem: Problem) -> Tiles:
    shape = extent(problem.region)
    largest = Workspace().tiling(shape, 2 * _BYTES_PER_PIXEL, must_prove=True).largest
    wide = min(_HALOS_A_SIDE * problem.halo, largest)
    return Tiles.regular(shape, max(side_for(shape, CACHED_PIXELS), wide))


def _from_source(gains: np.ndarray) -> int:
    return int(np.maximum(gains, 0).sum(dtype=np.int64))


@kernel
def _fill_gains(pairs: np.ndarray, gains: np.ndarray) -> float:
    """Write what label 1 gains at each pixel, in quanta. Return the sum of the least costs."""
    least = 0.0
    for p in range(len(gains)):
        first, second = pairs[2 * p], pairs[2 * p + 1]
        gains[p] = max(-_MOST_GAIN, min((first - second) / QUANTUM, _MOST_GAIN))
        least += min(first, second)
    return least


class _Grid(NamedTuple):
    """A graph, with views of its capacities in the shape of its grid. Label 1 is the source's."""

    graph: FlowGraph
    gains: np.ndarray
    arcs: list[np.ndarray]

    @classmethod
    def empty(cls, shape: Shape) -> "_Grid":
        size, steps = math.prod(shape), flat_steps(shape, offsets_of(len(shape)))
        graph = FlowGraph.empty(size, steps, QUANTA.ceiling.dtype)
        arcs = [column[:size].reshape(shape) for column in graph.residual.T]
        return cls(graph, graph.terminal.reshape(shape), arcs)

    def pose_edges(self, problem: Problem, tile: Window) -> None:
        costs = problem.costs(placed_in(grown(tile, 1, self.gains.shape), problem.region))
        own = within(placed_in(tile, problem.region), costs.window)
        shape, size = extent(costs.window), area(costs.window)
        for number, step in enumerate(flat_steps(shape, offsets_of(len(shape)))):
            # The arc back from a pixel is the edge that is stored one step before it.
            capacities = np.empty(step + size, np.int32)
            capacities[:step] = 0
            np.multiply(
                costs.weights[number].ravel(), QUANTA.scale, capacities[step:], casting="unsafe"
            )
            self.arcs[2 * number][tile] = capacities[step:].reshape(shape)[own]
            self.arcs[2 * number + 1][tile] = capacities[:size].reshape(shape)[own]

    def severed(self, labels: np.ndarray, start: int, stop: int) -> int:
        """Return what flat labels pay on the edges from a span. No flow changes two arcs' sum."""
        residual, total = self.graph.residual, 0
        for arc, step in list(enumerate(self.graph.steps))[::2]:
            ahead = labels[start + step : stop + step]
            at = start + np.flatnonzero(ahead != labels[start : start + len(ahead)])
            total += int((residual[at, arc] + residual[at + step, arc + 1]).sum(dtype=np.int64))
        return total // 2

    def cut_alone(self, tile: Window, run: Run) -> None:
        """Move all the flow that can move without leaving a tile."""
        alone = _Grid.empty(extent(tile))
        pairs = [(alone.gains, self.gains[tile])]
        for arc, (own, shared) in enumerate(zip(alone.arcs, self.arcs, strict=True)):
            inside = edge_ends(offsets_of(len(tile))[arc // 2])[arc % 2]
            own[...] = 0
            pairs.append((own[inside], shared[tile][inside]))
        for own, shared in pairs:
            own[...] = shared
        GridMaxflow(alone.graph)(run.out_of_time)
        for own, shared in pairs:
            shared[...] = own
