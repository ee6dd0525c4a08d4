"""The optimum of two labels by one minimum cut, in a graph that is posed a tile at a time.

No costs of the whole image are ever held, only the graph. Flow that is moved inside a tile changes
no cut's cost, so each tile is first cut alone, in the processor's cache. The cut of the whole graph
then only moves the flow that must cross between tiles (Liu and Sun 2010).

Costs are whole multiples of a quantum, so in its units nothing is rounded, and the energy can be
read from the flow: it is the least unary costs plus all the gains that the flow used up.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from segcrf.base.memory import memory_limit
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
from segcrf.problem.problem import Costs, Problem
from segcrf.problem.shares import Share, summed
from segcrf.problem.solving import Solved, SolverChoice
from segcrf.solvers.cuts.flow_graph import SOURCE, FlowGraph
from segcrf.solvers.cuts.maxflow import GridMaxflow
from segcrf.solvers.run import Run

_BYTES_PER_PIXEL = 70  # the graph, and the image beside it
_FEW_DISSENTERS = 0.002  # of a tile: the search finds so few sooner than a head start would


def is_one_cut(problem: Problem, choice: SolverChoice) -> bool:
    fits = area(problem.region) * _BYTES_PER_PIXEL < memory_limit()
    keeps_flow = choice.maxflow != "pymaxflow"
    return choice.cuts_exactly(problem) and units_of(problem) is QUANTA and keeps_flow and fits


def solve_one_cut(problem: Problem, choice: SolverChoice) -> Solved:
    started, run = time.perf_counter(), Run(time_limit=choice.time_limit)
    shape, each = extent(problem.region), Workspace().each
    grid, before = _Grid.empty(shape), np.empty(shape, np.uint8)
    tiles = Tiles.regular(shape, side_for(shape, CACHED_PIXELS))

    def pose(tile: Window) -> tuple[Share, int]:
        costs = problem.costs(placed_in(grown(tile, 1, shape), problem.region))
        placed = placed_in(tile, problem.region)
        before[tile] = costs.before[within(placed, costs.window)]
        grid.pose(tile, costs, within(placed, costs.window))
        gain, share = grid.gain(tile), np.count_nonzero(before[tile]) / area(tile)
        if min(share, 1 - share) > _FEW_DISSENTERS:
            grid.cut_alone(tile, run)
        return Share.of(costs, placed, costs.before), gain

    shares, gains = zip(*each(pose, tiles), strict=True)
    total = summed(shares)
    labels, energy, bound = before, total.before_energy, None
    if not run.out_of_time() and GridMaxflow(grid.graph._replace(warm=True))(run.out_of_time):
        labels = (grid.graph.side == SOURCE).view(np.uint8).reshape(shape)
        flow = sum(gains) - sum(each(grid.gain, tiles))
        energy = bound = total.least_unary + flow / QUANTA.scale
    ends = [(time.perf_counter() - started, energy)]
    solution = total.solution(
        ends, bound, "time_limit" if bound is None else "optimal", choice.solver
    )
    return Solved(solution, labels, before, total.before_energy)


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

    def pose(self, tile: Window, costs: Costs, own: Window) -> None:
        """Fill in a tile from the `own` part of a window that reaches one pixel past it."""
        gains = (costs.unary[*own, 0] - costs.unary[*own, 1]) * QUANTA.scale
        self.gains[tile] = gains.clip(-float(QUANTA.ceiling), float(QUANTA.ceiling), out=gains)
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

    def gain(self, tile: Window) -> int:
        """Return what the source can still send to a tile."""
        return int(np.maximum(self.gains[tile], 0).sum(dtype=np.int64))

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
