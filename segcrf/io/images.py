"""Reading and writing images."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from segcrf.base.checks import ChannelAxis, real_array
from segcrf.base.errors import InputError, keyword, warn
from segcrf.io.atomic import PathLike, replacing
from segcrf.io.formats import read_raster
from segcrf.io.image_file import (
    ImageFile,
    as_image,
    grid_shape,
    placement_of,
    require_image_file,
    unnamed_channel_axis,
)
from segcrf.io.raster import Raster, full_scale, with_depth
from segcrf.io.reading import reading
from segcrf.io.tiff import write_tiff

TIFF_SUFFIXES = (".tif", ".tiff")
# Written by Pillow, at 8 bits, with the keywords that lose the least.
_EIGHT_BIT_FORMATS: dict[str, dict[str, Any]] = {
    ".jpg": {"quality": 95, "subsampling": 0},
    ".jpeg": {"quality": 95, "subsampling": 0},
    ".webp": {"lossless": True, "exact": True},
    ".bmp": {},
}
# Higher levels take several times as long and save a few percent.
PNG_LEVEL = 2
# A last axis this many times shorter than the others is more likely bands than columns.
_BANDS_ARE_SHORTER = 4


def open_image(path: PathLike, *, channel_axis: ChannelAxis = "auto") -> ImageFile:
    """Read an image, a stack or a many-band raster, with its mask and spacing.

    Parameters
    ----------
    path : str or path
        A PNG, JPEG, TIFF, WebP, GIF, BMP, Netpbm, JPEG 2000, .npy or .npz file.
    channel_axis : int, None or "auto"
        Which axis of the stored array holds channels; None for a volume. By default the file's
        metadata says. Where there is none, a last axis of length 1 to 4, or a fourth axis, is
        channels, and any other array of three axes is a volume.

    Raises
    ------
    InputError
        If the file is missing, damaged, no image, or too large for memory.
    """
    with reading(path, "an image") as file:
        raster = read_raster(file)
        if channel_axis == "auto":
            _warn_of_doubtful_axes(raster, path)
        if file.suffix.lower() in TIFF_SUFFIXES and _alpha_looks_measured(raster):
            if channel_axis != "auto":
                return as_image(replace(raster, has_alpha=False), channel_axis)
            warn(
                f"{path} marks its last band as alpha, though hardly a pixel is opaque: if the "
                f"band is data, pass {keyword('channel_axis', -1 if raster.channel_axis else 0)}"
            )
        return as_image(raster, channel_axis)


def read_image(path: PathLike) -> np.ndarray:
    """Return the pixels of `open_image`: what a viewer shows, at full depth and without alpha."""
    return open_image(path).pixels


def write_image(path: PathLike, pixels: ArrayLike, *, like: ImageFile | None = None) -> None:
    """Write an image, whole or not at all, in the format that the extension of `path` names.

    Parameters
    ----------
    path : str or path
        PNG holds 8 and 16 bits; JPEG, WebP and BMP hold 8; TIFF and .npy hold anything.
    pixels : array
        Channels last. Without `like`, a second or fourth channel is alpha in all but TIFF.
    like : ImageFile, optional
        The image that `pixels` was made from, whose alpha, order of axes, spacing and
        georeferencing carry over.

    Raises
    ------
    InputError
        If the format can't hold the pixels. They are never rescaled to fit.
    """
    array = real_array(pixels, "pixels")
    if not 2 <= array.ndim <= 4:
        raise InputError(f"can't write pixels of shape {array.shape}: they need 2 to 4 axes")
    require_image_file(like)
    axis = unnamed_channel_axis(array.shape)
    image = like or ImageFile(array, axis, _stored_channel_axis=axis)
    if array.shape != image.pixels.shape:
        raise InputError(f"pixels has shape {array.shape}, but like has {image.pixels.shape}")
    write_pixels(path, replace(image, pixels=array))


def write_pixels(path: PathLike, image: ImageFile) -> None:
    """Write an `ImageFile` with its alpha and metadata."""
    suffix = Path(path).suffix.lower()
    samples, axis = _stored_samples(image, suffix)
    with replacing(path) as draft:
        if suffix == ".npy":
            with draft.open("wb") as stream:
                np.save(stream, samples)
        elif suffix in TIFF_SUFFIXES:
            axes = list("ZYX"[-len(grid_shape(image)) :])
            if axis is not None:
                axes.insert(axis % samples.ndim, "C")
            has_alpha = image._alpha is not None
            write_tiff(draft, samples, "".join(axes), placement_of(image), has_alpha=has_alpha)
        elif suffix == ".png" and fits_png(image):
            draft.write_bytes(
                imagecodecs.png_encode(np.ascontiguousarray(samples), level=PNG_LEVEL)
            )
        elif suffix in _EIGHT_BIT_FORMATS and fits_png(image) and _fits_8_bits(samples, suffix):
            Image.fromarray(samples).save(draft, **_EIGHT_BIT_FORMATS[suffix])
        else:
            raise InputError(
                f"can't write {samples.dtype} pixels of shape {samples.shape} as {path}: .tif and "
                ".npy hold any image, .png holds uint8 and uint16, and .jpg, .webp and .bmp uint8"
            )


def image_suffix(image: ImageFile) -> str:
    """Return ".png" if a PNG can hold the image and its metadata, else ".tif"."""
    return ".png" if fits_png(image) and not placement_of(image).is_calibrated else ".tif"


def fits_png(image: ImageFile) -> bool:
    """Whether a PNG can hold the pixels of `image` as they are."""
    channels = 1 if image.channel_axis is None else image.pixels.shape[-1]
    has_room = channels <= 4 if image._alpha is None else channels in (1, 3)
    is_flat = len(grid_shape(image)) == 2
    return is_flat and has_room and image.pixels.dtype.name in ("bool", "uint8", "uint16")


def _fits_8_bits(samples: np.ndarray, suffix: str) -> bool:
    has_alpha = samples.ndim == 3 and samples.shape[-1] in (2, 4)
    return samples.dtype == np.uint8 and (suffix == ".webp" or not has_alpha)


def _stored_samples(image: ImageFile, suffix: str) -> tuple[np.ndarray, int | None]:
    """Return the array to store, with alpha as its last channel, and its channel axis."""
    samples = image.pixels
    if samples.dtype == bool and suffix != ".npy":
        samples = samples * np.uint8(255)
    samples = samples.reshape(*grid_shape(image), -1)
    if image._alpha is not None:
        alpha = with_depth(image._alpha, samples.dtype)
        samples = np.concatenate([samples, alpha[..., np.newaxis]], axis=-1)
    axis = image._stored_channel_axis if suffix in (".npy", *TIFF_SUFFIXES) else None
    if samples.shape[-1] == 1 and (axis is None or suffix != ".npy"):
        return samples[..., 0], None
    axis = -1 if axis is None else axis
    return np.moveaxis(samples, -1, axis), axis


def _alpha_looks_measured(raster: Raster) -> bool:
    """Some writers mark a fourth band, such as infrared, as alpha unless they are told not to."""
    if not raster.has_alpha or not isinstance(raster.channel_axis, int):
        return False
    alpha = raster.samples.take(-1, raster.channel_axis)
    is_partial = (alpha != 0) & (alpha != full_scale(alpha.dtype))
    return bool(is_partial.mean() > 0.9)


def _warn_of_doubtful_axes(raster: Raster, path: PathLike) -> None:
    shape = raster.samples.shape
    is_volume = raster.channel_axis == "auto" and len(shape) == 3 and shape[-1] > 4
    if is_volume and _BANDS_ARE_SHORTER * shape[-1] <= min(shape[:-1]):
        warn(
            f"{path} doesn't name its axes, and its shape {shape} is taken as a volume: if the "
            f"last axis holds bands, pass {keyword('channel_axis', -1)}"
        )
