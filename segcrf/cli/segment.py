"""``segcrf segment``."""

from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from segcrf.base.options import option
from segcrf.batch.items import Item, Order, Outcome
from segcrf.batch.options import Reading, Tiling, Writing
from segcrf.cli.groups import Typed
from segcrf.cli.options import Images, Output, refuse_to_overwrite, refuse_with, usage_error
from segcrf.cli.running import batch_of, deliver, run_task, wanted
from segcrf.cli.terminal import counted, flag
from segcrf.io.annotations.hints_csv import TABLE_SUFFIXES, HintsTable
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.segmenting.request import SegmentRequest

_UNHINTED = ("subject", "polarity", "object_size", "classes", "model")


def segment(
    images: Images,
    *,
    request: SegmentRequest,
    hints: Path | None = option(
        "A CSV of each image's box or clicks, or the STEM.hints.json of paint."
    ),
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
    table = hints if hints and hints.suffix.lower() in TABLE_SUFFIXES else None
    if table:
        refuse_with("--hints", typed, "box", "points", *_UNHINTED)
        if request.find not in (None, "object", "alike"):
            raise usage_error(f"--find {request.find} can't be used with --hints")
    elif hints:
        decided = (field.name for field in fields(SegmentRequest) + fields(SolverChoice))
        refuse_with("--hints", typed, *decided, "tile", "uncertainty", "save_model")
    elif writing.objects and max(writing.objects.object_classes or [1]) == 1:
        request = _finding_foreground(request)
    shaping = [name for name in (*vars(writing.cutout), "jpeg") if name in typed]
    is_unmarked = not request.has_hints and (request.network or request.route == "foreground")
    is_cut = request.box or request.points or table or is_unmarked or (hints and shaping)
    if shaping and not is_cut:
        raise usage_error(f"{flag(shaping[0])} shapes a cut-out: give --network, --box or --point")
    if writing.jpeg:
        refuse_with("--jpeg", typed, "tile")
    kinds = ["labels", "ink", *wanted(objects=writing.objects, overlay=True, cutout=is_cut)]
    kinds += wanted(mesh=writing.mesh, compare=True, uncertainty=writing.uncertainty)
    order = Order(request=request, kinds=kinds, reading=reading, writing=writing, tiling=tiling)
    batch = batch_of("segment", images, order, output, typed)
    if table:
        paired = {role: path for role, path in batch.paired.items() if role != "hints"}
        batch = replace(batch, paired=paired, own_hints=HintsTable(table, batch.inputs).keywords)
    if save_model is not None:
        refuse_with("--save-model", typed, "skip_existing")
        if len(batch.inputs) > 1:
            raise usage_error("--save-model takes one image; segcrf train learns from several")
        refuse_to_overwrite(save_model, "--save-model", batch.reads)
        if tiling.scheduler is not None:
            save_model = save_model.absolute()  # a worker has its own current folder
    job = _segment_annotated if hints and not table else partial(_segment, save_model)
    run_task("Segmenting", batch, job, output)


def _finding_foreground(request: SegmentRequest) -> SegmentRequest:
    """Objects need to be class 1 on a ground, which the other ways without hints don't give."""
    is_told = request.has_hints or request.find or request.classes or request.model
    return request if is_told or request.network else replace(request, find="foreground")


def _segment_annotated(item: Item) -> Outcome:
    from segcrf.batch import annotated

    product = annotated.segment(item)
    classes = counted(len({*product.result.class_ids} - {0}), "class")
    outcome = deliver(product, f"{classes} from hints")
    # Polygons, or an image with nothing in it, need no solver.
    return replace(outcome, details=[]) if product.result.energy is None else outcome


def _segment(save_model: Path | None, item: Item) -> Outcome:
    from segcrf.batch import pipeline

    product, request = pipeline.segment(item), item.request
    result = product.result
    if item.is_one_object:
        chosen = f"an object of {int((result.labels != 0).sum()):,} pixels"
    else:
        source = " from scribbles" if request.scribbles else " from the model" * bool(request.model)
        chosen = counted(len(result.class_ids), "class") + source
    outcome = deliver(product, chosen)
    if save_model is None or result.model is None:
        return outcome
    result.model.save(save_model)
    return replace(outcome, outputs=[save_model])
