"""The hints files of an output folder: which is whose, and keeping one up to date."""

import os
import shutil
import zlib
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import chain, count, takewhile
from pathlib import Path

from segcrf.base.errors import InputError, warn
from segcrf.io.annotations.hints_file import (
    HINTS_SUFFIX,
    Annotation,
    Project,
    Reading,
    read_hints,
    write_record,
)
from segcrf.io.identity import digest, holds, resolved
from segcrf.io.outputs.atomic import replacing


class HintsFolder:
    """Pairs images with hints files by the path and the content that each file records.

    A name alone won't do: two folders can both hold a cat.png, and be labelled into one place.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # For each image, a file that `find` passed over as another picture's of the same name.
        self.refused: dict[Path, Path] = {}

    @cached_property
    def _stems(self) -> list[str]:
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return sorted(
            name.removesuffix(HINTS_SUFFIX) for name in names if name.endswith(HINTS_SUFFIX)
        )

    def find(self, image: Path, takes_copies: bool = False) -> tuple[Path, Annotation] | None:
        """Return the hints file of an image and what it holds, if there is one.

        A file whose image is gone serves one of the same name, so a folder can be moved. With
        `takes_copies`, so does one whose image is still there. None serves another picture.
        """
        namesakes = []
        for path in self._candidates(image.stem):
            try:
                annotation = read_hints(path)
            except InputError:
                if hints_stem(path) == image.stem:
                    raise
                continue  # probably another image's
            recorded = resolved(annotation.image, path)
            is_in_place = os.path.realpath(recorded) == os.path.realpath(image)
            is_free = takes_copies or not os.path.exists(recorded)
            if not (is_in_place or (recorded.name == image.name and is_free)):
                continue
            if not is_for(annotation, path, image):
                self.refused[image] = path
            elif is_in_place:
                return path, annotation
            else:
                shared = shared_tail(recorded.parts, image.absolute().parts)
                namesakes.append((shared, path, annotation))
        return max(namesakes, key=lambda each: each[0])[1:] if namesakes else None

    def unused(self, stem: str, reserved: Container[str]) -> Path:
        """Return a path for a new hints file: at `stem`, or else numbered, but not `reserved`."""
        numbered = (f"{stem}-{number}" for number in count(2))
        stems = chain([stem], (each for each in numbered if each not in reserved))
        return next(path for path in map(self._path, stems) if not os.path.exists(path))

    def _candidates(self, stem: str) -> Iterator[Path]:
        """Give the files at `stem`, and at those that tell its namesakes apart: cat-jpg, cat-2."""
        if os.path.exists(own := self._path(stem)):
            yield own
        # The stems that start with "cat-" sort before "cat.".
        first, end = (bisect_left(self._stems, stem + mark) for mark in "-.")
        yield from filter(os.path.exists, map(self._path, self._stems[first:end]))

    def _path(self, stem: str) -> Path:
        return self.folder / f"{stem}{HINTS_SUFFIX}"


class PairedHints:
    """What --hints names, with the interface of `Companions`: one file for all, or a folder."""

    def __init__(self, argument: Path, inputs: Sequence[Path]) -> None:
        if not os.path.exists(argument):
            raise InputError(f"{argument}: no such file")
        self._source, self._folder = argument, HintsFolder(argument)
        self.files: list[Path] = []
        self.all_of = cache(self._all_of)
        for image in inputs:
            with suppress(InputError):  # which fails that image alone, in its turn
                self.files += self.all_of(image)

    def _all_of(self, image: Path) -> list[Path]:
        """Return an image's hints file, and then the mask that it names, if any."""
        if not os.path.isdir(self._source):
            path, annotation = self._source, read_hints(self._source)
            if not is_for(annotation, path, image):
                if Path(annotation.image).name == image.name:
                    raise InputError(of_another_picture(path, image))
                warn(f"{path} was made on {Path(annotation.image).name}, not on {image.name}")
        elif found := self._folder.find(image, takes_copies=True):
            path, annotation = found
        elif image in self._folder.refused:
            raise InputError(of_another_picture(self._folder.refused[image], image))
        else:
            raise InputError(f"{image}: no hints file in {self._source} is for this image")
        return [path, *filter(None, [mask_file(annotation.reading, path)])]


def is_for(annotation: Annotation, hints: Path, image: Path) -> bool:
    """Whether the file `hints` was made on this picture, as far as anything tells."""
    if annotation.content:
        return holds(image, annotation.content)
    recorded = resolved(annotation.image, hints)
    is_here = not os.path.exists(recorded) or os.path.realpath(recorded) == os.path.realpath(image)
    return is_here or digest(recorded) == digest(image)


def of_another_picture(hints: Path, image: Path) -> str:
    return (
        f"{hints} was made on another picture than {image}, or before that was edited. To use it "
        'all the same, delete its line "content", and make "image" the path to this one'
    )


class KeptFile:
    """A file that is rewritten at each change. After a failed write, `fault` says why."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: OSError | None = None
        self._stamp = self._read_stamp()

    @property
    def exists(self) -> bool:
        return self._stamp is not None

    def write(self, record: Annotation | Project) -> None:
        try:
            write_record(self.path, record)
        except OSError as fault:
            self.fault = OSError(fault.errno, fault.strerror, str(self.path))
        else:
            self.fault, self._stamp = None, self._read_stamp()

    def has_changed_elsewhere(self) -> bool:
        """Whether another program wrote the file since `write` or `mark_as_read`."""
        return self.fault is None and self._read_stamp() not in (None, self._stamp)

    def mark_as_read(self) -> None:
        self._stamp = self._read_stamp()

    def _read_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino


def back_up(path: Path) -> Path:
    """Copy a file to a name that its content decides, so that no backup replaces another."""
    backup = path.with_suffix(f".{zlib.crc32(path.read_bytes()):08x}{path.suffix}")
    with replacing(backup) as draft:
        shutil.copyfile(path, draft)
    return backup


def hints_stem(path: Path) -> str:
    """Return the STEM of ``STEM.hints.json``."""
    return path.name.removesuffix(HINTS_SUFFIX)


def mask_file(reading: Reading, hints: Path) -> Path | None:
    """Return the mask that the `reading` of the file `hints` names."""
    return None if reading.mask is None else resolved(reading.mask, hints)


def shared_tail(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the parts in which two paths end alike."""
    pairs = zip(first[::-1], second[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
