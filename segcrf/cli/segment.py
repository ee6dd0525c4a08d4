"""``segcrf segment``."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option
from segcrf.batch.companions import are_own_hints
from segcrf.batch.items import Item, Order, Outcome
from segcrf.batch.options import Importing, Reading, Tiling, Writing
from segcrf.cli.groups import Typed, Without
from segcrf.cli.options import Images, Output, refuse_to_overwrite, refuse_with, usage_error
from segcrf.cli.running import batch_of, deliver, run_task, wanted
from segcrf.cli.terminal import counted, flag
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.segmenting.request import SegmentRequest

if TYPE_CHECKING:
    from segcrf.batch.product import Product

_UNHINTED = ("subject", "polarity", "object_size", "classes", "model")
_FOR_ONE_OBJECT = ("scribbles", "find", "tile", "uncertainty", "save_model")
_CUT_OUT = "for a cut-out, add --network, or mark the object with --box L,T,R,B or --point X,Y"


def segment(
    images: Images,
    *,
    request: SegmentRequest,
    hints: Path | None = option(
        "Each image's objects: as COCO, labelme, YOLO, GeoJSON, a CSV of boxes or clicks, or the "
        "STEM.hints.json of paint."
    ),
    importing: Annotated[Importing, Without(["sparse"])],
    writing: Writing,
    reading: Reading,
    output: Output,
    save_model: Path | None = option("Store the classes, to use with --model.", metavar="FILE"),
    tiling: Tiling,
    typed: Typed,
) -> None:
    """Give each pixel a class, with or without hints.

    The classes are found in the image, or come from a box, clicks, scribbles or a model.

    Writes STEM.labels.png, STEM.overlay.png, STEM.compare.png and, for one object or a
    product, STEM.cutout.png.
    """
    if hints:
        from segcrf.io.annotations.imported import is_table  # pydantic is slow to import

        refuse_with("--hints", typed, "box", "points", *_UNHINTED)
        if request.find not in (None, "object", "alike"):
            raise usage_error(f"--find {request.find} can't be used with --hints")
        if not is_table(hints):
            refuse_with("--hints", typed, *_FOR_ONE_OBJECT)
        if are_own_hints(hints):  # which hold their settings
            decided = (field.name for field in fields(SegmentRequest) + fields(SolverChoice))
            refuse_with("--hints", typed, *decided)
    elif writing.objects and max(writing.objects.object_classes or [1]) == 1:
        request = _finding_foreground(request)
    shaping = [name for name in (*vars(writing.cutout), "jpeg") if name in typed]
    is_unmarked = not request.has_hints and (request.network or request.route == "foreground")
    if shaping and not (request.box or request.points or hints or is_unmarked):
        raise usage_error(f"{flag(shaping[0])} shapes a cut-out: give --network, --box or --point")
    kinds = ["labels", "ink", *wanted(objects=writing.objects), "overlay", "cutout"]
    kinds += wanted(mesh=writing.mesh, compare=True, uncertainty=writing.uncertainty)
    order = Order(request=request, kinds=kinds, reading=reading, writing=writing, tiling=tiling)
    batch = batch_of("segment", images, replace(order, importing=importing), output, typed)
    if save_model is not None:
        refuse_with("--save-model", typed, "skip_existing")
        if len(batch.inputs) > 1:
            raise usage_error("--save-model takes one image; segcrf train learns from several")
        refuse_to_overwrite(save_model, "--save-model", batch.reads)
        if tiling.scheduler is not None:
            save_model = save_model.absolute()  # a worker has its own current folder
    is_told = hints or request.has_hints or request.model or request.network
    if not is_told and request.route in (None, "foreground"):
        batch = replace(batch, agree=_agree)
    run_task("Segmenting", batch, partial(_segment, save_model), output)


def _finding_foreground(request: SegmentRequest) -> SegmentRequest:
    """Objects need to be class 1 on a ground, which the other ways without hints don't give."""
    is_told = request.has_hints or request.find or request.classes or request.model
    return request if is_told or request.network else replace(request, find="foreground")


def _agree(items: Sequence[Item]) -> Mapping[str, object]:
    from segcrf.batch import pipeline

    return pipeline.agree(items)


def _segment(save_model: Path | None, item: Item) -> Outcome:
    from segcrf.batch import pipeline

    drawing = item.drawings.get("hints")
    rows = drawing.rows() if drawing and drawing.format == "CSV" else ()
    if len(rows) == 1:  # which any option can serve, as it would --box and --point
        own = {"box": rows[0].box, "points": rows[0].clicks or None}
        request, settings = replace(item.request, **own), {**item.settings, **own}
        item = replace(item, request=request, settings=settings)
    elif drawing or item.companion("hints"):
        return _segment_annotated(item, [*item.settings, *wanted(save_model=save_model)])
    product, request = pipeline.segment(item), item.request
    if drawing:
        product = product.in_class(rows[0].class_id, drawing.class_names)
    result = product.result
    if save_model is not None and result.model is None:
        raise InputError(f"no classes were found, so {keyword('save_model')} has none to store")
    if item.is_one_object:
        unit = "pixel" if result.labels.ndim == 2 else "voxel"
        chosen = f"an object of {counted(int((result.labels != 0).sum()), unit)}"
    else:
        source = " from scribbles" if request.scribbles else " from the model" * bool(request.model)
        chosen = counted(len(result.class_ids), "class") + source
    outcome = replace(deliver(product, chosen), advice=_CUT_OUT * _is_unasked_photo(product))
    if save_model is None:
        return outcome
    replace(result.model, class_names=result.class_names).save(save_model)
    return replace(outcome, outputs=[save_model])


def _segment_annotated(item: Item, given: list[str]) -> Outcome:
    from segcrf.batch import annotated

    if unfit := [name for name in given if name in _FOR_ONE_OBJECT]:
        raise InputError(f"{keyword(unfit[0])} can't be used with several boxes for an image")
    drawing = item.drawings.get("hints")
    product = annotated.segment_drawn(item) if drawing else annotated.segment(item)
    classes = counted(len({*product.result.class_ids} - {0}), "class")
    return deliver(product, f"{classes} from {drawing.format if drawing else 'hints'}")


def _is_unasked_photo(product: "Product") -> bool:
    """Whether a photo came with no word on what to find, and was only split into regions."""
    is_split = product.result.guesses.get("find") in ("regions", "tones")
    is_photo = product.image.pixels.shape[2:] == (3,) and product.image.pixels.dtype == "uint8"
    return is_split and is_photo and not product.item.settings
