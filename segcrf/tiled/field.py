"""The energy of a whole image, of which only a box at a time is ever built."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segcrf.base.windows import Shape, Window, grown, within
from segcrf.energy.grid import GridCRF
from segcrf.energy.pairwise import Pairwise

# Measured at the peak of a tile's solve, with its margin.
_BYTES_PER_PIXEL, _BYTES_PER_COST = 130, 20


class Costs(NamedTuple):
    """The terms of an energy on one box, and each pixel's label before smoothing."""

    unary: np.ndarray
    weights: np.ndarray
    pairwise: Pairwise
    connectivity: int
    before: np.ndarray
    mask: np.ndarray | None

    @classmethod
    def of(cls, crf: GridCRF, before: np.ndarray, mask: np.ndarray | None) -> "Costs":
        return cls(crf.unary, crf.weights, crf.pairwise, crf.connectivity, before, mask)

    def cropped(self, box: Window) -> "Costs":
        return self._replace(
            unary=self.unary[box],
            weights=self.weights[:, *box],
            before=self.before[box],
            mask=None if self.mask is None else self.mask[box],
        )

    def pinned(self, where: np.ndarray, labels: np.ndarray | int) -> "Costs":
        """Return costs in which the pixels `where` can take only their `labels`, at no cost."""
        unary = self.unary.copy()
        for label, costs in enumerate(np.moveaxis(unary, -1, 0)):
            np.copyto(costs, np.inf, where=where)
            np.copyto(costs, 0, where=where & (labels == label))
        return self._replace(unary=unary)

    def crf(self) -> GridCRF:
        return GridCRF(self.unary, self.weights, self.pairwise, self.connectivity)


@dataclass(frozen=True, eq=False)
class Field:
    """A plan's energy on a grid.

    Attributes
    ----------
    build : callable
        Returns the costs of a box as if it were the whole image. They are right but for the
        `halo` pixels nearest to the sides at which the box cuts the image.
    heaviest : float
        No edge weighs more.
    """

    shape: Shape
    build: Callable[[Window], Costs]
    halo: int
    heaviest: float
    n_labels: int

    @property
    def bytes_per_pixel(self) -> int:
        return _BYTES_PER_PIXEL + _BYTES_PER_COST * self.n_labels

    @property
    def label_dtype(self) -> np.dtype:
        return np.min_scalar_type(self.n_labels)

    def costs(self, box: Window) -> Costs:
        """Return the whole image's costs of the pixels in `box` and the edges between them."""
        context = grown(box, self.halo, self.shape)
        return self.build(context).cropped(within(box, context))
