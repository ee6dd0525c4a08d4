"""Writing objects as a table or as outlines."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.errors import InputError, keyword, warn
from segcrf.io.annotations.coco import CocoImage, coco_annotation, write_coco
from segcrf.io.annotations.geojson import write_geojson
from segcrf.io.annotations.outlines import bridged, joined, object_masks, polygons
from segcrf.io.formats.geotiff import on_map
from segcrf.io.formats.meshes import write_mesh
from segcrf.io.image_file import ImageFile, placement_like
from segcrf.io.outputs.atomic import PathLike, write_text
from segcrf.io.placement import Placement
from segcrf.io.tables import as_text, write_csv
from segcrf.tasks.counting.objects import Objects

_SUFFIX_OF_OPTION = {"by_class": ".csv", "lonlat": ".geojson", "run_lengths": ".json"}


def write_objects(
    path: PathLike,
    things: Objects,
    *,
    like: ImageFile | None = None,
    image_name: str | None = None,
    by_class: bool = False,
    lonlat: bool = False,
    run_lengths: bool = False,
) -> None:
    """Write the table or the outlines of objects, whole or not at all.

    Parameters
    ----------
    path : str or path
        A .csv gets the table. In 2-D, a .geojson gets outlines with the table as their properties,
        a .json gets COCO's format, and a .txt YOLO's. In 3-D, a .stl gets their surfaces.
    things : Objects
        What `objects` returned. `write_labels` writes its image of ids.
    like : ImageFile, optional
        The image that was labelled, as for `objects`. It also gives the place on the map.
    image_name : str, optional
        The name of the image's file: the first column of a CSV, and COCO's ``file_name``.
    by_class : bool
        Give a .csv the `class_table`.
    lonlat : bool
        Give a .geojson longitudes and latitudes, and not the map's own coordinates.
    run_lengths : bool
        Give a .json run lengths, and not polygons.
    """
    if not isinstance(things, Objects):
        raise InputError(f"things must be what objects returns; got {type(things).__name__}")
    placement = placement_like(like, things.labels, "things")
    ids, suffix = things.labels, Path(path).suffix.lower()
    for name, is_on in zip(_SUFFIX_OF_OPTION, (by_class, lonlat, run_lengths), strict=True):
        if is_on and suffix != _SUFFIX_OF_OPTION[name]:
            raise InputError(f"{keyword(name, True)} is for a {_SUFFIX_OF_OPTION[name]} file")
    if like is not None:
        things = things._like(like)
    columns = _columns(things, things.class_table if by_class else things.table, placement)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    if suffix == ".csv":
        named = {} if image_name is None else {"image": image_name}
        write_csv(path, [*named, *columns], (_as_cells(named | row) for row in rows))
    elif suffix == ".geojson" and ids.ndim == 2:
        write_geojson(path, ids, rows, placement, things.class_names, lonlat)
    elif suffix == ".json" and ids.ndim == 2:
        annotations = [
            coco_annotation(mask, class_id, ids.shape, window, run_lengths=run_lengths)
            for (mask, window), class_id in zip(object_masks(ids), columns["class"], strict=True)
        ]
        write_coco(path, [CocoImage(image_name or "", ids.shape, annotations)], things.class_names)
    elif suffix == ".txt" and ids.ndim == 2:
        _write_yolo(path, things)
    elif suffix == ".stl" and ids.ndim == 3 and np.isfinite(things.spacing[0]) and ids.any():
        write_mesh(path, object_masks(ids), replace(placement, spacing=things.spacing))
    else:
        raise InputError(
            f"can't write objects of shape {ids.shape} as {path}: .csv holds any table, "
            ".geojson, .json (COCO) and .txt (YOLO) hold 2-D outlines, and .stl 3-D surfaces"
        )


def _columns(
    things: Objects, table: dict[str, np.ndarray], placement: Placement
) -> dict[str, list[Any]]:
    """Return a table as lists, with the unit and the place on the map or in the scanner."""
    table = table | {"unit": np.full(len(table["class"]), things.unit)}
    if placement.transform is not None and things.labels.ndim == 2 and "label" in table:
        centroids = np.column_stack([table["centroid-1"], table["centroid-0"]])
        # A centroid counts from the middle of the first pixel, and a transform from its corner.
        points = on_map(centroids / things.spacing[::-1] + 0.5, placement.transform)
        table["map_x"], table["map_y"] = points.T
    elif (placement.affine or any(placement.origin)) and "label" in table:
        sizes = [size for size in things.spacing if size < np.inf]
        indices = np.zeros((3, len(table["label"])))
        indices[: len(sizes)] = [table[f"centroid-{i}"] / at for i, at in enumerate(sizes)][::-1]
        matrix = placement.voxel_to_scan()[: 3 if placement.affine else len(sizes)]
        places = matrix[:, :3] @ indices + matrix[:, 3:]
        table |= {f"position_{axis}": at for axis, at in zip("xyz", places, strict=False)}
    return {name: column.tolist() for name, column in table.items()}


def _as_cells(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: as_text(each) if isinstance(each, str) else each for name, each in row.items()}


def _write_yolo(path: PathLike, things: Objects) -> None:
    """Write a line for each object: its class, from 0, and one ring in shares of the image."""
    classes = set(things.class_names)
    # The numbers must be the same in every image of a set, and a guess holds for one alone.
    if 0 in classes and "object_classes" in things.guesses:
        warn(f"YOLO's classes start at label 1, unless {keyword('object_classes')} names 0 too")
        classes.remove(0)
    first = 255 if classes == {255} else min([1, *classes])  # a mask of 0 and 255 has one class
    lines = []
    for (mask, window), id_ in zip(object_masks(things.labels), things.table["class"], strict=True):
        if id_ < first:
            continue
        ring = joined(list(map(bridged, polygons(mask, window)))) / things.labels.shape[::-1]
        lines.append(f"{id_ - first} {' '.join(f'{share:.6f}' for share in ring.flat)}\n")
    write_text(path, "".join(lines))
