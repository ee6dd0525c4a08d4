"""The page that shows a whole batch, kept true as its inputs are run again."""

from collections.abc import Callable, Sequence
from pathlib import Path

from segcrf.base.errors import Message
from segcrf.batch.batch import Batch
from segcrf.batch.items import Outcome
from segcrf.io.outputs import receipts
from segcrf.io.outputs.atomic import write_text
from segcrf.render.markup import Html
from segcrf.render.report import CONTACT_SHEET, contact_sheet, failed_entry

_RECEIPT = "contact-sheet"


def write_contact_sheet(
    batch: Batch, outcomes: Sequence[Outcome], spell: Callable[[Message], str]
) -> Path:
    """Show each input, done, skipped or failed. `spell` words the errors."""
    entries = {
        stem: failed_entry(path.name, spell(outcome.error)) if outcome.error else outcome.contact
        for path, stem, outcome in zip(batch.inputs, batch.stems, outcomes, strict=True)
    }
    return _write(batch.folder, batch.kinds[0], entries, dict(batch.options))


def amend_contact_sheet(batch: Batch, outcomes: Sequence[Outcome]) -> None:
    """Update an earlier batch's sheet, if this one replaced or removed some of its reports."""
    if not (last := receipts.intact_receipt(batch.folder, _RECEIPT)):
        return
    entries = last["entries"]
    for stem, outcome in zip(batch.stems, outcomes, strict=True):
        is_redone = stem in entries and not (outcome.error or outcome.is_skipped)
        if is_redone and (outcome.contact or batch.kinds[0] == last["family"]):
            entries = entries | {stem: outcome.contact}
    if entries == last["entries"]:
        return
    if any((batch.folder / f"{stem}.report.html").exists() for stem in entries):
        _write(batch.folder, last["family"], entries, {})  # they no longer share their settings
    else:
        receipts.remove_unchanged(batch.folder, last["files"])


def _write(folder: Path, family: str, entries: dict[str, str], settings: dict) -> Path:
    sheet = folder / CONTACT_SHEET
    write_text(sheet, contact_sheet("segcrf", map(Html, filter(None, entries.values())), settings))
    files = {CONTACT_SHEET: receipts.digest(sheet)}
    receipts.write_receipt(folder, _RECEIPT, {"family": family, "files": files, "entries": entries})
    return sheet
