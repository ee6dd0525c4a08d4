"""TIFF: stacks, bands, and the colour spaces that tifffile leaves to its caller."""

import math
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from segcrf.base.errors import InputError, warn
from segcrf.io.placement import Placement, read_placement
from segcrf.io.raster import Raster, full_scale, upright
from segcrf.io.reading import require_countable, require_room

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_IMAGEJ_DTYPES = ("uint8", "uint16", "float32")


def read_tiff(file: Path) -> Raster:
    """Decode the first image of a TIFF, with all its slices and bands."""
    with tifffile.TiffFile(file) as tiff:
        page = tiff.series[0].keyframe
        samples, axes = _first_image(tiff, file)
        if "YX" in axes:
            samples = upright(samples, page.tags.valueof("Orientation", 1), axes.index("YX"))
        return raster_of(tiff, *_with_one_channel_axis(samples, axes))


def raster_of(tiff: tifffile.TiffFile, samples: np.ndarray, axes: str) -> Raster:
    """Return the `samples` of a TIFF's first image with what the file says of them."""
    page = tiff.series[0].keyframe
    # In ImageJ a palette only tints the display of measured values.
    has_palette = page.photometric == PHOTOMETRIC.PALETTE and not tiff.is_imagej
    nodata = page.tags.valueof("GDAL_NODATA")
    return Raster(
        samples,
        channel_axis=axes.index("C") if "C" in axes else "auto" if "Q" in axes else None,
        has_alpha=bool(page.extrasamples) and page.extrasamples[-1] in _ALPHAS,
        palette=_palette(np.asarray(page.colormap)) if has_palette else None,
        to_shown=_conversion(page),
        is_lossy=page.compression in _JPEGS,
        nodata=None if nodata is None else float(nodata),
        placement=read_placement(tiff, axes.replace("C", "")),
    )


def write_tiff(
    file: Path,
    samples: np.ndarray,
    axes: str,
    placement: Placement,
    *,
    has_alpha: bool = False,
    palette: np.ndarray | None = None,
) -> None:
    """Write `samples`, whose `axes` are among Z, Y, X and C, for Fiji, napari and QGIS to open."""
    options = layout_options(samples.shape, axes, placement, has_alpha=has_alpha, palette=palette)
    # Only from its own kind of description does Fiji take the unit and the slice spacing.
    is_for_fiji = "Z" in axes or "unit" in options["metadata"]
    imagej = is_for_fiji and axes in ("YX", "ZYX", "ZCYX") and samples.dtype.name in _IMAGEJ_DTYPES
    imagej &= 1 not in samples.shape  # ImageJ's layout loses an axis of length 1
    tifffile.imwrite(file, samples, imagej=imagej, compression="zlib", **options)


def layout_options(
    shape: tuple[int, ...],
    axes: str,
    placement: Placement,
    *,
    has_alpha: bool = False,
    palette: np.ndarray | None = None,
) -> dict[str, Any]:
    """Return the keywords that tell ``tifffile.imwrite`` what the samples are."""
    channels = shape[axes.index("C")] if "C" in axes else 1
    options = placement.tiff_options()
    if axes.endswith("C") or axes == "CYX":  # the channels are the samples of each page
        is_rgb = channels - has_alpha == 3
        extras = [EXTRASAMPLE.UNSPECIFIED] * (channels - has_alpha - (3 if is_rgb else 1))
        options["extrasamples"] = extras + [EXTRASAMPLE.UNASSALPHA] * has_alpha or None
        options["planarconfig"] = "contig" if axes.endswith("C") else "separate"
        options["photometric"] = "rgb" if is_rgb else "minisblack"
        axes = axes.replace("C", "S")
    elif palette is None:
        options["photometric"] = "minisblack"
    else:
        options["colormap"] = palette.T.astype(np.uint16) * 257
    options["metadata"]["axes"] = axes
    return options


def _first_image(tiff: tifffile.TiffFile, file: Path) -> tuple[np.ndarray, str]:
    """Return the samples of the first image or stack, and the letters of their axes."""
    first, count = tiff.series[0], len(tiff.series)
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
    require_complete(tiff)
    if is_appended:
        return tiff.asarray(key=slice(None)).reshape(shape), axes
    if count > 1:
        warn(f"{file} holds {count} separate images: only the first is used")
    return first.asarray(), axes


def require_complete(tiff: tifffile.TiffFile) -> None:
    """Refuse a file that is cut short, of which tifffile would return the part that is there."""
    series, size = tiff.series[0], tiff.filehandle.size
    pages = math.prod(series.shape) // series.keyframe.size
    described = (tiff.imagej_metadata or {}).get("images", pages)
    last = tiff.pages[-1]
    end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=False)), default=0)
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


def _palette(colormap: np.ndarray) -> np.ndarray:
    # The standard asks for 16 bits an entry, but some writers store 8.
    colors = colormap.T >> 8 if colormap.max() > 255 else colormap.T
    return np.column_stack([colors, np.full(len(colors), 255)]).astype(np.uint8)


def _conversion(page: tifffile.TiffPage) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that turns the page's samples into grey or RGB."""
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return _cmyk_to_rgb
    if page.photometric == PHOTOMETRIC.CIELAB:
        return _lab_to_rgb
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEGS:
        return _ycbcr_to_rgb
    # tifffile also reports min-is-white for a file that lacks the tag.
    is_inverted = page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE
    # Channels of unequal depth, as in RGB 5-6-5, come already spread over 8 bits.
    bits = 8 if np.ndim(page.bitspersample) else page.bitspersample
    return partial(_levels, bits=bits, is_inverted=is_inverted)


def _levels(samples: np.ndarray, bits: int, is_inverted: bool) -> np.ndarray:
    """Make white the highest value, and spread fewer than 8 bits over 0 to 255."""
    if bits < 8:
        samples, bits = samples.astype(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
    if not is_inverted:
        return samples
    if samples.dtype.kind == "f":
        finite = samples[np.isfinite(samples)]
        return finite.min() + finite.max() - samples
    return ~samples if samples.dtype.kind == "i" else (2 ** int(bits) - 1) - samples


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
