"""One opened image, and the segmentation that follows its hints."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.memo import Memo
from segcrf.base.scene import Scene
from segcrf.batch.faults import collected_warnings, explain
from segcrf.editor.edits import plain_layer
from segcrf.editor.journal import Hints, Journal
from segcrf.io.hints_file import Layer, Settings
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.problem.draft import Draft, draft_of
from segcrf.problem.problem import Problem
from segcrf.tasks.annotating.layers import classless, missing_hints, scene_of, segment_layer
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
    seconds: float = 0.0
    is_draft: bool = False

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
        self._news = threading.Condition()
        self._latest: Answer | None = None
        self._memo = Memo()
        # The last layer that had a draft: its key, that draft, and the labels that followed it.
        self._drafted: tuple[str, Draft, np.ndarray] | None = None
        self._results: dict[tuple[Layer, Settings], Solved] = {}

    def answer(self) -> Answer:
        """Return the answer to the newest hints. Only the layers that changed are segmented.

        One segmentation runs at a time. Those who wait for it then share the next, so a burst of
        strokes costs two segmentations, not one each.
        """
        with self._solving:
            hints = self.journal.hints
            if self._latest is None or self._latest.hints is not hints:
                self._publish(self._answered(hints))
            assert self._latest is not None
            return self._latest

    def begin_answer(self) -> None:
        threading.Thread(target=self.answer, daemon=True).start()

    def draft_or_answer(self) -> Answer:
        """Return whichever comes first for the newest hints. A large layer has a draft."""
        revision = self.journal.hints.revision
        self.begin_answer()
        with self._news:
            while self._latest is None or self._latest.hints.revision < revision:
                self._news.wait()
            return self._latest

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

    @cached_property
    def _scene(self) -> Scene:
        return scene_of(self.image)

    def _answered(self, hints: Hints) -> Answer:
        start = time.perf_counter()
        known = {key: (classless(layer), hints.settings) for key, layer in hints.layers.items()}
        solved = {key: self._results.get(each, Solved()) for key, each in known.items()}
        # With several layers to solve, a draft of one would lack the others.
        is_alone = sum(each not in self._results for each in known.values()) == 1
        for key in known:
            if solved[key].patch is None:  # a failure, such as a download's, may pass
                solved[key] = self._solved(key, hints, solved if is_alone else None)
            # Taken out and put back, so that the least recently used come first.
            self._results.pop(known[key], None)
            self._results[known[key]] = solved[key]
        for stale in list(self._results)[: -len(solved) - _SPARE_RESULTS]:
            del self._results[stale]
        return replace(self._stacked(hints, solved), seconds=time.perf_counter() - start)

    def _solved(self, key: str, hints: Hints, others: dict[str, Solved] | None) -> Solved:
        """Segment one layer, and publish a draft of it among the `others` if they are given."""
        layer, drafts = hints.layers[key], []

        def show_draft(problem: Problem) -> None:
            if others is not None and (draft := draft_of(problem)) is not None:
                drafts.append(draft)
                rough = Solved(Patch.of_draft(layer, self._draft_labels(key, draft)))
                self._publish(replace(self._stacked(hints, others | {key: rough}), is_draft=True))

        try:
            if missing := missing_hints(layer, self.shape):
                return Solved(missing=missing)
            with collected_warnings() as warnings, self._memo.active():
                result = segment_layer(self._scene, layer, hints.settings, show_draft)
            if drafts:
                self._drafted = key, drafts[-1], result.labels.astype(np.uint16)
            return Solved(Patch.of(layer, result), warning="; ".join(warnings))
        except Exception as fault:  # one layer's failure must not hide the others
            return Solved(warning=explain(fault))

    def _draft_labels(self, key: str, draft: Draft) -> np.ndarray:
        if self._drafted is None or self._drafted[0] != key:
            return draft.labels(self.shape)
        return draft.over(*self._drafted[1:])

    def _stacked(self, hints: Hints, solved: dict[str, Solved]) -> Answer:
        patches = [each.patch for each in solved.values()]
        return Answer(hints, solved, Stack(self.shape, list(hints.layers.values()), patches))

    def _publish(self, answer: Answer) -> None:
        with self._news:
            self._latest = answer
            self._news.notify_all()
