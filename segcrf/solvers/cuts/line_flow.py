"""A head start for max-flow: solve each row, column and diagonal of the grid on its own.

Moving flow over an arc, and changing the terminal capacities at its ends to match, changes no cut's
cost. On a line, carrying all that fits to the far end and back again is a maximum flow. It has no
branches and runs at memory speed, and it leaves the search trees a third of the paths to find.
"""

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.solvers.cuts.flow_graph import FlowGraph

_STRETCHES = 4


@kernel
def solve_lines(graph: FlowGraph, start: int, stop: int) -> None:
    """Send the maximum flow along each offset in turn, among the nodes from `start` to `stop`."""
    for arc in range(0, len(graph.steps), 2):
        stride = graph.steps[arc]
        if stop - start <= stride:
            continue
        tails, heads = slice(start, stop - stride), slice(start + stride, stop)
        ahead, back = graph.residual[tails, arc], graph.residual[heads, arc + 1]
        if stride == 1:
            _carry_along(graph.terminal[tails], graph.terminal[heads], ahead, back)
        else:
            _carry_across(graph.terminal[tails], graph.terminal[heads], ahead, back, stride)


@step
def _carry_along(tails: np.ndarray, heads: np.ndarray, ahead: np.ndarray, back: np.ndarray) -> None:
    """Each edge must wait for the one before it, so work on a few distant stretches in turn."""
    length = len(tails) // _STRETCHES
    for place in range(length):
        for stretch in range(_STRETCHES):
            _send(tails, heads, ahead, back, np.uint64(stretch * length + place))
    for place in range(length - 1, -1, -1):
        for stretch in range(_STRETCHES):
            _send(heads, tails, back, ahead, np.uint64(stretch * length + place))


@step
def _carry_across(
    tails: np.ndarray, heads: np.ndarray, ahead: np.ndarray, back: np.ndarray, stride: int
) -> None:
    """Carry along `stride` lines at once: edges that near share no node, so they vectorise."""
    for first in range(0, len(tails), stride):
        row = slice(first, first + stride)
        _send_all(tails[row], heads[row], ahead[row], back[row])
    for last in range(len(tails), 0, -stride):
        row = slice(max(0, last - stride), last)
        _send_all(heads[row], tails[row], back[row], ahead[row])


@step
def _send_all(senders: np.ndarray, takers: np.ndarray, out: np.ndarray, back: np.ndarray) -> None:
    for edge in range(len(senders)):
        _send(senders, takers, out, back, np.uint64(edge))


@step
def _send(
    senders: np.ndarray, takers: np.ndarray, out: np.ndarray, back: np.ndarray, edge: int
) -> None:
    """Pass on as much of a node's gain, or of its loss, as the edge has room for."""
    flow = max(min(senders[edge], out[edge]), -back[edge])
    senders[edge] -= flow
    takers[edge] += flow
    out[edge] -= flow
    back[edge] += flow
