"""The files of ``--objects`` and ``--mesh`` for one input."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.batch.product import Product
from segcrf.io.annotations.outlines import object_masks
from segcrf.io.formats.meshes import write_mesh
from segcrf.io.image_file import placement_of
from segcrf.io.labels import labels_suffix
from segcrf.io.placement import Legend
from segcrf.io.source import Source
from segcrf.io.writing import write_classes
from segcrf.tasks.counting.objects import objects
from segcrf.tasks.counting.writing import write_objects


def write_objects_of(product: Product) -> None:
    """Find the objects of a result, and draft their ids, their table and their outlines."""
    item, image = product.item, product.image
    placement = placement_of(image)
    # A print resolution says nothing of the size of what was photographed.
    is_measured = placement.is_calibrated or item.reading.spacing is not None
    spacing, result = image.spacing if is_measured else None, product.result
    if result.labels.ndim == 3 and result.guesses.get(
        "batch", getattr(item.request, "batch", None)
    ):
        spacing = (math.inf, *(spacing or (1, 1))[-2:])  # like frames, pictures share no object
    wanted: Any = item.writing.objects
    given = {}
    if (ids := product.instances) is not None and not wanted.split:  # which parts them anew
        is_counted = np.isin(result.labels, wanted.object_classes or result.class_ids)
        given = {"instances": ids * is_counted, "object_classes": None}
    things = product.objects = objects(
        result,
        product.pixels,
        spacing=spacing,
        channel_axis=product.style["channel_axis"],
        like=image,
        **vars(wanted) | given,
    )
    product.record["objects"] = len(things)

    legend = Legend(has_palette=item.writing.palette)
    grid = replace(image, _placement=replace(placement, legend=legend))
    for kind, ids in {"objects": things.labels, "cells": things.cell_labels}.items():
        if ids is not None:
            draft = product.draft(kind, labels_suffix(ids, grid))
            write_classes(draft, ids, [0, *things.table["label"].tolist()], Source.of(grid))

    write, writing = partial(write_objects, things=things, like=image), item.writing
    write(product.draft("objects", ".csv"), image_name=item.name)
    write(product.draft("classes", ".csv"), image_name=item.name, by_class=True)
    if things.labels.ndim == 2 or writing.lonlat or writing.run_lengths or writing.yolo:
        write(product.draft("objects", ".geojson"), lonlat=writing.lonlat)
        picture = item.companion("image")  # COCO names the picture, not the scores made of it
        name = picture.name if picture else item.name
        write(
            product.draft("objects", ".coco.json"), image_name=name, run_lengths=writing.run_lengths
        )
    if writing.yolo:
        write(product.draft("txt", ""))  # YOLO pairs STEM.txt with its image, and no other name


def write_meshes_of(product: Product) -> None:
    """Draft the surface of each object, if they were counted, or else of each class."""
    result, placement = product.result, placement_of(product.image)
    if "Z" not in placement.axes(result.labels.ndim):
        raise InputError(f"{keyword('mesh')} needs a volume, and this image is flat")
    if (things := product.objects) is not None:
        word, ids = "object", things.labels
    else:
        kept = result.mask & (result.labels != (result.background or 0))
        word, ids = "class", np.where(kept, result.labels, 0)
    for time, volume in enumerate(ids if ids.ndim == 4 else [ids]):
        names = np.unique(volume[volume > 0]).tolist()
        for id_, region in zip(names, object_masks(volume.clip(0)), strict=True):
            name = f"{word}-{id_}" + f"-t{time}" * (ids.ndim == 4)
            write_mesh(product.draft(name, ".stl"), [region], placement)
