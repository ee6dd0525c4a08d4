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

from segcrf.base.threads import each_alone
from segcrf.base.windows import (
    Shape,
    Tiles,
    Window,
    extent,
    grown,
    placed_in,
    side_for,
    whole,
    within,
)
from segcrf.costs.edges import offsets_of
from segcrf.energy.neighbours import edge_ends, flat_steps
from segcrf.energy.pairwise import Potts
from segcrf.problem.problem import QUANTUM, Problem
from segcrf.problem.shares import Share, summed
from segcrf.problem.solving import Solved, SolverChoice
from segcrf.solvers.cuts.flow_graph import SOURCE, FlowGraph
from segcrf.solvers.cuts.maxflow import GridMaxflow
from segcrf.solvers.pairwise import CUT_SOLVERS
from segcrf.solvers.run import Run

_TILE_PIXELS = 1 << 16
_CEILING = 1 << 30  # of a pixel's gain in quanta. Its edges must weigh less, and both fit in int32
_FEW_DISSENTERS = 0.002  # of a tile: the search finds these sooner than a head start would


def is_one_cut(problem: Problem, choice: SolverChoice) -> bool:
    is_potts = problem.n_labels == 2 and np.array_equal(problem.pairwise.costs(2), Potts().costs(2))
    is_own_cut = choice.solver in CUT_SOLVERS and choice.maxflow != "pymaxflow"
    return is_potts and is_own_cut and problem.reach < _CEILING * QUANTUM


def solve_one_cut(problem: Problem, choice: SolverChoice) -> Solved:
    started, run = time.perf_counter(), Run(time_limit=choice.time_limit)
    shape = extent(problem.region)
    problem.require_room(problem.region, 30 + 8 * len(offsets_of(len(shape))))
    grid, before = _Grid.empty(shape), np.empty(shape, np.uint8)
    tiles = Tiles.regular(shape, side_for(shape, _TILE_PIXELS))

    def pose(tile: Window) -> tuple[Share, int]:
        window = grown(tile, 1, shape)
        costs, own = problem.costs(placed_in(window, problem.region)), within(tile, window)
        before[tile] = costs.before[own]
        grid.pose(tile, window, costs.unary, costs.weights)
        gain = grid.gain(tile)
        if _FEW_DISSENTERS < np.count_nonzero(before[tile]) / before[tile].size < 1 - _FEW_DISSENTERS:
            grid.cut_alone(tile, run)
        return Share.of(costs, placed_in(tile, problem.region), costs.before), gain

    shares, gains = zip(*each_alone(pose, tiles), strict=True)
    total = summed(shares)
    if not GridMaxflow(grid.graph._replace(warm=True))(run.out_of_time):
        ends = [(time.perf_counter() - started, total.energy)]
        solution = total.solution(ends, None, "time_limit", choice.solver)
        return Solved(solution, before, before, total.before_energy)
    flow = sum(gains) - sum(each_alone(grid.gain, tiles))
    energy = total.least_unary + flow * float(QUANTUM)
    ends = [(time.perf_counter() - started, energy)]
    labels = (grid.graph.side == SOURCE).view(np.uint8).reshape(shape)
    return Solved(total.solution(ends, energy, "optimal", choice.solver), labels, before, total.before_energy)


class _Grid(NamedTuple):
    """A graph, with views of its capacities in the shape of its grid. Label 1 is the source's."""

    graph: FlowGraph
    gains: np.ndarray
    arcs: list[np.ndarray]

    @classmethod
    def empty(cls, shape: Shape) -> "_Grid":
        size, steps = math.prod(shape), flat_steps(shape, offsets_of(len(shape)))
        graph = FlowGraph.empty(size, steps, np.dtype(np.int32))
        arcs = [column[:size].reshape(shape) for column in graph.residual.T]
        return cls(graph, graph.terminal.reshape(shape), arcs)

    def pose(self, tile: Window, window: Window, unary: np.ndarray, weights: np.ndarray) -> None:
        """Fill in a tile from the costs of a `window` that reaches one pixel past it."""
        own = within(tile, window)
        gains = (unary[*own, 0] - unary[*own, 1]) / QUANTUM
        self.gains[tile] = gains.clip(-_CEILING, _CEILING, out=gains)
        for number, offset in enumerate(offsets_of(len(tile))):
            (here, there), capacities = edge_ends(offset), (weights[number] / QUANTUM).astype(np.int32)
            back = np.zeros_like(capacities)
            back[there] = capacities[here]
            self.arcs[2 * number][tile], self.arcs[2 * number + 1][tile] = capacities[own], back[own]

    def gain(self, tile: Window) -> int:
        """Return what the source can still send to a tile."""
        return int(np.maximum(self.gains[tile], 0).sum(dtype=np.int64))

    def cut_alone(self, tile: Window, run: Run) -> None:
        """Move all the flow that can move without leaving a tile."""
        alone = _Grid.empty(extent(tile))
        pairs = [(alone.gains, self.gains[tile])]
        for arc, (own, whole_arcs) in enumerate(zip(alone.arcs, self.arcs, strict=True)):
            inside = edge_ends(offsets_of(len(tile))[arc // 2])[arc % 2]
            own[...] = 0
            pairs.append((own[inside], whole_arcs[tile][inside]))
        for own, shared in pairs:
            own[...] = shared
        GridMaxflow(alone.graph)(run.out_of_time)
        for own, shared in pairs:
            shared[...] = own
