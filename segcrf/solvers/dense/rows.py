"""Adding a multiple of one short row of floats to another, which is most of mean field's work.

The compiler's own loop spends longer checking for overlap and leftovers than adding.
"""

import numpy as np

from segcrf.base.jit import step
from segcrf.solvers.lanes import LANES, load, store, times


def zero_rows(count: int, least_width: int) -> np.ndarray:
    """Return float32 zeros, in rows that are padded to whole vectors."""
    return np.zeros((count, -(-least_width // LANES) * LANES), np.float32)


@step
def add_scaled(target: np.ndarray, source: np.ndarray, factor: np.float32) -> None:
    """``target += factor * source``, for two rows of `zero_rows`."""
    for lane in range(0, len(target), LANES):
        store(target, lane, load(target, lane) + times(load(source, lane), factor))
