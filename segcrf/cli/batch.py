"""Running one job on many inputs: on all cores or on a cluster, with one line for each."""

import errno
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import typer

from segcrf.base.errors import InputError
from segcrf.base.threads import thread_count
from segcrf.cli import terminal
from segcrf.cli.options import Output
from segcrf.io.folders import Companions, is_folder
from segcrf.io.outputs import Outputs, distinct_stems, drafting, existing_outputs

# After any other failure to write, such as a full disk, the remaining inputs would fail too.
_FAULTS_OF_ONE_FILE = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EFBIG)


@dataclass(frozen=True)
class Item:
    """One input, the files that go with it by role, and the place for its outputs."""

    path: Path
    companions: Mapping[str, Sequence[Path]]
    outputs: Outputs

    def companion(self, role: str) -> Path | None:
        return self.companions[role][0] if role in self.companions else None


@dataclass(frozen=True)
class Outcome:
    """What became of one input. It holds no pixels, so a batch's memory doesn't grow.

    A job fills in the first five fields: the `record` for --json, a `headline`, further lines and
    a table (header first) for when the input is the only one, and its part of a contact sheet.
    """

    record: dict[str, Any] = field(default_factory=dict)
    headline: str = ""
    details: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()
    contact: str = ""
    outputs: Sequence[Path] = ()
    warnings: Sequence[str] = ()
    error: str | None = None
    is_skipped: bool = False


Job: TypeAlias = Callable[[Item], Outcome]
# Gives a function like `map`, which runs its calls elsewhere and yields their results in order.
Workers: TypeAlias = AbstractContextManager[Callable[..., Iterator[Any]]]


@contextmanager
def threads(count: int | None = None) -> Iterator[Callable[..., Iterator[Any]]]:
    """Work on other threads, which leaves the main one free to answer Ctrl-C at once."""
    pool = ThreadPoolExecutor(count or thread_count())
    try:
        yield pool.map
    except BaseException as fault:
        pool.shutdown(wait=not isinstance(fault, KeyboardInterrupt), cancel_futures=True)
        raise
    pool.shutdown()


@dataclass(frozen=True)
class Batch:
    """The inputs of a command.

    Attributes
    ----------
    verb : str
        What the progress bar says, such as "Segmenting".
    kinds : sequence of str
        What the job writes for each input: the middle parts of ``STEM.kind.ext``.
    companions : mapping
        By role, the option that names a file, or a folder of files, to go with the inputs.
    also_read : sequence of Path
        Further files that no output may replace.
    """

    verb: str
    inputs: Sequence[Path]
    kinds: Sequence[str]
    output: Output
    companions: Mapping[str, Path | None] = field(default_factory=dict)
    also_read: Sequence[Path] = ()

    def run(self, job: Job, workers: Workers) -> list[Outcome]:
        """Run `job` on each input, and print each outcome in the order of the inputs."""
        outcomes, folder = [], self.output.out
        subject = self.inputs[0].name if len(self.inputs) == 1 else ""
        with (
            drafting(folder) if self.kinds else nullcontext(folder) as drafts,
            workers as map_elsewhere,
            terminal.progress(f"{self.verb} {subject}", len(self.inputs)) as advance,
        ):
            plans = list(self._plans(drafts))
            items = [plan for plan in plans if isinstance(plan, Item)]
            results = map_elsewhere(partial(_attempt, job), items)
            for path, plan in zip(self.inputs, plans, strict=True):
                outcomes.append(next(results) if isinstance(plan, Item) else plan)
                self._print(path, outcomes[-1])
                advance()
        return outcomes

    def finish(self, outcomes: Sequence[Outcome]) -> None:
        """Sum up a batch of several inputs, and end with status 1 if any failed."""
        failed = sum(outcome.error is not None for outcome in outcomes)
        skipped = sum(outcome.is_skipped for outcome in outcomes)
        done = len(outcomes) - failed - skipped
        if len(outcomes) > 1:
            place = f"; outputs are in {self.output.out}" if self.kinds and done + skipped else ""
            self.tell(f"{done:,} done, {skipped:,} skipped, {failed:,} failed{place}")
        if failed:
            raise typer.Exit(1)

    def tell(self, line: str) -> None:
        """Print a line about the whole batch, where it won't be taken for JSON."""
        (terminal.note if self.output.json else terminal.say)(line)

    def _plans(self, drafts: Path) -> Iterator[Item | Outcome]:
        """Give for each input the work to do, or its outcome if there is none."""
        folder = self.output.out
        paired = {role: Companions(path, role) for role, path in self.companions.items() if path}
        protected = [*self.also_read, *(file for each in paired.values() for file in each.files)]
        stems = distinct_stems(self.inputs, folder, self.kinds, protected)
        existing = existing_outputs(folder) if self.output.skip_existing else {}
        for path, stem in zip(self.inputs, stems, strict=True):
            names = [f"{stem}.{kind}" for kind in self.kinds]
            if existing and all(name in existing for name in names):
                outputs = [existing[name] for name in names]
                yield Outcome(headline="skipped, done before", outputs=outputs, is_skipped=True)
                continue
            if is_folder(path):
                yield Outcome(error=f'no image in this folder; "{path}/**" looks in subfolders')
                continue
            try:
                files = {role: each.all_of(path) for role, each in paired.items()}
                yield Item(path, files, Outputs(folder, drafts, stem))
            except InputError as fault:
                yield Outcome(error=str(fault))

    def _print(self, path: Path, outcome: Outcome) -> None:
        for message in dict.fromkeys(outcome.warnings):
            terminal.warning(_about(path, message))
        if outcome.error is not None:
            terminal.error(_about(path, outcome.error))
        if self.output.json:
            fate = {"skipped": outcome.is_skipped, "error": outcome.error}
            record = {"input": path, "outputs": outcome.outputs, **outcome.record}
            terminal.say_json(record | {key: value for key, value in fate.items() if value})
        elif outcome.error is None:
            terminal.say(f"{path}: {outcome.headline}")
            if outcome.table:
                terminal.say_table(outcome.table)
            if len(self.inputs) == 1 and not outcome.is_skipped:
                for line in (*outcome.details, *(f"wrote {file}" for file in outcome.outputs)):
                    terminal.say(f"  {line}")


def _attempt(job: Job, item: Item) -> Outcome:
    """Run the job on one input, and publish its outputs only if all of it succeeded."""
    started = time.perf_counter()
    with terminal.collected_warnings() as warnings:
        try:
            outcome = job(item)
            outputs = [*item.outputs.publish(), *outcome.outputs]
        except OSError as fault:
            named = item.outputs.without_draft_name(fault)
            if fault.errno not in _FAULTS_OF_ONE_FILE:
                raise named from fault
            return Outcome(error=terminal.explain(named))
        except Exception as fault:
            return Outcome(error=terminal.explain(fault), warnings=warnings)
    record = outcome.record | {"seconds": round(time.perf_counter() - started, 3)}
    return replace(outcome, record=record, outputs=outputs, warnings=warnings)


def _about(path: Path, message: str) -> str:
    return message if message.startswith((f"{path}:", f"{path} ")) else f"{path}: {message}"
