"""An energy of ordered levels that needs no table of costs for each pixel."""

from dataclasses import dataclass

import numpy as np

from segcrf.base.errors import keyword
from segcrf.base.memory import require_memory
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.energy.pairwise import Linear

SUBLEVELS = 16  # centres are whole numbers of this fraction of a level
HEAVIEST = 2**24  # so that the capacities around a pixel add up within 32 bits


@dataclass(frozen=True, eq=False)
class LevelEnergy:
    """Parabolas at the pixels, and linear costs between them: weighted total variation.

    With S for `SUBLEVELS`, the levels x, from 0 to ``n_levels - 1``, have the energy

        unit · (Σ stiffness_p · (S·x_p - centres_p)² / 2S + Σ weights_pq · |x_p - x_q|).

    Raising a pixel by one level changes the bracket by a whole number, so cuts on integer
    capacities minimise this very energy, not a rounded one.

    Attributes
    ----------
    centres : ndarray of int64, shape grid
        Within the range of the levels.
    stiffness : ndarray of int32, shape grid
        0 where nothing is known of a pixel.
    weights : ndarray of int32, shape (len(offsets), *grid)
        From 0 to `HEAVIEST`, and 0 on the edges that leave the grid.
    """

    centres: np.ndarray
    stiffness: np.ndarray
    weights: np.ndarray
    connectivity: int
    n_levels: int
    unit: float

    def unary(self, levels: np.ndarray | int) -> np.ndarray:
        """Return each pixel's cost at its level."""
        distance = SUBLEVELS * np.asarray(levels, np.float64) - self.centres
        return self.stiffness * distance**2 * (self.unit / (2 * SUBLEVELS))

    def energy(self, levels: np.ndarray) -> float:
        """Return the energy of an array of signed integers."""
        variation = 0.0
        for plane, offset in zip(
            self.weights, offsets(levels.ndim, self.connectivity), strict=True
        ):
            here, there = edge_ends(offset)
            jumps = np.abs(levels[here] - levels[there])
            variation += float(np.multiply(plane[here], jumps, dtype=np.float64).sum())
        return float(self.unary(levels).sum()) + self.unit * variation

    def nearest_levels(self) -> np.ndarray:
        """Return each pixel's best level with no smoothing."""
        nearest = (self.centres + SUBLEVELS // 2) // SUBLEVELS
        return np.clip(nearest, 0, self.n_levels - 1).astype(np.int32)

    def tabulated(self) -> GridCRF:
        """Return the same energy with every cost written out, for the solvers of any grid."""
        require_memory(
            8 * self.centres.size * self.n_levels,  # the table, and the grid's own copy
            f"a table of {self.n_levels} levels for {self.centres.size:,} pixels",
            f"use {keyword('solver', 'graphcut')}, which needs none",
        )
        unary = np.empty((*self.centres.shape, self.n_levels), np.float32)
        for level in range(self.n_levels):
            unary[..., level] = self.unary(level)
        weights = (self.weights * self.unit).astype(np.float32)
        return GridCRF(unary, weights, Linear(), self.connectivity)
