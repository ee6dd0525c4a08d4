"""Writing one image's labels, overlay, cut-out and scribbles, through the publisher."""

import colorsys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from segcrf.batch.faults import collected_warnings
from segcrf.editor.folder import Folder
from segcrf.editor.journal import Journal
from segcrf.io.annotations.hints_file import OFF, ON, Layer
from segcrf.io.annotations.hints_folder import hints_stem, mask_file
from segcrf.io.annotations.painted import is_crisp
from segcrf.io.derived import as_cutout, limit_alpha
from segcrf.io.identity import digest
from segcrf.io.image_file import ImageFile, channels_of, placement_of
from segcrf.io.images import image_suffix, write_image, write_picture, write_pixels
from segcrf.io.labels import labels_suffix, write_labels
from segcrf.io.outputs.publisher import Outputs, Publisher, publishing, sources_of
from segcrf.io.outputs.receipts import PAINTED
from segcrf.io.outputs.stems import distinct_stems
from segcrf.io.palette import Color
from segcrf.render.overlay import overlay
from segcrf.tasks.annotating.marks import layer_marks
from segcrf.tasks.annotating.stacking import Stack
from segcrf.tasks.matting.cutout import cutout

_KINDS = ("labels", "overlay", "cutout", "scribbles", "objects")
_GREEN = (0, 200, 0)


def save(folder: Folder, number: int, stack: Stack, notices: list[str]) -> list[Path]:
    """Write the outputs of an image, the scribbles last."""
    session, colors = folder.session(number), folder.project.colors
    image, (stem,) = session.image, output_stems(folder, [session.journal])
    with writing(folder, notices) as publisher:
        labels = draft_labels(outputs := publisher.outputs(stem), image, stack, colors)
        drawn = overlay(image.pixels, labels, colors=colors, mask=image.mask, spacing=image.spacing)
        write_picture(outputs.draft("overlay", ".png"), drawn, image)
        limit_alpha(colored := cutout(channels_of(image), stack.kept(), channel_axis=-1), image)
        cut = as_cutout(colored, placement_of(image))
        write_pixels(outputs.draft("cutout", image_suffix(cut)), cut)
        layer = _scribbled(stack.layers)
        if (marks := layer_marks(layer, session.shape)).any():
            colors = colors if layer.object_class is None else _side_colors(marks)
            write_scribbles(outputs.draft("scribbles", ".png"), marks, colors)
        return publish(publisher, outputs, folder, number)


@contextmanager
def writing(folder: Folder, notices: list[str]) -> Iterator[Publisher]:
    """Open the output folder, and add to `notices` which of the user's files were in the way."""
    opened = publishing(folder.out, folder.options.files)
    with folder.writing, collected_warnings() as warnings, opened as publisher:
        yield publisher
    notices += warnings


def draft_labels(
    outputs: Outputs, image: ImageFile, stack: Stack, colors: dict[int, Color]
) -> np.ndarray:
    labels = stack.flattened()[0]
    draft = outputs.draft("labels", labels_suffix(labels, image))
    write_labels(draft, labels, colors=colors, like=image)
    return labels


def publish(publisher: Publisher, outputs: Outputs, folder: Folder, number: int) -> list[Path]:
    """Publish drafts that begin with the labels. What was written for other labels is removed."""
    labels, earlier = outputs.names[0], publisher.last_run(outputs.stem, PAINTED).files
    is_same = earlier.get(labels) == digest(outputs.drafts / labels)
    return publisher.publish(
        outputs,
        PAINTED,
        sources_of(outputs.folder, folder.paths[number]),
        {"class_names": {each.id: each.name for each in folder.project.classes}},
        keeps_corrections=True,
        still_holds=lambda name: is_same or ".scribbles." in name,
    )


def withdraw(folder: Folder, stem: str) -> None:
    """Remove what the editor wrote for an image that no longer has labels."""
    with writing(folder, []) as publisher:
        publisher.withdraw(stem, PAINTED, still_holds=lambda name: ".scribbles." in name)


def output_stems(folder: Folder, journals: Collection[Journal]) -> list[str]:
    """Return the stems of these hints files, but for any whose outputs would replace an input."""
    stand_ins = [folder.out / f"{hints_stem(each.file.path)}.image" for each in journals]
    masks = filter(None, (mask_file(each.header.reading, each.file.path) for each in journals))
    inputs = [*folder.paths, *folder.options.files, *masks]
    return distinct_stems(stand_ins, folder.out, _KINDS, inputs)


def write_scribbles(path: Path, marks: np.ndarray, colors: dict[int, Color]) -> None:
    """Write a PNG from which ``--scribbles`` reads exactly these ids."""
    if is_crisp(marks):
        write_labels(path, marks, colors=colors)
    else:
        # In 8 bits, hairlines side by side would be taken for the blended edge of a soft brush.
        write_image(path, marks.astype(np.uint16))


def _scribbled(layers: Sequence[Layer]) -> Layer:
    """Return the one layer whose marks a scribble image can hold: the only, or the painted one."""
    painted = (layer for layer in layers if layer.class_id is None)
    return layers[0] if len(layers) == 1 else next(painted, Layer())


def _side_colors(marks: np.ndarray) -> dict[int, Color]:
    """Return green for the object and a red for each other id, which is how --box reads them."""
    others = np.unique(marks[marks >= OFF]).tolist()
    shades = (
        colorsys.hsv_to_rgb(0, 1, 255 * (1 - at / 2 / len(others))) for at in range(len(others))
    )
    return {ON: _GREEN} | {
        id_: (round(red), 0, 0) for id_, (red, _, _) in zip(others, shades, strict=True)
    }
