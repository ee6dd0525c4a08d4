"""The work of ``segcrf train``."""

import time
from pathlib import Path

import numpy as np

from segcrf.base.errors import InputError, warn
from segcrf.cli import terminal
from segcrf.cli.batch import threads
from segcrf.cli.jobs.inputs import open_input, refuse_to_overwrite
from segcrf.cli.options import Reading, usage_error
from segcrf.costs.model import Model
from segcrf.io.folders import Companions, find_files
from segcrf.io.image_file import ImageFile, grid_shape, require_same_size
from segcrf.io.labels import read_labels
from segcrf.io.outputs import drafting
from segcrf.tasks.training.train import train


def run_train(
    images: list[str],
    labels: Path,
    target: Path,
    reading: Reading,
    ignore: list[int] | None,
    smoothness: float | None,
    seed: int,
    as_json: bool,
) -> None:
    """Learn one model from all inputs. One bad input stops it, as the model would differ."""
    started = time.perf_counter()
    inputs, truths = find_files(images), Companions(labels, "labels")
    masks = None if reading.mask is None else Companions(reading.mask, "mask")
    if len(inputs) > 1 and labels.is_file():
        raise usage_error(f"{len(inputs)} images need a folder of labels, not the file {labels}")
    refuse_to_overwrite(
        target, "--model", [*inputs, *truths.files, *(masks.files if masks else ())]
    )

    def learn(paths: list[Path]) -> Model:
        files, answers = zip(
            *(_example(path, truths, masks, reading) for path in paths), strict=True
        )
        return train(
            [file.pixels.reshape(*grid_shape(file), -1) for file in files],
            list(answers),
            ignore=ignore,
            smoothness=smoothness,
            mask=[file.mask for file in files],
            spacing=_shared_spacing(files),
            channel_axis=-1,
            seed=seed,
        )

    with (
        drafting(target.parent),  # a folder that can't be written is found before the work
        terminal.announcing_compilation(),
        terminal.progress("Training", 1),
        threads(1) as map_elsewhere,
    ):
        (model,) = map_elsewhere(learn, [inputs])
        model.save(target)
    _describe(model, inputs, target, round(time.perf_counter() - started, 3), as_json)


def _example(
    path: Path, truths: Companions, masks: Companions | None, reading: Reading
) -> tuple[ImageFile, np.ndarray]:
    image = open_input(path, reading, None if masks is None else masks.of(path))
    labels = read_labels(truths.of(path))
    require_same_size(labels.shape, grid_shape(image), f"{path}: the labels {truths.of(path)} are")
    return image, labels


def _shared_spacing(files: tuple[ImageFile, ...]) -> tuple[float, ...] | None:
    if len({len(grid_shape(file)) for file in files}) > 1:
        raise InputError("some inputs are images and some are volumes: train on one kind")
    shapes = {tuple(np.round(np.divide(f.spacing, min(f.spacing)), 2)) for f in files if f.spacing}
    if len(shapes) > 1:
        warn("the inputs' pixels differ in shape, and the first's is used: or give --spacing")
    return next((file.spacing for file in files if file.spacing), None)


def _describe(
    model: Model, inputs: list[Path], target: Path, seconds: float, as_json: bool
) -> None:
    ids = model.class_ids
    if as_json:
        facts = {"classes": len(ids), "class_ids": ids, "smoothness": model.smoothness}
        terminal.say_json({"input": inputs, "outputs": [target], **facts, "seconds": seconds})
        return
    terminal.say(
        f"learnt {terminal.counted(len(ids), 'class')} ({', '.join(map(str, ids))}) from "
        f"{terminal.counted(len(inputs), 'image')}, smoothness {model.smoothness:.3g}"
    )
    terminal.say(f"  wrote {target}; use it with segcrf segment IMAGE --model {target}")
