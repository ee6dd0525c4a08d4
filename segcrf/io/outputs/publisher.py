"""The only code that writes, replaces or removes files in a user's output folder.

A file is replaced or removed only if we wrote it, from the same input, and nobody has changed it
since. Any other that is in the way is renamed, as from a.labels.png to a.labels.kept.png.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from segcrf.base.errors import warn
from segcrf.io.folders import stem_of
from segcrf.io.identity import digest, relative
from segcrf.io.outputs.drafts import drafting, locked
from segcrf.io.outputs.receipts import FOLDER, PAINTED, SHARED, Run, read_runs, write_runs

_LOCK, _STOPPED, _COMING = f"{FOLDER}/lock", "stopped", "coming"


@dataclass
class Outputs:
    """The files made from one input. They are drafted apart, then published together."""

    folder: Path
    drafts: Path
    stem: str
    names: list[str] = field(default_factory=list)

    def draft(self, kind: str, suffix: str) -> Path:
        """Return where to write what will become ``STEM.kind.suffix``; if shared, with no stem."""
        self.names.append(f"{'' if self.stem == SHARED else f'{self.stem}.'}{kind}{suffix}")
        return self.drafts / self.names[-1]

    def without_draft_name(self, fault: OSError) -> OSError:
        """Return a failure to write under a name that the user knows, which a draft's is not."""
        place = fault.filename2 or fault.filename
        if place is None or Path(place).is_relative_to(self.drafts):
            place = self.folder
        return OSError(fault.errno, fault.strerror or str(fault), str(place))


@contextmanager
def publishing(folder: Path, reads: Iterable[Path] = ()) -> Iterator["Publisher"]:
    """Open an output folder for a run, which `reads` files that must stay where they are."""
    with drafting(folder) as drafts:
        publisher = Publisher(folder, drafts, {place.name for place in lying_in(folder, reads)})
        try:
            yield publisher
        finally:
            publisher.stop()


def lying_in(folder: Path, files: Iterable[Path]) -> list[Path]:
    """Return the places in `folder` that `files` have, themselves or through a link."""
    real = os.path.realpath  # which, unlike resolve, passes over loops
    places = (p for file in files for p in (Path(real(file)), Path(real(file.parent), file.name)))
    here = Path(real(folder))
    return [place for place in places if place.parent == here]


def sources_of(folder: Path, *inputs: Path | None) -> dict[str, str]:
    """Return how the receipts of `folder` know an input, and the picture that it describes."""
    return {relative(path, folder / FOLDER): digest(path) for path in inputs if path}


@dataclass(frozen=True)
class Publisher:
    """An output `folder` while a run writes to it. It can be sent to a worker."""

    folder: Path
    drafts: Path
    read: set[str]

    def outputs(self, stem: str = SHARED) -> Outputs:
        return Outputs(self.folder, self.drafts, stem)

    def last_run(self, stem: str, family: str) -> Run:
        return self._with_arrivals(read_runs(self.folder, stem).get(family, Run()))

    def publish(
        self,
        outputs: Outputs,
        family: str,
        sources: Mapping[str, str] | None = None,
        notes: Mapping[str, Any] | None = None,
        *,
        keeps_corrections: bool = False,
        still_holds: Callable[[str], bool] = lambda _: False,
    ) -> list[Path]:
        """Put the drafts in the place of the family's last run, and return their paths.

        That run's other files are withdrawn, but for those whose names `still_holds` passes. With
        `keeps_corrections`, a file that was changed stays if the draft is what it was changed from.
        """
        sources, stem = sources or {}, outputs.stem
        drafts = {self._unread(name): outputs.drafts / name for name in outputs.names}
        files = {name: digest(draft) for name, draft in drafts.items()}
        (self.folder / FOLDER).mkdir(exist_ok=True)
        with locked(self.folder / _LOCK):
            if stem != SHARED and (self.drafts / _STOPPED).exists():
                raise InterruptedError
            runs = read_runs(self.folder, stem)
            last = runs[family] = self._with_arrivals(runs.get(family, Run()))
            ours, kept = self._replaceable(runs, family, sources), []
            if files:
                # If the run is cut short from here on, the next one still knows which files are
                # ours, and without its notes it doesn't take old and new for one result.
                meanwhile = {**(last.notes if stem == SHARED else {}), _COMING: files}
                run = Run(last.files if last.is_from(sources) else {}, sources, meanwhile)
                write_runs(self.folder, stem, runs | {family: run})
            for name, made in files.items():
                found = _found(target := self.folder / name)
                if found == made:
                    continue
                if found and keeps_corrections and last.files.get(name) == made:
                    warn_of_correction(target)
                    continue
                if found and (name, found) not in ours:
                    kept.append(_set_aside(target))
                elif target.is_dir():  # a Zarr array can't be renamed onto another
                    target.rename(outputs.drafts / f"{name}.old")
                drafts[name].replace(target)
            published = [self.folder / name for name in files]
            for name, made in last.files.items():
                if name not in files and still_holds(name):
                    files[name] = made
                elif name not in files | dict.fromkeys(self.read):
                    kept += self._withdraw(self.folder / name, made, ours)
            runs = {other: _without(run, files) for other, run in runs.items()}
            write_runs(self.folder, stem, runs | {family: Run(files, sources, notes or {})})
        if kept:
            names = ", ".join(map(str, kept))
            warn(f"files that were changed, or made from something else, are kept as {names}")
        return published

    def withdraw(
        self, stem: str, family: str, still_holds: Callable[[str], bool] = lambda _: False
    ) -> None:
        """Remove a family's files, but for any that were changed or that `still_holds` passes."""
        if (last := self.last_run(stem, family)).files:
            self.publish(self.outputs(stem), family, last.sources, still_holds=still_holds)

    def stop(self) -> None:
        """Wait for the input that is being published, and refuse those that are still at work."""
        with suppress(OSError):
            (self.drafts / _STOPPED).touch()
            with locked(self.folder / _LOCK):
                pass

    def _with_arrivals(self, run: Run) -> Run:
        """Add to a run that was cut short the files that it had put in place by then."""
        coming = {Path(name).name: made for name, made in run.notes.get(_COMING, {}).items()}
        came = {name: made for name, made in coming.items() if _found(self.folder / name) == made}
        return replace(run, files={**run.files, **came})

    def _replaceable(
        self, runs: Mapping[str, Run], family: str, sources: Mapping[str, str]
    ) -> set[tuple[str, str]]:
        """Return the names and digests of what we made from the same input."""
        ours = {pair for run in runs.values() if run.is_from(sources) for pair in run.files.items()}
        return ours if family == PAINTED else ours - set(runs.get(PAINTED, Run()).files.items())

    def _withdraw(self, path: Path, made: str, ours: set[tuple[str, str]]) -> list[Path]:
        """Take away an output that no longer belongs, unless the user has made it their own."""
        if _found(path) != made:
            return []
        if (path.name, made) not in ours:
            return [_set_aside(path)]
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        return []

    def _unread(self, name: str) -> str:
        """Return `name`, or a numbered one if the run reads a file of that name."""
        if name not in self.read:
            return name
        first, dot, rest = name.partition(".")
        other = next(n for i in count(2) if (n := f"{first}-{i}{dot}{rest}") not in self.read)
        warn(f"{self.folder / name} is an input, so the output of that name is {other}")
        return other


def warn_of_correction(path: Path) -> None:
    warn(f"{path} has changed since it was written, and is kept: delete it to have it made again")


def _found(path: Path) -> str:
    """Return the digest of what lies at `path`. A link, or what can't be read, is never ours."""
    return "" if not os.path.lexists(path) else (not path.is_symlink() and digest(path)) or "?"


def _set_aside(path: Path) -> Path:
    stem = stem_of(path)
    tags = ("kept" if number == 1 else f"kept-{number}" for number in count(1))
    names = (path.with_name(f"{stem}.{tag}{path.name.removeprefix(stem)}") for tag in tags)
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def _without(run: Run, files: Mapping[str, str]) -> Run:
    """Families share some names, such as STEM.compare.png. A run that loses one is not whole."""
    left = {name: made for name, made in run.files.items() if files.get(name, made) == made}
    notes = {name: note for name, note in run.notes.items() if name != "recipe"}
    return run if left == run.files else Run(left, run.sources, notes)
