"""Growing one cell round each nucleus: up to a membrane, to the end of a cytoplasm, or so far."""

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction
from skimage.segmentation import watershed

from segcrf.base.errors import InputError, keyword
from segcrf.imaging.blur import blurred
from segcrf.imaging.noise import noise_of
from segcrf.tasks.counting.request import ObjectsRequest, Stain
from segcrf.tasks.counting.split import FAR_APART

# In radii of a typical nucleus: the blur against noise, the ring of cytoplasm that stands for its
# cell, how far the stain is studied, and how far a cell grows at most unless that is given.
_BLUR, _RING, _STUDIED, _REACH = 0.12, 0.5, 4, 10
_EDGE = 0.4  # of the way from the ground to its ring's level: where a cytoplasm ends
_BARRIER = 0.3  # of a typical membrane's height: what lies behind so high a ridge is outside
_COMPACT = 0.05  # of the stain's range, for each radius: it shares out a stain with no seams


def grow_cells(
    nuclei: np.ndarray,
    pixels: np.ndarray | None,
    request: ObjectsRequest,
    spacing: np.ndarray,
    valid: np.ndarray | None,
) -> tuple[np.ndarray, Stain | None]:
    """Return the cells, each of which has the id of its nucleus and holds it, and the stain.

    `spacing` is in units of the smallest pixel side, and inf between frames.
    """
    channel, stain = _channel(pixels, request.cells), request.cell_stain
    if not nuclei.any():
        return nuclei, None
    sizes = spacing[np.isfinite(spacing)]
    volume = np.median(np.bincount(nuclei[nuclei > 0])[1:]) * sizes.prod()
    radius = (volume * len(sizes) / (2 * np.pi * (len(sizes) - 1))) ** (1 / len(sizes))
    gaps, places = ndimage.distance_transform_edt(
        nuclei == 0, spacing.clip(max=FAR_APART), return_indices=True
    )
    nearest, allowed = nuclei[*places], gaps <= (request.cell_distance or _REACH * radius)
    allowed &= True if valid is None else valid
    touching = ndimage.generate_binary_structure(nuclei.ndim, 1)
    touching[::2] &= np.isfinite(spacing[0])
    if channel is None:
        return nearest * allowed, None

    known = allowed & np.isfinite(channel)
    plane = np.where(known, channel, np.median(channel[known]) if known.any() else 0)
    levels = blurred(plane.astype(np.float32), max(_BLUR * radius, 1), spacing)
    is_ring = allowed & (gaps > 0) & (gaps <= max(_RING * radius, 2))
    if not is_ring.any():
        return nuclei, stain
    sums, counts = (
        np.bincount(nearest[is_ring], w, nuclei.max() + 1) for w in (levels[is_ring], None)
    )
    rings = np.where(counts, sums / counts.clip(1), np.median(levels[is_ring]))[nearest]
    studied = allowed & (gaps > 0) & (gaps <= max(_STUDIED * radius, 2))
    below, above = np.quantile((levels - rings)[studied], (0.03, 0.97))
    stain = stain or ("membrane" if above > -below else "cytoplasm")
    markers, outside = nuclei.copy(), nuclei.max() + 1
    if stain == "membrane":
        relief = np.where(nuclei > 0, np.minimum(levels, rings), levels)
        seeds = np.where(nuclei > 0, relief, relief.max())
        passes = reconstruction(seeds, relief, "erosion", touching)
        markers[passes - relief > _BARRIER * above] = outside
    else:
        relief, ground = -levels, np.quantile(levels[known], 0.02)
        least = np.maximum(_EDGE * (rings - ground), noise_of(plane, known))
        allowed &= (nuclei > 0) | (levels - ground > least)
    compactness = _COMPACT * (above - below + 1e-9) / radius
    cells = watershed(relief, markers, touching, mask=allowed, compactness=compactness)
    return np.where(cells == outside, 0, cells), stain


def _channel(pixels: np.ndarray | None, number: int | None) -> np.ndarray | None:
    if number is None:
        return None
    if pixels is None:
        raise InputError(f"{keyword('cells')} needs the {keyword('image')} that shows their stain")
    if number >= (count := pixels.shape[-1]):
        raise InputError(f"{keyword('cells', number)}: the image's channels are 0 to {count - 1}")
    return pixels[..., number]
