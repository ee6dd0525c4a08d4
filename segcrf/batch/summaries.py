"""The files over all the batches in an output folder: the tables of objects and the contact sheet.

They are made of each input's own files. So that they never disagree with those, they are withdrawn
before a run replaces any, and made again when it ends, however it ends.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from segcrf.base.errors import InputError, Message
from segcrf.batch.batch import Batch
from segcrf.batch.items import Outcome
from segcrf.io.folders import name_of
from segcrf.io.identity import relative
from segcrf.io.outputs.atomic import write_text
from segcrf.io.outputs.publisher import Outputs, Publisher
from segcrf.io.outputs.receipts import ALL_ENTRIES, FOLDER, SHARED, read_runs
from segcrf.io.tables import as_text, count_rows, join_csv, write_csv


class _Entry(NamedTuple):
    """An input as a summary lists it: with its own `part`, or with why it failed, or neither."""

    stem: str
    name: str
    part: Path | None
    failure: str


@contextmanager
def summarised(
    batch: Batch, publisher: Publisher, outcomes: Sequence[Outcome], spell: Callable[[Message], str]
) -> Iterator[list[Path]]:
    """Keep the summaries true round a run that fills `outcomes`. `spell` words their errors.

    At the end, the list that it gives holds the files that the batch asked for.
    """
    written: list[Path] = []

    def remake(summary: _Summary) -> None:
        pairs = zip(batch.stems, outcomes, strict=False)
        failures = {
            stem: _without_paths(spell(o.error), batch) if o.error else "" for stem, o in pairs
        }
        paths = summary.publish(failures)
        written.extend(paths if summary.is_wanted else ())

    with ExitStack() as at_end:
        for row in reversed(_SUMMARIES):
            if (summary := _Summary(batch, publisher, *row)).withdraw():
                at_end.callback(remake, summary)
        at_end.callback(publisher.stop)
        yield written


@dataclass(frozen=True)
class _Summary:
    """The files of one `family`, which `write` drafts from the inputs' ``STEM.kind.suffix``."""

    batch: Batch
    publisher: Publisher
    family: str
    kind: str
    suffix: str
    write: Callable[[Outputs, Sequence[_Entry], Mapping[str, object]], None]

    @property
    def is_wanted(self) -> bool:
        return self.batch.is_collection and self.kind in self.batch.order.kinds

    def withdraw(self) -> bool:
        """Remove the files if the batch bears on them, and say whether it does."""
        batch, last = self.batch, self.publisher.last_run(SHARED, self.family)
        names, failures = last.notes.get("entries", {}), last.notes.get("failures", {})
        stems = set(batch.stems)
        if not self.is_wanted and stems.isdisjoint(names):
            return False
        # The rows of an input whose own files were deleted are nowhere else, so they are kept.
        gone = [s for s in last.notes.get("joined", ()) if s not in stems and not self._part(s)]
        sources = {"entries": "fewer"} if gone else ALL_ENTRIES
        if self.is_wanted:
            places = {relative(path, batch.folder / FOLDER) for path in batch.inputs}
            others = filter(self._part, names.keys() - stems)
            kept = {stem for stem in others if places.isdisjoint(self._places(stem))}
            inputs = zip(batch.stems, batch.folders, batch.inputs, strict=True)
            names = {stem: name for stem, name in names.items() if stem in kept}
            names |= {stem: folders + name_of(path) for stem, folders, path in inputs}
        notes = {"entries": names, "failures": failures}
        self.publisher.publish(self.publisher.outputs(), self.family, sources, notes)
        return True

    def publish(self, failures: Mapping[str, str]) -> list[Path]:
        notes = self.publisher.last_run(SHARED, self.family).notes
        names, failures = notes.get("entries", {}), {**notes.get("failures", {}), **failures}
        failures = {stem: why for stem, why in failures.items() if why and stem in names}
        entries = [
            _Entry(
                stem, name, None if stem in failures else self._part(stem), failures.get(stem, "")
            )
            for stem, name in names.items()
        ]
        outputs, joined = self.publisher.outputs(), [entry.stem for entry in entries if entry.part]
        if joined or (self.is_wanted and failures):
            is_one_batch = self.is_wanted and len(entries) == len(self.batch.inputs)
            self.write(outputs, entries, self.batch.order.settings if is_one_batch else {})
        notes = {"entries": names, "failures": failures, "joined": joined}
        return self.publisher.publish(outputs, self.family, ALL_ENTRIES, notes)

    def _part(self, stem: str) -> Path | None:
        part = self.batch.folder / f"{stem}.{self.kind}{self.suffix}"
        is_ours = any(part.name in run.files for run in read_runs(part.parent, stem).values())
        return part if is_ours and os.path.exists(part) else None

    def _places(self, stem: str) -> list[str]:
        runs = read_runs(self.batch.folder, stem).values()
        return [next(iter(run.sources)) for run in runs if run.sources]


def _write_tables(outputs: Outputs, entries: Sequence[_Entry], _: Mapping[str, object]) -> None:
    from segcrf.io.annotations.coco import join_coco

    if not (tables := [entry.part for entry in entries if entry.part]):
        return
    join_csv(outputs.draft("objects", ".csv"), tables)
    counts = ({"image": as_text(e.name), "count": e.part and count_rows(e.part)} for e in entries)
    write_csv(outputs.draft("counts", ".csv"), ("image", "count"), counts)
    by_class = (table.with_suffix("").with_suffix(".classes.csv") for table in tables)
    if parts := list(filter(os.path.exists, by_class)):
        join_csv(outputs.draft("classes", ".csv"), parts)
    if outlines := [path for table in tables if (path := table.with_suffix(".coco.json")).exists()]:
        try:
            join_coco(outputs.draft("objects", ".coco.json"), outlines)
        except (ValueError, KeyError, TypeError) as fault:
            raise InputError(
                f"a STEM.objects.coco.json in {outputs.folder} was changed so that it can't be "
                f"joined ({fault}): move it away, and run again"
            ) from fault


def _write_sheet(
    outputs: Outputs, entries: Sequence[_Entry], settings: Mapping[str, object]
) -> None:
    from segcrf.render.markup import Html
    from segcrf.render.report import contact_sheet, failed_entry

    figures = []
    for stem, name, part, failure in entries:
        runs = read_runs(outputs.folder, stem).values() if part else ()
        figures += [failed_entry(name, failure)] if failure else []
        figures += [Html(r.notes.get("contact", "")) for r in runs if part and part.name in r.files]
    write_text(outputs.draft("report", ".html"), contact_sheet("segcrf", figures, settings))


def _without_paths(text: str, batch: Batch) -> str:
    """A contact sheet can be sent as it is, so its errors give only the names of files."""
    places = {path.parent for path in (*batch.reads, batch.folder)}
    places |= {place.absolute() for place in places}
    folders = {str(each) for place in places for each in (place, *place.parents)} - {".", os.sep}
    for folder in sorted(folders, key=len, reverse=True):
        text = text.replace(folder + os.sep, "")
    return text


_SUMMARIES = (
    ("contact-sheet", "report", ".html", _write_sheet),
    ("objects", "objects", ".csv", _write_tables),
)
