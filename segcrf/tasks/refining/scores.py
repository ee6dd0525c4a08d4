"""A classifier's output as costs."""

from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.windows import Window


@dataclass(frozen=True, eq=False)
class Scores:
    """A classifier's output as `refine` sees it.

    Attributes
    ----------
    costs : ndarray of float32, shape (*grid, K)
        The log of the odds against each class: 0 for the best.
    best : ndarray of int32
        The index of each pixel's best class: the first of equals, and 0 where a score is NaN.
    class_ids : tuple of int
    mask : ndarray of bool or None
        False where a pixel must influence nothing; None if every pixel counts.
    spacing : tuple of float
    """

    costs: np.ndarray
    best: np.ndarray
    class_ids: tuple[int, ...]
    mask: np.ndarray | None
    spacing: tuple[float, ...]

    def crop(self, window: Window) -> "Scores":
        mask = None if self.mask is None else self.mask[window]
        return replace(self, costs=self.costs[window], best=self.best[window], mask=mask)


def margins(costs: np.ndarray) -> np.ndarray:
    """Return the cost of the second best class along the last axis, where the best costs 0."""
    if costs.shape[-1] <= 2:
        return costs[..., 0] + costs[..., -1]
    return np.partition(costs, 1, axis=-1)[..., 1]
