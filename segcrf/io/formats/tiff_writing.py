"""Writing a TIFF for Fiji, napari and QGIS to open, at once or a tile at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any
from xml.dom import NotFoundErr, minidom

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, FILETYPE

from segcrf.base.errors import warn
from segcrf.base.threads import thread_count
from segcrf.io.display import Band
from segcrf.io.formats.tiff_metadata import RESOLUTION_UNITS, RGB_LABELS
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster
from segcrf.io.units import MICRONS

TIFF_TILE = 256
_CLASSIC_TIFF_BYTES = 1 << 31  # half of what its offsets reach, as compression can expand data
_TILE_BUFFER_BYTES = 1 << 26
_PAGE_NAME, _COLORMAP, _GDAL_METADATA, _GDAL_NODATA = 285, 320, 42112, 42113
_OF_OTHER_IMAGES = ("Image", "Plate", "Screen", "Dataset", "Project", "TiffData", "BinData")
_OME_TIME_UNITS = {"sec": "s", "msec": "ms", "us": "µs", "hour": "h"}


def write_tiff(
    file: Path, raster: Raster, tiles_of: Callable[[Any], Iterator[np.ndarray]] | None = None
) -> None:
    """Write a raster. With `tiles_of`, which yields an array's tiles, it is never read whole."""
    samples = raster.samples
    is_big = math.prod(samples.shape) * samples.dtype.itemsize > _CLASSIC_TIFF_BYTES
    storage: dict[str, Any] = {"compression": "zlib"}
    if tiles_of is not None:
        storage |= {
            "tile": (TIFF_TILE, TIFF_TILE),
            "compressionargs": {"level": 1},
            "maxworkers": thread_count(),
            "buffersize": _TILE_BUFFER_BYTES,
        }
    images = [(samples, _options(raster))]
    if raster.valid is not None and not raster.is_stack:  # GDAL's mask band
        mask = {"subfiletype": FILETYPE.MASK, "photometric": "mask", "metadata": None}
        images.append((raster.valid, mask))
    with tifffile.TiffWriter(file, bigtiff=is_big, byteorder="<", ome=_needs_ome(raster)) as tiff:
        for array, options in images:
            values = array if tiles_of is None else tiles_of(array)
            tiff.write(values, shape=array.shape, dtype=array.dtype, **storage, **options)
    if _needs_ome(raster) and (own := raster.placement.display.ome_xml):
        tifffile.tiffcomment(file, _grafted(own, str(tifffile.tiffcomment(file))))


def _grafted(own: str, fresh: str) -> bytes:
    """Return an input's OME-XML for its first image alone, stored as the `fresh` XML says."""
    document, layout = minidom.parseString(own), minidom.parseString(fresh)
    pixels, stored = (each.getElementsByTagNameNS("*", "Pixels")[0] for each in (document, layout))
    root, image = document.documentElement, pixels.parentNode
    channels = [each.getElementsByTagNameNS("*", "Channel") for each in (pixels, stored)]
    sizes = ([each.getAttribute(f"Size{axis}") for axis in "TCZYX"] for each in (pixels, stored))
    if next(sizes) != next(sizes) or len(channels[0]) not in (0, len(channels[1])):
        warn("the input's OME-XML is left out, since it describes other axes")
        return fresh.encode()
    assert root is not None and layout.documentElement is not None
    root.setAttribute("UUID", layout.documentElement.getAttribute("UUID"))
    if pixels.getAttribute("Type") != stored.getAttribute("Type"):
        with suppress(NotFoundErr):
            pixels.removeAttribute("SignificantBits")
    for name, value in [*stored.attributes.items(), ("BigEndian", "false")]:
        if name != "ID":
            pixels.setAttribute(name, value)
    for node in [*root.childNodes, *pixels.childNodes]:
        if node.localName in _OF_OTHER_IMAGES and node is not image and node.parentNode:
            node.parentNode.removeChild(node)
    planes = stored.getElementsByTagNameNS("*", "TiffData")[0]
    planes.tagName = pixels.tagName.replace("Pixels", "TiffData")  # with its prefix, if it has one
    pixels.insertBefore(planes, next(iter(pixels.getElementsByTagNameNS("*", "Plane")), None))
    return document.toxml("utf-8")


def _options(raster: Raster) -> dict[str, Any]:
    """Return the keywords that tell tifffile what the samples are."""
    placement, axes, shape = raster.placement, raster.axes, raster.samples.shape
    # Only from its own kind of description does Fiji take the axes and the units. That kind has
    # one order of axes, and loses those of length 1.
    is_imagej = _is_for_fiji(raster) and not _needs_ome(raster) and "YX" in axes and 1 not in shape
    has_planes = is_imagej or (_needs_ome(raster) and not placement.display.starts_with_rgb)
    has_samples = axes.endswith("C") or (axes == "CYX" and not has_planes)
    axes = axes.replace("C", "S") if has_samples else axes
    options = _color_options(raster, axes) | _resolution_options(placement)
    options["extratags"] = list(placement.geo_tags)
    if raster.nodata is not None:
        text = repr(raster.nodata).removesuffix(".0")
        options["extratags"].append((_GDAL_NODATA, "s", 0, text, True))
    if items := _band_items(placement.display.bands):
        text = f"<GDALMetadata>{items}</GDALMetadata>"
        options["extratags"].append((_GDAL_METADATA, "s", 0, text.encode(), True))
    if colormap := placement.display.colormap:
        options["extratags"].append((_COLORMAP, "H", len(colormap), colormap, False))
    if placement.legend.is_rgb and raster.is_rgb:
        options["extratags"].append((_PAGE_NAME, "s", 0, RGB_LABELS, True))
    if _needs_ome(raster):
        return options | {"metadata": {"axes": axes} | _ome_entries(placement)}
    entries = _imagej_entries(placement)
    if not is_imagej:
        return options | {"metadata": {"axes": axes} | entries}
    options["extratags"] += placement.display.imagej_tags
    pages = axes.removesuffix("S")
    description = tifffile.imagej_description(shape[: len(pages)], pages, rgb=False, **entries)
    return options | {"metadata": None, "description": description}


def _band_items(bands: tuple[Band, ...]) -> str:
    """Return GDAL's XML for what is said of each band. GDAL escapes its text twice."""
    roles = ("description", "scale", "offset", "unittype")
    return "".join(
        f'<Item name="{role.upper()}" sample="{index}" role="{role}">'
        f"{escape(escape(str(value)))}</Item>"
        for index, band in enumerate(bands)
        for role, value, usual in zip(roles, band, Band(), strict=True)
        if value not in (usual, "")
    )


def _is_for_fiji(raster: Raster) -> bool:
    placement = raster.placement
    has_layers = not raster.is_stack and (
        raster.valid is not None or (raster.alpha is not None and raster.axes == "CYX")
    )
    if placement.geo_tags or has_layers:
        return False
    return raster.is_stack or placement.imagej is not None or "unit" in _imagej_entries(placement)


def _needs_ome(raster: Raster) -> bool:
    """Whether the input was OME, or the channels come before the slices: only OME can say so."""
    fits = 1 not in raster.samples.shape and raster.samples.dtype.char in "bBhHiIfd"
    is_early = "CZ" in raster.axes or "CT" in raster.axes
    return fits and bool(raster.placement.display.ome_xml or (is_early and _is_for_fiji(raster)))


def _color_options(raster: Raster, axes: str) -> dict[str, Any]:
    if raster.palette is not None:
        return {"colormap": raster.palette[:, :3].T.astype(np.uint16) * 257}
    display = raster.placement.display
    grey = "miniswhite" if display.min_is_white else "minisblack"
    options: dict[str, Any] = {"photometric": grey}
    if "S" in axes:
        count = raster.samples.shape[axes.index("S")]
        colors = 3 if raster.is_rgb else 1
        kinds = [EXTRASAMPLE.UNSPECIFIED] * count
        if raster.alpha is not None:
            kinds[raster.alpha] = EXTRASAMPLE.UNASSALPHA
        options = {
            "photometric": "rgb" if raster.is_rgb else grey,
            "extrasamples": kinds[colors:] or None,
            "planarconfig": "contig" if axes.endswith("S") else "separate",
        }
    return options | {"iccprofile": raster.profile}


def _resolution_options(placement: Placement) -> dict[str, Any]:
    if (sizes := placement.spacing or placement.plane_spacing) is None or placement.geo_tags:
        return {"resolution": placement.dpi, "resolutionunit": "inch"} if placement.dpi else {}
    height, width = sizes[-2:]
    if math.inf in (height, width):
        return {}
    unit = RESOLUTION_UNITS.get(placement.unit or "", 1)
    return {"resolution": (1 / width, 1 / height), "resolutionunit": unit}


def _depth(placement: Placement) -> float | None:
    """Return the distance between the slices of a volume, if it is known."""
    sizes = (placement.spacing or ())[placement.is_time_lapse :]
    is_known = len(sizes) == 3 and sizes[0] < math.inf and (placement.unit or set(sizes) != {1})
    return sizes[0] if is_known else None


def _imagej_entries(placement: Placement) -> dict[str, Any]:
    entries: dict[str, Any] = {**(placement.imagej or {}), **placement.display.calibration}
    entries |= {name: _escaped(text) for name, text in entries.items() if isinstance(text, str)}
    if depth := _depth(placement):
        entries |= {"spacing": depth, "unit": "pixel"}
    is_print = placement.unit in RESOLUTION_UNITS and len(placement.spacing or ()) == 2
    is_sized = placement.spacing or placement.plane_spacing
    if placement.unit and is_sized and not placement.geo_tags and not is_print:
        entries["unit"] = _escaped(placement.unit)
    if placement.timing is not None and placement.timing.interval:
        entries["finterval"] = placement.timing.interval
        if placement.timing.unit not in ("s", "sec"):
            entries["tunit"] = _escaped(placement.timing.unit)
    return entries


def _escaped(text: str) -> str:
    return "".join(each if each.isascii() else f"\\u{ord(each):04X}" for each in text)


def _ome_entries(placement: Placement) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    if known := placement.spacing or placement.plane_spacing:
        microns = MICRONS.get(placement.unit or "")
        sizes = (_depth(placement), *known[-2:])
        for axis, size in zip("ZYX", sizes, strict=True):
            if size is not None and (microns or set(known[-2:]) != {1}):
                entries[f"PhysicalSize{axis}"] = size * (microns or 1)
                entries[f"PhysicalSize{axis}Unit"] = "µm" if microns else "pixel"
    if placement.timing is not None and placement.timing.interval:
        entries["TimeIncrement"], unit = placement.timing.interval, placement.timing.unit
        entries["TimeIncrementUnit"] = _OME_TIME_UNITS.get(unit, unit)
    return entries
