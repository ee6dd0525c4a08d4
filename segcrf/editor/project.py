"""What all images share: the classes, and where the user stopped."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from segcrf.base.errors import InputError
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

    def include(self, ids: Iterable[int], known: Iterable[LabelClass] = ()) -> bool:
        """Add the classes that are missing, as `known` describes them. Return whether any was."""
        missing = set(ids) - self.ids
        described = {each.id: each for each in known} | self.removed
        for id_ in missing:
            self._put(described.get(id_) or numbered_class(id_))
            self.removed.pop(id_, None)
        return bool(missing)

    def change(self, changed: LabelClass) -> None:
        self._put(changed)
        self.save()

    def remove(self, id_: int) -> None:
        if self.ids == {id_}:
            raise InputError("the last class can't be removed: rename it")
        self.removed |= {each.id: each for each in self.classes if each.id == id_}
        kept = tuple(each for each in self.classes if each.id != id_)
        self._project = replace(self._project, classes=kept)
        self.save()

    def stop_at(self, image: Path) -> None:
        self.catch_up()
        self._project = replace(self._project, last_image=relative(image, self.file.path))
        self.save()

    def save(self) -> None:
        self.file.write(self._project)

    def catch_up(self) -> None:
        """Take up what another editor on the same folder wrote."""
        if self.file.has_changed_elsewhere():
            own, self._project = self.classes, read_project(self.file.path)
            self.file.mark_as_read()
            self.include((each.id for each in own), own)

    def _put(self, new: LabelClass) -> None:
        by_id = {each.id: each for each in (*self.classes, new)}
        self._project = replace(self._project, classes=tuple(by_id[id_] for id_ in sorted(by_id)))


def numbered_class(id_: int, colors: dict[int, Color] | None = None) -> LabelClass:
    """Return a class that the user has not named yet."""
    return LabelClass(id_, f"Class {id_}", label_colors([id_], colors)[id_])
