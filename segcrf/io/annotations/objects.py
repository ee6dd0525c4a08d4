"""Writing objects as a table or as outlines."""

import math
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from segcrf.base.checks import require_shape
from segcrf.base.errors import InputError
from segcrf.io.annotations.coco import CocoImage, coco_annotation, write_coco
from segcrf.io.annotations.geojson import write_geojson
from segcrf.io.annotations.outlines import object_masks
from segcrf.io.formats.geotiff import on_map
from segcrf.io.image_file import ImageFile, grid_shape, placement_of, require_image_file
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.placement import Placement
from segcrf.io.tables import as_text, write_csv


class Measured(Protocol):
    """What `segcrf.objects` returns."""

    @property
    def labels(self) -> np.ndarray: ...
    @property
    def table(self) -> dict[str, np.ndarray]: ...
    @property
    def spacing(self) -> tuple[float, ...]: ...


def write_objects(
    path: PathLike,
    things: Measured,
    *,
    like: ImageFile | None = None,
    image_name: str | None = None,
) -> None:
    """Write the table or the outlines of objects, whole or not at all.

    Parameters
    ----------
    path : str or path
        A .csv gets the table. In 2-D, a .geojson gets outlines with the table as their properties,
        and a .json gets COCO's format.
    things : Objects
        What `objects` returned. `write_labels` writes its image of ids.
    like : ImageFile, optional
        The image that was labelled. It gives the table its unit, and both the table and GeoJSON
        their place on the map.
    image_name : str, optional
        The name of the image's file: the first column of a CSV, and COCO's ``file_name``.
    """
    if not hasattr(things, "table"):
        raise InputError(f"things must be what objects returns; got {type(things).__name__}")
    require_image_file(like)
    ids, suffix = things.labels, Path(path).suffix.lower()
    if like is not None:
        require_shape(ids, grid_shape(like), "things", "like")
    placement = Placement() if like is None else placement_of(like)
    columns = _columns(things, placement)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    if suffix == ".csv":
        named = {} if image_name is None else {"image": as_text(image_name)}
        write_csv(path, [*named, *columns], (named | row for row in rows))
    elif suffix == ".geojson" and ids.ndim == 2:
        write_geojson(path, ids, rows, placement)
    elif suffix == ".json" and ids.ndim == 2:
        _write_coco(path, ids, columns["class"], image_name or "")
    else:
        raise InputError(
            f"can't write objects of shape {ids.shape} as {path}: .csv holds any table, and "
            ".geojson and .json (COCO) hold 2-D outlines"
        )


def unit_of(things: Measured, placement: Placement) -> str:
    """Return the unit of the table's lengths, or "" if a spacing came without one."""
    first = int(math.isinf(things.spacing[0]))  # frames have no length
    if placement.unit and things.spacing[first:] == (placement.spacing or ())[first:]:
        return placement.unit
    return "px" if set(things.spacing) <= {1, math.inf} else ""


def _columns(things: Measured, placement: Placement) -> dict[str, list[Any]]:
    """Return the table as lists, with what only the file knows: the unit and the map."""
    table = dict(things.table)
    table["unit"] = np.full(len(table["label"]), as_text(unit_of(things, placement)))
    if placement.transform is not None and things.labels.ndim == 2:
        centroids = np.column_stack([table["centroid-1"], table["centroid-0"]])
        # A centroid counts from the middle of the first pixel, and a transform from its corner.
        points = on_map(centroids / things.spacing[::-1] + 0.5, placement.transform)
        table["map_x"], table["map_y"] = points.T
    return {name: column.tolist() for name, column in table.items()}


def _write_coco(path: PathLike, ids: np.ndarray, classes: list[int], name: str) -> None:
    annotations = [
        coco_annotation(mask, class_id, ids.shape, window)
        for (mask, window), class_id in zip(object_masks(ids), classes, strict=True)
    ]
    names = {id_: f"class {id_}" for id_ in sorted(set(classes))}
    write_coco(path, [CocoImage(name, ids.shape, annotations)], names)
