"""A flow network on a grid: neighbours by offset, flat arrays, no edge lists."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from segcrf.base.jit import method

FREE, SOURCE, SINK = 0, 1, 2  # the values of `FlowGraph.side`
# Rows of capacities that are a power of two apart would compete for the same cache lines.
_ROW_PADDING = 48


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
    warm
        The capacities are posed as what a good flow leaves, which a head start would only undo.
    """

    steps: np.ndarray
    residual: np.ndarray
    terminal: np.ndarray
    side: np.ndarray
    warm: bool = False

    @classmethod
    def empty(cls, size: int, flat_steps: np.ndarray, dtype: np.dtype) -> "FlowGraph":
        """Allocate a graph with one pair of arcs for each of the `flat_steps`."""
        steps = np.stack([flat_steps, -flat_steps], axis=1).ravel()
        residual = np.empty((size + _ROW_PADDING, len(steps)), dtype, order="F")
        return cls(steps, residual, np.empty(size, dtype), np.empty(size, np.uint8))

    @method
    def arcs(self, p: int) -> range:
        return range(len(self.steps))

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


# A back end binds a graph. Calling the outcome cuts the graph as it then stands, and returns False
# if it gave up because its argument said that time was up.
Cutter: TypeAlias = Callable[[Callable[[], bool]], bool]
Backend: TypeAlias = Callable[[FlowGraph], Cutter]
