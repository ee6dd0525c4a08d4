"""The image arguments that all tasks share, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import integer_array, mask_array
from segcrf.base.errors import InputError, keyword
from segcrf.base.patches import patch_windows
from segcrf.base.windows import Shape, Window, whole

# An index array for each axis of a grid. They broadcast against each other.
Points: TypeAlias = Sequence[np.ndarray]


class Blemishes(Protocol):
    """Faults, such as hot pixels, that can be mended in any window with `halo` pixels round it."""

    halo: ClassVar[int]

    def removed(self, pixels: np.ndarray, mask: np.ndarray | None, place: Window) -> np.ndarray:
        """Return `pixels`, which lie at `place`, or a mended copy."""


class Image(Protocol):
    """Pixels that can be read in parts: a `Scene` in memory, or a file that is too large for it."""

    @property
    def shape(self) -> Shape: ...

    @property
    def spacing(self) -> tuple[float, ...]: ...

    def crop(self, window: Window) -> "Scene":
        """Return the pixels of a window, whose slices may have steps."""

    def at(self, points: Points) -> tuple[np.ndarray, np.ndarray | None]:
        """Return some pixels, with their part of the mask."""

    def overview(self, window: Window) -> "Scene":
        """Return a window, thinned by steps if it can't be held whole."""

    def patches(self) -> list["Scene"]:
        """Return parts at full resolution from all over the image; a small image is one part."""

    def with_channels(self, channels: list[int]) -> "Image":
        """Return the image with only these channels."""

    def without(self, blemishes: Blemishes) -> "Image":
        """Return the image with these mended."""


@dataclass(frozen=True, eq=False)
class Scene:
    """An image, or a window of one, as the tasks see it.

    Attributes
    ----------
    pixels : ndarray, shape (*grid, channels)
        In the caller's dtype, finite, and 0 where `mask` is False. May be a view of the caller's
        array, with any strides: never write to it.
    mask : ndarray of bool or None
        False where a pixel must influence nothing; None if every pixel counts.
    spacing : tuple of float
        The pixel size along each axis, in units of the smallest.
    window : tuple of slices
        Where the pixels lie in the image that they were cropped from. The slices may have steps.
    """

    pixels: np.ndarray
    mask: np.ndarray | None
    spacing: tuple[float, ...]
    window: Window = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "window", self.window or whole(self.shape))

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[:-1]

    def crop(self, window: Window) -> "Scene":
        steps = [side.step or 1 for side in window]
        return Scene(*self.at(window), stretched(self.spacing, steps), window)

    overview = crop

    def at(self, points: Points | Window) -> tuple[np.ndarray, np.ndarray | None]:
        return self.pixels[*points], None if self.mask is None else self.mask[*points]

    def patches(self) -> list["Scene"]:
        return list(map(self.crop, patch_windows(self.shape, self.mask)))

    def with_channels(self, channels: list[int]) -> "Scene":
        return replace(self, pixels=self.pixels[..., channels])

    def without(self, blemishes: Blemishes) -> "Scene":
        pixels = blemishes.removed(self.pixels, self.mask, whole(self.shape))
        return self if pixels is self.pixels else replace(self, pixels=pixels)

    def valid_pixels(self) -> np.ndarray:
        """Return the pixels that count, as ``(n, channels)``."""
        if self.mask is None:
            return self.pixels.reshape(-1, self.pixels.shape[-1])
        return self.pixels[self.mask]


def stretched(spacing: Sequence[float], factors: Sequence[float]) -> tuple[float, ...]:
    """Return the spacing of a grid whose cells are `factors` times as long."""
    sizes = [size * factor for size, factor in zip(spacing, factors, strict=True)]
    return tuple(size / min(sizes) for size in sizes)


def checked_channels(channels: ArrayLike, image: Image) -> list[int]:
    """Return one or more numbers of the image's channels."""
    count = image.crop(whole((1,) * len(image.shape))).pixels.shape[-1]
    picked = integer_array(np.ravel(channels), "channels").tolist() if np.size(channels) else []
    if not picked or len(set(picked) & set(range(count))) < len(picked):
        raise InputError(
            f"{keyword('channels')} must be distinct numbers from 0 to {count - 1}, the image's "
            f"last channel; got {picked}"
        )
    return picked


def checked_mask(mask: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray | None:
    """Return a boolean copy of `mask`, or None if it leaves no pixel out."""
    if mask is None:
        return None
    valid = mask_array(mask, shape)
    if not valid.any():
        raise InputError("mask leaves no pixel: it must be True for the pixels to use")
    return None if valid.all() else valid
