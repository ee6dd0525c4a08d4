"""The energy of a labelled graph: superpixels, a mesh, a point cloud."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import frozen, integer_array, real_array, require_shape
from segcrf.base.errors import InputError
from segcrf.base.jit import accumulate, kernel
from segcrf.base.memory import within_memory
from segcrf.energy.adjacency import Adjacency, Layout
from segcrf.energy.arrays import (
    LARGEST_COST,
    all_whole,
    checked_costs,
    checked_labels,
    checked_unary,
    checked_weights,
    given_weights,
)
from segcrf.energy.grid import GridCRF
from segcrf.energy.pairwise import Pairwise, Potts

_MOST_PARTS = 2**29  # nodes and edges together: kernels number their arcs in 32 bits
_WAY_OUT = "use fewer nodes, edges or labels"
_POTTS = Potts()


@dataclass(frozen=True, eq=False, init=False)
class GraphCRF:
    """The energy ``E(x) = Σ unary[p, x_p] + Σ weights[e] · V(x_p, x_q) + Σ label_costs[l]``.

    The second sum is over the edges ``p, q = edges[e]``, and the third over the labels in use.
    It keeps read-only copies of its arrays.

    Parameters
    ----------
    unary : array_like, shape (N, K)
        The cost of each label at each node. ``inf`` forbids a label.
    edges : array_like of int, shape (E, 2)
        Pairs of nodes, in either order. Repeated edges add up, and a node needs no edge.
    weights : float or array_like, shape (E,)
        None may be negative. A number is that weight on every edge.
    pairwise : Potts, Linear, Quadratic or Table
        The cost V of two neighbouring labels.
    label_costs : float or array_like, shape (K,), optional
        What each label costs, once, if any node takes it (Delong et al. 2012). None may be
        negative. A number is that cost for every label.

    Examples
    --------
    >>> crf = GraphCRF([[0, 2], [3, 0], [0, 2]], [(0, 1), (1, 2)], 0.5, label_costs=[0, 4])
    >>> crf.energy([0, 1, 0]), crf.energy([0, 0, 0])
    (5.0, 3.0)
    """

    unary: np.ndarray = field(repr=False)
    edges: np.ndarray = field(repr=False)
    weights: np.ndarray = field(repr=False)
    shape: tuple[int]
    n_labels: int
    pairwise: Pairwise
    label_costs: np.ndarray | None = field(repr=False)
    # The rest are as in `GridCRF`.
    _costs: np.ndarray = field(repr=False)
    _least_unary: float = field(repr=False)
    _least_unary_size: float = field(repr=False)
    _heaviest: float = field(repr=False)
    _whole: bool = field(repr=False)

    def __init__(
        self,
        unary: ArrayLike,
        edges: ArrayLike,
        weights: ArrayLike = 1.0,
        pairwise: Pairwise = _POTTS,
        label_costs: ArrayLike | None = None,
    ) -> None:
        given = real_array(unary, "unary")
        if given.ndim != 2:
            raise InputError(f"unary must have shape (N, K); got {given.shape}")
        (nodes, n_labels), ends = given.shape, _given_edges(edges)
        job = f"an energy of {nodes:,} nodes, {len(ends):,} edges and {n_labels:,} labels"
        if nodes + len(ends) > _MOST_PARTS:
            raise InputError(f"{job} is past the limit of {_MOST_PARTS:,} nodes and edges together")
        with within_memory(8 * given.size + 24 * len(ends) + 24 * n_labels**2, job, _WAY_OUT):
            own_edges = _checked_edges(ends, nodes)
            strengths = _given_weights(weights, len(ends))
            own_weights, heaviest = checked_weights(np.broadcast_to(strengths, len(ends)))
            own_unary, least_unary, least_unary_size = checked_unary(given, "node")
            costs = checked_costs(pairwise, n_labels, heaviest)
        fees = _checked_label_costs(label_costs, n_labels)
        terms = costs, strengths, given, *([] if fees is None else [fees])
        vars(self).update(
            unary=frozen(own_unary),
            edges=frozen(own_edges),
            weights=frozen(own_weights),
            shape=(nodes,),
            n_labels=n_labels,
            pairwise=pairwise,
            label_costs=fees,
            _costs=frozen(costs),
            _least_unary=least_unary,
            _least_unary_size=least_unary_size,
            _heaviest=heaviest,
            _whole=all(map(all_whole, terms)),
        )

    def energy(self, labels: ArrayLike) -> float:
        """Return the energy of a labelling, which is ``inf`` if it uses a forbidden label."""
        return self._flat_energy(self._checked_labels(labels, "labels"))

    def _checked_labels(self, labels: ArrayLike, name: str) -> np.ndarray:
        return checked_labels(labels, name, self.shape, self.n_labels, "the list of nodes")

    def _flat_energy(self, labels: np.ndarray) -> float:
        energy = _energy(self.unary, self.edges.ravel(), self.weights, self._costs, labels)
        if self._has_label_costs:
            energy += math.fsum(self._label_costs[np.flatnonzero(np.bincount(labels))])
        return energy

    def _count_cut_edges(self, labels: np.ndarray) -> int:
        return _count_cut_edges(self.edges.ravel(), labels)

    @cached_property
    def _label_costs(self) -> np.ndarray:
        return frozen(np.zeros(self.n_labels)) if self.label_costs is None else self.label_costs

    @cached_property
    def _has_label_costs(self) -> bool:
        return bool(self._label_costs.any())

    @cached_property
    def _adjacency(self) -> Adjacency:
        return Adjacency.of(self.edges, len(self.unary))

    @cached_property
    def _layout(self) -> Layout:
        return Layout.of(self._adjacency, self.weights)

    @cached_property
    def _reach(self) -> float:
        """The most that changing one node's label can change the terms beside its unary."""
        heaviest_node = self._heaviest * self._adjacency.most_arcs()
        return heaviest_node * float(np.ptp(self._costs)) + float(self._label_costs.max())

    @property
    def _mean_degree(self) -> float:
        return 2 * len(self.edges) / len(self.unary)

    @property
    def _sum_length(self) -> int:
        return len(self.unary) + len(self.edges) + self.n_labels

    @property
    def _flat_unary(self) -> np.ndarray:
        return self.unary

    @property
    def _flat_weights(self) -> np.ndarray:
        return self.weights[np.newaxis]


# The energies that cuts, moves and messages solve. They have the same private members.
PairwiseCRF: TypeAlias = GridCRF | GraphCRF


def as_graph(crf: GridCRF) -> GraphCRF:
    """Return the same energy, with pixels numbered as in ``labels.ravel()``."""
    directions, tails = np.nonzero(crf._flat_weights)
    edges = np.stack([tails, tails + crf._steps[directions]], axis=1)
    return GraphCRF(crf._flat_unary, edges, crf._flat_weights[directions, tails], crf.pairwise)


def _is_empty(value: ArrayLike) -> bool:
    return getattr(value, "shape", None) in ((0,), (0, 2)) or (
        isinstance(value, list | tuple) and not value
    )


def _given_edges(edges: ArrayLike) -> np.ndarray:
    ends = np.empty((0, 2), np.int32) if _is_empty(edges) else integer_array(edges, "edges")
    if ends.ndim != 2 or ends.shape[1] != 2:
        hint = "; it looks transposed" if ends.ndim == 2 and len(ends) == 2 else ""
        raise InputError(f"edges must have shape (E, 2); got {ends.shape}{hint}")
    return ends


def _checked_edges(ends: np.ndarray, nodes: int) -> np.ndarray:
    if len(ends) and not 0 <= ends.min() <= ends.max() < nodes:
        edge = np.flatnonzero(((ends < 0) | (ends >= nodes)).any(axis=1))[0]
        raise InputError(
            f"edges[{edge}] is {tuple(ends[edge].tolist())}, which is out of range: the rows of "
            f"unary make the nodes 0 to {nodes - 1}"
        )
    own = ends.astype(np.int32, order="C")
    if (loops := own[:, 0] == own[:, 1]).any():
        edge = loops.argmax()
        raise InputError(f"edges[{edge}] joins node {own[edge, 0]} to itself: leave it out")
    return own


def _given_weights(weights: ArrayLike, n_edges: int) -> np.ndarray:
    if n_edges == 0 and _is_empty(weights):
        return np.zeros((), np.float32)
    given = given_weights(weights)
    if given.ndim:
        require_shape(given, (n_edges,), "weights", "the list of edges")
    return given


def _checked_label_costs(label_costs: ArrayLike | None, n_labels: int) -> np.ndarray | None:
    if label_costs is None:
        return None
    given = real_array(label_costs, "label_costs")
    if given.ndim:
        require_shape(given, (n_labels,), "label_costs", "the list of labels")
    own = np.full(n_labels, given, np.float64)
    if not (usable := (own >= 0) & (own <= LARGEST_COST)).all():
        raise InputError(
            f"label_costs must be finite and not negative; got {own[~usable][0]} for label "
            f"{usable.argmin()}. To forbid a label, give it a unary of inf"
        )
    return frozen(own)


@kernel
def _energy(
    unary: np.ndarray, ends: np.ndarray, weights: np.ndarray, costs: np.ndarray, labels: np.ndarray
) -> float:
    own = pairs = 0.0
    for p in range(len(labels)):
        own = accumulate(own, unary[p, np.uint32(labels[p])])
    for edge in range(len(weights)):
        a, b = labels[np.uint32(ends[2 * edge])], labels[np.uint32(ends[2 * edge + 1])]
        pairs = accumulate(pairs, weights[edge] * costs[np.uint32(a), np.uint32(b)])
    return own + pairs


@kernel
def _count_cut_edges(ends: np.ndarray, labels: np.ndarray) -> int:
    count = 0
    for arc in range(0, len(ends), 2):
        count += labels[np.uint32(ends[arc])] != labels[np.uint32(ends[arc + 1])]
    return count
