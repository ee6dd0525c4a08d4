"""From an item's files to its `Product`: source, request, strategy, result."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.base.memory import require_memory
from segcrf.base.windows import thinned, whole, window_of
from segcrf.batch.faults import collected_warnings
from segcrf.batch.items import Item
from segcrf.batch.product import Product
from segcrf.batch.time_points import at_each_time, refine_each_time, volume_at
from segcrf.io.annotations.scribbles import Scribbles, read_scribbles
from segcrf.io.image_file import ImageFile, channels_of
from segcrf.io.images import open_image
from segcrf.io.palette import Colors
from segcrf.io.scattered import steps_for
from segcrf.io.source import Source, plain_image
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.problem.strategy import IN_MEMORY, Strategy

if TYPE_CHECKING:
    from segcrf.io.annotations.drawings import Drawing

# For each pixel, measured: a large photo's overlay needs more memory than its solve.
_BYTES_TO_DRAW = 33
_PREVIEW_PIXELS = 1 << 22
_SURVEYED = 15  # inputs


def open_input(path: Path, **reading: Any) -> ImageFile:
    """Open an image whole, with the keywords of `Strategy.opened` in place of its metadata."""
    image = IN_MEMORY.opened(path, **reading).image()
    if image.mask is not None and not image.mask.any():
        raise InputError("no pixel is left: all are transparent, no-data or masked")
    return image


def segment(item: Item) -> Product:
    from segcrf.tasks.segmenting.answer import run_segment
    from segcrf.tasks.segmenting.experiment import warn_of_misfit

    with _strategy(item) as strategy:
        source, colors = _source(item, strategy), None
        request = _without_cells_channel(item, source)
        if item.agreed:
            warn_of_misfit(_own_guesses(request, source, strategy), item.agreed)
            request = replace(request, **item.agreed)
        if (path := item.companion("scribbles")) is not None:
            strokes = _scribbles(path, item, source, strategy)
            request, colors = replace(request, scribbles=strokes.ids), strokes.colors
        if drawing := item.drawings.get("scribbles"):
            request = replace(request, scribbles=_drawn_scribbles(drawing, item, source))
        result = at_each_time(run_segment, request, source, strategy)
        if drawing and drawing.class_names:
            result = replace(result, class_names=drawing.class_names)
        shared = {k: v for k, v in item.agreed.items() if getattr(item.request, k) is None}
        return _product(item, replace(result, guesses=shared | result.guesses), source, colors)


def agree(items: Sequence[Item]) -> Mapping[str, Any]:
    """Guess a batch's foreground once, from a few inputs spread over it."""
    from segcrf.tasks.segmenting.experiment import agreed

    guesses = []
    for item in items[:: math.ceil(len(items) / _SURVEYED)]:
        # Whatever is wrong with an input is reported when its own turn comes.
        with (
            suppress(Exception),
            collected_warnings(),
            item.until_done,
            _strategy(item) as strategy,
        ):
            source = _source(item, strategy)
            guesses.append(_own_guesses(_without_cells_channel(item, source), source, strategy))
    return agreed(guesses)


def _own_guesses(request: Any, source: Source, strategy: Strategy) -> Mapping[str, Any]:
    from segcrf.tasks.segmenting.experiment import own_guesses

    first = source if len(source.shape) < 4 else strategy.surveyed(volume_at(source, 0))
    return own_guesses(strategy.image(first), request)


def denoise(item: Item) -> Product:
    from segcrf.tasks.denoising.denoise import run_denoise

    with _strategy(item) as strategy:
        source = _source(item, strategy)
        return _product(item, at_each_time(run_denoise, item.request, source, strategy), source)


def refine(item: Item) -> Product:
    from segcrf.tasks.refining.refine import run_refine
    from segcrf.tasks.refining.score_map import open_score_map

    with _strategy(item) as strategy:
        request = replace(item.request, image=item.companion("image"))
        stored = strategy.open_scores(item.path, request.kind == "labels")
        if len(stored.placement.spacing or ()) == 4:
            _require_whole(item, strategy)
            result, grid = refine_each_time(request, stored, strategy, **item.how_to_read)
            product = _product(item, result, grid, stored.placement.legend.colors)
            return replace(product, pixels=None) if request.image is None else product
        scores = open_score_map(request, stored, strategy, **item.how_to_read)
        _reserve_memory(item, scores.grid, strategy, len(scores.coding.class_ids))
        result = run_refine(request, scores, strategy)
        product = _product(item, result, scores.grid, scores.grid.placement.legend.colors)
        return replace(product, pixels=None) if request.image is None else product


@contextmanager
def _strategy(item: Item) -> Iterator[Strategy]:
    if item.tiling.tile is None:
        yield IN_MEMORY
        return
    from segcrf.tiled.strategy import tiled  # it needs the dask extra

    with tiled(item.tiling.tile, item.outputs.drafts) as strategy:
        yield strategy


def _without_cells_channel(item: Item, source: Source) -> Any:
    """Return the request, with the nuclei sought in the other channels unless some are named."""
    cells = item.writing.objects and item.writing.objects.cells
    if cells is None or item.request.channels is not None or item.request.model:
        return item.request
    count = channels_of(source.corner()).shape[-1]
    others = [channel for channel in range(count) if channel != cells]
    return replace(item.request, channels=others or None)


def _source(item: Item, strategy: Strategy) -> Source:
    source = strategy.opened(item.path, **item.how_to_read)
    if len(source.shape) < 4:
        source = strategy.surveyed(source)
    else:  # each time point is surveyed by itself
        _require_whole(item, strategy)
    _reserve_memory(item, source, strategy)
    return source


def _require_whole(item: Item, strategy: Strategy) -> None:
    if strategy.is_tiled or "uncertainty" in item.kinds:
        option = keyword("tile" if strategy.is_tiled else "uncertainty")
        raise InputError(f"{option} takes no time-lapse of volumes: save each time point by itself")


def _reserve_memory(item: Item, source: Source, strategy: Strategy, values: int = 1) -> None:
    if not strategy.is_tiled:
        count = math.prod(source.shape)
        job = f"solving and drawing {count:,} pixels"
        require_memory(_BYTES_TO_DRAW * count, job, f"use {keyword('tile')}")
        item.reserve_memory(count * values)


def _scribbles(path: Path, item: Item, source: Source, strategy: Strategy) -> Scribbles:
    """Ids can be read in parts, but painted strokes can be told only in the whole picture."""
    if not strategy.is_tiled:
        return read_scribbles(path, source.image(), beside_box=item.is_one_object)
    from segcrf.io.formats.file_arrays import FileArray
    from segcrf.io.formats.lazy import open_raster

    raster = open_raster(path)
    if isinstance(raster.samples, FileArray) and not isinstance(raster.channel_axis, int):
        return Scribbles(raster.samples, {})
    image = open_image(item.path, channel_axis=item.reading.channel_axis)
    return read_scribbles(path, image, beside_box=item.is_one_object)


def _drawn_scribbles(drawing: "Drawing", item: Item, source: Source) -> np.ndarray:
    from segcrf.tasks.annotating.marks import drawn_labels

    if item.is_one_object and drawing.class_names:
        raise InputError(
            f"beside a box or clicks, the classes of {drawing.file} must be 1, on the object, and "
            "2, off it"
        )
    return drawn_labels(drawing.layers(source.shape, source.placement), source.shape)


def _product(
    item: Item, result: TaskResult, source: Source, colors: Colors | None = None
) -> Product:
    """From tiles, reduce the image and the result for their pictures, but keep the energies."""
    if item.tiling.tile is None:
        image = source.image()
        return Product(item, result, image, image.pixels, colors, source=source)
    steps, placement = steps_for(source.shape, _PREVIEW_PIXELS), source.placement
    picks = thinned(whole(source.shape), steps)
    names = ("labels" if isinstance(result, Segmentation) else "image", "before", "mask")
    arrays: dict[str, Any] = {name: window_of(getattr(result, name), picks) for name in names}
    small = replace(
        plain_image(source.read(picks)[0]),
        spacing=tuple(np.multiply(placement.spacing or 1, steps).tolist()),
        _placement=placement if max(steps) == 1 else replace(placement, dpi=None),
    )
    return Product(item, result, small, small.pixels, colors, replace(result, **arrays), source)
