"""One opened image, and the segmentation that follows its hints."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segcrf.base.errors import InputError
from segcrf.batch.faults import collected_warnings, explain
from segcrf.editor.edits import plain_layer
from segcrf.editor.journal import Hints, Journal
from segcrf.io.hints_file import Layer, Settings
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.tasks.annotating.layers import classless, missing_hints, segment_layer
from segcrf.tasks.annotating.stacking import Patch, Stack
from segcrf.tasks.segmenting.segment import segment

# Large enough to go coarse to fine, so that the warm-up loads every kernel that a stroke needs.
_WARM_UP_PIXELS = 1_000_000
# Results that no layer has any longer, kept so that the last few undos are instant.
_SPARE_RESULTS = 4


class Solved(NamedTuple):
    """What became of one layer.

    `patch` is None if its hints are too few, and then `missing` says what to add; or if `segment`
    refused them, and then `warning` says why.
    """

    patch: Patch | None = None
    missing: str = ""
    warning: str = ""


@dataclass(frozen=True, eq=False)
class Answer:
    """What some hints give: each layer's outcome by its key, and all of them as a stack."""

    hints: Hints
    solved: dict[str, Solved]
    stack: Stack
    seconds: float

    @property
    def warning(self) -> str:
        return "; ".join(
            dict.fromkeys(each.warning for each in self.solved.values() if each.warning)
        )

    @property
    def failure(self) -> str:
        """Why `segment` refused a layer, if it refused any."""
        faults = (each.warning for each in self.solved.values() if each.patch is None)
        return next(filter(None, faults), "")

    @property
    def advice(self) -> str:
        """What to add, if there are no labels yet."""
        missing = [each.missing for each in self.solved.values()]
        if not self.stack.is_empty:
            return ""
        return missing[0] if missing else missing_hints(Layer(), self.stack.shape)


class Session:
    """An image in memory. `notice` is for the page to show when it first opens it."""

    def __init__(self, image: ImageFile, journal: Journal, notice: str = "") -> None:
        self.image = image
        self.journal = journal
        self.notice = notice
        self.shape = grid_shape(image)
        self.opened = plain_layer(journal.hints.layers).scribbles
        self.is_encoded = False
        self._solving = threading.Lock()
        self._answer: Answer | None = None
        self._results: dict[tuple[Layer, Settings], Solved] = {}

    def answer(self) -> Answer:
        """Return the answer to the newest hints. Only the layers that changed are segmented.

        One segmentation runs at a time. Those who wait for it then share the next, so a burst of
        strokes costs two segmentations, not one each.
        """
        with self._solving:
            hints = self.journal.hints
            if self._answer is None or self._answer.hints is not hints:
                self._answer = self._answered(hints)
            return self._answer

    def warm_up(self) -> None:
        """Load or compile the kernels while the user is still looking at the photo."""
        step = math.ceil(math.sqrt(math.prod(self.shape) / _WARM_UP_PIXELS))
        pixels = self.image.pixels[::step, ::step]
        height, width = pixels.shape[:2]
        marks = np.zeros((height, width), np.uint8)
        marks[0], marks[height // 2], marks[-1] = 1, 2, 3
        box = (width // 4, height // 4, width, height)
        with collected_warnings(), suppress(InputError):
            segment(pixels, box=box, channel_axis=self.image.channel_axis)
            segment(pixels, scribbles=marks, channel_axis=self.image.channel_axis)

    def _answered(self, hints: Hints) -> Answer:
        start, solved = time.perf_counter(), {}
        for key, layer in hints.layers.items():
            known = classless(layer), hints.settings
            # Taken out and put back, so that the least recently used come first.
            solved[key] = (
                self._results.pop(known) if known in self._results else self._solved(*known)
            )
            if solved[key].patch is not None:  # a failure, such as a download's, may pass
                self._results[known] = solved[key]
        for stale in list(self._results)[: -len(solved) - _SPARE_RESULTS]:
            del self._results[stale]
        patches = [each.patch for each in solved.values()]
        stack = Stack(self.shape, list(hints.layers.values()), patches)
        return Answer(hints, solved, stack, time.perf_counter() - start)

    def _solved(self, layer: Layer, settings: Settings) -> Solved:
        if missing := missing_hints(layer, self.shape):
            return Solved(missing=missing)
        try:
            with collected_warnings() as warnings:
                patch = Patch.of(layer, segment_layer(self.image, layer, settings))
        except Exception as fault:  # one layer's failure must not hide the others
            return Solved(warning=explain(fault))
        return Solved(patch, warning="; ".join(warnings))
