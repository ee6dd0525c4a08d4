"""Running one job on many inputs, so that each succeeds or fails by itself."""

import errno
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from segcrf import __version__
from segcrf.base.errors import InputError, Message
from segcrf.batch.faults import collected_warnings, explain
from segcrf.batch.items import Item, Job, Outcome
from segcrf.batch.reruns import Rerun
from segcrf.batch.workers import Workers
from segcrf.io.folders import Companions, is_folder, no_image_in
from segcrf.io.outputs.folder import Outputs, distinct_stems, drafting, real_paths_in
from segcrf.io.outputs.receipts import digest_of

# The options that name a file for all inputs, or a folder of files that are paired by name.
_COMPANIONS = ("scribbles", "image", "reference", "truth", "mask", "hints")
# After any other failure to write, such as a full disk, the remaining inputs would fail too.
_FAULTS_OF_ONE_FILE = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EFBIG)


@dataclass(frozen=True)
class Batch:
    """Inputs, the `folder` for their outputs, and the `kinds` and `options` of each `Item`.

    `own_options` gives the options that differ from input to input, such as its box.
    """

    command: str
    inputs: Sequence[Path]
    folder: Path
    kinds: Sequence[str]
    options: Mapping[str, Any]
    skip_existing: bool = False
    own_options: Callable[[Path], Mapping[str, Any]] | None = None

    @cached_property
    def stems(self) -> list[str]:
        """What the names of each input's outputs start with."""
        return distinct_stems(self.inputs, self.folder, self.kinds, self._also_read)

    @contextmanager
    def running(self, job: Job, workers: Workers) -> Iterator[Iterator[Outcome]]:
        """Start `job` on each input, and give the outcomes in the order of the inputs."""
        with (
            drafting(self.folder) if self.kinds else nullcontext(self.folder) as drafts,
            workers as map_elsewhere,
        ):
            plans = [
                self._plan(*pair, drafts) for pair in zip(self.inputs, self.stems, strict=True)
            ]
            items = [plan for plan in plans if isinstance(plan, Item)]
            read = real_paths_in(self.folder, [*self.inputs, *self._also_read])
            attempt = _Attempt(job, self.command, self._settings(), self.skip_existing, read)
            results = map_elsewhere(attempt, items)
            yield (next(results) if isinstance(plan, Item) else plan for plan in plans)

    @cached_property
    def _paired(self) -> dict[str, Any]:
        roles = (role for role in _COMPANIONS if self.options.get(role) is not None)
        return {role: self._companions(role) for role in roles}

    def _companions(self, role: str) -> Any:
        if role != "hints":
            return Companions(self.options[role], role, self.inputs)
        from segcrf.io.annotations.hints_folder import PairedHints  # pydantic is slow to import

        return PairedHints(self.options[role], self.inputs)

    @property
    def _also_read(self) -> list[Path]:
        named = [value for value in self.options.values() if isinstance(value, Path)]
        return named + [file for each in self._paired.values() for file in each.files]

    def _settings(self) -> str:
        """Return a digest of all that shapes the outputs, apart from each input's own files."""
        left_out = (*_COMPANIONS, "scheduler")
        options = {name: value for name, value in self.options.items() if name not in left_out}
        return digest_of([__version__, options])

    def _plan(self, path: Path, stem: str, drafts: Path) -> Item | Outcome:
        """Return the work to do for an input, or its outcome if there is none."""
        if is_folder(path):
            return Outcome(error=Message(no_image_in(path)))
        try:
            files = {role: each.all_of(path) for role, each in self._paired.items()}
            own = self.own_options(path) if self.own_options else {}
        except InputError as fault:
            return Outcome(error=explain(fault))
        outputs, is_alone = Outputs(self.folder, drafts, stem), len(self.inputs) == 1
        return Item(path, outputs, self.kinds, {**self.options, **own}, files, is_alone)


@dataclass(frozen=True)
class _Attempt:
    """Runs a job on one input, and publishes its outputs only if all of it succeeded."""

    job: Job
    command: str
    settings: str
    skip_existing: bool
    protected: frozenset[str]

    def __call__(self, item: Item) -> Outcome:
        started = time.perf_counter()
        with collected_warnings() as warnings, item.until_done:
            try:
                rerun = Rerun(item, self.command, self.settings) if item.kinds else None
                if rerun and self.skip_existing and (skipped := rerun.skipped()):
                    return skipped
                outcome = self.job(item)
                outputs = rerun.publish(outcome.contact, self.protected) if rerun else []
            except OSError as fault:
                named = item.outputs.without_draft_name(fault)
                if fault.errno not in _FAULTS_OF_ONE_FILE:
                    raise named from fault
                return Outcome(error=explain(named))
            except Exception as fault:
                return Outcome(error=explain(fault), warnings=warnings)
        record = outcome.record | {"seconds": round(time.perf_counter() - started, 3)}
        outputs += outcome.outputs
        return replace(outcome, record=record, outputs=outputs, warnings=warnings)
