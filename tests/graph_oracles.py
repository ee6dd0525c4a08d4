"""Random factor graphs, and their inference by enumeration."""

import numpy as np

from segcrf import Factor, FactorGraph


def joint_energy(graph):
    """Return the energy of every labelling, with an axis for each variable."""
    labels = np.indices(graph.states)
    terms = (factor.energy[tuple(labels[v] for v in factor.variables)] for factor in graph.factors)
    return sum(terms, np.zeros(graph.states))


def random_graph(seed, forbid=0.0):
    """Return a graph with cliques of 0 to 3 variables. One labelling is never forbidden."""
    rng = np.random.default_rng(seed)
    states = rng.integers(1, 4, 7)
    allowed = rng.integers(states)
    factors = []
    for size in rng.integers(4, size=12):
        clique = rng.permutation(len(states))[:size]
        table = np.where(
            rng.random(states[clique]) < forbid, np.inf, rng.normal(size=states[clique])
        )
        table[tuple(allowed[clique])] = rng.normal()
        factors.append(Factor(clique, energy=table))
    return FactorGraph(states, factors)


def lattice(rows, columns):
    """Return the edges of a grid of variables."""
    numbers = np.arange(rows * columns).reshape(rows, columns)
    down = zip(numbers[:-1].flat, numbers[1:].flat, strict=True)
    return [*down, *zip(numbers[:, :-1].flat, numbers[:, 1:].flat, strict=True)]
