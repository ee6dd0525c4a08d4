"""The probability of each label, on a grid or a factor graph."""

from typing import overload

import numpy as np

from segcrf.base.errors import InputError
from segcrf.energy.elimination import Elimination
from segcrf.energy.factor_graph import FactorGraph, require_possible
from segcrf.energy.grid import GridCRF
from segcrf.solvers.messages.sum_product import grid_marginals


@overload
def marginals(crf: GridCRF, *, max_iter: int | None = None) -> np.ndarray: ...
@overload
def marginals(crf: FactorGraph) -> list[np.ndarray]: ...
def marginals(
    crf: GridCRF | FactorGraph, *, max_iter: int | None = None
) -> np.ndarray | list[np.ndarray]:
    """Return the distribution of each pixel or variable under ``P(x) = exp(-E(x)) / Z``.

    Parameters
    ----------
    crf : GridCRF or FactorGraph
        A graph's marginals are exact, by variable elimination. A grid's come from sum-product
        belief propagation, which is exact only on a chain; `FactorGraph.from_grid` converts a
        small grid.
    max_iter : int, optional
        The most iterations of belief propagation on a grid.

    Returns
    -------
    ndarray or list of ndarray
        For a grid, an array of shape ``(*grid, K)``. For a graph, an array for each variable.

    Examples
    --------
    >>> from segcrf import Factor
    >>> marginals(FactorGraph([2], [Factor((0,), value=[1, 3])]))
    [array([0.25, 0.75])]
    """
    if isinstance(crf, GridCRF):
        return grid_marginals(crf, max_iter)
    if not isinstance(crf, FactorGraph):
        raise InputError(f"crf must be a GridCRF or a FactorGraph; got {type(crf).__name__}")
    if max_iter is not None:
        raise InputError("max_iter applies to a GridCRF: a FactorGraph's marginals are exact")
    elimination = Elimination(crf.states, crf._tables, np.logaddexp)
    require_possible(elimination.total - crf._least_unary)
    return elimination.marginals()
