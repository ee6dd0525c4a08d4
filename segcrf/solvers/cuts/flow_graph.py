"""A flow network on a grid: neighbours by offset, flat arrays, no edge lists."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from segcrf.base.jit import method
from segcrf.base.memory import within_memory

FREE, SOURCE, SINK = 0, 1, 2  # the values of `FlowGraph.side`
# Rows of capacities that are a power of two apart would compete for the same cache lines.
_ROW_PADDING = 48
_CACHE_LINE = 64
_WAY_OUT = "use fewer, or work in tiles (--tile, or segcrf.tiled)"
_SCRATCH_BYTES = 10  # for each node: what its search tree takes


class FlowGraph(NamedTuple):
    """The residual network of a flattened grid.

    To pose a cut, fill `residual` and `terminal`. After a max-flow, `side` is SOURCE on the least
    source set of any minimum cut, and the capacities are those left over, so that a changed problem
    can start from them.

    Attributes
    ----------
    steps
        Arc a leads from node p to ``p + steps[a]``. Arc 2d follows offset d and arc 2d + 1
        goes against it, so ``a ^ 1`` is the way back.
    residual
        ``residual[p, a]`` is paid if p is on the source's side and its neighbour is not. It must
        be 0 for an arc that leaves the grid. Each arc's column is contiguous, so that loops over
        the nodes vectorise; it is a little longer than the grid.
    terminal
        What a node gains on the source's side: capacity from the source, or if negative, to the
        sink. Adding all the node's arcs to it must not overflow.
    scratch
        Bytes for the back end's own use.
    warm
        The capacities are posed as what a good flow leaves, which a head start would only undo.
    """

    steps: np.ndarray
    residual: np.ndarray
    terminal: np.ndarray
    side: np.ndarray
    scratch: np.ndarray
    warm: bool = False

    @classmethod
    def empty(cls, size: int, flat_steps: np.ndarray, dtype: np.dtype) -> "FlowGraph":
        """Allocate a graph with one pair of arcs for each of the `flat_steps`.

        It is one block, which the allocator keeps for the next cut. It would hand several back to
        the system, and faulting them in again takes as long as an easy cut.
        """
        steps = (flat_steps[:, np.newaxis] * (1, -1)).ravel()
        column = (size + _ROW_PADDING) // 16 * 16  # each begins a cache line
        numbers = column * (len(steps) + 1) * dtype.itemsize
        total = numbers + column * (1 + _SCRATCH_BYTES) + _CACHE_LINE
        with within_memory(total, f"a cut of {size:,} pixels", _WAY_OUT):
            block = np.empty(total, np.uint8)
        block = block[-block.ctypes.data % _CACHE_LINE :]
        columns = block[:numbers].view(dtype).reshape(-1, column)
        side, scratch = block[numbers : numbers + size], block[numbers + column :]
        return cls(steps, columns[:-1].T, columns[-1, :size], side, scratch)

    @method
    def degree(self, p: int) -> int:
        return len(self.steps)

    @method
    def next_arc(self, p: int, scan: int, scanned: int) -> int:
        """Return the arc that a scan of p's arcs reaches after `scanned` others."""
        return scanned

    @method
    def turn(self, p: int, scan: int, scanned: int) -> bool:
        """If p is a hub, begin its next scan where this one is. Return whether it is one."""
        return False

    @method
    def head(self, p: int, arc: int) -> np.uint32:
        """Return the node at the end of an arc. One before the first wraps to beyond the last."""
        return np.uint32(np.int64(p) + self.steps[np.uint32(arc)])

    @method
    def reverse(self, arc: int) -> int:
        return arc ^ 1

    @method
    def slot(self, p: int, arc: int) -> tuple[int, np.uint32]:
        """Return where `residual` holds the capacity of an arc from p."""
        return p, np.uint32(arc)


# Fills in the capacities of the nodes from a start to a stop.
Pose: TypeAlias = Callable[[int, int], None]


class Cutter(Protocol):
    def __call__(self, out_of_time: Callable[[], bool], pose: Pose | None = None) -> bool:
        """Pose and cut the graph, or cut it as it stands. Return False if time ran out first."""


Backend: TypeAlias = Callable[[FlowGraph], Cutter]
