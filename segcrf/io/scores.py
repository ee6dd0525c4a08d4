"""Reading a classifier's scores, and tables of costs."""

from dataclasses import dataclass, field

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.io.archive import read_npy
from segcrf.io.atomic import PathLike
from segcrf.io.formats import read_raster
from segcrf.io.image_file import as_image
from segcrf.io.labels import label_values, stored_values
from segcrf.io.palette import Color, palette_colors
from segcrf.io.placement import Placement
from segcrf.io.reading import reading


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """Scores with their axes as stored, and what the file says of them.

    Attributes
    ----------
    class_axis : int or None
        The axis that the file calls bands or channels; None for a volume with a voxel size, and
        otherwise -1.
    mask : ndarray of bool or None
        False where the file is fully transparent.
    colors : dict
        The colours of a palette file's labels.
    """

    values: np.ndarray = field(repr=False)
    class_axis: int | None
    mask: np.ndarray | None = field(repr=False)
    nodata: float | None
    colors: dict[int, Color]
    placement: Placement


def read_scores(path: PathLike, *, are_labels: bool = False) -> ScoreFile:
    """Read probabilities, logits or a hard mask from an .npy, .npz, TIFF or PNG file."""
    with reading(path, "a file of scores") as file:
        raster = read_raster(file)
        values, axis, mask = raster.samples, raster.channel_axis, None
        if are_labels and axis != "auto":
            values, axis = label_values(raster, path), None
            mask = as_image(raster).mask if raster.has_alpha else None
        # tifffile marks the last of four bands as alpha, whatever they are. So alpha counts only
        # in a map of whole numbers that is grey besides.
        elif isinstance(axis, int) and values.dtype.kind == "u":
            has_color_channels = values.shape[axis] - raster.has_alpha in (1, 3)
            if has_color_channels and (grey := stored_values(raster)) is not None:
                values, axis, mask = grey, None, as_image(raster).mask
        colors = {} if raster.palette is None else palette_colors(raster.palette, values)
        if colors and not are_labels:
            raise InputError(
                f"a palette image holds labels, not scores: pass {keyword('kind', 'labels')}"
            )
        if raster.palette is not None and not are_labels:
            values = raster.palette[:, 0].take(values)
    # Plain pages may be classes as well as slices, but pages with a spacing are slices.
    is_volume = values.ndim == len(raster.placement.spacing or ()) == 3
    class_axis = axis if isinstance(axis, int) else None if is_volume else -1
    return ScoreFile(values, class_axis, mask, raster.nodata, colors, raster.placement)


def read_table(path: PathLike) -> np.ndarray:
    """Read a matrix from an .npy file, or from text with a row a line and commas or spaces."""
    with reading(path, "a table of numbers") as file:
        if file.suffix.lower() != ".npy":
            return np.loadtxt(file.read_text("utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
        with file.open("rb") as stream:
            return read_npy(stream)
