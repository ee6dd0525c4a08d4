"""A factor graph as flat arrays of finite costs, for kernels."""

import math
from typing import NamedTuple

import numpy as np

from segcrf.energy.factor_graph import FactorGraph
from segcrf.energy.ordering import neighbours_in, sweep_order


class GraphArrays(NamedTuple):
    """A link joins a factor to one of its variables. Lists of starts also hold the last end."""

    states: np.ndarray  # of each variable
    order: np.ndarray  # the variables, such that in a tree children come before parents
    costs: np.ndarray  # all tables, flattened
    cost_start: np.ndarray  # of each factor, in `costs`
    link_start: np.ndarray  # of each factor, whose links are numbered in a run
    factor: np.ndarray  # of each link
    variable: np.ndarray  # of each link
    stride: np.ndarray  # of each link's variable in its factor's table
    incident: np.ndarray  # the links, sorted by variable
    first_in: np.ndarray  # where each variable's links start in `incident`


def graph_arrays(graph: FactorGraph) -> GraphArrays:
    cliques, tables = graph._tables.keys(), graph._tables.values()
    sizes = np.array([len(clique) for clique in cliques], np.int64)
    variable = np.array([member for clique in cliques for member in clique], np.int64)
    strides = [math.prod(t.shape[axis + 1 :]) for t in tables for axis in range(t.ndim)]
    costs = np.concatenate([np.empty(0), *(table.ravel() for table in tables)])
    return GraphArrays(
        states=np.array(graph.states, np.int64),
        order=np.array(sweep_order(neighbours_in(len(graph.states), cliques)), np.int64),
        costs=np.minimum(costs, forbidding_cost(graph)),
        cost_start=run_starts(np.array([table.size for table in tables], np.int64)),
        link_start=run_starts(sizes),
        factor=np.repeat(np.arange(len(sizes)), sizes),
        variable=variable,
        stride=np.array(strides, np.int64),
        incident=np.argsort(variable, kind="stable"),
        first_in=run_starts(np.bincount(variable, minlength=len(graph.states))),
    )


def forbidding_cost(graph: FactorGraph) -> float:
    """Return a stand-in for ``inf``: more than twice what any allowed labelling can cost."""
    return 3 * sum(t.max(where=t < np.inf, initial=0) for t in graph._tables.values()) or 1.0


def run_starts(lengths: np.ndarray) -> np.ndarray:
    """Return where runs of these lengths start when laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths)])
