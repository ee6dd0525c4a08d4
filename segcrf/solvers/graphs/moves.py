"""Expansions and swaps on a graph, for `cuts.moves` to cycle through.

In either move each node stays at one label (the sink's side) or goes to another (the source's). A
node that takes no part has the same label for both. The cut is that of `cuts.move_graphs`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel
from segcrf.energy.graph_crf import GraphCRF
from segcrf.solvers.cuts.move_graphs import CURRENT
from segcrf.solvers.cuts.moves import Move
from segcrf.solvers.graphs.label_costs import with_label_nodes
from segcrf.solvers.graphs.network import FlowNetwork, Maxflow
from segcrf.solvers.units import Units, fill_unary, pair_costs


class _Field(NamedTuple):
    """The energy in units and the labelling that moves improve, numbered as in the `Layout`."""

    unary: np.ndarray  # (K, nodes), so that a move reads one row
    weights: np.ndarray
    costs: np.ndarray
    ceiling: np.number
    labels: np.ndarray
    paid: np.ndarray  # the unary cost of each node's label
    options: np.ndarray  # (nodes, 2): where each node stays, and where it goes


class GraphMover:
    """A `Mover` for a graph."""

    def __init__(self, crf: GraphCRF, maxflow: Maxflow, units: Units, labels: np.ndarray) -> None:
        self._crf, self._maxflow, self._units, layout = crf, maxflow, units, crf._layout
        unary = np.empty(crf.unary.shape, units.ceiling.dtype)
        fill_unary(crf, units, unary)
        self.paid = unary[layout.order, labels[layout.order]]
        self._field = _Field(
            unary=np.ascontiguousarray(unary.take(layout.order, axis=0).T),
            weights=layout.weights,
            costs=pair_costs(crf, units),
            ceiling=units.ceiling,
            labels=labels[layout.order],
            paid=self.paid,
            options=np.empty((len(labels), 2), np.uint32),
        )
        self._network = FlowNetwork.empty(layout.adjacency, unary.dtype)

    @property
    def labels(self) -> np.ndarray:
        return self._field.labels.take(self._crf._layout.places)

    def __call__(self, move: Move, out_of_time: Callable[[], bool]) -> bool:
        field, network = self._field, self._network
        _pose(network, field, *move)
        if self._crf._has_label_costs and move[0] == CURRENT:
            fees = self._crf._label_costs * self._units.scale
            fees[move[1]] = 0  # whether this is worth paying is tested after the cut
            network = with_label_nodes(network, field.labels, fees)
        if (goes := self._maxflow(network, out_of_time)) is None:
            return False
        if self._crf._has_label_costs:
            goes = self._best_with_label_costs(goes[: len(field.labels)], move)
        return goes is not None and _apply(field, goes) > 0

    def _best_with_label_costs(self, goes: np.ndarray, move: Move) -> np.ndarray | None:
        """The cut is best if it pays for both labels of the move. Try the choices that don't."""
        stay, go = self._field.options.T.astype(np.int32)
        choices = [goes] if move[0] == CURRENT else [goes, goes & False, goes | True]
        best, least = None, self._crf._flat_energy(self.labels)
        for choice in choices:
            energy = self._crf._flat_energy(np.where(choice, go, stay)[self._crf._layout.places])
            if energy < least:
                best, least = choice, energy
        return best


@kernel
def _pose(network: FlowNetwork, field: _Field, alpha: int, beta: int) -> None:
    """Pose the swap of `alpha` and `beta`, or if `alpha` is CURRENT, the expansion of `beta`."""
    gains, options, costs = network.terminal, field.options, field.costs
    for p, label in enumerate(field.labels):
        if alpha == CURRENT or label == alpha:
            stay, go, other, sign = label, beta, beta, 1
        elif label == beta:
            stay, go, other, sign = alpha, beta, alpha, -1
        else:
            stay, go, other, sign = label, label, label, 0
        options[p, 0], options[p, 1] = stay, go
        offered = field.unary[np.uint32(other), p]
        gains[p] = sign * (field.paid[p] - offered if offered < field.ceiling else -field.ceiling)
    number, tails = gains.dtype.type, network.adjacency.tails
    for edge in range(len(field.weights)):
        p, q, weight = tails[2 * edge], tails[2 * edge + 1], field.weights[edge]
        neither, only_p = costs[options[p, 0], options[q, 0]], costs[options[p, 1], options[q, 0]]
        only_q, both = costs[options[p, 0], options[q, 1]], costs[options[p, 1], options[q, 1]]
        capacity = ((only_p - neither) + (only_q - both)) / 2
        capacity = capacity if capacity > 0 else 0.0  # rounding can take it just below
        network.residual[2 * edge] = network.residual[2 * edge + 1] = weight * capacity
        gains[p] += number(weight * (neither - only_p + capacity))
        gains[q] += number(weight * (neither - only_q + capacity))


@kernel
def _apply(field: _Field, goes: np.ndarray) -> int:
    """Relabel the nodes as the cut chose. Return how many changed."""
    changed = 0
    for p in range(len(field.labels)):
        label = field.options[p, np.uint8(goes[p])]
        if label != field.labels[p]:
            field.labels[p], field.paid[p] = label, field.unary[label, p]
            changed += 1
    return changed
