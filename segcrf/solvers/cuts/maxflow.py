"""Maximum flow on a grid.

Strips of the grid are searched side by side, each from its `head_start`, and then
joined in pairs. The least minimum cut is unique, so the answer doesn't depend on the strips.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.threads import parallel_map, spans
from segcrf.solvers.cuts.flow_graph import FREE, SINK, SOURCE, FlowGraph, Pose
from segcrf.solvers.cuts.head_start import head_start
from segcrf.solvers.cuts.search import (
    START,
    STOP,
    Trees,
    activate,
    advance,
    finish,
    join,
    new_searches,
    plant,
)

_BLOCK = 2048  # nodes whose marks stay in the fastest cache
_LAYERS = 2  # that `_sprout` grows
_THINNEST_STRIP = 12  # rows or slices; thinner strips leave too much flow to the joins


class GridMaxflow:
    """Cuts one `FlowGraph` as often as it is refilled, keeping its buffers."""

    def __init__(self, graph: FlowGraph) -> None:
        self._graph, self._trees = graph, Trees.empty(len(graph.side), np.int8, graph.scratch)
        size, strips = len(graph.side), len(spans(len(graph.side)))
        while strips > 2 and size < strips * _THINNEST_STRIP * graph.steps.max():
            strips //= 2
        self._borders = np.arange(strips + 1) * size // strips

    def __call__(self, out_of_time: Callable[[], bool], pose: Pose | None = None) -> bool:
        """Find the least minimum cut. Return False if `out_of_time` ended the search."""
        searches = new_searches(self._borders)
        parallel_map(partial(self._begin, pose), searches)
        while finish(self._graph, self._trees, searches, out_of_time):
            if len(searches) == 1:
                return True
            parallel_map(self._join, zip(searches[::2], searches[1::2], strict=True))
            searches = searches[::2]
        return False

    def _begin(self, pose: Pose | None, search: np.ndarray) -> None:
        if pose is not None:
            pose(search[START], search[STOP])
        graph, carried = self._graph, False
        # In floats, mixing a huge gain with a small one would erase the small one.
        if not graph.warm and graph.terminal.dtype.kind == "i":
            flows = np.empty(_BLOCK, graph.terminal.dtype)
            carried = head_start(graph, search[START], search[STOP], flows)
        plant(graph, self._trees, search)
        if carried:
            _sprout(graph, self._trees, search, np.empty(_BLOCK, np.uint8))
        self._resume(search, search[START], search[STOP])

    def _join(self, pair: tuple[np.ndarray, np.ndarray]) -> None:
        search, later = pair
        seam, reach = search[STOP], self._graph.steps.max()
        join(search, later)
        self._resume(search, max(search[START], seam - reach), min(search[STOP], seam + reach))

    def _resume(self, search: np.ndarray, start: int, stop: int) -> None:
        marks = np.empty(_BLOCK, np.bool_)
        _wake(self._graph, self._trees, search, start, stop, marks, marks.view(np.uint64))
        advance(self._graph, self._trees, search)


@kernel
def _sprout(graph: FlowGraph, trees: Trees, search: np.ndarray, offers: np.ndarray) -> None:
    """Grow both trees by a few layers in loops that vectorise: most free nodes are near a root."""
    for first in range(search[START], search[STOP], len(offers)):
        last = min(search[STOP], first + len(offers))
        for _ in range(_LAYERS):
            for arc, stride in enumerate(graph.steps):
                low, high = max(first, search[START] - stride), min(last, search[STOP] - stride)
                if low < high:
                    _take_parents(graph, trees, arc, low, high, offers)


@step
def _take_parents(
    graph: FlowGraph, trees: Trees, arc: int, low: int, high: int, offers: np.ndarray
) -> None:
    """Attach each free node to the tree at the end of an arc, if that can grow to it."""
    tails, heads = slice(low, high), slice(low + graph.steps[arc], high + graph.steps[arc])
    own, parents, out = graph.side[tails], trees.parent[tails], graph.residual[tails, arc]
    other, back = graph.side[heads], graph.residual[heads, arc ^ 1]
    for p in range(len(own)):
        offers[p] = other[p] & (SOURCE * (back[p] > 0) | SINK * (out[p] > 0))
    for p in range(len(own)):  # a loop of its own, since `own` and `other` overlap
        side, parent, offer = own[p], parents[p], offers[p]
        takes = (side == FREE) & (offer != FREE)
        own[p], parents[p] = offer if takes else side, np.int8(arc) if takes else parent


@kernel
def _wake(
    graph: FlowGraph,
    trees: Trees,
    search: np.ndarray,
    start: int,
    stop: int,
    marks: np.ndarray,
    eights: np.ndarray,
) -> None:
    """Activate the nodes from `start` to `stop` whose tree has somewhere to grow.

    `eights` is the scratch array `marks`, read eight at a time.
    """
    for first in range(start, stop, len(marks)):
        last = min(stop, first + len(marks))
        marks[:] = False
        for arc, stride in enumerate(graph.steps):
            low, high = max(first, search[START] - stride), min(last, search[STOP] - stride)
            if low < high:
                _mark_open(graph, arc, low, high, marks[low - first :])
        for eight in range(len(eights)):
            if eights[eight]:
                for place in range(8 * eight, 8 * eight + 8):
                    if marks[place]:
                        activate(trees, search, np.uint32(first + place))


@step
def _mark_open(graph: FlowGraph, arc: int, low: int, high: int, marks: np.ndarray) -> None:
    """Mark the nodes that can grow along an arc. Where the trees touch, one mark is enough."""
    tails, heads = slice(low, high), slice(low + graph.steps[arc], high + graph.steps[arc])
    own, out = graph.side[tails], graph.residual[tails, arc]
    other, back = graph.side[heads], graph.residual[heads, arc ^ 1]
    for p in range(len(own)):
        marks[p] |= (own[p] == SOURCE) & (other[p] != SOURCE) & (out[p] > 0)
        marks[p] |= (own[p] == SINK) & (other[p] == FREE) & (back[p] > 0)
