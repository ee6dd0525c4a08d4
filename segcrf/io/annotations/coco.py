"""Writing objects in the JSON format of the COCO data set, which training code reads."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.windows import Shape, Window, whole
from segcrf.io.annotations.outlines import bridged, object_masks, polygons
from segcrf.io.outputs.atomic import PathLike, write_text


class CocoImage(NamedTuple):
    """An image's file name, its (height, width), and a `coco_annotation` for each object."""

    name: str
    shape: Shape
    annotations: Sequence[dict[str, Any]]


def coco_annotation(
    mask: np.ndarray,
    class_id: int,
    shape: Shape,
    window: Window | None = None,
    *,
    run_lengths: bool = False,
) -> dict[str, Any]:
    """Describe one object, whose `mask` isn't empty and covers `window` of an image, or all of it.

    Objects may overlap. Every program reads polygons, and only some read `run_lengths`. From
    either, pycocotools gives back exactly the mask.
    """
    rows, columns = window or whole(shape)
    mask, (down, across) = next(object_masks(mask.astype(np.uint8)))
    top, left = rows.start + down.start, columns.start + across.start
    height, width = mask.shape
    if run_lengths:
        segmentation: object = {"size": list(shape), "counts": _run_lengths(mask, top, left, shape)}
    else:
        pieces = polygons(mask, (slice(top, top + height), slice(left, left + width)))
        segmentation = [bridged(piece).ravel().tolist() for piece in pieces]
    return {
        "category_id": int(class_id),
        "segmentation": segmentation,
        "area": int(np.count_nonzero(mask)),
        "bbox": [left, top, width, height],
        "iscrowd": 0,
    }


def write_coco(path: PathLike, images: Iterable[CocoImage], classes: Mapping[int, str]) -> None:
    """Write the objects of several images as one file. `classes` names each class id."""
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (name, (height, width), objects) in enumerate(images, 1):
        listed.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for annotation in objects:
            annotations.append(annotation | {"id": len(annotations) + 1, "image_id": image_id})
    content = {
        "info": {"description": "Made with segcrf"},
        "licenses": [],
        "images": listed,
        "categories": [
            {"id": int(id_), "name": name, "supercategory": "object"}
            for id_, name in classes.items()
        ],
        "annotations": annotations,
    }
    write_text(path, json.dumps(content, separators=(",", ":")))


def join_coco(path: PathLike, parts: Iterable[Path]) -> None:
    """Write the files that `write_coco` made of one image each as one file."""
    images = []
    classes: dict[int, str] = {}
    for part in parts:
        content = json.loads(part.read_text("utf-8"))
        (image,) = content["images"]
        shape = image["height"], image["width"]
        images.append(CocoImage(image["file_name"], shape, content["annotations"]))
        classes |= {each["id"]: each["name"] for each in content["categories"]}
    write_coco(path, images, dict(sorted(classes.items())))


def _run_lengths(mask: np.ndarray, top: int, left: int, shape: Shape) -> list[int]:
    """Return the lengths of the runs of 0 and of 1 in turn, down each column of the whole image."""
    columns, rows = np.nonzero(np.diff(mask.T, axis=1, prepend=False, append=False))
    changes, counts = np.unique((columns + left) * shape[0] + rows + top, return_counts=True)
    # A run that ends at the foot of one column and starts again at the top of the next is one run.
    return np.diff(np.union1d(changes[counts == 1], shape[0] * shape[1]), prepend=0).tolist()
