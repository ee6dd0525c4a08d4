"""How hard to smooth a classifier's output, judged by how speckled it is."""

from collections.abc import Sequence

import numpy as np

from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.tasks.scores import Scores


def choose_smoothness(samples: Sequence[Scores]) -> float:
    """Return a smoothness in proportion to the share of neighbours whose best classes differ."""
    changes = edges = 0
    for scores in samples:
        valid = np.ones(scores.best.shape, bool) if scores.mask is None else scores.mask
        for here, there in map(edge_ends, offsets(valid.ndim)):
            both = valid[here] & valid[there]
            changes += np.count_nonzero(both & (scores.best[here] != scores.best[there]))
            edges += np.count_nonzero(both)
    return min(4.0, 30 * changes / max(edges, 1))
