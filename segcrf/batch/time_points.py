"""A time-lapse of volumes. A task runs on each as if it were alone, and the results are stacked."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError
from segcrf.io.image_file import ImageFile, require_same_size
from segcrf.io.raster import Raster
from segcrf.io.source import Source
from segcrf.problem.strategy import Strategy
from segcrf.tasks.refining.batches import stacked


def at_each_time(run: Callable[..., Any], request: Any, source: Source, strategy: Strategy) -> Any:
    """Return ``run(request, source, strategy)``, for a `source` that may have four axes.

    A volume with no scribbles takes the model of the nearest one that has some.
    """
    if len(source.shape) < 4:
        return run(request, source, strategy)
    marks: Any = getattr(request, "scribbles", None)
    times = range(source.shape[0])
    marked = [] if marks is None else np.flatnonzero(marks.any(axis=(1, 2, 3))).tolist()
    results: dict[int, Any] = {}
    for time in sorted(times, key=lambda time: time not in marked):
        own = request
        if time in marked:
            own = replace(request, scribbles=marks[time])
        elif marked:
            model = results[min(marked, key=lambda other: abs(other - time))].model
            if model is None or request.box or request.points:
                raise InputError(f"time point {time} has no scribbles: mark each, or none")
            own = replace(request, scribbles=None, find=None, model=model)
        results[time] = run(own, strategy.surveyed(volume_at(source, time)), strategy)
    return _joined([results[time] for time in times])


def refine_each_time(
    request: Any, scores: Raster, strategy: Strategy, *, nodata: float | None, **reading: Any
) -> tuple[Any, Source]:
    """Return the result for `scores` that have four axes besides their classes, and its grid."""
    from segcrf.tasks.refining.refine import run_refine
    from segcrf.tasks.refining.score_map import open_score_map

    axis = scores.channel_axis
    samples = np.moveaxis(scores.samples, axis, -1) if isinstance(axis, int) else scores.samples
    if request.image is None:
        blank = ImageFile(
            np.zeros(samples.shape[:4], np.uint8), None, None, scores.placement.spacing
        )
        grid = Source.of(replace(blank, _placement=scores.placement))
        grid = strategy.masked(grid, reading["mask"]).with_spacing(reading["spacing"])
    else:
        grid = strategy.opened(request.image, **reading)
        require_same_size(samples.shape[:4], grid.shape, "the scores are")
    results = []
    for time, volume in enumerate(samples):
        part = volume_at(grid, time).image()
        own = replace(request, image=request.image and part.pixels, batch=False)
        cells = replace(scores, samples=volume, channel_axis=None if axis is None else -1)
        cells = replace(cells, placement=scores.placement.of_one_time())
        channels: ChannelAxis = "auto" if request.image is None else part.channel_axis
        score_map = open_score_map(own, cells, strategy, part.mask, part.spacing, channels, nodata)
        results.append(run_refine(own, score_map, strategy))
    return _joined(results), grid


def volume_at(source: Source, time: int) -> Source:
    return replace(source, is_partial=source.may_leave_out).picture(time)


def _joined(results: list[Any]) -> Any:
    """Return one result, with the classes of all and the guesses that they share."""
    result = replace(stacked(results), _build_crf=None)
    if result.class_ids:
        result = replace(result, class_ids=tuple(sorted({i for r in results for i in r.class_ids})))
    if not hasattr(result, "guesses"):
        return result
    shared = {
        name: each[0] for name, each in result.guesses.items() if each == each[:1] * len(each)
    }
    return replace(result, guesses=shared)
