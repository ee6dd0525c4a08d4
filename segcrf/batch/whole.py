"""The tasks on an item whose files are read whole. `tiled` has the same functions."""

import math
from pathlib import Path
from typing import Any, cast

import segcrf
from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError, keyword
from segcrf.base.memory import require_memory
from segcrf.batch.items import Item
from segcrf.batch.product import Product
from segcrf.io.annotations.scribbles import read_scribbles
from segcrf.io.image_file import (
    ImageFile,
    grid_shape,
    narrowed,
    placement_of,
    with_nodata,
    with_spacing,
)
from segcrf.io.images import open_image
from segcrf.io.labels import read_mask
from segcrf.io.placement import warn_if_apart
from segcrf.io.scores import marking_nodata, read_scores, scored_grid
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
    _require_pixels(image)
    return with_spacing(image, spacing)


def _require_pixels(image: ImageFile) -> None:
    if image.mask is not None and not image.mask.any():
        raise InputError("no pixel is left: all are transparent, no-data or masked")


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
    # The layout is told by sums over the classes, in which no-data values have no part.
    values, nodata = scores.values, scores.nodata
    measured = values if nodata is None else values * (values != nodata)
    layout = find_layout(measured, grid_shape(image) if image else None, kind, axis)
    if len(layout.grid) < 2:
        raise InputError(f"scores in a file need a grid of 2 or 3 axes; got {layout.grid}")
    grid, scores = scored_grid(scores, layout.arrange(values), image, item.options["spacing"])
    if (mask := item.companion("mask")) is not None:
        grid = narrowed(grid, read_mask(mask, grid_shape(grid)))
    _require_pixels(grid)
    item.reserve_memory(values.size)
    if image is not None:
        warn_if_apart(scores.placement, placement_of(image))
    keywords |= _geometry(grid) | ({} if image else {"channel_axis": "auto"})
    if image and len(layout.grid) == 2 and values.ndim > 2 and len(values) == 1:
        keywords["batch"] = None  # a batch of one is labelled on its image's grid
    pixels = image.pixels if image else None
    result = segcrf.refine(cast(Any, scores), pixels, kind=kind, class_axis=axis, **keywords)
    return Product(item, result, grid, pixels, scores.colors)


def _opened(item: Item) -> ImageFile:
    reading = item.keywords("nodata", "spacing", "channel_axis")
    image = open_input(item.path, mask=item.companion("mask"), **reading)
    item.reserve_memory(math.prod(grid_shape(image)))
    return image


def _geometry(image: ImageFile) -> dict[str, Any]:
    return {"mask": image.mask, "channel_axis": image.channel_axis, "spacing": image.spacing}
