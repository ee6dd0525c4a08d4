"""Finding what was painted on a layer: what lies under the strokes, and where they are.

Layers are compared as 8-bit RGBA with the colours multiplied by alpha. In that form a transparent
layer is one more backdrop, and every brush mixes its colour with the backdrop along a line.
"""

from collections.abc import Callable

import cv2
import numpy as np

from segcrf.base.errors import InputError
from segcrf.io.image_file import ImageFile, channels_of, grid_shape
from segcrf.io.palette import COLOR_PLACES, Color, color_of_code
from segcrf.io.raster import with_depth

HOW_TO_SAVE = (
    "paint them in a few distinct colours on a transparent layer, and save that layer as a PNG"
)
_CLEAR, _BLACK, _WHITE = (0, 0, 0, 0), (0, 0, 0, 255), (255, 255, 255, 255)
# JPEG's error in a channel stays below this at most pixels.
_JPEG_ERROR = 12
# Where a soft or compressed layer matches its backdrop less often than this, it is another picture.
_LEAST_BARE_SHARE = 0.4
# Hard brushes give no more colours than this.
_MOST_CRISP_COLORS = 255
_LEAST_BLENDS = 3
# Enough pixels to tell one backdrop from another.
_SAMPLE_SIDE = 512
_TONE_STEPS = 4096


def painted_strokes(
    layer: ImageFile, image: ImageFile, is_lossy: bool
) -> tuple[np.ndarray, list[Color]]:
    """Return the stroke at each pixel, counted from 1 with 0 for none, and each one's colour."""
    if len(grid_shape(layer)) != 2 or channels_of(layer).shape[-1] not in (1, 3):
        raise InputError("scribbles of a volume, or of several bands, must be an array of ids")
    straight = _rgba(layer)
    paint = cv2.cvtColor(straight, cv2.COLOR_RGBA2mRGBA)
    backdrops = [
        np.broadcast_to(np.array(c, np.uint8), paint.shape) for c in (_CLEAR, _BLACK, _WHITE)
    ]
    backdrops.append(_as_copied(image, paint))
    shares = [_matching_share(paint, backdrop) for backdrop in backdrops]
    backdrop = backdrops[int(np.argmax(shares))]
    has_backdrop = max(shares) >= _LEAST_BARE_SHARE
    strokes = None if is_lossy else _crisp_strokes(straight, (paint != backdrop).any(axis=-1))
    if strokes and not (has_backdrop and _has_overlaps(strokes[0])):
        return strokes
    if not has_backdrop:
        raise InputError(
            "the strokes can't be told from what is under them, which is neither transparent, "
            f"black, white nor the image itself: {HOW_TO_SAVE}"
        )
    from segcrf.io.annotations.soft_strokes import soft_strokes  # SciPy is slow to load

    return soft_strokes(paint, np.ascontiguousarray(backdrop), is_lossy)


def is_copy_of(layer: ImageFile, image: ImageFile) -> bool:
    """Whether an 8-bit layer is more like the 8-bit `image` than like a black sheet."""
    if image.pixels.dtype != np.uint8 or channels_of(image).shape[-1] not in (1, 3):
        return False
    paint = _rgba(layer)
    like_photo, like_black = ((paint == b).all(axis=-1).mean() for b in (_rgba(image), _BLACK))
    return bool(like_photo > max(like_black, _LEAST_BARE_SHARE))


def is_crisp(ids: np.ndarray) -> bool:
    """Whether the ids above 0 are strokes of a hard brush, with no blended edges.

    A blend is a value that hardly occurs except beside another. Hard strokes have a few where they
    overlap; soft ones have more blends than solid values.
    """
    touches = _beside(ids, lambda neighbour: neighbour > 0)
    areas = np.bincount(ids[ids > 0])
    blends = np.count_nonzero(np.bincount(ids[touches], minlength=len(areas)) > 0.75 * areas)
    return bool(blends < _LEAST_BLENDS or 2 * blends <= np.count_nonzero(areas))


def _has_overlaps(ids: np.ndarray) -> bool:
    """Whether some colour is hemmed in by others, as where two translucent strokes cross."""
    to_paint, to_backdrop = (
        np.bincount(ids[_beside(ids, is_wanted)], minlength=256)
        for is_wanted in (lambda neighbour: neighbour > 0, lambda neighbour: neighbour == 0)
    )
    return bool((to_paint > 2 * to_backdrop).any())


def _beside(ids: np.ndarray, is_wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the marked pixels that have a wanted neighbour of another id."""
    found = np.zeros(ids.shape, bool)
    for first, second in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
        differ = ids[first] != ids[second]
        found[first] |= differ & is_wanted(ids[second])
        found[second] |= differ & is_wanted(ids[first])
    return found & (ids > 0)


def _crisp_strokes(rgba: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, list[Color]] | None:
    """Return one stroke for each colour of the marked pixels, or None if some are blends."""
    painted = rgba[marked]
    codes, stroke = np.unique(painted[:, :3] @ COLOR_PLACES, return_inverse=True)
    if len(codes) > _MOST_CRISP_COLORS:
        return None
    ids = np.zeros(marked.shape, np.uint8)
    ids[marked] = stroke + 1
    if not is_crisp(ids):
        return None
    # On a transparent layer even a soft brush has one colour. Its faint rim marks nothing.
    most_opaque = np.zeros(len(codes), np.uint8)
    np.maximum.at(most_opaque, stroke, painted[:, 3])
    ids[marked] *= painted[:, 3] >= most_opaque[stroke] / 2
    return ids, list(map(color_of_code, codes.tolist()))


def _as_copied(image: ImageFile, paint: np.ndarray) -> np.ndarray:
    """Return the image as it would look on a layer that is a copy of it."""
    if image.channel_axis is not None or image.pixels.dtype == np.uint8:
        return cv2.cvtColor(_rgba(image), cv2.COLOR_RGBA2mRGBA)
    # A viewer stretched the deep greys in its own way. Learn how from the pixels that stayed grey.
    values = np.nan_to_num(image.pixels.astype(np.float32))
    shown = _sample(paint)[..., :3]
    is_grey = np.ptp(shown, axis=-1) <= _JPEG_ERROR
    known, tones = _sample(values)[is_grey], shown[is_grey, 1]
    if known.size == 0:
        return np.zeros_like(paint)
    # A stretch keeps the order of values, so equal ranks correspond.
    ranks = np.linspace(0, 1, _TONE_STEPS)
    grey = np.interp(values, np.quantile(known, ranks), np.quantile(tones, ranks))
    return cv2.cvtColor(np.rint(grey).astype(np.uint8), cv2.COLOR_GRAY2RGBA)


def _rgba(image: ImageFile) -> np.ndarray:
    """Return an image in 8-bit RGBA, from its first channel or its first three."""
    planes = np.atleast_3d(image.pixels)
    rgba = np.full((*planes.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = with_depth(planes[..., : 3 if planes.shape[-1] >= 3 else 1], np.uint8)
    if image._alpha is not None:
        rgba[..., 3] = with_depth(image._alpha, np.uint8)
    return rgba


def _matching_share(paint: np.ndarray, backdrop: np.ndarray) -> float:
    difference = np.abs(_sample(paint).astype(np.int16) - _sample(backdrop))
    return float(np.mean(difference.max(axis=-1) <= _JPEG_ERROR))


def _sample(picture: np.ndarray) -> np.ndarray:
    stride = 1 + max(picture.shape[:2]) // _SAMPLE_SIDE
    return picture[::stride, ::stride]
