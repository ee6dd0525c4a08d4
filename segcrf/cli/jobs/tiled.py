"""The work of segment, refine and denoise with ``--tile``, and their reduced pictures."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf import tiled
from segcrf.base.windows import Shape
from segcrf.cli.batch import Item, Outcome
from segcrf.cli.denoise import Noise
from segcrf.cli.jobs.denoise import noise_text
from segcrf.cli.jobs.refine import described_refinement
from segcrf.cli.jobs.results import described
from segcrf.cli.options import Hints, Reading, Solving, Tiling, parse_axis
from segcrf.cli.refine import Meaning
from segcrf.cli.terminal import counted
from segcrf.costs.model import Model
from segcrf.io.images import open_image, write_image
from segcrf.io.lazy import FileArray, open_raster, open_scores
from segcrf.io.raster import Raster
from segcrf.io.scribbles import Scribbles, read_scribbles
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.overlay import overlay
from segcrf.render.panels import after_panel, before_panel, input_panels, result_stage
from segcrf.render.regions import Colors
from segcrf.render.sheet import PANEL_SIDE, sheet
from segcrf.render.wording import size_text
from segcrf.tiled.overview import overview, steps_for
from segcrf.tiled.source import open_image_source, workspace

_PREVIEW_PIXELS = 1 << 22


@dataclass(frozen=True)
class _Job:
    solving: Solving
    reading: Reading
    tiling: Tiling

    def open(self, path: Path) -> Raster:
        raster = open_raster(path)
        return (
            raster if self.reading.nodata is None else replace(raster, nodata=self.reading.nodata)
        )

    def keywords(self, item: Item, kind: str) -> dict[str, Any]:
        """Return the keywords of all tiled tasks, with the draft of a `kind` of output as `out`."""
        solving = {
            name: value for name, value in vars(self.solving).items() if name != "time_limit"
        }
        return solving | {
            "mask": item.companion("mask"),
            "spacing": self.reading.sizes,
            "channel_axis": self.reading.axis,
            "tile": self.tiling.tile,
            "out": item.outputs.draft(kind, ".zarr" if self.tiling.zarr else ".tif"),
            "scratch": item.outputs.drafts,
        }

    def draw(
        self, item: Item, image: Raster | None, result: TaskResult, colors: Colors | None = None
    ) -> None:
        """Write the before/after sheet and, for labels on an image, the overlay."""
        steps = steps_for(result.mask.shape, _PREVIEW_PIXELS)
        pixels, spacing = None, self.reading.sizes
        if image is not None:
            with workspace(item.outputs.drafts, None) as scratch:
                source = open_image_source(image, "image", self.reading.axis, spacing, scratch)
                pixels, spacing = overview(source, steps).pixels, source.spacing
            pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
        small = _reduced(result, steps)
        sizes = np.multiply(spacing or 1, steps)
        if pixels is not None and isinstance(small, Segmentation):
            tinted = overlay(pixels, small.labels, colors=colors, mask=small.mask, spacing=sizes)
            write_image(item.outputs.draft("overlay", ".png"), tinted)
        stage = result_stage(pixels, small, colors, "auto", sizes, PANEL_SIDE)
        inputs = input_panels(stage) if isinstance(small, Segmentation) else []
        panels = [panel._replace(note=size_text(result.mask.shape)) for panel in inputs]
        panels += [before_panel(stage, small), after_panel(stage, small)]
        write_image(item.outputs.draft("compare", ".png"), sheet(panels))


@dataclass(frozen=True)
class SegmentJob(_Job):
    hints: Hints
    model: Model | None
    save_model: Path | None

    def __call__(self, item: Item) -> Outcome:
        image, strokes = self.open(item.path), self._scribbles(item)
        result = tiled.segment(
            image,
            classes=self.hints.classes,
            box=self.hints.corners,
            scribbles=strokes and strokes.ids,
            model=self.model,
            seed=self.hints.seed,
            **self.keywords(item, "labels"),
        )
        self.draw(item, image, result, strokes.colors if strokes else None)
        outcome = described(result, counted(len(result.class_ids), "class"), "")
        if self.save_model is None or result.model is None:
            return outcome
        result.model.save(self.save_model)
        return replace(outcome, outputs=[self.save_model])

    def _scribbles(self, item: Item) -> Scribbles | None:
        """Ids are read in parts, but painted strokes can be told only in the whole picture."""
        if (path := item.companion("scribbles")) is None:
            return None
        raster = open_raster(path)
        if isinstance(raster.samples, FileArray) and not isinstance(raster.channel_axis, int):
            return Scribbles(raster.samples, {})
        image = open_image(item.path, channel_axis=self.reading.axis)
        return read_scribbles(path, image, beside_box=self.hints.box is not None)


@dataclass(frozen=True)
class RefineJob(_Job):
    meaning: Meaning
    pairwise: np.ndarray | None

    def __call__(self, item: Item) -> Outcome:
        scores = open_scores(item.path, are_labels=self.meaning.kind == "labels")
        if self.reading.nodata is not None:
            scores = replace(scores, nodata=self.reading.nodata)
        if self.meaning.class_axis is not None:
            scores = replace(scores, class_axis=parse_axis(self.meaning.class_axis, "--class-axis"))
        image = None if (path := item.companion("image")) is None else open_raster(path)
        result = tiled.refine(
            scores,
            image,
            kind=self.meaning.kind,
            pairwise=self.pairwise,
            balance=self.meaning.balance,
            **self.keywords(item, "labels"),
        )
        self.draw(item, image, result, scores.colors)
        return described_refinement(result, "")


@dataclass(frozen=True)
class DenoiseJob(_Job):
    noise: Noise

    def __call__(self, item: Item) -> Outcome:
        image = self.open(item.path)
        result = tiled.denoise(image, **vars(self.noise), **self.keywords(item, "denoised"))
        self.draw(item, image, result)
        found = {"noise": result.noise, "sigma": result.sigma, "amount": result.amount}
        return described(result, noise_text(result), "", **found)


def _reduced(result: TaskResult, steps: Shape) -> TaskResult:
    """Return a result with a pixel for each cell of an overview, and the whole image's energies."""
    picks = tuple(slice(None, None, step) for step in steps)
    names = ("labels" if isinstance(result, Segmentation) else "image", "before", "mask")
    arrays: dict[str, Any] = {name: np.asarray(getattr(result, name)[picks]) for name in names}
    return replace(result, **arrays)
