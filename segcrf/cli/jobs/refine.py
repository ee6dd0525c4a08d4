"""The work of ``segcrf refine``."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from segcrf.base.errors import InputError
from segcrf.cli.batch import Batch, Item, Job, Outcome
from segcrf.cli.jobs.inputs import in_turn, open_input
from segcrf.cli.jobs.results import Drawing, described, given, run_batch, wanted
from segcrf.cli.options import Output, Reading, Solving, Tiling, as_usage_errors, parse_axis
from segcrf.cli.refine import Dense, Meaning
from segcrf.cli.terminal import counted
from segcrf.cli.tiles import check_tiled, workers_for
from segcrf.energy.pairwise import Table
from segcrf.io.folders import find_files
from segcrf.io.image_file import ImageFile, grid_shape, narrowed, placement_of, without_nodata
from segcrf.io.labels import read_mask
from segcrf.io.scores import ScoreFile, read_scores, read_table
from segcrf.problem.result import Segmentation
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.refining.dense import DenseSettings
from segcrf.tasks.refining.layout import find_layout
from segcrf.tasks.refining.plan import check_balance
from segcrf.tasks.refining.refine import refine


@dataclass(frozen=True)
class _Job:
    meaning: Meaning
    dense: Dense
    solving: Solving
    reading: Reading
    pairwise: np.ndarray | None
    kinds: list[str]

    @property
    def settings(self) -> dict[str, object]:
        return given(self.meaning, self.dense, self.solving, self.reading)

    def __call__(self, item: Item) -> Outcome:
        scores = read_scores(item.path, are_labels=self.meaning.kind == "labels")
        axis = scores.class_axis
        if self.meaning.class_axis is not None:
            axis = parse_axis(self.meaning.class_axis, "--class-axis")
        path = item.companion("image")
        image = None if path is None else open_input(path, replace(self.reading, nodata=None), None)
        grid = self._grid(item, scores, axis, image)
        drawing = Drawing(item, None if image is None else image.pixels, grid, scores.colors)
        with in_turn(scores.values.size):
            result = refine(
                scores.values,
                drawing.pixels,
                kind=self.meaning.kind,
                class_axis=axis,
                pairwise=self.pairwise,
                balance=self.meaning.balance,
                mask=grid.mask,
                spacing=grid.spacing,
                channel_axis=drawing.style["channel_axis"],
                **vars(self.dense),
                **vars(self.solving),
            )
            drawing.labels(result)
            contact = drawing.extras(result, self.kinds, self.settings)
        return described_refinement(result, contact)

    def _grid(
        self, item: Item, scores: ScoreFile, axis: int | None, image: ImageFile | None
    ) -> ImageFile:
        """Return the image, or a blank in its place, with the masks and metadata of both files."""
        nodata = scores.nodata if self.reading.nodata is None else self.reading.nodata
        shape = None if image is None else grid_shape(image)
        # The layout is told by sums over the classes, in which no-data values have no part.
        values = scores.values if nodata is None else scores.values * (scores.values != nodata)
        layout = find_layout(values, shape, self.meaning.kind, axis)
        grid = image or ImageFile(np.broadcast_to(False, layout.grid), None)
        own = scores.placement
        if not placement_of(grid).is_calibrated and len(own.spacing or layout.grid) == len(
            layout.grid
        ):
            grid = replace(grid, spacing=self.reading.sizes or own.spacing, _placement=own)
        if nodata is not None:
            grid = narrowed(grid, without_nodata(layout.arrange(scores.values), nodata))
        if scores.mask is not None:
            grid = narrowed(grid, scores.mask)
        if (mask := item.companion("mask")) is not None:
            grid = narrowed(grid, read_mask(mask, layout.grid))
        return grid


def described_refinement(result: Segmentation, contact: str) -> Outcome:
    changed = float(np.mean(result.labels != result.before))
    chosen = f"{counted(len(result.class_ids), 'class')}, {changed:.1%} of the labels changed"
    return described(result, chosen, contact, changed=changed)


def run_refine(
    scores: list[str],
    meaning: Meaning,
    dense: Dense,
    solving: Solving,
    reading: Reading,
    output: Output,
    tiling: Tiling,
    uncertainty: bool,
) -> None:
    with as_usage_errors():
        _check_dense(dense, solving, meaning)
        check_balance(meaning.balance)
    table = None if meaning.pairwise is None else _checked_table(meaning.pairwise)
    kinds = ["labels", "compare"]
    kinds += wanted(overlay=meaning.image, uncertainty=uncertainty, report=output.report)
    job: Job = _Job(meaning, dense, solving, reading, table, kinds)
    if tiling.tile is not None:
        check_tiled(tiling, solving, output, dense=dense.dense, uncertainty=uncertainty)
        from segcrf.cli.jobs.tiled import RefineJob

        job = RefineJob(solving, reading, tiling, meaning, table)
    inputs = find_files(scores, "labels" if meaning.kind == "labels" else "scores")
    batch = Batch("Refining", inputs, kinds, output, {"image": meaning.image, "mask": reading.mask})
    run_batch(batch, job, workers_for(tiling), given(meaning, dense, solving, reading))


def _checked_table(path: Path) -> np.ndarray:
    """Refuse a faulty table once and by its own name, not for each input."""
    matrix = read_table(path)
    try:
        return Table(matrix).matrix
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _check_dense(dense: Dense, solving: Solving, meaning: Meaning) -> None:
    kernels = {name: value for name, value in vars(dense).items() if name != "dense"}
    choice = {name: value for name, value in vars(solving).items() if name != "smoothness"}
    automatic = {"smoothness": solving.smoothness, "balance": meaning.balance}
    has_image = meaning.image is not None
    DenseSettings(**kernels).check(dense.dense, has_image, SolverChoice(**choice), **automatic)
