"""Arrays that stay in their files, and are read a box at a time."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.windows import Shape, Window, whole
from segcrf.io.formats.reading import reading, require_countable, require_room
from segcrf.io.raster import Raster


@dataclass(frozen=True, eq=False)
class FileArray:
    """The samples in a file. It pickles as little more than its path, and keeps no file open."""

    path: Path
    shape: Shape
    dtype: np.dtype

    def __getitem__(self, box: Window) -> np.ndarray:
        with reading(self.path, "an image"):
            return self.read(box)

    def read(self, box: Window) -> np.ndarray:
        """Like indexing, for use within `reading`."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Uncompressed(FileArray):
    offset: int
    is_fortran: bool = False

    def read(self, box: Window) -> np.ndarray:
        # Mapped anew each time, or all that was ever read would count as this process's memory.
        order: Any = "F" if self.is_fortran else "C"
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape, order)[box])


@dataclass(frozen=True, eq=False)
class TiffChunks(FileArray):
    """The first image of a TIFF, whose strips or tiles tifffile offers as a Zarr array."""

    def read(self, box: Window) -> np.ndarray:
        import tifffile

        return tifffile.imread(self.path) if box == whole(self.shape) else self._array[box]

    @cached_property
    def _array(self) -> Any:
        import tifffile
        import zarr

        class Ranged(zarr.storage.WrapperStore):
            """Zarr may ask for a part of a chunk, and tifffile gives only whole ones."""

            async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
                chunk = await super().get(key, prototype)
                if chunk is None or byte_range is None:
                    return chunk
                return chunk[byte_range.start : byte_range.end]

        with tifffile.TiffFile(self.path) as tiff:
            return zarr.open(Ranged(tiff.series[0].aszarr(level=0)), mode="r")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.shape, self.dtype)


@dataclass(frozen=True, eq=False)
class StoredTiles(FileArray):
    """True at the pixels of a sparse image that lie in a tile, of these `sides`, that it stores."""

    is_stored: np.ndarray
    sides: Shape

    def read(self, box: Window) -> np.ndarray:
        axes = zip(box, self.shape, self.sides, strict=True)
        return self.is_stored[np.ix_(*(np.arange(n)[span] // side for span, n, side in axes))]


def in_memory(samples: Any) -> np.ndarray:
    """Return all of an array that may still be in its file. Call it within `reading`."""
    if not isinstance(samples, FileArray):
        return samples
    require_room(samples.shape, samples.dtype.itemsize)
    return samples.read(whole(samples.shape))


def loaded(raster: Raster) -> Raster:
    """Return a raster with whatever it had left in its file."""
    if isinstance(raster.samples, FileArray) and raster.channel_axis != "auto":
        require_room(raster.samples.shape, raster.samples.dtype.itemsize)
        require_countable([math.prod(raster.samples.shape) // raster.channels])
    samples, valid = in_memory(raster.samples), in_memory(raster.valid)
    return replace(raster, samples=samples, valid=None if valid is None or valid.all() else valid)
