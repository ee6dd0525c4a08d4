"""The content of a file: what each reader returns, and what each writer takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from segcrf.base.checks import ChannelAxis
from segcrf.io.placement import Placement

ROUNDING = 1e-5  # of a no-data value that was printed with six digits
_TURNED = (5, 6, 7, 8)  # the orientations that swap rows and columns


@dataclass(frozen=True, eq=False)
class Raster:
    """The numbers in a file, upright, and what its metadata says of them.

    Attributes
    ----------
    samples : ndarray
        As stored: indices if there is a `palette`, and with the axes in the file's order.
    channel_axis : int, None or "auto"
        "auto" if the file doesn't say.
    alpha : int or None
        Which channel is opacity, counted from 0.
    is_premultiplied : bool
        Whether the other channels are multiplied by the opacity.
    palette : ndarray of uint8, shape (entries, 4), or None
        The colour and opacity of each index.
    to_shown : callable
        Turns channels-last samples, without alpha, into the grey or RGB that a viewer shows.
    is_lossy : bool
        Whether compression has changed the values.
    nodata : float or None
        The value that marks a missing pixel.
    valid : array of bool or None
        The mask band of a flat image: False where a pixel is missing.
    is_sparse : bool
        Whether `valid` says only which parts the file stores. In labels, the others are 0.
    nan_is_nodata : bool
        Whether NaN is no-data, as in maps and scans. In a bare array it is a hole to fill.
    """

    samples: np.ndarray
    channel_axis: ChannelAxis
    alpha: int | None = None
    is_premultiplied: bool = False
    palette: np.ndarray | None = None
    to_shown: Callable[[np.ndarray], np.ndarray] = np.asarray
    is_lossy: bool = False
    nodata: float | None = None
    valid: Any = None
    is_sparse: bool = False
    nan_is_nodata: bool = False
    placement: Placement = field(default_factory=Placement)

    @property
    def axes(self) -> str:
        """The letters of the axes, with C for the channels. `channel_axis` must be known."""
        ndim, axis = len(self.samples.shape), self.channel_axis
        if not isinstance(axis, int):
            return self.placement.axes(ndim)
        grid = self.placement.axes(ndim - 1)
        return f"{grid[: axis % ndim]}C{grid[axis % ndim :]}"

    @property
    def is_stack(self) -> bool:
        return len(self.axes.replace("C", "")) > 2

    @property
    def channels(self) -> int:
        return self.samples.shape[self.channel_axis] if isinstance(self.channel_axis, int) else 1

    @property
    def colors(self) -> int:
        """The number of channels besides alpha."""
        return self.channels - (self.alpha is not None)

    @property
    def has_transparency(self) -> bool:
        has_clear_entry = self.palette is not None and self.palette[:, 3].min() < 255
        return self.alpha is not None or bool(has_clear_entry)

    @property
    def is_rgb(self) -> bool:
        display = self.placement.display
        has_three = self.colors == 3 or (self.colors > 3 and display.starts_with_rgb)
        return has_three and self.alpha not in (0, 1, 2) and not display.min_is_white

    @property
    def profile(self) -> bytes | None:
        """The colour profile, if it suits the channels."""
        return self.placement.display.profile_for(3 if self.is_rgb else 1)

    def has_band_for(self, grid: tuple[int, ...]) -> bool:
        """Whether a mask band fits `grid`. With a caller's choice of axes it may not."""
        return self.valid is not None and self.valid.shape in (grid, grid[-2:])


def upright(raster: Raster, orientation: int, rows: int = 0) -> Raster:
    """Undo an EXIF or TIFF `orientation`. The columns are the axis after the axis `rows`."""
    if orientation == 1 or raster.placement.geo_tags:  # a position is that of the stored pixels
        return raster
    return replace(
        raster,
        samples=_upright(raster.samples, orientation, rows),
        valid=None if raster.valid is None else _upright(raster.valid, orientation, 0),
        placement=raster.placement.turned() if orientation in _TURNED else raster.placement,
    )


def on_axes_of(raster: Raster, image: Placement | None) -> Raster:
    """Reorder the voxels of a scan that covers an `image` but stores it another way round."""
    own, shape = raster.placement, raster.samples.shape
    if not (own.affine and image and image.affine) or raster.axes not in ("ZYX", "TZYX"):
        return raster
    # From the image's (k, j, i) to the raster's.
    to_own = np.linalg.solve(own.voxel_to_scan("RAS"), image.voxel_to_scan("RAS"))[2::-1]
    steps, start = to_own[:, 2::-1], to_own[:, 3]
    is_flipped = steps.sum(axis=1) < 0
    is_turn = np.allclose(np.sort(np.abs(steps)), (0, 0, 1), atol=1e-3)
    if not (is_turn and np.allclose(start, is_flipped * (np.array(shape[-3:]) - 1), atol=0.5)):
        return raster
    flipped = np.flip(raster.samples, tuple(np.flatnonzero(is_flipped) - 3))
    samples = np.moveaxis(flipped, (-3, -2, -1), np.abs(steps).argmax(axis=1) - 3)
    return replace(raster, samples=samples, placement=replace(image, display=own.display))


def _upright(samples: np.ndarray, orientation: int, rows: int) -> np.ndarray:
    if orientation in _TURNED:
        samples = samples.swapaxes(rows, rows + 1)
    if orientation in (3, 4, 7, 8):
        samples = np.flip(samples, rows)
    if orientation in (2, 3, 6, 7):
        samples = np.flip(samples, rows + 1)
    return samples


def full_scale(dtype: np.dtype) -> float:
    """Return the value that means white, or opaque, in an image of this dtype."""
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1.0


def with_depth(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Return `values` in another dtype, with white still white."""
    target = np.dtype(dtype)
    if values.dtype == target:
        return values
    shares = np.nan_to_num(values / np.float32(full_scale(values.dtype))).clip(0, 1)
    scaled = shares if target.kind == "f" else np.rint(shares * full_scale(target))
    return scaled.astype(target)


def can_hold(dtype: np.dtype, value: float) -> bool:
    """Whether samples of this dtype can have a no-data `value`."""
    if dtype.kind == "f":
        return not abs(value) > float(np.finfo(dtype).max) * (1 + ROUNDING) or math.isinf(value)
    lowest = np.iinfo(dtype).min if dtype.kind in "iu" else 0
    return float(value).is_integer() and lowest <= value <= full_scale(dtype)
