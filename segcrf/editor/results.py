"""What became of an image's layers, kept so that none is segmented twice.

They are also stored beside the hints, so that an export, or a look at yesterday's work, need not
segment anything. A stored result counts only for the same hints, image and code.
"""

import json
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

import segcrf
from segcrf.editor.journal import Journal
from segcrf.io.annotations.hints_file import Layer, Settings
from segcrf.io.annotations.hints_folder import hints_stem, mask_file
from segcrf.io.identity import digest, digest_of
from segcrf.io.outputs import receipts
from segcrf.tasks.annotating.layers import classless
from segcrf.tasks.annotating.stacking import Figures, Patch

# Results that no layer has any longer, kept so that the last few undos are instant.
_SPARE = 4


class Solved(NamedTuple):
    """What became of one layer.

    `patch` is None if its hints are too few, and then `missing` says what to add; or if `segment`
    refused them, and then `warning` says why.
    """

    patch: Patch | None = None
    missing: str = ""
    warning: str = ""


class Results:
    """The results of the image at `path`, just opened. One thread at a time may use them."""

    def __init__(self, path: Path, journal: Journal) -> None:
        self._journal, hints, reading = journal, journal.file.path, journal.header.reading
        self._place = hints.parent, f"{hints_stem(hints)}.results.npz"
        mask = mask_file(reading, hints)
        self._source = digest_of([_code_digest(), path, mask, reading])
        self._kept: dict[tuple[Layer, Settings], Solved] = {}

    def get(self, layer: Layer, settings: Settings) -> Solved | None:
        found = self._kept.get((classless(layer), settings)) or self._restored(layer, settings)
        if found is not None:
            self.put(layer, settings, found)
        return found

    def put(self, layer: Layer, settings: Settings, solved: Solved) -> None:
        key = classless(layer), settings
        self._kept.pop(key, None)  # so that the least recently used come first
        self._kept[key] = solved
        # A layer can have two results: with the network and without.
        for stale in list(self._kept)[: -2 * len(self._journal.hints.layers) - _SPARE]:
            del self._kept[stale]

    def store(self) -> None:
        """Write those of the present hints, if any is new."""
        hints, arrays = self._journal.hints, {}
        for layer in hints.layers.values():
            if (solved := self.get(layer, hints.settings)) and (patch := solved.patch):
                name = self._name(layer, hints.settings)
                window = [(side.start, side.stop) for side in patch.window]
                facts = [window, patch.area, patch.figures and vars(patch.figures), solved.warning]
                arrays[name] = np.array(json.dumps(facts, default=float))
                arrays |= {f"{name}.labels": patch.labels, f"{name}.before": patch.before}
        if arrays.keys() - self._stored.keys():
            receipts.write_arrays(*self._place, arrays)
            self._stored = arrays

    @cached_property
    def _stored(self) -> dict[str, np.ndarray]:
        return receipts.read_arrays(*self._place)

    def _restored(self, layer: Layer, settings: Settings) -> Solved | None:
        stored = self._stored
        if not stored or (name := self._name(layer, settings)) not in stored:
            return None
        sides, area, figures, warning = json.loads(str(stored[name]))
        window = tuple(slice(*side) for side in sides)
        labels, before = stored[f"{name}.labels"], stored[f"{name}.before"]
        patch = Patch(window, labels, before, area, figures and Figures(**figures))
        return Solved(patch, warning=warning)

    def _name(self, layer: Layer, settings: Settings) -> str:
        network = _network_digest(settings.network)
        return digest_of([self._source, classless(layer), settings, network])


@cache
def _code_digest() -> str:
    """A version number stays the same between releases, while the labels may change."""
    return digest_of(sorted(Path(segcrf.__file__).parent.rglob("*.py")))


@cache
def _network_digest(network: bool | str) -> str:
    return digest(Path(network)) if isinstance(network, str) else ""
