"""One image's hints, their undo history, and the file that always holds them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from segcrf.editor.edits import Layers
from segcrf.io.annotations.hints_file import Annotation, LabelClass, Layer, Settings, read_hints
from segcrf.io.annotations.hints_folder import KeptFile


@dataclass(frozen=True, eq=False)
class ClassChange:
    """A class before and after the user added, changed or removed it. None if it isn't there."""

    id: int
    before: LabelClass | None
    after: LabelClass | None


class Step(NamedTuple):
    """What an undo or a redo returns to, and the change of class that lies on the way."""

    layers: Layers
    settings: Settings
    class_change: ClassChange | None


@dataclass(frozen=True, eq=False)
class Hints:
    """Everything that decides the labels, with the steps of undo and redo, the nearest first.

    `revision` counts the changes, so that a tab can say which hints it shows.
    """

    layers: Layers
    settings: Settings
    done: bool = False
    past: tuple[Step, ...] = ()
    future: tuple[Step, ...] = ()
    revision: int = 0

    def changed(
        self, layers: Layers, settings: Settings, class_change: ClassChange | None = None
    ) -> "Hints":
        """Return the hints one step later, unless that step would change nothing."""
        is_same = list(layers.values()) == list(self.layers.values()) and settings == self.settings
        if is_same and class_change is None:
            return self
        past = (Step(self.layers, self.settings, class_change), *self.past)
        return self._next(layers=layers, settings=settings, past=past, future=())

    def set_to(self, **settings: Any) -> "Hints":
        return self.changed(self.layers, replace(self.settings, **settings))

    def next_step(self, is_undo: bool) -> Step | None:
        return next(iter(self.past if is_undo else self.future), None)

    def stepped(self, is_undo: bool) -> "Hints":
        if (step := self.next_step(is_undo)) is None:
            return self
        here = Step(self.layers, self.settings, step.class_change)
        past = self.past[1:] if is_undo else (here, *self.past)
        future = (here, *self.future) if is_undo else self.future[1:]
        return self._next(layers=step.layers, settings=step.settings, past=past, future=future)

    def marked(self, done: bool) -> "Hints":
        return self if done == self.done else self._next(done=done)

    def _next(self, **changes: Any) -> "Hints":
        return replace(self, revision=self.revision + 1, **changes)


class Journal:
    """The current `hints` of an image. `header` holds the rest of what its file says."""

    def __init__(self, path: Path, annotation: Annotation) -> None:
        self.file = KeptFile(path)
        self.header = annotation
        self.hints = Hints(keyed(annotation.layers), annotation.settings, annotation.done)

    @property
    def state(self) -> str:
        """A proposal is nobody's work, and so is not exported, until it is saved."""
        layers = self.hints.layers.values()
        has_work = any(self.file.exists or not layer.is_proposal for layer in layers)
        return "done" if self.hints.done else "started" if has_work else "new"

    def save(self, classes: tuple[LabelClass, ...]) -> None:
        """Write the file. A failure is kept in ``file.fault``, and the hints stay as they are."""
        hints = self.hints
        layers = tuple(hints.layers.values())
        self.file.write(
            replace(
                self.header,
                done=hints.done,
                classes=classes,
                settings=hints.settings,
                layers=layers,
            )
        )

    def is_displaced(self) -> bool:
        """Whether another editor has given the name of our unwritten file to a namesake's hints."""
        if self.file.exists or not self.file.has_changed_elsewhere():
            return False
        stored = read_hints(self.file.path)
        return stored.image != self.header.image or stored.content not in (
            None,
            self.header.content,
        )

    def catch_up(self) -> bool:
        """Take up, as one more step to undo, what another program wrote. Return whether any did."""
        if not self.file.has_changed_elsewhere():
            return False
        self.header = stored = read_hints(self.file.path)
        self.file.mark_as_read()
        self.hints = self.hints.changed(keyed(stored.layers), stored.settings).marked(stored.done)
        return True


def keyed(layers: Iterable[Layer]) -> Layers:
    return {str(number): layer for number, layer in enumerate(layers, 1)}
