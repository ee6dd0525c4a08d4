"""Exporting a folder as label images and one COCO file, while the page stays usable."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from segcrf.base.errors import InputError
from segcrf.batch.faults import collected_warnings, explain
from segcrf.batch.items import Item
from segcrf.batch.outputs import OUTPUTS
from segcrf.editor.folder import Folder
from segcrf.editor.saving import output_stems, product_of, publish, withdraw
from segcrf.io.annotations.coco import CocoImage, coco_annotation, write_coco
from segcrf.io.labels import labels_suffix, write_labels
from segcrf.io.outputs.publisher import publishing

_COCO_FILE = "coco.json"


@dataclass
class Progress:
    """How far an export has got. `problems` has a line for each image that lacks something."""

    is_running: bool = False
    written: int = 0
    total: int = 0
    summary: str = ""
    problems: list[str] = field(default_factory=list)


class Exporter:
    """Runs one export at a time, and passes the summary of each to `tell`."""

    def __init__(self, folder: Folder, tell: Callable[[str], None]) -> None:
        self.progress = Progress()
        self._folder, self._tell = folder, tell

    def start(self) -> None:
        with self._folder.lock:
            if not self.progress.is_running:
                self.progress = Progress(is_running=True, summary="Reading the hints")
                threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            with collected_warnings():  # the page has shown them, at each image
                self.progress.summary = self._export()
        except Exception as fault:
            self.progress.summary = f"The export stopped: {explain(fault)}"
        self._tell(self.progress.summary)
        self.progress.is_running = False

    def _export(self) -> str:
        folder, progress, images = self._folder, self.progress, {}
        journals = dict(folder.journals())
        stems = dict(zip(journals, output_stems(folder, journals.values()), strict=True))
        for number, journal in journals.items():
            if journal.hints.state == "new":
                stem = stems.pop(number)
                if journal.file.exists:  # its hints were cleared
                    withdraw(folder.out, stem)
        progress.problems += [
            f"{name} is left out: it can't be opened"
            for number, name in enumerate(folder.names)
            if folder.states[number] == "unreadable" and number not in stems
        ]
        if not stems:
            return "There is nothing to export yet: no image has any hints"
        progress.total = len(stems)
        for number, stem in stems.items():
            progress.summary = f"Writing image {progress.written + 1:,} of {progress.total:,}"
            try:
                images[number] = self._written(number, stem)
            except InputError as fault:
                progress.problems.append(f"{folder.names[number]} is left out: {fault}")
            progress.written += 1
        if not images:
            return "No image could be exported"
        names = {each.id: each.name for each in folder.project.classes}
        with folder.writing:
            write_coco(folder.out / _COCO_FILE, images.values(), names)
        return self._summary(images, folder.out / _COCO_FILE)

    def _written(self, number: int, stem: str) -> CocoImage:
        """Write an image's classes and its objects' numbers, and describe the same for COCO."""
        folder, session = self._folder, self._folder.session(number, keeps=False)
        answer, name = session.answer(), folder.names[number]
        session.store_results()
        if answer.failure:
            raise InputError(answer.failure)
        unsolved = not all(answer.stack.patches)
        if unsolved and answer.stack.is_empty:
            withdraw(folder.out, stem)
            raise InputError("its hints are too few")
        if unsolved:
            self.progress.problems.append(f"{name} has marks that are too few to give any label")
        numbers, annotations = np.zeros(session.shape, np.int32), []
        for count, (class_id, window, mask) in enumerate(answer.stack.regions(), 1):
            numbers[window][mask] = count
            annotations.append(coco_annotation(mask, class_id, session.shape, window))
        with folder.writing, publishing(folder.out) as publisher:
            item = Item(folder.paths[number], publisher.outputs(stem))
            OUTPUTS["labels"].write(product_of(item, session, answer, folder.project.colors))
            draft = item.outputs.draft("objects", labels_suffix(numbers, session.image))
            write_labels(draft, numbers, like=session.image)
            publish(publisher, item)
        return CocoImage(name, session.shape, annotations)

    def _summary(self, images: dict[int, CocoImage], coco: Path) -> str:
        folder = self._folder
        objects = sum(len(image.annotations) for image in images.values())
        unfinished = sum(folder.states[number] != "done" for number in images)
        summary = (
            f"Exported {len(images):,} of {len(folder.paths):,} images, with {objects:,} "
            f"object{'s' * (objects != 1)}, to {coco} and the label images beside it."
        )
        is_worth_saying = unfinished and len(folder.paths) > 1
        return f"{summary} Not yet marked as done: {unfinished:,}." if is_worth_saying else summary
