"""Maximum flow by the search trees of Boykov and Kolmogorov (2004), on any layout of a network.

A tree grows from the source and another from the sink. Where they touch, flow is pushed along the
path; nodes that this cuts off are adopted by another parent or set free. A search keeps to a range
of the nodes. Searches of adjacent ranges can run side by side and then be joined, keeping their
flow and trees (Liu and Sun 2010).

Time is O(N²·E·cut) at worst and near-linear on images. A grid's trees take 10 bytes a node.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.base.threads import parallel_map
from segcrf.solvers.cuts.flow_graph import FREE, SINK, SOURCE

# A NamedTuple with the `residual`, `terminal` and `side` of `FlowGraph`, and its methods.
Searchable: TypeAlias = Any

_ROOT, _ORPHAN = -1, -2  # in place of the arc to a parent
_NONE = 0xFFFFFFFF  # in place of a node
_DEEPEST = 0xFF
_GROWING, _ADOPTING = 0, 1  # the two scans of a node's arcs
# A search returns to Python after this many steps, so that Ctrl-C and time limits act promptly.
_STEPS_PER_CALL = 1 << 23
# The state of one search, padded so that two searches share no cache line.
START, STOP, _FIRST_ACTIVE, _LAST_ACTIVE, _FIRST_ORPHAN, _LAST_ORPHAN, _CLOCK, _WORK = range(8)
_STATE_SIZE = 32


class Trees(NamedTuple):
    parent: np.ndarray  # the arc to the parent
    next_active: np.ndarray  # a queue; the last node points to itself, one outside it to _NONE
    stamp: np.ndarray  # when `depth` was last known to be right; in an orphan, the next orphan
    depth: np.ndarray  # arcs from the root: only a guide to choosing parents

    @classmethod
    def empty(
        cls, size: int, arc_dtype: type[np.signedinteger], block: np.ndarray | None = None
    ) -> "Trees":
        """Make room for `size` nodes, in a `block` of bytes if one is given."""
        end = size * (9 + np.dtype(arc_dtype).itemsize)
        block = np.empty(end, np.uint8) if block is None else block
        queue, stamp = block[: 8 * size].view(np.uint32).reshape(2, size)
        parent, depth = block[8 * size : end - size].view(arc_dtype), block[end - size : end]
        return cls(parent, queue, stamp, depth)


def new_searches(borders: np.ndarray) -> np.ndarray:
    """Return a search, in a row, of each range of nodes between two borders."""
    searches = np.zeros((len(borders) - 1, _STATE_SIZE), np.int64)
    searches[:, START], searches[:, STOP] = borders[:-1], borders[1:]
    searches[:, _FIRST_ACTIVE] = searches[:, _FIRST_ORPHAN] = _NONE
    return searches


def finish(
    graph: Searchable, trees: Trees, searches: np.ndarray, out_of_time: Callable[[], bool]
) -> bool:
    """Advance searches side by side until no node is active. Return False if time ran out."""
    while unfinished := [search for search in searches if search[_FIRST_ACTIVE] != _NONE]:
        if out_of_time():
            return False
        parallel_map(partial(advance, graph, trees), unfinished)
    return True


def advance(graph: Searchable, trees: Trees, search: np.ndarray) -> None:
    """Search on from the active nodes, for a fraction of a second at most."""
    _advance(graph, trees, search, _STEPS_PER_CALL)


def join(search: np.ndarray, later: np.ndarray) -> None:
    """Extend a finished search over the next one. The nodes at the seam must then be activated."""
    search[STOP], search[_CLOCK] = later[STOP], max(search[_CLOCK], later[_CLOCK])


@kernel
def plant(graph: Searchable, trees: Trees, search: np.ndarray) -> None:
    """Make a root of each node that has capacity to or from a terminal. None is active yet."""
    nodes = slice(search[START], search[STOP])
    side, terminal = graph.side[nodes], graph.terminal[nodes]
    for p in range(len(side)):
        side[p] = SOURCE * (terminal[p] > 0) + SINK * (terminal[p] < 0)
    trees.parent[nodes] = _ROOT
    trees.next_active[nodes] = _NONE
    trees.stamp[nodes] = 0
    trees.depth[nodes] = 0


@kernel
def _advance(graph: Searchable, trees: Trees, search: np.ndarray, most_steps: int) -> None:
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
def _grow(graph: Searchable, trees: Trees, search: np.ndarray, p: int) -> int:
    """Add the free neighbours of p to its tree. Return an arc to the other tree, or -1."""
    side = graph.side[p]
    for scanned in range(graph.degree(p)):
        arc = graph.next_arc(p, _GROWING, scanned)
        q = graph.head(p, arc)
        if (
            not _inside(search, q)
            or graph.side[q] == side
            or _capacity(graph, side, p, arc, q) == 0
        ):
            continue
        if graph.side[q] != FREE:
            graph.turn(p, _GROWING, scanned)
            return arc
        graph.side[q] = side
        _attach(trees, q, graph.reverse(arc), trees.stamp[p], trees.depth[p] + 1)
        activate(trees, search, q)
    return -1


@step
def _augment(graph: Searchable, trees: Trees, search: np.ndarray, p: int, arc: int) -> None:
    """Push all that fits along the path through an arc that joins the two trees."""
    q = graph.head(p, arc)
    if graph.side[p] == SINK:
        p, q, arc = q, p, graph.reverse(arc)
    flow = _bottleneck(graph, trees, SOURCE, p, graph.residual[graph.slot(p, arc)])
    flow = _bottleneck(graph, trees, SINK, q, flow)
    _push(graph, p, arc, q, flow)
    _drain(graph, trees, search, SOURCE, p, flow)
    _drain(graph, trees, search, SINK, q, flow)


@step
def _bottleneck(graph: Searchable, trees: Trees, side: int, p: int, least: int) -> int:
    """Return the least capacity between p and its terminal, if that is below `least`."""
    while trees.parent[p] != _ROOT:
        arc = trees.parent[p]
        parent = graph.head(p, arc)
        least = min(least, _capacity(graph, side, parent, graph.reverse(arc), p))
        p = parent
    return min(least, abs(graph.terminal[p]))


@step
def _drain(
    graph: Searchable, trees: Trees, search: np.ndarray, side: int, p: int, flow: int
) -> None:
    """Send `flow` between p and its terminal, and orphan the nodes below the arcs it fills."""
    downward = flow if side == SOURCE else -flow
    while trees.parent[p] != _ROOT:
        arc = trees.parent[p]
        parent = graph.head(p, arc)
        _push(graph, parent, graph.reverse(arc), p, downward)
        if _capacity(graph, side, parent, graph.reverse(arc), p) == 0:
            _orphan_first(trees, search, p)
        p = parent
        search[_WORK] += 1
    graph.terminal[p] -= downward
    if graph.terminal[p] == 0:
        _orphan_first(trees, search, p)


@step
def _adopt(graph: Searchable, trees: Trees, search: np.ndarray, p: int) -> bool:
    """Attach an orphan to its neighbour nearest a root, if any is still connected to one."""
    side = graph.side[p]
    best_arc, best_depth = -1, _NONE
    for scanned in range(graph.degree(p)):
        arc = graph.next_arc(p, _ADOPTING, scanned)
        q = graph.head(p, arc)
        if (
            _inside(search, q)
            and graph.side[q] == side
            and _capacity(graph, side, q, graph.reverse(arc), p)
        ):
            depth = _depth(graph, trees, search, q)
            if depth < best_depth:
                best_arc, best_depth = arc, depth
            if best_arc >= 0 and graph.turn(p, _ADOPTING, scanned):
                break
    if best_arc >= 0:
        _attach(trees, p, best_arc, search[_CLOCK], best_depth + 1)
    return best_arc >= 0


@step
def _depth(graph: Searchable, trees: Trees, search: np.ndarray, p: int) -> int:
    """Return how far p is from its root, or _NONE if the way there meets an orphan."""
    now, top, depth = np.uint32(search[_CLOCK]), p, 0
    while trees.parent[top] >= 0 and trees.stamp[top] != now:
        top = graph.head(top, trees.parent[top])
        depth += 1
    search[_WORK] += depth
    if trees.parent[top] == _ORPHAN:
        return _NONE
    depth += trees.depth[top]
    remaining = depth
    while p != top:  # stamp the way, so that it is walked once for each augmentation
        trees.stamp[p], trees.depth[p] = now, min(remaining, _DEEPEST)
        p = graph.head(p, trees.parent[p])
        remaining -= 1
    return depth


@step
def _release(graph: Searchable, trees: Trees, search: np.ndarray, p: int) -> None:
    """Free an orphan: its children become orphans, and neighbours that could regrow it, active."""
    side = graph.side[p]
    graph.side[p] = FREE
    for scanned in range(graph.degree(p)):
        arc = graph.next_arc(p, _ADOPTING, scanned)
        q = graph.head(p, arc)
        if _inside(search, q) and graph.side[q] == side:
            if _capacity(graph, side, q, graph.reverse(arc), p):
                activate(trees, search, q)
            if trees.parent[q] == graph.reverse(arc):
                _orphan_last(trees, search, q)


@step
def _inside(search: np.ndarray, p: int) -> np.bool_:
    return np.uint64(p - search[START]) < np.uint64(search[STOP] - search[START])


@step
def _capacity(graph: Searchable, side: int, parent: int, arc: int, child: int) -> int:
    """Return what could flow over a tree's arc: down the source's tree, or up the sink's."""
    if side == SOURCE:
        return graph.residual[graph.slot(parent, arc)]
    return graph.residual[graph.slot(child, graph.reverse(arc))]


@step
def _push(graph: Searchable, p: int, arc: int, q: int, flow: int) -> None:
    graph.residual[graph.slot(p, arc)] -= flow
    graph.residual[graph.slot(q, graph.reverse(arc))] += flow


@step
def _attach(trees: Trees, p: int, arc: int, stamp: int, depth: int) -> None:
    trees.parent[p], trees.stamp[p], trees.depth[p] = arc, stamp, min(depth, _DEEPEST)


@step
def activate(trees: Trees, search: np.ndarray, p: int) -> None:
    if trees.next_active[p] != _NONE:
        return
    if search[_FIRST_ACTIVE] == _NONE:
        search[_FIRST_ACTIVE] = p
    else:
        trees.next_active[np.uint32(search[_LAST_ACTIVE])] = p
    trees.next_active[p] = search[_LAST_ACTIVE] = p


@step
def _orphan_first(trees: Trees, search: np.ndarray, p: int) -> None:
    if search[_FIRST_ORPHAN] == _NONE:
        search[_LAST_ORPHAN] = p
    trees.parent[p], trees.stamp[p] = _ORPHAN, search[_FIRST_ORPHAN]
    search[_FIRST_ORPHAN] = p


@step
def _orphan_last(trees: Trees, search: np.ndarray, p: int) -> None:
    if search[_FIRST_ORPHAN] == _NONE:
        search[_FIRST_ORPHAN] = p
    else:
        trees.stamp[np.uint32(search[_LAST_ORPHAN])] = p
    trees.parent[p], trees.stamp[p] = _ORPHAN, _NONE
    search[_LAST_ORPHAN] = p
