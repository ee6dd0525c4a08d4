"""Choosing the order in which to eliminate variables, which decides the time and memory it takes.

The best order is NP-hard to find, so a few heuristics compete: a sweep across the graph suits
lattices, and greedy choice suits trees and irregular graphs.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

Neighbours = list[set[int]]

# With two states or more each, this many variables make a table that fits in no memory.
_HOPELESS_WIDTH = 48
# Adding up this many table entries for each variable takes as long as one min-fill search.
_ENTRIES_WORTH_A_SEARCH = 1 << 14
_MOST_SEARCHES = 8


class Order(NamedTuple):
    """An elimination order. Cheaper ones compare as less.

    `entries` counts the entries of all the tables it builds, and `largest` those of the largest.
    `kept` counts those of the messages. `width` is the most variables that a message spans.
    """

    entries: float
    width: int
    largest: float
    kept: float
    variables: list[int]


def elimination_order(states: Sequence[int], cliques: Iterable[Sequence[int]]) -> Order:
    """Return the cheapest order found. The same graph always gets the same order."""
    neighbours = neighbours_in(len(states), cliques)
    starts = [list(range(len(states))), sweep_order(neighbours), _greedy(neighbours, _degree, 0)]
    best = min(_measured(order, neighbours, states) for order in starts if order)
    for seed in range(_MOST_SEARCHES):
        cheap = best.entries < (seed + 1) * _ENTRIES_WORTH_A_SEARCH * len(states)
        if cheap or best.width > _HOPELESS_WIDTH:
            break
        if order := _greedy(neighbours, _fill, seed):
            best = min(best, _measured(order, neighbours, states))
    return best


def neighbours_in(count: int, cliques: Iterable[Sequence[int]]) -> Neighbours:
    """Return, for each variable, the others that share a clique with it."""
    neighbours: Neighbours = [set() for _ in range(count)]
    for clique in cliques:
        for a, b in itertools.permutations(clique, 2):
            neighbours[a].add(b)
    return neighbours


def sweep_order(neighbours: Neighbours) -> list[int]:
    """Return the reverse of a breadth-first order: in a tree, children come before parents."""
    from scipy.sparse import csr_array  # late, as every solve imports this module
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    starts = np.cumsum([0, *map(len, neighbours)])
    others = np.array([other for near in neighbours for other in sorted(near)], int)
    adjacency = csr_array((np.ones(len(others)), others, starts), shape=(len(neighbours),) * 2)
    return reverse_cuthill_mckee(adjacency, symmetric_mode=True).tolist()


def _degree(graph: Neighbours, variable: int) -> int:
    return len(graph[variable])


def _fill(graph: Neighbours, variable: int) -> int:
    """Count twice the edges that eliminating a variable would add."""
    near = graph[variable]
    if len(near) > _HOPELESS_WIDTH:  # a hub, slow to count and of no use yet
        return len(near) ** 2
    return sum(len(near - graph[other]) - 1 for other in near)


def _greedy(
    neighbours: Neighbours, cost: Callable[[Neighbours, int], int], seed: int
) -> list[int] | None:
    """Always eliminate the variable of least cost; `seed` breaks ties. None if that is hopeless."""
    graph = [set(near) for near in neighbours]
    ties = np.random.default_rng(seed).permutation(len(graph)).tolist()
    costs = {variable: cost(graph, variable) for variable in range(len(graph))}
    queue = sorted((costs[variable], ties[variable], variable) for variable in costs)
    order = []
    while costs:
        queued_cost, _, variable = heapq.heappop(queue)
        if costs.get(variable) != queued_cost:
            continue
        if len(graph[variable]) > _HOPELESS_WIDTH:
            return None
        order.append(variable)
        del costs[variable]
        for other in graph[variable]:
            graph[other] |= graph[variable]
            graph[other] -= {variable, other}
        for other in graph[variable]:
            costs[other] = cost(graph, other)
            heapq.heappush(queue, (costs[other], ties[other], other))
    return order


def _measured(order: list[int], neighbours: Neighbours, states: Sequence[int]) -> Order:
    sizes = [float(states[variable]) for variable in order]
    entries = largest = kept = 0.0
    width = 0
    for size, span in zip(sizes, _message_spans(order, neighbours), strict=True):
        width = max(width, len(span))
        message = math.prod(sizes[turn] for turn in span) if width <= _HOPELESS_WIDTH else math.inf
        entries, kept = entries + message * size, kept + message
        largest = max(largest, message * size)
    return Order(entries, width, largest, kept, order)


def _message_spans(order: list[int], neighbours: Neighbours) -> Iterator[set[int]]:
    """Yield the turns of the variables that each message spans. Later steps reuse the sets."""
    turn_of = np.argsort(order).tolist()
    spans = {
        turn: {turn_of[other] for other in neighbours[variable] if turn_of[other] > turn}
        for turn, variable in enumerate(order)
    }
    for turn in range(len(order)):
        span = spans.pop(turn)
        yield span
        if span:
            receiver = turn + 1 if turn + 1 in span else min(span)
            span.remove(receiver)
            smaller, larger = sorted((span, spans[receiver]), key=len)
            larger |= smaller
            spans[receiver] = larger
