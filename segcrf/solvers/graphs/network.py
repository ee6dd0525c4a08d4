"""Maximum flow on any graph: a head start by diffusion, and then the search trees that grids use.

Moving flow over an edge, and changing the gains at its ends to match, changes no cut's cost. So a
few passes over the edges even the gains out, as far as the capacities allow. That has no branches.
Afterwards most nodes have the sign of their region, and the trees search only near the boundaries.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from segcrf.base.jit import kernel, method
from segcrf.energy.adjacency import Adjacency
from segcrf.solvers.cuts.flow_graph import FREE, SINK, SOURCE
from segcrf.solvers.cuts.pymaxflow import source_side
from segcrf.solvers.cuts.search import Trees, activate, advance, is_finished, new_searches, plant

_DIFFUSION_PASSES = 2


class Network(NamedTuple):
    """The residual network of a graph. The fields mean what they do in `FlowGraph`."""

    adjacency: Adjacency
    residual: np.ndarray  # of each arc
    terminal: np.ndarray
    side: np.ndarray

    @classmethod
    def empty(cls, adjacency: Adjacency, dtype: np.dtype) -> "Network":
        nodes, arcs = len(adjacency.starts) - 1, len(adjacency.tails)
        numbers = np.empty(arcs + nodes, dtype)
        return cls(adjacency, numbers[:arcs], numbers[arcs:], np.empty(nodes, np.uint8))

    @method
    def entries(self, p: int) -> range:
        return self.adjacency.entries(p)

    @method
    def arc(self, entry: int) -> int:
        return self.adjacency.arc(entry)

    @method
    def head(self, p: int, arc: int) -> np.uint32:
        return self.adjacency.head(p, arc)

    @method
    def reverse(self, arc: int) -> int:
        return arc ^ 1

    @method
    def slot(self, p: int, arc: int) -> np.uint32:
        return np.uint32(arc)


# Returns which nodes are in the least source set of a minimum cut, or None if time ran out.
Maxflow: TypeAlias = Callable[[Network, Callable[[], bool]], np.ndarray | None]


def graph_maxflow(name: str | None) -> Maxflow:
    return _pymaxflow if name == "pymaxflow" else _own_maxflow


def _own_maxflow(network: Network, out_of_time: Callable[[], bool]) -> np.ndarray | None:
    # In floats, evening out a huge gain and a small one would erase the small one.
    if network.terminal.dtype.kind == "i":
        _diffuse(network, _DIFFUSION_PASSES)
    trees = Trees.empty(len(network.side), np.int32)
    (search,) = new_searches(np.array([0, len(network.side)]))
    plant(network, trees, search)
    _wake(network, trees, search)
    advance(network, trees, search)
    while not is_finished(search):
        if out_of_time():
            return None
        advance(network, trees, search)
    return network.side == SOURCE


def _pymaxflow(network: Network, out_of_time: Callable[[], bool]) -> np.ndarray:
    ends, residual = network.adjacency.tails.reshape(-1, 2), network.residual
    return source_side(network.terminal, ends, residual[::2], residual[1::2])


@kernel
def _diffuse(network: Network, passes: int) -> None:
    tails, residual, gains = network.adjacency.tails, network.residual, network.terminal
    for _ in range(passes):
        for edge in range(len(tails) // 2):
            p, q = tails[2 * edge], tails[2 * edge + 1]
            flow = (gains[p] >> 1) - (gains[q] >> 1)
            flow = max(min(flow, residual[2 * edge]), -residual[2 * edge + 1])
            gains[p] -= flow
            gains[q] += flow
            residual[2 * edge] -= flow
            residual[2 * edge + 1] += flow


@kernel
def _wake(network: Network, trees: Trees, search: np.ndarray) -> None:
    """Activate the roots whose tree has somewhere to grow. Where trees touch, one is enough."""
    tails, side = network.adjacency.tails, network.side
    for edge in range(len(tails) // 2):
        if side[tails[2 * edge]] == side[tails[2 * edge + 1]]:
            continue
        for arc in (2 * edge, 2 * edge + 1):
            p, q = tails[arc], tails[arc ^ 1]
            if network.residual[arc] > 0 and side[p] == SOURCE:
                activate(trees, search, p)
            elif network.residual[arc] > 0 and side[p] == FREE and side[q] == SINK:
                activate(trees, search, q)
