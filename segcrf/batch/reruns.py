"""Running an input again: skipping what is done, and clearing what no longer belongs.

Each stem has a receipt with the last run of each family of outputs. A family is named by its first
kind, so `segment` and `refine` share "labels", and neither removes what `denoise` wrote.
"""

import os
from collections.abc import Collection
from pathlib import Path

from segcrf.base.errors import Message
from segcrf.batch.items import Item, Outcome
from segcrf.io.folders import sidecars, stem_of
from segcrf.io.outputs import receipts


def without_own_outputs(command: str, folder: Path, files: list[Path]) -> list[Path]:
    """Drop those `files` that the same command made of the others, in its output `folder`."""
    here, origins = os.path.realpath(folder), {f"{command} {file.name}" for file in files}

    def is_own(file: Path) -> bool:
        if os.path.realpath(file.parent) != here:
            return False
        runs = receipts.read_receipt(folder, f"{Path(stem_of(file)).stem}.json").values()
        return any(run.get("origin") in origins and file.name in run["files"] for run in runs)

    return [file for file in files if not is_own(file)]


class Rerun:
    """An item beside the earlier runs of its stem. `settings` is a digest of its options."""

    def __init__(self, item: Item, command: str, settings: str) -> None:
        self._item, self._folder, self._family = item, item.outputs.folder, item.kinds[0]
        self._name, self._origin = f"{item.outputs.stem}.json", f"{command} {item.path.name}"
        files = [item.path, *sidecars(item.path)]
        own = [item.path.name, files, item.companions, item.keywords("box", "points")]
        self._recipe = receipts.digest_of([settings, *own])

    def skipped(self) -> Outcome | None:
        """Return the outcome of the last run, if it had the same files and options."""
        run = receipts.read_receipt(self._folder, self._name).get(self._family)
        if not run or run["recipe"] != self._recipe or set(self._item.kinds) - set(run["kinds"]):
            return None
        if (changed := receipts.changed_files(self._folder, run["files"])) is None:
            return None
        # Someone may have corrected it by hand, and has asked for no work to be done twice.
        advice = "has changed since it was written, and is kept: delete it to have it made again"
        return Outcome(
            headline="skipped, done before",
            contact=run["contact"],
            outputs=[self._folder / name for name in run["files"]],
            warnings=[Message(f"{path} {advice}") for path in changed],
            is_skipped=True,
        )

    def publish(self, contact: str, protected: Collection[str]) -> list[Path]:
        """Put the item's drafts in the place of the last run's outputs."""
        runs, outputs = receipts.read_receipt(self._folder, self._name), self._item.outputs
        files = {name: receipts.digest(outputs.drafts / name) for name in outputs.names}
        if last := runs.pop(self._family, None):
            # If the run is cut short from here on, no receipt vouches for a mix of old and new.
            receipts.write_receipt(self._folder, self._name, runs)
        published = outputs.publish()
        if last:
            stale = {name: digest for name, digest in last["files"].items() if name not in files}
            receipts.remove_unchanged(self._folder, stale, protected)
        for other in runs.values():  # families share some names, such as STEM.compare.png
            if other["files"].keys() & files.keys():
                other["recipe"] = None
                other["files"] = {n: d for n, d in other["files"].items() if n not in files}
        run = {"recipe": self._recipe, "kinds": self._item.kinds, "files": files}
        runs[self._family] = run | {"contact": contact, "origin": self._origin}
        receipts.write_receipt(self._folder, self._name, runs)
        return published
