"""A decoded file, before it is taken as an image, labels, scores or scribbles."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from segcrf.base.checks import ChannelAxis
from segcrf.io.placement import Placement


@dataclass(frozen=True, eq=False)
class Raster:
    """The numbers in a file, upright, and what its metadata says of them.

    Attributes
    ----------
    samples : ndarray
        As stored: indices if there is a `palette`, and with the axes in the file's order.
    channel_axis : int, None or "auto"
        "auto" if the file doesn't say.
    has_alpha : bool
        Whether the last channel is opacity.
    palette : ndarray of uint8, shape (entries, 4), or None
        The colour and opacity of each index.
    to_shown : callable
        Turns channels-last samples, without alpha, into the grey or RGB that a viewer shows.
    is_lossy : bool
        Whether compression has changed the values.
    nodata : float or None
        The value that marks a missing pixel.
    """

    samples: np.ndarray
    channel_axis: ChannelAxis
    has_alpha: bool = False
    palette: np.ndarray | None = None
    to_shown: Callable[[np.ndarray], np.ndarray] = np.asarray
    is_lossy: bool = False
    nodata: float | None = None
    placement: Placement = field(default_factory=Placement)


def upright(samples: np.ndarray, orientation: int, rows: int = 0) -> np.ndarray:
    """Undo an EXIF or TIFF `orientation`. The columns are the axis after the axis `rows`."""
    if orientation in (5, 6, 7, 8):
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
