"""The color of the ground at each place, as a coarse map ``(planes, *cells)``."""

import math

import numpy as np
from scipy import ndimage

from segcrf.base.windows import whole
from segcrf.costs.foreground.filters import box_sides, length
from segcrf.costs.foreground.views import View
from segcrf.imaging.blur import blurred
from segcrf.imaging.noise import noise_of
from segcrf.imaging.resample import interpolated, shrunk

_FEWEST_CELLS, _MOST_CELLS, _TREND_CELLS = 4_000, 40_000, 1_500
_RADIUS = 1.5  # of the opening, in widths of a thing
# In units of the things' contrast: the most that a cell of ground rises above the opening, and
# the height of solid ink among strokes.
_BARE, _SOLID = 0.3, 0.75
_ENOUGH = 0.1  # the share of bare cells near a place from which they alone give its color


def height(differences: np.ndarray, sign: int) -> np.ndarray:
    """Return how far colors lie from the ground's: towards light (1), dark (-1) or any way (0)."""
    if len(differences) == 1:
        return differences[0] * np.float32(sign) if sign else np.abs(differences[0])
    scale = np.float32(len(differences) ** -0.5)
    if sign == 0:
        return length(differences) * scale
    return (length(np.maximum(differences, 0)) - length(np.minimum(differences, 0))) * (
        scale * sign
    )


def ground_under(view: View, sign: int, width: float, contrast: float) -> np.ndarray:
    """Return the mean of the bare paper near each place. An opening tells which cells are bare.

    The opening is as narrow as it can be, so that stains and shadows count as ground.
    """
    cells = math.prod(view.extent / np.maximum(width / 2, view.spacing))
    small = view.shrunk(int(np.clip(cells, _FEWEST_CELLS, _MOST_CELLS)))
    heights = sign * small.lightness if sign else height(small.planes - small.usual, 0)
    radius = max(_RADIUS * width, 2 * small.spacing.min())
    # Noise alone lifts the cells some deviations above the opening.
    noise = noise_of(view.lightness, view.valid) * math.sqrt(small.valid.size / view.valid.size)
    opened, rise = (
        _opened(heights, small, radius),
        np.clip(5 * noise, _BARE * contrast, 2 * contrast),
    )
    bare, sigma = small.valid & (heights - opened <= rise), min(radius / 2, 2 * width)
    if not sign:
        return ground_from(small, bare, sigma)
    solid, margins = _solid_ink(heights, opened, contrast)
    ground = _refitted(small, bare & ~solid, sigma, sign)
    # Blurred away, the sharp rim of a stain or of a scan's black margin would leave a stroke.
    excess = ndimage.maximum_filter(np.where(solid, -np.inf, opened), 3) - sign * ground.mean(
        axis=0
    )
    ground += sign * (np.where(excess > _BARE * contrast, excess, 0) + contrast * margins)
    return ground


def _opened(heights: np.ndarray, view: View, radius: float) -> np.ndarray:
    """Return the opening by a box."""
    sides = np.minimum(box_sides(radius, view.spacing), 2 * np.array(heights.shape) + 1)
    heights = _spread(heights, view.valid)
    # A trend is taken out first, or the opening would cut off the lighter border of the image.
    trend = trend_of(ndimage.grey_opening(heights, sides)[np.newaxis], view.valid, curved=True)[0]
    return trend + ndimage.grey_opening(heights - trend, sides)


def _spread(heights: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Give each masked cell the height of the nearest one that counts."""
    if valid.all():
        return heights
    return heights[
        *ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    ]


def _solid_ink(
    heights: np.ndarray, opened: np.ndarray, contrast: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the wide areas as black as any ink: those within the page, and its margins."""
    paper, blackest = np.median(opened), np.quantile(heights, 0.999)
    black = opened > paper + _SOLID * max(contrast, blackest - paper)
    border = ~ndimage.binary_erosion(np.ones_like(black))
    margins = ndimage.binary_propagation(black & border, mask=black)
    solid, margins = (
        ndimage.binary_dilation(part, iterations=2) for part in (black & ~margins, margins)
    )
    return solid, margins


def _refitted(view: View, bare: np.ndarray, sigma: float, sign: int) -> np.ndarray:
    """Like `ground_from`, but without the faint things among the `bare` cells."""
    ground = ground_from(view, bare, sigma)
    if not bare.any():
        return ground
    rest = height(view.planes - ground, sign)
    deviation = math.sqrt(2 * np.square(np.minimum(rest[bare], 0)).mean())
    return ground_from(view, bare & (rest <= 2 * deviation + 1e-6), sigma)


def trend_of(planes: np.ndarray, known: np.ndarray, curved: bool = False) -> np.ndarray:
    """Fit a slope, or a paraboloid, to the `known` cells of each plane."""
    axes = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype=np.float32) for n in known.shape), indexing="ij"
    )
    basis = np.array([np.ones_like(axes[0]), *axes, *(axis**2 for axis in axes if curved)])
    cells = np.flatnonzero(known)
    cells = cells[:: len(cells) // _TREND_CELLS | 1]
    terms, values = (stack.reshape(len(stack), -1)[:, cells].T for stack in (basis, planes))
    return np.tensordot(np.linalg.lstsq(terms, values, rcond=1e-3)[0].T, basis, 1)


def ground_from(view: View, bare: np.ndarray, sigma: float) -> np.ndarray:
    """Return the mean color of the `bare` cells near each cell."""
    bare = bare if bare.any() else view.valid
    trend = trend_of(view.planes, bare)
    sums = np.concatenate([view.planes - trend, np.ones_like(trend[:1])]) * bare
    return trend + _means(sums, sigma / view.spacing)


def _means(sums: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Divide blurred sums by their weights, the last plane. Gaps are filled from a coarser grid."""
    shape = sums.shape[1:]
    sums = np.array([blurred(plane, 1, 1 / sigmas) for plane in sums])
    lack = np.maximum(_ENOUGH - sums[-1], 0)
    if not lack.any() or max(shape) == 1:
        return sums[:-1] / sums[-1]
    halved = shrunk(np.moveaxis(sums, 0, -1), tuple((side + 1) // 2 for side in shape))
    coarse = _means(np.moveaxis(halved, -1, 0).astype(np.float32), np.ones(len(shape)))
    coarse = interpolated(np.moveaxis(coarse, 0, -1), whole(shape), whole(shape))
    return (sums[:-1] + lack * np.moveaxis(coarse, -1, 0)) / (sums[-1] + lack)
