"""The terms for a product on a plain backdrop: its silhouette, outlined at half its contrast."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from segcrf.base.scene import Scene
from segcrf.costs.edges import color_steps, connectivity_of
from segcrf.costs.foreground.filters import box_sides
from segcrf.costs.foreground.ground import ground_from, height, trend_of
from segcrf.costs.foreground.relief import Relief, black_of
from segcrf.costs.foreground.views import Views
from segcrf.costs.weights import Floor, Product
from segcrf.energy.contrast import weights_of_steps
from segcrf.imaging.blur import blur_reach, blurred
from segcrf.imaging.resample import interpolated

_CELLS, _RIM = 30_000, 3
_FAINTEST = 0.025  # of the greatest distance from the backdrop's color
_SHARP = 0.013  # of the backdrop's brightness: a cell this far from its blur lies on an edge
_TINT = 0.2  # of its depth: the most that a shadow's color strays from a darker backdrop's
_ONE_SIDED = 0.01  # with less of its contrast on the other side, a product is light or dark
_SIGMA, _REACH = 0.7, 3  # pixels: the blur against noise, and from an edge to the full contrast


class Backdrop(NamedTuple):
    """The `ground` round a product, shadows included, and the product's `silhouette` on its cells.

    Attributes
    ----------
    sign : int
        0 if the product is both lighter and darker.
    width : float
        The product's thickness, in pixels.
    faintest : float
        The least distance from the ground's color that is not the backdrop's own.
    """

    ground: np.ndarray
    silhouette: np.ndarray
    sign: int
    width: float
    faintest: float


def backdrop_of(views: Views) -> Backdrop:
    """Take the image's rim for backdrop, and all that it reaches without crossing an edge."""
    small = views.overview.shrunk(_CELLS)
    rim = small.valid & ~ndimage.binary_erosion(small.valid, iterations=_RIM)
    colors = np.median(small.planes[:, rim], axis=1).reshape(-1, *(1,) * rim.ndim)
    for _ in range(3):  # the product may touch the rim
        distances = height(small.planes - colors, 0)
        colors = trend_of(small.planes, rim & (distances <= np.quantile(distances[rim], 0.7)))
    differences = small.planes - colors
    distances = height(differences, 0)
    boldest = max(float(np.quantile(distances[small.valid], 0.995)), 1e-6)
    faintest = max(_FAINTEST * boldest, 3 * float(np.quantile(distances[rim], 0.7)))
    lit = colors - black_of(views.space)[:, np.newaxis, np.newaxis]
    plain = small.valid & (distances <= faintest)
    bare = plain | small.valid & _shadows(differences, lit, plain & rim, faintest)
    silhouette = _solid(small.valid & ~bare, distances > faintest / 2)
    light, dark = (np.square(np.maximum(s * differences[:, silhouette], 0)).sum() for s in (1, -1))
    sign = 1 if dark < _ONE_SIDED * light else -1 if light < _ONE_SIDED * dark else 0
    depth = ndimage.distance_transform_edt(np.pad(silhouette, 1), small.spacing).max()
    ground = ground_from(small, bare & ~ndimage.binary_dilation(silhouette), small.spacing.min())
    return Backdrop(ground, silhouette, sign, 2 * float(depth), faintest)


def _shadows(
    differences: np.ndarray, lit: np.ndarray, seeds: np.ndarray, faintest: float
) -> np.ndarray:
    """Return what has the hue of the `lit` backdrop, and fades into the `seeds` without an edge."""
    along = (differences * lit).sum(axis=0) / (np.square(lit).sum(axis=0) + 1e-12)
    depth, stray = height(along * lit, 0), height(differences - along * lit, 0)
    bends = np.abs(along - blurred(along, 1))
    is_soft = bends < max(_SHARP, 6 * np.median(bends[seeds]) if seeds.any() else 0)
    is_soft &= (stray < faintest + _TINT * depth) & ((along < 0) | (depth < 2 * faintest))
    # It must not seep through a gap in a pale product's outline.
    open_ground = ndimage.binary_erosion(is_soft, iterations=2, border_value=1)
    reached = ndimage.binary_propagation(seeds & open_ground, mask=open_ground)
    return ndimage.binary_dilation(reached, iterations=3, mask=is_soft)


def _solid(cells: np.ndarray, differs: np.ndarray) -> np.ndarray:
    """Drop specks, and fill all holes but the large ones through which the backdrop shows."""
    cells = cells | ndimage.binary_closing(cells, np.ones((3,) * cells.ndim))
    holes = ndimage.label(ndimage.binary_fill_holes(cells) & ~cells)[0]
    sizes = np.bincount(holes.ravel())
    is_filled = (np.bincount(holes.ravel(), differs.ravel()) > sizes / 3) | (
        200 * sizes < cells.sum()
    )
    parts = ndimage.label(cells | (holes > 0) & is_filled[holes], np.ones((3,) * cells.ndim))[0]
    sizes = np.bincount(parts.ravel())
    return (parts > 0) & (100 * sizes > sizes[1:].max(initial=0))[parts]


@dataclass(frozen=True, eq=False)
class ProductTerms:
    """Both the unary term, whose label 1 is the product, and the edge term.

    The `relief` is 1 at the faintest contrast that counts. `prior` ``(*cells, 1)`` is stretched
    over it, and is the cost of the label 0.
    """

    relief: Relief
    prior: np.ndarray

    halo = blur_reach(_SIGMA) + _REACH

    @classmethod
    def within(cls, relief: Relief, silhouette: np.ndarray) -> "ProductTerms":
        """Leave to the pixels only a band along the outline of the `silhouette`."""
        inner = ndimage.binary_erosion(silhouette, iterations=2, border_value=1)
        prior = 2 * Product.steepness * inner - Product.outside * ~ndimage.binary_dilation(
            silhouette
        )
        return cls(relief, prior[..., np.newaxis].astype(np.float32))

    def costs(self, scene: Scene) -> np.ndarray:
        costs = interpolated(self.prior, self.relief.covered, scene.window) * np.array([1, 0], "f4")
        costs[..., 0] += np.float32(Product.steepness) * (self._ratios(scene) - 1).clip(-1, 1)
        return costs

    def weights(self, scene: Scene) -> np.ndarray:
        squares = color_steps(self._ratios(scene)[np.newaxis], scene.mask)
        connectivity = connectivity_of(len(scene.shape))
        return weights_of_steps(squares, 0.2, connectivity, scene.spacing, Floor.product)

    def _ratios(self, scene: Scene) -> np.ndarray:
        """Return each pixel's smoothed height over its threshold."""
        heights = blurred(self.relief.heights(scene), _SIGMA, scene.spacing)
        peaks = ndimage.maximum_filter(heights, box_sides(_REACH, scene.spacing))
        return heights / np.maximum(np.float32(Product.level) * peaks, 1)
