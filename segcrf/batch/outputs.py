"""The table of outputs. To add one, write a function of a `Product` and give it a row."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import NamedTuple

from segcrf.batch.objects import write_objects_of
from segcrf.batch.product import Product
from segcrf.io.derived import as_cutout, as_page, cropped, with_pixels
from segcrf.io.formats.choice import TIFF_SUFFIXES
from segcrf.io.image_file import channels_of, placement_of
from segcrf.io.images import image_suffix, write_pixels
from segcrf.io.labels import labels_suffix, write_classes, write_in_palette
from segcrf.render import report
from segcrf.render.maps import uncertainty_picture
from segcrf.render.objects import overlay_of
from segcrf.render.sheet import PANEL_SIDE, result_sheet
from segcrf.tasks.matting.cutout import Cutter


class Writers(NamedTuple):
    """How an output is written from a whole result, and from a tiled one if that can be done."""

    whole: Callable[[Product], None]
    tiled: Callable[[Product], None] | None
    applies: Callable[[Product], bool] = lambda _: True


def write_outputs(product: Product) -> None:
    """Draft each kind of output that the product's item asks for."""
    for whole, tiled, applies in (OUTPUTS[kind] for kind in product.item.kinds):
        write = whole if product.preview is None else tiled
        assert write is not None
        if applies(product):
            write(product)


def _labels(product: Product) -> None:
    result, image = product.result, product.image
    has_palette = product.item.options.get("palette", True)
    placement = placement_of(image).with_legend(
        colors=product.colors or {}, has_palette=has_palette
    )
    grid = replace(image, _placement=placement)
    draft = product.draft("labels", labels_suffix(result.labels, grid))
    write_classes(draft, result.labels, result.class_ids, grid)


def _denoised(product: Product) -> None:
    """Keep the input's format if it holds any data; else write a PNG, which adds no noise."""
    image, result, own = product.image, product.result, product.item.path.suffix.lower()
    restored = with_pixels(image, result.image)
    suffix = own if own in (".npy", *TIFF_SUFFIXES) else image_suffix(restored)
    keeps_palette = image._palette is not None and image._alpha is None and result.class_ids
    write = write_in_palette if keeps_palette else write_pixels
    write(product.draft("denoised", suffix), restored)


def _written_by_the_task(_: Product) -> None:
    """A tiled task streams its own result to the draft."""


def _overlay(product: Product) -> None:
    product.picture("overlay", overlay_of(product.stage(), product.shown, product.objects))


def _cutout(product: Product) -> None:
    pixels, kept = channels_of(product.image), product.result.labels != 0
    edge = product.item.keywords("soft", "crop")
    cutter = Cutter.of(lambda part: (pixels[part], kept[part]), kept, **edge)
    clipped = as_cutout(cutter.cut(cutter.window), cropped(product.image, cutter.window))
    write_pixels(product.draft("cutout", image_suffix(clipped)), clipped)


def _ink(product: Product) -> None:
    page = as_page(product.result.labels, product.image)
    write_pixels(product.draft("ink", image_suffix(page)), page)


def _is_ink(product: Product) -> bool:
    return (product.item.options["subject"] or product.result.guesses.get("subject")) == "ink"


def _is_flat(product: Product) -> bool:
    return product.result.mask.ndim == 2


def _in_tiles(name: str) -> Callable[[Product], None]:
    """Return a writer of `tiled`, which is imported late as it needs the dask extra."""
    return lambda product: getattr(import_module("segcrf.batch.tiled"), name)(product)


def _compare(product: Product) -> None:
    product.picture("compare", result_sheet(product.stage(PANEL_SIDE), product.shown))


def _uncertainty(product: Product) -> None:
    from segcrf.solvers.messages.sum_product import grid_marginals

    result, spacing = product.result, product.image.spacing
    # Only a dense CRF has no grid energy, and it brings its own marginals.
    chances = result.probabilities if result.crf is None else grid_marginals(result.crf)
    product.picture("uncertainty", uncertainty_picture(chances, mask=result.mask, spacing=spacing))


def _report(product: Product) -> None:
    product.write_report(partial(report.result_report, things=product.objects, unit=product.unit))


OUTPUTS: Mapping[str, Writers] = {
    "labels": Writers(_labels, _written_by_the_task),
    "objects": Writers(write_objects_of, None),
    "denoised": Writers(_denoised, _written_by_the_task),
    "overlay": Writers(_overlay, _overlay),
    "cutout": Writers(_cutout, _in_tiles("stream_cutout"), _is_flat),
    "ink": Writers(_ink, _in_tiles("stream_ink"), _is_ink),
    "compare": Writers(_compare, _compare),
    "uncertainty": Writers(_uncertainty, None),
    "report": Writers(_report, None),
}
