"""Reading and writing label images and masks."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy  # which loads `ndimage` only when it is used
from numpy.typing import ArrayLike

from segcrf.base.checks import integer_array
from segcrf.base.errors import InputError, warn
from segcrf.io.formats.choice import (
    SCAN_SUFFIXES,
    TIFF_SUFFIXES,
    read_raster,
    suffix_of,
    write_raster,
)
from segcrf.io.formats.reading import reading
from segcrf.io.image_file import (
    ImageFile,
    as_image,
    channels_of,
    placement_like,
    placement_of,
    require_same_size,
    voids_of,
)
from segcrf.io.label_coding import LabelCoding
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.palette import COLOR_PLACES, Color, color_of_code, palette_colors
from segcrf.io.placement import Legend, Placement
from segcrf.io.raster import Raster, on_axes_of

# An RGB file with more colours than a palette holds is a photo, or has blended edges.
_MOST_COLORS = 256
# A classifier's raw labels can change at most pixels too, but among few values.
_MOST_SPECKLED = 32
_SHAPE_LABEL = 255
_FAINTEST_LABEL = 16


def read_labels(path: PathLike) -> np.ndarray:
    """Read a label image or volume as an array of integers.

    The labels are the stored values: the indices of a palette file, not its colours. In an RGB
    file that isn't grey, each colour is the label ``0xRRGGBB``, and a warning says so. A shape on a
    clear layer is read from its alpha, and a black and white JPEG gives 0 and 255.

    Raises
    ------
    InputError
        If the file can't be read, holds fractions, or looks like a photo.
    """
    return open_labels(path).pixels


def open_labels(path: PathLike, image_at: Placement | None = None) -> ImageFile:
    """Like `read_labels`, with the pixels that are no-data masked, and the file's metadata."""
    with reading(path, "a label image") as file:
        stored = on_axes_of(read_raster(file), image_at)
        image = as_image(label_raster(stored, path), None)
        values = image.pixels
        if stored.alpha is not None and not stored.placement.has_position:
            # What is left clear on a painted layer is its background.
            values = np.where(voids_of(image), 0, values)
            image = replace(image, _voids=None, _has_mask_band=False)
        if values.dtype.kind == "f" and image._voids is not None:  # NaN, for one, is no integer
            values = np.where(image._voids & ~(np.abs(values) < 2**31), 0, values)
        mask = None if image._voids is None else ~image._voids
        return replace(image, pixels=integer_array(values, "a label image"), mask=mask)


def known_labels(path: PathLike, image_at: Placement | None = None) -> ImageFile:
    """Open labels to learn from or to score, and warn of those that are masked."""
    labels = open_labels(path, image_at)
    if labels.mask is not None:
        count = labels.mask.size - np.count_nonzero(labels.mask)
        warn(f"{path} marks {count:,} pixels as no-data, which are left out")
    return labels


def label_raster(raster: Raster, path: PathLike) -> Raster:
    """Return the file `path` with one label a pixel: its stored value, its colour or its alpha."""
    if raster.is_lossy and Path(path).suffix.lower() != ".webp":
        if (white := _white_part(raster)) is not None:
            return Raster(white * np.uint8(_SHAPE_LABEL), None, placement=raster.placement)
        warn(f"{path} has lossy compression, which invents labels along edges: use PNG")
    values, colors = stored_values(raster), raster.placement.class_colors
    valid = None if raster.is_sparse else raster.valid
    if raster.palette is not None:
        assert values is not None
        colors, is_clear = palette_colors(raster.palette, values), raster.palette[:, 3] == 0
        # A clear index 0 is background as it stands. Another is no-data, or surrounds a shape.
        if raster.nodata is None and not is_clear[0] and (clear := is_clear.take(values)).any():
            if (shape := _shape_in_alpha(as_image(raster))) is not None:
                return Raster(shape, None, placement=raster.placement)
            valid = ~clear
    elif raster.placement.legend.is_rgb:
        values, colors = _colors_as_labels(as_image(raster).pixels)
    elif values is None or raster.alpha is not None:
        image = as_image(raster)
        if (shape := _shape_in_alpha(image)) is not None:
            return Raster(shape, None, placement=raster.placement)
        if raster.alpha is not None:
            valid = image.mask
        if values is None:
            values, colors = _colors_as_labels(image.pixels)
            warn(f"{path} holds colours, not labels: each colour is read as the label 0xRRGGBB")
    placement = replace(raster.placement, legend=Legend(colors))
    return Raster(
        np.ascontiguousarray(values),
        None,
        nodata=raster.nodata,
        valid=valid,
        nan_is_nodata=raster.nan_is_nodata,
        placement=placement,
    )


def _white_part(raster: Raster) -> np.ndarray | None:
    """Return the mask in a picture that was black and white before it was compressed."""
    grey = stored_values(raster)
    if grey is None or grey.dtype != np.uint8 or raster.has_transparency or grey.max() < 255:
        return None
    # Edges and their ripples pass through the greys, but a third label fills an area with one.
    greyness = scipy.ndimage.minimum_filter(np.minimum(grey, 255 - grey), 4)
    return grey > 127 if greyness.max() < _FAINTEST_LABEL else None


def opaque_part(image: ImageFile) -> np.ndarray | None:
    """Return the painted part of a layer that is partly clear. On a map, clear means no-data."""
    if image._alpha is None or image._placement.geo_tags:
        return None
    inside = image._alpha > image._alpha.max() / 2  # the whole layer may be translucent
    return inside if inside.any() and not inside.all() else None


def _shape_in_alpha(image: ImageFile) -> np.ndarray | None:
    """Return the mask that a clear layer holds in its alpha, as one colour or as a cut-out."""
    if (inside := opaque_part(image)) is None:
        return None
    painted = channels_of(image)[inside]
    if (painted == painted[0]).all():
        is_grey_id = np.ptp(painted[0]) == 0 and painted[0, 0] > 0
        return inside * (painted[0, 0] if is_grey_id else np.uint8(_SHAPE_LABEL))
    return inside * np.uint8(_SHAPE_LABEL) if _is_photo(painted) else None


def _is_photo(pixels: np.ndarray) -> bool:
    """Whether a list of pixels has too many colours for labels, or too few runs of one."""
    count = len(np.unique(pixels.astype(np.int64) @ (1 << 16) ** np.arange(pixels.shape[1])))
    is_grainy = (pixels[1:] != pixels[:-1]).any(axis=-1).mean() > 0.5
    return (count > _MOST_COLORS and pixels.shape[1] > 1) or (count > _MOST_SPECKLED and is_grainy)


def read_mask(
    path: PathLike, shape: tuple[int, ...], image_at: Placement | None = None
) -> np.ndarray:
    """Return True where a file is not zero (black), fully transparent or no-data.

    `shape` is that of the grid it is for. One flat mask serves every slice of a volume.
    """
    with reading(path, "a mask") as file:
        raster = on_axes_of(read_raster(file), image_at)
        image = as_image(raster)
        values = stored_values(raster) if raster.palette is None else None
        if values is None:
            values = channels_of(image).max(axis=-1)
        # Compression leaves ripples around the edges of the white parts.
        kept = values > values.max() / 2 if raster.is_lossy else np.nan_to_num(values) != 0
        if image._alpha is not None and image.mask is not None:
            # A shape painted in black on a clear layer is told by its alpha alone.
            kept = kept & image.mask if (kept & image.mask).any() else image.mask
        elif image.mask is not None and image.mask.shape == kept.shape:
            kept &= image.mask
        require_same_size(kept.shape, shape[-kept.ndim :], "the mask is")
        return np.broadcast_to(kept, shape)


def write_labels(
    path: PathLike,
    labels: ArrayLike,
    *,
    colors: Mapping[int, Color] | None = None,
    like: ImageFile | None = None,
    palette: bool = True,
) -> None:
    """Write labels so that `read_labels` returns them, whole or not at all.

    Parameters
    ----------
    path : str or path
        A .png holds 2-D labels from 0 to 65,535; a .tif, .nii.gz or .npy holds any.
    labels : array of int
        An image or a volume.
    colors : mapping, optional
        The (red, green, blue) of some labels, from 0 to 255.
    like : ImageFile, optional
        The image that was labelled. Its no-data, axes, spacing, position and dpi carry over, with
        a warning for what the format can't hold.
    palette : bool
        Up to 255, PNG and TIFF get a palette: the values are the labels, and a viewer shows
        colours. False gives a plain grey file, which training code expects.
    """
    array = integer_array(labels, "labels")
    if array.ndim not in (2, 3) and like is None:
        raise InputError(f"labels must have 2 or 3 axes to be written; got shape {array.shape}")
    placement = placement_like(like, array, "labels")
    if colors is not None and not palette:
        raise InputError("colors need a palette: leave out one of colors and palette=False")
    legend = Legend({} if colors is None else colors, has_palette=palette)
    _write(path, array, replace(placement, legend=legend), like)


def write_in_palette(path: PathLike, image: ImageFile) -> None:
    """Write an image that has only the colours of its file's palette as indices of that palette."""
    assert image._palette is not None
    usable = np.flatnonzero(np.arange(len(image._palette)) != image._nodata)
    codes, first = np.unique(image._palette[usable, :3] @ COLOR_PLACES, return_index=True)
    indices = usable[first].take(np.searchsorted(codes, image.pixels @ COLOR_PLACES), mode="clip")
    placement = replace(placement_of(image), legend=Legend(dict(enumerate(image._palette[:, :3]))))
    if image._nodata is None:
        _write(path, indices, placement, image)
    else:
        nodata = int(image._nodata)
        _write(path, np.where(voids_of(image), nodata, indices), placement, None, nodata)


def _write(
    path: PathLike,
    labels: np.ndarray,
    placement: Placement,
    like: ImageFile | None,
    nodata: int | None = None,
) -> None:
    """Write labels as they are. The voids of `like` are marked in whichever way that allows."""
    suffix, valid = suffix_of(path), None
    if like is not None and like._voids is not None and suffix not in SCAN_SUFFIXES:
        hidden = labels[like._voids]
        if (hidden == hidden[0]).all() and np.count_nonzero(labels == hidden[0]) == hidden.size:
            nodata = int(hidden[0])
        elif like._alpha is None or suffix != ".png":
            valid = ~like._voids
    coding = LabelCoding.of([int(labels.min()), int(labels.max())], placement, suffix, nodata)
    if not (
        suffix in (".npy", *TIFF_SUFFIXES, *SCAN_SUFFIXES)
        or (suffix == ".png" and labels.ndim == 2 and coding.fits_png)
    ):
        raise InputError(
            f"can't write labels from {labels.min()} to {labels.max()} of shape {labels.shape} as "
            f"{path}: .png holds 2-D labels from 0 to 65,535, and .tif, .nii.gz and .npy hold any"
        )
    write_raster(path, replace(coding.raster(coding.samples(labels)), valid=valid))


def labels_suffix(labels: np.ndarray, like: ImageFile, ids: Collection[int] = ()) -> str:
    """Return the extension of the plainest format for the labels, other `ids` and `like`."""
    placement = placement_of(like)
    if placement.scan_suffix:
        return placement.scan_suffix
    extremes = [int(labels.min()), int(labels.max()), placement.legend.nodata or 0, *ids]
    fits_png = labels.ndim == 2 and all(0 <= value < 2**16 for value in extremes)
    return ".png" if fits_png and not placement.is_calibrated else ".tif"


def stored_values(raster: Raster) -> np.ndarray | None:
    """Return the one number that each pixel stores, or None if its channels differ."""
    samples, axis = raster.samples, raster.channel_axis
    if axis == "auto":
        axis = -1 if samples.ndim > 2 and samples.shape[-1] in (1, 3) else None
    if axis is None:
        return samples
    bands = enumerate(np.moveaxis(samples, axis, 0))
    first, *others = (band for index, band in bands if index != raster.alpha)
    return first if all(np.array_equal(first, other) for other in others) else None


def _colors_as_labels(rgb: np.ndarray) -> tuple[np.ndarray, dict[int, Color]]:
    if rgb.dtype != np.uint8 or rgb.shape[-1] != 3:
        raise InputError(
            f"a label image needs one channel, but this has {rgb.shape[-1]} of {rgb.dtype}"
        )
    codes = rgb @ COLOR_PLACES
    used = np.unique(codes)
    if (count := len(used)) > _MOST_COLORS:
        raise InputError(
            f"its {count:,} colours make it a photo, not a label image: save labels as a grey or "
            "palette PNG"
        )
    return codes, {code: color_of_code(code) for code in used.tolist()}
