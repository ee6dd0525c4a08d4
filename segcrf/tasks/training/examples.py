"""The labelled images that `train` takes, checked once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, integer_array, require_same_units, require_shape
from segcrf.base.errors import InputError, about
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import extent
from segcrf.costs.appearance.softmax import BLOCK_SIDE, blocks
from segcrf.costs.terms import Prior
from segcrf.problem.pins import Pins
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.evaluate import labelled_pixels

UNLABELLED = -1
_MOST_CLASSES = 256


@dataclass(frozen=True, eq=False)
class Example:
    """An image, and for each pixel the index of its class or `UNLABELLED`.

    `context` holds a backbone's features, if one is used.
    """

    scene: Scene
    classes: np.ndarray
    context: Prior | None = None


def checked_examples(
    images: Any,
    labels: Any,
    ignore: ArrayLike | None,
    masks: Any,
    spacing: ArrayLike | None,
    channel_axis: ChannelAxis,
) -> tuple[list[Example], tuple[int, ...]]:
    """Return the examples, and the id of each class."""
    labelled = []
    for index, (image, truth, mask) in enumerate(_triples(images, labels, masks, channel_axis)):
        try:
            scene = checked_scene(image, channel_axis, mask, spacing)
            values = integer_array(np.ma.filled(truth, 0) if np.ma.isMA(truth) else truth, "labels")
            require_shape(values, scene.shape, "labels", "the image's grid")
        except InputError as error:
            raise about(f"images[{index}]", error) from error
        known = labelled_pixels(values, ignore, scene.mask) & ~np.ma.getmask(truth)
        labelled.append((scene, values, known))
    _require_alike([scene for scene, _, _ in labelled])
    ids = _class_ids([np.unique(values[known]) for _, values, known in labelled])
    examples = [
        Example(scene, np.where(known, np.searchsorted(ids, values).astype(np.int16), UNLABELLED))
        for scene, values, known in labelled
    ]
    return examples, tuple(ids.tolist())


def marked_examples(image: Image, pins: Pins) -> list[Example]:
    """Return an image with its strokes, or if it is not in memory, the blocks that hold any."""
    side = max(image.shape) if isinstance(image, Scene) else 2 * BLOCK_SIDE[len(image.shape)]
    examples = []
    for core, padded, inner in blocks(image.shape, side, image.spacing):
        if own := pins.within(core):
            classes = np.full(extent(padded), UNLABELLED, np.int16)
            classes[inner][*own.points] = own.labels
            examples.append(Example(replace(image.crop(padded), window=()), classes))
    return examples


def class_sizes(examples: list[Example]) -> np.ndarray:
    count = max(int(example.classes.max()) for example in examples) + 1
    known = (example.classes[example.classes != UNLABELLED] for example in examples)
    return np.sum([np.bincount(classes, minlength=count) for classes in known], axis=0)


def _triples(images: Any, labels: Any, masks: Any, channel_axis: ChannelAxis) -> list[tuple]:
    """Pair each image with its labels and its mask."""
    if hasattr(images, "__array__"):
        # With "auto", no single image has three axes and labels of the same shape.
        is_stack = channel_axis == "auto" and np.ndim(images) == np.ndim(labels) == 3
        if not is_stack:
            return [(images, labels, masks)]
    images = _listed(images, "images")
    if not images:
        raise InputError("images is empty: give at least one image with its labels")
    labels = _listed(labels, "labels")
    masks = [None] * len(images) if masks is None else _listed(masks, "mask")
    for name, given in (("labels", labels), ("mask", masks)):
        if len(given) != len(images):
            raise InputError(
                f"{name} needs an array for each of {len(images)} images; got {len(given)}"
            )
    return list(zip(images, labels, masks, strict=True))


def _listed(arrays: Any, name: str) -> list:
    if isinstance(arrays, str) or not np.iterable(arrays):
        raise InputError(f"{name} must be an array or a list of arrays; got {arrays!r}")
    return list(arrays)


def _require_alike(scenes: list[Scene]) -> None:
    kinds = [f"is {len(s.shape)}-D with {s.pixels.shape[-1]} channels" for s in scenes]
    for index, kind in enumerate(kinds):
        if kind != kinds[0]:
            raise InputError(f"images[{index}] {kind}, but images[0] {kinds[0]}: all must be alike")
        require_same_units(scenes[index].pixels, scenes[0].pixels, f"images[{index}]", "images[0]")


def _class_ids(present: list[np.ndarray]) -> np.ndarray:
    ids = np.unique(np.concatenate(present, dtype=np.int64, casting="unsafe"))
    if len(ids) < 2:
        raise InputError(
            f"labels must hold at least two classes besides those ignored; got {ids.tolist()}"
        )
    if len(ids) > _MOST_CLASSES:
        raise InputError(
            f"labels hold {len(ids):,} values, and the limit is {_MOST_CLASSES}: give each class "
            "one value, not each object"
        )
    return ids
