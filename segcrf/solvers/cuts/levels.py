"""The exact minimum of a `LevelEnergy`, by bisection (Hochbaum 2001; Darbon and Sigelle 2006).

``|a - b|`` counts the thresholds that lie between a and b. So the energy is a sum of two-label
energies, one for each threshold, and with convex unaries their least minimum cuts are nested. One
cut therefore tells every pixel which half of the levels it is in. The halves no longer interact,
and the next cut halves them both: each cut fixes one bit of the answer.

The first cut starts from an approximate flow, and each later one from the flow before it. Memory is
that of one cut, whatever the number of levels. Of several optima it returns the lowest.
"""

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.threads import over_spans
from segcrf.energy.levels import HEAVIEST, SUBLEVELS, LevelEnergy
from segcrf.energy.neighbours import flat_steps, offsets
from segcrf.solvers.cuts.flow_graph import SOURCE, Backend, FlowGraph
from segcrf.solvers.cuts.level_flow import approximate_flow
from segcrf.solvers.run import Run

# A gain above the weight of all 26 edges decides its pixel alone, and may as well be this.
_DECISIVE = 27 * HEAVIEST


def solve_levels(energy: LevelEnergy, run: Run, backend: Backend) -> None:
    """Offer `run` the minimum or, if time runs out, the best levels that have the bits found."""
    for _ in run.iterations():
        levels, open_bits = _bisect(energy, run, backend)
        if open_bits:
            levels = np.clip(energy.nearest_levels(), levels, levels + (1 << open_bits) - 1)
        run.offer(levels.ravel(), energy.energy(levels))
        if not open_bits:
            run.raise_bound(run.energy)
            run.exact = True


def _bisect(energy: LevelEnergy, run: Run, backend: Backend) -> tuple[np.ndarray, int]:
    """Return the leading bits of the best levels, and how many bits time left open."""
    shape, size = energy.centres.shape, energy.centres.size
    steps = flat_steps(shape, offsets(len(shape), energy.connectivity))
    graph = FlowGraph.empty(size, steps, np.dtype(np.int32))._replace(warm=True)
    terms = energy.centres.ravel(), energy.stiffness.ravel(), energy.weights.reshape(-1, size)
    levels = np.zeros(size, np.int32)
    cut = backend(graph)
    bits = (energy.n_levels - 1).bit_length()
    for bit in reversed(range(bits)):
        if bit == bits - 1:
            over_spans(_pose, size, graph, *terms, approximate_flow(energy, steps), 1 << bit)
        else:
            over_spans(_halve, size, graph, *terms, levels, 1 << bit)
        if run.out_of_time() or not cut(run.out_of_time):
            return levels.reshape(shape), bit + 1
        levels |= (graph.side == SOURCE).astype(np.int32) << bit
    return levels.reshape(shape), 0


@kernel
def _pose(
    graph: FlowGraph,
    centres: np.ndarray,
    stiffness: np.ndarray,
    weights: np.ndarray,
    flow: np.ndarray,
    threshold: int,
    start: int,
    stop: int,
) -> None:
    """The source's side is the pixels at or above `threshold`. `flow` is already sent."""
    for p in range(np.uint64(start), np.uint64(stop)):
        gain = _gain(centres[p], stiffness[p], threshold)
        for arc in range(len(graph.steps)):
            sent = _on_edge(graph, flow, p, arc) * (-1 if arc & 1 else 1)
            graph.residual[p, arc] = _on_edge(graph, weights, p, arc) - sent
            gain -= sent
        graph.terminal[p] = gain


@kernel
def _halve(
    graph: FlowGraph,
    centres: np.ndarray,
    stiffness: np.ndarray,
    weights: np.ndarray,
    levels: np.ndarray,
    half: int,
    start: int,
    stop: int,
) -> None:
    """Remove the edges that the last cut severed, and move each threshold up or down by `half`."""
    last_bit = 2 * half
    for p in range(np.uint64(start), np.uint64(stop)):
        level, centre = levels[p], centres[p]
        change = _gain(centre, stiffness[p], level + half)
        change -= _gain(centre, stiffness[p], level | last_bit)
        for arc in range(len(graph.steps)):
            q = graph.head(p, arc)
            if q < len(levels) and level ^ levels[q] == last_bit:
                # The neighbour's side is now fixed, so the capacity left on the way down is a cost
                # of p alone. It is 0 if the back end kept its flow.
                if level & last_bit:
                    change -= graph.residual[p, arc]
                else:
                    change += 2 * _on_edge(graph, weights, p, arc) - graph.residual[p, arc]
                graph.residual[p, arc] = 0
        graph.terminal[p] += change


@step
def _gain(centre: int, stiffness: int, threshold: int) -> int:
    """Return what a pixel's unary falls by from the level below `threshold` to that level."""
    fall = stiffness * (centre + SUBLEVELS // 2 - SUBLEVELS * threshold)
    return min(max(fall, -_DECISIVE), _DECISIVE)


@step
def _on_edge(graph: FlowGraph, values: np.ndarray, p: int, arc: int) -> int:
    """Look up an arc's edge in an array laid out as weights are."""
    first_end = graph.head(p, arc) if arc & 1 else np.uint32(p)
    return values[arc >> 1, first_end] if first_end < values.shape[1] else 0
