"""Images that come with a hints file. The editor and ``segment --hints`` both open them here."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from segcrf.base.errors import InputError, warn
from segcrf.batch.items import Item
from segcrf.batch.pipeline import open_input
from segcrf.batch.product import Product
from segcrf.io.annotations.hints_file import Annotation, Reading, read_hints
from segcrf.io.annotations.hints_folder import mask_file
from segcrf.io.identity import relative
from segcrf.io.image_file import ImageFile, grid_shape, require_same_size
from segcrf.problem.result import full_mask
from segcrf.tasks.annotating.layers import missing_hints, segment_layer, segmenter_of
from segcrf.tasks.annotating.stacking import Patch, Stack


def overridden(stored: Reading, hints: Path, mask: Path | None, **options: Any) -> Reading:
    """Return how the file `hints` says to read its image, but for the options that were given."""
    options["mask"] = None if mask is None else relative(mask, hints)
    return replace(stored, **dict(options.items() - vars(Reading()).items()))


def open_annotated(path: Path, hints: Path, reading: Reading) -> ImageFile:
    """Open a 2-D image with the `reading` of the file `hints`."""
    image = open_input(
        path,
        mask=mask_file(reading, hints),
        nodata=reading.nodata,
        spacing=reading.spacing,
        channel_axis=reading.channel_axis,
    )
    if len(grid_shape(image)) != 2:
        raise InputError(
            f"{path.name} is a volume, and paint opens 2-D images: mark it in napari or Fiji, and "
            "pass that file to segment --scribbles"
        )
    return image


def require_fit(annotation: Annotation, hints: Path, image: ImageFile) -> None:
    """Refuse hints that were made on an image of another size."""
    require_same_size(annotation.shape, grid_shape(image), f"the hints in {hints} are for")


def segment(item: Item) -> Product:
    """Segment an item from its hints file."""
    hints = item.companions["hints"][0]
    annotation = read_hints(hints)
    options = vars(replace(item.reading, mask=item.companion("mask")))
    reading = overridden(annotation.reading, hints, **options)
    image = open_annotated(item.path, hints, reading)
    require_fit(annotation, hints, image)
    item.reserve_memory(annotation.width * annotation.height)
    segmenter = segmenter_of(image)
    patches: list[Patch | None] = []
    for number, layer in enumerate(annotation.layers, 1):
        if missing_hints(layer, annotation.shape):
            warn(f"layer {number} of {hints} has too few hints, and is left out")
            patches.append(None)
        else:
            patches.append(segment_layer(segmenter, layer, annotation.settings))
    stack = Stack(annotation.shape, annotation.layers, patches)
    if stack.is_empty and not annotation.done:
        raise InputError(f"{hints} has too few hints to segment: add some with segcrf paint")
    result = stack.segmentation(full_mask(image.mask, annotation.shape), annotation.settings.solver)
    result = replace(result, class_names={each.id: each.name for each in annotation.classes})
    colors = {each.id: each.color for each in annotation.classes}
    return Product(item, result, image, image.pixels, colors)
