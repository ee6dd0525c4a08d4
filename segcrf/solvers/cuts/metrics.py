"""Which pairwise costs a cut can represent (Kolmogorov and Zabih 2004)."""

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.base.jit import kernel
from segcrf.base.threads import parallel_map
from segcrf.solvers.units import ramp

# An inequality may fail by this share of its own terms, which is their rounding.
_ROUNDING = 1e-12
# Testing all triples of labels takes about 4 s at this many, and 8 times as long at twice that.
_MOST_LABELS = 4096
_ROWS_AT_ONCE = 32  # they stay in the cache while each other row is tried against them


def allows_swap(costs: np.ndarray) -> bool:
    """Return whether ``V(a,a) + V(b,b) ≤ 2·V(a,b)`` for all labels."""
    same = -_with_slack(-np.diag(costs))
    return bool((same[:, np.newaxis] + same <= 2 * _with_slack(costs)).all())


def allows_expansion(costs: np.ndarray) -> bool:
    """Return whether ``V(a,b) + V(c,c) ≤ V(a,c) + V(c,b)`` for all labels, as in a metric."""
    if not costs.any() or ramp(costs)[0] > 0:
        return True
    detours = _with_slack(costs)

    def holds(first: int) -> bool:
        return _no_shortcut(costs, detours, first, min(first + _ROWS_AT_ONCE, len(costs)))

    if not holds(0):  # this settles it for most costs that are no metric
        return False
    if len(costs) > _MOST_LABELS:
        raise InputError(
            f"a table of {len(costs):,} labels is past the limit of {_MOST_LABELS:,} for testing "
            f"that it is a metric: use Potts(), Linear() or {keyword('solver', 'trws')}"
        )
    return all(parallel_map(holds, range(_ROWS_AT_ONCE, len(costs), _ROWS_AT_ONCE)))


def _with_slack(costs: np.ndarray) -> np.ndarray:
    return costs + _ROUNDING * np.abs(costs)


@kernel
def _no_shortcut(costs: np.ndarray, detours: np.ndarray, start: int, stop: int) -> bool:
    """Test the labels a from `start` to `stop`. V is symmetric, so b ≥ a is enough."""
    for c in range(len(costs)):
        fails = 0
        for a in range(start, stop):
            direct, onward, outward = costs[a, a:], detours[c, a:], detours[a, c] - costs[c, c]
            for b in range(len(direct)):
                fails += direct[b] > outward + onward[b]
        if fails:
            return False
    return True
