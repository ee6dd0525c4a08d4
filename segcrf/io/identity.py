"""Knowing a file by what it holds, since a name says little: every camera has its IMG_0001."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy import ndarray


def digest(path: Path) -> str:
    """Return a hash of what a file or a folder holds, or "" if it can't be read."""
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


def content_of(path: Path, pixels: "ndarray") -> tuple[str, str]:
    """Return the hashes of an image's file and of its pixels, by which `holds` knows it again."""
    return digest(path), hashlib.sha256(pixels.ravel().data).hexdigest()


def holds(path: Path, content: tuple[str, str]) -> bool:
    """Whether a file is the image of `content_of`, though its tags or its format have changed."""
    from segcrf.io.images import open_image

    return digest(path) == content[0] or content_of(path, open_image(path).pixels)[1] == content[1]


def relative(path: Path, record: Path) -> str:
    """Return `path` as the file `record` stores it, so that the two can be moved together."""
    target = Path(os.path.realpath(path.parent), path.name)
    try:
        return Path(os.path.relpath(target, os.path.realpath(record.parent))).as_posix()
    except ValueError:  # on another drive
        return target.as_posix()


def resolved(stored: str, record: Path) -> Path:
    """Undo `relative`."""
    return Path(os.path.normpath(Path(os.path.realpath(record.parent), stored)))
