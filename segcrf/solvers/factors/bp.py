"""Min-sum belief propagation on a factor graph (Kschischang, Frey and Loeliger 2001).

An iteration sweeps the variables from the leaves inwards and back, so the first is exact on a tree.
With loops there is no guarantee, and the best labelling of any iteration is kept. An iteration
takes time linear in the tables' entries times the square of their number of variables.
"""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.energy.factor_graph import FactorGraph
from segcrf.solvers.factors.arrays import GraphArrays, graph_arrays, run_starts
from segcrf.solvers.run import Run

_DEFAULT_ITERATIONS = 100
# The share of its change that a message takes after the first iteration; it calms oscillation.
_DAMPED_RATE = 0.5
# Messages have settled when none changes by more than this share of itself, or of a typical cost.
_SETTLED = 1e-6
_UNDECIDED = -1


class _Messages(NamedTuple):
    sent: np.ndarray  # along each link, from its factor to its variable
    sent_start: np.ndarray
    beliefs: np.ndarray  # the sum of what each variable was sent
    belief_start: np.ndarray
    fresh: np.ndarray  # room for one message
    total: np.ndarray  # room for one belief


def solve_factor_bp(graph: FactorGraph, run: Run) -> None:
    arrays = graph_arrays(graph)
    sent_start, belief_start = run_starts(arrays.states[arrays.variable]), run_starts(arrays.states)
    sent, beliefs = np.zeros(sent_start[-1]), np.zeros(belief_start[-1])
    messages = _Messages(sent, sent_start, beliefs, belief_start, *np.empty((2, max(graph.states))))
    there_and_back = np.concatenate([arrays.order, arrays.order[::-1]])
    for iteration in run.iterations(_DEFAULT_ITERATIONS):
        before = sent.copy()
        labels = np.full(len(graph.states), _UNDECIDED, np.int32)
        _sweep(arrays, messages, labels, there_and_back, 1.0 if iteration == 1 else _DAMPED_RATE)
        _decide(arrays, messages, labels)
        run.offer(labels, graph._flat_energy(labels))
        run.converged = np.allclose(sent, before, _SETTLED, _SETTLED * _typical(sent))


def _typical(costs: np.ndarray) -> float:
    return float(np.median(costs[costs > 0])) if costs.any() else 0.0


@kernel
def _sweep(
    graph: GraphArrays, messages: _Messages, labels: np.ndarray, visits: np.ndarray, rate: float
) -> None:
    """Renew every message into each of `visits`."""
    for variable in visits:
        belief = messages.beliefs[messages.belief_start[variable] :]
        for state in range(graph.states[variable]):
            belief[state] = 0
        for link in graph.incident[graph.first_in[variable] : graph.first_in[variable + 1]]:
            least = _compose(graph, messages, labels, link)
            sent = messages.sent[messages.sent_start[link] :]
            for state in range(graph.states[variable]):
                sent[state] = (1 - rate) * sent[state] + rate * (messages.fresh[state] - least)
                belief[state] += sent[state]


@kernel
def _decide(graph: GraphArrays, messages: _Messages, labels: np.ndarray) -> None:
    """Label parents first, each given those before it, so that tied minima are not mixed."""
    for variable in graph.order[::-1]:
        total = messages.total[: graph.states[variable]]
        for state in range(len(total)):
            total[state] = 0
        for link in graph.incident[graph.first_in[variable] : graph.first_in[variable + 1]]:
            _compose(graph, messages, labels, link)
            for state in range(len(total)):
                total[state] += messages.fresh[state]
        best = 0
        for state in range(len(total)):
            best = state if total[state] < total[best] else best
        labels[variable] = best


@step
def _compose(graph: GraphArrays, messages: _Messages, labels: np.ndarray, link: int) -> float:
    """Put a link's message, given the `labels` decided so far, in `fresh`. Return its minimum."""
    factor, least = graph.factor[link], np.inf
    for state in range(graph.states[graph.variable[link]]):
        messages.fresh[state] = np.inf
    for entry in range(graph.cost_start[factor + 1] - graph.cost_start[factor]):
        cost = graph.costs[graph.cost_start[factor] + entry]
        for other in range(graph.link_start[factor], graph.link_start[factor + 1]):
            if other != link:
                cost += _incoming(graph, messages, labels, other, _state_in(graph, other, entry))
        state = _state_in(graph, link, entry)
        messages.fresh[state], least = min(messages.fresh[state], cost), min(least, cost)
    return least


@step
def _incoming(
    graph: GraphArrays, messages: _Messages, labels: np.ndarray, link: int, state: int
) -> float:
    """Return what a state of the link's variable costs in all its other factors."""
    variable = graph.variable[link]
    if labels[variable] != _UNDECIDED:
        return 0.0 if state == labels[variable] else np.inf
    belief = messages.beliefs[messages.belief_start[variable] + state]
    return belief - messages.sent[messages.sent_start[link] + state]


@step
def _state_in(graph: GraphArrays, link: int, entry: int) -> int:
    return entry // graph.stride[link] % graph.states[graph.variable[link]]
