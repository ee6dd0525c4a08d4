"""Closing in on a small object under clicks, which would be lost in a look at the whole image."""

from dataclasses import replace
from typing import cast

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.windows import extent, grown, hull
from segcrf.costs.cues.clicks import attached, click_odds
from segcrf.imaging.resample import shrunk
from segcrf.tasks.counting.split import split_blobs
from segcrf.tasks.segmenting.alike import object_at
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.foreground import learn_foreground
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tasks.segmenting.survey import Survey

_SMALL = 0.1  # of the image's side: what colors find is then looked at again, from nearer
_MOST_THINGS = 64
_LEAST_PIXELS = 5  # with fewer, the mark lies on the ground
# Log-odds for each cell of depth in a thing, and the weight of colors, which restore its corners.
_STEEPNESS, _COLOR = 2.0, 3.0
_SURE = 8.0  # the log-odds inside a thing that stands out


def closed_in(case: Case) -> tuple[Case, np.ndarray | None]:
    """Return the case within a window round the object, and on its cells any log-odds for that."""
    survey, hints = case.survey, case.hints
    assert hints is not None
    marked = hints.pins.points[:, hints.pins.labels == 1]
    things = _things_under(survey, marked)
    body = _small_piece(survey, marked) if things is None else things
    if body is None:
        return case, None
    bounds = tuple(slice(int(at.min()), int(at.max()) + 1) for at in np.hstack([body, marked]))
    window = grown(bounds, max(extent(bounds)), survey.shape)
    near = remembered(Survey)(survey.image, survey.seed, window)
    case = replace(case, survey=near, hints=hints._replace(pins=replace(hints.pins, box=window)))
    if things is None:
        return case, None
    pixels, working = np.zeros((*near.shape, 1), np.uint8), near.working
    pixels[*(things - [[side.start] for side in window])] = 1
    inside = shrunk(pixels, near.cells)[..., 0] > 0.4
    depths = working.distance(~inside) - working.distance(inside)
    colors = working.color_odds(inside.astype(np.float32))[0]
    return case, (_STEEPNESS * depths + _COLOR * colors).clip(-_SURE, _SURE)


def _small_piece(survey: Survey, marked: np.ndarray) -> np.ndarray | None:
    """Return the corners of what colors find at the marks, if that is small.

    Among blobs, a marked one that is too faint to stand out is taken to be of their size.
    """
    if (foreground := _foreground(survey)) and foreground.guesses.get("subject") == "blobs":
        radius = cast(float, foreground.guesses["object_size"]) / 2
        return np.hstack([marked - radius, marked + radius])
    scales, working = np.divide(survey.shape, survey.cells)[:, np.newaxis], survey.working
    cells = np.zeros(survey.cells, bool)
    cells[*(marked / scales).astype(np.intp)] = True
    if max(extent(bounds := hull(cells))) <= _SMALL * working.side:
        bounds = hull((attached(working, click_odds(working, cells), cells) > 0) | cells)
    if max(extent(bounds)) > _SMALL * working.side:
        return None
    return np.array([(side.start, side.stop) for side in bounds]) * scales


def _things_under(survey: Survey, marked: np.ndarray) -> np.ndarray | None:
    """Return the pixels ``(2, n)`` of the foreground's things at the marks; None if none is."""
    if (foreground := _foreground(survey)) is None:
        return None
    some = marked.T[:: marked.shape[1] // _MOST_THINGS + 1]
    pixels = np.hstack([_thing_at(foreground, point) for point in some])
    return pixels if pixels.size else None


@remembered
def _foreground(survey: Survey) -> Learnt | None:
    case = Case(SegmentRequest(), survey)
    return learn_foreground(survey, case.foreground, by_tone=False) if case.stands_out else None


@remembered
def _thing_at(foreground: Learnt, point: np.ndarray) -> np.ndarray:
    """Round things that touch are parted, as they are for counting."""
    piece, image = object_at(foreground.problem, point, 1), foreground.problem.image
    if piece is None or piece[1].sum() < _LEAST_PIXELS:
        return np.zeros((2, 0), np.intp)
    window, body = piece
    corner = np.array([side.start for side in window])
    if foreground.guesses.get("subject") == "blobs":
        pixels, width = image.crop(window).pixels, cast(float, foreground.guesses["object_size"])
        parts = split_blobs(body.astype(np.int32), pixels, np.array(image.spacing), width)[0]
        body = parts == parts[*(point - corner)]
    return (np.argwhere(body) + corner).T
