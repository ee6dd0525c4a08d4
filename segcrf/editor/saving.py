"""Writing what the editor made, as a batch of one input would."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from segcrf.batch.items import Item
from segcrf.batch.outputs import OUTPUTS
from segcrf.batch.product import Product
from segcrf.editor.session import Answer, Session
from segcrf.io.images import write_image
from segcrf.io.labels import write_labels
from segcrf.io.layers import is_crisp
from segcrf.io.outputs import Outputs, distinct_stems, drafting

_KINDS = ("labels", "overlay", "cutout", "scribbles")


def save(
    session: Session, answer: Answer, path: Path, out: Path, protected: Iterable[Path]
) -> list[Path]:
    """Write the outputs of the image at `path`, the scribbles last. No `protected` file is lost."""
    image, result = session.image, answer.result
    assert result is not None
    with drafting(out) as drafts:
        (stem,) = distinct_stems([path], out, _KINDS, protected)
        item = Item(path, Outputs(out, drafts, stem))
        product = Product(item, result, image, image.pixels, session.colors)
        for kind in ("labels", "overlay"):
            OUTPUTS[kind].whole(product)
        kept = min(set(result.class_ids) - {0})  # the object of a box, or the first class
        product.result = replace(result, labels=result.labels == kept)
        OUTPUTS["cutout"].whole(product)
        if answer.scribbles is not None:
            write_scribbles(product.draft("scribbles", ".png"), answer.scribbles, session)
        return item.outputs.publish()


def write_scribbles(path: Path, marks: np.ndarray, session: Session) -> None:
    """Write a PNG from which ``--scribbles`` reads exactly these ids."""
    if is_crisp(marks):
        write_labels(path, marks, colors=session.colors)
    else:
        # In 8 bits, hairlines side by side would be taken for the blended edge of a soft brush.
        write_image(path, marks.astype(np.uint16))
