"""Other solvers, each from cost arrays to labels by its fastest documented way."""

import warnings
from collections.abc import Callable

import bkgco
import maxflow
import numpy as np
from energies import Energy, GraphEnergy

import segcrf

# bkgco says so when it takes apart the columns of an array, as it must.
warnings.filterwarnings("ignore", ".*converting int32 array")


def pymaxflow_cut(energy: Energy) -> np.ndarray:
    shape = energy.unary.shape[:-1]
    number = float if energy.unary.dtype.kind == "f" else int
    graph = maxflow.Graph[number](energy.unary.size // 2, energy.weights.size)
    nodes = graph.add_grid_nodes(shape)
    steps = segcrf.offsets(len(shape), energy.connectivity)
    for weights, offset in zip(energy.weights, steps, strict=True):
        structure = np.zeros((3,) * len(shape))
        structure[tuple(np.add(offset, 1))] = 1
        graph.add_grid_edges(nodes, weights, structure, symmetric=True)
    graph.add_grid_tedges(nodes, energy.unary[..., 1], energy.unary[..., 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def bkgco_cut(energy: Energy | GraphEnergy) -> np.ndarray:
    ends, weights = _edge_list(energy)
    with bkgco.BKGraph(len(ends), np.int32) as graph:
        graph.add_tweights(energy.unary.reshape(-1, 2))
        graph.add_edges(ends, np.stack([weights, weights], axis=1))
        graph.maxflow()
        return (graph.get_segments() == 0).reshape(energy.unary.shape[:-1])


def bkgco_expansion(energy: Energy) -> np.ndarray:
    *shape, labels = energy.unary.shape
    costs = energy.pairwise.costs(labels).astype(np.int32)
    if len(energy.weights) == 2:
        problem = bkgco.GCO.grid(tuple(shape), labels, np.int32)
        problem.set_smooth_cost_vh(costs, *energy.weights)
    else:  # its grid mode has four neighbours only
        problem = bkgco.GCO(np.prod(shape), labels, np.int32)
        problem.set_neighbors(*_edge_list(energy)).set_smooth_cost(costs)
    with problem:
        problem.set_data_cost(energy.unary.reshape(-1, labels))
        problem.expansion()
        return problem.get_labeling().reshape(shape)


def bkgco_graph_expansion(energy: GraphEnergy) -> np.ndarray:
    with bkgco.GCO(*energy.unary.shape, np.int32) as problem:  # its default V is Potts
        problem.set_neighbors(energy.edges, energy.weights).set_data_cost(energy.unary)
        problem.expansion()
        return problem.get_labeling()


def numpy_bp(energy: Energy, sweeps: int) -> np.ndarray:
    """Min-sum BP with O(K) Potts messages, all sent at once, in float32 with labels first."""
    unary = np.ascontiguousarray(np.moveaxis(energy.unary, -1, 0), np.float32)
    arcs = []
    for weights, (here, there) in zip(
        energy.weights.astype(np.float32), _ends(energy), strict=True
    ):
        arcs += [(here, there, weights[here]), (there, here, weights[here])]
    messages = [np.zeros_like(unary[:, *sender]) for sender, _, _ in arcs]
    belief = unary
    for _ in range(sweeps):
        messages = [belief[:, *arcs[arc][0]] - messages[arc ^ 1] for arc in range(len(arcs))]
        belief = unary.copy()
        for message, (_, receiver, weights) in zip(messages, arcs, strict=True):
            message -= message.min(axis=0)
            belief[:, *receiver] += np.minimum(message, weights, out=message)
    return belief.argmin(axis=0)


def _ends(energy: Energy) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    along = {1: slice(None, -1), 0: slice(None), -1: slice(1, None)}
    return [
        (tuple(along[move] for move in offset), tuple(along[-move] for move in offset))
        for offset in segcrf.offsets(energy.unary.ndim - 1, energy.connectivity)
    ]


def _edge_list(energy: Energy | GraphEnergy) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(energy, GraphEnergy):
        return energy.edges, energy.weights
    shape = energy.unary.shape[:-1]
    nodes = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    ends, weights = [], []
    for plane, (here, there) in zip(energy.weights, _ends(energy), strict=True):
        ends.append(np.stack([nodes[here].ravel(), nodes[there].ravel()], axis=1))
        weights.append(plane[here].ravel())
    return np.concatenate(ends), np.concatenate(weights)


def pgmax_bp(energy: Energy) -> Callable[[int], np.ndarray]:
    """Build PGMax's graph, which is slow and not timed. Return a function of the sweeps to run."""
    import jax
    from pgmax import fgraph, fgroup, infer, vgroup

    *shape, labels = energy.unary.shape
    pixels = vgroup.NDVarArray(num_states=labels, shape=(np.prod(shape),))
    variables, (ends, weights) = pixels[:], _edge_list(energy)
    graph = fgraph.FactorGraph(variable_groups=pixels)
    graph.add_factors(
        fgroup.PairwiseFactorGroup(
            variables_for_factors=[[variables[p], variables[q]] for p, q in ends.tolist()],
            log_potential_matrix=-weights[:, None, None] * energy.pairwise.costs(labels),
        )
    )
    inferer = infer.build_inferer(graph.bp_state, backend="bp")
    start = inferer.init(evidence_updates={pixels: -1.0 * energy.unary.reshape(-1, labels)})
    run = jax.jit(inferer.run, static_argnames=("num_iters", "temperature"))

    def sweep(sweeps: int) -> np.ndarray:
        beliefs = inferer.get_beliefs(run(start, num_iters=sweeps, temperature=0.0))
        return np.asarray(infer.decode_map_states(beliefs)[pixels]).reshape(shape)

    return sweep
