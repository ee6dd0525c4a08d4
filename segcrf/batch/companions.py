"""What goes with each input: label images, hints files, or another tool's annotations."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segcrf.base.errors import InputError, keyword
from segcrf.batch.options import Importing
from segcrf.io.folders import Companions, annotation_files, holds_label_images, is_folder
from segcrf.io.outputs.receipts import origin_of

if TYPE_CHECKING:
    from segcrf.io.annotations.imported import Annotations


def annotations_in(
    paired: Mapping[str, Path], inputs: Sequence[Path], importing: Importing
) -> dict[str, "Annotations"]:
    """Return by role the other tools' annotations among the `paired` files and folders."""
    opened = {role: _opened(source, role, inputs, importing) for role, source in paired.items()}
    return {role: each for role, each in opened.items() if each}


def _opened(
    source: Path, role: str, inputs: Sequence[Path], importing: Importing
) -> "Annotations | None":
    if role not in ("hints", "scribbles", "labels", "truth") or not annotation_files(source):
        return None
    if role == "hints" and are_own_hints(source):
        return None
    from segcrf.io.annotations.imported import Annotations  # pydantic is slow to import

    known: dict[int, str] = {}
    if role == "truth":  # labels that we made know their picture, and their classes' names
        inputs, names = zip(*map(origin_of, inputs), strict=True)
        known = {id_: name for each in names for id_, name in each.items()}
    found = Annotations(source, inputs, known, importing.class_property, role)
    is_of_images = role != "hints" and is_folder(source) and holds_label_images(source, found.has)
    return found if found.files and not is_of_images else None


def companions_in(source: Path, role: str, inputs: Sequence[Path]) -> Any:
    """Return the files of a `role`, which are no annotations of another tool."""
    if role != "hints":
        return Companions(source, role, inputs)
    if os.path.exists(source) and not are_own_hints(source):
        raise InputError(
            f"{source} holds no hints: give COCO, labelme, YOLO, GeoJSON, a CSV with a row for "
            "each box or click, or the STEM.hints.json of paint. Strokes go to "
            f"{keyword('scribbles')}"
        )
    from segcrf.io.annotations.hints_folder import PairedHints

    return PairedHints(source, inputs)


def are_own_hints(source: Path) -> bool:
    """Whether `source` is a hints file of the editor, or a folder that has any."""
    with suppress(OSError):
        if os.path.isfile(source) and b'"segcrf hints"' in source.read_bytes():
            return True
    return any(file.name.endswith(".hints.json") for file in annotation_files(source))
