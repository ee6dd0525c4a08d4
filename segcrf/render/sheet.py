"""Pictures side by side, with captions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from segcrf.base.checks import ChannelAxis
from segcrf.io.image_file import ImageFile
from segcrf.io.palette import Colors, label_colors
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.fonts import FAINT_INK, INK, font
from segcrf.render.panels import (
    Panel,
    after_panel,
    before_panel,
    detail_panels,
    input_panels,
    result_stage,
    solution_panel,
)
from segcrf.render.stage import Stage
from segcrf.render.wording import classes_text
from segcrf.solvers.solution import Solution

# The longest side of a picture in a sheet: three in a row about fill a desktop screen.
PANEL_SIDE = 640
_MOST_COLUMNS = 3
_MARGIN = 16
_TITLE_SIZE, _NOTE_SIZE = 18, 15
_CAPTION_HEIGHT = 54


def before_after(
    image: ArrayLike | None,
    result: TaskResult,
    *,
    colors: Colors | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: ArrayLike | None = None,
    like: ImageFile | None = None,
) -> np.ndarray:
    """Draw what smoothing did: the input, the per-pixel labels and the CRF's, with both energies.

    Parameters
    ----------
    image : array_like or None
        The image that the task was given; None if `refine` had none.
    result : Segmentation or Denoised
        For `denoise`, the sheet shows the noisy image and the denoised one. If they had to shrink,
        their middles follow at full size.
    colors, channel_axis, spacing, like
        As in `overlay`.

    Returns
    -------
    ndarray of uint8, shape (height, width, 3)
        An RGB sheet. Each of its pictures is scaled to fit about 640 pixels.

    See Also
    --------
    overlay : the labels on their image, at full size.
    """
    stage = result_stage(
        image,
        result,
        PANEL_SIDE,
        colors=colors,
        channel_axis=channel_axis,
        spacing=spacing,
        like=like,
    )
    return result_sheet(stage, result)


def result_sheet(stage: Stage, result: TaskResult, full: TaskResult | None = None) -> np.ndarray:
    """Return the sheet of `before_after`. If `result` is a reduced copy, `full` is the original."""
    panels = [before_panel(stage, result), after_panel(stage, result)]
    if not isinstance(result, Segmentation):
        return sheet([*panels, *detail_panels(stage, full or result)])
    page = sheet([*input_panels(stage), *panels])
    return np.vstack([page, _legend(result, stage.colors, page.shape[1])])


def _legend(result: Segmentation, colors: Colors | None, width: int) -> np.ndarray:
    """Return rows of the classes that have names, each in its color."""
    lettering, places, left, top = font(_NOTE_SIZE), [], _MARGIN, 0
    for id_, color in label_colors(result.class_ids, colors).items():
        if id_ in result.class_names:
            text = classes_text([id_], result.class_names)
            length = 3 * _MARGIN + lettering.getlength(text)
            left, top = (left, top) if left + length < width else (_MARGIN, top + 2 * _MARGIN)
            places.append((left, top, text, color))
            left += round(length)
    strip = Image.new("RGB", (width, (top + 2 * _MARGIN) * bool(places)), "white")
    pen = ImageDraw.Draw(strip)
    for left, top, text, color in places:
        pen.rectangle((left, top, left + _MARGIN, top + _MARGIN), color)
        pen.text((left + 1.5 * _MARGIN, top), text, INK, lettering)
    return np.array(strip).reshape(-1, width, 3)


def solver_sheet(
    image: ArrayLike, result: Segmentation, solutions: Sequence[Solution], **style: Any
) -> np.ndarray:
    """Draw the input and several `solutions` of ``result.crf`` side by side."""
    stage = result_stage(image, result, PANEL_SIDE, **style)
    labellings = [solution_panel(stage, solution, result.class_ids) for solution in solutions]
    return sheet([*input_panels(stage), *labellings])


def sheet(panels: Sequence[Panel]) -> np.ndarray:
    """Return the panels in rows of equal cells, each caption under its picture."""
    title_font = font(_TITLE_SIZE, bold=True)
    note_font = font(_NOTE_SIZE)
    height = max(panel.picture.shape[0] for panel in panels)
    width = max(
        math.ceil(max(picture.shape[1], title_font.getlength(title), note_font.getlength(note)))
        for picture, title, note in panels
    )
    rows = math.ceil(len(panels) / _MOST_COLUMNS)
    columns = math.ceil(len(panels) / rows)
    across, down = width + _MARGIN, height + _CAPTION_HEIGHT + _MARGIN
    page = Image.new("RGB", (_MARGIN + columns * across, _MARGIN + rows * down), "white")
    pen = ImageDraw.Draw(page)
    for index, (picture, title, note) in enumerate(panels):
        left, top = _MARGIN + index % columns * across, _MARGIN + index // columns * down
        page.paste(Image.fromarray(picture), (left, top))
        foot = top + height + _CAPTION_HEIGHT
        pen.text((left, foot - _CAPTION_HEIGHT // 2), title, INK, title_font, anchor="ls")
        pen.text((left, foot), note, FAINT_INK, note_font, anchor="ld")
    return np.array(page)
