"""Reading a classifier's scores, and tables of costs."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.io.formats.choice import read_raster
from segcrf.io.formats.reading import reading
from segcrf.io.image_file import (
    ImageFile,
    as_image,
    channels_of,
    grid_shape,
    missing_pixels,
    narrowed,
    placement_of,
    voids_of,
)
from segcrf.io.labels import label_raster, opaque_part, stored_values
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.palette import Color, palette_colors
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster, can_hold, with_depth


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """Scores with their axes as stored, and what the file says of them.

    Attributes
    ----------
    class_axis : int or None
        The axis that the file calls bands or channels; None for a volume with a voxel size, and
        otherwise -1.
    mask : ndarray of bool or None
        False where the file is fully transparent, or its mask band is 0.
    colors : dict
        The colours of a palette or RGB file's labels.
    """

    values: np.ndarray = field(repr=False)
    class_axis: int | None
    mask: np.ndarray | None = field(repr=False)
    nodata: float | None
    colors: dict[int, Color]
    placement: Placement
    nan_is_nodata: bool = False


def read_scores(path: PathLike, *, are_labels: bool = False) -> ScoreFile:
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


def as_scores(raster: Raster, are_labels: bool) -> ScoreFile:
    """Take a raster's samples as they are."""
    axis, placement = raster.channel_axis, raster.placement
    # Plain pages may be classes as well as slices, but pages with a spacing are slices.
    is_volume = len(raster.samples.shape) == len(placement.spacing or ()) == 3
    class_axis = axis if isinstance(axis, int) else None if is_volume else -1
    colors = dict(placement.legend.colors or placement.class_colors) if are_labels else {}
    if raster.palette is not None:
        colors = palette_colors(raster.palette, np.arange(len(raster.palette)))
    valid = None if are_labels and raster.is_sparse else raster.valid
    placement = placement.with_legend(colors=colors)
    scores = ScoreFile(
        raster.samples, class_axis, valid, None, colors, placement, raster.nan_is_nodata
    )
    return marking_nodata(scores, raster.nodata, are_labels)


def marking_nodata(scores: ScoreFile, nodata: float | None, are_labels: bool) -> ScoreFile:
    """Return `scores` with a no-data value, unless that is None. Labels pass theirs on."""
    if nodata is None:
        return scores
    label = int(nodata) if are_labels and can_hold(np.dtype(np.int32), nodata) else None
    return replace(scores, nodata=nodata, placement=scores.placement.with_legend(nodata=label))


def scored_grid(
    scores: ScoreFile, by_pixel: np.ndarray, image: ImageFile | None, spacing: Any
) -> tuple[ImageFile, ScoreFile]:
    """Return the `image` of some scores, or a blank, with the no-data and metadata of both files.

    `by_pixel` are the scores' values with the classes last. The scores are returned too, with all
    their no-data in their mask.
    """
    stored = Raster(
        by_pixel,
        by_pixel.ndim - 1,
        nodata=scores.nodata,
        valid=scores.mask,
        nan_is_nodata=scores.nan_is_nodata,
    )
    (mask, voids), cells = missing_pixels(stored, by_pixel), by_pixel.shape[:-1]
    grid = image or ImageFile(np.broadcast_to(False, cells), None)
    if voids is not None:  # labels mark these even on a clear ground
        grid = replace(grid, _alpha=None)
    if (shape := grid_shape(grid)) == cells:
        placement = scores.placement.on_grid(shape, spacing)
        placement = placement if image is None else placement.over(placement_of(image))
        unscored = voids = grid._voids if voids is None else voids | voids_of(grid)
    else:
        placement, unscored = scores.placement.enlarged_to(placement_of(grid)), voids
        nearest = np.ix_(
            *((2 * np.arange(n) + 1) * k // (2 * n) for n, k in zip(shape, cells, strict=True))
        )
        mask = None if mask is None else mask[nearest]
        voids = grid._voids if voids is None else voids[nearest] | voids_of(grid)
    nodata = grid._nodata if scores.nodata is None else scores.nodata
    grid = replace(
        grid, spacing=placement.spacing, _voids=voids, _nodata=nodata, _placement=placement
    )
    return narrowed(grid, mask), replace(scores, mask=None if unscored is None else ~unscored)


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


def read_table(path: PathLike) -> np.ndarray:
    """Read a matrix from an .npy file, or from text with a row a line and commas or spaces."""
    with reading(path, "a table of numbers") as file:
        if file.suffix.lower() != ".npy":
            return np.loadtxt(file.read_text("utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
        return read_raster(file).samples
