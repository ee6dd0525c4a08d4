"""A head start for max-flow: solve each row, column and diagonal of the grid on its own.

Moving flow over an arc, and changing the terminal capacities at its ends to match, changes no cut's
cost. On a line, carrying all that fits from one end to the other is a maximum flow: what stays
behind is cut off by a full arc. It has no branches and runs at memory speed. One round leaves the
search trees a fifth of the paths to find, and a few more, in alternate directions, a tenth.
"""

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.solvers.cuts.flow_graph import FlowGraph

# The search is as hard as the first round empties many nodes. Another round pays for each such
# share of them, until there is little left for lines to find.
_EMPTIED_PER_ROUND = 0.04
_MOST_ROUNDS = 5
_STRETCHES = 4


@kernel
def solve_lines(graph: FlowGraph, start: int, stop: int) -> int:
    """Send the maximum flow along each offset in turn, among the nodes from `start` to `stop`.

    Return how many rounds that was worth.
    """
    terminal, done, rounds = graph.terminal[start:stop], 0, 1
    empty_before = _count_empty(terminal)
    while done < rounds:
        for arc in range(0, len(graph.steps), 2):
            stride = graph.steps[arc]
            if stride < len(terminal):
                ahead = graph.residual[start : stop - stride, arc]
                back = graph.residual[start + stride : stop, arc + 1]
                _carry(terminal, ahead, back, stride, done % 2 == 0)
        if done == 0:
            emptied = (_count_empty(terminal) - empty_before) / len(terminal)
            rounds = min(1 + int(emptied / _EMPTIED_PER_ROUND), _MOST_ROUNDS)
        done += 1
    return rounds


@step
def _carry(
    terminal: np.ndarray, ahead: np.ndarray, back: np.ndarray, stride: int, forward: bool
) -> None:
    """Carry along `stride` lines at once: edges that near share no node, so they vectorise."""
    tails, heads = terminal[: len(ahead)], terminal[stride:]
    if stride == 1 and forward:
        _carry_along(tails, heads, ahead, back, 1)
    elif stride == 1:
        _carry_along(heads, tails, back, ahead, -1)
    elif forward:
        for first in range(0, len(tails), stride):
            row = slice(first, first + stride)
            _send_all(tails[row], heads[row], ahead[row], back[row])
    else:
        for last in range(len(tails), 0, -stride):
            row = slice(max(0, last - stride), last)
            _send_all(heads[row], tails[row], back[row], ahead[row])


@step
def _carry_along(
    senders: np.ndarray, takers: np.ndarray, out: np.ndarray, back: np.ndarray, direction: int
) -> None:
    """Each edge must wait for the one before it, so work on a few distant stretches in turn."""
    length = len(senders) // _STRETCHES
    first = 0 if direction > 0 else length - 1
    for place in range(length):
        for stretch in range(_STRETCHES):
            edge = stretch * length + first + direction * place
            _send(senders, takers, out, back, np.uint64(edge))


@step
def _send_all(senders: np.ndarray, takers: np.ndarray, out: np.ndarray, back: np.ndarray) -> None:
    for edge in range(len(senders)):
        _send(senders, takers, out, back, np.uint64(edge))


@step
def _send(
    senders: np.ndarray, takers: np.ndarray, out: np.ndarray, back: np.ndarray, edge: int
) -> None:
    """Pass on as much of a node's gain, or of its loss, as the edge has room for."""
    gain, room, room_back = senders[edge], out[edge], back[edge]
    flow = max(min(gain, room), senders.dtype.type(-room_back))
    takers[edge] += flow
    senders[edge], out[edge], back[edge] = gain - flow, room - flow, room_back + flow


@step
def _count_empty(terminal: np.ndarray) -> int:
    count = 0
    for p in range(len(terminal)):
        count += terminal[p] == 0
    return count
