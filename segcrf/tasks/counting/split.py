"""Parting objects that touch: a watershed on the blob network's cores, and on the necks between."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from segcrf.base.jit import kernel
from segcrf.base.scene import Scene
from segcrf.costs.foreground.blobs import BlobSearch
from segcrf.costs.foreground.views import Views
from segcrf.costs.merging import root_of
from segcrf.imaging.blur import blurred
from segcrf.networks.blobs import blob_logits, cell_for

# In widths of a typical object: the blur against ragged outlines, and a depth that shows no shape.
_BLUR, _SHALLOW = 0.04, 0.1
# By the number of axes: how far an object's peak rises above the pass to a higher one, and the
# width in pixels under which the network sees seams only when enlarged.
_PROMINENCE, _NARROW = {2: 0.18, 3: 0.045}, {2: 10, 3: 20}
_SURE = 0.7  # a higher probability of a core counts no more, or a rod would part between its ends
_SAMPLE = 100_000  # pixels
FAR_APART = 1e9  # frames
_MASK_SHARE = 0.2  # of what the network sees; the rest is the image


def split_blobs(
    ids: np.ndarray, pixels: np.ndarray | None, spacing: np.ndarray, width: float | None
) -> tuple[np.ndarray, float]:
    """Split the blobs 1 to N of `ids`. Return the new ids, and the typical object's width.

    `spacing` is in units of the smallest pixel side, and inf between the frames of a time-lapse.
    """
    scene = Scene(_heights(ids > 0, pixels)[..., np.newaxis], None, tuple(spacing))
    depth = ndimage.distance_transform_edt(ids, spacing.clip(max=FAR_APART)).astype(np.float32)
    depth = depth.clip(max=max(ids.shape)) * (not ids.all())  # a full frame has no outline
    widest = round(2 * depth.max()) or max(ids.shape)
    width = width or min(BlobSearch(Views(scene)).likeliest((1,)).width or widest, widest)
    ndim = int(np.isfinite(spacing).sum())
    cell = cell_for(width, _NARROW[ndim])
    cores = expit(blob_logits(scene.pixels, cell, scene.spacing)[..., 1])
    relief = cores.clip(max=_SURE) + np.log(depth + np.float32(_SHALLOW * width))
    return _basins(ids, blurred(relief, max(_BLUR * width, 0.7), spacing), _PROMINENCE[ndim]), width


def _basins(ids: np.ndarray, relief: np.ndarray, prominence: float) -> np.ndarray:
    """Number the prominent hills of each blob, in the order of the blobs."""
    blobs, heights = np.pad(ids, 1).astype(np.int32, order="C"), np.pad(relief, 1).ravel()
    around = np.indices((3,) * ids.ndim).reshape(ids.ndim, -1).T - 1
    inside = np.flatnonzero(blobs)
    order = inside[np.argsort(-heights[inside], kind="stable")]
    peaks, steps = np.full(blobs.size, -1), around @ blobs.strides // blobs.itemsize
    _descend(order, steps, blobs.ravel(), heights, prominence, peaks)
    tops = inside[peaks[inside] == inside]
    parts = np.zeros(blobs.size, ids.dtype)
    parts[tops[np.argsort(blobs.flat[tops], kind="stable")]] = np.arange(1, len(tops) + 1)
    parts[inside] = parts[peaks[inside]]
    return parts.reshape(blobs.shape)[(slice(1, -1),) * ids.ndim]


@kernel
def _descend(
    order: np.ndarray,
    steps: np.ndarray,
    blobs: np.ndarray,
    heights: np.ndarray,
    prominence: float,
    peaks: np.ndarray,
) -> None:
    """Give each pixel its highest neighbour's peak. Where two hills meet, a slight one yields."""
    for pixel in order:
        peaks[pixel], highest = pixel, -np.inf
        for other in steps:
            other += pixel
            is_reached = other != pixel and peaks[other] >= 0 and blobs[other] == blobs[pixel]
            if is_reached and heights[other] > highest:
                peaks[pixel], highest = peaks[other], heights[other]
        for other in steps:
            other += pixel
            if peaks[other] >= 0 and blobs[other] == blobs[pixel]:
                low, high = root_of(peaks, pixel), root_of(peaks, other)
                if heights[low] > heights[high]:
                    low, high = high, low
                if heights[low] - heights[pixel] < prominence:
                    peaks[low] = high
    for pixel in order:
        peaks[pixel] = root_of(peaks, pixel)


def _heights(inside: np.ndarray, pixels: np.ndarray | None) -> np.ndarray:
    """Lay the mask over the image, whose channels are mixed to be 0 outside it and 1 inside."""
    mask = inside.astype(np.float32)
    if pixels is None:
        return mask
    picks = (np.flatnonzero(where) for where in (~inside, inside))
    samples = [pixels[np.unravel_index(at[:: len(at) // _SAMPLE + 1], mask.shape)] for at in picks]
    samples = [each[np.isfinite(each).all(axis=-1)] for each in samples]
    if not all(map(len, samples)):
        return mask
    ground, things = (np.median(each.astype(np.float64), axis=0) for each in samples)
    if not (contrast := things - ground).any():
        return mask
    with np.errstate(invalid="ignore"):
        heights = np.dot(pixels - ground, contrast / (contrast @ contrast))
    heights = np.where(np.isfinite(heights), heights, mask).astype(np.float32)
    return heights + np.float32(_MASK_SHARE) * (mask - heights)
