"""An image with what its file says about it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from segcrf.base.checks import ChannelAxis, channel_index, require_shape
from segcrf.base.errors import InputError
from segcrf.io.display import Band, Display
from segcrf.io.placement import Placement
from segcrf.io.raster import ROUNDING, Raster, can_hold, full_scale

_HIGHEST_FLOAT32 = float(np.finfo(np.float32).max)
_NEAR_HIGHEST_FLOAT32 = _HIGHEST_FLOAT32 * (1 - 2 * ROUNDING)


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
        False where the file is fully transparent or marks no-data; None if nowhere.
    spacing : tuple of float or None
        The pixel size along each axis, in the file's unit; None if the file doesn't say. It is
        infinite between the frames of a time-lapse, so that tasks don't smooth across them.
    """

    pixels: np.ndarray = field(repr=False)
    channel_axis: int | None
    mask: np.ndarray | None = field(default=None, repr=False)
    spacing: tuple[float, ...] | None = None
    _alpha: np.ndarray | None = field(default=None, repr=False)
    _alpha_index: int | None = field(default=None, repr=False)
    # Unlike `mask`, which callers narrow, these are the pixels that stay no-data in every output.
    _voids: np.ndarray | None = field(default=None, repr=False)
    _nodata: float | None = field(default=None, repr=False)
    _has_mask_band: bool = field(default=False, repr=False)
    _palette: np.ndarray | None = field(default=None, repr=False)
    _stored_channel_axis: int | None = field(default=None, repr=False)
    _placement: Placement = field(default_factory=Placement, repr=False)


def as_image(raster: Raster, channel_axis: ChannelAxis = "auto") -> ImageFile:
    """Return a raster as a viewer shows it."""
    axis = stored_channel_axis(raster, channel_axis)
    stored = raster.samples
    samples = stored[..., np.newaxis] if axis is None else np.moveaxis(stored, axis, -1)
    alpha, alpha_index = None, raster.alpha if axis == raster.channel_axis else None
    if alpha_index is not None:
        samples, alpha = np.delete(samples, alpha_index, axis=-1), samples[..., alpha_index].copy()
    if alpha is not None and raster.is_premultiplied:
        samples = _unmultiplied(samples, alpha)
    if raster.palette is None:
        shown = raster.to_shown(samples)
    else:
        shown = raster.palette[:, :3].take(samples[..., 0], axis=0)
        if raster.palette[:, 3].min() < 255:
            alpha = raster.palette[:, 3].take(samples[..., 0])
    mask, voids = _missing_pixels(raster, samples, alpha)
    is_grey = shown.shape[-1] == 1
    placement = raster.placement.on_grid(samples.shape[:-1])
    return ImageFile(
        np.ascontiguousarray(shown[..., 0] if is_grey else shown),
        channel_axis=None if is_grey else -1,
        mask=mask,
        spacing=placement.spacing,
        _alpha=alpha,
        _alpha_index=alpha_index,
        _voids=voids,
        _nodata=raster.nodata,
        _has_mask_band=raster.has_band_for(samples.shape[:-1]),
        _palette=raster.palette,
        _stored_channel_axis=axis,
        _placement=placement,
    )


def _missing_pixels(
    raster: Raster, samples: np.ndarray, alpha: np.ndarray | None = None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the mask and the voids of a raster's channels-last `samples`; None where needless."""
    grid = samples.shape[:-1]
    band = raster.valid if raster.has_band_for(grid) else None
    opaque = None if alpha is None else alpha > 0
    measured = _without_nodata(samples, raster.nodata), _without_lowest(samples, raster)
    mask = _common([*measured, band, opaque], grid)
    # NaN stays out of the mask, for the tasks to count and warn of.
    has_nan = raster.nan_is_nodata and samples.dtype.kind == "f"
    present = _common([mask, ~np.isnan(samples).any(axis=-1) if has_nan else None], grid)
    return mask, None if present is None else ~present


def _common(masks: list[np.ndarray | None], grid: tuple[int, ...]) -> np.ndarray | None:
    """Return the pixels that all `masks` keep, or None if that is all of them."""
    partial = [np.broadcast_to(mask, grid) for mask in masks if mask is not None and not mask.all()]
    return np.logical_and.reduce(partial) if partial else None


def _unmultiplied(samples: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    white = full_scale(samples.dtype)
    straight = samples * (white / np.where(alpha > 0, alpha, white))[..., np.newaxis]
    whole = straight if samples.dtype.kind == "f" else np.rint(straight.clip(max=white))
    return whole.astype(samples.dtype)


def stored_channel_axis(raster: Raster, channel_axis: ChannelAxis) -> int | None:
    """Return the channel axis of a raster's samples: the caller's, the file's, or the likeliest."""
    shape = raster.samples.shape
    if channel_axis == "auto":
        channel_axis = raster.channel_axis
    if channel_axis == "auto":
        channel_axis = unnamed_channel_axis(shape)
    is_told = raster.channel_axis == "auto" and channel_axis is None
    most = 4 if raster.placement.is_time_lapse or is_told else 3
    if not 2 <= len(shape) - (channel_axis is not None) <= most:
        raise InputError(
            f"an image needs 2 or 3 axes besides its channels and time, but this has shape {shape} "
            f"with channel axis {channel_axis}"
        )
    return channel_index(shape, channel_axis, most)


def unnamed_channel_axis(shape: tuple[int, ...]) -> int | None:
    """Return the likeliest channel axis of an array whose axes have no names."""
    return -1 if len(shape) > 3 or (len(shape) == 3 and shape[-1] <= 4) else None


def _without_lowest(samples: np.ndarray, raster: Raster) -> np.ndarray | None:
    """Return False at the lowest float32 or beyond, which is no measurement even with no tag."""
    if samples.dtype.kind != "f":
        return None
    lowest = max(float(np.finfo(samples.dtype).min), -_NEAR_HIGHEST_FLOAT32)
    missing = (samples <= lowest) & (samples > -np.inf)
    # In a bare array of logits, it is how networks rule out one class.
    return np.asarray(~(missing.any(axis=-1) if raster.nan_is_nodata else missing.all(axis=-1)))


def _without_nodata(samples: np.ndarray, nodata: float | None) -> np.ndarray | None:
    """Return False where channels-last `samples` are `nodata`; None if they can't be."""
    if nodata is None or not can_hold(samples.dtype, nodata):
        return None
    if np.isnan(nodata):
        missing = np.isnan(samples)
    elif math.isclose(abs(nodata), _HIGHEST_FLOAT32, rel_tol=ROUNDING):
        missing = samples * math.copysign(1, nodata) >= _NEAR_HIGHEST_FLOAT32
    else:
        missing = samples == nodata
    # A pure red pixel is 0 in two bands, but no measurement is -9999 in any.
    could_be_measured = nodata == 0 or samples.dtype.kind == "u"
    return ~(missing.all(axis=-1) if could_be_measured else missing.any(axis=-1))


def with_nodata(image: ImageFile, nodata: float) -> ImageFile:
    """Return `image` with a no-data value of the caller's."""
    kept = _common([_without_nodata(channels_of(image), nodata)], grid_shape(image))
    return replace(
        narrowed(image, kept),
        _voids=image._voids if kept is None else voids_of(image) | ~kept,
        _nodata=nodata,
        # A file has one no-data value, so what another marks needs a mask band, in every window.
        _has_mask_band=image._has_mask_band or image._nodata not in (None, nodata),
    )


def voids_of(image: ImageFile) -> np.ndarray:
    """Return True at the pixels for which the file has no data."""
    return np.zeros(grid_shape(image), bool) if image._voids is None else image._voids


def narrowed(image: ImageFile, kept: np.ndarray | None) -> ImageFile:
    """Return `image` with the pixels that are not `kept` masked too."""
    if kept is None:
        return image
    return replace(image, mask=kept if image.mask is None else kept & image.mask)


def channels_of(image: ImageFile) -> np.ndarray:
    """Return the pixels with an axis of channels, even if they are grey."""
    return image.pixels[..., np.newaxis] if image.channel_axis is None else image.pixels


def grid_shape(image: ImageFile) -> tuple[int, ...]:
    """Return the shape of an image without its channels."""
    return image.pixels.shape if image.channel_axis is None else image.pixels.shape[:-1]


def placement_of(image: ImageFile) -> Placement:
    """Return the metadata to write beside anything on the image's grid."""
    return replace(image._placement, spacing=image.spacing)


def calibration_of(image: ImageFile) -> Display | None:
    """Return what turns each channel's pixels into what they measure, if the file says."""
    display = image._placement.display
    bands = tuple(band for index, band in enumerate(display.bands) if index != image._alpha_index)
    is_calibrated = "cf" in display.calibration or any(band[1:] != Band()[1:] for band in bands)
    return replace(display, bands=bands) if is_calibrated else None


def placement_like(like: object, labels: np.ndarray | None = None, name: str = "") -> Placement:
    """Return the placement of a caller's `like`, whose grid any `labels` must cover."""
    if like is None:
        return Placement()
    if not isinstance(like, ImageFile):
        raise InputError(f"like must be an ImageFile from open_image; got {type(like).__name__}")
    if labels is not None:
        require_shape(labels, grid_shape(like), name, "like")
    return placement_of(like)


def require_same_size(shape: tuple[int, ...], image_shape: tuple[int, ...], subject: str) -> None:
    """Refuse a file that doesn't cover the image. `subject` starts the sentence: "the mask is"."""
    if shape != image_shape:
        is_turned = shape == image_shape[::-1]
        hint = "; it looks turned: draw on the image as a viewer shows it" if is_turned else ""
        raise InputError(
            f"{subject} {_size_text(shape)} pixels, but the image is {_size_text(image_shape)}: "
            f"the sizes must be the same{hint}"
        )


def _size_text(shape: tuple[int, ...]) -> str:
    """Return a grid's size as viewers give it: width × height, then the number of slices."""
    return "×".join(map(str, shape[::-1]))
