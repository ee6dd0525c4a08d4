"""What was written in an output folder, and from what.

Each stem has a receipt, with the last run of each family of outputs. A family is named by its first
kind, so `segment` and `refine` share "labels". Receipts are only a memory: where one is missing or
damaged, the work is done again, and the files that it spoke of count as the user's.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segcrf.base.errors import InputError
from segcrf.io.folders import stem_of
from segcrf.io.identity import resolved
from segcrf.io.outputs.atomic import write_text

if TYPE_CHECKING:
    import numpy as np

FOLDER = ".segcrf"
# The stem of the files that belong to no one input, such as counts.csv.
SHARED = ""
# The editor's family. Its files hold a person's work, so no other family replaces them.
PAINTED = "painted"
# The sources of a shared file that holds nothing but what the inputs' own files do.
ALL_ENTRIES = {"entries": "all"}
_FORMAT, _ARRAYS_FORMAT = 2, 1


@dataclass(frozen=True)
class Run:
    """One family's `files` by their digests, and the `notes` that its writer wants to recall.

    `sources` has the digest of the input by its path from the folder, and then that of the picture
    which the input describes, if any. Version 1 did not record them.
    """

    files: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)

    def is_from(self, sources: Mapping[str, str]) -> bool:
        """Whether it is known to be made from the same content, wherever that lay."""
        return _is_same(list(self.sources.values()), list(sources.values()))

    def is_from_place(self, sources: Mapping[str, str]) -> bool:
        """Whether it may be made from the same path, whatever that held."""
        return not self.sources or _is_same(list(self.sources), list(sources))


def _is_same(first: list[str], second: list[str]) -> bool:
    return first[0] in second or second[0] in first if first and second else first == second


def read_runs(folder: Path, stem: str) -> dict[str, Run]:
    """Return the last run of each family that has written under `stem`."""
    with suppress(TypeError, KeyError, AttributeError):
        version, runs = _read(_path(folder, stem))
        if version != _FORMAT:
            runs = _from_version_1(folder, stem, runs)
        return {
            family: Run({Path(n).name: each for n, each in run.pop("files").items()}, **run)
            for family, run in runs.items()
        }
    return {}


def origin_of(output: Path) -> tuple[Path, dict[int, str]]:
    """Return the picture that we made an output of, and its classes' names; or else the file."""
    for run in read_runs(output.parent, Path(stem_of(output)).stem).values():
        if output.name in run.files and run.sources:
            names = {int(id_): name for id_, name in run.notes.get("class_names", {}).items()}
            return resolved([*run.sources][-1], output.parent / FOLDER), names
    return output, {}


def write_runs(folder: Path, stem: str, runs: Mapping[str, Run]) -> None:
    receipt = {family: vars(run) for family, run in runs.items()}
    write_text(_path(folder, stem), json.dumps({"format": _FORMAT, "receipt": receipt}))


def read_arrays(folder: Path, name: str) -> "dict[str, np.ndarray]":
    """Return what `write_arrays` stored, or an empty dict."""
    from segcrf.io.formats.archive import read_archive

    with suppress(InputError):
        return read_archive(folder / FOLDER / name, "receipt", _ARRAYS_FORMAT)
    return {}


def write_arrays(folder: Path, name: str, arrays: "dict[str, np.ndarray]") -> None:
    """Store arrays that can be computed again, so a failure to do so is no error."""
    from segcrf.io.formats.archive import write_archive

    with suppress(OSError):
        write_archive(folder / FOLDER / name, "receipt", _ARRAYS_FORMAT, arrays)


def _path(folder: Path, stem: str) -> Path:
    return folder / FOLDER / ("shared" if stem == SHARED else f"{stem}.json")


def _read(path: Path) -> tuple[int, dict[str, Any]]:
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case {"format": version, "receipt": receipt} if version in (1, _FORMAT):
                return version, receipt
    return 0, {}


def _from_version_1(folder: Path, stem: str, runs: dict[str, Any]) -> dict[str, Any]:
    """It kept the notes beside the files, and the editor's and the tables' runs apart."""
    if stem == SHARED:
        runs = {name: _read(folder / FOLDER / name)[1] for name in ("objects", "contact-sheet")}
        if tables := runs["objects"]:
            pairs = tables["entries"]
            tables["entries"] = {its or os.path.splitext(name)[0]: name for name, its in pairs}
    elif files := _read(folder / FOLDER / f"{stem}.painted")[1]:
        runs[PAINTED] = {"files": files}
    known = {"sources": ALL_ENTRIES} if stem == SHARED else {}
    return {n: {"files": run.pop("files"), "notes": run, **known} for n, run in runs.items() if run}
