"""A head start for max-flow on a grid, in passes that have no branches and run at memory speed.

Moving flow over an arc, and changing the terminal capacities at its ends to match, changes no cut's
cost. Two kinds of pass do so:

- Diffusion evens out the gains at the ends of each edge, so that gains and losses that lie near
  each other cancel. Under weak smoothing one pass leaves little to search for.
- Carrying takes all that fits along each row, column and diagonal, which is the line's maximum
  flow: what stays behind is cut off by a full arc. It cancels over long distances, and gathers the
  rest in a few nodes, so that the search finds a few full paths and not many thin ones.
"""

import numpy as np

from segcrf.base.jit import kernel, step
from segcrf.solvers.cuts.flow_graph import FlowGraph

# The search is as hard as there are many undecided nodes: those whose gain their edges outweigh.
_MOST_DIFFUSIONS = 8  # after the first, if all nodes are undecided
_UNDECIDED_FOR_CARRYING = 0.35
_SAMPLE_SIZE = 1024
_STRETCHES = 4


@kernel
def head_start(graph: FlowGraph, start: int, stop: int, flows: np.ndarray) -> bool:
    """Move flow among the nodes from `start` to `stop`. `flows` is scratch, of their type.

    Return whether it carried, which leaves most nodes with no gain.
    """
    undecided = _share_undecided(graph, start, stop)
    diffusions = 1 + int(_MOST_DIFFUSIONS * undecided)
    carries = 2 if undecided > _UNDECIDED_FOR_CARRYING else 0
    terminal = graph.terminal[start:stop]
    for done in range(diffusions + carries):
        for arc in range(0, len(graph.steps), 2):
            stride = graph.steps[arc]
            if stride >= len(terminal):
                continue
            ahead = graph.residual[start : stop - stride, arc]
            back = graph.residual[start + stride : stop, arc + 1]
            if done < diffusions and stride == 1:
                _diffuse_along(terminal, ahead, back, flows)
            elif done < diffusions:
                _diffuse(terminal, ahead, back, stride)
            else:
                _carry(terminal, ahead, back, stride, done == diffusions)
    return carries > 0


@step
def _share_undecided(graph: FlowGraph, start: int, stop: int) -> float:
    sample, count = range(start, stop, (stop - start) // _SAMPLE_SIZE | 1), 0
    for p in sample:
        room = 0
        for arc in range(len(graph.steps)):
            room += graph.residual[p, arc]
        count += abs(graph.terminal[p]) < room // 2
    return count / len(sample)


@step
def _diffuse(terminal: np.ndarray, ahead: np.ndarray, back: np.ndarray, stride: int) -> None:
    """Send half as much again as would even out each edge: over-relaxation converges sooner."""
    number = terminal.dtype.type
    for first in range(0, len(ahead), stride):
        row = slice(first, min(first + stride, len(ahead)))
        tails, heads, out, into = terminal[row], terminal[stride:][row], ahead[row], back[row]
        for edge in range(len(tails)):
            gain, other, room, room_back = tails[edge], heads[edge], out[edge], into[edge]
            even = _evening_flow(gain, other, room, room_back, terminal)
            flow = max(min(number(even + (even >> 1)), room), number(-room_back))
            tails[edge], heads[edge] = gain - flow, other + flow
            out[edge], into[edge] = room - flow, room_back + flow


@step
def _diffuse_along(
    terminal: np.ndarray, ahead: np.ndarray, back: np.ndarray, flows: np.ndarray
) -> None:
    """Edges in a row share nodes, so find all their flows before any gain changes."""
    for first in range(0, len(ahead), len(flows) - 1):
        block = slice(first, first + len(flows) - 1)
        gains, out, into = terminal[first:], ahead[block], back[block]
        for edge in range(len(out)):
            flow = _evening_flow(gains[edge], gains[edge + 1], out[edge], into[edge], terminal)
            flows[edge + 1] = flow
            out[edge] -= flow
            into[edge] += flow
        flows[0] = 0
        for p in range(len(out)):
            gains[p] += flows[p] - flows[p + 1]
        gains[len(out)] += flows[len(out)]


@step
def _evening_flow(gain: int, other: int, room: int, room_back: int, like: np.ndarray) -> int:
    """Return the flow that brings two gains as near as their edge allows, in the type of `like`."""
    number = like.dtype.type  # Numba would widen to 64 bits, and so halve the vectors
    return max(min(number((gain >> 1) - (other >> 1)), room), number(-room_back))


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
