"""The work of ``segcrf segment``."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.memory import require_memory
from segcrf.cli.batch import Batch, Item, Job, Outcome
from segcrf.cli.jobs.inputs import geometry, in_turn, open_input, refuse_to_overwrite
from segcrf.cli.jobs.results import Drawing, described, given, run_batch, wanted
from segcrf.cli.options import Hints, Output, Reading, Solving, Tiling, refuse_with, usage_error
from segcrf.cli.terminal import counted
from segcrf.cli.tiles import check_tiled, workers_for
from segcrf.costs.model import Model
from segcrf.io.folders import find_files
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.io.images import image_suffix, write_pixels
from segcrf.io.palette import Color
from segcrf.io.scribbles import read_scribbles
from segcrf.problem.result import Segmentation
from segcrf.render.overlay import cutout
from segcrf.tasks.segmenting.segment import segment

# For each pixel, measured: a large photo's overlay needs more memory than its coarse-to-fine solve.
_BYTES_TO_DRAW = 33


@dataclass(frozen=True)
class Segmenter:
    """Segments an input as the hints say. `segment` and `compare` share it."""

    hints: Hints
    reading: Reading
    model: Model | None

    @classmethod
    def of(cls, hints: Hints, reading: Reading) -> "Segmenter":
        return cls(hints, reading, None if hints.model is None else Model.load(hints.model))

    def batch(self, verb: str, inputs: list[Path], kinds: list[str], output: Output) -> Batch:
        companions = {"scribbles": self.hints.scribbles, "mask": self.reading.mask}
        models = [] if self.hints.model is None else [self.hints.model]
        return Batch(verb, inputs, kinds, output, companions, models)

    def open(self, item: Item) -> ImageFile:
        return open_input(item.path, self.reading, item.companion("mask"))

    def __call__(
        self, item: Item, image: ImageFile, **solving: Any
    ) -> tuple[Segmentation, Drawing]:
        box, path = self.hints.corners, item.companion("scribbles")
        strokes = None if path is None else read_scribbles(path, image, beside_box=box is not None)
        result = segment(
            image.pixels,
            classes=self.hints.classes,
            box=box,
            scribbles=None if strokes is None else strokes.ids,
            model=self.model,
            seed=self.hints.seed,
            mask=image.mask,
            **geometry(image),
            **solving,
        )
        colors: dict[int, Color] = {} if strokes is None else strokes.colors
        return result, Drawing(item, image.pixels, image, colors)


@dataclass(frozen=True)
class _Job:
    segmenter: Segmenter
    solving: Solving
    kinds: list[str]
    save_model: Path | None

    @property
    def settings(self) -> dict[str, object]:
        return given(self.segmenter.hints, self.solving, self.segmenter.reading)

    def __call__(self, item: Item) -> Outcome:
        image = self.segmenter.open(item)
        count = math.prod(grid_shape(image))
        require_memory(
            _BYTES_TO_DRAW * count, f"segmenting and drawing {count:,} pixels", "use --tile"
        )
        with in_turn(count):
            result, drawing = self.segmenter(item, image, **vars(self.solving))
            drawing.labels(result)
            if "cutout" in self.kinds:
                write_cutout(item, image, result)
            contact = drawing.extras(result, self.kinds, self.settings)
        outcome = described(result, self._classes(result), contact)
        if self.save_model is None or result.model is None:
            return outcome
        result.model.save(self.save_model)
        return replace(outcome, outputs=[self.save_model])

    def _classes(self, result: Segmentation) -> str:
        hints = self.segmenter.hints
        if hints.box is not None:
            return f"an object of {np.count_nonzero(result.labels):,} pixels"
        source = " from scribbles" if hints.scribbles else " from the model" if hints.model else ""
        return counted(len(result.class_ids), "class") + source


def run_segment(
    images: list[str],
    hints: Hints,
    solving: Solving,
    reading: Reading,
    output: Output,
    tiling: Tiling,
    uncertainty: bool,
    save_model: Path | None,
) -> None:
    inputs = find_files(images)
    if save_model is not None:
        refuse_with("--save-model", skip_existing=output.skip_existing)
        if len(inputs) > 1:
            raise usage_error("--save-model takes one image; segcrf train learns from several")
        others = filter(None, (hints.scribbles, hints.model, reading.mask))
        refuse_to_overwrite(save_model, "--save-model", [*inputs, *others])
    segmenter = Segmenter.of(hints, reading)
    kinds = ["labels", "overlay", "compare"]
    if tiling.tile is None:
        kinds += wanted(cutout=hints.box, uncertainty=uncertainty, report=output.report)
        if save_model is not None and tiling.scheduler is not None:
            save_model = save_model.absolute()  # a worker has its own current folder
        job: Job = _Job(segmenter, solving, kinds, save_model)
    else:
        check_tiled(tiling, solving, output, uncertainty=uncertainty)
        from segcrf.cli.jobs.tiled import SegmentJob

        job = SegmentJob(solving, reading, tiling, hints, segmenter.model, save_model)
    batch = segmenter.batch("Segmenting", inputs, kinds, output)
    run_batch(batch, job, workers_for(tiling), given(hints, solving, reading))


def write_cutout(item: Item, image: ImageFile, result: Segmentation) -> None:
    cut = cutout(image.pixels, result.labels, channel_axis=image.channel_axis)
    alpha = cut[..., -1] if image._alpha is None else np.minimum(cut[..., -1], image._alpha)
    clipped = replace(image, pixels=cut[..., :-1], channel_axis=-1, _alpha=alpha)
    write_pixels(item.outputs.draft("cutout", image_suffix(clipped)), clipped)
