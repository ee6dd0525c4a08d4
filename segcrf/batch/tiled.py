"""The tasks on an item whose files are read in tiles. `whole` has the same functions."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf import tiled
from segcrf.base.checks import ChannelAxis
from segcrf.base.windows import Tiles, Window, extent, placed_in
from segcrf.batch.items import Item
from segcrf.batch.product import Product
from segcrf.io.annotations.scribbles import Scribbles, read_scribbles
from segcrf.io.derived import as_cutout, as_page
from segcrf.io.formats.file_arrays import FileArray
from segcrf.io.formats.lazy import open_raster, open_scores
from segcrf.io.image_file import ImageFile, channels_of
from segcrf.io.images import open_image
from segcrf.io.placement import Placement, warn_if_apart
from segcrf.io.raster import Raster
from segcrf.io.scores import marking_nodata
from segcrf.io.scratch import Scratch
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.regions import Colors
from segcrf.tasks.matting.cutout import Cutter
from segcrf.tiled.overview import overview, steps_for
from segcrf.tiled.results import write_image_in_tiles
from segcrf.tiled.source import open_image_source

_PREVIEW_PIXELS = 1 << 22


def segment(item: Item, **keywords: Any) -> Product:
    image, colors = _opened(item), None
    if (path := item.companion("scribbles")) is not None:
        strokes = _scribbles(path, item, beside_box=item.is_one_object)
        keywords["scribbles"], colors = strokes.ids, strokes.colors
    image = replace(image, placement=_with_legend(image.placement, item, colors))
    result = tiled.segment(image, **_tiling(item, "labels", image.placement), **keywords)
    return _product(item, result, image, colors)


def denoise(item: Item, **keywords: Any) -> Product:
    image = _opened(item)
    result = tiled.denoise(image, **_tiling(item, "denoised", image.placement), **keywords)
    return _product(item, result, image)


def refine(item: Item, *, kind: str | None, class_axis: ChannelAxis, **keywords: Any) -> Product:
    scores = open_scores(item.path, are_labels=kind == "labels")
    scores = marking_nodata(scores, item.options["nodata"], are_labels=kind == "labels")
    scores = replace(scores, placement=_with_legend(scores.placement, item, scores.colors))
    if class_axis != "auto":
        scores = replace(scores, class_axis=class_axis)
    image = None if (path := item.companion("image")) is None else open_raster(path)
    placement = scores.placement if image is None else scores.placement.over(image.placement)
    if image is not None:
        warn_if_apart(scores.placement, image.placement)
    result = tiled.refine(
        scores, image, kind=kind, **_tiling(item, "labels", placement), **keywords
    )
    return _product(item, result, image, scores.colors)


def stream_cutout(product: Product) -> None:
    """Write the object on a clear ground, holding one part of the image at a time."""
    source, item, kept = product.source, product.item, product.result.labels != 0

    def read(window: Window) -> tuple[np.ndarray, np.ndarray]:
        return channels_of(source.image(window)), np.asarray(kept[window])

    cutter = Cutter.of(read, kept, **item.keywords("soft", "crop"))
    placement = source.placement.from_corner([side.start for side in cutter.window])

    def part(tile: Window) -> ImageFile:
        window = placed_in(tile, cutter.window)
        return as_cutout(cutter.cut(window), replace(source.image(window), _placement=placement))

    tiles = Tiles.regular(extent(cutter.window), item.options["tile"])
    write_image_in_tiles(_draft(item, "cutout"), part, tiles)


def stream_ink(product: Product) -> None:
    """Write the clean page, holding one part of the image at a time."""
    source, item = product.source, product.item

    def part(box: Window) -> ImageFile:
        return as_page(np.asarray(product.result.labels[box]), source.image(box))

    tiles = Tiles.regular(source.shape, item.options["tile"])
    write_image_in_tiles(_draft(item, "ink"), part, tiles)


def _opened(item: Item) -> Raster:
    image, nodata = open_raster(item.path), item.options["nodata"]
    return image if nodata is None else replace(image, nodata=nodata)


def _with_legend(placement: Placement, item: Item, colors: Colors | None) -> Placement:
    return placement.with_legend(colors=colors or {}, has_palette=item.options.get("palette", True))


def _scribbles(path: Path, item: Item, beside_box: bool) -> Scribbles:
    """Ids are read in parts, but painted strokes can be told only in the whole picture."""
    raster = open_raster(path)
    if isinstance(raster.samples, FileArray) and not isinstance(raster.channel_axis, int):
        return Scribbles(raster.samples, {})
    image = open_image(item.path, **item.keywords("channel_axis"))
    return read_scribbles(path, image, beside_box=beside_box)


def _draft(item: Item, kind: str, is_nifti: bool = False) -> Path:
    suffix = ".zarr" if item.options["zarr"] else ".nii.gz" if is_nifti else ".tif"
    return item.outputs.draft(kind, suffix)


def _tiling(item: Item, kind: str, placement: Placement) -> dict[str, Any]:
    """Return the keywords of all tiled tasks, which write one `kind` of output themselves."""
    out = _draft(item, kind, is_nifti=placement.nifti_header is not None)
    places = {"out": out, "scratch": item.outputs.drafts}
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
    shown = Placement()
    if image is not None:
        scratch = Scratch(item.outputs.drafts)
        source = open_image_source(image, "image", item.options["channel_axis"], spacing, scratch)
        pixels, spacing = overview(source, steps).pixels, source.placement.spacing
        shown = source.placement if max(steps) == 1 else replace(source.placement, dpi=None)
        pixels, axis = (pixels[..., 0], None) if pixels.shape[-1] == 1 else (pixels, -1)
    sizes = tuple(np.multiply(spacing if len(spacing or ()) == len(steps) else 1, steps))
    small = ImageFile(
        arrays["mask"] if pixels is None else pixels, axis, spacing=sizes, _placement=shown
    )
    return Product(item, result, small, pixels, colors, replace(result, **arrays), source)
