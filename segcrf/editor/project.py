"""What all images share: the classes, and where the user stopped."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from segcrf.io.annotations.hints_file import LabelClass, Project, read_project
from segcrf.io.annotations.hints_folder import KeptFile
from segcrf.io.identity import relative, resolved
from segcrf.io.palette import Color, label_colors

_FILE_NAME = "paint.json"


class SharedProject:
    """The project file of an output folder. `removed` holds the classes that an undo may need."""

    def __init__(self, out: Path) -> None:
        self.file = KeptFile(out / _FILE_NAME)
        self.removed: dict[int, LabelClass] = {}
        self._project = read_project(self.file.path) if self.file.exists else Project()

    @property
    def classes(self) -> tuple[LabelClass, ...]:
        return self._project.classes

    @property
    def ids(self) -> set[int]:
        return {each.id for each in self.classes}

    @property
    def colors(self) -> dict[int, Color]:
        return {each.id: each.color for each in self.classes}

    @property
    def last_image(self) -> Path:
        return resolved(self._project.last_image, self.file.path)

    def described(self, id_: int) -> LabelClass | None:
        return next((each for each in self.classes if each.id == id_), None)

    def include(self, ids: Iterable[int], known: Iterable[LabelClass] = ()) -> bool:
        """Add the classes that are missing, as `known` describes them. Return whether any was."""
        missing = set(ids) - self.ids
        described = {each.id: each for each in known} | self.removed
        self._set(*self.classes, *(described.get(id_) or numbered_class(id_) for id_ in missing))
        return bool(missing)

    def put(self, new: LabelClass) -> None:
        self._set(*self.classes, new)
        self.save()

    def remove(self, id_: int) -> None:
        self._set(*(each for each in self.classes if each.id != id_))
        self.save()

    def stop_at(self, image: Path) -> None:
        self.catch_up()
        self._project = replace(self._project, last_image=relative(image, self.file.path))
        self.save()

    def save(self) -> None:
        self.file.write(self._project)

    def catch_up(self) -> bool:
        """Take up what another editor on the same folder wrote. Return whether any did."""
        if not self.file.has_changed_elsewhere():
            return False
        stored = read_project(self.file.path)
        self.file.mark_as_read()
        self._set(*stored.classes or self.classes)
        return True

    def _set(self, *classes: LabelClass) -> None:
        """Take these classes; of two with one id, the later."""
        by_id = {each.id: each for each in classes}
        known = self.removed | {each.id: each for each in self.classes}
        self.removed = {id_: each for id_, each in known.items() if id_ not in by_id}
        self._project = replace(self._project, classes=tuple(by_id[id_] for id_ in sorted(by_id)))


def numbered_class(id_: int, colors: dict[int, Color] | None = None) -> LabelClass:
    """Return a class that the user has not named yet."""
    return LabelClass(id_, f"Class {id_}", label_colors([id_], colors)[id_])
