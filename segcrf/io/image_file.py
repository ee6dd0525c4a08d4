"""An image with what its file says about it."""

from dataclasses import dataclass, field, replace

import numpy as np

from segcrf.base.checks import ChannelAxis, channel_index
from segcrf.base.errors import InputError
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster


@dataclass(frozen=True, eq=False)
class ImageFile:
    """An image with what its file says about it. The attributes suit the tasks' keywords.

    Attributes
    ----------
    pixels : ndarray
        What a viewer shows, at full depth and without alpha. Channels, if any, come last.
    channel_axis : -1 or None
        None for a grey image or volume.
    mask : ndarray of bool or None
        False where the file is fully transparent or has its no-data value; None if nowhere.
    spacing : tuple of float or None
        The pixel size along each axis, in the file's unit; None if the file doesn't say.
    """

    pixels: np.ndarray = field(repr=False)
    channel_axis: int | None
    mask: np.ndarray | None = field(default=None, repr=False)
    spacing: tuple[float, ...] | None = None
    _alpha: np.ndarray | None = field(default=None, repr=False)
    _palette: np.ndarray | None = field(default=None, repr=False)
    _stored_channel_axis: int | None = field(default=None, repr=False)
    _placement: Placement = field(default_factory=Placement, repr=False)


def as_image(raster: Raster, channel_axis: ChannelAxis = "auto") -> ImageFile:
    """Return a raster as a viewer shows it."""
    axis = stored_channel_axis(raster, channel_axis)
    stored = raster.samples
    samples = stored[..., np.newaxis] if axis is None else np.moveaxis(stored, axis, -1)
    alpha = None
    if raster.has_alpha and axis == raster.channel_axis:
        samples, alpha = samples[..., :-1], samples[..., -1]
    mask = None if raster.nodata is None else without_nodata(samples, raster.nodata)
    if raster.palette is None:
        shown = raster.to_shown(samples)
    else:
        shown = raster.palette[:, :3].take(samples[..., 0], axis=0)
        if raster.palette[:, 3].min() < 255:
            alpha = raster.palette[:, 3].take(samples[..., 0])
    if alpha is not None:
        mask = alpha > 0 if mask is None else mask & (alpha > 0)
    is_grey = shown.shape[-1] == 1
    spacing = raster.placement.spacing
    return ImageFile(
        np.ascontiguousarray(shown[..., 0] if is_grey else shown),
        channel_axis=None if is_grey else -1,
        mask=None if mask is None or mask.all() else mask,
        spacing=spacing if spacing and len(spacing) == shown.ndim - 1 else None,
        _alpha=None if alpha is None else alpha.copy(),
        _palette=raster.palette,
        _stored_channel_axis=axis,
        _placement=raster.placement,
    )


def stored_channel_axis(raster: Raster, channel_axis: ChannelAxis) -> int | None:
    """Return the channel axis of a raster's samples: the caller's, the file's, or the likeliest."""
    shape = raster.samples.shape
    if channel_axis == "auto":
        channel_axis = raster.channel_axis
    if channel_axis == "auto":
        channel_axis = unnamed_channel_axis(shape)
    if not 2 <= len(shape) - (channel_axis is not None) <= 3:
        raise InputError(
            f"an image needs 2 or 3 axes besides its channels, but this has shape {shape} with "
            f"channel axis {channel_axis}; save each time point of a series by itself"
        )
    return channel_index(shape, channel_axis)


def unnamed_channel_axis(shape: tuple[int, ...]) -> int | None:
    """Return the likeliest channel axis of an array whose axes have no names."""
    return -1 if len(shape) > 3 or (len(shape) == 3 and shape[-1] <= 4) else None


def without_nodata(samples: np.ndarray, nodata: float) -> np.ndarray:
    """Return False at the pixels of channels-last `samples` that `nodata` marks as missing."""
    with np.errstate(over="ignore"):  # a value beyond the dtype's range simply matches nothing
        missing = np.isnan(samples) if np.isnan(nodata) else samples == nodata
    # A pure red pixel is 0 in two bands, but no measurement is -9999 in any.
    could_be_measured = nodata == 0 or samples.dtype.kind == "u"
    return ~(missing.all(axis=-1) if could_be_measured else missing.any(axis=-1))


def narrowed(image: ImageFile, kept: np.ndarray) -> ImageFile:
    """Return `image` with the pixels that are not `kept` masked too."""
    return replace(image, mask=kept if image.mask is None else kept & image.mask)


def grid_shape(image: ImageFile) -> tuple[int, ...]:
    """Return the shape of an image without its channels."""
    return image.pixels.shape if image.channel_axis is None else image.pixels.shape[:-1]


def placement_of(image: ImageFile) -> Placement:
    """Return the metadata to write beside anything on the image's grid."""
    return replace(image._placement, spacing=image.spacing)


def require_image_file(like: object) -> None:
    """Refuse a `like` keyword that is neither None nor what `open_image` returns."""
    if like is not None and not isinstance(like, ImageFile):
        raise InputError(f"like must be an ImageFile from open_image; got {type(like).__name__}")


def require_same_size(shape: tuple[int, ...], image_shape: tuple[int, ...], subject: str) -> None:
    """Refuse a file that doesn't cover the image. `subject` starts the sentence: "the mask is"."""
    if shape != image_shape:
        is_turned = shape == image_shape[::-1]
        hint = "; it looks turned: draw on the image as a viewer shows it" if is_turned else ""
        raise InputError(
            f"{subject} {size_text(shape)} pixels, but the image is {size_text(image_shape)}: "
            f"the sizes must be the same{hint}"
        )


def size_text(shape: tuple[int, ...]) -> str:
    """Return a grid's size as viewers give it: width × height, then the number of slices."""
    return "×".join(map(str, shape[::-1]))
