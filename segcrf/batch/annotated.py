"""Images that come with a hints file or another tool's annotations, as hints or as labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.errors import InputError, about, keyword, warn
from segcrf.batch.faults import collected_warnings
from segcrf.batch.items import Item
from segcrf.batch.pipeline import open_input
from segcrf.batch.product import Product
from segcrf.io.annotations.drawings import Drawing
from segcrf.io.annotations.hints_file import Annotation, Layer, Reading, Settings, read_hints
from segcrf.io.annotations.hints_folder import mask_file
from segcrf.io.identity import relative
from segcrf.io.image_file import ImageFile, grid_shape, placement_of, require_same_size
from segcrf.problem.result import full_mask
from segcrf.tasks.annotating.layers import layer_solver, missing_hints
from segcrf.tasks.annotating.marks import drawn_labels
from segcrf.tasks.annotating.stacking import Patch, Stack


def overridden(stored: Reading, hints: Path, mask: Path | None, **options: Any) -> Reading:
    """Return how the file `hints` says to read its image, but for the options that were given."""
    options["mask"] = None if mask is None else relative(mask, hints)
    return replace(stored, **dict(options.items() - vars(Reading()).items()))


def open_annotated(path: Path, hints: Path, reading: Reading) -> ImageFile:
    """Open a 2-D image with the `reading` of the file `hints`."""
    image = open_input(path, **vars(reading) | {"mask": mask_file(reading, hints)})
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
    reading = overridden(annotation.reading, hints, **item.how_to_read)
    image = open_annotated(item.path, hints, reading)
    require_fit(annotation, hints, image)
    item.reserve_memory(annotation.width * annotation.height)
    stack = _stack(image, annotation.layers, hints, annotation.settings)
    if stack.is_empty and not annotation.done:
        raise InputError(f"{hints} has too few hints to segment: add some with segcrf paint")
    names = {each.id: each.name for each in annotation.classes}
    product = _product(item, image, stack, annotation.settings, names)
    return replace(product, colors={each.id: each.color for each in annotation.classes})


def segment_drawn(item: Item) -> Product:
    """Segment an item from another tool's annotations: each is one object."""
    drawing, request = item.drawings["hints"], item.request
    image = open_input(item.path, **item.how_to_read)
    item.reserve_memory(math.prod(shape := grid_shape(image)))
    layers = drawing.layers(shape, placement_of(image), item.importing.snap)
    options = vars(request.solving) | {"channels": request.channels, "seed": request.seed}
    settings = Settings(options.pop("solver"), request.smoothness, request.network or False)
    stack = _stack(image, layers, drawing.file, settings, **options)
    return _product(item, image, stack, settings, drawing.class_names)


def drawn_truth(
    drawing: Drawing, like: ImageFile, sparse: bool | None, is_picture: bool = False
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return annotations as labels on the grid of `like`, and which of them count.

    Sparse ones are samples of their classes, so a box is all of one. Among others it is round an
    object, which is segmented if `like` is the picture.
    """
    shape = grid_shape(like)
    layers = drawing.layers(shape, placement_of(like))
    if sparse is None:
        has_samples = drawing.format == "GeoJSON" and len(drawing.class_ids) > 1
        if sparse := has_samples or {bool(each.box or each.polygon) for each in layers} == {False}:
            warn(
                f"what {drawing.file} doesn't mark is left out: {keyword('sparse', False)} makes "
                "it class 0"
            )
    if not sparse and any(layer.box for layer in layers):
        if is_picture:
            return _stack(like, layers, drawing.file, Settings()).flattened()[0], None
        warn(f"the boxes of {drawing.file} count as filled")
    labels = drawn_labels(layers, shape, unmarked=-1)
    return labels.clip(0), labels >= 0 if sparse else None


def _stack(
    image: ImageFile, layers: Sequence[Layer], file: Path, settings: Settings, **options: Any
) -> Stack:
    shape, solve = grid_shape(image), layer_solver(image, settings, file, **options)

    def patch(number: int, layer: Layer) -> Patch | None:
        subject = f"the box {','.join(map(str, layer.box))}" if layer.box else f"layer {number}"
        if missing_hints(layer, shape, settings.network):
            warn(f"{subject} of {file} has too few hints, and is left out")
            return None
        try:
            with collected_warnings() as warnings:
                solved = solve(layer)
        except InputError as error:
            raise about(f"{subject} of {file}", error) from error
        for message in warnings:
            warn(f"{subject}: {message.marked}")
        return solved

    return Stack(shape, layers, [patch(*each) for each in enumerate(layers, 1)])


def _product(
    item: Item, image: ImageFile, stack: Stack, settings: Settings, names: Mapping[int, str]
) -> Product:
    result = stack.segmentation(full_mask(image.mask, stack.shape), settings.solver)
    seen = sum(1 for _ in stack.regions())
    if (lost := sum(map(bool, stack.patches)) - seen) > 0:
        warn(f"{lost:,} of its objects have no pixel, or lie wholly under others")
    result = replace(result, class_names=names, background=0 if 0 in result.class_ids else None)
    instances = stack.instances() if item.writing.objects else None
    return Product(item, result, image, image.pixels, instances=instances)
