"""Sequential tree-reweighted message passing (Kolmogorov 2006).

It takes any pairwise costs, and gives a lower bound that rises toward that of the linear
relaxation. Where the bound meets the best labelling seen, that labelling is optimal. Time and
memory for a sweep are those of BP.
"""

from segcrf.energy.graph_crf import PairwiseCRF
from segcrf.solvers.messages.passing import MessagePassing
from segcrf.solvers.run import Run

_MOST_SWEEPS = 500
# It has converged when this many sweeps close less than this part of the gap.
_RECENT_SWEEPS, _SMALL_PROGRESS = 20, 0.02


def solve_trws(crf: PairwiseCRF, run: Run, decode: bool = True) -> None:
    """Without `decode`, only bound the labelling that `run` already has."""
    passing = MessagePassing(crf)
    gaps = []
    for sweep in run.iterations(_MOST_SWEEPS):
        run.raise_bound(passing.sweep(decode=decode))
        if decode:
            run.offer(passing.labels, crf._flat_energy(passing.labels))
        gaps.append(run.gap)
        if sweep > _RECENT_SWEEPS:
            run.converged = run.gap >= (1 - _SMALL_PROGRESS) * gaps[-1 - _RECENT_SWEEPS]
