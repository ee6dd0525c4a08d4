"""One opened image, and the segmentation that follows its hints."""

import math
import threading
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.threads import cancelled_when
from segcrf.batch.faults import collected_warnings, explain
from segcrf.editor.journal import Hints, Journal
from segcrf.editor.results import Results, Solved
from segcrf.io.annotations.hints_file import Layer, Settings
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.tasks.annotating.layers import missing_hints, segment_layer, segmenter_of
from segcrf.tasks.annotating.stacking import Stack
from segcrf.tasks.segmenting.network import encode_ahead
from segcrf.tasks.segmenting.segment import segment
from segcrf.tasks.segmenting.segmenter import Segmenter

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
        self._results = results
        self._solving, self._encoding = threading.Lock(), threading.Lock()
        self._news = threading.Condition()
        self._latest: Answer | None = None
        # For each network that has been at the image: why it failed, if it did.
        self._encoded: dict[bool | str, str] = {False: ""}

    @property
    def is_encoding(self) -> bool:
        return self.journal.hints.settings.network not in self._encoded

    @property
    def network_fault(self) -> str:
        return self._encoded.get(self.journal.hints.settings.network, "")

    def answer(self) -> Answer:
        """Return the answer to the newest hints. Only the layers that changed are segmented.

        One segmentation runs at a time, and is cancelled if its layer changes meanwhile.
        """
        while True:
            with self._solving, suppress(CancelledError):
                hints, latest = self.journal.hints, self._latest
                if latest is not None and latest.hints is hints and not latest.is_draft:
                    return latest
                if not self._waits_for_network(hints):
                    return self._published(self._answered(hints, hints.settings))
            if self.is_encoding:
                self.encode()  # without the lock, so that further hints get their drafts

    def begin_answer(self) -> None:
        threading.Thread(target=self._draft_then_answer, daemon=True).start()

    def draft_or_answer(self) -> Answer:
        """Return whichever comes first for the newest hints.

        A layer that waits for the network has a draft: its result without it.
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
    def _segmenter(self) -> Segmenter:
        return segmenter_of(self.image)

    def _draft_then_answer(self) -> None:
        with self._solving, suppress(CancelledError):
            if self._waits_for_network(hints := self.journal.hints):
                draft = self._answered(hints, replace(hints.settings, network=False))
                self._published(replace(draft, is_draft=True))
        self.answer()

    def _waits_for_network(self, hints: Hints) -> bool:
        return hints.settings.network not in self._encoded and not all(
            layer.polygon or layer.model or self._results.get(layer, hints.settings)
            for layer in hints.layers.values()
        )

    def _answered(self, hints: Hints, settings: Settings) -> Answer:
        """Segment, with these `settings`, the layers that have no result yet."""
        start, results, solved = time.perf_counter(), self._results, {}
        for key, layer in hints.layers.items():
            known = results.get(layer, hints.settings) or results.get(layer, settings)
            if known is None or known.patch is None:  # a failure, such as a download's, may pass
                results.put(layer, settings, known := self._solved(key, hints, settings))
            solved[key] = known
        patches = [each.patch for each in solved.values()]
        stack = Stack(self.shape, list(hints.layers.values()), patches)
        return Answer(hints, solved, stack, time.perf_counter() - start)

    def _solved(self, key: str, hints: Hints, settings: Settings) -> Solved:
        layer = hints.layers[key]

        def is_obsolete() -> bool:
            newest = self.journal.hints
            return newest.layers.get(key) is not layer or newest.settings is not hints.settings

        try:
            if missing := missing_hints(layer, self.shape, settings.network):
                return Solved(missing=missing)
            with collected_warnings() as warnings, cancelled_when(is_obsolete):
                patch = segment_layer(self._segmenter, layer, settings, self.journal.file.path)
            return Solved(patch, warning="; ".join(warnings))
        except CancelledError:
            raise
        except Exception as fault:  # one layer's failure must not hide the others
            return Solved(warning=explain(fault))

    def _published(self, answer: Answer) -> Answer:
        with self._news:
            self._latest = answer
            self._news.notify_all()
        return answer
