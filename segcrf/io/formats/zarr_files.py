"""Zarr arrays and OME-Zarr images, and the attributes in which segcrf describes an array."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from segcrf.base.errors import InputError
from segcrf.base.windows import Window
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
    """Open an array, or the full resolution of an OME-Zarr image."""
    array, scales = zarr.open(folder, mode="r"), None
    if isinstance(array, zarr.Group):
        array, letters, scales = _finest_scale(array)
    else:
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
        placement=placement,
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


def _finest_scale(group: Any) -> tuple[Any, str, dict[str, tuple[float, Any]]]:
    """Return an image's largest array, the letters of its axes, and each one's step and unit."""
    described = group.attrs.get("ome", group.attrs)
    if "bioformats2raw.layout" in described:  # a series of images, named by their numbers
        return _finest_scale(group["0"])
    if not described.get("multiscales"):
        raise InputError("this is a Zarr group, but not an OME-Zarr image: give one of its arrays")
    pyramid = described["multiscales"][0]
    finest = pyramid["datasets"][0]
    # Before version 0.4 an axis was only a name, and before 0.3 there were always five.
    axes = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    steps = np.ones(len(axes))
    for level in (finest, pyramid):
        for change in level.get("coordinateTransformations", ()):
            steps *= change.get("scale", 1)
    kinds = {"time": "T", "channel": "C"}
    letters = "".join(kinds.get(axis.get("type", "")) or _letter(axis["name"]) for axis in axes)
    units = (axis.get("unit") for axis in axes)
    scales = zip(steps.tolist(), units, strict=True)
    return group[finest["path"]], letters, dict(zip(letters, scales, strict=True))


def _letter(name: str | None) -> str:
    """Return an axis's letter as tifffile has them, with Q for an unknown one."""
    known = {"time": "T", "channel": "C", "band": "C"} | {a.lower(): a for a in "TCZYX"}
    return known.get((name or "").lower(), "Q")
