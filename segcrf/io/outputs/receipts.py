"""What the commands wrote in an output folder, and from what.

With these a rerun can tell which inputs are done, and which old files are its own to remove. They
are only a memory: where one is missing or damaged, the work is done again and nothing is removed.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segcrf.base.errors import InputError
from segcrf.io.outputs.atomic import write_text

if TYPE_CHECKING:
    import numpy as np

_FOLDER = ".segcrf"
_FORMAT = 1


def digest(path: Path) -> str:
    """Return a hash of what a file or a Zarr folder holds, or "" if it can't be read."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
        if path.is_dir():
            return digest_of({part.name: digest(part) for part in path.iterdir()})
    return ""


def digest_of(values: object) -> str:
    """Return a hash of plain values, in which a path stands for what it holds."""

    def plain(value: object) -> str:
        return digest(value) if isinstance(value, Path) else repr(value)

    return hashlib.sha256(json.dumps(values, sort_keys=True, default=plain).encode()).hexdigest()


def read_receipt(folder: Path, name: str) -> dict[str, Any]:
    """Return what `write_receipt` stored, or an empty dict."""
    with suppress(OSError, ValueError):
        match json.loads((folder / _FOLDER / name).read_bytes()):
            case {"format": version, "receipt": receipt} if version == _FORMAT:
                return receipt
    return {}


def intact_receipt(folder: Path, name: str) -> dict[str, Any]:
    """Return a receipt if all its "files" are still as they were written, or an empty dict."""
    receipt = read_receipt(folder, name)
    return receipt if receipt and changed_files(folder, receipt["files"]) == [] else {}


def write_receipt(folder: Path, name: str, receipt: dict[str, Any]) -> None:
    write_text(folder / _FOLDER / name, json.dumps({"format": _FORMAT, "receipt": receipt}))


def read_arrays(folder: Path, name: str) -> "dict[str, np.ndarray]":
    """Return what `write_arrays` stored, or an empty dict."""
    from segcrf.io.formats.archive import read_archive

    with suppress(InputError):
        return read_archive(folder / _FOLDER / name, "receipt", _FORMAT)
    return {}


def write_arrays(folder: Path, name: str, arrays: "dict[str, np.ndarray]") -> None:
    """Store arrays that can be computed again, so a failure to do so is no error."""
    from segcrf.io.formats.archive import write_archive

    with suppress(OSError):
        write_archive(folder / _FOLDER / name, "receipt", _FORMAT, arrays)


def changed_files(folder: Path, digests: dict[str, str]) -> list[Path] | None:
    """Return those of the named files that no longer have their digest; None if one is gone."""
    now = {name: digest(folder / name) for name in digests}
    return [folder / n for n in now if now[n] != digests[n]] if all(now.values()) else None


def remove_unchanged(folder: Path, digests: dict[str, str], protected: Iterable[str] = ()) -> None:
    """Remove the named files that are still as we wrote them, but for `protected` real paths."""
    for name, written in digests.items():
        path = folder / Path(name).name
        is_ours = not path.is_symlink() and os.path.realpath(path) not in protected
        if is_ours and written and digest(path) == written:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
