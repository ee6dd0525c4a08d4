"""Another tool's annotations: their format, their classes, and which are for which image."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from segcrf.base.errors import InputError, message_of, warn
from segcrf.io.annotations.drawings import Drawing, Label
from segcrf.io.annotations.hints_csv import read_table
from segcrf.io.annotations.hints_file import LARGEST_ID
from segcrf.io.annotations.hints_folder import shared_tail
from segcrf.io.annotations.readers import is_yolo, listed_names, read_json, read_yolo
from segcrf.io.folders import TABLE_SUFFIXES, annotation_files, stem_of, untagged
from segcrf.io.identity import digest

# A folder with several, as the outputs of --objects are, gives the first.
_FORMATS = ("COCO", "labelme", "GeoJSON", "YOLO", "CSV")
_UNNAMED = re.compile(r"class \d+", re.IGNORECASE)


class Annotations:
    """The drawings of a file, a folder or a pattern, to share out among `inputs`.

    Classes that are `known` by name keep their ids. The `role` is "hints", "scribbles", "labels"
    to learn from, or "truth", whose inputs need not be the pictures themselves.

    Attributes
    ----------
    files : list of Path
        None are in a folder that holds no annotations.
    class_names : dict of int to str
    """

    def __init__(
        self,
        source: Path,
        inputs: Sequence[Path],
        known: Mapping[int, str] | None = None,
        class_property: str | None = None,
        role: str = "hints",
    ) -> None:
        self._source, self._role = source, role
        drawings, self._faults = _read(source, class_property)
        self.format = drawings[0].format if drawings else ""
        self.files = list(dict.fromkeys([*(each.file for each in drawings), *self._faults]))
        keeps_zero = self.format == "GeoJSON" and role in ("labels", "truth")
        known = known or {}
        if role == "truth":  # "Class 1" may stand for any of its classes
            known = {id_: name for id_, name in known.items() if not _UNNAMED.fullmatch(name)}
        self._classes = _numbered(drawings, known, keeps_zero)
        self.class_names: dict[int, str] = self._classes["class_names"]
        spellings = {name.casefold(): name for name in self.class_names.values()}
        for name in self.class_names.values():
            if (other := spellings[name.casefold()]) != name:
                warn(f"{source}: {name} and {other} are two classes, since their case differs")
        # A map's polygons are for any image that they cover.
        is_for_all = self.format == "GeoJSON" or (self.format in _FORMATS[1:4] and len(inputs) == 1)
        self._for_all = drawings if is_for_all and self.files == [source] else []
        self._by_stem: dict[str, list[Drawing]] = defaultdict(list)
        for each in drawings:
            name = (_parts(each.picture) or ("",))[-1]
            for stem in {name, stem_of(Path(name)), untagged(name)}:
                self._by_stem[stem].append(each)
        self._claims: dict[int, list[Any]] = defaultdict(list)
        for image in inputs:
            for fit, each in self._fitting(image):
                self._claims[id(each)].append(fit)

    def has(self, image: Path) -> bool:
        """Whether a drawing bears the name of `image`."""
        return bool(self._for_all or self._fitting(image))

    def of(self, image: Path) -> Drawing:
        """Return the drawing of one of the inputs, or say why it has none."""
        drawings = self._for_all or [*self._own(image)] or [self._missing(image)]
        first, *others = (replace(each, **self._classes) for each in drawings)
        if self.format == "CSV":
            rows = [entry for each in drawings for entry in each.entries]
            return replace(first, entries=sorted(rows, key=lambda row: int(row.place.split()[1])))
        if rivals := [each.file for each in others if each.content != first.content]:
            raise InputError(f"both {first.file} and {rivals[0]} mark {image.name}: name one")
        if self._role != "truth" and (other := _other_picture(first, image)):
            raise InputError(
                f"{first.file} was made on {other}, which differs from {image}. To use it all the "
                "same, copy it to a folder of its own"
            )
        return first

    def _own(self, image: Path) -> Iterator[Drawing]:
        for fit, each in self._fitting(image):
            claims = self._claims[id(each)] or [fit]
            if claims.count(fit) > 1 and fit == max(claims):
                raise InputError(
                    f"{each.file}: the name {Path(each.picture).name} fits several inputs: add its "
                    "folder and extension"
                )
            if fit >= max(claims):
                yield each

    def _fitting(self, image: Path) -> list[tuple[Any, Drawing]]:
        """Return the drawings that fit an image best. A table's must fit whole, and add up."""
        *folders, name = _parts(os.path.abspath(image))
        stem, fits = stem_of(Path(name)), []
        for each in self._by_stem.get(stem) or self._by_stem.get(untagged(stem), []):
            *its_folders, its_name = _parts(each.picture)
            shared = shared_tail(folders, its_folders)
            is_whole = shared == len(its_folders) and its_name in (name, stem)
            if is_whole or self.format != "CSV":
                fits.append(((is_whole, shared, its_name == name), each))
        best = max((fit for fit, _ in fits), default=None)
        return [(fit, each) for fit, each in fits if fit == best or self.format == "CSV"]

    def _missing(self, image: Path) -> Drawing:
        stem = stem_of(image).casefold()
        for file, fault in self._faults.items():
            if untagged(file.stem.casefold()) == untagged(stem):
                raise fault
        if self.format == "YOLO" and self._claims and os.path.isdir(self._source):
            warn(f"{image} has no file in {self._source}, which in YOLO means that it is empty")
            return replace(next(iter(self._by_stem.values()))[0], picture="", entries=())
        # Spreadsheets turn 007 into 7.
        near = self._by_stem.get(stem) or self._by_stem.get(stem.lstrip("0"), [])
        clues = [f"; {row.place} is for {each.picture}" for each in near for row in each.entries]
        clues += [f"; {message_of(fault).marked}" for fault in self._faults.values()]
        what = "box or click" if self.format == "CSV" else "annotations"
        raise InputError(f"{self._source} has no {what} for {image.name}{''.join(clues[:1])}")


def is_table(source: Path) -> bool:
    """Whether a file is meant as a table of boxes and clicks."""
    if (suffix := source.suffix.lower()) == ".txt" and os.path.isfile(source):
        return source.stat().st_size > 0 and not is_yolo(source)
    return suffix in TABLE_SUFFIXES


def _read(source: Path, class_property: str | None) -> tuple[list[Drawing], dict[Path, InputError]]:
    """Return the drawings of one format, and what is wrong with the files that can't be read."""
    files, faults = annotation_files(source), {}
    drawings: list[Drawing] = []
    if is_table(source):
        return read_table(source), {}
    if texts := [file for file in files if file.suffix.lower() == ".txt"]:
        drawings += map(read_yolo, texts) if files == [source] or any(map(is_yolo, texts)) else ()
    for file in (file for file in files if file.suffix.lower() != ".txt"):
        try:
            drawings += read_json(file, class_property)
        except InputError as fault:
            if file == source:
                raise
            faults[file] = fault
    if files == [source] and not drawings:
        raise InputError(f"{source} lists no image as COCO does, and is not labelme or GeoJSON")
    first = min((each.format for each in drawings), key=_FORMATS.index, default="")
    drawings = [each for each in drawings if each.format == first]
    if first in ("YOLO", "labelme"):
        drawings[0] = replace(drawings[0], names=listed_names(drawings[0].file.parent))
    return drawings, faults


def _numbered(
    drawings: Sequence[Drawing], known: Mapping[int, str], keeps_zero: bool
) -> dict[str, Any]:
    """Give each label a class id: that of its name if it is `known`, its own, or the next free.

    0 is the background, so numbers that start there are raised by 1, unless it `keeps_zero`.
    """
    tables = {id(each.names): each.names for each in drawings}.values()
    names = {label: name.strip() for table in tables for label, name in table.items()}
    names = {label: unicodedata.normalize("NFC", name) for label, name in names.items()}
    used = {entry.label for each in drawings for entry in each.entries}
    format = drawings[0].format if drawings else ""
    listed: list[Any] = []
    if format == "labelme":  # its list starts with __ignore__ and _background_
        listed, names = [name for name in names.values() if name[:1] not in "_"], {}
    shift = format == "YOLO" or (0 in used and not keeps_zero)
    # A COCO file may list a category 0 that only stands over the others.
    labels: Any = (used | {label for label in names if label or shift}) - {None, *listed}
    labels = sorted(labels, key=lambda label: (isinstance(label, str), label))
    by_name = {case(name): id_ for case in (str.casefold, str) for id_, name in known.items()}
    ids: dict[Label, int] = {}
    class_names, taken = {}, set(known)
    free = (id_ for id_ in count(1) if id_ not in taken)
    for label in (*listed, *labels):
        name = label if isinstance(label, str) else names.get(label, "")
        name = "" if _UNNAMED.fullmatch(name) else name
        own = label + shift if isinstance(label, int) else -1
        is_free = 0 <= own <= LARGEST_ID and not (name and own in taken)
        id_ = by_name.get(name, by_name.get(name.casefold()))
        id_ = ids[label] = (own if is_free else next(free)) if id_ is None else id_
        taken.add(id_)
        if name or id_ != label:
            class_names[id_] = name or f"{format} class {label}"
    if not used - {None} and format != "YOLO":
        ids = {None: 1}
    return {"class_ids": ids, "class_names": class_names}


def _other_picture(drawing: Drawing, image: Path) -> Path | None:
    """Return the namesake of `image` that the drawing belongs to, if one can be found."""
    picture = Path(drawing.picture.replace("\\", "/"))
    if not picture.name or picture.name.casefold() not in _parts(f"{image.name}/{stem_of(image)}"):
        return None
    folders = [drawing.file.parent, *image.absolute().parents]
    found = [folder / picture.with_name(image.name) for folder in folders]
    found = list(filter(os.path.isfile, found if picture.parent.name else found[:1]))
    is_same = any(file.samefile(image) or digest(file) == digest(image) for file in found)
    return found[0] if found and not is_same else None


def _parts(path: str) -> tuple[str, ...]:
    """Split a path as any system writes it, and without regard to case."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFKC", path).casefold())
    return tuple(part for part in parts if part not in ("", ".", ".."))
