"""Cuts by PyMaxflow. It is GPL: this module alone imports it, and only when asked to."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from segcrf.base.errors import MissingExtraError, keyword
from segcrf.solvers.cuts.flow_graph import SINK, SOURCE, FlowGraph, Pose


def source_side(
    gains: np.ndarray, ends: np.ndarray, forward: np.ndarray, backward: np.ndarray
) -> np.ndarray:
    """Return which nodes are in the least source set of a minimum cut of any graph.

    Node p gains ``gains[p]`` on the source's side. Edge e, with ``p, q = ends[e]``, costs
    ``forward[e]`` if of the two only p is on that side, and ``backward[e]`` if only q is.
    """
    if not find_spec("maxflow"):
        raise MissingExtraError(
            f"{keyword('maxflow', 'pymaxflow')} needs PyMaxflow, which is installed only where it "
            "has a wheel: use the default back end, or build it with pip install PyMaxflow"
        )
    import maxflow

    # PyMaxflow returns the least *sink* set, so it gets the graph with every arc reversed.
    graph = maxflow.Graph[int if gains.dtype.kind == "i" else float](len(gains), len(ends))
    nodes = graph.add_grid_nodes(gains.shape)
    graph.add_grid_tedges(nodes, np.maximum(-gains, 0), np.maximum(gains, 0))
    if len(ends):
        graph.add_edges(ends[:, 0], ends[:, 1], backward, forward)
    graph.maxflow()
    return graph.get_grid_segments(nodes)


class PyMaxflow:
    """Cuts a `FlowGraph` as `GridMaxflow` does, but can't be interrupted and keeps no flow."""

    def __init__(self, graph: FlowGraph) -> None:
        self._graph = graph

    def __call__(self, out_of_time: Callable[[], bool], pose: Pose | None = None) -> bool:
        steps, residual, terminal, side, *_ = self._graph
        size = len(side)
        if pose is not None:
            pose(0, size)
        tails = np.concatenate([np.arange(size - step) for step in steps[::2]])
        arcs = np.repeat(np.arange(0, len(steps), 2), np.maximum(size - steps[::2], 0))
        heads = tails + steps[arcs]
        ends = np.stack([tails, heads], axis=1)
        inside = source_side(terminal, ends, residual[tails, arcs], residual[heads, arcs + 1])
        side[:] = np.where(inside, SOURCE, SINK)
        return True
