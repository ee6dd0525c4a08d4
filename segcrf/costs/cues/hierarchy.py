"""Averages over the regions that a pixel lies in, at every scale from a patch to an object.

No one partition has the object as a region, but most follow its outline. Their average carries
evidence across texture, and stops it at an outline that is too faint for any one edge to show.
"""

from collections.abc import Callable

import numpy as np

from segcrf.costs.merging import Partition

_MOST_REGIONS, _FEWEST_REGIONS = 300, 10  # finer and coarser partitions add nothing on photos


class Hierarchy:
    def __init__(self, finest: Partition, valid: np.ndarray) -> None:
        levels = list(finest.coarser(_FEWEST_REGIONS))
        levels = [level for level in levels if len(level.counts) <= _MOST_REGIONS] or levels[-1:]
        self._valid, self._leaves = valid, levels[0].regions
        # The regions of all levels are numbered in a row, so that one count serves them all.
        firsts = np.cumsum([0, *(len(level.counts) for level in levels)])
        self._ancestors = np.empty((len(levels), firsts[1]), np.intp)
        for ancestors, level, first in zip(self._ancestors, levels, firsts, strict=False):
            ancestors[self._leaves] = first + level.regions
        self._sizes = self._sums(valid)

    def pooled(
        self, plane: np.ndarray, curve: Callable[[np.ndarray], np.ndarray] = np.positive
    ) -> np.ndarray:
        """Return the mean, over each pixel's regions, of a `curve` of the plane's mean in each."""
        pooled = np.zeros(plane.shape, np.float32)
        means = curve(self._sums(plane) / self._sizes)
        pooled[self._valid] = means[self._ancestors].mean(axis=0)[self._leaves]
        return pooled

    def log_share(self, pixels: np.ndarray, softening: float) -> np.ndarray:
        """Pool the log of the share of each region that is among `pixels`."""
        return self.pooled(pixels, lambda share: np.log(share + softening))

    def _sums(self, plane: np.ndarray) -> np.ndarray:
        leaves = np.bincount(self._leaves, plane[self._valid])
        return np.bincount(self._ancestors.ravel(), np.tile(leaves, len(self._ancestors)))
