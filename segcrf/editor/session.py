"""One opened image, and the segmentation that follows its hints."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.memo import Memo
from segcrf.base.scene import Scene
from segcrf.batch.faults import collected_warnings, explain
from segcrf.editor.edits import plain_layer
from segcrf.editor.journal import Hints, Journal
from segcrf.editor.results import Results, Solved
from segcrf.io.annotations.hints_file import Layer, Settings
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.problem.draft import Draft, draft_of
from segcrf.problem.problem import Problem
from segcrf.tasks.annotating.layers import missing_hints, scene_of, segment_layer
from segcrf.tasks.annotating.stacking import Patch, Stack
from segcrf.tasks.segmenting.network import encode_ahead
from segcrf.tasks.segmenting.segment import segment

# Large enough to go coarse to fine, so that the warm-up loads every kernel that a stroke needs.
_WARM_UP_PIXELS = 1_000_000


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

    def __init__(self, image: ImageFile, journal: Journal, results: Results, notice: str) -> None:
        self.image = image
        self.journal = journal
        self.notice = notice
        self.shape = grid_shape(image)
        self.opened = plain_layer(journal.hints.layers).scribbles
        self._results = results
        self._solving, self._encoding = threading.Lock(), threading.Lock()
        self._news = threading.Condition()
        self._latest: Answer | None = None
        self._memo = Memo()
        # For each network that has been at the image: why it failed, if it did.
        self._encoded: dict[bool | str, str] = {False: ""}
        # The last layer that had a draft: its key, that draft, and the result that followed it.
        self._drafted: tuple[str, Draft, Patch] | None = None

    @property
    def is_encoding(self) -> bool:
        return self.journal.hints.settings.network not in self._encoded

    @property
    def network_fault(self) -> str:
        return self._encoded.get(self.journal.hints.settings.network, "")

    def answer(self) -> Answer:
        """Return the answer to the newest hints. Only the layers that changed are segmented.

        One segmentation runs at a time. Those who wait for it then share the next, so a burst of
        strokes costs two segmentations, not one each.
        """
        with self._solving:
            waits = self._waits_for_network()
        if waits:
            self.encode()  # without the lock, so that further hints get their drafts
        with self._solving:
            hints, latest = self.journal.hints, self._latest
            if latest is None or latest.hints is not hints or latest.is_draft:
                self._publish(latest := self._answered(hints, hints.settings))
            return latest

    def begin_answer(self) -> None:
        threading.Thread(target=self._draft_then_answer, daemon=True).start()

    def draft_or_answer(self) -> Answer:
        """Return whichever comes first for the newest hints.

        A large layer has a draft, and so has one that waits for the network.
        """
        revision = self.journal.hints.revision
        self.begin_answer()
        with self._news:
            while self._latest is None or self._latest.hints.revision < revision:
                self._news.wait()
            return self._latest

    def encode(self) -> None:
        """Run the network's encoder on the image, if the hints use it and it hasn't run."""
        image, axis = self.image, self.image.channel_axis
        with self._encoding:
            if (network := self.journal.hints.settings.network) not in self._encoded:
                try:
                    encode_ahead(image.pixels, network, mask=image.mask, channel_axis=axis)
                    self._encoded[network] = ""
                except Exception as fault:
                    self._encoded[network] = explain(fault)

    def store_results(self) -> None:
        with self._solving:
            self._results.store()

    def warm_up(self) -> None:
        """Load or compile the kernels while the user is still looking at the photo."""
        step = math.ceil(math.sqrt(math.prod(self.shape) / _WARM_UP_PIXELS))
        pixels = self.image.pixels[::step, ::step]
        height, width = pixels.shape[:2]
        marks = np.zeros((height, width), np.uint8)
        marks[0], marks[height // 2], marks[-1] = 1, 2, 3
        box = (width // 4, height // 4, width, height)
        with collected_warnings(), suppress(InputError):
            segment(pixels, box=box, scribbles=marks % 3, channel_axis=self.image.channel_axis)
            segment(pixels, scribbles=marks, channel_axis=self.image.channel_axis)

    @cached_property
    def _scene(self) -> Scene:
        return scene_of(self.image)

    def _draft_then_answer(self) -> None:
        with self._solving:
            hints = self.journal.hints
            if self._waits_for_network():
                draft = self._answered(hints, replace(hints.settings, network=False))
                self._publish(replace(draft, is_draft=True))
        self.answer()

    def _waits_for_network(self) -> bool:
        hints = self.journal.hints
        return self.is_encoding and not all(
            layer.polygon or self._results.get(layer, hints.settings)
            for layer in hints.layers.values()
        )

    def _answered(self, hints: Hints, settings: Settings) -> Answer:
        """Segment, with these `settings`, the layers that have no result yet."""
        start, results = time.perf_counter(), self._results
        known = {
            key: results.get(layer, hints.settings) or results.get(layer, settings)
            for key, layer in hints.layers.items()
        }
        solved = {key: each or Solved() for key, each in known.items()}
        # With several layers to solve, a draft of one would lack the others.
        is_alone = sum(each is None for each in known.values()) == 1
        for key, layer in hints.layers.items():
            if solved[key].patch is None:  # a failure, such as a download's, may pass
                solved[key] = self._solved(key, hints, settings, solved if is_alone else None)
                results.put(layer, settings, solved[key])
        return replace(self._stacked(hints, solved), seconds=time.perf_counter() - start)

    def _solved(
        self, key: str, hints: Hints, settings: Settings, others: dict[str, Solved] | None
    ) -> Solved:
        """Segment one layer, and publish a draft of it among the `others` if they are given."""
        layer, drafts = hints.layers[key], []

        def show_draft(problem: Problem) -> None:
            if others is not None and (draft := draft_of(problem)) is not None:
                drafts.append(draft)
                rough = Solved(Patch.of_labels(layer, self._draft_labels(key, draft)))
                self._publish(replace(self._stacked(hints, others | {key: rough}), is_draft=True))

        try:
            if missing := missing_hints(layer, self.shape):
                return Solved(missing=missing)
            with collected_warnings() as warnings, self._memo.active():
                patch = segment_layer(self._scene, layer, settings, show_draft)
            if drafts:
                self._drafted = key, drafts[-1], patch
            return Solved(patch, warning="; ".join(warnings))
        except Exception as fault:  # one layer's failure must not hide the others
            return Solved(warning=explain(fault))

    def _draft_labels(self, key: str, draft: Draft) -> np.ndarray:
        if self._drafted is None or self._drafted[0] != key:
            return draft.labels(self.shape)
        _, earlier, its_result = self._drafted
        return draft.over(earlier, its_result.spread(self.shape))

    def _stacked(self, hints: Hints, solved: dict[str, Solved]) -> Answer:
        patches = [each.patch for each in solved.values()]
        return Answer(hints, solved, Stack(self.shape, list(hints.layers.values()), patches))

    def _publish(self, answer: Answer) -> None:
        with self._news:
            self._latest = answer
            self._news.notify_all()
