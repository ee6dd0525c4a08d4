"""An object on a clear ground."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, integer_array, pixels_under
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.memory import require_memory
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
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.raster import full_scale
from segcrf.problem.result import Segmentation
from segcrf.tasks.matting.background import Background
from segcrf.tasks.matting.matte import Matte, Reader, fit_matte
from segcrf.tasks.matting.request import CutoutRequest

_SIDE = 128  # of the tiles in which an edge is softened; most hold none


def cutout(
    image: ArrayLike,
    result: Segmentation | ArrayLike,
    *,
    keep: int | Sequence[int] | None = None,
    soft: bool | None = None,
    crop: bool = False,
    margin: int | None = None,
    background: PathLike | ArrayLike | None = None,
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
    margin : int, optional
        With `crop`, the pixels of room on each side, even where the image ends before that.
    background : str, (red, green, blue), array_like or path, optional
        A colour, such as "white" or "#e0e0ff", or a picture, which is scaled to fill the cut-out.
        The result is then RGB, with no alpha.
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
    request = CutoutRequest(soft=soft, crop=crop, margin=margin, background=background)
    kept = _kept(result, keep)
    pixels = pixels_under(image, kept.shape, channel_axis)
    colors = pixels[..., :3] if pixels.shape[-1] == 4 else pixels

    def limit(cut: np.ndarray, part: Window) -> None:
        if isinstance(result, Segmentation):
            cut[~np.asarray(result.mask[part])] = 0
        if pixels.shape[-1] == 4:
            np.minimum(cut[..., 3], pixels[part][..., 3], out=cut[..., 3], casting="unsafe")

    cutter = Cutter.of(lambda part: (colors[part], kept[part]), limit, kept, request)
    cut = cutter.cut(whole(extent(cutter.window)))
    return cut[..., [0, 0, 0, 1]] if cut.shape[-1] == 2 else cut


@dataclass(frozen=True, eq=False)
class Cutter:
    """Gives any part of a cut-out, which covers `window` of an image and may reach past its edge.

    `limit` lowers the alpha of a part in place, to what the image itself has there.
    """

    read: Reader
    limit: Callable[[np.ndarray, Window], None]
    shape: Shape
    window: Window
    matte: Matte | None = None
    background: Background | None = None

    @classmethod
    def of(
        cls,
        read: Reader,
        limit: Callable[[np.ndarray, Window], None],
        kept: np.ndarray,
        request: CutoutRequest,
    ) -> "Cutter":
        """`kept` is True on the object, and may be a Dask array."""
        shape: Shape = kept.shape
        if request.soft and len(shape) != 2:
            raise InputError(f"{keyword('soft', True)} needs a picture; got a grid of {shape}")
        cutter = cls(read, limit, shape, whole(shape))
        if kept.any():
            cutter = cutter._round(hull(kept), request)
        elif request.crop:
            raise InputError(f"there is no object to crop to: leave out {keyword('crop', True)}")
        if request.background is None:
            return cutter
        if len(shape) != 2 or read(whole((1, 1)))[0].shape[-1] not in (1, 3):
            raise InputError(f"{keyword('background')} needs a grey or RGB picture")
        picture = np.asarray(request.background)
        return replace(cutter, background=Background.filling(extent(cutter.window), picture))

    def cut(self, part: Window) -> np.ndarray:
        """Return a part's channels, and alpha after them unless there is a background."""
        window = placed_in(part, self.window)
        # A part that lies all in the margin reads one pixel, which shows the dtype and channels.
        seen = overlap(window, whole(self.shape))
        cut = self._on_clear(seen if area(seen) else whole((1,) * len(seen)))
        if seen != window:
            cut, inner = np.zeros((*extent(window), cut.shape[-1]), cut.dtype), cut
            if area(seen):
                cut[within(seen, window)] = inner
        return cut if self.background is None else self.background.under(cut, part)

    def _round(self, bounds: Window, request: CutoutRequest) -> "Cutter":
        """Return this with the soft edge and the window of an object that has these `bounds`."""
        cutter, margin = self, request.margin or 0
        if request.soft is not False and len(bounds) == 2:
            cutter = replace(self, matte=fit_matte(self.read, self.shape, bounds))
        if not request.crop:
            return cutter
        widest = _union(bounds, cutter.matte.covered) if cutter.matte else bounds
        shown = cutter._shown(widest) or bounds
        window = tuple(slice(side.start - margin, side.stop + margin) for side in shown)
        if margin:
            require_memory(area(window) * 16, f"a margin of {margin:,} pixels", "lower it")
        return replace(cutter, window=window)

    def _on_clear(self, window: Window) -> np.ndarray:
        """A binary image becomes 8-bit."""
        pixels, kept = self.read(window)
        is_binary = pixels.dtype == bool
        pixels = pixels * np.uint8(255) if is_binary else pixels
        cut = np.zeros((*kept.shape, pixels.shape[-1] + 1), pixels.dtype)
        for channel, values in enumerate([*np.moveaxis(pixels, -1, 0), full_scale(cut.dtype)]):
            np.copyto(cut[..., channel], values, where=kept)
        if self.matte is not None and not is_binary:
            _soften(self.matte, window, pixels, cut)
        self.limit(cut, window)
        return cut

    def _shown(self, window: Window) -> Window | None:
        """Return the least window that holds all that isn't clear."""
        shown = None
        for tile in Tiles.regular(extent(window), 8 * _SIDE):
            part = placed_in(tile, window)
            if (alpha := self._on_clear(part)[..., -1] > 0).any():
                shown = _union(placed_in(hull(alpha), part), shown)
        return shown


def _soften(matte: Matte, window: Window, pixels: np.ndarray, cut: np.ndarray) -> None:
    def soften(tile: Window) -> None:
        part = placed_in(tile, common)
        seen = pixels[within(part, window)]
        if (blend := matte.blend(part, seen)) is None:
            return
        values = np.hstack([blend.colors, blend.alpha * float(full_scale(cut.dtype))])
        if cut.dtype.kind != "f":
            values = np.rint(values).clip(np.iinfo(cut.dtype).min, np.iinfo(cut.dtype).max)
        values = values.astype(cut.dtype)
        is_opaque = blend.alpha[:, 0] == 1  # these keep every bit, whatever the depth
        values[is_opaque, :-1], values[is_opaque, -1] = (
            seen[blend.where][is_opaque],
            full_scale(cut.dtype),
        )
        cut[within(part, window)][blend.where] = values

    if area(common := overlap(window, matte.covered)):
        each_alone(soften, Tiles.regular(extent(common), _SIDE))


def _kept(result: Segmentation | ArrayLike, keep: int | Sequence[int] | None) -> np.ndarray:
    labels = integer_array(result.labels if isinstance(result, Segmentation) else result, "result")
    if keep is not None:
        kept = np.isin(labels, integer_array(np.atleast_1d(keep), "keep"))
        if not kept.any():
            warn(f"no pixel has a label of {keyword('keep', keep)}, so the cut-out is empty")
        return kept
    if isinstance(result, Segmentation) and result.background is not None:
        return (labels != result.background) & (labels != 0)
    if not isinstance(result, Segmentation) and not labels.all():
        return labels != 0
    ids = getattr(result, "class_ids", None) or tuple(np.unique(labels).tolist())
    if 0 in ids or len(ids) == 1:
        return labels != 0
    if ids != (1, 2):
        raise InputError(f"none of the classes {ids} is the background 0: name the object by keep")
    return labels == 1


def _union(first: Window, second: Window | None) -> Window:
    pairs = zip(first, second or first, strict=True)
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)
