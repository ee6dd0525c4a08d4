"""The terms for nuclei, particles and products: each is outlined at about half its own height."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from segcrf.base.scene import Scene
from segcrf.costs.edges import color_steps, connectivity_of
from segcrf.costs.foreground.filters import box_sides
from segcrf.costs.foreground.relief import Levels, Relief
from segcrf.costs.weights import Blobs, Floor
from segcrf.energy.contrast import weights_of_steps
from segcrf.imaging.blur import blur_reach, blurred

_MOST_REACH, _MOST_RADIUS = 16, 32  # pixels, to keep the halo small
_UNIT = 1024  # of height, in 16-bit integers


@dataclass(frozen=True, eq=False)
class BlobTerms:
    """Both the unary term, whose label 1 is the things, and the edge term.

    Attributes
    ----------
    blur : float
        The width of an edge, in pixels.
    ceiling : float
        Heights are cut off here, so that a product's bold parts don't outshine its pale ones.
    width : float
        That of a typical thing. Faint specks that are far narrower are ground; with 0, none is.
    """

    relief: Relief
    levels: Levels
    blur: float
    ceiling: float
    width: float

    @property
    def halo(self) -> int:
        return blur_reach(self.levels.sigma) + round(max(self._reach, self._radius))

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

    @property
    def _radius(self) -> float:
        return min(Blobs.surround * self.width, _MOST_RADIUS)

    def _ratios(self, scene: Scene) -> np.ndarray:
        """Return each pixel's smoothed height over its threshold."""
        levels, heights = self.levels, self.relief.heights(scene)
        heights = np.minimum(heights, np.float32(self.ceiling + 3 * levels.noise))
        heights = blurred(heights, levels.sigma, scene.spacing)
        peaks = ndimage.maximum_filter(heights, box_sides(self._reach, scene.spacing))
        capped = heights.clip(-1, 3)  # so that glare doesn't outweigh all around it
        around = _box_means(capped, box_sides(self._radius, scene.spacing))
        # The geometric mean of the nearest peak and the typical one, which is 1.
        thresholds = np.float32(Blobs.level) * np.sqrt(np.maximum(peaks, 0))
        thresholds += np.float32(min(Blobs.deviations * levels.clutter, Blobs.faintest))
        thresholds += np.float32(Blobs.haze) * (around - capped)
        least = np.clip(Blobs.deviations * levels.spread, Blobs.faintest, 0.5)
        speck = max(Blobs.speck, Blobs.speck_deviations * levels.spread)
        floors = np.maximum(speck * (1 - around / Blobs.support), least, dtype=np.float32)
        return heights / np.maximum(thresholds, floors)


def _box_means(heights: np.ndarray, sides: list[int]) -> np.ndarray:
    """Sum in whole numbers, whose running sums are the same in every window."""
    units = (heights * _UNIT).astype(np.int16)
    return ndimage.uniform_filter(units, sides, mode="mirror") / np.float32(_UNIT)
