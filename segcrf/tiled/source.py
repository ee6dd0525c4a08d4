"""An input of a tiled job, from any kind of array or file, read a box at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import zarr
from numpy.typing import ArrayLike

from segcrf.base.checks import (
    ChannelAxis,
    channel_index,
    grid_spacing,
    mask_array,
    real_array,
    require_shape,
)
from segcrf.base.errors import InputError
from segcrf.base.scene import Blemishes, Scene
from segcrf.base.windows import Shape, Tiles, Window, extent, grown, side_for, within
from segcrf.io.formats.file_arrays import FileArray
from segcrf.io.formats.lazy import open_raster
from segcrf.io.formats.streaming import check_target
from segcrf.io.image_file import ImageFile, as_image, stored_channel_axis, voids_of
from segcrf.io.labels import read_mask
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster
from segcrf.io.scratch import Scratch
from segcrf.tasks.refining.enlarging import enlarged_part
from segcrf.tiled.passes import shares_memory

_STAGED_VALUES = 1 << 18  # in a file: few enough that a tile reads little beyond itself


def not_finite(pixels: np.ndarray) -> np.ndarray:
    return ~np.isfinite(pixels).all(axis=-1)


@dataclass(frozen=True, eq=False)
class Source:
    """Values on a grid, and which of its pixels count.

    Attributes
    ----------
    name : str
        Of the argument, for messages.
    raster : Raster
        Its samples are read by boxes. Axes before the grid's, if any, have length 1.
    axis : int or None
        The axis of the samples that holds channels or classes.
    masks : tuple of callables
        Each says which pixels of a box count.
    missing : callable
        Says which pixels of channels-last floats are unusable.
    is_partial : bool
        Whether any pixel of the whole grid is left out. Every box then has a mask, so that
        filters round as they would on the whole image.
    beneath : Source or None
        Another input over the same area, on any grid, whose no-data is this one's too.
    channels, hot_pixels : optional
        The only channels that `read` gives, and the pixels that it mends in them.
    """

    name: str
    raster: Raster
    shape: Shape
    axis: int | None
    placement: Placement
    masks: tuple[Callable[[Window], np.ndarray], ...] = ()
    missing: Callable[[np.ndarray], np.ndarray] = not_finite
    is_partial: bool = False
    beneath: "Source | None" = None
    channels: list[int] | None = None
    hot_pixels: Blemishes | None = None

    @property
    def spacing(self) -> tuple[float, ...]:
        return grid_spacing(self.placement.spacing, len(self.shape))

    @property
    def may_leave_out(self) -> bool:
        """Whether it takes a look at the pixels to know that all of them count."""
        raster = self.raster
        marks = (raster.alpha, raster.palette, raster.nodata, raster.valid)
        has_marks = any(mark is not None for mark in marks)
        return has_marks or bool(self.masks) or raster.samples.dtype.kind == "f"

    @property
    def marks_voids(self) -> bool:
        """Whether its file declares no-data or, once `is_partial` is known, may have some."""
        raster = self.raster
        is_float_file = raster.nan_is_nodata and raster.samples.dtype.kind == "f"
        marks = (raster.alpha, raster.palette, raster.valid)
        may_have = is_float_file or any(mark is not None for mark in marks)
        own = raster.nodata is not None or (may_have and self.is_partial)
        return own or (self.beneath is not None and self.beneath.marks_voids)

    def voids(self, box: Window) -> np.ndarray:
        """Return True at the pixels of a box that stay no-data in every output."""
        own = voids_of(self.image(box))
        if self.beneath is None:
            return own
        return own | enlarged_part(self.beneath.voids, self.beneath.shape, self.shape, box)

    def image(self, box: Window) -> ImageFile:
        """Return a box as `open_image` would, with what its file says of it."""
        raster = self.raster
        has_band = raster.has_band_for(self.shape)
        part = replace(
            raster,
            samples=self._stored(box),
            channel_axis=len(box),
            alpha=raster.alpha if self.axis == raster.channel_axis else None,
            valid=raster.valid[box[-len(raster.valid.shape) :]] if has_band else None,
            placement=self.placement,
        )
        return as_image(part)

    def read(self, box: Window) -> tuple[np.ndarray, np.ndarray, int]:
        """Return values ``(*grid, channels)``, which pixels count, and how many are `missing`."""
        if self.hot_pixels is None:
            return self._read(box)
        wider = grown(box, self.hot_pixels.halo, self.shape)
        (values, valid, missing), inner = self._read(wider), within(box, wider)
        return self.hot_pixels.removed(values, valid, wider)[inner], valid[inner], missing

    def _read(self, box: Window) -> tuple[np.ndarray, np.ndarray, int]:
        image = self.image(box)
        values = image.pixels.reshape(*extent(box), -1)
        picked = values if self.channels is None else values[..., self.channels]
        valid = np.ones(extent(box), bool) if image.mask is None else image.mask.copy()
        for mask in self.masks:
            valid &= mask(box)
        if values.dtype.kind != "f":
            return picked, valid, 0
        missing = valid & self.missing(values)
        return picked, valid & ~missing, int(np.count_nonzero(missing))

    def valid(self, box: Window) -> np.ndarray:
        return self.read(box)[1]

    def scene(self, box: Window) -> Scene:
        pixels, valid, _ = self.read(box)
        if not self.is_partial:
            return Scene(pixels, None, self.spacing)
        return Scene(np.where(valid[..., None], pixels, pixels.dtype.type(0)), valid, self.spacing)

    def _stored(self, box: Window) -> np.ndarray:
        shape = self.raster.samples.shape
        spans = [slice(0, 1)] * (len(shape) - len(box) - (self.axis is not None)) + list(box)
        if self.axis is not None:
            spans.insert(self.axis, slice(0, shape[self.axis]))
        samples = real_array(self.raster.samples[tuple(spans)], self.name)
        moved = samples if self.axis is None else np.moveaxis(samples, self.axis, -1)
        return moved.reshape(*extent(box), -1)


@contextmanager
def workspace(scratch: PathLike | None, out: PathLike | None, *inputs: object) -> Iterator[Scratch]:
    """Check where a job is to write, and give its scratch folder, which a failure removes."""
    if out is not None:
        check_target(out, inputs)
    folder = Scratch(dask.config.get("temporary-directory", None) if scratch is None else scratch)
    try:
        yield folder
    except BaseException:
        folder.remove()
        raise
    # From here on a pickle is of the result, and so is for Dask only if that has other processes.
    folder.is_leaving = shares_memory


def open_image_source(
    image: Any, name: str, channel_axis: ChannelAxis, spacing: ArrayLike | None, scratch: Scratch
) -> Source:
    """Return an image that is an array, the path of a file, or a file's `Raster`."""
    if isinstance(image, str | os.PathLike):
        image = open_raster(image)
    if isinstance(image, Raster):
        raster, axis = image, stored_channel_axis(image, channel_axis)
    else:
        raster = Raster(checked_array(image, name), None)
        axis = channel_index(raster.samples.shape, channel_axis)
    shape = tuple(length for index, length in enumerate(raster.samples.shape) if index != axis)
    raster = replace(raster, samples=reachable(checked_array(raster.samples, name), scratch))
    if raster.valid is not None:
        raster = replace(raster, valid=reachable(raster.valid, scratch))
    return Source(name, raster, shape, axis, placed(raster.placement, shape, spacing))


def placed(placement: Placement, shape: Shape, spacing: ArrayLike | None) -> Placement:
    """Check a grid, and return its file's placement with the caller's `spacing`, if any."""
    if len(shape) < 2:
        raise InputError(f"tiles need a grid of 2 or 3 axes; got {shape}: use the untiled function")
    return placement.on_grid(shape, spacing)


def masked(source: Source, mask: Any, scratch: Scratch) -> Source:
    """Return `source` without the pixels where `mask`, an array or a file, is 0."""
    if mask is None:
        return source
    if isinstance(mask, str | os.PathLike):
        raster = open_raster(mask)
        is_plain = isinstance(raster.samples, FileArray) and raster.samples.shape == source.shape
        is_plain &= raster.nodata in (None, 0) and raster.valid is None
        mask = raster.samples if is_plain else read_mask(Path(mask), source.shape)
    mask = checked_array(mask, "mask")
    require_shape(mask, source.shape, "mask", "the image's grid")
    return replace(source, masks=(*source.masks, _NotZero(reachable(mask, scratch))))


@dataclass(frozen=True, eq=False)
class _NotZero:
    array: Any

    def __call__(self, box: Window) -> np.ndarray:
        return mask_array(self.array[box])


def checked_array(value: Any, name: str) -> Any:
    """Like `real_array`, but an array that is not in memory stays where it is."""
    if dask.is_dask_collection(value):
        value = da.asarray(value)
    elif not isinstance(value, np.ndarray) and not isinstance(value, zarr.Array | FileArray):
        return real_array(value, name)
    if np.isnan(value.shape).any():
        raise InputError(f"{name} has chunks of unknown size: call its compute_chunk_sizes()")
    if value.dtype.kind not in "biuf" or 0 in value.shape:
        raise InputError(
            f"{name} must be a non-empty array of real numbers; got {value.dtype} of shape "
            f"{value.shape}"
        )
    return value


def reachable(array: Any, scratch: Scratch) -> Any:
    """Return `array` if any task can read any box of it cheaply, or else a copy on disk.

    A Dask array is thus computed once, however many passes read it.
    """
    in_memory = isinstance(array, np.ndarray) or (
        isinstance(array, zarr.Array) and isinstance(array.store, zarr.storage.MemoryStore)
    )
    if not isinstance(array, da.Array) and (shares_memory() or not in_memory):
        return array
    tiles = Tiles.regular(array.shape, side_for(array.shape, _STAGED_VALUES))
    if in_memory:
        copy = scratch.array(tiles, array.dtype)
        for tile in tiles:
            copy[tile] = array[tile]
        return copy
    # Chunks are split but never joined, so that no task needs more than one of them.
    ends = zip(tiles.cuts, map(np.cumsum, array.chunks), strict=True)
    tiles = Tiles(tuple(tuple(np.union1d(*pair).tolist()) for pair in ends))
    copy = scratch.array(tiles, array.dtype)
    da.store(array.rechunk([np.diff(cuts).tolist() for cuts in tiles.cuts]), copy, lock=False)
    return copy
