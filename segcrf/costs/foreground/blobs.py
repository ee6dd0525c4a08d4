"""The terms for nuclei, particles and products: each is outlined at about half its own height."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from segcrf.base.scene import Scene
from segcrf.costs.edges import color_steps, connectivity_of
from segcrf.costs.foreground.filters import box_sides, gaussian_halo, smoothed
from segcrf.costs.foreground.relief import Levels, Relief
from segcrf.costs.weights import Blobs, Floor
from segcrf.energy.contrast import weights_of_steps

_MOST_REACH = 16  # pixels


@dataclass(frozen=True, eq=False)
class BlobTerms:
    """Both the unary term, whose label 1 is the things, and the edge term.

    Attributes
    ----------
    blur : float
        The width of an edge, in pixels.
    ceiling : float
        Heights are cut off here, so that a product's bold parts don't outshine its pale ones.
    """

    relief: Relief
    levels: Levels
    blur: float
    ceiling: float

    @property
    def halo(self) -> int:
        return gaussian_halo(self.levels.sigma) + round(self._reach)

    def costs(self, scene: Scene) -> np.ndarray:
        costs = np.zeros((*scene.shape, 2), np.float32)
        gains = np.float32(Blobs.steepness) * (self._ratios(scene) - 1)
        costs[..., 0] = gains.clip(-Blobs.steepness, Blobs.steepness)
        return costs

    def weights(self, scene: Scene) -> np.ndarray:
        squares = color_steps(self._ratios(scene)[np.newaxis], scene.mask)
        # An outline climbs about two thresholds within its blur.
        mean_step, ndim = 2 / self.blur**2, len(scene.shape)
        # The rougher the ground, the less a steep step proves.
        floor = min(Floor.blobs + Blobs.deviations * self.levels.spread, 1)
        return weights_of_steps(squares, mean_step, connectivity_of(ndim), scene.spacing, floor)

    @property
    def _reach(self) -> float:
        return min(Blobs.reach * self.blur, _MOST_REACH)

    def _ratios(self, scene: Scene) -> np.ndarray:
        """Return each pixel's smoothed height over its threshold."""
        levels, heights = self.levels, self.relief.heights(scene)
        heights = np.minimum(heights, np.float32(self.ceiling + 3 * levels.noise))
        heights = smoothed(heights, levels.sigma, scene.spacing)
        peaks = ndimage.maximum_filter(heights, box_sides(self._reach, scene.spacing))
        # The geometric mean of the nearest peak and the typical one, which is 1.
        thresholds = np.float32(Blobs.level) * np.sqrt(np.maximum(peaks, 0))
        thresholds += np.float32(min(Blobs.deviations * levels.clutter, Blobs.faintest))
        least = np.clip(Blobs.deviations * levels.spread, Blobs.faintest, 0.5)
        return heights / np.maximum(thresholds, np.float32(least))
