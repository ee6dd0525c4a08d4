"""The work of ``segcrf evaluate``."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from segcrf.base.errors import InputError
from segcrf.cli import terminal
from segcrf.cli.batch import Batch, Item, Outcome, threads
from segcrf.cli.jobs.inputs import in_turn
from segcrf.cli.options import Output
from segcrf.io.folders import find_files
from segcrf.io.image_file import size_text
from segcrf.io.images import write_image
from segcrf.io.labels import read_labels, read_mask
from segcrf.render.maps import error_picture
from segcrf.tasks.evaluate import evaluate, in_ids_of, labelled_pixels

_SCORES = {
    "mean_iou": "mean IoU",
    "mean_dice": "mean Dice",
    "accuracy": "accuracy",
    "boundary_f": "boundary F",
    "covering": "covering",
    "pri": "PRI",
    "voi": "VoI",
}


@dataclass(frozen=True)
class _Job:
    ignore: list[int] | None
    tolerance: float | None
    draws_errors: bool
    is_alone: bool

    def __call__(self, item: Item) -> Outcome:
        labels = read_labels(item.path)
        truths = [_read_truth(path, labels.shape) for path in item.companions["truth"]]
        path = item.companion("mask")
        mask = None if path is None else read_mask(path, labels.shape)
        with in_turn(labels.size):
            scores = evaluate(
                labels, truths, ignore=self.ignore, mask=mask, tolerance=self.tolerance
            )
        if self.draws_errors:
            write_image(item.outputs.draft("errors", ".png"), self._errors(labels, truths[0], mask))
        record = {"truth": item.companions["truth"], "iou": scores.iou, "dice": scores.dice}
        record |= {name: getattr(scores, name) for name in _SCORES}
        table = _class_table([record]) if self.is_alone else ()
        return Outcome(record, _means([record]), table=table)

    def _errors(self, labels: np.ndarray, truth: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        counted = labelled_pixels(truth, self.ignore, mask)
        unscored = int(truth.min()) - 1
        found = in_ids_of(labels, np.unique(truth[counted]))
        return error_picture(found, np.where(counted, truth.astype(np.int64), unscored), unscored)


def run_evaluate(
    labels: list[str],
    truth: Path,
    ignore: list[int] | None,
    mask: Path | None,
    tolerance: float | None,
    errors: bool,
    output: Output,
) -> None:
    inputs = find_files(labels, "labels")
    batch = Batch("Scoring", inputs, ["errors"] * errors, output, {"truth": truth, "mask": mask})
    outcomes = batch.run(_Job(ignore, tolerance, errors, len(inputs) == 1), threads())
    records = [outcome.record for outcome in outcomes if outcome.error is None]
    if len(inputs) > 1 and records:
        batch.tell(f"mean of {terminal.counted(len(records), 'file')}: {_means(records)}")
        if not output.json:
            terminal.say_table(_class_table(records))
    batch.finish(outcomes)


def _read_truth(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    truth = read_labels(path)
    if truth.shape != shape:
        raise InputError(
            f"the labels are {size_text(shape)} pixels, but the truth {path} is "
            f"{size_text(truth.shape)}"
        )
    return truth


def _means(records: Sequence[dict]) -> str:
    return ", ".join(
        f"{title} {fmean(record[name] for record in records):.3f}"
        for name, title in _SCORES.items()
    )


def _class_table(records: Sequence[dict]) -> list[tuple[str, ...]]:
    """Return each class's scores, as means over the files that have the class."""

    def mean(name: str, label: int) -> str:
        return f"{fmean(record[name][label] for record in records if label in record[name]):.3f}"

    ids = sorted({label for record in records for label in record["iou"]})
    return [("class", "IoU", "Dice"), *((str(i), mean("iou", i), mean("dice", i)) for i in ids)]
