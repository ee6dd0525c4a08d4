"""``segcrf train``."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import segcrf
from segcrf.base.errors import InputError, keyword, warn
from segcrf.batch.companions import annotations_in
from segcrf.batch.options import Importing, Reading
from segcrf.batch.workers import threads
from segcrf.cli import terminal
from segcrf.cli.groups import Without
from segcrf.cli.options import Images, Output, refuse_to_overwrite, refuse_unused, usage_error
from segcrf.io.folders import Companions, find_files
from segcrf.io.outputs.drafts import drafting
from segcrf.io.outputs.receipts import origin_of
from segcrf.tasks.training.request import TrainRequest

if TYPE_CHECKING:
    from numpy import ndarray

    from segcrf import ImageFile, Model


def train(
    images: Images,
    labels: Annotated[
        Path, Argument(metavar="LABELS", help="Label images paired by name, or annotations.")
    ],
    *,
    model: Annotated[Path, Option(metavar="FILE", help="Where to store the model.")],
    request: TrainRequest,
    importing: Annotated[Importing, Without(["snap"])],
    reading: Reading,
    output: Annotated[Output, Without(["out", "report", "skip_existing"])],
) -> None:
    """Learn classes from labelled images, for segment --model.

    Every value in the label images is a class. For sparse strokes, give --ignore 0. COCO, labelme,
    YOLO and GeoJSON serve too.
    """
    started = time.perf_counter()
    inputs = find_files(images)
    refuse_unused(importing, drawn := annotations_in({"labels": labels}, inputs, importing))
    truths = drawn.get("labels") or Companions(labels, "labels", inputs)
    sparse = True if 0 in (request.ignore or ()) else importing.sparse
    masks = None if reading.mask is None else Companions(reading.mask, "mask", inputs)
    if len(inputs) > 1 and labels.is_file() and not drawn:
        raise usage_error(f"{len(inputs)} images need a folder of labels, not the file {labels}")
    refuse_to_overwrite(model, "--model", [*inputs, *truths.files, *(masks.files if masks else ())])

    def learn(paths: list[Path]) -> "Model":
        # One bad input stops it, as the model would not be the one asked for.
        examples = [_example(path, truths, masks, reading, sparse) for path in paths]
        files, answers = zip(*examples, strict=True)
        if len({answer.ndim for answer in answers}) > 1:
            raise InputError("some inputs are images and some are volumes: train on one kind")
        return segcrf.train(
            [file.pixels.reshape(*answer.shape, -1) for file, answer in examples],
            list(answers),
            mask=[file.mask for file in files],
            spacing=_shared_spacing(files),
            channel_axis=-1,
            **vars(request),
        )

    with (
        drafting(model.parent),  # a folder that can't be written is found before the work
        terminal.announcing_compilation(),
        terminal.progress("Training", 1),
        threads(1) as map_elsewhere,
    ):
        (learnt,) = map_elsewhere(learn, [inputs])
        names = _class_names(truths, inputs)
        learnt = replace(learnt, class_names={i: names[i] for i in learnt.class_ids if i in names})
        learnt.save(model)
    _describe(learnt, inputs, model, round(time.perf_counter() - started, 3), output.json)


def _example(
    path: Path, truths: Any, masks: Companions | None, reading: Reading, sparse: bool | None
) -> tuple["ImageFile", "ndarray"]:
    """Return an image and its labels, masked where they are no-data: the image counts there."""
    import numpy as np

    from segcrf.batch.pipeline import open_input
    from segcrf.io.image_file import grid_shape, placement_of, require_same_size
    from segcrf.io.labels import known_labels

    image = open_input(path, **vars(replace(reading, mask=masks.of(path) if masks else None)))
    if isinstance(truth := truths.of(path), Path):
        file = known_labels(truth, placement_of(image))
        labels, known = file.pixels, file.mask
        require_same_size(labels.shape, grid_shape(image), f"{path}: the labels {truth} are")
    else:
        from segcrf.batch.annotated import drawn_truth

        labels, known = drawn_truth(truth, image, sparse, is_picture=True)
    return image, np.ma.array(labels, mask=np.ma.nomask if known is None else ~known)


def _class_names(truths: Any, inputs: list[Path]) -> dict[int, str]:
    """Return the names in annotations, or those of label images that we made, if they agree."""
    if not isinstance(truths, Companions):
        return dict(truths.class_names)
    pairs = {pair for path in inputs for pair in origin_of(truths.of(path))[1].items()}
    return dict(pairs) if len(dict(pairs)) == len(pairs) else {}


def _shared_spacing(files: tuple["ImageFile", ...]) -> tuple[float, ...] | None:
    spacings = [file.spacing for file in files if file.spacing]
    shapes = {tuple(round(size / min(each), 2) for size in each) for each in spacings}
    if len(shapes) > 1:
        warn(
            f"the inputs' pixels differ in shape, so the first's is used: give {keyword('spacing')}"
        )
    return spacings[0] if spacings else None


def _describe(
    model: "Model", inputs: list[Path], target: Path, seconds: float, as_json: bool
) -> None:
    from segcrf.render.wording import classes_text

    ids, names = model.class_ids, dict(model.class_names)
    if as_json:
        facts = {"classes": len(ids), "class_ids": ids, "class_names": names}
        facts["smoothness"] = model.smoothness
        terminal.say_json({"input": inputs, "outputs": [target], **facts, "seconds": seconds})
        return
    terminal.say(
        f"learnt {terminal.counted(len(ids), 'class')} ({classes_text(ids, names)}) from "
        f"{terminal.counted(len(inputs), 'image')}, smoothness {model.smoothness:.3g}"
    )
    terminal.say(f"  wrote {target}; use it with segcrf segment IMAGE --model {target}")
