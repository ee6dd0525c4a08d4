"""Reading a `Placement` from a TIFF's tags, and from ImageJ's and OME's descriptions."""

import re
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from segcrf.io.display import Display
from segcrf.io.formats.geotiff import geo_tags_of
from segcrf.io.placement import Legend, Placement, Timing, measured
from segcrf.io.units import MICRONS, unit_symbol

RESOLUTION_UNITS = {"inch": 2, "cm": 3}
RGB_LABELS = "labels as 0xRRGGBB"  # the name of such a page
_APERIO_MICRONS = re.compile(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)")
_LEAST_DPI = 10  # writers that know no resolution store 1 pixel an inch, or a centimetre
_KEPT_FROM_IMAGEJ = ("xorigin", "yorigin", "zorigin", "mode")
# ImageJ stores signed 16-bit values, as of a CT scan, with 32,768 added and a function to undo it.
_CALIBRATION = re.compile(r"cf|c\d|vunit|zeroclip|min|max")


def read_placement(tiff: tifffile.TiffFile, grid_axes: str) -> Placement:
    """Return the placement of the first image, whose axes besides its channels are `grid_axes`."""
    page = tiff.series[0].keyframe
    if tiff.is_ome:
        placement = _from_ome(tiff.ome_metadata or "", grid_axes)
    else:
        placement = _from_tags(tiff, grid_axes)
    if page.is_svs and (found := _APERIO_MICRONS.search(page.description)):
        placement = measured(
            grid_axes, dict.fromkeys("YX", (float(found[1].replace(",", ".")), "um"))
        )
    legend = Legend(is_rgb=page.tags.valueof("PageName") == RGB_LABELS)
    return replace(placement, geo_tags=geo_tags_of(page), legend=legend)


def read_display(tiff: tifffile.TiffFile) -> Display:
    """Return what the first image's values stand for."""
    page, entries = tiff.series[0].keyframe, tiff.imagej_metadata or {}
    shown: dict[str, Any] = {name: entries[name] for name in ("LUTs", "Ranges") if name in entries}
    if "Labels" in entries:  # after its first line, a slice's label may be a whole DICOM header
        shown["Labels"] = [str(text).partition("\n")[0] for text in np.ravel(entries["Labels"])]
    return Display(
        page.iccprofile,
        calibration={name: entries[name] for name in entries if _CALIBRATION.fullmatch(name)},
        starts_with_rgb=page.photometric == tifffile.PHOTOMETRIC.RGB,
        imagej_tags=tifffile.imagej_metadata_tag(shown, "<"),
        ome_xml=tiff.ome_metadata if tiff.series[0].kind == "ome" else None,
    )


def _from_ome(xml: str, grid_axes: str) -> Placement:
    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    given = {} if pixels is None else pixels.attrib
    sizes = {}
    for axis in "ZYX":
        size = float(given.get(f"PhysicalSize{axis}", 0))
        unit = unit_symbol(given.get(f"PhysicalSize{axis}Unit", "um")) or ""
        sizes[axis] = (size * MICRONS[unit], "um") if unit in MICRONS else (size, unit)
    interval = _number(given.get("TimeIncrement"))
    return measured(grid_axes, sizes, Timing(interval, given.get("TimeIncrementUnit", "s")))


def _from_tags(tiff: tifffile.TiffFile, grid_axes: str) -> Placement:
    """Read the resolution tags, and a description with ImageJ's entries."""
    page = tiff.series[0].keyframe
    entries = tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]
    print_unit = {code: name for name, code in RESOLUTION_UNITS.items()}.get(page.resolutionunit)
    unit = _text(entries, "unit") or print_unit
    sizes = {}
    for axis, own_unit in ("X", unit), ("Y", _text(entries, "yunit")):
        pixels, length = page.tags.valueof(f"{axis}Resolution", (0, 1))
        sizes[axis] = (length / pixels if pixels else 0.0, own_unit)
    sizes["Z"] = (_number(entries.get("spacing")) or 0.0, _text(entries, "zunit"))
    timing = Timing(_number(entries.get("finterval")), _text(entries, "tunit") or "sec")
    placement = measured(grid_axes, sizes, timing)
    if print_unit and unit == print_unit and placement.spacing and grid_axes == "YX":
        down, across = (MICRONS["inch"] / MICRONS[unit] / size for size in placement.spacing)
        placement = replace(placement, dpi=(across, down))
        if max(across, down) < _LEAST_DPI and "unit" not in entries:
            placement = Placement()
    if placement.plane_spacing and "unit" not in entries:
        placement = Placement()  # a print resolution says nothing of a stack
    kept = {name: entries[name] for name in _KEPT_FROM_IMAGEJ if name in entries}
    return replace(placement, imagej=kept if tiff.is_imagej else None)


def _text(entries: dict[str, Any], name: str) -> str | None:
    """ImageJ escapes what isn't ASCII as Java does."""
    text = str(entries.get(name) or "")
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), text) or None


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
