"""The image arguments that all tasks share, checked once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, channels_last, grid_spacing, mask_array, require_shape
from segcrf.base.errors import InputError, warn


@dataclass(frozen=True, eq=False)
class Scene:
    """An image as the tasks see it.

    Attributes
    ----------
    pixels : ndarray, shape (*grid, channels)
        In the caller's dtype, finite, and 0 where `mask` is False. May be a view of the caller's
        array, with any strides: never write to it.
    mask : ndarray of bool or None
        False where a pixel must influence nothing; None if every pixel counts.
    spacing : tuple of float
        The pixel size along each axis, in units of the smallest.
    """

    pixels: np.ndarray
    mask: np.ndarray | None
    spacing: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]


def checked_scene(
    image: ArrayLike, channel_axis: ChannelAxis, mask: ArrayLike | None, spacing: ArrayLike | None
) -> Scene:
    """Check an image with its mask and spacing, and mask the pixels that are not finite."""
    pixels = channels_last(image, channel_axis)
    valid = checked_mask(mask, pixels.shape[:-1])
    if pixels.dtype.kind == "f":
        valid = without_missing(valid, ~np.isfinite(pixels).all(axis=-1), "image")
    if valid is not None:
        pixels = np.where(valid[..., np.newaxis], pixels, pixels.dtype.type(0))
    return Scene(pixels, valid, grid_spacing(spacing, pixels.ndim - 1))


def checked_mask(mask: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray | None:
    """Return a boolean copy of `mask`, or None if it leaves no pixel out."""
    if mask is None:
        return None
    valid = mask_array(mask)
    require_shape(valid, shape, "mask", "the image's grid")
    if not valid.any():
        raise InputError("mask leaves no pixel: it must be True for the pixels to use")
    return None if valid.all() else valid


def without_missing(mask: np.ndarray | None, missing: np.ndarray, name: str) -> np.ndarray | None:
    """Take the `missing` pixels of the argument `name` out of `mask`, and warn of their number."""
    count = np.count_nonzero(missing if mask is None else missing & mask)
    if count == 0:
        return mask
    valid = ~missing if mask is None else mask & ~missing
    if not valid.any():
        raise InputError(f"{name} has no pixel to use: all are NaN, infinite or masked")
    warn(f"{name} is NaN or infinite at {count:,} of its pixels, which are masked")
    return valid
