"""A pairwise factor graph as a `GraphCRF`, which opens moves and TRW-S to it."""

import numpy as np

from segcrf.base.errors import InputError
from segcrf.energy.factor_graph import FactorGraph, require_possible
from segcrf.energy.graph_crf import GraphCRF
from segcrf.energy.pairwise import Table

WAY_OUT = 'use solver "exact", or "bp" if the graph is too wide for that'
_ROUNDING = 1e-12  # a table may miss its form by this share of its largest entry
_EPSILON = float(np.finfo(float).eps)


class PairwiseForm(GraphCRF):
    """Splits each table as ``T[a, b] = first[a] + second[b] + weight·V[a, b]``, with one V for all.

    It scores labels as the factor graph does, and its bounds allow for the split's rounding.
    """

    _graph: FactorGraph

    def __init__(self, graph: FactorGraph, solver: str) -> None:
        unary, ends, tables = _terms(graph, solver)
        half_diagonal = np.einsum("eaa->ea", tables) / 2
        tilt = (tables[:, :, 0] - tables[:, 0, :]) / 2
        first, second = half_diagonal + tilt, half_diagonal - tilt
        pairs = tables - first[:, :, np.newaxis] - second[:, np.newaxis, :]
        weights, sizes = (np.abs(each).max(axis=(1, 2)) for each in (pairs, tables))
        costs = np.zeros(tables.shape[1:])
        if weights.any():
            costs = (pairs + pairs.swapaxes(1, 2))[weights.argmax()] / (2 * weights.max())
            np.fill_diagonal(costs, 0)
        misfits = np.abs(pairs - weights[:, np.newaxis, np.newaxis] * costs).max(axis=(1, 2))
        if (faulty := misfits > _ROUNDING * sizes).any():
            raise _refusal(
                solver,
                "every table on two variables to be a positive multiple of one symmetric matrix, "
                "plus costs of each variable alone, which fails on variables "
                f"{tuple(ends[faulty][0].tolist())}",
            )
        np.add.at(unary, ends, np.stack([first, second], axis=1))
        require_possible(unary.min(axis=1).max())
        super().__init__(unary, ends, weights, Table(costs))
        rounding = abs(graph._least_unary) + 4 * sizes.sum() + misfits.sum() / _EPSILON
        vars(self).update(
            _graph=graph,
            _least_unary=self._least_unary + graph._least_unary,
            _least_unary_size=self._least_unary_size + rounding,
            _whole=False,
        )

    def _flat_energy(self, labels: np.ndarray) -> float:
        return self._graph._flat_energy(labels)


def _terms(graph: FactorGraph, solver: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the costs of each variable alone, the variables of each pair, and its table."""
    states, most = np.array(graph.states), max(graph.states)
    if (fewer := (states > 1) & (states < most)).any():
        raise _refusal(
            solver,
            f"as many states for each variable, but variable {states.argmax()} has {most} states "
            f"and variable {fewer.argmax()} has {states[fewer][0]}",
        )
    unary = np.where(np.arange(most) < states[:, np.newaxis], 0.0, np.inf)
    pairs = {}
    for clique, table in graph._tables.items():
        if len(clique) == 1:
            unary[clique] = table
        elif len(clique) > 2:
            raise _refusal(solver, f"factors on at most two variables; got one on {clique}")
        elif np.isinf(table).any():
            raise _refusal(solver, f"finite tables on two variables; that on {clique} isn't")
        else:
            pairs[clique] = table
    tables = np.reshape([*pairs.values()], (-1, most, most))
    return unary, np.array([*pairs], int).reshape(-1, 2), tables


def _refusal(solver: str, need: str) -> InputError:
    return InputError(f"on a FactorGraph, {solver} needs {need}: {WAY_OUT}")
