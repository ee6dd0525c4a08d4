"""Opening TIFF, .npy and Zarr files so that only the boxes asked for are read."""

import weakref
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import zarr

from segcrf.base.errors import InputError
from segcrf.base.windows import Shape, Window
from segcrf.io.atomic import PathLike
from segcrf.io.formats import read_raster
from segcrf.io.images import TIFF_SUFFIXES
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster
from segcrf.io.reading import reading, require_room
from segcrf.io.scores import ScoreFile, read_scores
from segcrf.io.tiff import raster_of, require_complete

_EXPECTED = "an image"


@dataclass(frozen=True, eq=False)
class FileArray:
    """The samples in a file. It pickles as little more than its path."""

    path: Path
    shape: Shape
    dtype: np.dtype

    def __getitem__(self, box: Window) -> np.ndarray:
        with reading(self.path, _EXPECTED):
            return self._read(box)

    def _read(self, box: Window) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _Uncompressed(FileArray):
    offset: int
    is_fortran: bool = False

    def _read(self, box: Window) -> np.ndarray:
        # Mapped anew each time, or all that was ever read would count as this process's memory.
        order: Any = "F" if self.is_fortran else "C"
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape, order)[box])


class _TiffSegments(FileArray):
    def _read(self, box: Window) -> np.ndarray:
        return self._segments[box]

    @cached_property
    def _segments(self) -> Any:
        store = tifffile.imread(self.path, aszarr=True, series=0, level=0)
        weakref.finalize(self, store.close)
        return zarr.open_array(store, mode="r")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.shape, self.dtype)


@dataclass(frozen=True, eq=False)
class _ZarrChunks(FileArray):
    """`has_time` says that the stored array has a first axis, of length 1, which this one lacks."""

    array: Any
    has_time: bool

    def __getitem__(self, box: Window) -> np.ndarray:
        with reading(self.path, _EXPECTED, may_be_folder=True):
            return self.array[(0,) * self.has_time + box]


def open_raster(path: PathLike) -> Raster:
    """Like `read_raster`, but the samples are a `FileArray` if the format can be read in parts."""
    is_zarr = Path(path).suffix.lower() == ".zarr"
    with reading(path, _EXPECTED, may_be_folder=is_zarr) as file:
        if is_zarr:
            return _open_zarr(file.absolute())
        if file.suffix.lower() == ".npy":
            return _open_npy(file.absolute())
        if file.suffix.lower() in (*TIFF_SUFFIXES, ".btf", ".svs"):
            return _open_tiff(file.absolute()) or read_raster(file)
        return read_raster(file)


def open_scores(path: PathLike, *, are_labels: bool) -> ScoreFile:
    """Like `read_scores`, but the values are a `FileArray` if the format can be read in parts."""
    raster = open_raster(path)
    if not isinstance(raster.samples, FileArray):
        return read_scores(path, are_labels=are_labels)
    has_slices = len(raster.samples.shape) == len(raster.placement.spacing or ()) == 3
    axis = (
        raster.channel_axis if isinstance(raster.channel_axis, int) else None if has_slices else -1
    )
    return ScoreFile(raster.samples, axis, None, raster.nodata, {}, raster.placement)


def _open_npy(file: Path) -> Raster:
    mapped = np.lib.format.open_memmap(file, "r")
    samples: Any = _Uncompressed(
        file, mapped.shape, mapped.dtype, mapped.offset, not mapped.flags.c_contiguous
    )
    return Raster(samples, "auto")


def _open_tiff(file: Path) -> Raster | None:
    """Return None for the rare files whose parts make no sense until the whole is read."""
    with tifffile.TiffFile(file) as tiff:
        series = tiff.series[0]
        page = series.keyframe
        is_inverted = page.tags.valueof("PhotometricInterpretation") == 0
        if (
            page.tags.valueof("Orientation", 1) != 1
            or {"C", "S"} <= set(series.axes)
            or (is_inverted and series.dtype.kind == "f")
            or (len(tiff.series) > 1 and tiff.series[1].shape == series.shape)
        ):
            return None
        require_complete(tiff)
        samples: Any
        if series.dataoffset is None:
            require_room(page.chunks, series.dtype.itemsize)
            samples = _TiffSegments(file, series.shape, series.dtype)
        else:
            stored = series.dtype.newbyteorder(tiff.byteorder)
            samples = _Uncompressed(file, series.shape, stored, series.dataoffset)
        return raster_of(tiff, samples, series.axes.replace("S", "C"))


def _open_zarr(folder: Path) -> Raster:
    array = zarr.open(folder, mode="r")
    if isinstance(array, zarr.Group):
        array, names, placement = _finest_scale(array)
    else:
        names = list(getattr(array.metadata, "dimension_names", None) or ())
        placement = _placement(array.attrs)
    has_time = names[:1] == ["t"] and array.shape[0] == 1
    names = names[has_time:]
    samples: Any = _ZarrChunks(folder, array.shape[has_time:], array.dtype, array, has_time)
    raster = Raster(samples, "auto", placement=placement)
    if "c" in names:
        return replace(raster, channel_axis=names.index("c"))
    return replace(raster, channel_axis=None) if names and set(names) <= set("zyx") else raster


def _finest_scale(group: Any) -> tuple[Any, list[str], Placement]:
    """Return the full resolution of an OME-Zarr image, the names of its axes, and its spacing."""
    scales = group.attrs.get("ome", group.attrs).get("multiscales")
    if not scales:
        raise InputError("this is a Zarr group, but not an OME-Zarr image: give one of its arrays")
    axes, finest = scales[0]["axes"], scales[0]["datasets"][0]
    sizes = zip(axes, finest["coordinateTransformations"][0]["scale"], strict=True)
    spacing = tuple(float(size) for axis, size in sizes if axis["name"] in "zyx")
    unit = axes[-1].get("unit")
    placement = Placement(spacing, "um" if unit == "micrometer" else unit)
    return group[finest["path"]], [axis["name"] for axis in axes], placement


def placement_attributes(placement: Placement) -> dict[str, Any]:
    """Return a placement as the attributes of a Zarr array."""
    tags = [
        [
            code,
            kind,
            count,
            value.decode() if isinstance(value, bytes) else np.asarray(value).tolist(),
        ]
        for code, kind, count, value, _ in placement.geo_tags
    ]
    attributes = {"spacing": placement.spacing, "unit": placement.unit, "geotiff_tags": tags}
    return {name: value for name, value in attributes.items() if value}


def _placement(attributes: Any) -> Placement:
    tags = tuple(
        (code, kind, count, value.encode() if isinstance(value, str) else value, True)
        for code, kind, count, value in attributes.get("geotiff_tags", ())
    )
    spacing = attributes.get("spacing")
    return Placement(spacing and tuple(map(float, spacing)), attributes.get("unit"), tags)
