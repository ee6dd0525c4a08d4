"""``segcrf segment``."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from segcrf.batch.items import Item, Job, Outcome
from segcrf.cli.classes import Classes
from segcrf.cli.counting import Counting
from segcrf.cli.options import (
    Images,
    Output,
    Palette,
    Reading,
    Solving,
    Tiling,
    Uncertainty,
    paired_option,
    refuse_to_overwrite,
    refuse_with,
    usage_error,
)
from segcrf.cli.running import batch_of, deliver, produce, run_task, wanted
from segcrf.cli.terminal import counted
from segcrf.io.annotations.hints_csv import TABLE_SUFFIXES, HintsTable


@dataclass(frozen=True)
class Cutting:
    """The keywords of `cutout`."""

    soft: Annotated[
        bool | None,
        Option("--soft/--no-soft", help="Give the cut-out a soft edge, or a hard one."),
    ] = None
    crop: Annotated[bool, Option("--crop", help="Crop the cut-out to the object.")] = False


def segment(
    images: Images,
    *,
    classes: Classes,
    hints: Annotated[
        Path | None,
        paired_option("A CSV of each image's box or clicks, or the STEM.hints.json of paint."),
    ] = None,
    cutting: Cutting,
    counting: Counting,
    solving: Solving,
    reading: Reading,
    output: Output,
    palette: Palette = True,
    uncertainty: Uncertainty = False,
    save_model: Annotated[
        Path | None, Option(metavar="FILE", help="Store the classes, to use with --model.")
    ] = None,
    tiling: Tiling,
) -> None:
    """Give each pixel a class, with or without hints.

    The classes are found in the image, or come from a box, clicks, scribbles or a model.

    Writes STEM.labels.png, STEM.overlay.png, STEM.compare.png and, for a box or clicks,
    STEM.cutout.png.
    """
    table = hints if hints and hints.suffix.lower() in TABLE_SUFFIXES else None
    if table:
        refuse_with("--hints", box=classes.box, points=classes.points, **classes.unhinted)
    elif hints:
        unfit = {"tile": tiling.tile, "uncertainty": uncertainty, "save_model": save_model}
        refuse_with("--hints", **_changed(classes), **_changed(solving), **unfit)
    elif counting.objects and counting.object_classes is None:
        classes = _finding_foreground(classes)
    is_one_object = bool(classes.box or classes.points or table or (hints and _changed(cutting)))
    if _changed(cutting) and not is_one_object:
        raise usage_error("--soft, --no-soft and --crop shape a cut-out: give --box or --point")
    kinds = [
        "labels",
        *wanted(ink=classes.find == "foreground", objects=counting.objects, overlay=True),
        *wanted(cutout=is_one_object, compare=True, uncertainty=uncertainty),
    ]
    options = classes, cutting, counting, solving, reading, tiling, {"palette": palette}
    batch = batch_of("segment", images, kinds, output, *options)
    inputs = batch.inputs
    if save_model is not None:
        refuse_with("--save-model", skip_existing=output.skip_existing)
        if len(inputs) > 1:
            raise usage_error("--save-model takes one image; segcrf train learns from several")
        others = filter(None, (classes.scribbles, classes.model, reading.mask, table))
        refuse_to_overwrite(save_model, "--save-model", [*inputs, *others])
        if tiling.scheduler is not None:
            save_model = save_model.absolute()  # a worker has its own current folder
    keywords = classes.keywords(has_own_hints=table is not None) | vars(solving)
    job: Job = partial(_segment, keywords, save_model)
    if table:
        batch = replace(batch, own_options=HintsTable(table, inputs).keywords)
    elif hints:
        from_the_file = {"hints": hints, "solver": None, "seed": None}
        batch = replace(batch, options={**batch.options, **from_the_file})
        job = _segment_annotated
    run_task("Segmenting", batch, job, output)


def _finding_foreground(classes: Classes) -> Classes:
    """Objects need a ground of label 0, which the other ways without hints don't give."""
    is_told = classes.has_hints or classes.find or classes.classes or classes.model
    return classes if is_told else replace(classes, find="foreground")


def _changed(group: Any) -> dict[str, Any]:
    """Return the options of a group that differ from their defaults."""
    defaults = vars(type(group)())
    return {name: value for name, value in vars(group).items() if value != defaults[name]}


def _segment_annotated(item: Item) -> Outcome:
    from segcrf.batch import annotated

    product = annotated.segment(item)
    classes = counted(len({*product.result.class_ids} - {0}), "class")
    outcome = deliver(product, f"{classes} from hints")
    # Polygons, or an image with nothing in it, need no solver.
    return replace(outcome, details=[]) if product.result.energy is None else outcome


def _segment(keywords: dict[str, Any], save_model: Path | None, item: Item) -> Outcome:
    keywords = keywords | item.keywords("box", "points")
    product = produce("segment", item, **keywords)
    result = product.result
    if item.is_one_object:
        chosen = f"an object of {int((result.labels != 0).sum()):,} pixels"
    else:
        source = " from scribbles" if keywords["scribbles"] else ""
        source = " from the model" if keywords["model"] else source
        chosen = counted(len(result.class_ids), "class") + source
    outcome = deliver(product, chosen)
    if save_model is None or result.model is None:
        return outcome
    result.model.save(save_model)
    return replace(outcome, outputs=[save_model])
