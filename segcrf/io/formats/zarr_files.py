"""Zarr arrays and OME-Zarr images, and the attributes in which segcrf describes an array."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from segcrf.base.errors import InputError, warn
from segcrf.base.windows import Window
from segcrf.io.folders import is_zarr
from segcrf.io.formats.file_arrays import FileArray
from segcrf.io.formats.geotiff import geo_tag
from segcrf.io.placement import Placement, Timing, measured
from segcrf.io.raster import Raster

_TIME_UNITS = {"second": "sec", "millisecond": "ms", "minute": "min"}


@dataclass(frozen=True, eq=False)
class _Chunks(FileArray):
    """`dropped` are the axes of the stored array, of length 1, that this one lacks."""

    array: Any
    dropped: tuple[int, ...]

    def read(self, box: Window) -> np.ndarray:
        spans = iter(box)
        axes = range(self.array.ndim)
        return self.array[tuple(0 if axis in self.dropped else next(spans) for axis in axes)]


def open_zarr(folder: Path) -> Raster:
    """Open an array, or an OME-Zarr image: the level that is named, or else the finest."""
    array, scales, level = zarr.open(folder, mode="r"), None, None
    if isinstance(array, zarr.Array) and is_zarr(folder.parent):
        group = zarr.open(folder.parent, mode="r")
        levels = _described(group).get("multiscales", [{}])[0].get("datasets", ())
        if level := next((each for each in levels if each["path"] == folder.name), None):
            array = group
    if isinstance(array, zarr.Group):
        array, letters, scales, origin = _level_of(array, level)
    else:
        origin = array.attrs.get("origin")
        names = getattr(array.metadata, "dimension_names", None)
        letters = "".join(map(_letter, names or array.attrs.get("_ARRAY_DIMENSIONS", ())))
    # OME-Zarr keeps axes that an image has no use for, at length 1.
    spare = "T" if scales is None else "TCZ"
    dropped = tuple(i for i, axis in enumerate(letters) if axis in spare and array.shape[i] == 1)
    shape = tuple(length for i, length in enumerate(array.shape) if i not in dropped)
    axes = "".join(axis for i, axis in enumerate(letters) if i not in dropped)
    grid = axes.replace("C", "")
    if scales is None:
        placement = _placement(array.attrs, grid)
        if grid == "YX":
            placement = placement.sized_by_map(tuple(shape[axes.index(axis)] for axis in grid))
    else:
        interval, unit = scales.get("T", (None, None))
        timing = Timing(interval, _TIME_UNITS.get(unit, unit)) if unit else None
        placement = measured(grid, scales, timing)
    samples: Any = _Chunks(folder, shape, array.dtype, array, dropped)
    nodata = array.attrs.get("nodata")
    return Raster(
        samples,
        axes.index("C") if "C" in axes else None if axes and "Q" not in axes else "auto",
        alpha=array.attrs.get("alpha_channel"),
        nodata=None if nodata is None else float(nodata),
        nan_is_nodata=bool(axes),
        placement=replace(placement, imagej=origin or None),
    )


def zarr_attributes(raster: Raster) -> dict[str, Any]:
    """Return what `open_zarr` reads back. JSON has no NaN and no infinity."""
    placement, nodata = raster.placement, raster.nodata
    tags = [
        [*head, value.decode() if isinstance(value, bytes) else value]
        for *head, value, _ in placement.geo_tags
    ]
    attributes = {
        "spacing": [size if size < math.inf else None for size in placement.spacing or ()] or None,
        "unit": placement.unit,
        "geotiff_tags": tags or None,
        "timing": placement.timing and asdict(placement.timing),
        "origin": {k: v for k, v in (placement.imagej or {}).items() if "origin" in k} or None,
        "nodata": nodata if nodata is None or math.isfinite(nodata) else str(nodata),
        "alpha_channel": raster.alpha,
    }
    return {name: value for name, value in attributes.items() if value is not None}


def _placement(attributes: Any, grid_axes: str) -> Placement:
    tags = tuple(geo_tag(*tag) for tag in attributes.get("geotiff_tags", ()))
    timing = Timing(**attributes.get("timing", {}))
    placement = replace(measured(grid_axes, {}, timing), geo_tags=tags)
    if sizes := attributes.get("spacing"):
        spacing = tuple(math.inf if size is None else float(size) for size in sizes)
        return replace(placement, spacing=spacing, unit=attributes.get("unit"))
    return placement


def _described(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def _level_of(group: Any, level: Any) -> tuple[Any, str, dict[str, Any], dict[str, float]]:
    """Return an array of an image, its axes' letters, their steps and units, and its origin."""
    described = _described(group)
    if not described.get("multiscales"):
        if "plate" in described or "well" in described:
            fields = "*/*/*" if "plate" in described else "*"
            raise InputError(f'it holds several images: add "/{fields}" for all, or name one')
        if "bioformats2raw.layout" not in described:
            raise InputError("this Zarr group is no OME-Zarr image: give one of its arrays")
        if "1" in group:
            warn(
                'the Zarr group holds several images: only the first is used. Add "/[0-9]*" for all'
            )
        return _level_of(group["0"], None)
    pyramid = described["multiscales"][0]
    level = level or pyramid["datasets"][0]
    changes, axes = list(level.get("coordinateTransformations", ())), pyramid.get("axes", "tczyx")
    if systems := pyramid.get("coordinateSystems"):  # from version 0.6
        output = changes[0].get("output")
        name = output.get("name") if isinstance(output, dict) else output
        axes = next((each for each in systems if each["name"] == name), systems[0])["axes"]
    else:
        changes += pyramid.get("coordinateTransformations", ())
    # Before version 0.4 an axis was only a name, and before 0.3 there were always five.
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in axes]
    steps, shifts = np.ones(len(axes)), np.zeros(len(axes))
    for change in (part for each in changes for part in each.get("transformations", [each])):
        scale = change.get("scale", 1)
        steps, shifts = steps * scale, shifts * scale + change.get("translation", 0)
    kinds = {"time": "T", "channel": "C"}
    letters = "".join(kinds.get(axis.get("type", "")) or _letter(axis["name"]) for axis in axes)
    if "Q" in letters:  # the axes of space come last, whatever they are called
        spatial = iter("ZYX"[-sum(each not in "TC" for each in letters) :])
        letters = "".join(each if each in "TC" else next(spatial, "Q") for each in letters)
    scales = zip(steps.tolist(), (axis.get("unit") for axis in axes), strict=True)
    origin = {
        f"{axis.lower()}origin": -shift / step
        for axis, shift, step in zip(letters, shifts.tolist(), steps.tolist(), strict=True)
        if shift and axis in "ZYX"
    }
    return group[level["path"]], letters, dict(zip(letters, scales, strict=True)), origin


def _letter(name: str | None) -> str:
    """Return an axis's letter as tifffile has them, with Q for an unknown one."""
    known = {"time": "T", "channel": "C", "band": "C", "row": "Y", "col": "X", "column": "X"}
    known |= {axis.lower(): axis for axis in "TCZYX"}
    return known.get((name or "").lower(), "Q")
