"""Label costs in an expansion (Delong, Osokin, Isack and Boykov 2012).

A label's cost is saved only if all its nodes go. So each label gets a node that gains the cost on
the source's side, with an arc of that capacity to each node that has the label.
"""

import math

import numpy as np

from segcrf.energy.adjacency import Adjacency
from segcrf.solvers.graphs.network import FlowNetwork


def with_label_nodes(network: FlowNetwork, labels: np.ndarray, costs: np.ndarray) -> FlowNetwork:
    """Return a posed network with more nodes after its own. `costs` are in its units."""
    nodes, n_labels = len(labels), len(costs)
    # The search scans a node's arcs for each path through it, so they go by way of relays.
    fan = max(1, math.isqrt(nodes // n_labels))
    relays, first_relay = np.arange(n_labels * fan), nodes + n_labels
    members = np.flatnonzero(costs[labels])
    tails = [nodes + relays // fan, first_relay + labels[members] * fan + members * fan // nodes]
    heads = [first_relay + relays, members]
    edges = np.stack([np.concatenate(tails), np.concatenate(heads)], axis=1)
    edges = np.concatenate([network.adjacency.tails.reshape(-1, 2), edges], dtype=np.int32)

    whole = FlowNetwork.empty(
        Adjacency.of(edges, first_relay + len(relays)), network.terminal.dtype
    )
    own_arcs = len(network.residual)
    whole.residual[:own_arcs], whole.residual[own_arcs:] = network.residual, 0
    whole.residual[own_arcs::2] = costs[np.concatenate([relays // fan, labels[members]])]
    whole.terminal[:nodes], whole.terminal[first_relay:] = network.terminal, 0
    whole.terminal[nodes:first_relay] = costs
    return whole
