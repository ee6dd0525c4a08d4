"""Running one job on many inputs, so that each succeeds or fails by itself."""

import errno
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from segcrf.base.errors import InputError, Message
from segcrf.batch.faults import collected_warnings, explain
from segcrf.batch.items import Item, Job, Outcome
from segcrf.batch.workers import Workers
from segcrf.io.folders import Companions, is_folder
from segcrf.io.outputs import Outputs, distinct_stems, drafting, existing_outputs

# The options that name a file for all inputs, or a folder of files that are paired by name.
_COMPANIONS = ("scribbles", "image", "reference", "truth", "mask")
# After any other failure to write, such as a full disk, the remaining inputs would fail too.
_FAULTS_OF_ONE_FILE = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EFBIG)


@dataclass(frozen=True)
class Batch:
    """Inputs, the `folder` for their outputs, and the `kinds` and `options` of each `Item`."""

    inputs: Sequence[Path]
    folder: Path
    kinds: Sequence[str]
    options: Mapping[str, Any]
    skip_existing: bool = False

    @contextmanager
    def running(self, job: Job, workers: Workers) -> Iterator[Iterator[Outcome]]:
        """Start `job` on each input, and give the outcomes in the order of the inputs."""
        with (
            drafting(self.folder) if self.kinds else nullcontext(self.folder) as drafts,
            workers as map_elsewhere,
        ):
            plans = list(self._plans(drafts))
            items = [plan for plan in plans if isinstance(plan, Item)]
            results = map_elsewhere(partial(_attempt, job), items)
            yield (next(results) if isinstance(plan, Item) else plan for plan in plans)

    def _plans(self, drafts: Path) -> Iterator[Item | Outcome]:
        """Give for each input the work to do, or its outcome if there is none."""
        named = {name: path for name, path in self.options.items() if isinstance(path, Path)}
        paired = {role: Companions(named[role], role) for role in _COMPANIONS if role in named}
        protected = [*named.values(), *(file for each in paired.values() for file in each.files)]
        stems = distinct_stems(self.inputs, self.folder, self.kinds, protected)
        existing = existing_outputs(self.folder) if self.skip_existing else {}
        for path, stem in zip(self.inputs, stems, strict=True):
            names = [f"{stem}.{kind}" for kind in self.kinds]
            if existing and all(name in existing for name in names):
                outputs = [existing[name] for name in names]
                yield Outcome(headline="skipped, done before", outputs=outputs, is_skipped=True)
            elif is_folder(path):
                advice = f'no image in this folder; "{path}/**" looks in subfolders'
                yield Outcome(error=Message(advice))
            else:
                try:
                    files = {role: each.all_of(path) for role, each in paired.items()}
                    place = Outputs(self.folder, drafts, stem)
                    yield Item(path, place, self.kinds, self.options, files)
                except InputError as fault:
                    yield Outcome(error=explain(fault))


def _attempt(job: Job, item: Item) -> Outcome:
    """Run the job on one input, and publish its outputs only if all of it succeeded."""
    started = time.perf_counter()
    with collected_warnings() as warnings, item.until_done:
        try:
            outcome = job(item)
            outputs = [*item.outputs.publish(), *outcome.outputs]
        except OSError as fault:
            named = item.outputs.without_draft_name(fault)
            if fault.errno not in _FAULTS_OF_ONE_FILE:
                raise named from fault
            return Outcome(error=explain(named))
        except Exception as fault:
            return Outcome(error=explain(fault), warnings=warnings)
    record = outcome.record | {"seconds": round(time.perf_counter() - started, 3)}
    return replace(outcome, record=record, outputs=outputs, warnings=warnings)
