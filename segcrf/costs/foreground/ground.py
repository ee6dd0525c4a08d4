"""The color of the ground at each place, as a coarse map ``(planes, *cells)``."""

import math
from dataclasses import replace
from typing import NamedTuple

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
# In units of the things' contrast: the most that a cell of ground rises above the opening; a step
# of the opening that is too sharp for light; and the height of solid ink among strokes.
_BARE, _SHARP, _SOLID = 0.3, 0.35, 0.75
_ENOUGH = 0.1  # the share of bare cells near a place from which they alone give its color

_BACKDROP_CELLS, _RIM = 10_000, 2
# In units of the greatest distance from the backdrop's color: the most that its rim varies, the
# least that belongs to the product, and the least for the product's body, unlike a stain.
_PLAIN, _APART, _BOLD = 0.04, 0.08, 0.25
_BODY = 9  # cells, of about 100 along a side: a product is mostly at least this thick
_CUT_OFF = 0.05  # of the rim
_ONE_SIDED = 0.01  # with less of its contrast on the other side, a product is light or dark


class Backdrop(NamedTuple):
    """The ground round a product; its `sign` (0 if both lighter and darker) and thickness.

    It `is_cut_off` if it runs off the image, as a portrait does.
    """

    ground: np.ndarray
    sign: int
    width: float
    is_cut_off: bool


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


def ground_under(view: View, sign: int, width: float, contrast: float, is_ink: bool) -> np.ndarray:
    """Return the mean of the bare ground near each place. An opening tells which cells are bare.

    Under ink the opening is as narrow as it can be, so that stains and shadows count as ground.
    Else it widens until no sharp step is left in it, since clumps may be of any size.
    """
    cells = math.prod(view.extent / np.maximum(width / 2, view.spacing))
    small = view.shrunk(int(np.clip(cells, _FEWEST_CELLS, _MOST_CELLS)))
    heights = sign * small.lightness if sign else height(small.planes - small.usual, 0)
    radius = max(_RADIUS * width, 2 * small.spacing.min())
    if not is_ink:
        small = replace(small, valid=small.valid & ~_opposites(heights, small, radius, contrast))
    # Noise alone leaves steps in the opening, and lifts the cells some deviations above it.
    noise = noise_of(view.lightness, view.valid) * math.sqrt(small.valid.size / view.valid.size)
    opened, sharp = _opened(heights, small, radius), _SHARP * contrast + 2 * noise
    while not is_ink and radius < max(small.extent[-2:]) and _step(opened, small) > sharp:
        radius *= 2
        opened = _opened(heights, small, radius)
    rise = np.clip(5 * noise, _BARE * contrast, 2 * contrast)
    bare, sigma = small.valid & (heights - opened <= rise), min(radius / 2, 2 * width)
    if not (is_ink and sign):
        return _refitted(small, bare, sigma, sign)
    solid, margins = _solid_ink(heights, opened, contrast)
    ground = _refitted(small, bare & ~solid, sigma, sign)
    # Blurred away, the sharp rim of a stain or of a scan's black margin would leave a stroke.
    excess = ndimage.maximum_filter(np.where(solid, -np.inf, opened), 3) - sign * ground.mean(
        axis=0
    )
    ground += sign * (np.where(excess > _BARE * contrast, excess, 0) + contrast * margins)
    return ground


def backdrop_of(view: View, insist: bool = False) -> Backdrop | None:
    """Return the backdrop if a plain rim surrounds a large, solid thing, or if told to `insist`."""
    small = view.shrunk(_BACKDROP_CELLS)
    rim = small.valid & ~ndimage.binary_erosion(small.valid, iterations=_RIM)
    bare = rim
    colors = np.median(small.planes[:, rim], axis=1).reshape(-1, *(1,) * rim.ndim)
    for _ in range(3):  # the product may touch the rim
        distances = height(small.planes - colors, 0)
        bare = rim & (distances <= np.quantile(distances[rim], 0.7))
        colors = _trend(small.planes, bare)
    differences = small.planes - colors
    distances = height(differences, 0)
    farthest, uneven = np.quantile(distances[small.valid], 0.99), np.quantile(distances[rim], 0.8)
    product = small.valid & (distances > max(_APART * farthest, 4 * uneven))
    if not product.any() or not (
        insist or (uneven < _PLAIN * farthest and _is_product(product, distances / farthest))
    ):
        return None
    light, dark = (np.square(np.maximum(s * differences[:, product], 0)).sum() for s in (1, -1))
    sign = 1 if dark < _ONE_SIDED * light else -1 if light < _ONE_SIDED * dark else 0
    depth = ndimage.distance_transform_edt(np.pad(product, 1), small.spacing).max()
    bare |= small.valid & ~ndimage.binary_dilation(product)
    ground = _filled(small, bare, 2 * small.spacing.min())
    return Backdrop(ground, sign, 2 * float(depth), bool(product[rim].mean() > _CUT_OFF))


def _is_product(cells: np.ndarray, distances: np.ndarray) -> bool:
    """Say whether the cells are a few thick things, unlike text, a crowd or a page on a table."""
    body = ndimage.grey_opening(distances * cells, _BODY, mode="constant")
    if 2 * body.sum() <= distances[cells].sum() or not 0.04 < cells.mean() < 0.8:
        return False
    largest = np.bincount(ndimage.label(cells)[0][cells]).max()
    return bool(4 * largest > cells.sum() and np.median(distances[body > 0]) > _BOLD)


def _opposites(heights: np.ndarray, view: View, radius: float, contrast: float) -> np.ndarray:
    """Return the things of the other polarity, which would drag an opening down to their level.

    They are told from the gaps in a crowd by a ground that is level, and has things above it too.
    """
    level = view.valid
    for _ in range(3):
        rest = (heights - _trend(heights[np.newaxis], level, curved=True)[0]) / contrast
        level = view.valid & (np.abs(rest) <= np.median(np.abs(rest[view.valid])))
    above, below = (view.valid & (sign * rest > 0.5) for sign in (1, -1))
    if np.abs(rest[level]).max() > _BARE / 2 or 10 * above.sum() < below.sum():
        return np.zeros_like(below)
    closed = ndimage.grey_closing(np.minimum(rest, 0), box_sides(radius, view.spacing))
    return ndimage.binary_dilation(below & (closed > -_BARE)) & ~level


def _opened(heights: np.ndarray, view: View, radius: float) -> np.ndarray:
    """Return the opening by a box."""
    sides = np.minimum(box_sides(radius, view.spacing), 2 * np.array(heights.shape) + 1)
    heights = _spread(heights, view.valid)
    # A trend is taken out first, or the opening would cut off the lighter border of the image.
    trend = _trend(ndimage.grey_opening(heights, sides)[np.newaxis], view.valid, curved=True)[0]
    return trend + ndimage.grey_opening(heights - trend, sides)


def _spread(heights: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Give each masked cell the height of the nearest one that counts."""
    if valid.all():
        return heights
    return heights[
        *ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    ]


def _step(opened: np.ndarray, view: View) -> float:
    """Return about the highest step within three cells, beyond the slope of the light."""
    level = opened - _trend(opened[np.newaxis], view.valid, curved=True)[0]
    steps = ndimage.morphological_gradient(level, box_sides(view.spacing.min(), view.spacing))
    return float(np.quantile(steps[view.valid], 0.995))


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
    """Like `_filled`, but without the faint things among the `bare` cells."""
    ground = _filled(view, bare, sigma)
    if sign == 0 or not bare.any():
        return ground
    rest = height(view.planes - ground, sign)
    deviation = math.sqrt(2 * np.square(np.minimum(rest[bare], 0)).mean())
    return _filled(view, bare & (rest <= 2 * deviation + 1e-6), sigma)


def _trend(planes: np.ndarray, known: np.ndarray, curved: bool = False) -> np.ndarray:
    """Fit a slope, or a paraboloid, to the `known` cells of each plane."""
    axes = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype=np.float32) for n in known.shape), indexing="ij"
    )
    basis = np.array([np.ones_like(axes[0]), *axes, *(axis**2 for axis in axes if curved)])
    cells = np.flatnonzero(known)
    cells = cells[:: len(cells) // _TREND_CELLS | 1]
    terms, values = (stack.reshape(len(stack), -1)[:, cells].T for stack in (basis, planes))
    return np.tensordot(np.linalg.lstsq(terms, values, rcond=1e-3)[0].T, basis, 1)


def _filled(view: View, bare: np.ndarray, sigma: float) -> np.ndarray:
    """Return the mean color of the `bare` cells near each cell."""
    bare = bare if bare.any() else view.valid
    trend = _trend(view.planes, bare)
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
