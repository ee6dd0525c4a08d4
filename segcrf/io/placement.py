"""Where a TIFF's pixels lie in the world: their size, and their place on a map."""

import math
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import tifffile

_PIXEL_SCALE = 33550
# GeoTIFF's pixel scale, tie points, transformation, key directory with its two tables of values,
# and rational polynomial coefficients.
_GEO_TAGS = (_PIXEL_SCALE, 33922, 34264, 34735, 34736, 34737, 50844)
_RESOLUTION_UNITS = {"inch": 2, "cm": 3}
_MICRONS = {"Å": 1e-4, "nm": 1e-3, "µm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_INCHES = {"inch": 1.0, "cm": 1 / 2.54}
# Editors and scanners stamp every file with some number of dots per inch between these.
_LEAST_PRINT_DPI, _MOST_PRINT_DPI = 71, 2401


@dataclass(frozen=True)
class Placement:
    """The metadata that carries over from an image to what is made of it.

    Attributes
    ----------
    spacing : tuple of float or None
        The pixel size along each axis, in `unit`.
    unit : str or None
        Such as "um" or "inch"; None if the file names none.
    geo_tags : tuple
        The georeferencing, in the form of tifffile's ``extratags``.
    """

    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    geo_tags: tuple[tuple[int, int, int, Any, bool], ...] = ()

    @property
    def is_calibrated(self) -> bool:
        """Whether this says more than a print resolution, so that only a TIFF can hold it."""
        if self.geo_tags or self.spacing is None:
            return bool(self.geo_tags)
        if self.unit not in _INCHES or len(set(self.spacing)) > 1:
            return True
        return not _LEAST_PRINT_DPI < 1 / (self.spacing[0] * _INCHES[self.unit]) < _MOST_PRINT_DPI

    def tiff_options(self) -> dict[str, Any]:
        """Return the keywords with which ``tifffile.imwrite`` stores this placement."""
        metadata: dict[str, Any] = {}
        options = {"extratags": self.geo_tags, "metadata": metadata}
        if self.spacing is None or self.geo_tags:
            return options
        if len(self.spacing) == 3:
            metadata["spacing"] = self.spacing[0]
        if len(self.spacing) == 3 or self.unit not in (None, *_RESOLUTION_UNITS):
            metadata["unit"] = self.unit or "pixel"
        return options | {
            "resolution": (1 / self.spacing[-1], 1 / self.spacing[-2]),
            "resolutionunit": _RESOLUTION_UNITS.get(self.unit or "", 1),
        }


def read_placement(tiff: tifffile.TiffFile, grid_axes: str) -> Placement:
    """Return the placement of the first image, whose axes besides its channels are `grid_axes`."""
    tags = tiff.series[0].keyframe.tags
    geo_tags = tuple(
        (tag.code, int(tag.dtype), tag.count, _storable(tag.value), True)
        for tag in tags.values()
        if tag.code in _GEO_TAGS
    )
    if _PIXEL_SCALE in tags:
        sizes, unit = dict(zip("XY", map(abs, tags[_PIXEL_SCALE].value), strict=False)), None
    elif tiff.is_ome:
        sizes, unit = _ome_sizes(tiff.ome_metadata or ""), "um"
    else:
        sizes, unit = _tag_sizes(tiff)
    # ImageJ files often call the slices of a stack images, or nothing at all.
    spacing = tuple(sizes.get("Z" if axis in "IQ" else axis, 0.0) for axis in grid_axes)
    if not all(0 < size < math.inf for size in spacing) or (not unit and set(spacing) == {1}):
        return Placement(geo_tags=geo_tags)
    return Placement(spacing, unit, geo_tags)


def _storable(value: Any) -> Any:
    # tifffile reads text in any encoding, but writes only ASCII or bytes.
    return value.encode() if isinstance(value, str) else value


def _ome_sizes(xml: str) -> dict[str, float]:
    """Return the pixel sizes that OME-XML gives, by axis, in microns."""
    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    given = {} if pixels is None else pixels.attrib
    return {
        axis: float(given.get(f"PhysicalSize{axis}", 0))
        * _MICRONS.get(given.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "ZYX"
    }


def _tag_sizes(tiff: tifffile.TiffFile) -> tuple[dict[str, float], str | None]:
    """Return the pixel sizes that the resolution tags and an ImageJ-style description give."""
    page = tiff.series[0].keyframe
    sizes = {}
    for axis in "XY":
        pixels, length = page.tags.valueof(f"{axis}Resolution", (0, 1))
        sizes[axis] = length / pixels if pixels else 0.0
    description = tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]
    # ImageJ leaves out a slice spacing of one unit.
    depth = description.get("spacing", 1.0 if "unit" in description else None)
    if isinstance(depth, int | float):
        sizes["Z"] = abs(float(depth))
    unit_names = {code: name for name, code in _RESOLUTION_UNITS.items()}
    return sizes, description.get("unit", unit_names.get(page.resolutionunit))
