"""Reading and writing images."""

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, real_array
from segcrf.base.errors import InputError, keyword, warn
from segcrf.io.derived import as_cutout, as_raster, limit_alpha, with_pixels
from segcrf.io.display import Display
from segcrf.io.formats.choice import (
    SCAN_SUFFIXES,
    TIFF_SUFFIXES,
    read_raster,
    suffix_of,
    write_raster,
)
from segcrf.io.formats.pictures import EIGHT_BIT_FORMATS
from segcrf.io.formats.reading import reading
from segcrf.io.image_file import (
    ImageFile,
    as_image,
    channels_of,
    grid_shape,
    placement_like,
    placement_of,
    unnamed_channel_axis,
)
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster

# A last axis this many times shorter than the others is more likely bands than columns.
_BANDS_ARE_SHORTER = 2


def open_image(path: PathLike, *, channel_axis: ChannelAxis = "auto") -> ImageFile:
    """Read an image, a stack or a many-band raster, with its mask and spacing.

    Parameters
    ----------
    path : str or path
        A PNG, JPEG, HEIC, TIFF, WebP, GIF, BMP, Netpbm, JPEG 2000, NIfTI, NRRD, MetaImage, Zarr,
        .npy or .npz file; or a DICOM series, by its folder or any of its files.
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
        warn_of_doubtful_axes(raster, channel_axis, path)
        return as_image(raster, channel_axis)


def read_image(path: PathLike) -> np.ndarray:
    """Return the pixels of `open_image`: what a viewer shows, at full depth and without alpha."""
    return open_image(path).pixels


def write_image(path: PathLike, pixels: ArrayLike, *, like: ImageFile | None = None) -> None:
    """Write an image, whole or not at all, in the format that the extension of `path` names.

    Parameters
    ----------
    path : str or path
        PNG holds 8 and 16 bits; JPEG, WebP and BMP hold 8; TIFF, NIfTI and .npy hold anything.
    pixels : array
        Channels last. Without `like`, a second or fourth channel is alpha in all but TIFF.
    like : ImageFile, optional
        The image that `pixels` was made from, whose alpha, no-data, axes, spacing, position,
        colour profile and dpi carry over, with a warning for what the format can't hold. `pixels`
        has its shape, or is an RGBA cut-out of it.

    Raises
    ------
    InputError
        If the format can't hold the pixels. They are never rescaled to fit.
    """
    array = real_array(pixels, "pixels")
    if not 2 <= array.ndim <= (4 if like is None else 5):
        raise InputError(f"can't write pixels of shape {array.shape}: they need 2 to 4 axes")
    placement = placement_like(like)
    if like is None:
        axis = unnamed_channel_axis(array.shape)
        image = ImageFile(array, axis, _stored_channel_axis=axis)
    elif array.shape == like.pixels.shape:
        image = with_pixels(like, array)
    elif array.shape == (*grid_shape(like), 4):
        limit_alpha(array := array.copy(), like)
        image = as_cutout(array, placement)
    else:
        raise InputError(f"pixels has shape {array.shape}, but like has {like.pixels.shape}")
    write_pixels(path, image)


def write_pixels(path: PathLike, image: ImageFile) -> None:
    """Write an `ImageFile` with its alpha and metadata."""
    suffix = suffix_of(path)
    if not _fits(image, suffix):
        raise InputError(
            f"can't write {image.pixels.dtype} pixels of shape {image.pixels.shape} as {path}: "
            ".tif, .nii.gz and .npy hold any image, .png holds uint8 and uint16, and .jpg, .webp "
            "and .bmp uint8"
        )
    has_channels = channels_of(image).shape[-1] > 1 or image._alpha is not None
    keeps_axis = suffix == ".npy" or (suffix in TIFF_SUFFIXES and has_channels)
    write_raster(path, as_raster(image, suffix, image._stored_channel_axis if keeps_axis else None))


def write_picture(path: PathLike, rgb: np.ndarray, like: ImageFile) -> None:
    """Write a drawing of an image, such as an overlay, with that image's colour profile and dpi."""
    shown = placement_of(like)
    placement = Placement(dpi=shown.dpi, display=Display(shown.display.profile_for(3)))
    write_raster(path, Raster(rgb, 2, placement=placement))


def image_suffix(image: ImageFile) -> str:
    """Return the extension of the plainest format that holds the image and its metadata."""
    placement = placement_of(image)
    if placement.scan_suffix and image._alpha is None:
        return placement.scan_suffix
    is_plain = not placement.is_calibrated and not image._has_mask_band
    return ".png" if is_plain and _fits(image, ".png") else ".tif"


def _fits(image: ImageFile, suffix: str) -> bool:
    """Whether a format can hold the pixels of `image` as they are."""
    if suffix in (".npy", *TIFF_SUFFIXES, *SCAN_SUFFIXES):
        return True
    colors, dtype = channels_of(image).shape[-1], image.pixels.dtype.name
    has_room = colors <= 4 if image._alpha is None else colors in (1, 3)
    if not has_room or len(grid_shape(image)) != 2:
        return False
    if suffix == ".png":
        return dtype in ("bool", "uint8", "uint16")
    has_alpha = image._alpha is not None or colors in (2, 4)
    is_shallow = suffix in EIGHT_BIT_FORMATS and dtype in ("bool", "uint8")
    return is_shallow and (suffix == ".webp" or not has_alpha)


def warn_of_doubtful_axes(raster: Raster, channel_axis: ChannelAxis, path: PathLike) -> None:
    """Say so if an array that may well hold bands is about to be taken as a volume."""
    shape = raster.samples.shape
    is_volume = channel_axis == raster.channel_axis == "auto" and len(shape) == 3 and shape[-1] > 4
    if is_volume and _BANDS_ARE_SHORTER * shape[-1] <= min(shape[:-1]):
        warn(
            f"{path} doesn't name its axes, and its shape {shape} is taken as a volume: if the "
            f"last axis holds bands, pass {keyword('channel_axis', -1)}; "
            f"if not, {keyword('channel_axis', None)}"
        )
