"""Reading TIFF: stacks, bands, masks, and the colour spaces that tifffile leaves to its caller."""

import logging
import math
import struct
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from segcrf.base.errors import InputError, warn
from segcrf.base.windows import Tiles
from segcrf.io.folders import sidecars
from segcrf.io.formats.file_arrays import (
    FileArray,
    StoredTiles,
    TiffChunks,
    Uncompressed,
    in_memory,
    loaded,
)
from segcrf.io.formats.geotiff import geo_tags_of
from segcrf.io.formats.maps import Bands, with_map_metadata
from segcrf.io.formats.reading import require_room
from segcrf.io.formats.tiff_metadata import read_display, read_placement
from segcrf.io.palette import tiff_palette
from segcrf.io.raster import Raster, full_scale, upright

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)

# tifffile remarks on valid files, such as those whose no-data value is the lowest float.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(file: Path) -> Raster:
    """Open a TIFF's first image. The samples stay in the file if parts of them make sense alone."""
    with tifffile.TiffFile(file) as tiff:
        _require_complete(tiff)
        samples, axes = _first_image(tiff, file)
        orientation = tiff.series[0].keyframe.tags.valueof("Orientation", 1) if "YX" in axes else 1
        has_float_pivot = _is_inverted(tiff) and samples.dtype.kind == "f"
        if orientation != 1 or has_float_pivot or {"C", "S"} <= set(axes):
            samples = in_memory(samples)
        samples, axes = _with_one_channel_axis(samples, axes)
        raster = _raster_of(tiff, samples, axes)
    return raster if orientation == 1 else upright(loaded(raster), orientation, axes.index("YX"))


def _raster_of(tiff: tifffile.TiffFile, samples: Any, axes: str) -> Raster:
    """Return the `samples` of a TIFF's first image with what the file says of them."""
    page = tiff.series[0].keyframe
    # In ImageJ a palette only tints the display of measured values.
    has_palette = page.photometric == PHOTOMETRIC.PALETTE and not tiff.is_imagej
    extras = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
    alphas = {index: kind for index, kind in extras if kind in _ALPHAS}
    alpha = max(alphas, default=None) if "C" in axes and "C" not in tiff.series[0].axes else None
    # tifffile also reports min-is-white for a file that lacks the tag.
    min_is_white = page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE
    pivot = _pivot(samples, page) if _is_inverted(tiff) else None
    placement, display = read_placement(tiff, axes.replace("C", "")), read_display(tiff)
    file = Path(tiff.filehandle.path)
    # Fewer than 8 bits are no measurement, and are written as they are shown.
    if np.min(page.bitspersample) >= 8:
        display = replace(display, min_is_white=min_is_white, pivot=pivot)
    is_spread = np.min(page.bitspersample) < 8 and not placement.geo_tags
    if page.colormap is not None and not has_palette and not is_spread:
        table = np.pad(page.colormap, [(0, 0), (0, max(0, 256 - page.colormap.shape[1]))])
        display = replace(display, colormap=tuple(table.ravel().tolist()))
    valid = _stored_tiles(tiff.series[0], file)
    raster = Raster(
        samples,
        channel_axis=axes.index("C") if "C" in axes else "auto" if "Q" in axes else None,
        alpha=alpha,
        is_premultiplied=alpha is not None and alphas[alpha] == EXTRASAMPLE.ASSOCALPHA,
        palette=tiff_palette(np.asarray(page.colormap)) if has_palette else None,
        to_shown=_conversion(page, pivot, is_map=bool(placement.geo_tags)),
        is_lossy=page.compression in _JPEGS,
        nodata=_nodata(page),
        valid=valid,
        is_sparse=valid is not None,
        nan_is_nodata=True,
        placement=replace(placement, display=display),
    )
    has_mask = len(_images(tiff)) < len(tiff.series)
    is_gdals = placement.geo_tags or has_mask or "GDAL_METADATA" in page.tags or sidecars(file)
    return with_map_metadata(raster, file) if is_gdals else raster


def _images(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """Return the series that aren't the mask of another."""
    return [tiff.series[0], *(each for each in tiff.series[1:] if not each.keyframe.is_mask)]


def _stored(series: tifffile.TiffPageSeries, file: Path) -> FileArray:
    page, axes = series.keyframe, series.axes
    if series.dataoffset is not None and 0 not in page.databytecounts:
        stored = series.dtype.newbyteorder(page.parent.byteorder)
        return Uncompressed(file, series.shape, stored, series.dataoffset)
    # GDAL would convert other colour spaces in its own way.
    is_plain = page.photometric <= PHOTOMETRIC.PALETTE or page.compression == COMPRESSION.JPEG
    # tifffile drops LERC's masks, and takes each band of a JPEG in planes for three.
    needs_gdal = page.compression == COMPRESSION.LERC or (
        page.compression == COMPRESSION.JPEG and axes == "SYX"
    )
    if _is_flat(series) and is_plain and (needs_gdal or geo_tags_of(page)):
        return Bands(file, series.shape, series.dtype, axes.index("S") if "S" in axes else None)
    return TiffChunks(file, series.shape, series.dtype)


def _is_flat(series: tifffile.TiffPageSeries) -> bool:
    return series.axes.replace("S", "") == "YX" and series.shape == series.keyframe.shape


def _nodata(page: tifffile.TiffPage) -> float | None:
    text = page.tags.valueof("GDAL_NODATA")
    return float(text.replace(",", ".")) if text else None


def _stored_tiles(series: tifffile.TiffPageSeries, file: Path) -> FileArray | None:
    """Return the pixels that a sparse image stores, if it has no other way to mark the rest."""
    page = series.keyframe
    if 0 not in page.databytecounts or not _is_flat(series) or _nodata(page) is not None:
        return None
    grid = page.imagelength, page.imagewidth
    sides = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, grid[1])
    counts = np.reshape(page.databytecounts, (-1, *Tiles.regular(grid, sides).counts))
    return StoredTiles(file, grid, np.dtype(bool), np.asarray(counts.any(axis=0)), sides)


def _first_image(tiff: tifffile.TiffFile, file: Path) -> tuple[Any, str]:
    """Return the samples of the first image or stack, and the letters of their axes."""
    first, count = tiff.series[0], len(_images(tiff))
    # Slices that were appended one by one are each a series to tifffile, and a stack to a viewer.
    is_appended = count > 1 and first.kind == "shaped" and len(tiff.pages) == count
    if is_appended and len({(series.shape, series.dtype) for series in tiff.series}) == 1:
        require_room(shape := (count, *first.shape), first.dtype.itemsize)
        return tiff.asarray(key=slice(None)).reshape(shape), f"I{first.axes}"
    if count > 1:
        warn(f"{file} holds {count} separate images: only the first is used")
    if first.dataoffset is None:
        require_room(first.keyframe.chunks, first.dtype.itemsize)
    return _stored(first, file), first.axes


def _require_complete(tiff: tifffile.TiffFile) -> None:
    """Refuse a file that is cut short, of which tifffile would return the part that is there."""
    series, size = tiff.series[0], tiff.filehandle.size
    pages = math.prod(series.shape) // series.keyframe.size
    described = (tiff.imagej_metadata or {}).get("images", pages)
    # A cloud-optimised file stores its first page, and that page's mask, last.
    outer = [tiff.pages[-1], *(each.keyframe for each in tiff.series[:2])]
    spans = (zip(page.dataoffsets, page.databytecounts, strict=False) for page in outer)
    end = max(map(sum, chain(*spans)), default=0)
    # The last page of a whole file links to no further one.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    (link,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    if described > pages or end > size or link >= size:
        raise InputError("the file is cut short")


def _with_one_channel_axis(samples: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Name the channel axis C. Where each channel has several samples, all become channels."""
    if "C" not in axes or "S" not in axes:
        return samples, axes.replace("S", "C")
    samples = np.moveaxis(samples, (axes.index("C"), axes.index("S")), (-2, -1))
    return samples.reshape(*samples.shape[:-2], -1), axes.replace("C", "").replace("S", "") + "C"


def _is_inverted(tiff: tifffile.TiffFile) -> bool:
    """In ImageJ, min-is-white is only a way to display the measured values."""
    tag = tiff.series[0].keyframe.tags.valueof("PhotometricInterpretation")
    return tag == PHOTOMETRIC.MINISWHITE and not tiff.is_imagej


def _pivot(samples: Any, page: tifffile.TiffPage) -> float:
    """Return the number from which a min-is-white sample is taken, to make white the highest."""
    if samples.dtype.kind != "f":
        return -1 if samples.dtype.kind == "i" else 2 ** max(8, int(page.bitspersample)) - 1
    known = samples[np.isfinite(samples) & (samples != _nodata(page))]
    return float(known.min() + known.max()) if known.size else 0.0


def _conversion(
    page: tifffile.TiffPage, pivot: float | None, is_map: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that turns the page's samples into grey or RGB."""
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return _cmyk_to_rgb
    if page.photometric == PHOTOMETRIC.CIELAB:
        return _lab_to_rgb
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEGS:
        return _ycbcr_to_rgb
    # Channels of unequal depth, as in RGB 5-6-5, come already spread over 8 bits.
    bits = 8 if np.ndim(page.bitspersample) else page.bitspersample
    # A map's few bits are classes, which its no-data value and its legend refer to.
    step = 1 if is_map and pivot is None else 255 // (2**bits - 1)
    return partial(_levels, step=step if bits < 8 else None, pivot=pivot)


def _levels(samples: np.ndarray, step: int | None, pivot: float | None) -> np.ndarray:
    """Make white the highest value, and set the levels of fewer than 8 bits `step` apart."""
    if step is not None:
        samples = samples.astype(np.uint8) * np.uint8(step)
    return samples if pivot is None else pivot - samples


def _cmyk_to_rgb(inks: np.ndarray) -> np.ndarray:
    white = full_scale(inks.dtype)
    rgb = (white - inks[..., :3]) * (1 - inks[..., 3:4] / np.float32(white))
    return (rgb if inks.dtype.kind == "f" else np.rint(rgb)).astype(inks.dtype)


def _lab_to_rgb(samples: np.ndarray) -> np.ndarray:
    import cv2

    white = full_scale(samples.dtype)
    # Lightness is unsigned and spans 0 to 100; the other two are signed and span -128 to 127.
    lab = samples.view(f"i{samples.itemsize}") * np.float32(256 / (white + 1))
    lab[..., 0] = samples[..., 0] * (100 / white)
    rgb = cv2.cvtColor(lab.reshape(-1, 1, 3), cv2.COLOR_Lab2RGB).reshape(lab.shape)
    return np.rint(white * rgb).astype(samples.dtype)


def _ycbcr_to_rgb(samples: np.ndarray) -> np.ndarray:
    import cv2

    ycrcb = samples[..., [0, 2, 1]].reshape(-1, 1, 3)
    return cv2.cvtColor(ycrcb, cv2.COLOR_YCrCb2RGB).reshape(samples.shape)
