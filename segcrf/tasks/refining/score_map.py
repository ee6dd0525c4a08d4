"""A classifier's scores beside their image, read as costs on the grid that gets the labels."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError, keyword
from segcrf.base.windows import Window, extent
from segcrf.io.image_file import ImageFile, narrowed, voids_of
from segcrf.io.raster import Raster, on_axes_of
from segcrf.io.scores import marking_nodata
from segcrf.io.source import Source
from segcrf.problem.strategy import Strategy
from segcrf.tasks.refining.coding import Coding, find_coding
from segcrf.tasks.refining.enlarging import Cover
from segcrf.tasks.refining.layout import Layout, find_layout
from segcrf.tasks.refining.registration import best_fit, possible_covers
from segcrf.tasks.refining.request import RefineRequest
from segcrf.tasks.refining.scores import Scores


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """Both sources are surveyed.

    Attributes
    ----------
    cells : Source
        The scores on their own grid, with a channel for each class.
    grid : Source
        The image, or a flat one if there is none, with the mask and metadata of both inputs.
    cover : Cover or None
        Where the cells lie on the grid, unless they are its pixels.
    layout : Layout
        That of the scores as they came.
    guesses : dict
        The `fit`, if it was chosen among several.
    """

    cells: Source
    coding: Coding
    grid: Source
    cover: Cover | None
    layout: Layout
    guesses: dict[str, object]

    def read(self, window: Window) -> Scores:
        mask, spacing = (
            self.grid.read(window)[1] if self.grid.is_partial else None,
            self.grid.spacing,
        )
        if self.cover is None:
            return self.coding.read(self.cells.read(window)[0], mask, spacing)
        is_logits = self.coding.kind == "logits"
        values = self.cover.interpolated(self.read_cells, window, is_logits)
        coding = replace(self.coding, kind="logits" if is_logits else "probabilities")
        return coding.read(values, mask, spacing)

    def read_cells(self, window: Window) -> Scores:
        return _read_cells(self.cells, self.coding, window)

    def picture(self, number: int, strategy: Strategy) -> "ScoreMap":
        """Return one picture of a batch, as if it were alone."""
        cells, grid = (
            strategy.surveyed(each.picture(number), self.coding.missing, may_be_empty=True)
            for each in (self.cells, self.grid)
        )
        return replace(self, cells=cells, grid=grid, cover=self.cover and self.cover.picture())


def open_score_map(
    request: RefineRequest,
    scores: Any,
    strategy: Strategy,
    mask: Any = None,
    spacing: Any = None,
    channel_axis: ChannelAxis = "auto",
    nodata: float | None = None,
) -> ScoreMap:
    """Open `scores` and the request's image, each an array or a file. `nodata` is the scores'."""
    image = None
    if request.image is not None:
        image = strategy.open(request.image, channel_axis=channel_axis, spacing=spacing, mask=mask)
    elif channel_axis != "auto":
        raise InputError(
            f"{keyword('channel_axis')} describes the {keyword('image')}; for the scores, pass "
            f"{keyword('class_axis')}"
        )
    cells, layout = _open_cells(request, scores, image, strategy, nodata)
    covers = {} if image is None else possible_covers(cells, image, request.fit)
    if image is None:
        cells = strategy.masked(cells, mask).with_spacing(spacing)
        image = Source(cells.name, cells.shape, cells.placement, _flat)
    elif not covers:
        placement = cells.with_spacing(spacing).placement.over(image.placement)
        image = replace(image, placement=placement)
        if image.is_partial:  # what it leaves out is no fault of the scores
            cells = cells.changed(partial(_with_mask_of, image), may_leave_out=True)
    else:
        image = replace(image, placement=cells.placement.enlarged_to(image.placement))
    cells = strategy.surveyed(cells, Coding(request.kind or "probabilities", ()).missing)
    coding = find_coding(cells, request.kind, request.pairwise_costs)
    fit = best_fit(covers, partial(_read_cells, cells, coding), image) if covers else None
    cover, guesses = covers.get(fit), {"fit": fit} if len(covers) > 1 else {}
    if cells.is_partial or cells.has_voids:
        has_voids = image.has_voids or cells.has_voids
        scored = partial(_with_voids_of, cells, cover)
        image = image.changed(scored, may_leave_out=True, has_voids=has_voids)
    return ScoreMap(cells, coding, strategy.surveyed(image), cover, layout, dict(guesses))


def _open_cells(
    request: RefineRequest,
    scores: Any,
    image: Source | None,
    strategy: Strategy,
    nodata: float | None,
) -> tuple[Source, Layout]:
    are_labels, is_file = request.kind == "labels", isinstance(scores, str | os.PathLike | Raster)
    if is_file:
        opened = scores if isinstance(scores, Raster) else strategy.open_scores(scores, are_labels)
        opened = on_axes_of(opened, None if image is None else image.placement)
        scores = marking_nodata(opened, nodata, are_labels)
    scores = strategy.readable(scores, "probabilities")
    stored = scores if is_file else Raster(scores, -1)
    values = strategy.view(stored.samples) if stored.samples.shape else stored.samples
    if stored.nodata is not None:  # the layout is told by sums, in which these have no part
        values = values * (values != stored.nodata)
    axis: Any = stored.channel_axis if request.class_axis == "auto" else request.class_axis
    layout = find_layout(values, None if image is None else image.shape, request.kind, axis)
    if is_file and len(layout.grid) < 2:
        raise InputError(f"scores in a file need a grid of 2 or 3 axes; got {layout.grid}")
    return Source.of_samples(scores, "probabilities", layout.class_axis, layout.grid), layout


def _read_cells(cells: Source, coding: Coding, window: Window) -> Scores:
    return coding.read(*cells.read(window), cells.spacing)


def _flat(window: Window) -> ImageFile:
    return ImageFile(np.zeros(extent(window), np.uint8), None)


def _with_mask_of(image: Source, cells: ImageFile, window: Window) -> ImageFile:
    return narrowed(cells, image.part(window).mask)


def _with_voids_of(
    cells: Source, cover: Cover | None, image: ImageFile, window: Window
) -> ImageFile:
    """Leave out the pixels that have no score. Labels mark their voids even on a clear ground."""
    own = cells.part(window if cover is None else cover.cells_around(window))
    mask, voids = own.mask, voids_of(own)
    if cover is not None:
        mask, voids = (
            None if mask is None else cover.nearest(mask, window),
            cover.nearest(voids, window),
        )
    if not cells.has_voids:
        return narrowed(image, mask)
    voids, nodata = voids | voids_of(image), image._nodata if own._nodata is None else own._nodata
    return replace(
        narrowed(image, mask), _voids=voids if voids.any() else None, _nodata=nodata, _alpha=None
    )
