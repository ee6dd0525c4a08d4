"""Exporting all the work in an output folder, as label images and one COCO file."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from segcrf.base.errors import InputError
from segcrf.batch.faults import explain
from segcrf.editor.folder import Folder
from segcrf.editor.jobs import Progress
from segcrf.editor.saving import draft_labels, output_stems, publish, withdraw, writing
from segcrf.editor.start import Options
from segcrf.io.annotations.coco import CocoImage, coco_annotation, write_coco
from segcrf.io.annotations.hints_file import HINTS_SUFFIX, read_hints
from segcrf.io.annotations.hints_folder import hints_stem, is_for
from segcrf.io.identity import resolved
from segcrf.io.labels import labels_suffix, write_labels
from segcrf.io.outputs.receipts import PAINTED, SHARED
from segcrf.io.outputs.stems import shared_depth


def export(folder: Folder, progress: Progress) -> str:
    """Export the images of this run, and any others that have hints in its output folder."""
    problems, images, cleared = progress.problems, {}, set()
    _take_in_annotations(folder, progress)
    known = {journal.file.path for _, journal in folder.journals()}
    others = Folder(sorted({*_other_images(folder, known, problems)}), folder.out, Options())
    paths, work = folder.paths + others.paths, []
    for part in folder, others:
        journals = dict(part.journals())
        stems = output_stems(part, journals.values())
        for (number, journal), stem in zip(journals.items(), stems, strict=True):
            if journal.state != "new":
                work.append((part, number, stem, hints_stem(journal.file.path)))
            elif journal.file.exists:
                withdraw(part, stem)
                cleared.add(hints_stem(journal.file.path))
        problems += [
            f"{name} is left out: it can't be opened"
            for number, name in enumerate(part.names)
            if part.states[number] == "unreadable" and number not in journals
        ]
    progress.total, shared, unfinished = len(work), shared_depth(paths), 0
    for part, number, stem, own_stem in work:
        progress.summary = f"Writing image {progress.written + 1:,} of {progress.total:,}"
        name = Path(*part.paths[number].parts[shared:]).as_posix()
        try:
            images[own_stem] = _written(part, number, stem, name, problems)
            unfinished += part.states[number] != "done"
        except InputError as fault:
            problems.append(f"{name} is left out: {fault}")
        progress.written += 1
    names = {each.id: each.name for part in (others, folder) for each in part.project.classes}
    coco = _publish_coco(folder, images, names, cleared, problems)
    if not images:
        return "No image could be exported" if work else "Nothing to export: no image has any hints"
    objects = sum(len(image.annotations) for image in images.values())
    summary = (
        f"Exported {len(images):,} of {len(paths):,} images, with {objects:,} "
        f"object{'s' * (objects != 1)}, to {coco[0]} and the label images beside it."
    )
    is_worth_saying = unfinished and len(paths) > 1
    return f"{summary} Not yet marked as done: {unfinished:,}." if is_worth_saying else summary


def _take_in_annotations(folder: Folder, progress: Progress) -> None:
    """Give a hints file to each image that another tool annotated, though nobody looked at it."""
    for number, path in enumerate(folder.paths):
        if folder.options.is_annotated(path):
            progress.summary = f"Reading the annotations of {folder.names[number]}"
            try:
                journal = folder.journal(number, keeps=False)
                journal = journal or folder.session(number, keeps=False).journal
                if not journal.file.exists:
                    folder.save(number, journal)
            except InputError as fault:
                progress.problems.append(explain(fault))


def _other_images(folder: Folder, known: set[Path], problems: list[str]) -> Iterator[Path]:
    """Give the images of the hints files that are not `known`, as other runs left them."""
    for hints in sorted({*folder.out.glob(f"*{HINTS_SUFFIX}")} - known):
        try:
            image = resolved((annotation := read_hints(hints)).image, hints)
            if os.path.exists(image) and is_for(annotation, hints, image):
                yield image
            elif annotation.layers or annotation.done:
                raise InputError(f"its image, {image}, is gone or has changed")
        except InputError as fault:
            problems.append(f"{hints.name} is left out: {fault}")


def _written(folder: Folder, number: int, stem: str, name: str, problems: list[str]) -> CocoImage:
    """Write an image's classes and its objects' numbers, and describe the same for COCO."""
    session = folder.session(number, keeps=False)
    answer = session.answer()
    session.store_results()
    if answer.failure:
        raise InputError(answer.failure)
    if not all(answer.stack.patches):
        if answer.stack.is_empty:
            withdraw(folder, stem)
            raise InputError("its hints are too few")
        problems.append(f"{name} has marks that are too few to give any label")
    numbers, annotations = np.zeros(session.shape, np.int32), []
    for count, (class_id, window, mask) in enumerate(answer.stack.regions(), 1):
        numbers[window][mask] = count
        annotations.append(coco_annotation(mask, class_id, session.shape, window))
    with writing(folder, problems) as publisher:
        outputs = publisher.outputs(stem)
        draft_labels(outputs, session.image, answer.stack, folder.project.colors)
        draft = outputs.draft("objects", labels_suffix(numbers, session.image))
        write_labels(draft, numbers, like=session.image)
        publish(publisher, outputs, folder, number)
    return CocoImage(name, session.shape, annotations)


def _publish_coco(
    folder: Folder,
    images: dict[str, CocoImage],
    names: dict[int, str],
    cleared: set[str],
    problems: list[str],
) -> list[Path]:
    """Replace the last export's file, or keep that too if it has an image that is now left out."""
    with writing(folder, problems) as publisher:
        outputs, last = publisher.outputs(), publisher.last_run(SHARED, PAINTED)
        if images:
            write_coco(outputs.draft("coco", ".json"), images.values(), dict(sorted(names.items())))
        elif not last.files:
            return []
        lacks_any = bool(set(last.notes.get("stems", ())) - images.keys() - cleared)
        # To the publisher, a file that was made from other sources is not ours to replace.
        generation = last.notes.get("generation", 0) + lacks_any
        notes = {"stems": list(images), "generation": generation}
        return publisher.publish(outputs, PAINTED, {"hints": str(generation)}, notes)
