"""The tasks on an item whose files are read whole. `tiled` has the same functions."""

import math
from pathlib import Path
from typing import Any

import numpy as np

import segcrf
from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError, keyword
from segcrf.base.memory import require_memory
from segcrf.base.windows import whole
from segcrf.batch.items import Item
from segcrf.batch.product import Product
from segcrf.costs.resample import enlarged
from segcrf.io.image_file import (
    ImageFile,
    grid_shape,
    narrowed,
    placement_of,
    voids_of,
    with_nodata,
    with_spacing,
)
from segcrf.io.images import open_image
from segcrf.io.labels import read_mask
from segcrf.io.placement import warn_if_apart
from segcrf.io.scores import ScoreFile, marking_nodata, read_scores, scored_grid
from segcrf.io.scribbles import read_scribbles
from segcrf.tasks.refining.layout import find_layout

# For each pixel, measured: a large photo's overlay needs more memory than its banded solve.
_BYTES_TO_DRAW = 33


def open_input(
    path: Path,
    *,
    mask: Path | None = None,
    nodata: float | None = None,
    spacing: tuple[float, ...] | None = None,
    channel_axis: ChannelAxis = "auto",
) -> ImageFile:
    """Open an image, with the options in place of its metadata."""
    image = open_image(path, channel_axis=channel_axis)
    if nodata is not None:
        image = with_nodata(image, nodata)
    if mask is not None:
        image = narrowed(image, read_mask(mask, grid_shape(image)))
    if image.mask is not None and not image.mask.any():
        raise InputError("no pixel is left: all are transparent, no-data or masked")
    return with_spacing(image, spacing)


def segment(item: Item, **keywords: Any) -> Product:
    image, colors = _opened(item), {}
    count = math.prod(grid_shape(image))
    job = f"segmenting and drawing {count:,} pixels"
    require_memory(_BYTES_TO_DRAW * count, job, f"use {keyword('tile')}")
    if (path := item.companion("scribbles")) is not None:
        strokes = read_scribbles(path, image, beside_box=item.is_one_object)
        keywords["scribbles"], colors = strokes.ids, strokes.colors
    result = segcrf.segment(image.pixels, **_geometry(image), **keywords)
    return Product(item, result, image, image.pixels, colors)


def denoise(item: Item, **keywords: Any) -> Product:
    image = _opened(item)
    result = segcrf.denoise(image.pixels, **_geometry(image), **keywords)
    return Product(item, result, image, image.pixels)


def refine(item: Item, *, kind: str | None, class_axis: ChannelAxis, **keywords: Any) -> Product:
    scores = read_scores(item.path, are_labels=kind == "labels")
    scores = marking_nodata(scores, item.options["nodata"], are_labels=kind == "labels")
    axis = scores.class_axis if class_axis == "auto" else class_axis
    path = item.companion("image")
    image = None if path is None else open_input(path, **item.keywords("spacing", "channel_axis"))
    grid, pixels = _grid(item, scores, kind, axis, image), image.pixels if image else None
    item.reserve_memory(scores.values.size)
    if image is not None:
        warn_if_apart(scores.placement, placement_of(image))
    values = scores.values
    if kind == "labels":  # a NaN that is replaced can no longer mask its pixel
        values, voids = _without_voids(values, grid), voids_of(grid)
        grid = narrowed(grid, ~voids if voids.any() else None)
    keywords |= _geometry(grid) | ({} if image else {"channel_axis": "auto"})
    result = segcrf.refine(values, pixels, kind=kind, class_axis=axis, **keywords)
    return Product(item, result, grid, pixels, scores.colors)


def _without_voids(labels: np.ndarray, grid: ImageFile) -> np.ndarray:
    """Give the voids a label that occurs anyway, so that their own value is no class."""
    voids, cells = voids_of(grid), whole(labels.shape[-len(grid_shape(grid)) :])
    voids = (voids if voids.size == labels.size else enlarged(voids, cells, cells)).reshape(
        labels.shape
    )
    return np.where(voids, labels.flat[voids.argmin()], labels) if voids.any() else labels


def _opened(item: Item) -> ImageFile:
    reading = item.keywords("nodata", "spacing", "channel_axis")
    image = open_input(item.path, mask=item.companion("mask"), **reading)
    item.reserve_memory(math.prod(grid_shape(image)))
    return image


def _geometry(image: ImageFile) -> dict[str, Any]:
    return {"mask": image.mask, "channel_axis": image.channel_axis, "spacing": image.spacing}


def _grid(
    item: Item, scores: ScoreFile, kind: str | None, axis: int | None, image: ImageFile | None
) -> ImageFile:
    """Return the image, or a blank in its place, with the masks and metadata of both files."""
    nodata = scores.nodata
    # The layout is told by sums over the classes, in which no-data values have no part.
    values = scores.values if nodata is None else scores.values * (scores.values != nodata)
    layout = find_layout(values, None if image is None else grid_shape(image), kind, axis)
    grid = scored_grid(scores, layout.arrange(scores.values), image, item.options["spacing"])
    if (mask := item.companion("mask")) is not None:
        grid = narrowed(grid, read_mask(mask, grid_shape(grid)))
    return grid
