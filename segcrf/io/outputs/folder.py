"""The output folder: names that don't clash, and results that appear only when complete."""

import os
import re
import secrets
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path

from segcrf.io.folders import stem_of


@dataclass
class Outputs:
    """The files made from one input. They are drafted apart, then moved into place together."""

    folder: Path
    drafts: Path
    stem: str
    names: list[str] = field(default_factory=list)

    def draft(self, kind: str, suffix: str) -> Path:
        """Return where to write what will become ``STEM.kind.suffix``."""
        self.names.append(f"{self.stem}.{kind}{suffix}")
        return self.drafts / self.names[-1]

    def publish(self) -> list[Path]:
        """Move the drafts into the output folder, and return their paths there."""
        for name in self.names:
            draft, target = self.drafts / name, self.folder / name
            if draft.is_dir() and target.is_dir():  # a Zarr array can't be renamed onto another
                target.rename(Path(tempfile.mkdtemp(dir=self.drafts)) / name)
            draft.replace(target)
        return [self.folder / name for name in self.names]

    def without_draft_name(self, fault: OSError) -> OSError:
        """Return a failure to write under a name that the user knows, which a draft's is not."""
        place = fault.filename2 or fault.filename
        if place is None or Path(place).is_relative_to(self.drafts):
            place = self.folder
        return OSError(fault.errno, fault.strerror or str(fault), str(place))


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Give a hidden folder for drafts inside `folder`, and remove it with whatever is left in it.

    `folder` is created if need be, and removed again if nothing was published.
    """
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Not mkdtemp: on Windows, files would keep its owner-only access when they are moved out.
        drafts = folder / f".partial-{secrets.token_hex(6)}"
        drafts.mkdir()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from error
    try:
        yield drafts.absolute()
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def distinct_stems(
    inputs: Sequence[Path], folder: Path, kinds: Collection[str], protected: Iterable[Path]
) -> list[str]:
    """Return a stem for each input, such that no output replaces another or a `protected` file.

    Inputs that share a stem get their folder or their extension added, which gives each the same
    name in every run, whatever their order. Names that differ only in case count as equal, as they
    do on some disks.
    """
    namesakes = defaultdict(list)
    for path in inputs:
        namesakes[stem_of(path).casefold()].append(Path(os.path.abspath(path)))
    taken = _stems_in_use(folder, kinds, [*inputs, *protected]) if kinds else set()
    stems = {}
    # Those that need no new name choose first, so that they keep their own.
    for group in sorted(namesakes.values(), key=len):
        for path in sorted(group):
            wanted = _distinguished(path, group)
            names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
            stems[path] = next(name for name in names if name.casefold() not in taken)
            taken.add(stems[path].casefold())
    return [stems[Path(os.path.abspath(path))] for path in inputs]


def shared_depth(files: Iterable[Path]) -> int:
    """Count the folders that all `files` lie in. Unlike ``commonpath``, it takes several drives."""
    levels = zip(*(file.parent.parts for file in files), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def real_paths_in(folder: Path, files: Iterable[Path]) -> frozenset[str]:
    """Return the real paths of those `files` that lie directly in `folder`."""
    here, paths = os.path.realpath(folder), map(os.path.realpath, files)
    return frozenset(path for path in paths if os.path.dirname(path) == here)


def _stems_in_use(folder: Path, kinds: Collection[str], files: Iterable[Path]) -> set[str]:
    """Return the stems whose outputs could have the name of one of `files`."""
    here, real = folder.resolve(), os.path.realpath  # which, unlike resolve, passes over loops
    places = (
        place for file in files for place in (Path(real(file)), Path(real(file.parent), file.name))
    )
    names = (Path(stem_of(place).casefold()) for place in places if place.parent == here)
    return {name.stem for name in names if name.suffix[1:] in kinds}


def _distinguished(path: Path, namesakes: list[Path]) -> str:
    folders = path.parent.parts[shared_depth(namesakes) :]
    parts = [stem_of(path), *(re.sub(r"[:\\]", "", part) for part in folders)]  # C:\ becomes C
    if sum(other.parent == path.parent for other in namesakes) > 1:
        parts.append(path.name.removeprefix(f"{stem_of(path)}.").replace(".", "-"))
    return "-".join(parts)
