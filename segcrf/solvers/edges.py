"""The edges at each node of a grid or a graph, for kernels that serve both."""

from typing import NamedTuple, TypeAlias

import numpy as np

from segcrf.base.jit import method
from segcrf.energy.adjacency import Adjacency
from segcrf.energy.graph_crf import GraphCRF, PairwiseCRF


class GridEdges(NamedTuple):
    steps: np.ndarray
    weights: np.ndarray

    @method
    def entries(self, p: int) -> range:
        return range(2 * len(self.steps))

    @method
    def neighbour(self, p: int, entry: int) -> tuple[int, float]:
        """Return the node at the other end of an edge, and its weight: 0 if there is no edge."""
        d = entry >> 1
        q = p + self.steps[d] if entry & 1 else p - self.steps[d]
        if 0 <= q < self.weights.shape[1]:
            return q, np.float64(self.weights[d, min(p, q)])
        return p, 0.0


class GraphEdges(NamedTuple):
    adjacency: Adjacency
    weights: np.ndarray

    @method
    def entries(self, p: int) -> range:
        return self.adjacency.entries(p)

    @method
    def neighbour(self, p: int, entry: int) -> tuple[np.uint32, float]:
        arc = self.adjacency.arc(entry)
        return self.adjacency.head(p, arc), self.weights[arc >> 1]


Edges: TypeAlias = GridEdges | GraphEdges


def edges_of(crf: PairwiseCRF) -> Edges:
    if isinstance(crf, GraphCRF):
        return GraphEdges(crf._adjacency, crf.weights)
    return GridEdges(crf._steps, crf._flat_weights)
