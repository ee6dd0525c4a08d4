"""One image's hints, their undo history, and the file that always holds them."""

from dataclasses import dataclass, replace
from pathlib import Path

from segcrf.editor.edits import Layers
from segcrf.io.annotations.hints_file import Annotation, LabelClass, Settings, read_hints
from segcrf.io.annotations.hints_folder import KeptFile


@dataclass(frozen=True, eq=False)
class Hints:
    """Everything that decides the labels, with the layers that undo and redo return to.

    `revision` counts the changes, so that a tab can say which hints it shows.
    """

    layers: Layers
    settings: Settings
    done: bool = False
    past: tuple[Layers, ...] = ()
    future: tuple[Layers, ...] = ()
    revision: int = 0

    @property
    def state(self) -> str:
        return "done" if self.done else "started" if self.layers else "new"

    def drawn(self, layers: Layers) -> "Hints":
        if list(layers.values()) == list(self.layers.values()):
            return self
        return self._next(layers=layers, past=(*self.past, self.layers), future=())

    def undone(self) -> "Hints":
        if not self.past:
            return self
        future = (self.layers, *self.future)
        return self._next(layers=self.past[-1], past=self.past[:-1], future=future)

    def redone(self) -> "Hints":
        if not self.future:
            return self
        past = (*self.past, self.layers)
        return self._next(layers=self.future[0], past=past, future=self.future[1:])

    def set_to(self, settings: Settings) -> "Hints":
        return self if settings == self.settings else self._next(settings=settings)

    def marked(self, done: bool) -> "Hints":
        return self if done == self.done else self._next(done=done)

    def _next(self, **changes: object) -> "Hints":
        return replace(self, revision=self.revision + 1, **changes)  # type: ignore[arg-type]


class Journal:
    """The current `hints` of an image. `header` holds the rest of what its file says."""

    def __init__(self, path: Path, annotation: Annotation) -> None:
        self.file = KeptFile(path)
        self.header = annotation
        self.hints = Hints(keyed(annotation), annotation.settings, annotation.done)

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

    def catch_up(self) -> bool:
        """Take up, as one more step to undo, what another program wrote. Return whether any did."""
        if not self.file.has_changed_elsewhere():
            return False
        self.header = stored = read_hints(self.file.path)
        self.file.mark_as_read()
        self.hints = self.hints.drawn(keyed(stored)).set_to(stored.settings).marked(stored.done)
        return True


def keyed(annotation: Annotation) -> Layers:
    """Give each stored layer a key."""
    return {str(number): layer for number, layer in enumerate(annotation.layers, 1)}
