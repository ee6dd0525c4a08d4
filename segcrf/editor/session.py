"""One opened image, its hints, and the segmentation that follows them."""

import math
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from segcrf.base.errors import InputError, SegcrfWarning
from segcrf.editor.hints import Hints, Journal, Sketch
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.io.palette import Color, label_colors
from segcrf.problem.result import Segmentation
from segcrf.tasks.segmenting.segment import segment

# New classes take the ids that a palette PNG holds; opened ones may be as large as the page's
# 16-bit label map allows.
_OFFERED_IDS = range(256)
_LARGEST_ID = 2**16 - 1
# Large enough to go coarse to fine, so that the warm-up loads every kernel that a stroke needs.
_WARM_UP_PIXELS = 1_000_000


@dataclass(frozen=True, eq=False)
class Answer:
    """What some hints give. `scribbles` is None if no pixel is marked.

    `result` is None if they are too few, and then `advice` says what to add; or if `segment`
    refused them, and then `warning` says why.
    """

    hints: Hints
    scribbles: np.ndarray | None
    result: Segmentation | None = None
    seconds: float = 0.0
    advice: str = ""
    warning: str = ""


class Session:
    """What the page edits. `colors` are those of the opened scribbles, if they have their own."""

    def __init__(self, name: str, image: ImageFile, hints: Hints, colors: dict[int, Color]) -> None:
        self.name = name
        self.image = image
        self.shape = grid_shape(image)
        if len(self.shape) != 2:
            raise InputError(
                f"{name} is a volume, and paint opens 2-D images: mark it in napari or Fiji, and "
                "pass that file to segment --scribbles"
            )
        self.opened = hints.sketch.opened
        self.opened_ids = [] if self.opened is None else _stroke_ids(self.opened)
        self.colors = label_colors([*_OFFERED_IDS, *self.opened_ids], colors)
        self.journal = Journal(hints, set(self.colors))
        self._solving = threading.Lock()
        self._answer: Answer | None = None

    def answer(self) -> Answer:
        """Return the answer to the newest hints.

        One segmentation runs at a time. Those who wait for it then share the next, so a burst of
        strokes costs two segmentations, not one each.
        """
        with self._solving:
            hints = self.journal.hints
            if self._answer is None or self._answer.hints is not hints:
                self._answer = None  # frees its arrays before the next are made
                self._answer = self._solved(hints)
            return self._answer

    def warm_up(self) -> None:
        """Load or compile the kernels while the user is still looking at the photo."""
        step = math.ceil(math.sqrt(math.prod(self.shape) / _WARM_UP_PIXELS))
        pixels = self.image.pixels[::step, ::step]
        height, width = pixels.shape[:2]
        marks = np.zeros((height, width), np.uint8)
        marks[0], marks[height // 2], marks[-1] = 1, 2, 3
        box = (width // 4, height // 4, width, height)
        with self._solving, warnings.catch_warnings(action="ignore"), suppress(InputError):
            segment(pixels, scribbles=marks, channel_axis=self.image.channel_axis)
            segment(pixels, box=box, channel_axis=self.image.channel_axis)

    def _solved(self, hints: Hints) -> Answer:
        marks = hints.sketch.scribbles(self.shape, np.min_scalar_type(max(self.colors)))
        largest = marks.max()
        scribbles = marks if largest else None
        if advice := _missing_hints(hints.sketch, marks, largest):
            return Answer(hints, scribbles, advice=advice)
        start = time.perf_counter()
        try:
            with warnings.catch_warnings(
                record=True, action="always", category=SegcrfWarning
            ) as caught:
                result = self._segmented(hints, scribbles)
        except (InputError, MemoryError) as error:
            return Answer(hints, scribbles, warning=str(error) or "out of memory")
        warning = "; ".join(str(each.message) for each in caught)
        return Answer(hints, scribbles, result, time.perf_counter() - start, warning=warning)

    def _segmented(self, hints: Hints, scribbles: np.ndarray | None) -> Segmentation:
        return segment(
            self.image.pixels,
            box=hints.sketch.box,
            scribbles=scribbles,
            smoothness=hints.smoothness,
            solver=hints.solver,
            mask=self.image.mask,
            spacing=self.image.spacing,
            channel_axis=self.image.channel_axis,
        )


def _stroke_ids(scribbles: np.ndarray) -> list[int]:
    ids = np.unique(scribbles[scribbles != 0]).tolist()
    if not all(0 < id_ <= _LARGEST_ID for id_ in ids):
        raise InputError(
            f"the scribbles have ids from {ids[0]} to {ids[-1]}, and paint takes 1 to "
            f"{_LARGEST_ID:,}: renumber them"
        )
    return ids


def _missing_hints(sketch: Sketch, marks: np.ndarray, largest: int) -> str:
    if sketch.box is not None:
        return ""
    if largest == 0:
        return "Paint a stroke on each class, or drag a box around an object"
    if np.count_nonzero(marks == largest) == np.count_nonzero(marks):
        return "Now choose another class, and paint on that"
    return ""
