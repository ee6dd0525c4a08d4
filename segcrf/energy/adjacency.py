"""The edges at each node of a graph, and a numbering that keeps neighbours near in memory."""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, method


class Adjacency(NamedTuple):
    """Arc 2e runs along edge e and arc 2e + 1 against it, so ``arc ^ 1`` is the way back."""

    tails: np.ndarray  # of each arc: the flattened edges
    leaving: np.ndarray  # the arcs, sorted by tail
    starts: np.ndarray  # where each node's arcs start in `leaving`, and where the last one's end

    @classmethod
    def of(cls, edges: np.ndarray, nodes: int) -> "Adjacency":
        tails = edges.ravel().view(np.uint32)
        tails.flags.writeable = False  # always, so that kernels are compiled once
        adjacency = cls(tails, np.empty(len(tails), np.uint32), np.zeros(nodes + 1, np.uint32))
        _sort_arcs(adjacency)
        return adjacency

    def most_arcs(self) -> int:
        return int(np.diff(self.starts).max())

    @method
    def entries(self, p: int) -> range:
        """Return where `leaving` lists p's arcs."""
        return range(np.int64(self.starts[np.uint32(p)]), self.starts[np.uint32(p + 1)])

    @method
    def arc(self, entry: int) -> int:
        return self.leaving[np.uint32(entry)]

    @method
    def head(self, p: int, arc: int) -> np.uint32:
        return self.tails[np.uint32(arc ^ 1)]


class Layout(NamedTuple):
    """A graph renumbered for solvers that pass over it many times.

    The order is breadth first, reversed: so in a tree each node comes before its parent. Repeated
    edges are added up, and those of no weight are left out.
    """

    order: np.ndarray  # the old number of each node
    places: np.ndarray  # the new number of each node
    adjacency: Adjacency
    weights: np.ndarray
    is_forest: bool

    @classmethod
    def of(cls, old: Adjacency, old_weights: np.ndarray) -> "Layout":
        nodes = len(old.starts) - 1
        order, places, latest = np.full((3, nodes), -1, np.int32)
        components = _search(old, old_weights, order, places)
        edges, weights = np.empty((len(old_weights), 2), np.int32), np.zeros(len(old_weights))
        count = _renumber(old, old_weights, order, places, latest, edges, weights)
        adjacency = Adjacency.of(edges[:count], nodes)
        return cls(order, places, adjacency, weights[:count], count == nodes - components)


@kernel
def _sort_arcs(adjacency: Adjacency) -> None:
    tails, leaving, starts = adjacency
    for tail in tails:
        starts[tail] += 1
    for p in range(1, len(starts)):
        starts[p] += starts[p - 1]
    for arc in range(len(tails) - 1, -1, -1):
        tail = tails[np.uint32(arc)]
        starts[tail] -= 1
        leaving[starts[tail]] = arc


@kernel
def _search(graph: Adjacency, weights: np.ndarray, order: np.ndarray, places: np.ndarray) -> int:
    """Fill `order` from its end, where it serves as the queue. Return the number of components."""
    components, found = 0, len(order)
    for root in range(len(order)):
        if places[root] >= 0:
            continue
        components, found = components + 1, found - 1
        order[found], places[root], place = root, found, found
        while place >= found:
            for entry in graph.entries(order[place]):
                arc = graph.arc(entry)
                q = graph.head(order[place], arc)
                if places[q] < 0 and weights[arc >> 1] > 0:
                    found -= 1
                    order[found], places[q] = q, found
            place -= 1
    return components


@kernel
def _renumber(
    old: Adjacency,
    old_weights: np.ndarray,
    order: np.ndarray,
    places: np.ndarray,
    latest: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
) -> int:
    """List and count the edges, by their lower ends. `latest` is the last edge to each node."""
    count = 0
    for p in range(len(order)):
        first = count
        for entry in old.entries(order[p]):
            arc = old.arc(entry)
            q = places[old.head(order[p], arc)]
            if q > p and old_weights[arc >> 1] > 0:
                if latest[q] < first:
                    edges[count, 0], edges[count, 1], latest[q] = p, q, count
                    count += 1
                weights[latest[q]] += old_weights[arc >> 1]
    return count
