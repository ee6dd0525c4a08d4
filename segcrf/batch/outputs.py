"""The table of outputs. To add one, write a function of a `Product` and give it a row."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from segcrf.base.windows import Tiles, Window, extent, whole, window_of
from segcrf.batch.objects import write_meshes_of, write_objects_of
from segcrf.batch.product import Product
from segcrf.io.derived import as_cutout, as_page, limit_alpha
from segcrf.io.formats.choice import SCAN_SUFFIXES, TIFF_SUFFIXES
from segcrf.io.image_file import ImageFile, channels_of, placement_of
from segcrf.io.images import image_suffix
from segcrf.io.labels import labels_suffix, write_in_palette
from segcrf.io.raster import with_depth
from segcrf.io.source import Source
from segcrf.io.writing import restored, write_classes, write_source
from segcrf.render import report
from segcrf.render.maps import uncertainty_picture
from segcrf.render.objects import overlay_of
from segcrf.render.sheet import PANEL_SIDE, result_sheet
from segcrf.render.slices import inside_object
from segcrf.tasks.matting.cutout import Cutter


class Output(NamedTuple):
    """How an output is drafted, whether a result has one, and whether tiles rule it out."""

    write: Callable[[Product], None]
    applies: Callable[[Product], bool] = lambda _: True
    needs_whole: bool = False


def write_outputs(product: Product) -> None:
    """Draft each kind of output that the product's item asks for, and its result has."""
    for output in (OUTPUTS[kind] for kind in product.item.kinds):
        if output.applies(product):
            output.write(product)


def _labels(product: Product) -> None:
    result, has_palette = product.result, product.item.writing.palette
    source = product.source.with_legend(colors=product.colors or {}, has_palette=has_palette)
    plainest = labels_suffix(product.shown.labels, source.corner(), result.class_ids)
    draft = product.draft("labels", _suffix(product, plainest))
    write_classes(draft, result.labels, result.class_ids, source)


def _denoised(product: Product) -> None:
    """Keep the input's format if it holds any data; else write a PNG, which adds no noise."""
    source, own = restored(product.source, product.result.image), product.item.path.suffix.lower()
    like, suffix = product.image, own if own in (".npy", *TIFF_SUFFIXES) else None
    if like._palette is not None and like._alpha is None and product.result.class_ids:
        image = source.image()
        write_in_palette(product.draft("denoised", suffix or image_suffix(image)), image)
    else:
        _write_image(product, "denoised", source, suffix)


def _write_image(product: Product, kind: str, made: Source, suffix: str | None = None) -> None:
    side, plainest = product.item.tiling.tile, suffix or image_suffix(made.corner())
    tiles = None if side is None else Tiles.regular(made.shape, side)
    write_source(product.draft(kind, _suffix(product, plainest)), made, tiles)


def _suffix(product: Product, plainest: str) -> str:
    """In tiles, take a format that can be written in parts, or a scan's, which came whole."""
    tiling = product.item.tiling
    if tiling.tile is None:
        return plainest
    return ".zarr" if tiling.zarr else plainest if plainest in SCAN_SUFFIXES else ".tif"


def _overlay(product: Product) -> None:
    product.picture("overlay", overlay_of(product.stage(), product.shown, product.objects))


def _cutout(product: Product) -> None:
    source, result, writing = product.source, product.result, product.item.writing
    kept, request = result.labels != 0, writing.cutout
    if result.background:
        kept &= result.labels != result.background
    if writing.jpeg and request.background is None:
        request = replace(request, background="white")

    def read(window: Window) -> tuple[np.ndarray, np.ndarray]:
        return channels_of(source.part(window)), window_of(kept, window)

    def part(window: Window) -> ImageFile:
        cut = with_depth(cutter.cut(window), np.uint8) if writing.jpeg else cutter.cut(window)
        return as_cutout(cut, placement, has_alpha=request.background is None)

    cutter = Cutter.of(read, lambda cut, at: limit_alpha(cut, source.part(at)), kept, request)
    placement = source.placement.from_corner([side.start for side in cutter.window])
    made = Source(source.name, extent(cutter.window), placement_of(part(whole((1, 1)))), part)
    _write_image(product, "cutout", made, ".jpg" if writing.jpeg else None)


def _has_cutout(product: Product) -> bool:
    """What is boxed or clicked has one, as have a main object and a product; the rest if asked."""
    item = product.item
    is_marked = item.is_one_object or any(each.format == "CSV" for each in item.drawings.values())
    is_found = _chosen(product, "find") == "main" or _chosen(product, "subject") == "product"
    is_asked = item.writing.jpeg or item.writing.cutout.is_shaped
    return (is_marked or is_found or is_asked) and product.result.mask.ndim == 2


def _ink(product: Product) -> None:
    source, labels = product.source, product.result.labels
    page = source.made(lambda image, window: as_page(window_of(labels, window), image))
    _write_image(product, "ink", page)


def _chosen(product: Product, name: str) -> object:
    """Return the value of one of `segment`'s keywords, whether it was given or guessed."""
    return getattr(product.item.request, name) or product.result.guesses.get(name)


def _compare(product: Product) -> None:
    product.picture(
        "compare", result_sheet(product.stage(PANEL_SIDE), product.shown, product.result)
    )


def _uncertainty(product: Product) -> None:
    from segcrf.solvers.messages.sum_product import grid_marginals

    result = product.result
    # Only a dense CRF has no grid energy, and it brings its own marginals.
    chances = result.probabilities if result.crf is None else grid_marginals(result.crf)
    layout = {"like": product.image, "through": inside_object(result.labels, result.background)}
    product.picture("uncertainty", uncertainty_picture(chances, mask=result.mask, **layout))


def _report(product: Product) -> None:
    product.write_report(partial(report.result_report, things=product.objects))


OUTPUTS: Mapping[str, Output] = {
    "labels": Output(_labels),
    "objects": Output(write_objects_of, needs_whole=True),
    "mesh": Output(write_meshes_of, needs_whole=True),
    "denoised": Output(_denoised),
    "overlay": Output(_overlay),
    "cutout": Output(_cutout, _has_cutout),
    "ink": Output(_ink, lambda product: _chosen(product, "subject") == "ink"),
    "compare": Output(_compare),
    "uncertainty": Output(_uncertainty, needs_whole=True),
    "report": Output(_report, needs_whole=True),
}
