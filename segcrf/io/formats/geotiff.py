"""A position on a map. It travels as GeoTIFF's tags, which only GDAL writes and interprets."""

import io
import warnings
from copy import deepcopy
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

# In the form of tifffile's ``extratags``: code, type, count, value, and True.
GeoTags: TypeAlias = tuple[tuple[int, int, int, Any, bool], ...]
Affine: TypeAlias = tuple[float, float, float, float, float, float]

# Pixel scale, tie points, matrix, keys, the keys' two tables of values, rational polynomials.
GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)


def geo_tags_of(page: Any) -> GeoTags:
    """Return the position in a page that tifffile has read."""
    tags = (tag for tag in page.tags.values() if tag.code in GEO_TAGS)
    return tuple(geo_tag(tag.code, int(tag.dtype), tag.count, tag.value) for tag in tags)


def geo_tag(code: int, kind: int, count: int, value: Any) -> tuple[int, int, int, Any, bool]:
    """Return a tag that can be hashed and written: tifffile writes text only as ASCII or bytes."""
    text = value.encode() if isinstance(value, str) else value
    stored = text if isinstance(text, bytes) else tuple(np.ravel(value).tolist())
    return code, kind, count, stored, True


def gdal() -> Any:
    """Return rasterio, which won't remark on a file of ours that has no position."""
    import rasterio

    remark = rasterio.errors.NotGeoreferencedWarning
    warnings.filterwarnings("ignore", category=remark, module=r"segcrf|rasterio\.io")
    return rasterio


def position_of(dataset: Any) -> dict[str, Any]:
    """Return the keywords with which rasterio gives a new file the position of a `dataset`."""
    points, crs = dataset.gcps
    transform = None if dataset.transform.is_identity else dataset.transform
    return {"crs": dataset.crs or crs, "transform": transform, "gcps": points, "rpcs": dataset.rpcs}


def encoded(position: dict[str, Any]) -> GeoTags:
    """Return the tags for what `position_of` returned."""
    import tifffile

    with gdal().MemoryFile() as memory:
        memory.open("GTiff", 1, 1, 1, dtype="uint8", **position).close()
        with tifffile.TiffFile(io.BytesIO(memory.read())) as tiff:
            return geo_tags_of(tiff.pages[0])


@lru_cache(16)
def decoded(tags: GeoTags) -> dict[str, Any]:
    """Undo `encoded`."""
    import tifffile

    tifffile.imwrite(stream := io.BytesIO(), np.zeros((1, 1), np.uint8), extratags=tags)
    with gdal().MemoryFile(stream.getvalue()) as memory, memory.open() as dataset:
        return position_of(dataset)


def moved_tags(tags: GeoTags, row: int, column: int) -> GeoTags:
    """Return the tags of the part of an image that starts at a pixel."""
    position = deepcopy(decoded(tags))
    if transform := position["transform"]:
        (a, b, _, d, e, _), (x, y) = transform[:6], on_map(np.array([column, row]), transform[:6])
        position["transform"] = type(transform)(a, b, x, d, e, y)
    for point in position["gcps"]:
        point.row, point.col = point.row - row, point.col - column
    if polynomials := position["rpcs"]:
        polynomials.line_off -= row
        polynomials.samp_off -= column
    return encoded(position)


def on_map(points: np.ndarray, transform: Affine) -> np.ndarray:
    """Return the map's (x, y) for rows of (x, y) that count pixels from the image's corner."""
    matrix = np.reshape(transform, (2, 3))
    return points @ matrix[:, :2].T + matrix[:, 2]
