"""A soft edge for a hard outline: solved at a working size, and read at any window of the picture.

In a band along the outline, alpha follows the matting Laplacian, is drawn to what sampled pairs of
colours say, and falls back on the hard label where they say little.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from segcrf.base.threads import each_alone
from segcrf.base.windows import Shape, Tiles, Window, area, extent, grown, placed_in
from segcrf.costs.weights import Matting
from segcrf.imaging.resample import enlarged, interpolated, shrunk
from segcrf.tasks.matting.laplacian import MARGIN, relax, slopes
from segcrf.tasks.matting.sampling import best_pairs

# Gives the pixels (H, W, channels) of a window, and which of them are the object's.
Reader: TypeAlias = Callable[[Window], tuple[np.ndarray, np.ndarray]]

_WORKING_PIXELS = 1 << 20
_READ_SIDE = 1024
_TEXTURE_SIDE = 9
_SNAP = 0.05  # an alpha this near to 0 or 1 is noise
_FLATNESS = 1e-4  # in enlarging, changes of colour under 1% are the noise that shrinking hid


class Blend(NamedTuple):
    """Some pixels, with their alpha and the colours that the object has there."""

    where: np.ndarray
    alpha: np.ndarray
    colors: np.ndarray


@dataclass(frozen=True, eq=False)
class Matte:
    """Planes of cells that cover a window of the picture.

    Attributes
    ----------
    is_soft : ndarray of bool
        The cells whose pixels may differ from their hard labels.
    planes : ndarray
        In each cell: a and b of ``alpha = a + b·pixel``, then the object's and the ground's colour.
    """

    covered: Window
    is_soft: np.ndarray
    planes: np.ndarray

    def blend(self, window: Window, pixels: np.ndarray) -> Blend | None:
        """Return the soft pixels of a window within `covered`, if there are any."""
        where = enlarged(self.is_soft, self.covered, window)
        if not where.any():
            return None
        seen, planes = (
            _finite(pixels[where]),
            interpolated(self.planes, self.covered, window)[where],
        )
        slope, front, back = np.split(planes[:, 1:], 3, axis=1)
        alpha = _snapped(planes[:, :1] + (slope * seen).sum(axis=1, keepdims=True))
        # The least change to both colours that makes their blend the pixel.
        error = seen - (alpha * front + (1 - alpha) * back)
        colors = front + error * alpha / (alpha**2 + (1 - alpha) ** 2)
        return Blend(where, alpha, np.where(alpha > 0, colors, 0))


def fit_matte(read: Reader, shape: Shape, bounds: Window) -> Matte | None:
    """Return the matte of an object within `bounds`, or None if it has no edge to soften."""
    covered = grown(bounds, 2 * _reach(area(bounds)), shape)
    factor = math.ceil(math.sqrt(area(covered) / _WORKING_PIXELS))
    covered, cells = _reduced(read, covered, factor)
    cells = np.pad(cells, ((MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)), "edge")
    pixels, hard = np.ascontiguousarray(cells[..., :-1]), cells[..., -1] > 0.5
    low, high = pixels.min(), pixels.max()
    if hard.all() or not hard.any() or low == high:
        return None
    axes = _three_axes(pixels.shape[-1]) / (high - low)
    colors = (pixels - low) @ axes
    alpha, band, sides = _solved(colors, hard)
    is_soft = alpha != hard
    slope = np.zeros_like(pixels)
    if factor > 1:  # an edge within a cell follows the colours of the full picture
        is_soft = cv2.dilate((is_soft | (cells[..., -1] != hard)).view(np.uint8), None) > 0
        slope = cv2.blur(slopes(colors, band, alpha, _FLATNESS), (3, 3)) @ axes.T
    offset = alpha - np.einsum("ijc,ijc->ij", slope, pixels)
    front, back = (_sampled_colors(pixels, band, samples) for samples in sides)
    inner = (slice(MARGIN, -MARGIN),) * 2
    return Matte(covered, (is_soft & band)[inner], np.dstack([offset, slope, front, back])[inner])


def _solved(
    colors: np.ndarray, hard: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Return alpha, the band, and for each of its pixels the samples of object and ground."""
    inward, outward = (
        cv2.distanceTransform(s.view(np.uint8), cv2.DIST_L2, 3) for s in (hard, ~hard)
    )
    depth, reach = inward + outward, _reach(int(hard.sum()))
    band = np.pad(depth[MARGIN:-MARGIN, MARGIN:-MARGIN] <= reach, MARGIN)
    pairs = best_pairs(colors, band, _pure(inward, reach), _pure(outward, reach))
    trust = np.exp(-(pairs.misfit**2) / (Matting.misfit**2 * pairs.contrast))
    texture = _texture(colors).ravel()
    noise = Matting.contrast**2 + Matting.texture * (texture[pairs.front] + texture[pairs.back])
    trust *= pairs.contrast / (pairs.contrast + noise)
    # The energy adds ½ sampled·(α - α of the pair)² + ½ held·(α - label)² + veil·α(1 - α) - pull·α.
    sampled, veil = Matting.samples * trust, Matting.opacity * (1 - trust)
    pull = Matting.label * (1 - trust) ** 2 * np.where(hard[band], 1, -1) * depth[band] / reach
    # Between sides of one colour the Laplacian only blurs, which would wipe out thin parts.
    held = Matting.held * np.exp(-pairs.contrast / Matting.alike**2)
    force = (sampled * pairs.alpha + held * hard[band] + pull - veil).astype(np.float32)
    alpha = hard.astype(np.float32)
    alpha[band] += (pairs.alpha - alpha[band]) * trust
    relax(colors, band, sampled + held - 2 * veil, force, alpha)
    return _snapped(alpha), band, (pairs.front, pairs.back)


def _reach(size: int) -> int:
    """Return how far hair and blur may reach from the outline of an object of so many pixels."""
    return Matting.blur + round(Matting.reach * math.sqrt(size))


def _pure(depth: np.ndarray, reach: int) -> np.ndarray:
    """Return the pixels that show one side's colour alone: deep in it, or along a thin part."""
    deepest_near = cv2.dilate(depth, np.ones((reach | 1, reach | 1), np.uint8))
    return (depth > max(Matting.blur, reach / 2)) | ((depth > 0) & (depth == deepest_near))


def _texture(colors: np.ndarray) -> np.ndarray:
    """Return the least variance of colour among the windows that hold each pixel.

    Beside a single edge, one of them is flat.
    """
    window = (_TEXTURE_SIDE,) * 2
    variances = cv2.blur(colors * colors, window) - cv2.blur(colors, window) ** 2
    return cv2.erode(variances @ np.ones(3, np.float32), np.ones(window, np.uint8))


def _finite(pixels: np.ndarray) -> np.ndarray:
    return np.nan_to_num(pixels, posinf=0, neginf=0) if pixels.dtype.kind == "f" else pixels


def _snapped(alpha: np.ndarray) -> np.ndarray:
    alpha[alpha < _SNAP], alpha[alpha > 1 - _SNAP] = 0, 1
    return alpha


def _sampled_colors(pixels: np.ndarray, band: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Return the picture with the colours of the samples in the band, less their noise."""
    colors = pixels.copy()
    colors[band] = pixels.reshape(band.size, -1)[samples]
    return cv2.blur(colors, (3, 3)).reshape(pixels.shape)


def _three_axes(channels: int) -> np.ndarray:
    """Return the matrix that makes three planes of any number of channels, by their means."""
    axes = np.zeros((channels, 3), np.float32)
    axes[np.arange(channels), np.arange(channels) * 3 // channels] = 1
    return axes / np.maximum(axes.sum(axis=0), 1)


def _reduced(read: Reader, window: Window, factor: int) -> tuple[Window, np.ndarray]:
    """Return what whole cells cover of a window, and their mean pixels and share of object."""
    counts = tuple(max(1, length // factor) for length in extent(window))
    sides = [min(factor, length) for length in extent(window)]

    def pixels_of(cells: Window) -> Window:
        spans = (slice(c.start * n, c.stop * n) for c, n in zip(cells, sides, strict=True))
        return placed_in(tuple(spans), window)

    def means(cells: Window) -> np.ndarray:
        pixels, kept = read(pixels_of(cells))
        parts = (_finite(pixels), kept.view(np.uint8)[..., np.newaxis])
        return np.dstack([shrunk(part, extent(cells)) if factor > 1 else part for part in parts])

    tiles = Tiles.regular(counts, max(1, _READ_SIDE // factor))
    parts = each_alone(means, tiles)
    found = np.empty((*counts, parts[0].shape[-1]), np.float32)
    for cells, part in zip(tiles, parts, strict=True):
        found[cells] = part
    return pixels_of(tuple(slice(0, count) for count in counts)), found
