"""Parting round objects that touch: a watershed on the depth below their outline.

Each connected blob is flooded from its bulges, which gives too many parts, and `merged` then joins
those that make one object. All lengths are in units of the objects' radius.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from segcrf.base.windows import Window
from segcrf.imaging.blur import blurred
from segcrf.tasks.counting.merging import Ellipsoids, ball_volume, merged

# The width of the blur that keeps a ragged outline from making bulges, and its least in pixels.
_BLUR, _LEAST_BLUR = 0.12, 0.7
# Two objects pressed together have no neck, but an unsharp mask still finds the bulge of each.
_UNSHARP_WIDTH, _UNSHARP_AMOUNT = 0.5, 0.6
# A dim seam between two objects is a deep neck in their cores: the pixels above these shares of
# the brightest level nearby. That level is blurred more, so that no nucleolus sets it.
_CORE_LEVELS, _PEAK_BLUR = (0.6, 0.75), 0.25
# Holes are filled, for splitting alone, if there are few and the blob is then an ellipsoid within
# this misfit; and so are pinholes. Others are the gaps between objects that touch in a ring.
_FEW_HOLES, _ROUND = 3, 0.05
_PINHOLE = 0.15  # of the blob's depth: the radius of a ball as large
_MARGIN = 2  # pixels of background around a blob


class _Blob(NamedTuple):
    """A connected region: where it lies, and its own pixels and its depth within that window."""

    window: tuple[int | slice, ...]
    mask: np.ndarray
    depth: np.ndarray


def split_blobs(
    ids: np.ndarray, pixels: np.ndarray | None, spacing: np.ndarray, width: float | None
) -> tuple[np.ndarray, float]:
    """Split the blobs 1 to N of `ids`. Return the new ids, and the typical object's width.

    `spacing` is in units of the smallest pixel side, and inf between the frames of a time-lapse.
    """
    has_frames, sizes = np.isinf(spacing[0]), spacing[np.isfinite(spacing)]
    blobs = [
        _blob(ids, id_, bounds, has_frames, sizes)
        for id_, bounds in enumerate(ndimage.find_objects(ids), 1)
    ]
    width = width or round(2 * _typical_radius(blobs, sizes), 1)
    brightness = None if pixels is None else _brightness(pixels, ids > 0)
    parted, count = np.zeros_like(ids), 0
    for blob in blobs:
        light = None if brightness is None else brightness[blob.window]
        parts = _parts(blob, light, sizes, width / 2)[blob.mask]
        # A part may lie wholly in a filled hole, so the ids are counted afresh.
        used, numbers = np.unique(parts, return_inverse=True)
        parted[blob.window][blob.mask] = count + 1 + numbers
        count += len(used)
    return parted, width


def _blob(ids: np.ndarray, id_: int, bounds: Window, has_frames: bool, sizes: np.ndarray) -> _Blob:
    wider = (
        slice(max(span.start - _MARGIN, 0), span.stop + _MARGIN) for span in bounds[-len(sizes) :]
    )
    window = (bounds[0].start, *wider) if has_frames else tuple(wider)
    mask = ids[window] == id_
    return _Blob(window, mask, _depth(_without_holes(mask), sizes))


def _without_holes(mask: np.ndarray) -> np.ndarray:
    filled = ndimage.binary_fill_holes(mask)
    holes, count = ndimage.label(filled & ~mask)
    if not count:
        return mask
    if count <= _FEW_HOLES and Ellipsoids(filled.astype(np.intp)).excess(1) < _ROUND * filled.sum():
        return filled
    radius = max(_PINHOLE * _depth(mask, np.ones(mask.ndim)).max(), 1)
    return mask | (filled & (np.bincount(holes.ravel()) < ball_volume(radius, mask.ndim))[holes])


def _depth(mask: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the distance to the outline. The image's edge is none: objects go on beyond it."""
    if mask.all():
        return np.ones(mask.shape, np.float32)
    return ndimage.distance_transform_edt(mask, sizes).astype(np.float32)


def _typical_radius(blobs: list[_Blob], sizes: np.ndarray) -> float:
    """Return the median depth of the bulges, by area, so that specks count for little."""

    def median(radii: np.ndarray) -> float:
        return float(np.quantile(radii, 0.5, weights=radii**2, method="inverted_cdf"))

    # A clump is deeper than the objects in it, so its depth only says how far apart they can be.
    rough = median(np.array([blob.depth.max() for blob in blobs]))
    peaks = []
    for _, _, depth in blobs:
        smooth = _blurred(depth, 0, sizes)
        peaks.append(smooth[smooth == _highest_within(min(rough, depth.max()), smooth, sizes)])
    return median(np.concatenate(peaks))


def _brightness(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray | None:
    """Mix the channels so that the background is 0 on average and the objects 1, dark or light."""
    known = np.isfinite(pixels).all(axis=-1)
    ground, things = known & ~inside, known & inside
    if not (ground.any() and things.any()):
        return None
    origin = pixels[ground].mean(axis=0, dtype=np.float64)
    contrast = pixels[things].mean(axis=0, dtype=np.float64) - origin
    if not contrast.any():
        return None
    brightness = inside.astype(np.float32)
    brightness[known] = (pixels[known] - origin) @ (contrast / (contrast @ contrast))
    return brightness


def _parts(
    blob: _Blob, brightness: np.ndarray | None, sizes: np.ndarray, typical_radius: float
) -> np.ndarray:
    """Number the objects in one blob."""
    from skimage.segmentation import watershed

    solid, depth = blob.depth > 0, blob.depth
    radius = min(float(depth.max()), typical_radius)
    if brightness is not None:
        depth = depth + _depth_of_cores(solid, brightness, sizes, radius)
    depth = _blurred(depth, _BLUR * radius, sizes)
    relief = depth - _UNSHARP_AMOUNT * _blurred(depth, _UNSHARP_WIDTH * radius, sizes)
    peaks = solid & (relief == ndimage.maximum_filter(np.where(solid, relief, -np.inf), 3))
    markers, count = ndimage.label(peaks, np.ones((3,) * solid.ndim))
    if count == 1:
        return solid
    basins = watershed(-relief, markers, connectivity=solid.ndim, mask=solid)
    return merged(basins, depth, ball_volume(typical_radius, solid.ndim) / sizes.prod())


def _depth_of_cores(
    solid: np.ndarray, brightness: np.ndarray, sizes: np.ndarray, radius: float
) -> np.ndarray:
    level = _blurred(brightness, _BLUR * radius, sizes)
    peak = _highest_within(radius, _blurred(brightness, _PEAK_BLUR * radius, sizes), sizes)
    cores = (ndimage.binary_fill_holes(solid & (level > share * peak)) for share in _CORE_LEVELS)
    return np.mean([_depth(core & solid, sizes) for core in cores], axis=0)


def _blurred(values: np.ndarray, width: float, sizes: np.ndarray) -> np.ndarray:
    return blurred(values, max(width, _LEAST_BLUR), sizes)


def _highest_within(reach: float, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter(values, 2 * (reach / sizes).astype(int) + 1)
