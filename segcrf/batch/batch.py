"""Running one job on many inputs, so that each succeeds or fails by itself."""

import errno
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segcrf import __version__
from segcrf.base.errors import InputError
from segcrf.batch.companions import annotations_in, companions_in
from segcrf.batch.faults import collected_warnings, explain
from segcrf.batch.items import Item, Job, Order, Outcome
from segcrf.batch.workers import Workers
from segcrf.io.folders import is_folder, no_image_in, sidecars, stem_of
from segcrf.io.identity import digest, digest_of
from segcrf.io.outputs.publisher import Outputs, Publisher, sources_of, warn_of_correction
from segcrf.io.outputs.receipts import origin_of, read_runs
from segcrf.io.outputs.stems import Claims, distinct_stems, shared_depth

if TYPE_CHECKING:
    from segcrf.io.annotations.imported import Annotations

# After any other failure to write, such as a full disk, the remaining inputs would fail too.
_FAULTS_OF_ONE_FILE = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EFBIG)
# These only add a kind of output, or count by each input's own part of them.
_NOT_IN_RECIPE = ("uncertainty", "scribbles", "image", "reference", "mask", "hints")


@dataclass(frozen=True)
class Batch:
    """Inputs, the `order` for each of them, and the `folder` for their outputs.

    `is_collection` says that a folder, a pattern or several files were named. `paired` has the file
    or folder of each role, such as "mask".
    """

    command: str
    inputs: Sequence[Path]
    folder: Path
    order: Order
    is_collection: bool = False
    skip_existing: bool = False
    paired: Mapping[str, Path] = field(default_factory=dict)
    agree: Callable[[Sequence[Item]], Mapping[str, Any]] | None = None

    @cached_property
    def stems(self) -> list[str]:
        """What the names of each input's outputs start with."""
        kinds = self.order.kinds
        pictures = {
            path: files["image"][0]
            for path, files in zip(self.inputs, self._companions, strict=True)
            if isinstance(files, dict) and "image" in files
        }
        claims = Claims(self.folder, kinds, pictures, takes_painted="hints" in self.paired)
        return distinct_stems(self.inputs, self.folder, kinds, self.reads, claims)

    @cached_property
    def folders(self) -> list[str]:
        """For each input, as many of its folders as tell it from its namesakes."""
        paths, namesakes = [Path(os.path.abspath(p)) for p in self.inputs], defaultdict(list)
        for path in paths:
            namesakes[stem_of(path).casefold()].append(path)
        folders = []
        for path, stem in zip(paths, self.stems, strict=True):
            group = namesakes[stem_of(path).casefold()]
            has_earlier_namesake = len(group) == 1 and stem != stem_of(path)
            parts = path.parent.parts[1:][-1 if has_earlier_namesake else shared_depth(group) - 1 :]
            folders.append("".join(f"{part}/" for part in parts))
        return folders

    @cached_property
    def reads(self) -> list[Path]:
        """All the files that the batch reads."""
        named = [value for value in self.order.settings.values() if isinstance(value, Path)]
        sources = [*self._sources.values(), *self.annotations.values()]
        return [*self.inputs, *named, *(file for each in sources for file in each.files)]

    @cached_property
    def annotations(self) -> dict[str, "Annotations"]:
        """By role, what `paired` names of other tools' annotations."""
        return annotations_in(self.paired, self.inputs, self.order.importing)

    @contextmanager
    def running(
        self, job: Job, workers: Workers, publisher: Publisher | None
    ) -> Iterator[Iterator[Outcome]]:
        """Start `job` on each input, and give the outcomes in the order of the inputs."""
        with workers as map_elsewhere:
            plans = [self._plan(number, publisher) for number in range(len(self.inputs))]
            shared = {n: v for n, v in self.order.settings.items() if n not in _NOT_IN_RECIPE}
            recipe = digest_of([__version__, self.command, shared])
            attempt = _Attempt(job, publisher, self.command, recipe, self.skip_existing)
            items = [plan for plan in plans if isinstance(plan, Item)]
            agreed = self.agree(items) if self.agree and len(items) > 1 else {}
            results = map_elsewhere(attempt, [replace(item, agreed=agreed) for item in items])
            yield (next(results) if isinstance(plan, Item) else plan for plan in plans)

    @cached_property
    def _sources(self) -> dict[str, Any]:
        others = ((r, path) for r, path in self.paired.items() if r not in self.annotations)
        return {role: companions_in(path, role, self.inputs) for role, path in others}

    @cached_property
    def _companions(self) -> list[dict[str, list[Path]] | InputError]:
        def files(path: Path) -> dict[str, list[Path]] | InputError:
            try:
                if is_folder(path):
                    raise InputError(no_image_in(path))
                return {role: each.all_of(path) for role, each in sources.items()}
            except InputError as fault:
                return fault

        sources = self._sources
        return list(map(files, self.inputs))

    def _plan(self, number: int, publisher: Publisher | None) -> Item | Outcome:
        """Return the work to do for an input, or its outcome if there is none."""
        path, files = self.inputs[number], self._companions[number]
        try:
            if isinstance(files, InputError):
                raise files
            drawings = {
                role: each.of(origin_of(path)[0] if role == "truth" else path)
                for role, each in self.annotations.items()
            }
        except InputError as fault:
            return Outcome(error=explain(fault))
        outputs = Outputs(
            self.folder, (publisher.drafts if publisher else Path()), self.stems[number]
        )
        folders, is_alone = self.folders[number], len(self.inputs) == 1
        return Item(path, outputs, files, drawings, folders, is_alone, **vars(self.order))


def without_own_outputs(command: str, folder: Path, files: list[Path]) -> list[Path]:
    """Drop those `files` that the same command made of the others, in its output `folder`."""
    here, origins = os.path.realpath(folder), {f"{command} {file.name}" for file in files}

    def is_own(file: Path) -> bool:
        if os.path.realpath(file.parent) != here:
            return False
        runs = read_runs(folder, Path(stem_of(file)).stem).values()
        return any(run.notes.get("origin") in origins and file.name in run.files for run in runs)

    return [file for file in files if not is_own(file)]


@dataclass(frozen=True)
class _Attempt:
    """Runs a job on one input, and publishes its outputs only if all of it succeeded."""

    job: Job
    publisher: Publisher | None
    command: str
    recipe: str
    skip_existing: bool

    def __call__(self, item: Item) -> Outcome:
        started = time.perf_counter()
        with collected_warnings() as warnings, item.until_done:
            try:
                outcome = (
                    self._published(item, self.publisher) if self.publisher else self.job(item)
                )
            except OSError as fault:
                named = item.outputs.without_draft_name(fault)
                if fault.errno not in _FAULTS_OF_ONE_FILE:
                    raise named from fault
                return Outcome(error=explain(named))
            except Exception as fault:
                return Outcome(error=explain(fault), warnings=warnings)
        seconds = {} if outcome.is_skipped else {"seconds": round(time.perf_counter() - started, 3)}
        return replace(outcome, record=outcome.record | seconds, warnings=warnings)

    def _published(self, item: Item, publisher: Publisher) -> Outcome:
        folder, family = item.outputs.folder, item.kinds[0]
        publisher = replace(publisher, folder=folder)  # which is absolute on a cluster's worker
        sources = sources_of(folder, item.path, item.companion("image"))
        drawn = [drawing.content for drawing in item.drawings.values()]
        own = [item.path.name, [*sources.values()], sidecars(item.path), item.companions, drawn]
        recipe, last = digest_of([self.recipe, own]), publisher.last_run(item.outputs.stem, family)
        is_done = self.skip_existing and last.notes.get("recipe") == recipe
        if is_done and set(item.kinds) <= set(last.notes["kinds"]):
            found = {folder / name: digest(folder / name) for name in last.files}
            if all(found.values()):
                for path in (path for path in found if found[path] != last.files[path.name]):
                    warn_of_correction(path)
                return Outcome(headline="skipped, done before", outputs=[*found], is_skipped=True)
        outcome = self.job(item)
        notes = {"recipe": recipe, "kinds": item.kinds, "contact": outcome.contact}
        notes["class_names"] = outcome.record.get("class_names", {})
        notes["origin"] = f"{self.command} {item.path.name}"
        written = publisher.publish(item.outputs, family, sources, notes, keeps_corrections=is_done)
        return replace(outcome, outputs=[*written, *outcome.outputs], contact="")
