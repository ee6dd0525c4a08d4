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
# From blank messages, the first rows' labels echo round the loops and run across the image. So the
# first sweeps send only a share of each belief, which grows from TRW-S's to the whole.
_WARM_UP = 8
_PATIENCE = 3  # sweeps that find nothing better


def solve_bp(crf: GridCRF, run: Run) -> None:
    passing = MessagePassing(crf)
    last_gain = 0
    for sweep in run.iterations(_MOST_SWEEPS):
        passing.sweep(boldness=min(1.0, (sweep - 1) / _WARM_UP) ** 2)
        if run.offer(passing.labels, crf._flat_energy(passing.labels)):
            last_gain = sweep
        run.converged = sweep > _WARM_UP and sweep - last_gain >= _PATIENCE
