"""Reading a classifier's scores."""

from dataclasses import dataclass, field

import numpy as np

from segcrf.base.checks import ChannelAxis
from segcrf.io.atomic import PathLike
from segcrf.io.formats import read_raster
from segcrf.io.images import as_image, without_nodata
from segcrf.io.labels import stored_values
from segcrf.io.placement import Placement
from segcrf.io.reading import reading


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """Scores with their axes as stored, and what the file says of them.

    Attributes
    ----------
    values : ndarray
    class_axis : int, None or "auto"
        The axis that the file calls bands or channels, None if it has none, "auto" if it is silent.
    mask : ndarray of bool or None
        False where the file is transparent or has its no-data value.
    palette : ndarray or None
        Present if `values` are the indices of a palette file, and so labels.
    """

    values: np.ndarray = field(repr=False)
    class_axis: ChannelAxis
    mask: np.ndarray | None = field(repr=False)
    palette: np.ndarray | None = field(repr=False)
    placement: Placement


def read_scores(path: PathLike) -> ScoreFile:
    """Read probabilities, logits or a hard mask from an .npy, .npz, TIFF or PNG file."""
    with reading(path, "a file of scores") as file:
        raster = read_raster(file)
        values, axis, mask = raster.samples, raster.channel_axis, None
        if isinstance(axis, int) and (single := stored_values(raster)) is not None:
            # A grey map that was saved as RGB, or with alpha.
            values, axis, mask = single, None, as_image(raster).mask
        elif raster.nodata is not None and axis != "auto":
            bands = values[..., np.newaxis] if axis is None else np.moveaxis(values, axis, -1)
            mask = without_nodata(bands, raster.nodata)
        return ScoreFile(values, axis, mask, raster.palette, raster.placement)
