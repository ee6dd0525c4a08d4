"""Loopy max-product belief propagation, as min-sum (Pearl 1988).

Exact on chains. On a grid it has no guarantee and may wander, so it returns the best labelling it
saw. Messages go in sequence, which carries news across the image in one sweep. A sweep takes O(K)
an edge for Potts and linear costs. Memory is 4K bytes for each pixel and each edge, with K rounded
up to a multiple of 8.
"""

from segcrf.energy.grid import GridCRF
from segcrf.solvers.messages.passing import MessagePassing
from segcrf.solvers.run import Run

_MOST_SWEEPS = 50
_PATIENCE = 3  # sweeps that find nothing better


def solve_bp(crf: GridCRF, run: Run) -> None:
    passing = MessagePassing(crf, reweighted=False)
    last_gain = 0
    for sweep in run.iterations(_MOST_SWEEPS):
        passing.sweep()
        if run.offer(passing.labels, crf._flat_energy(passing.labels)):
            last_gain = sweep
        run.converged = sweep - last_gain >= _PATIENCE
