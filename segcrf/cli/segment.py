"""``segcrf segment``."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from segcrf.batch.items import Item, Job, Outcome
from segcrf.cli.counting import Counting
from segcrf.cli.options import (
    Classes,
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
from segcrf.io.folders import find_files


def segment(
    images: Images,
    *,
    classes: Classes,
    hints: Annotated[
        Path | None, paired_option("A STEM.hints.json from paint: gives the labels of the page.")
    ] = None,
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

    The classes are found in the image, or come from a box, scribbles or a model.

    Writes STEM.labels.png, STEM.overlay.png, STEM.compare.png and, for a box, STEM.cutout.png.
    """
    inputs = find_files(images)
    if counting.objects and counting.object_classes is None and hints is None:
        classes = _finding_foreground(classes)
    if save_model is not None:
        refuse_with("--save-model", skip_existing=output.skip_existing)
        if len(inputs) > 1:
            raise usage_error("--save-model takes one image; segcrf train learns from several")
        others = filter(None, (classes.scribbles, classes.model, reading.mask))
        refuse_to_overwrite(save_model, "--save-model", [*inputs, *others])
        if tiling.scheduler is not None:
            save_model = save_model.absolute()  # a worker has its own current folder
    kinds = [
        "labels",
        *wanted(ink=classes.find == "foreground", objects=counting.objects, overlay=True),
        *wanted(cutout=classes.box, compare=True, uncertainty=uncertainty),
    ]
    batch = batch_of(
        inputs, kinds, output, classes, counting, solving, reading, tiling, {"palette": palette}
    )
    job: Job = partial(_segment, classes.keywords() | vars(solving), save_model)
    if hints is not None:
        unfit = {"tile": tiling.tile, "uncertainty": uncertainty, "save_model": save_model}
        refuse_with("--hints", **_changed(classes), **_changed(solving), **unfit)
        batch = replace(
            batch, options={**batch.options, "hints": hints, "solver": None, "seed": None}
        )
        job = _segment_annotated
    run_task("Segmenting", batch, job, output)


def _finding_foreground(classes: Classes) -> Classes:
    """Objects need a ground of label 0, which the other ways without hints don't give."""
    is_told = any((classes.find, classes.classes, classes.model, classes.box, classes.scribbles))
    return classes if is_told else replace(classes, find="foreground")


def _changed(group: Any) -> dict[str, Any]:
    """Return the options of a group that differ from their defaults."""
    defaults = vars(type(group)())
    return {name: value for name, value in vars(group).items() if value != defaults[name]}


def _segment_annotated(item: Item) -> Outcome:
    from segcrf.batch import annotated

    product = annotated.segment(item)
    return deliver(
        product, counted(len({*product.result.class_ids} - {0}), "class") + " from hints"
    )


def _segment(keywords: dict[str, Any], save_model: Path | None, item: Item) -> Outcome:
    product = produce("segment", item, **keywords)
    result = product.result
    if keywords["box"] is not None:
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
