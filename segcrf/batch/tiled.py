"""The tasks on an item whose files are read in tiles. `whole` has the same functions."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from segcrf import tiled
from segcrf.base.checks import ChannelAxis
from segcrf.base.windows import Tiles
from segcrf.batch.items import Item
from segcrf.batch.product import Product
from segcrf.io.image_file import ImageFile
from segcrf.io.images import open_image
from segcrf.io.lazy import FileArray, open_raster, open_scores
from segcrf.io.raster import Raster
from segcrf.io.scores import ScoreFile
from segcrf.io.scratch import Scratch
from segcrf.io.scribbles import Scribbles, read_scribbles
from segcrf.io.streaming import write_tiled
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.overlay import cutout
from segcrf.render.regions import Colors
from segcrf.tiled.overview import overview, steps_for
from segcrf.tiled.source import open_image_source

Opened = TypeVar("Opened", Raster, ScoreFile)

_PREVIEW_PIXELS = 1 << 22


def segment(item: Item, **keywords: Any) -> Product:
    image, colors = _with_nodata(open_raster(item.path), item), None
    if (path := item.companion("scribbles")) is not None:
        strokes = _scribbles(path, item, beside_box=keywords.get("box") is not None)
        keywords["scribbles"], colors = strokes.ids, strokes.colors
    result = tiled.segment(image, **_tiling(item, "labels"), **keywords)
    return _product(item, result, image, colors)


def denoise(item: Item, **keywords: Any) -> Product:
    image = _with_nodata(open_raster(item.path), item)
    return _product(item, tiled.denoise(image, **_tiling(item, "denoised"), **keywords), image)


def refine(item: Item, *, kind: str | None, class_axis: ChannelAxis, **keywords: Any) -> Product:
    scores = _with_nodata(open_scores(item.path, are_labels=kind == "labels"), item)
    if class_axis != "auto":
        scores = replace(scores, class_axis=class_axis)
    image = None if (path := item.companion("image")) is None else open_raster(path)
    result = tiled.refine(scores, image, kind=kind, **_tiling(item, "labels"), **keywords)
    return _product(item, result, image, scores.colors)


def stream_cutout(product: Product) -> None:
    """Write the object on a clear ground, holding one tile of the image at a time."""
    source, item, stored = product.source, product.item, None
    tiles = Tiles.regular(source.shape, item.options["tile"])
    for tile in tiles:
        part = cutout(source.read(tile)[0], product.result.labels[tile], channel_axis=-1)
        stored = stored or Scratch(item.outputs.drafts).array(tiles, part.dtype, part.shape[-1:])
        stored[tile] = part
    assert stored is not None
    write_tiled(_draft(item, "cutout"), stored, source.placement, has_alpha=True)


def _with_nodata(file: Opened, item: Item) -> Opened:
    return file if item.options["nodata"] is None else replace(file, nodata=item.options["nodata"])


def _scribbles(path: Path, item: Item, beside_box: bool) -> Scribbles:
    """Ids are read in parts, but painted strokes can be told only in the whole picture."""
    raster = open_raster(path)
    if isinstance(raster.samples, FileArray) and not isinstance(raster.channel_axis, int):
        return Scribbles(raster.samples, {})
    image = open_image(item.path, **item.keywords("channel_axis"))
    return read_scribbles(path, image, beside_box=beside_box)


def _draft(item: Item, kind: str) -> Path:
    return item.outputs.draft(kind, ".zarr" if item.options["zarr"] else ".tif")


def _tiling(item: Item, kind: str) -> dict[str, Any]:
    """Return the keywords of all tiled tasks, which write one `kind` of output themselves."""
    places = {"out": _draft(item, kind), "scratch": item.outputs.drafts}
    return (
        places | item.keywords("tile", "spacing", "channel_axis") | {"mask": item.companion("mask")}
    )


def _product(
    item: Item, result: TaskResult, image: Raster | None, colors: Colors | None = None
) -> Product:
    """Reduce the image and the result for their pictures, keeping the whole image's energies."""
    steps = steps_for(result.mask.shape, _PREVIEW_PIXELS)
    picks = tuple(slice(None, None, step) for step in steps)
    names = ("labels" if isinstance(result, Segmentation) else "image", "before", "mask")
    arrays: dict[str, Any] = {name: np.asarray(getattr(result, name)[picks]) for name in names}
    source, pixels, axis, spacing = None, None, None, item.options["spacing"]
    if image is not None:
        scratch = Scratch(item.outputs.drafts)
        source = open_image_source(image, "image", item.options["channel_axis"], spacing, scratch)
        pixels, spacing = overview(source, steps).pixels, source.spacing
        pixels, axis = (pixels[..., 0], None) if pixels.shape[-1] == 1 else (pixels, -1)
    sizes = tuple(np.multiply(spacing or 1, steps))
    small = ImageFile(arrays["mask"] if pixels is None else pixels, axis, spacing=sizes)
    return Product(item, result, small, pixels, colors, replace(result, **arrays), source)
