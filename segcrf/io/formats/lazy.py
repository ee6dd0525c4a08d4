"""Opening TIFF, JPEG 2000, .npy and Zarr files so that only the boxes asked for are read."""

from dataclasses import replace

from segcrf.base.windows import whole
from segcrf.io.formats.choice import checked, open_stored
from segcrf.io.formats.file_arrays import FileArray
from segcrf.io.formats.reading import reading
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.raster import Raster
from segcrf.io.scores import as_scores, grey_map, read_scores


def open_raster(path: PathLike) -> Raster:
    """Like `read_raster`, but the samples are a `FileArray` if the format can be read in parts."""
    with reading(path, "an image") as file:
        raster = open_stored(file.absolute())
        return raster if isinstance(raster.samples, FileArray) else checked(raster)


def open_scores(path: PathLike, *, are_labels: bool) -> Raster:
    """Like `read_scores`, but the samples are a `FileArray` if the format can be read in parts."""
    raster = open_raster(path)
    # Whether channels hold colours, or a mask in alpha, can be told only from the whole picture.
    is_picture = (
        raster.alpha == 1
        or (are_labels and raster.colors > 1)
        or (not are_labels and (raster.palette is not None or _looks_grey(raster)))
    )
    if is_picture or not isinstance(raster.samples, FileArray):
        return read_scores(path, are_labels=are_labels)
    return as_scores(raster, are_labels)


def _looks_grey(raster: Raster) -> bool:
    """Whether the middle row of a picture holds one score a pixel, though it has colours."""
    if raster.colors != 3 or raster.axes != "YXC" or raster.placement.geo_tags:
        return False
    height, *rest = raster.samples.shape
    row = raster.samples[slice(height // 2, height // 2 + 1), *whole(tuple(rest))]
    return grey_map(replace(raster, samples=row, valid=None)) is not None
