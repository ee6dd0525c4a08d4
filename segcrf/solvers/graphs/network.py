"""Maximum flow on any graph, by the search trees that grids use.

Their head start is one pass of diffusion (see `cuts.head_start`). Afterwards most nodes have the
sign of their region, and the trees search only near the boundaries. Where neighbours have near
numbers, strips of the nodes are searched side by side and then joined.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from segcrf.base.jit import kernel, method, step
from segcrf.base.threads import parallel_map, spans
from segcrf.energy.adjacency import Adjacency
from segcrf.solvers.cuts.flow_graph import FREE, SINK, SOURCE
from segcrf.solvers.cuts.pymaxflow import source_side
from segcrf.solvers.cuts.search import Trees, activate, advance, finish, join, new_searches, plant

_STRETCHES = 8
_SAMPLE_SIZE = 512
_MOST_SEAMS = 0.04  # the share of the edges that may lie between strips
# A node with more arcs resumes each scan where the last one ended. Starting over for each of the
# paths through it would take quadratic time.
_HUB_DEGREE = 32


class FlowNetwork(NamedTuple):
    """The residual network of a graph. The fields mean what they do in `FlowGraph`."""

    adjacency: Adjacency
    residual: np.ndarray  # of each arc
    terminal: np.ndarray
    side: np.ndarray
    turns: np.ndarray  # (nodes, 2): where a hub's scans begin

    @classmethod
    def empty(cls, adjacency: Adjacency, dtype: np.dtype) -> "FlowNetwork":
        nodes, arcs = len(adjacency.starts) - 1, len(adjacency.tails)
        numbers = np.empty(arcs + nodes, dtype)
        side, turns = np.empty(nodes, np.uint8), np.zeros((nodes, 2), np.int32)
        return cls(adjacency, numbers[:arcs], numbers[arcs:], side, turns)

    @method
    def degree(self, p: int) -> int:
        return np.int64(self.adjacency.starts[np.uint32(p + 1)]) - self.adjacency.starts[p]

    @method
    def next_arc(self, p: int, scan: int, scanned: int) -> int:
        place = scanned
        if self.degree(p) > _HUB_DEGREE:
            place = (scanned + self.turns[p, scan]) % self.degree(p)
        return self.adjacency.arc(self.adjacency.starts[p] + place)

    @method
    def turn(self, p: int, scan: int, scanned: int) -> bool:
        if self.degree(p) > _HUB_DEGREE:
            self.turns[p, scan] = (scanned + self.turns[p, scan]) % self.degree(p)
        return self.degree(p) > _HUB_DEGREE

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
Maxflow: TypeAlias = Callable[[FlowNetwork, Callable[[], bool]], np.ndarray | None]


def graph_maxflow(name: str | None) -> Maxflow:
    return _pymaxflow if name == "pymaxflow" else _own_maxflow


def _own_maxflow(network: FlowNetwork, out_of_time: Callable[[], bool]) -> np.ndarray | None:
    # In floats, evening out a huge gain and a small one would erase the small one.
    if network.terminal.dtype.kind == "i":
        _diffuse(network)
    trees = Trees.empty(len(network.side), np.int32)
    nodes, ends = len(network.side), network.adjacency.tails.reshape(-1, 2)
    strips, sample = len(spans(len(ends))), ends[:: len(ends) // _SAMPLE_SIZE | 1]
    while strips > 1 and np.diff(sample // -(-nodes // strips)).astype(bool).mean() > _MOST_SEAMS:
        strips //= 2
    width = -(-nodes // strips)
    searches = new_searches(np.minimum(np.arange(strips + 1) * width, nodes))
    for search in searches:
        plant(network, trees, search)
    while True:
        _wake(network, trees, searches, width)
        parallel_map(partial(advance, network, trees), searches)
        if not finish(network, trees, searches, out_of_time):
            return None
        if len(searches) == 1:
            return network.side == SOURCE
        for search, later in zip(searches[::2], searches[1::2], strict=True):
            join(search, later)
        searches, width = searches[::2].copy(), 2 * width


def _pymaxflow(network: FlowNetwork, out_of_time: Callable[[], bool]) -> np.ndarray:
    ends, residual = network.adjacency.tails.reshape(-1, 2), network.residual
    return source_side(network.terminal, ends, residual[::2], residual[1::2])


@kernel
def _diffuse(network: FlowNetwork) -> None:
    """Edges in a run share a node and so wait for each other: work on distant stretches in turn."""
    tails, residual, gains = network.adjacency.tails, network.residual, network.terminal
    length = len(tails) // 2 // _STRETCHES
    for place in range(length):
        for stretch in range(_STRETCHES):
            edge = stretch * length + place
            arc, back = np.uint32(2 * edge), np.uint32(2 * edge + 1)
            p, q = tails[arc], tails[back]
            gain, other, room, room_back = gains[p], gains[q], residual[arc], residual[back]
            even = (gain >> 1) - (other >> 1)
            flow = _clamp(even + (even >> 1), -room_back, room)
            gains[p], gains[q] = gain - flow, other + flow
            residual[arc], residual[back] = room - flow, room_back + flow


@step
def _clamp(value: int, low: int, high: int) -> int:
    """LLVM would turn `min` and `max` into branches here, which no processor can predict."""
    over, under = high - value, value - low
    return value + (over & (over >> 63)) - (under & (under >> 63))


@kernel
def _wake(network: FlowNetwork, trees: Trees, searches: np.ndarray, width: int) -> None:
    """Activate the nodes whose tree has somewhere to grow. Where trees touch, one is enough."""
    tails, side = network.adjacency.tails, network.side
    for edge in range(len(tails) // 2):
        if side[tails[2 * edge]] == side[tails[2 * edge + 1]]:
            continue
        for arc in (2 * edge, 2 * edge + 1):
            p, q = tails[arc], tails[arc ^ 1]
            if network.residual[arc] > 0 and side[p] == SOURCE:
                activate(trees, searches[p // width], p)
            elif network.residual[arc] > 0 and side[p] == FREE and side[q] == SINK:
                activate(trees, searches[q // width], q)
