"""Loopy max-product belief propagation, as min-sum (Pearl 1988).

Exact on trees. With loops it has no guarantee and may wander, so it keeps the best parts of the
labellings that it decodes. Messages go in sequence, so evidence crosses the image in one sweep. A
sweep takes O(K) an edge for Potts and linear costs.

From blank messages, evidence echoes round the loops and is counted again and again. Under strong
smoothing the messages then reach their caps within a few pixels, before a region has pooled its
evidence, and stay there. So BP warms up: at first a node sends only the share of its belief that
cancels the echo, as in tree-reweighting. Then the share grows to the whole.
"""

from typing import cast

import numpy as np

from segcrf.energy.graph_crf import GraphCRF, PairwiseCRF, as_graph
from segcrf.energy.grid import GridCRF
from segcrf.solvers.messages.crossover import crossover
from segcrf.solvers.messages.passing import MessagePassing
from segcrf.solvers.messages.wavefront import Wavefront
from segcrf.solvers.run import Run
from segcrf.solvers.units import typical_costs

# Evidence must pool over more nodes, and so for more sweeps, the more that the edges of a node
# outweigh its unary costs. These are the sweeps of warm-up for each time that they do.
_SWEEPS_PER_COUPLING = 12
_SHORTEST_WARM_UP, _LONGEST_WARM_UP = 8, 600
# Any blend above 0 makes messages grow, by about that share in each sweep, and so locks in large
# regions before they have settled. It is 0 for the first third of the warm-up. Over the other n
# sweeps it goes from 0.6/n to 9/n, when the labels have set. From there it may treble.
_FIRST_GROWTH, _LAST_GROWTH = 0.6, 9.0
_DECODE_EVERY = 8  # sweeps of warm-up, whose labels matter only if it is cut short
_MOST_PLAIN_SWEEPS = 40
_PATIENCE = 3  # plain sweeps that find nothing better


def solve_bp(crf: PairwiseCRF, run: Run) -> None:
    passing: Wavefront | MessagePassing
    if forest := _as_forest(crf):
        passing, blends = MessagePassing(forest), np.empty(0)  # with no loops, nothing echoes
    else:
        is_wide = isinstance(crf, GridCRF) and Wavefront.suits(crf)
        passing = Wavefront(cast(GridCRF, crf)) if is_wide else MessagePassing(crf)
        blends = _warm_up(crf, run.max_iter)
    last_gain = len(blends)
    keeps_whole = isinstance(crf, GraphCRF) and crf._has_label_costs  # which no part pays alone
    for sweep in run.iterations(len(blends) + _MOST_PLAIN_SWEEPS):
        is_plain = sweep > len(blends)
        decode = is_plain or sweep % _DECODE_EVERY == 1
        passing.sweep(1.0 if is_plain else blends[sweep - 1], decode)
        if decode:
            labels = passing.labels if keeps_whole else crossover(crf, run.labels, passing.labels)
            if run.offer(labels, crf._flat_energy(labels)):
                last_gain = max(last_gain, sweep)
        run.converged = sweep - last_gain >= _PATIENCE


def _as_forest(crf: PairwiseCRF) -> GraphCRF | None:
    """Return the energy as a graph if its edges of any weight form no loop."""
    if isinstance(crf, GridCRF):
        if np.count_nonzero(crf.weights > 0) >= len(crf._flat_unary):
            return None
        crf = as_graph(crf)
    return crf if crf._layout.is_forest else None


def _warm_up(crf: PairwiseCRF, max_iter: int | None) -> np.ndarray:
    """Return the blend of each sweep before the plain ones, for which `max_iter` keeps room."""
    unary, pair = typical_costs(crf)
    coupling = pair * crf._mean_degree / unary if pair < np.inf else 0.0
    count = int(np.clip(_SWEEPS_PER_COUPLING * coupling, _SHORTEST_WARM_UP, _LONGEST_WARM_UP))
    if max_iter is not None:
        count = min(count, max_iter * 3 // 4)
    growing = count - count // 3
    slow = np.geomspace(_FIRST_GROWTH, _LAST_GROWTH, growing)
    growths = np.append(slow, _LAST_GROWTH * 3.0 ** np.arange(1, 5))
    return np.append(np.zeros(count // 3), growths[growths < growing] / max(growing, 1))
