"""Reading a classifier's scores, and tables of costs."""

from dataclasses import replace

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.io.formats.choice import read_raster
from segcrf.io.formats.reading import reading
from segcrf.io.image_file import ImageFile, as_image, channels_of
from segcrf.io.labels import label_raster, opaque_part, stored_values
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.palette import palette_colors
from segcrf.io.raster import Raster, can_hold, with_depth


def read_scores(path: PathLike, *, are_labels: bool = False) -> Raster:
    """Read probabilities, logits or a hard mask from an .npy, .npz, TIFF or PNG file."""
    with reading(path, "a file of scores") as file:
        raster = read_raster(file)
        if are_labels and raster.channel_axis != "auto":
            return as_scores(label_raster(raster, path), are_labels)
        if raster.palette is not None and _has_colors(raster):
            raise InputError(
                f"a palette image holds labels, not scores: pass {keyword('kind', 'labels')}"
            )
        return as_scores(grey_map(raster) or raster, are_labels)


def as_scores(raster: Raster, are_labels: bool) -> Raster:
    """Take a raster's samples as they are, with the colours of labels in its legend.

    Its `channel_axis` is that of the classes: the one that the file calls bands or channels, None
    for a volume with a voxel size, and otherwise -1.
    """
    axis, placement = raster.channel_axis, raster.placement
    # Plain pages may be classes as well as slices, but pages with a spacing are slices.
    is_volume = len(raster.samples.shape) == len(placement.spacing or ()) >= 3
    is_volume |= placement.scan_suffix is not None
    colors = dict(placement.legend.colors or placement.class_colors) if are_labels else {}
    if raster.palette is not None:
        colors = palette_colors(raster.palette, np.arange(len(raster.palette)))
    scores = Raster(
        raster.samples,
        axis if isinstance(axis, int) else None if is_volume else -1,
        valid=None if are_labels and raster.is_sparse else raster.valid,
        nan_is_nodata=raster.nan_is_nodata,
        placement=placement.with_legend(colors=colors),
    )
    return marking_nodata(scores, raster.nodata, are_labels)


def marking_nodata(scores: Raster, nodata: float | None, are_labels: bool) -> Raster:
    """Return `scores` with a no-data value, unless that is None. Labels pass theirs on."""
    if nodata is None:
        return scores
    label = int(nodata) if are_labels and can_hold(np.dtype(np.int32), nodata) else None
    return replace(scores, nodata=nodata, placement=scores.placement.with_legend(nodata=label))


def _has_colors(raster: Raster) -> bool:
    """Whether a palette file shows colours, and isn't only a shape on a clear layer."""
    assert raster.palette is not None
    colors = palette_colors(raster.palette, raster.samples)
    return bool(colors) and _opacity_of_shape(as_image(raster)) is None


def grey_map(raster: Raster) -> Raster | None:
    """Return the one score a pixel of a picture that is grey, or is a shape on a clear layer."""
    # tifffile marks the last of four bands as alpha, whatever they are. So alpha counts only in a
    # map of whole numbers that is grey besides.
    is_picture = isinstance(raster.channel_axis, int) and raster.colors in (1, 3)
    if raster.palette is None and not (is_picture and raster.samples.dtype.kind == "u"):
        return None
    image = as_image(raster)
    if (opacity := _opacity_of_shape(image)) is not None:
        return Raster(opacity, None, placement=raster.placement)
    if raster.palette is None and stored_values(raster) is None:
        return None
    grey = channels_of(image)[..., 0]
    return Raster(
        grey,
        None,
        nodata=raster.nodata if raster.palette is None else None,
        valid=image.mask,
        placement=raster.placement,
    )


def _opacity_of_shape(image: ImageFile) -> np.ndarray | None:
    inside = opaque_part(image)
    if inside is None or np.ptp(channels_of(image)[inside], axis=0).any():
        return None
    assert image._alpha is not None
    return with_depth(image._alpha / np.float32(image._alpha.max()), image._alpha.dtype)


def read_matrix(path: PathLike) -> np.ndarray:
    """Read a matrix from an .npy file, or from text with a row a line and commas or spaces."""
    with reading(path, "a table of numbers") as file:
        if file.suffix.lower() != ".npy":
            return np.loadtxt(file.read_text("utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
        return read_raster(file).samples
