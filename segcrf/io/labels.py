"""Reading and writing label images and masks."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from segcrf.base.checks import integer_array, require_shape
from segcrf.base.errors import InputError, warn
from segcrf.io.atomic import PathLike, replacing
from segcrf.io.formats import read_raster
from segcrf.io.image_file import (
    ImageFile,
    as_image,
    grid_shape,
    placement_of,
    require_image_file,
    require_same_size,
)
from segcrf.io.images import PNG_LEVEL, TIFF_SUFFIXES, write_pixels
from segcrf.io.palette import Color, color_table
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster
from segcrf.io.reading import reading
from segcrf.io.tiff import write_tiff

# An RGB file with more colours than a palette holds is a photo, or has blended edges.
_MOST_COLORS = 256
_COLOR_PLACES = np.array([1 << 16, 1 << 8, 1], np.int32)


def read_labels(path: PathLike) -> np.ndarray:
    """Read a label image or volume as an array of integers.

    The labels are the stored values: the indices of a palette file, not its colours. In an RGB
    file that isn't grey, each colour is the label ``0xRRGGBB``, and a warning says so.

    Raises
    ------
    InputError
        If the file can't be read, holds fractions, or looks like a photo.
    """
    with reading(path, "a label image") as file:
        values = label_values(read_raster(file), path)
        return integer_array(np.ascontiguousarray(values), "a label image")


def label_values(raster: Raster, path: PathLike) -> np.ndarray:
    """Return the label of each pixel of the file `path`: its stored value, or else its colour."""
    if raster.is_lossy and Path(path).suffix.lower() != ".webp":
        warn(f"{path} has lossy compression, which invents labels along edges: use PNG")
    values = stored_values(raster)
    if values is None:
        values = _color_codes(as_image(raster).pixels)
        warn(f"{path} holds colours, not labels: each colour is read as the label 0xRRGGBB")
    return values


def read_mask(path: PathLike, shape: tuple[int, ...]) -> np.ndarray:
    """Return True where a file is neither zero (black) nor fully transparent.

    `shape` is that of the grid it is for. One flat mask serves every slice of a volume.
    """
    with reading(path, "a mask") as file:
        raster = read_raster(file)
        image = as_image(raster)
        values = stored_values(raster) if raster.palette is None else None
        if values is None:
            values = image.pixels.reshape(*grid_shape(image), -1).max(axis=-1)
        # Compression leaves ripples around the edges of the white parts.
        kept = values > values.max() / 2 if raster.is_lossy else np.nan_to_num(values) != 0
        if image._alpha is not None and image.mask is not None:
            # A shape painted in black on a clear layer is told by its alpha alone.
            kept = kept & image.mask if (kept & image.mask).any() else image.mask
        require_same_size(kept.shape, shape[-kept.ndim :], "the mask is")
        return np.broadcast_to(kept, shape)


def write_labels(
    path: PathLike,
    labels: ArrayLike,
    *,
    colors: Mapping[int, Color] | None = None,
    like: ImageFile | None = None,
) -> None:
    """Write labels so that `read_labels` returns them, whole or not at all.

    Parameters
    ----------
    path : str or path
        A .png holds 2-D labels from 0 to 65,535; a .tif or .npy holds any. Up to 255, PNG and TIFF
        get a palette: the values are the labels, and a viewer shows colours.
    labels : array of int
        An image or a volume.
    colors : mapping, optional
        The (red, green, blue) of some labels, from 0 to 255.
    like : ImageFile, optional
        The image that was labelled. A TIFF takes over its spacing and georeferencing.
    """
    array = _narrowest(integer_array(labels, "labels"))
    if array.ndim not in (2, 3):
        raise InputError(f"labels must have 2 or 3 axes to be written; got shape {array.shape}")
    require_image_file(like)
    if like is not None:
        require_shape(array, grid_shape(like), "labels", "like")
    suffix = Path(path).suffix.lower()
    palette = color_table(colors) if array.dtype == np.uint8 else None
    if suffix in TIFF_SUFFIXES:
        placement = Placement() if like is None else placement_of(like)
        with replacing(path) as draft:
            write_tiff(draft, array, "ZYX"[-array.ndim :], placement, palette=palette)
    elif suffix == ".png" and array.ndim == 2 and palette is not None:
        picture = Image.fromarray(array)
        picture.putpalette(palette.tobytes())
        with replacing(path) as draft:
            picture.save(draft, compress_level=PNG_LEVEL)
    elif suffix == ".npy" or (suffix == ".png" and _fits_png(array)):
        write_pixels(path, ImageFile(array, None))
    else:
        raise InputError(
            f"can't write labels from {array.min()} to {array.max()} of shape {array.shape} as "
            f"{path}: .png holds 2-D labels from 0 to 65,535, and .tif and .npy hold any"
        )


def write_in_palette(path: PathLike, image: ImageFile) -> None:
    """Write an image that has only the colours of its file's palette as indices of that palette."""
    assert image._palette is not None
    codes, first = np.unique(image._palette[:, :3] @ _COLOR_PLACES, return_index=True)
    indices = first[np.searchsorted(codes, image.pixels @ _COLOR_PLACES)]
    write_labels(path, indices, colors=dict(enumerate(image._palette[:, :3])), like=image)


def labels_suffix(labels: np.ndarray, like: ImageFile | None) -> str:
    """Return ".png" if a PNG can hold the labels and the metadata of `like`, else ".tif"."""
    is_calibrated = like is not None and placement_of(like).is_calibrated
    return ".png" if _fits_png(labels) and not is_calibrated else ".tif"


def stored_values(raster: Raster) -> np.ndarray | None:
    """Return the one number that each pixel stores, or None if its channels differ."""
    samples, axis = raster.samples, raster.channel_axis
    if axis == "auto":
        axis = -1 if samples.ndim > 2 and samples.shape[-1] in (1, 3) else None
    if axis is None:
        return samples
    first, *others = np.moveaxis(samples, axis, 0)[: -1 if raster.has_alpha else None]
    return first if all(np.array_equal(first, other) for other in others) else None


def _color_codes(rgb: np.ndarray) -> np.ndarray:
    if rgb.dtype != np.uint8 or rgb.shape[-1] != 3:
        raise InputError(
            f"a label image needs one channel, but this has {rgb.shape[-1]} of {rgb.dtype}"
        )
    codes = rgb @ _COLOR_PLACES
    if (count := len(np.unique(codes))) > _MOST_COLORS:
        raise InputError(
            f"its {count:,} colours make it a photo, not a label image: save labels as a grey or "
            "palette PNG"
        )
    return codes


def _fits_png(labels: np.ndarray) -> bool:
    return labels.ndim == 2 and labels.min() >= 0 and labels.max() < 2**16


def _narrowest(labels: np.ndarray) -> np.ndarray:
    low, high = labels.min(), labels.max()
    for dtype in (np.uint8, np.uint16, np.int32):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return labels.astype(dtype, copy=False)
    return labels
