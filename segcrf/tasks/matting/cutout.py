"""An object on a clear ground."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, integer_array, pixels_under
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.threads import each_alone
from segcrf.base.windows import (
    Shape,
    Tiles,
    Window,
    area,
    extent,
    hull,
    overlap,
    placed_in,
    whole,
    within,
)
from segcrf.problem.result import Segmentation
from segcrf.tasks.matting.matte import Matte, Reader, fit_matte

_SIDE = 128  # of the tiles in which an edge is softened; most hold none


def cutout(
    image: ArrayLike,
    result: Segmentation | ArrayLike,
    *,
    keep: int | Sequence[int] | None = None,
    soft: bool | None = None,
    crop: bool = False,
    channel_axis: ChannelAxis = "auto",
) -> np.ndarray:
    """Cut an object out of its image, with a soft edge that holds none of the ground's colour.

    Parameters
    ----------
    image : array_like
        Grey, RGB, RGBA or any bands, of any depth.
    result : Segmentation, or array_like of int or bool
        The labels of the image.
    keep : int or sequence of int, optional
        The labels of the object: by default all but the result's `background` or 0; or else 1, if
        the classes are 1 and 2.
    soft : bool, optional
        False gives the hard edge of the labels. By default only a volume has that.
    crop : bool
        Return only the rectangle that holds the object.
    channel_axis : int, None or "auto"
        The axis of `image` that holds its channels. "auto" is the last, if the labels lack it.

    Returns
    -------
    ndarray
        RGBA in the image's dtype; alpha is not premultiplied, and runs to 1 in floats. An image
        of 2 or more than 4 bands keeps them, with alpha after them. Clear pixels are 0, so that
        the cut-out gives none of the ground away.

    Examples
    --------
    >>> ramp = np.tile(np.uint8([0] * 9 + [100] + [200] * 9), (9, 1))
    >>> (cutout(ramp, ramp > 0)[4, 8:11, 3] / 255).round(1).tolist()
    [0.0, 0.5, 1.0]
    """
    kept = _kept(result, keep)
    pixels = pixels_under(image, kept.shape, channel_axis)
    colors = pixels[..., :3] if pixels.shape[-1] == 4 else pixels
    cutter = Cutter.of(lambda part: (colors[part], kept[part]), kept, soft, crop)
    cut = cutter.cut(cutter.window)
    if isinstance(result, Segmentation):
        cut[~np.asarray(result.mask[cutter.window])] = 0
    if pixels.shape[-1] == 4:
        np.minimum(cut[..., 3], pixels[cutter.window][..., 3], out=cut[..., 3], casting="unsafe")
    return cut[..., [0, 0, 0, 1]] if pixels.shape[-1] == 1 else cut


@dataclass(frozen=True, eq=False)
class Cutter:
    """Gives any part of a cut-out, whose whole is `window`."""

    read: Reader
    matte: Matte | None
    window: Window

    @classmethod
    def of(
        cls, read: Reader, kept: np.ndarray, soft: bool | None = None, crop: bool = False
    ) -> "Cutter":
        """`kept` is True on the object, and may be a Dask array."""
        shape: Shape = kept.shape
        if soft and len(shape) != 2:
            raise InputError(f"{keyword('soft', True)} needs a picture; got a grid of {shape}")
        if not kept.any():
            if crop:
                raise InputError(
                    f"there is no object to crop to: leave out {keyword('crop', True)}"
                )
            return cls(read, None, whole(shape))
        bounds, is_soft = hull(kept), soft is not False and len(shape) == 2
        matte = fit_matte(lambda part: _finite(*read(part)), shape, bounds) if is_soft else None
        if not crop:
            return cls(read, matte, whole(shape))
        around = cls(read, matte, bounds if matte is None else _union(bounds, matte.covered))
        return cls(read, matte, around._shown() or bounds)

    def cut(self, window: Window) -> np.ndarray:
        """Return a window's channels, and alpha after them. A binary image becomes 8-bit."""
        pixels, kept = self.read(window)
        is_binary = pixels.dtype == bool
        pixels = pixels * np.uint8(255) if is_binary else pixels
        cut = np.zeros((*kept.shape, pixels.shape[-1] + 1), pixels.dtype)
        for channel, values in enumerate([*np.moveaxis(pixels, -1, 0), _opaque(cut.dtype)]):
            np.copyto(cut[..., channel], values, where=kept)
        if self.matte is not None and not is_binary:
            _soften(self.matte, window, pixels, cut)
        return cut

    def _shown(self) -> Window | None:
        """Return the least window that holds all that isn't clear."""
        shown = None
        for tile in Tiles.regular(extent(self.window), 8 * _SIDE):
            part = placed_in(tile, self.window)
            if (alpha := self.cut(part)[..., -1] > 0).any():
                shown = _union(placed_in(hull(alpha), part), shown)
        return shown


def _soften(matte: Matte, window: Window, pixels: np.ndarray, cut: np.ndarray) -> None:
    def soften(tile: Window) -> None:
        part = placed_in(tile, common)
        seen = pixels[within(part, window)]
        if (blend := matte.blend(part, np.nan_to_num(seen, posinf=0, neginf=0))) is None:
            return
        values = np.hstack([blend.colors, blend.alpha * float(_opaque(cut.dtype))])
        if cut.dtype.kind != "f":
            values = np.rint(values).clip(np.iinfo(cut.dtype).min, np.iinfo(cut.dtype).max)
        values = values.astype(cut.dtype)
        is_opaque = blend.alpha[:, 0] == 1  # these keep every bit, whatever the depth
        values[is_opaque, :-1], values[is_opaque, -1] = (
            seen[blend.where][is_opaque],
            _opaque(cut.dtype),
        )
        cut[within(part, window)][blend.where] = values

    if area(common := overlap(window, matte.covered)):
        each_alone(soften, Tiles.regular(extent(common), _SIDE))


def _kept(result: Segmentation | ArrayLike, keep: int | Sequence[int] | None) -> np.ndarray:
    is_result = isinstance(result, Segmentation)
    labels = integer_array(result.labels if isinstance(result, Segmentation) else result, "result")
    if keep is not None:
        kept = np.isin(labels, integer_array(np.atleast_1d(keep), "keep"))
        if not kept.any():
            warn(f"no pixel has a label of {keyword('keep', keep)}, so the cut-out is empty")
        return kept
    if isinstance(result, Segmentation) and result.background is not None:
        return (labels != result.background) & (labels != 0)
    if not is_result and not labels.all():
        return labels != 0
    ids = getattr(result, "class_ids", None) or tuple(np.unique(labels).tolist())
    if 0 in ids or len(ids) == 1:
        return labels != 0
    if ids != (1, 2):
        raise InputError(f"none of the classes {ids} is the background 0: name the object by keep")
    return labels == 1


def _finite(pixels: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.nan_to_num(pixels, posinf=0, neginf=0) if pixels.dtype.kind == "f" else pixels, kept


def _opaque(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max


def _union(first: Window, second: Window | None) -> Window:
    pairs = zip(first, second or first, strict=True)
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)
