"""Maximum flow on a grid, by the search trees of Boykov and Kolmogorov (2004).

A tree grows from the source and another from the sink. Where they touch, flow is pushed along the
path; nodes that this cuts off are adopted by another parent or set free. Strips of the grid are
solved side by side, each from the head start of `line_flow`, and then joined in pairs, keeping
their flow and trees (Liu and Sun 2010). The least minimum cut is unique, so the answer doesn't
depend on the strips.

Time is O(N²·E·cut) at worst and near-linear on images. The trees take 10 bytes a node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.threads import parallel_map, spans
from segcrf.solvers.cuts.flow_graph import FREE, SINK, SOURCE, FlowGraph, neighbour
from segcrf.solvers.cuts.line_flow import solve_lines

_ROOT, _ORPHAN = 254, 255  # in place of the arc to a parent
_NONE = 0xFFFFFFFF  # in place of a node
_DEEPEST = 0xFF
# A search returns to Python after this many steps, so that Ctrl-C and time limits act promptly.
_STEPS_PER_CALL = 1 << 23
# The state of one strip's search, padded so that two searches share no cache line.
_START, _STOP, _FIRST_ACTIVE, _LAST_ACTIVE, _FIRST_ORPHAN, _LAST_ORPHAN, _CLOCK, _WORK = range(8)
_STATE_SIZE = 32
_BLOCK = 2048  # nodes whose marks stay in the fastest cache
_THINNEST_STRIP = 12  # rows or slices; thinner strips leave too much flow to the joins


class _Trees(NamedTuple):
    parent: np.ndarray  # the arc to the parent
    next_active: np.ndarray  # a queue; the last node points to itself, one outside it to _NONE
    stamp: np.ndarray  # when `depth` was last known to be right; in an orphan, the next orphan
    depth: np.ndarray  # arcs from the root: only a guide to choosing parents


class GridMaxflow:
    """Cuts one `FlowGraph` as often as it is refilled, keeping its buffers."""

    def __init__(self, graph: FlowGraph) -> None:
        self._graph = graph
        dtypes = np.uint8, np.uint32, np.uint32, np.uint8
        self._trees = _Trees(*(np.empty(len(graph.side), dtype) for dtype in dtypes))
        size, strips = len(graph.side), len(spans(len(graph.side)))
        while strips > 2 and size < strips * _THINNEST_STRIP * graph.steps.max():
            strips //= 2
        self._borders = np.arange(strips + 1) * size // strips

    def __call__(self, out_of_time: Callable[[], bool] = lambda: False) -> bool:
        """Find the least minimum cut. Return False if `out_of_time` ended the search."""
        searches = np.zeros((len(self._borders) - 1, _STATE_SIZE), np.int64)
        searches[:, _START], searches[:, _STOP] = self._borders[:-1], self._borders[1:]
        parallel_map(self._begin, searches)
        while True:
            while unfinished := [search for search in searches if search[_FIRST_ACTIVE] != _NONE]:
                if out_of_time():
                    return False
                parallel_map(self._advance, unfinished)
            if len(searches) == 1:
                return True
            parallel_map(self._join, zip(searches[::2], searches[1::2], strict=True))
            searches = searches[::2]

    def _begin(self, search: np.ndarray) -> None:
        if not self._graph.warm:
            solve_lines(self._graph, search[_START], search[_STOP])
        _plant(self._graph, self._trees, search)
        self._resume(search, search[_START], search[_STOP])

    def _join(self, pair: tuple[np.ndarray, np.ndarray]) -> None:
        search, later = pair
        seam, reach = search[_STOP], self._graph.steps.max()
        search[_STOP], search[_CLOCK] = later[_STOP], max(search[_CLOCK], later[_CLOCK])
        self._resume(search, max(search[_START], seam - reach), min(search[_STOP], seam + reach))

    def _resume(self, search: np.ndarray, start: int, stop: int) -> None:
        _wake(self._graph, self._trees, search, start, stop, np.empty(_BLOCK, np.bool_))
        self._advance(search)

    def _advance(self, search: np.ndarray) -> None:
        _search(self._graph, self._trees, search, _STEPS_PER_CALL)


@kernel
def _plant(graph: FlowGraph, trees: _Trees, search: np.ndarray) -> None:
    """Make a root of each node that has capacity to or from a terminal."""
    search[_FIRST_ACTIVE] = search[_FIRST_ORPHAN] = _NONE
    strip = slice(search[_START], search[_STOP])
    side, terminal = graph.side[strip], graph.terminal[strip]
    for p in range(len(side)):
        side[p] = SOURCE * (terminal[p] > 0) + SINK * (terminal[p] < 0)
    trees.parent[strip] = _ROOT
    trees.next_active[strip] = _NONE
    trees.stamp[strip] = 0
    trees.depth[strip] = 0


@kernel
def _wake(
    graph: FlowGraph, trees: _Trees, search: np.ndarray, start: int, stop: int, marks: np.ndarray
) -> None:
    """Activate the nodes from `start` to `stop` whose tree has somewhere to grow."""
    for first in range(start, stop, len(marks)):
        last = min(stop, first + len(marks))
        marks[:] = False
        for arc, stride in enumerate(graph.steps):
            low, high = max(first, search[_START] - stride), min(last, search[_STOP] - stride)
            if low < high:
                _mark_open(graph, arc, low, high, marks[low - first :])
        for place in range(last - first):
            if marks[place]:
                _activate(trees, search, np.uint32(first + place))


@step
def _mark_open(graph: FlowGraph, arc: int, low: int, high: int, marks: np.ndarray) -> None:
    """Mark the nodes that can grow along an arc. Where the trees touch, one mark is enough."""
    tails, heads = slice(low, high), slice(low + graph.steps[arc], high + graph.steps[arc])
    own, out = graph.side[tails], graph.residual[tails, arc]
    other, back = graph.side[heads], graph.residual[heads, arc ^ 1]
    for p in range(len(own)):
        marks[p] |= (own[p] == SOURCE) & (other[p] != SOURCE) & (out[p] > 0)
        marks[p] |= (own[p] == SINK) & (other[p] == FREE) & (back[p] > 0)


@kernel
def _search(graph: FlowGraph, trees: _Trees, search: np.ndarray, most_steps: int) -> None:
    """Grow, augment and adopt until no node is active, or it is time to return to Python."""
    search[_WORK] = 0
    while search[_FIRST_ACTIVE] != _NONE and search[_WORK] < most_steps:
        search[_WORK] += 1
        p = np.uint32(search[_FIRST_ACTIVE])
        arc = _grow(graph, trees, search, p) if graph.side[p] != FREE else -1
        if arc < 0:
            following = trees.next_active[p]
            search[_FIRST_ACTIVE] = _NONE if following == p else following
            trees.next_active[p] = _NONE
            continue
        search[_CLOCK] += 1
        _augment(graph, trees, search, p, arc)
        while search[_FIRST_ORPHAN] != _NONE:
            orphan = np.uint32(search[_FIRST_ORPHAN])
            search[_FIRST_ORPHAN] = trees.stamp[orphan]
            if not _adopt(graph, trees, search, orphan):
                _release(graph, trees, search, orphan)


@step
def _grow(graph: FlowGraph, trees: _Trees, search: np.ndarray, p: int) -> int:
    """Add the free neighbours of p to its tree. Return an arc to the other tree, or -1."""
    side = graph.side[p]
    for arc in range(len(graph.steps)):
        q = neighbour(graph, p, arc)
        if (
            not _inside(search, q)
            or graph.side[q] == side
            or _capacity(graph, side, p, arc, q) == 0
        ):
            continue
        if graph.side[q] != FREE:
            return arc
        graph.side[q] = side
        _attach(trees, q, arc ^ 1, trees.stamp[p], trees.depth[p] + 1)
        _activate(trees, search, q)
    return -1


@step
def _augment(graph: FlowGraph, trees: _Trees, search: np.ndarray, p: int, arc: int) -> None:
    """Push all that fits along the path through an arc that joins the two trees."""
    q = neighbour(graph, p, arc)
    if graph.side[p] == SINK:
        p, q, arc = q, p, arc ^ 1
    flow = np.int64(graph.residual[p, np.uint32(arc)])
    flow = min(flow, _bottleneck(graph, trees, SOURCE, p), _bottleneck(graph, trees, SINK, q))
    _push(graph, p, arc, q, flow)
    _drain(graph, trees, search, SOURCE, p, flow)
    _drain(graph, trees, search, SINK, q, flow)


@step
def _bottleneck(graph: FlowGraph, trees: _Trees, side: int, p: int) -> int:
    """Return the least capacity between p and its terminal."""
    least = np.iinfo(np.int64).max
    while trees.parent[p] != _ROOT:
        arc = trees.parent[p]
        parent = neighbour(graph, p, arc)
        least = min(least, _capacity(graph, side, parent, arc ^ 1, p))
        p = parent
    return min(least, abs(graph.terminal[p]))


@step
def _drain(
    graph: FlowGraph, trees: _Trees, search: np.ndarray, side: int, p: int, flow: int
) -> None:
    """Send `flow` between p and its terminal, and orphan the nodes below the arcs it fills."""
    downward = flow if side == SOURCE else -flow
    while trees.parent[p] != _ROOT:
        arc = trees.parent[p]
        parent = neighbour(graph, p, arc)
        _push(graph, parent, arc ^ 1, p, downward)
        if _capacity(graph, side, parent, arc ^ 1, p) == 0:
            _orphan_first(trees, search, p)
        p = parent
        search[_WORK] += 1
    graph.terminal[p] -= downward
    if graph.terminal[p] == 0:
        _orphan_first(trees, search, p)


@step
def _adopt(graph: FlowGraph, trees: _Trees, search: np.ndarray, p: int) -> bool:
    """Attach an orphan to its neighbour nearest a root, if any is still connected to one."""
    side = graph.side[p]
    best_arc, best_depth = -1, _NONE
    for arc in range(len(graph.steps)):
        q = neighbour(graph, p, arc)
        if _inside(search, q) and graph.side[q] == side and _capacity(graph, side, q, arc ^ 1, p):
            depth = _depth(graph, trees, search, q)
            if depth < best_depth:
                best_arc, best_depth = arc, depth
    if best_arc >= 0:
        _attach(trees, p, best_arc, search[_CLOCK], best_depth + 1)
    return best_arc >= 0


@step
def _depth(graph: FlowGraph, trees: _Trees, search: np.ndarray, p: int) -> int:
    """Return how far p is from its root, or _NONE if the way there meets an orphan."""
    now, top, depth = np.uint32(search[_CLOCK]), p, 0
    while trees.parent[top] < _ROOT and trees.stamp[top] != now:
        top = neighbour(graph, top, trees.parent[top])
        depth += 1
    search[_WORK] += depth
    if trees.parent[top] == _ORPHAN:
        return _NONE
    depth += trees.depth[top]
    remaining = depth
    while p != top:  # stamp the way, so that it is walked once for each augmentation
        trees.stamp[p], trees.depth[p] = now, min(remaining, _DEEPEST)
        p = neighbour(graph, p, trees.parent[p])
        remaining -= 1
    return depth


@step
def _release(graph: FlowGraph, trees: _Trees, search: np.ndarray, p: int) -> None:
    """Free an orphan: its children become orphans, and neighbours that could regrow it, active."""
    side = graph.side[p]
    graph.side[p] = FREE
    for arc in range(len(graph.steps)):
        q = neighbour(graph, p, arc)
        if _inside(search, q) and graph.side[q] == side:
            if _capacity(graph, side, q, arc ^ 1, p):
                _activate(trees, search, q)
            if trees.parent[q] == arc ^ 1:
                _orphan_last(trees, search, q)


@step
def _inside(search: np.ndarray, p: int) -> np.bool_:
    return np.uint64(p - search[_START]) < np.uint64(search[_STOP] - search[_START])


@step
def _capacity(graph: FlowGraph, side: int, parent: int, arc: int, child: int) -> int:
    """Return what could flow over a tree's arc: down the source's tree, or up the sink's."""
    if side == SOURCE:
        return graph.residual[parent, np.uint32(arc)]
    return graph.residual[child, np.uint32(arc ^ 1)]


@step
def _push(graph: FlowGraph, p: int, arc: int, q: int, flow: int) -> None:
    graph.residual[p, np.uint32(arc)] -= flow
    graph.residual[q, np.uint32(arc ^ 1)] += flow


@step
def _attach(trees: _Trees, p: int, arc: int, stamp: int, depth: int) -> None:
    trees.parent[p], trees.stamp[p], trees.depth[p] = arc, stamp, min(depth, _DEEPEST)


@step
def _activate(trees: _Trees, search: np.ndarray, p: int) -> None:
    if trees.next_active[p] != _NONE:
        return
    if search[_FIRST_ACTIVE] == _NONE:
        search[_FIRST_ACTIVE] = p
    else:
        trees.next_active[np.uint32(search[_LAST_ACTIVE])] = p
    trees.next_active[p] = search[_LAST_ACTIVE] = p


@step
def _orphan_first(trees: _Trees, search: np.ndarray, p: int) -> None:
    if search[_FIRST_ORPHAN] == _NONE:
        search[_LAST_ORPHAN] = p
    trees.parent[p], trees.stamp[p] = _ORPHAN, search[_FIRST_ORPHAN]
    search[_FIRST_ORPHAN] = p


@step
def _orphan_last(trees: _Trees, search: np.ndarray, p: int) -> None:
    if search[_FIRST_ORPHAN] == _NONE:
        search[_FIRST_ORPHAN] = p
    else:
        trees.stamp[np.uint32(search[_LAST_ORPHAN])] = p
    trees.parent[p], trees.stamp[p] = _ORPHAN, _NONE
    search[_LAST_ORPHAN] = p
