"""The terms for writing, after Howe (2011): costs from the Laplacian, free cuts along Canny edges.

The Laplacian of a region sums to the flux of the gradient through its outline. So a stroke gains
by the sharpness of its edges, and a stain or what bleeds through the paper gains little.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy import ndimage

from segcrf.base.scene import Scene
from segcrf.costs.edges import offsets_of
from segcrf.costs.foreground.outlines import Outlines
from segcrf.costs.foreground.relief import Levels, Relief
from segcrf.costs.weights import Ink
from segcrf.energy.neighbours import edge_ends
from segcrf.imaging.blur import blur_reach, blurred

_SIGMA = 0.6  # pixels, as in Howe's; it grows with noise and with the width of the strokes
_SIGMA_PER_WIDTH = 0.06
_FOLLOWED = 12  # pixels: a weak edge counts this far from a strong one, so that tiles agree
_UNIT = 2_000  # of a slope, in the 16-bit integers that OpenCV's Canny takes
_CEILING = 8.0  # heights, to keep slopes within those integers
_LOWEST = -0.3  # or the paper beside a hole or a margin would pass for a stroke
_FINE = 5  # pixels: strokes that measure less are a pixel or two wide
_BESIDE = 0.35  # a pixel with less of its neighbour's height is paper
_CRISP = 0.08  # a drawing has fewer pixels halfway up its edges, for each pixel of ink
_DISTINCT = 7.0  # deviations of the paper: what rises higher is never noise
_GRAIN, _CLEAR = 3.8, 4.5  # the most clarity that noise has, and that clipped noise has
_EVEN = 0.15  # the most enclosure that noise has under uneven light
_MOST_COVER = 0.97  # with more, there is no paper
_CROWDED = 0.7  # with more, and no clear edges, the paper was fitted to the troughs of noise
_VISIBLE = 0.05  # of the paper's brightness: less is its grain, or a camera's rounding


@dataclass(frozen=True, eq=False)
class InkTerms:
    """Both the unary term, whose label 1 is the ink, and the edge term. For pictures only.

    Attributes
    ----------
    width, slope : float
        Those of a typical stroke and of its edge.
    faintest : float
        The share of that slope from which an edge is strong.
    is_crisp : bool
        Whether the strokes are so fine or so sharp that their steepest pixels lie beside them.
    """

    relief: Relief
    sigma: float
    width: float
    slope: float
    faintest: float
    is_crisp: bool

    @classmethod
    def fit(cls, relief: Relief, levels: Levels, width: float, scene: Scene) -> Self:
        """Measure the strokes in a close-up. The cleaner the paper, the fainter they may be."""
        sigma = max(_SIGMA, _SIGMA * levels.sigma, _SIGMA_PER_WIDTH * width)
        sharp = relief.heights(scene)
        heights = _smoothed(sharp, sigma)
        halfway = np.sum(np.abs(sharp - 0.5) < 0.1)
        is_crisp = width < _FINE or halfway < _CRISP * np.sum(sharp > 0.5)
        slopes = _ridge_slopes(heights, 0.01)[heights > 0.25].astype(np.float64)
        slope = np.sum(slopes**3) / np.sum(slopes**2) if slopes.any() else 1.0
        faintest = np.clip(Ink.deviations * levels.spread, *Ink.faintest)
        return cls(relief, sigma, width, float(slope), float(faintest), bool(is_crisp))

    @property
    def halo(self) -> int:
        return blur_reach(self.sigma) + 2 + _FOLLOWED

    def costs(self, scene: Scene) -> np.ndarray:
        sharp = self.relief.heights(scene)
        heights = _smoothed(sharp, self.sigma)
        flux = ndimage.laplace(heights) / np.float32(-self.slope)
        # Only what is plainly paper or plainly ink has a say. It fills strokes of any width.
        tone = np.minimum(heights - np.float32(self.faintest / 2), 0) + np.maximum(heights - 0.5, 0)
        costs = np.zeros((*scene.shape, 2), np.float32)
        costs[..., 0] = flux + np.float32(Ink.tone / self.width) * tone.clip(-1, 1)
        if self.is_crisp:
            costs[_beside_ink(sharp, heights), 0] = -2 * Ink.smoothness
        return costs

    def weights(self, scene: Scene) -> np.ndarray:
        sharp = self.relief.heights(scene)
        heights, strong = _smoothed(sharp, self.sigma), self.faintest * self.slope
        slopes = _ridge_slopes(heights, Ink.weak * strong)
        edges = ndimage.binary_dilation(slopes > strong, np.ones((3, 3)), _FOLLOWED, slopes > 0)
        beside = _beside_ink(sharp, heights) if self.is_crisp else np.zeros_like(edges)
        weights = np.zeros((len(offsets_of(2)), *scene.shape), np.float32)
        for plane, (p, q) in zip(weights, map(edge_ends, offsets_of(2)[:2]), strict=False):
            # An edge pixel counts as ink, so the free cut passes on its lower side.
            is_free = np.where(heights[p] > heights[q], edges[p], edges[q])
            is_free |= np.where(
                heights[p] > heights[q], beside[q] & ~beside[p], beside[p] & ~beside[q]
            )
            plane[p] = ~is_free if scene.mask is None else ~is_free & scene.mask[p] & scene.mask[q]
        return weights


def is_blank(relief: Relief, levels: Levels, outlines: Outlines) -> bool:
    """Say whether the strokes that were measured are only the peaks of noise or grain."""
    is_noise = outlines.clarity < _GRAIN and outlines.enclosure < _EVEN
    is_noise |= outlines.clarity < _CLEAR and levels.noise > 1
    if not 0 < levels.cover < (_CROWDED if is_noise else _MOST_COVER):
        return True
    return levels.spread * _DISTINCT > 1 and (is_noise or relief.weber_contrast < _VISIBLE)


def _beside_ink(sharp: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return the paper next to ink, given the heights before and after smoothing."""
    peaks, smooth_peaks = (cv2.dilate(h, np.ones((3, 3), np.uint8)) for h in (sharp, heights))
    return (smooth_peaks > 0.6) & (sharp < _BESIDE * peaks)


def _smoothed(heights: np.ndarray, sigma: float) -> np.ndarray:
    return blurred(heights.clip(_LOWEST, _CEILING), sigma)


def _ridge_slopes(heights: np.ndarray, least: float) -> np.ndarray:
    """Return the slope where it is greatest across an edge and above `least`, and 0 elsewhere."""
    dx, dy = (cv2.Sobel(heights, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    whole = [(part * np.float32(_UNIT)).astype(np.int16) for part in (dx, dy)]
    is_ridge = cv2.Canny(whole[0], whole[1], least * _UNIT, least * _UNIT, L2gradient=True) > 0
    return np.sqrt(dx * dx + dy * dy) * is_ridge
