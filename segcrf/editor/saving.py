"""Writing one image's labels, overlay, cut-out and scribbles, as a batch of one input would."""

import colorsys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from segcrf.batch.items import Item
from segcrf.batch.outputs import OUTPUTS
from segcrf.batch.product import Product
from segcrf.editor.folder import Folder
from segcrf.editor.journal import Journal
from segcrf.editor.session import Answer, Session
from segcrf.io.annotations.hints_file import OFF, ON, Layer
from segcrf.io.annotations.hints_folder import hints_stem, mask_file
from segcrf.io.annotations.layers import is_crisp
from segcrf.io.identity import digest
from segcrf.io.images import write_image
from segcrf.io.labels import write_labels
from segcrf.io.outputs.publisher import Publisher, publishing, sources_of
from segcrf.io.outputs.receipts import PAINTED
from segcrf.io.outputs.stems import distinct_stems
from segcrf.io.palette import Color
from segcrf.problem.result import full_mask
from segcrf.tasks.annotating.marks import layer_marks

_KINDS = ("labels", "overlay", "cutout", "scribbles", "objects")
_GREEN = (0, 200, 0)


def save(folder: Folder, number: int, session: Session, answer: Answer) -> list[Path]:
    """Write the outputs of an image, the scribbles last."""
    (stem,) = output_stems(folder, [session.journal])
    with folder.writing, publishing(folder.out) as publisher:
        item = Item(folder.paths[number], publisher.outputs(stem))
        product = product_of(item, session, answer, folder.project.colors)
        for kind in ("labels", "overlay"):
            OUTPUTS[kind].write(product)
        product.result = replace(product.result, labels=answer.stack.kept())
        OUTPUTS["cutout"].write(product)
        layer = _scribbled(answer.stack.layers)
        if (marks := layer_marks(layer, session.shape)).any():
            colors = folder.project.colors if layer.object_class is None else _side_colors(marks)
            write_scribbles(product.draft("scribbles", ".png"), marks, colors)
        return publish(publisher, item)


def publish(publisher: Publisher, item: Item) -> list[Path]:
    """Publish the drafts, the labels first. What the editor wrote for other labels is removed."""
    outputs, labels = item.outputs, item.outputs.names[0]
    earlier = publisher.last_run(outputs.stem, PAINTED).files
    is_same = earlier.get(labels) == digest(outputs.drafts / labels)
    sources = sources_of(outputs.folder, item.path)
    return publisher.publish(
        outputs, PAINTED, sources, still_holds=lambda name: is_same or ".scribbles." in name
    )


def withdraw(out: Path, stem: str) -> None:
    """Remove what the editor wrote for an image that no longer has labels."""
    with publishing(out) as publisher:
        publisher.withdraw(stem, PAINTED, still_holds=lambda name: ".scribbles." in name)


def output_stems(folder: Folder, journals: Collection[Journal]) -> list[str]:
    """Return the stems of these hints files, but for any whose outputs would replace an input."""
    stand_ins = [folder.out / f"{hints_stem(each.file.path)}.image" for each in journals]
    masks = filter(None, (mask_file(each.header.reading, each.file.path) for each in journals))
    inputs = [*folder.paths, *folder.options.files, *masks]
    return distinct_stems(stand_ins, folder.out, _KINDS, inputs)


def product_of(item: Item, session: Session, answer: Answer, colors: dict[int, Color]) -> Product:
    """Return an answer as the writers of outputs take it."""
    image, solver = session.image, answer.hints.settings.solver
    result = answer.stack.segmentation(full_mask(image.mask, session.shape), solver)
    return Product(item, result, image, image.pixels, colors)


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
