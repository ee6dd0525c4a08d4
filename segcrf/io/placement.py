"""What a file says of its pixels besides their values: where they lie, and how they are shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from segcrf.base.checks import grid_spacing
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.windows import Shape
from segcrf.io.display import Display
from segcrf.io.formats.geotiff import Affine, GeoTags, decoded, moved_tags
from segcrf.io.ground import Ground, ground_of
from segcrf.io.palette import Color, palette_colors, tiff_palette
from segcrf.io.units import MICRONS, parse_spacing, unit_symbol

# Editors and scanners stamp every file with some number of dots per inch between these.
_LEAST_PRINT_DPI, _MOST_PRINT_DPI = 71, 2401
# A map whose lengths are everywhere this near to the ground's, as UTM's are, is taken at its word.
_TRUE_TO_SCALE = 0.005
_NEARLY_SQUARE = 0.02


@dataclass(frozen=True)
class Timing:
    """The time from one frame of a time-lapse to the next, if the file gives it."""

    interval: float | None = None
    unit: str = "sec"


@dataclass(frozen=True)
class Legend:
    """How to store the labels that are made of an input.

    Attributes
    ----------
    colors : mapping
        The colours that some labels had in an input.
    nodata : int or None
        The label that marked no-data in an input.
    has_palette : bool
        False for a plain grey file.
    is_rgb : bool
        Whether a file says that its colours are labels, each of the form 0xRRGGBB.
    """

    colors: Mapping[int, Color] = field(default_factory=dict)
    nodata: int | None = None
    has_palette: bool = True
    is_rgb: bool = False


@dataclass(frozen=True)
class Placement:
    """The metadata that carries over from an image to what is made of it.

    Attributes
    ----------
    spacing : tuple of float or None
        The pixel size along each axis, in `unit`. Infinite between frames that aren't neighbours.
    unit : str or None
        Such as "um" or "inch"; None if the file names none.
    is_distorted : bool
        Whether pixels differ on the ground from what the map says. `spacing` is then the middle's.
    plane_spacing : tuple of float or None
        The size of a pixel within a slice, if no distance between slices completes a `spacing`.
    geo_tags : tuple
        The georeferencing, in the form of tifffile's ``extratags``.
    timing : Timing or None
        None unless the first axis is time.
    dpi : tuple of float or None
        The print resolution across and down.
    affine : tuple or None
        The rows of the matrix from a voxel's (i, j, k, 1) to its middle in the scanner's `space`.
    nifti_header : bytes or None
        Kept whole, as programs differ in which of its affines they read.
    scan_suffix : str or None
        The extension for what is made of a medical scan; None for any other file.
    imagej : mapping or None
        The origin and display mode of an ImageJ file; None for any other file.
    """

    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    geo_tags: GeoTags = ()
    timing: Timing | None = None
    dpi: tuple[float, float] | None = None
    nifti_header: bytes | None = field(default=None, repr=False)
    imagej: Mapping[str, object] | None = None
    display: Display = field(default_factory=Display)
    legend: Legend = Legend()
    is_distorted: bool = False
    plane_spacing: tuple[float, ...] | None = None
    affine: tuple[tuple[float, ...], ...] | None = field(default=None, repr=False)
    scan_suffix: str | None = None

    @property
    def transform(self) -> Affine | None:
        """From pixel corners to the map: ``x, y = a·col + b·row + c, d·col + e·row + f``."""
        affine = decoded(self.geo_tags)["transform"] if self.geo_tags else None
        return affine and affine[:6]

    @property
    def crs(self) -> Any:
        """The map's coordinate system, as rasterio's ``CRS``; None if it names none."""
        return decoded(self.geo_tags)["crs"] if self.geo_tags else None

    @property
    def is_time_lapse(self) -> bool:
        return self.timing is not None

    @property
    def has_position(self) -> bool:
        return bool(self.geo_tags or self.scan_suffix)

    @property
    def is_calibrated(self) -> bool:
        """Whether this says more than a print resolution, so that no PNG can hold it."""
        if self.has_position or self.spacing is None:
            return self.has_position
        if self.unit not in ("inch", "cm") or len(self.spacing) > 2 or self.dpi is None:
            return True
        return not all(_LEAST_PRINT_DPI < dpi < _MOST_PRINT_DPI for dpi in self.dpi)

    @property
    def class_colors(self) -> dict[int, Color]:
        """The colours that GDAL gives the values of a band, if those are labels."""
        if not self.display.colormap or self.imagej is not None:
            return {}
        table = np.reshape(self.display.colormap, (3, -1))
        return palette_colors(tiff_palette(table), np.arange(256))

    def axes(self, ndim: int) -> str:
        """Return the letters of a grid's axes."""
        return ("TYX" if self.is_time_lapse and ndim < 4 else "TZYX")[-ndim:]

    @property
    def space(self) -> str:
        """Where a scan's x, y and z point: left or right, posterior or anterior, and superior."""
        return "RAS" if self.nifti_header else "LPS"

    def voxel_to_scan(self, space: str | None = None) -> np.ndarray:
        """Return the `affine` in its own or another `space`; or else one of spacing and origin."""
        if self.affine is not None:
            turn = 1 if space in (None, self.space) else -1
            return np.diag([turn, turn, 1, 1]) @ self.affine
        known = [size for size in self.spacing or self.plane_spacing or () if size < math.inf]
        matrix = np.diag([*known[::-1], 1.0, 1, 1, 1][:4])
        matrix[:3, 3] = -matrix.diagonal()[:3] * self.origin
        return matrix

    @property
    def is_off_plane(self) -> bool:
        """Whether a slice of a scan needs a third axis to say where it lies: ITK reads no more."""
        return self.affine is not None and any(self.affine[2][each] for each in (0, 1, 3))

    @property
    def origin(self) -> list[Any]:
        """The (x, y, z), in pixels, from which a microscope's coordinates count."""
        return [(self.imagej or {}).get(f"{axis}origin", 0) for axis in "xyz"]

    def of_one_time(self) -> "Placement":
        """Return this for one frame or volume of a time-lapse."""
        return replace(self, spacing=self.spacing and self.spacing[1:], timing=None)

    def on_grid(self, shape: Shape, spacing: Any = None) -> "Placement":
        """Return what holds for a grid of `shape`, with the caller's `spacing` if there is one.

        That is numbers, or text that may name their unit. The frames of a time-lapse stay apart
        unless it has a number for them too.
        """
        own = self if len(shape) > 2 else replace(self, timing=None)
        if len(shape) == 3 and len(self.spacing or ()) == 4:  # the caller takes time for channels
            own = self.of_one_time()
        if len(shape) == 4 and not self.is_time_lapse:
            own = replace(self, spacing=(math.inf, *(self.spacing or (1.0,) * 3)), timing=Timing())
        if spacing is None:
            return own if len(own.spacing or ()) == len(shape) else replace(own, spacing=None)
        spacing, unit = parse_spacing(spacing) if isinstance(spacing, str) else (spacing, None)
        if own.is_time_lapse and np.shape(spacing) == (len(shape) - 1,):
            spacing = (math.inf, *spacing)
        grid_spacing(spacing, len(shape))
        sizes = tuple(map(float, spacing))
        if len(sizes) == 4 and sizes[0] < math.inf:
            raise InputError(f"each time point is a volume, so {keyword('spacing')} takes Z,Y,X")
        # Numbers that repeat the file's own along rows and columns are in the file's unit.
        if unit is None and np.allclose(
            sizes[-2:], (own.spacing or own.plane_spacing or [0])[-2:], 1e-3, 0
        ):
            return replace(own, spacing=sizes)
        return replace(
            own, spacing=sizes, unit=unit, is_distorted=False, dpi=None if unit else own.dpi
        )

    def sized_by_map(self, shape: Shape) -> "Placement":
        """Return this with the size of a pixel on the ground, if it has a transform."""
        if self.transform is None:
            return self
        a, b, _, d, e, _ = self.transform
        unit, metres = self.crs.units_factor if self.crs else (None, 1)
        sizes = math.hypot(b, e), math.hypot(a, d)
        stated = replace(self, spacing=sizes, unit=unit_symbol(unit), dpi=None)
        if (ground := ground_of(self.geo_tags, shape)) is None:
            return stated
        metric = np.diag(np.square(sizes)) * metres**2
        if np.abs(ground.nodes - metric).max() < 2 * _TRUE_TO_SCALE * metric.max():
            return stated
        middle = np.sqrt(ground.metrics((np.array([shape]) - 1) / 2)[0].diagonal())
        if math.isclose(*middle, rel_tol=_NEARLY_SQUARE):
            middle[:] = math.sqrt(middle.prod())
        spacing = tuple(float(f"{size:.6g}") for size in middle)
        return replace(stated, spacing=spacing, unit="m", is_distorted=True)

    def ground(self, shape: Shape) -> Ground | None:
        """Return the sizes of the pixels of a grid of `shape`, unless `spacing` says it all."""
        return ground_of(self.geo_tags, shape) if self.is_distorted else None

    def over(self, image: "Placement") -> "Placement":
        """Return what holds for scores with this placement that were made of an `image`."""

        def detail(each: Placement) -> tuple[bool, ...]:
            is_sized = each.is_calibrated
            return each.has_position, each.is_time_lapse, is_sized and bool(each.unit), is_sized

        return replace(max(image, self, key=detail), display=image.display, legend=self.legend)

    def enlarged_to(self, image: "Placement") -> "Placement":
        """Like `over`, for scores that are smaller than the image. Only their legend holds."""
        if self.has_position and not image.has_position:
            warn("enlarged scores lose their position, and the image has none")
        return replace(image, legend=self.legend)

    def with_legend(self, **changes: Any) -> "Placement":
        return replace(self, legend=replace(self.legend, **changes))

    def from_corner(self, corner: Sequence[int]) -> "Placement":
        """Return this for the part of the image that starts at a pixel."""
        if not any(corner):
            return self
        moved = np.eye(4)
        moved[: len(corner), 3] = corner[::-1]
        affine = self.affine and _rows(self.voxel_to_scan("LPS") @ moved)
        tags = self.geo_tags and moved_tags(self.geo_tags, *corner[-2:])
        return replace(self, geo_tags=tags, affine=affine, nifti_header=None)

    def turned(self) -> "Placement":
        """Return this for the image with its rows and columns swapped."""
        spacing = self.spacing and (*self.spacing[:-2], *self.spacing[:-3:-1])
        return replace(self, spacing=spacing, dpi=self.dpi and self.dpi[::-1])


def measured(
    axes: str, sizes: Mapping[str, tuple[float, str | None]], timing: Timing | None = None
) -> Placement:
    """Return the placement of a grid, given the size and unit of a pixel along some of its `axes`.

    All sizes are converted to the unit along X. `timing` counts only if the first axis is T.
    """
    unit = unit_symbol(sizes.get("X", (0, None))[1])

    def size_along(axis: str) -> float:
        # ImageJ files often call the slices of a stack images, or nothing at all.
        size, name = sizes.get("Z" if axis in "IQ" else axis, (0.0, None))
        own = unit_symbol(name) or unit
        if own == unit:
            return abs(size)
        return abs(size) * MICRONS.get(own or "", math.nan) / MICRONS.get(unit or "", math.nan)

    is_time_lapse = axes in ("TYX", "TZYX")
    spacing = tuple(map(size_along, axes[is_time_lapse:]))
    are_given = [0 < size < math.inf for size in spacing]
    is_known = all(are_given) and (unit or set(spacing) != {1})
    if is_time_lapse:
        spacing, unit = (spacing, unit) if is_known else ((1.0,) * len(spacing), None)
        return Placement((math.inf, *spacing), unit, timing=timing or Timing())
    if unit and are_given == [False, True, True]:
        return Placement(unit=unit, plane_spacing=spacing[1:])
    return Placement(spacing, unit) if is_known else Placement()


def scanned(
    axes: str, affine: np.ndarray, unit: str | None, known: int, timing: Timing | None = None
) -> Placement:
    """Return the placement of a medical scan, whose file gives the first `known` of its sizes."""
    across, down, deep = affine[:3, :3].T
    normal = np.cross(across, down)
    # Sheared slices lie nearer to each other than the length of the step between them.
    depth = abs(deep @ normal) / (np.linalg.norm(normal) or 1)
    lengths = [np.linalg.norm(across), np.linalg.norm(down), depth][:known]
    sizes = {axis: (float(f"{size:.7g}"), unit) for axis, size in zip("XYZ", lengths, strict=False)}
    placement = measured(axes, sizes, timing)
    is_placed = depth > 0 and not placement.plane_spacing
    return replace(placement, affine=_rows(affine) if is_placed else None, scan_suffix=".nii.gz")


def _rows(matrix: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, matrix.tolist()))
