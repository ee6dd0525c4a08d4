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
from segcrf.base.windows import whole
from segcrf.io.formats.file_arrays import (
    FileArray,
    Marked,
    TiffSegments,
    Uncompressed,
    Written,
    needs_own_decoding,
)
from segcrf.io.formats.reading import reading, require_countable, require_room
from segcrf.io.formats.tiff_metadata import read_display, read_placement
from segcrf.io.palette import tiff_palette
from segcrf.io.raster import Raster, can_hold, full_scale, upright

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)

# tifffile remarks on valid files, such as those whose no-data value is the lowest float.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(file: Path) -> Raster:
    """Decode the first image of a TIFF, with all its slices and bands."""
    with tifffile.TiffFile(file) as tiff:
        samples, axes = _with_one_channel_axis(*_first_image(tiff, file))
        raster = _raster_of(tiff, samples, axes)
        if raster.valid is not None:
            valid = raster.valid.read(whole(raster.valid.shape))
            raster = replace(raster, valid=None if valid.all() else valid)
        orientation = tiff.series[0].keyframe.tags.valueof("Orientation", 1)
    return upright(raster, orientation, axes.index("YX")) if "YX" in axes else raster


def open_tiff(file: Path) -> Raster:
    """Like `read_tiff`, but the samples are a `FileArray` if parts of them make sense alone."""
    with tifffile.TiffFile(file) as tiff:
        series, *others = _images(tiff)
        page = series.keyframe
        if not (
            page.tags.valueof("Orientation", 1) != 1
            or {"C", "S"} <= set(series.axes)
            or (_is_inverted(tiff) and series.dtype.kind == "f")
            or (others and others[0].shape == series.shape)
            or (series.dataoffset is None and not TiffSegments.can_read(series))
        ):
            _require_complete(tiff)
            if series.dataoffset is None:
                require_room(page.chunks, series.dtype.itemsize)
            return _raster_of(tiff, _stored(tiff), series.axes.replace("S", "C"))
    return read_tiff(file)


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
    # Fewer than 8 bits are no measurement, and are written as they are shown.
    if np.min(page.bitspersample) >= 8:
        display = replace(display, min_is_white=min_is_white, pivot=pivot)
    is_spread = np.min(page.bitspersample) < 8 and not placement.geo_tags
    if page.colormap is not None and not has_palette and not is_spread:
        table = np.pad(page.colormap, [(0, 0), (0, max(0, 256 - page.colormap.shape[1]))])
        display = replace(display, colormap=tuple(table.ravel().tolist()))
    valid = _mask_band(tiff) or _written_part(tiff)
    return Raster(
        samples,
        channel_axis=axes.index("C") if "C" in axes else "auto" if "Q" in axes else None,
        alpha=alpha,
        is_premultiplied=alpha is not None and alphas[alpha] == EXTRASAMPLE.ASSOCALPHA,
        palette=tiff_palette(np.asarray(page.colormap)) if has_palette else None,
        to_shown=_conversion(page, pivot, is_map=bool(placement.geo_tags)),
        is_lossy=page.compression in _JPEGS,
        nodata=_nodata(page),
        valid=valid,
        is_sparse=isinstance(valid, Written),
        nan_is_nodata=True,
        placement=replace(placement, display=display),
    )


def _images(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """Return the series that aren't the mask of another."""
    return [tiff.series[0], *(each for each in tiff.series[1:] if not each.keyframe.is_mask)]


def _stored(tiff: tifffile.TiffFile, index: int = 0) -> FileArray:
    series, file = tiff.series[index], Path(tiff.filehandle.path)
    if series.dataoffset is not None and not _has_gaps(series.keyframe):
        stored = series.dtype.newbyteorder(tiff.byteorder)
        return Uncompressed(file, series.shape, stored, series.dataoffset)
    fill = _nodata(series.keyframe)
    if series.keyframe.compression == COMPRESSION.LERC and fill is None:
        fill = math.nan
    fill = fill if fill is not None and can_hold(series.dtype, fill) else 0
    return TiffSegments(file, series.shape, series.dtype, index, fill)


def _nodata(page: tifffile.TiffPage) -> float | None:
    text = page.tags.valueof("GDAL_NODATA")
    return float(text.replace(",", ".")) if text else None


def _has_gaps(page: tifffile.TiffPage) -> bool:
    return 0 in page.databytecounts


def _mask_band(tiff: tifffile.TiffFile) -> FileArray | None:
    """Return the mask that GDAL keeps for a flat image, in its file or in one beside it."""
    page = tiff.series[0].keyframe
    grid = (page.imagelength, page.imagewidth)
    for index, series in enumerate(tiff.series[1:], 1):
        if series.keyframe.is_mask and _is_on(series, grid):
            return _per_pixel(Marked, tiff, index)
    for suffix in (".msk", ".MSK"):
        if (sidecar := Path(tiff.filehandle.path + suffix)).is_file():
            with reading(sidecar, "a mask"), tifffile.TiffFile(sidecar) as beside:
                if not _is_on(beside.series[0], grid):
                    raise InputError("this mask is not of its image's size")
                return _per_pixel(Marked, beside)
    return None


def _written_part(tiff: tifffile.TiffFile) -> FileArray | None:
    """Return the pixels that a flat image stores, if it has no other way to mark the rest."""
    series = tiff.series[0]
    page = series.keyframe
    is_lerc = page.compression == COMPRESSION.LERC and series.dtype.kind != "f"
    may_lack = _has_gaps(page) or (is_lerc and not set(page.extrasamples) & set(_ALPHAS))
    is_flat = _is_on(series, (page.imagelength, page.imagewidth))
    return _per_pixel(Written, tiff) if may_lack and is_flat and _nodata(page) is None else None


def _is_on(series: tifffile.TiffPageSeries, grid: tuple[int, int]) -> bool:
    return series.axes.replace("S", "") == "YX" and series.keyframe.shaped[2:4] == grid


def _per_pixel(kind: type[Marked], tiff: tifffile.TiffFile, index: int = 0) -> Marked:
    bands, series = _stored(tiff, index), tiff.series[index]
    axis = series.axes.index("S") if "S" in series.axes else None
    return kind(bands.path, series.keyframe.shaped[2:4], np.dtype(bool), bands, axis)


def _first_image(tiff: tifffile.TiffFile, file: Path) -> tuple[np.ndarray, str]:
    """Return the samples of the first image or stack, and the letters of their axes."""
    first, count = tiff.series[0], len(_images(tiff))
    # Slices that were appended one by one are each a series to tifffile, and a stack to a viewer.
    is_appended = count > 1 and first.kind == "shaped" and len(tiff.pages) == count
    is_appended &= len({(series.shape, series.dtype) for series in tiff.series}) == 1
    shape, axes = first.shape, first.axes
    if is_appended:
        shape, axes = (count, *shape), f"I{axes}"
    require_room(shape, first.dtype.itemsize)
    require_countable(
        [length for axis, length in zip(axes, shape, strict=True) if axis not in "CS"]
    )
    _require_complete(tiff)
    if is_appended:
        return tiff.asarray(key=slice(None)).reshape(shape), axes
    if count > 1:
        warn(f"{file} holds {count} separate images: only the first is used")
    page = first.keyframe
    if (_has_gaps(page) or needs_own_decoding(page)) and TiffSegments.can_read(first):
        return _stored(tiff).read(whole(shape)), axes
    return first.asarray(), axes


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
