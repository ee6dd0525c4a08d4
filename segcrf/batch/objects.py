"""The files of ``--objects``: those of one input, and the tables over a batch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segcrf.batch.batch import Batch
from segcrf.batch.items import Outcome
from segcrf.batch.product import Product
from segcrf.io.annotations.coco import join_coco
from segcrf.io.annotations.objects import unit_of, write_objects
from segcrf.io.folders import stem_of
from segcrf.io.image_file import placement_of
from segcrf.io.labels import labels_suffix, write_classes
from segcrf.io.outputs import receipts
from segcrf.io.placement import Legend
from segcrf.io.tables import as_text, count_rows, join_csv, write_csv
from segcrf.tasks.counting.objects import objects

_TABLE, _GEOJSON, _COCO = ".csv", ".geojson", ".coco.json"
_RECEIPT = "objects"


def write_objects_of(product: Product) -> None:
    """Find the objects of a result, and draft their ids, their table and their outlines."""
    item, image = product.item, product.image
    placement = placement_of(image)
    # A print resolution says nothing of the size of what was photographed.
    is_measured = placement.is_calibrated or item.options["spacing"] is not None
    spacing, result = image.spacing if is_measured else None, product.result
    if result.labels.ndim == 3 and result.guesses.get("batch", item.options.get("batch")):
        spacing = (math.inf, *(spacing or (1, 1))[-2:])  # like frames, pictures share no object
    things = product.objects = objects(
        result,
        product.pixels,
        spacing=spacing,
        channel_axis=product.style["channel_axis"],
        **item.keywords("split", "split_size", "min_size", "object_classes"),
    )
    product.unit = unit_of(things, placement)
    product.record["objects"] = len(things)

    legend = Legend(has_palette=item.options.get("palette", True))
    grid = replace(image, _placement=replace(placement, legend=legend))
    draft = product.draft("objects", labels_suffix(things.labels, grid))
    write_classes(draft, things.labels, range(len(things) + 1), grid)

    name = _name_of(item.path, item.outputs.stem)
    names = {_TABLE: name}
    if things.labels.ndim == 2:
        picture = item.companion("image")  # COCO names the picture, not the scores made of it
        names |= {_GEOJSON: name, _COCO: picture.name if picture else name}
    for suffix, name in names.items():
        write_objects(product.draft("objects", suffix), things, like=image, image_name=name)


def write_batch_tables(batch: Batch, outcomes: Sequence[Outcome]) -> list[Path]:
    """Join the objects of a batch's inputs, skipped ones too. A failed input has no count."""
    entries = [
        (_name_of(path, stem), None if outcome.error else stem)
        for path, stem, outcome in zip(batch.inputs, batch.stems, outcomes, strict=True)
    ]
    return _write(batch.folder, entries)


def amend_batch_tables(batch: Batch) -> None:
    """Update an earlier batch's tables, if this one replaced or removed some of their objects."""
    if not (last := receipts.intact_receipt(batch.folder, _RECEIPT)):
        return
    if {stem for _, stem in last["entries"]} & set(batch.stems):
        _write(batch.folder, last["entries"])


def _name_of(path: Path, stem: str) -> str:
    """Return an input's name, with its folders if another input of the batch has the same."""
    return path.name if stem == stem_of(path) else path.as_posix()


def _write(folder: Path, entries: Sequence[tuple[str, str | None]]) -> list[Path]:
    """Write the tables of (input, stem) pairs from the files that each input has in `folder`."""

    def parts(suffix: str) -> dict[str, Path]:
        files = {name: folder / f"{stem}.objects{suffix}" for name, stem in entries if stem}
        return {name: file for name, file in files.items() if file.exists()}

    written = []
    if tables := parts(_TABLE):
        written += [folder / f"objects{_TABLE}", folder / f"counts{_TABLE}"]
        join_csv(written[0], list(tables.values()))
        counts = (
            {"image": as_text(name), "count": count_rows(tables[name]) if name in tables else None}
            for name, _ in entries
        )
        write_csv(written[1], ("image", "count"), counts)
    if outlines := parts(_COCO):
        written.append(folder / f"objects{_COCO}")
        join_coco(written[-1], outlines.values())
    files = {path.name: receipts.digest(path) for path in written}
    earlier = receipts.read_receipt(folder, _RECEIPT).get("files", {})
    receipts.remove_unchanged(folder, {name: earlier[name] for name in earlier.keys() - files})
    receipts.write_receipt(folder, _RECEIPT, {"files": files, "entries": entries})
    return written
