"""Where the sweep of `passing` finds a node's edges: on a grid, or on any graph."""

from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from segcrf.base.jit import method
from segcrf.base.threads import spans
from segcrf.energy.adjacency import Adjacency
from segcrf.energy.graph_crf import GraphCRF
from segcrf.energy.grid import GridCRF

_THINNEST_STRIP = 6  # rows or slices; in one sweep, a message crosses only one strip


class Part(NamedTuple):
    """A range of nodes that one thread sweeps, and its working memory."""

    start: int
    stop: int
    is_strip: bool  # it comes before all nodes next to it; a parting row comes after them
    share: np.ndarray  # what the node in hand sends of its belief
    scratch: np.ndarray
    # The edges of the node in hand, those to later nodes first, as distances from its entries.
    to_message: np.ndarray
    to_weight: np.ndarray
    to_neighbour: np.ndarray


class GridField(NamedTuple):
    """The order is raster order, except that a few rows come last.

    They part the grid into strips that are swept side by side, and depend only on its shape.
    """

    unary: np.ndarray  # flattened from (pixels, width)
    messages: np.ndarray  # flattened from (pixels, offsets, width), at each edge's first end
    weights: np.ndarray  # flattened from (offsets, pixels)
    labels: np.ndarray
    stride: int  # from the messages of one pixel to those of the next, in vectors
    reach: int  # farther than this from the ends of a part, all pixels list the same edges
    steps: np.ndarray

    @classmethod
    def of(cls, crf: GridCRF, unary: np.ndarray) -> "GridField":
        messages = np.zeros(unary.size * len(crf.offsets), unary.dtype)
        arrays = unary.ravel(), messages, crf.weights.ravel(), np.zeros(len(unary), np.int32)
        return cls(*arrays, len(crf.offsets), int(crf._steps.max()), crf._steps)

    def parts(self) -> list[tuple[int, int]]:
        """Return strips and parting rows in turn. A chain is left whole: one sweep solves it."""
        size, reach = len(self.labels), self.reach
        most = min(len(spans(size)), size // (_THINNEST_STRIP * reach))
        strips = 1 if reach == 1 else max(1, most)
        rows = [size * strip // strips for strip in range(1, strips)]
        return list(pairwise([0, *(end for row in rows for end in (row, row + reach)), size]))

    def most_edges(self) -> int:
        return 2 * len(self.steps)

    def own_labels(self) -> np.ndarray:
        return self.labels

    @method
    def list_edges(self, part: Part, p: int, forward: bool, width: int) -> tuple[int, int]:
        """List p's edges in `part`. Return how many lead to later nodes, and how many in all."""
        size = len(self.labels)
        later = edges = 0
        for wants_later in (True, False):
            later = edges
            for d, flat_step in enumerate(self.steps):
                for q in (p - flat_step, p + flat_step):
                    is_later = (q > p if part.start <= q < part.stop else part.is_strip) == forward
                    if 0 <= q < size and is_later == wants_later:
                        first_end = min(0, q - p)
                        part.to_message[edges] = (first_end * self.stride + d) * width
                        part.to_weight[edges], part.to_neighbour[edges] = (
                            d * size + first_end,
                            q - p,
                        )
                        edges += 1
        return later, edges


class GraphField(NamedTuple):
    """The order is that of the graph's `Layout`, in which one sweep solves a tree."""

    unary: np.ndarray
    messages: np.ndarray  # flattened from (edges, width)
    weights: np.ndarray
    labels: np.ndarray
    stride: int
    reach: int
    adjacency: Adjacency
    places: np.ndarray

    @classmethod
    def of(cls, crf: GraphCRF, unary: np.ndarray) -> "GraphField":
        order, places, adjacency, weights, _ = crf._layout
        messages = np.zeros(len(weights) * unary.shape[1], unary.dtype)
        arrays = unary.take(order, axis=0).ravel(), messages, weights, np.zeros_like(order)
        return cls(*arrays, 0, len(order), adjacency, places)

    def parts(self) -> list[tuple[int, int]]:
        return [(0, len(self.labels))]

    def most_edges(self) -> int:
        return self.adjacency.most_arcs()

    def own_labels(self) -> np.ndarray:
        return self.labels.take(self.places)

    @method
    def list_edges(self, part: Part, p: int, forward: bool, width: int) -> tuple[int, int]:
        entries = self.adjacency.entries(p)
        later, earlier = 0, len(entries)
        for entry in entries:
            arc = self.adjacency.arc(entry)
            q, edge = self.adjacency.head(p, arc), np.int64(arc >> 1)
            if (q > p) == forward:
                place, later = later, later + 1
            else:
                place = earlier = earlier - 1
            part.to_message[place] = edge * width
            part.to_weight[place], part.to_neighbour[place] = edge - p, q - p
        return later, len(entries)


Field: TypeAlias = GridField | GraphField
