"""Pictures side by side, with captions."""

import importlib.util
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from segcrf.base.checks import ChannelAxis
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.panels import (
    Panel,
    after_panel,
    before_panel,
    input_panels,
    result_stage,
    solution_panel,
)
from segcrf.render.regions import Colors
from segcrf.render.stage import Stage
from segcrf.render.wording import size_text
from segcrf.solvers.solution import Solution

# The longest side of a picture in a sheet: three in a row about fill a desktop screen.
PANEL_SIDE = 640
_MOST_COLUMNS = 3
_MARGIN = 16
_TITLE_SIZE, _NOTE_SIZE = 18, 15
_CAPTION_HEIGHT = 54
_TITLE_INK, _NOTE_INK = (24, 28, 35), (88, 96, 108)


def before_after(
    image: ArrayLike | None,
    result: TaskResult,
    *,
    colors: Colors | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: ArrayLike | None = None,
) -> np.ndarray:
    """Draw what smoothing did: the input, the per-pixel labels and the CRF's, with both energies.

    Parameters
    ----------
    image : array_like or None
        The image that the task was given; None if `refine` had none.
    result : Segmentation or Denoised
        For `denoise`, the sheet shows the noisy image and the denoised one.
    colors, channel_axis, spacing
        As in `overlay`.

    Returns
    -------
    ndarray of uint8, shape (height, width, 3)
        An RGB sheet. Each of its pictures is scaled to fit about 640 pixels.

    See Also
    --------
    overlay : the labels on their image, at full size.
    """
    stage = result_stage(image, result, colors, channel_axis, spacing, PANEL_SIDE)
    return result_sheet(stage, result, stage.shape)


def result_sheet(stage: Stage, result: TaskResult, shape: tuple[int, ...]) -> np.ndarray:
    """Return the sheet of `before_after`. The stage may be a reduced copy of a grid of `shape`."""
    inputs = input_panels(stage) if isinstance(result, Segmentation) else []
    inputs = [panel._replace(note=size_text(shape)) for panel in inputs]
    return sheet([*inputs, before_panel(stage, result), after_panel(stage, result)])


def solver_sheet(
    image: ArrayLike,
    result: Segmentation,
    solutions: Sequence[Solution],
    *,
    colors: Colors | None = None,
    channel_axis: ChannelAxis = "auto",
    spacing: ArrayLike | None = None,
) -> np.ndarray:
    """Draw the input and several `solutions` of ``result.crf`` side by side."""
    stage = result_stage(image, result, colors, channel_axis, spacing, PANEL_SIDE)
    labellings = [solution_panel(stage, solution, result.class_ids) for solution in solutions]
    return sheet([*input_panels(stage), *labellings])


def sheet(panels: Sequence[Panel]) -> np.ndarray:
    """Return the panels in rows of equal cells, each caption under its picture."""
    title_font = _font("DejaVuSans-Bold.ttf", _TITLE_SIZE)
    note_font = _font("DejaVuSans.ttf", _NOTE_SIZE)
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
        pen.text((left, foot - _CAPTION_HEIGHT // 2), title, _TITLE_INK, title_font, anchor="ls")
        pen.text((left, foot), note, _NOTE_INK, note_font, anchor="ld")
    return np.array(page)


def _font(name: str, size: int) -> ImageFont.FreeTypeFont:
    # Pillow's own font has no accents. Matplotlib ships one that does, and finding its folder
    # spares the half second that importing it takes.
    spec = importlib.util.find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf" / name, size)
