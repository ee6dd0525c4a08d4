"""Applying the page's edits to a folder: once each, in order, and saved at once."""

from dataclasses import replace
from typing import Any

from segcrf.base.checks import finite_number, one_of
from segcrf.base.errors import InputError
from segcrf.editor.edits import edited, used_classes, without_class
from segcrf.editor.folder import Folder
from segcrf.editor.journal import Hints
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
            raise InputError("an edit must be an object with a session, an id and a type")
        folder, session = self._folder, self._folder.session(number)
        with folder.lock:
            if edit["id"] in self._applied:
                return session
            self.catch_up(session)
            if edit.get("type") in _BLIND_EDITS:
                require_newest(session.journal.hints, edit)
            earlier = session.journal.hints
            changes_classes = self._change_classes(edit)
            if not changes_classes:
                session.journal.hints = self._edited(session, edit)
            self._applied.add(edit["id"])
            if session.journal.hints is not earlier or (changes_classes and earlier.layers):
                # The page asks for the labels next. Starting now hides the save and a round trip.
                session.begin_answer()
                folder.save(number, session.journal)
        return session

    def catch_up(self, session: Session) -> None:
        """Take up what another program, such as a second editor, wrote to the files."""
        with self._folder.lock:
            self._folder.project.catch_up()
            if session.journal.catch_up():
                self._folder.include_classes(session.journal)

    def images_with(self, class_id: int) -> list[int]:
        """Return the numbers of the images in which a class has an object or a mark."""
        return [
            number
            for number, journal in self._folder.journals()
            if class_id in used_classes(journal.hints.layers, journal.header.shape)
        ]

    def _edited(self, session: Session, edit: dict[str, Any]) -> Hints:
        hints = session.journal.hints
        match edit:
            case {"type": "undo"}:
                return hints.undone()
            case {"type": "redo"}:
                return hints.redone()
            case {"type": "done", "done": bool(done)}:
                return hints.marked(done)
            case {"type": "solver", "solver": solver}:
                solver = one_of(solver, "solver", GRID_SOLVERS)
                return hints.set_to(replace(hints.settings, solver=solver))
            case {"type": "smoothness", "smoothness": given}:
                smoothness = None if given is None else finite_number(given, "smoothness")
                return hints.set_to(replace(hints.settings, smoothness=smoothness))
            case {"type": "network", "network": bool(is_on)}:
                network = is_on and self._folder.options.settings.get("network", True)
                return hints.set_to(replace(hints.settings, network=network))
        layers = edited(hints.layers, edit, session.shape)
        if (
            unknown := used_classes(layers, session.shape)
            - self._folder.project.ids
            - {*OFFERED_IDS}
        ):
            raise InputError(f"label {min(unknown)} is not a class that the editor offers")
        return hints.drawn(layers)

    def _change_classes(self, edit: dict[str, Any]) -> bool:
        """Apply an edit of the shared classes. Return whether it was one."""
        project = self._folder.project
        match edit:
            case {"type": "add-class", "class": id_}:
                project.include([validated(ClassId, id_, "class")])
                project.save()
            case {"type": "change-class", "class": id_, "name": name, "color": color}:
                project.change(validated(LabelClass, {"id": id_, "name": name, "color": color}))
            case {"type": "remove-class", "class": id_}:
                self._remove_class(validated(ClassId, id_, "class"))
            case _:
                return False
        return True

    def _remove_class(self, id_: int) -> None:
        """In each image this is a step of its own, whose undo brings the class back."""
        folder = self._folder
        journals = {n: found for n in self.images_with(id_) if (found := folder.journal(n))}
        for journal in journals.values():
            if journal.file.exists:  # undo lasts only as long as the run
                back_up(journal.file.path)
        folder.project.remove(id_)
        for number, journal in journals.items():
            layers = without_class(journal.hints.layers, id_, journal.header.shape)
            journal.hints = journal.hints.drawn(layers)
            folder.save(number, journal)


def require_newest(hints: Hints, request: dict[str, Any]) -> None:
    """Refuse a request that names a revision other than that of `hints`."""
    if request.get("revision", hints.revision) != hints.revision:
        raise OutOfDateError
