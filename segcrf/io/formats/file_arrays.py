"""Arrays that stay in their files, and are read a box at a time."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PLANARCONFIG

from segcrf.base.windows import Shape, Tiles, Window, extent, overlap, within
from segcrf.io.formats.reading import reading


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
class TiffSegments(FileArray):
    """The strips or tiles of a TIFF's series. What they leave out reads as `fill`."""

    series: int = 0
    fill: float = 0

    @staticmethod
    def can_read(series: tifffile.TiffPageSeries) -> bool:
        """Whether a series is its pages in a row, and not reshaped in some other way."""
        own, page = (
            [n for n in shape if n > 1] for shape in (series.shape, series.keyframe.shaped)
        )
        is_a_row = own[len(own) - len(page) :] == page
        return is_a_row and len(series) * series.keyframe.size == series.size

    def read(self, box: Window) -> np.ndarray:
        return self.masked(box).filled(self.fill)

    def masked(self, box: Window) -> np.ma.MaskedArray:
        """Return a box, masked where a segment is missing or says that it has no value."""
        box = tuple(slice(*span.indices(n)[:2]) for span, n in zip(box, self.shape, strict=True))
        shaped = self._pages[0].keyframe.shaped  # planes, depth, rows, columns, samples
        spans = [span for span, length in zip(box, self.shape, strict=True) if length > 1]
        inner = tuple([spans.pop() if length > 1 else slice(0, 1) for length in shaped[::-1]][::-1])
        lengths = [length for length in self.shape if length > 1][: len(spans)]
        numbers = np.arange(len(self._pages)).reshape(lengths)[tuple(spans)].ravel()
        values = np.ma.masked_all((len(numbers), *extent(inner)), self.dtype)
        for place, number in enumerate(numbers):
            if (page := self._pages[number]) is not None:
                _copy_segments(page, inner, values[place])
        return values.reshape(extent(box))

    @cached_property
    def _pages(self) -> list[Any]:
        with tifffile.TiffFile(self.path) as tiff:
            series = tiff.series[self.series]
            _ = series.keyframe.decode  # it reads tags, and so needs the file open
            return list(series)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.shape, self.dtype, self.series, self.fill)


@dataclass(frozen=True, eq=False)
class Marked(FileArray):
    """True at the pixels of a flat image where any band of `bands` is not 0."""

    bands: FileArray
    axis: int | None

    def read(self, box: Window) -> np.ndarray:
        if self.axis is None:
            return self._marks(box)
        spans = (*box[: self.axis], slice(0, self.bands.shape[self.axis]), *box[self.axis :])
        return np.asarray(self._marks(spans).any(axis=self.axis))

    def _marks(self, box: Window) -> np.ndarray:
        return self.bands.read(box) != 0


@dataclass(frozen=True, eq=False)
class Written(Marked):
    """True at the pixels of a flat image where any band has a value."""

    bands: TiffSegments

    def _marks(self, box: Window) -> np.ndarray:
        return ~np.ma.getmaskarray(self.bands.masked(box))


def _copy_segments(page: Any, box: Window, values: np.ma.MaskedArray) -> None:
    """Fill `values` with a `box` of a page's five axes."""
    key = page.keyframe
    tile, strip = (
        (key.tiledepth, key.tilelength, key.tilewidth),
        (1, key.rowsperstrip, key.imagewidth),
    )
    sides = (1, *(tile if key.is_tiled else strip), key.shaped[-1])
    segments = Tiles.regular(key.shaped, sides)
    with open(page.parent.filehandle.path, "rb") as stream:
        for segment in segments.touching(box):
            place = [span.start // side for span, side in zip(segment, sides, strict=True)]
            index = int(np.ravel_multi_index(place, segments.counts))
            if page.dataoffsets[index] and page.databytecounts[index]:
                stream.seek(page.dataoffsets[index])
                decoded = _decoded(page, stream.read(page.databytecounts[index]), index)
                common = overlap(segment, box)
                values[within(common, box)] = decoded[np.newaxis][within(common, segment)]


def needs_own_decoding(page: tifffile.TiffPage) -> bool:
    """tifffile drops LERC's masks, and takes each band of a JPEG in planes for three."""
    return page.compression == COMPRESSION.LERC or _is_jpeg_in_planes(page)


def _is_jpeg_in_planes(page: tifffile.TiffPage) -> bool:
    return page.compression == COMPRESSION.JPEG and page.planarconfig == PLANARCONFIG.SEPARATE


def _decoded(page: Any, data: bytes, index: int) -> np.ndarray:
    """Return a segment with the axes depth, rows, columns and samples."""
    key = page.keyframe
    if key.compression == COMPRESSION.LERC:
        return _lerc_decoded(data, key.shaped[-1])[np.newaxis]
    if _is_jpeg_in_planes(key):
        return imagecodecs.jpeg8_decode(data, tables=page.jpegtables)[np.newaxis, ..., np.newaxis]
    return key.decode(data, index, jpegtables=page.jpegtables, jpegheader=key.jpegheader)[0]


def _lerc_decoded(data: bytes, samples: int) -> np.ndarray:
    values, valid = imagecodecs.lerc_decode(data, masks=True)
    if valid is None:
        valid = np.ones(values.shape[:2], bool)
    if valid.ndim == 3:  # each band has its own mask
        values, valid = np.moveaxis(values, 0, -1), np.moveaxis(valid, 0, -1)
    values, valid = np.atleast_3d(values, valid)
    if values.shape[-1] < samples:  # the mask stands for an alpha band
        return np.concatenate([values * valid, valid * np.uint8(255)], axis=-1)
    return np.ma.masked_array(values, np.broadcast_to(~valid, values.shape))
