"""Applying the page's edits to a folder: once each, in order, and saved at once."""

from typing import Any

from segcrf.base.checks import finite_number, one_of
from segcrf.base.errors import InputError
from segcrf.base.windows import Shape
from segcrf.editor.edits import edited, used_classes, without_class
from segcrf.editor.folder import Folder
from segcrf.editor.journal import ClassChange, Hints, Journal
from segcrf.editor.session import Session
from segcrf.io.annotations.hints_file import ClassId, LabelClass, validated
from segcrf.io.annotations.hints_folder import back_up
from segcrf.solvers.solve import GRID_SOLVERS

# New classes take the ids that a palette PNG holds. Opened scribbles may bring larger ones.
OFFERED_IDS = range(256)
# These act on hints that they don't name, so they must come from a tab that shows the newest.
_BLIND_EDITS = ("undo", "redo", "clear", "done")


class OutOfDateError(InputError):
    """A tab asked for something about hints that have changed since it showed them."""

    def __init__(self) -> None:
        super().__init__(
            "The hints were changed elsewhere. These are the newest: look, then try again"
        )


class Changes:
    """The one way in which a page changes anything."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._applied: set[str] = set()

    def apply(self, number: int, edit: dict[str, Any]) -> Session:
        """Apply an edit, unless it was applied before: a page that reloads may send one twice."""
        if not isinstance(edit.get("id"), str):
            raise InputError("an edit must be an object with an id and a type")
        folder, session = self._folder, self._folder.session(number)
        with folder.lock:
            if edit["id"] in self._applied:
                return session
            folder.catch_up(journal := session.journal)
            if edit.get("type") in _BLIND_EDITS:
                require_newest(journal.hints, edit)
            earlier = journal.hints
            self._change(number, journal, edit)
            self._applied.add(edit["id"])
            if journal.hints is not earlier:
                # The page asks for the labels next. Starting now hides the save and a round trip.
                session.begin_answer()
                if journal.file.exists or _holds_work(journal.hints, earlier):
                    folder.save(number, journal)
        return session

    def images_with(self, class_id: int) -> list[int]:
        """Return the numbers of the images in which a class has an object or a mark."""
        return [
            number
            for number, journal in self._folder.journals()
            if class_id in used_classes(journal.hints.layers, journal.header.shape)
        ]

    def _change(self, number: int, journal: Journal, edit: dict[str, Any]) -> None:
        match edit:
            case {"type": "undo" | "redo" as direction}:
                self._step(journal, is_undo=direction == "undo")
            case {"type": "change-class", "class": id_, "name": name, "color": color}:
                fields = {"id": id_, "name": name, "color": color}
                self._change_class(journal, validated(LabelClass, fields))
            case {"type": "remove-class", "class": id_}:
                self._remove_class(number, journal, validated(ClassId, id_, "class"))
            case _:
                journal.hints = self._edited(journal.hints, journal.header.shape, edit)

    def _edited(self, hints: Hints, shape: Shape, edit: dict[str, Any]) -> Hints:
        match edit:
            case {"type": "done", "done": bool(done)}:
                return hints.marked(done)
            case {"type": "solver", "solver": solver}:
                return hints.set_to(solver=one_of(solver, "solver", GRID_SOLVERS))
            case {"type": "smoothness", "smoothness": given}:
                return hints.set_to(
                    smoothness=None if given is None else finite_number(given, "smoothness")
                )
            case {"type": "network", "network": bool(is_on)}:
                return hints.set_to(
                    network=is_on and self._folder.options.settings.get("network", True)
                )
        layers = edited(hints.layers, edit, shape)
        if unknown := used_classes(layers, shape) - self._folder.project.ids - {*OFFERED_IDS}:
            raise InputError(f"label {min(unknown)} is not a class that the editor offers")
        return hints.changed(layers, hints.settings)

    def _step(self, journal: Journal, is_undo: bool) -> None:
        """Undo or redo. A change of class is also taken in each image where it comes next."""
        folder, step = self._folder, journal.hints.next_step(is_undo)
        journal.hints = journal.hints.stepped(is_undo)
        if step is None or (change := step.class_change) is None:
            return
        if (described := change.before if is_undo else change.after) is not None:
            folder.project.put(described)
        for other, its in folder.journals():
            if (theirs := its.hints.next_step(is_undo)) and theirs.class_change is change:
                its.hints = its.hints.stepped(is_undo)
                folder.save(other, its)
        if described is None and not self.images_with(change.id):
            folder.project.remove(change.id)

    def _change_class(self, journal: Journal, changed: LabelClass) -> None:
        project, hints = self._folder.project, journal.hints
        others = (each.name.casefold() for each in project.classes if each.id != changed.id)
        if changed.name.casefold() in others:
            raise InputError(f"another class is already called {changed.name}")
        if (before := project.described(changed.id)) != changed:
            project.put(changed)
            change = ClassChange(changed.id, before, changed)
            journal.hints = hints.changed(hints.layers, hints.settings, change)

    def _remove_class(self, number: int, journal: Journal, id_: int) -> None:
        folder = self._folder
        if folder.project.ids == {id_}:
            raise InputError("the last class can't be removed: rename it")
        users = {n: found for n in self.images_with(id_) if (found := folder.journal(n))}
        for each in users.values():
            if each.file.exists:  # undo lasts only as long as the run
                back_up(each.file.path)
        change = ClassChange(id_, folder.project.described(id_), None)
        folder.project.remove(id_)
        for other, its in (users | {number: journal}).items():
            layers = without_class(its.hints.layers, id_, its.header.shape)
            its.hints = its.hints.changed(layers, its.hints.settings, change)
            if other != number:
                folder.save(other, its)


def _holds_work(hints: Hints, earlier: Hints) -> bool:
    """Whether an edit changed more than the classes, so that its image needs a hints file."""
    return hints.done or hints.layers != earlier.layers or hints.settings != earlier.settings


def require_newest(hints: Hints, request: dict[str, Any]) -> None:
    """Refuse a request that names a revision other than that of `hints`."""
    if request.get("revision", hints.revision) != hints.revision:
        raise OutOfDateError
