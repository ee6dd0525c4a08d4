"""``segcrf evaluate``."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import and_
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import segcrf
from segcrf.base.options import option
from segcrf.batch.items import Item, Order, Outcome
from segcrf.batch.options import Importing
from segcrf.batch.workers import threads
from segcrf.cli import terminal
from segcrf.cli.groups import Typed, Without
from segcrf.cli.options import Output, require_amount
from segcrf.cli.running import batch_of, finish, run_batch, tell, wanted
from segcrf.io.outputs.receipts import origin_of

if TYPE_CHECKING:
    from numpy import ndarray

    from segcrf import ImageFile

_BY_CLASS = {"mean_iou": "mean IoU", "mean_dice": "mean Dice", "accuracy": "accuracy"}
_BY_FOREGROUND = {"foreground_iou": "foreground IoU"}
_BY_REGION = {
    "boundary_f": "boundary F",
    "covering": "covering",
    "pri": "PRI",
    "voi": "VoI",
    "object_precision": "object precision",
    "object_recall": "object recall",
    "object_f1": "object F1",
}
# So many ids, most of which share no pixel with the same id in the truth, number objects.
_MANY_IDS = 8


def evaluate(
    labels: Annotated[
        list[str], Argument(metavar="LABELS", help="Label images, folders or patterns.")
    ],
    truth: Annotated[
        Path, Argument(metavar="TRUTH", help="Label images paired by name, or annotations.")
    ],
    *,
    ignore: Sequence[int] | None = option(
        "A label that counts for nothing; repeatable.", metavar="VALUE"
    ),
    mask: Path | None = option("Score only the pixels where this is not 0."),
    tolerance: float | None = option(
        "How far a boundary may lie from the true one.", metavar="PIXELS"
    ),
    errors: bool = option("Draw where the errors are, as STEM.errors.png.", False),
    importing: Annotated[Importing, Without(["snap"])],
    output: Annotated[Output, Without(["report", "skip_existing"])],
    typed: Typed,
) -> None:
    """Score labels against the truth.

    Gives IoU and Dice by class, accuracy, boundary F, covering, PRI, VoI, and the precision,
    recall and F1 of the objects.
    """
    require_amount(tolerance, "tolerance")
    order = Order(kinds=wanted(errors=errors), importing=importing)
    batch = batch_of("evaluate", labels, order, output, typed, role="labels")
    batch = replace(batch, paired={"truth": truth, **batch.paired})
    outcomes = run_batch("Scoring", batch, partial(_score, ignore, tolerance), output, threads())
    records = [outcome.record for outcome in outcomes if outcome.error is None]
    if len(outcomes) > 1 and records:
        tell(f"mean of {terminal.counted(len(records), 'file')}: {_means(records)}", output)
        if not output.json:
            terminal.say_table(_class_table(records))
    finish(batch, outcomes, output)


def _score(ignore: Sequence[int] | None, tolerance: float | None, item: Item) -> Outcome:
    from segcrf.tasks.evaluate import labelled_pixels

    file, truths, mask = _read(item)
    labels = file.pixels
    item.reserve_memory(labels.size)
    scores = segcrf.evaluate(labels, truths, mask=mask, ignore=ignore, tolerance=tolerance)
    if "errors" in item.kinds:
        _draw_errors(item, file, truths[0], labelled_pixels(truths[0], ignore, mask))
    drawing = item.drawings.get("truth")
    record: dict[str, Any] = {"truth": [drawing.file] if drawing else item.companions["truth"]}
    record |= {"iou": scores.iou, "dice": scores.dice}
    record["class_names"] = drawing.class_names if drawing else origin_of(item.path)[1]
    record |= {name: getattr(scores, name) for name in _BY_CLASS | _BY_FOREGROUND | _BY_REGION}
    return Outcome(record, _means([record]), table=_class_table([record]) if item.is_alone else ())


def _draw_errors(item: Item, labels: "ImageFile", truth: "ndarray", counted: "ndarray") -> None:
    import numpy as np

    from segcrf.render.maps import error_picture
    from segcrf.tasks.evaluate import in_ids_of

    found = in_ids_of(labels.pixels, np.unique(truth[counted]))
    picture = error_picture(found, truth, counted, labels)
    segcrf.write_image(item.outputs.draft("errors", ".png"), picture)


def _read(item: Item) -> tuple["ImageFile", list["ndarray"], "ndarray | None"]:
    """Return the labels, each truth, and the pixels that are neither masked nor no-data."""
    from segcrf.io.image_file import placement_of, require_same_size
    from segcrf.io.labels import known_labels, read_mask

    labels = known_labels(item.path)
    shape, placement, truths, masks = labels.pixels.shape, placement_of(labels), [], [labels.mask]
    if drawing := item.drawings.get("truth"):
        from segcrf.batch.annotated import drawn_truth

        truth, known = drawn_truth(drawing, labels, item.importing.sparse)
        truths, masks = [truth], [*masks, known]
    for path in item.companions.get("truth", ()):
        file = known_labels(path, placement)
        require_same_size(file.pixels.shape, shape, f"the truth {path} is")
        truths.append(file.pixels)
        masks.append(file.mask)
    masks += [read_mask(path, shape, placement) for path in item.companions.get("mask", ())]
    given = [mask for mask in masks if mask is not None]
    return labels, truths, reduce(and_, given) if given else None


def _number_objects(records: Sequence[dict]) -> bool:
    """Whether the ids number objects, so that scores by class would mislead."""
    ious = [iou for record in records for iou in record["iou"].values()]
    return len(ious) >= _MANY_IDS * len(records) and ious.count(0) > 2 / 3 * len(ious)


def _means(records: Sequence[dict]) -> str:
    first = _BY_FOREGROUND if _number_objects(records) else _BY_CLASS
    return ", ".join(
        f"{title} {fmean(record[name] for record in records):.3f}"
        for name, title in (first | _BY_REGION).items()
    )


def _class_table(records: Sequence[dict]) -> list[tuple[str, ...]]:
    """Return each class's scores, as means over the files that have the class."""
    from segcrf.render.wording import classes_text

    if _number_objects(records):
        return []

    def mean(name: str, label: int) -> str:
        return f"{fmean(record[name][label] for record in records if label in record[name]):.3f}"

    ids = sorted({label for record in records for label in record["iou"]})
    names = {id_: name for record in records for id_, name in record["class_names"].items()}
    rows = ((classes_text([id_], names), mean("iou", id_), mean("dice", id_)) for id_ in ids)
    return [("class", "IoU", "Dice"), *rows]
