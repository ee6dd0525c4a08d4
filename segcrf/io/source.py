"""An input of a task, from any kind of array or file, read a window at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from segcrf.base import patches
from segcrf.base.checks import ChannelAxis, channel_index, grid_spacing, mask_array, real_array
from segcrf.base.scene import Blemishes, Points, Scene, stretched
from segcrf.base.threads import each_alone
from segcrf.base.windows import Shape, Window, extent, grown, thinned, whole, within
from segcrf.io import scattered
from segcrf.io.image_file import (
    ImageFile,
    as_image,
    channels_of,
    grid_shape,
    narrowed,
    placement_of,
    stored_channel_axis,
    with_nodata,
)
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster
from segcrf.io.scattered import Picked


@dataclass(frozen=True, eq=False)
class Source:
    """Windows of an image, with what they mean. Once `surveyed`, it is an `Image` for the tasks.

    Attributes
    ----------
    name : str
        Of the argument, for messages.
    part : callable
        Gives any window that has no steps. It must pickle, to be sent to workers.
    may_leave_out : bool
        Whether it takes a look at the pixels to know that all of them count.
    has_voids : bool
        Whether its file declares no-data or, once surveyed, has some.
    is_partial : bool
        Once surveyed, whether any pixel is left out. Every window then has a mask, so that filters
        round as they would on the whole image.
    windows : sequence of windows
        Once surveyed, those of its `patches`.
    each : callable
        Runs a job on each of some windows, as the strategy does.
    """

    name: str
    shape: Shape
    placement: Placement
    part: Callable[[Window], ImageFile]
    may_leave_out: bool = False
    has_voids: bool = False
    is_partial: bool = False
    windows: Sequence[Window] = ()
    each: Callable[..., list[Any]] = each_alone

    @classmethod
    def of(cls, image: ImageFile, name: str = "image") -> "Source":
        """Return an image that is in memory."""
        may_leave_out = image.mask is not None or image.pixels.dtype.kind == "f"
        has_voids = image._nodata is not None or image._voids is not None
        part = partial(_part_of_image, image)
        return cls(name, grid_shape(image), placement_of(image), part, may_leave_out, has_voids)

    @classmethod
    def of_samples(cls, given: Any, name: str, axis: int | None, grid: Shape) -> "Source":
        """Return an array, or a file's `Raster`, whose axes before the `grid` have length 1."""
        if not isinstance(given, Raster):
            part = partial(_part_of_array, given, name, axis)
            return cls(name, grid, Placement(), part, given.dtype.kind == "f")
        marks = given.alpha, given.palette, given.nodata, given.valid
        may_leave_out = given.samples.dtype.kind == "f" or any(at is not None for at in marks)
        part, placement = partial(_part_of_raster, given, name, axis), given.placement.on_grid(grid)
        return cls(name, grid, placement, part, may_leave_out, given.nodata is not None)

    @classmethod
    def of_image(cls, given: Any, name: str, channel_axis: ChannelAxis) -> "Source":
        """Like `of_samples`, with the axes of an image."""
        is_file = isinstance(given, Raster)
        shape = given.samples.shape if is_file else given.shape
        find = partial(stored_channel_axis, given) if is_file else partial(channel_index, shape)
        axis = find(channel_axis)
        return cls.of_samples(given, name, axis, tuple(n for i, n in enumerate(shape) if i != axis))

    @property
    def spacing(self) -> tuple[float, ...]:
        return grid_spacing(self.placement.spacing, len(self.shape))

    def image(self, window: Window | None = None) -> ImageFile:
        """Return a window, or all, as `open_image` would."""
        part = self.part(window or whole(self.shape))
        return replace(part, spacing=self.placement.spacing, _placement=self.placement)

    def corner(self) -> ImageFile:
        """Return one pixel, which shows the dtype and the channels."""
        return self.image(whole((1,) * len(self.shape)))

    def changed(self, change: Callable[[ImageFile, Window], ImageFile], **fields: Any) -> "Source":
        """Return a source each of whose windows has gone through `change`."""
        return replace(self, part=partial(_changed, self.part, change), **fields)

    def made(self, make: Callable[[ImageFile, Window], ImageFile]) -> "Source":
        """Like `changed`, for an output: `make` also sees the metadata, and says what holds."""
        part = partial(_changed, self.image, make)
        return replace(self, part=part, placement=placement_of(part(whole((1,) * len(self.shape)))))

    def masked(self, mask: Any) -> "Source":
        """Leave out the pixels where an array on the grid is 0."""
        return self.changed(partial(_masked, mask), may_leave_out=True)

    def with_nodata(self, nodata: float) -> "Source":
        return self.changed(partial(_with_nodata, nodata), may_leave_out=True, has_voids=True)

    def with_spacing(self, spacing: Any) -> "Source":
        return replace(self, placement=self.placement.on_grid(self.shape, spacing))

    def with_legend(self, **changes: Any) -> "Source":
        return replace(self, placement=self.placement.with_legend(**changes))

    def with_channels(self, channels: list[int]) -> "Source":
        return self.changed(partial(_with_channels, channels))

    def without(self, blemishes: Blemishes) -> "Source":
        return replace(self, part=partial(_mended, self, blemishes))

    def picture(self, number: int) -> "Source":
        """Return one picture of a batch, to be surveyed by itself."""
        spacing = self.placement.spacing and self.placement.spacing[1:]
        part = partial(_part_of_picture, self, number)
        return Source(self.name, self.shape[1:], Placement(spacing), part, self.is_partial)

    def read(self, window: Window) -> Picked:
        """Return values ``(*grid, channels)`` as they are stored, masked or not, and the mask."""
        if max(_steps(window)) > 1:
            return scattered.stepped(self.read, self.shape, window, self.each)
        part = self.part(tuple(slice(side.start, side.stop) for side in window))
        if not self.is_partial:
            return channels_of(part), None
        return channels_of(part), np.ones(extent(window), bool) if part.mask is None else part.mask

    def crop(self, window: Window) -> Scene:
        return Scene(*_blanked(*self.read(window)), stretched(self.spacing, _steps(window)), window)

    def at(self, points: Points) -> Picked:
        return _blanked(*scattered.gathered(self.read, self.shape, points, self.each))

    def overview(self, window: Window) -> Scene:
        return self.crop(thinned(window, scattered.steps_for(extent(window), patches.WHOLE_PIXELS)))

    def patches(self) -> list[Scene]:
        return list(map(self.crop, self.windows))


def plain_image(values: np.ndarray, mask: np.ndarray | None = None) -> ImageFile:
    """Return values ``(*grid, channels)`` as an image that has no metadata."""
    is_grey = values.shape[-1] == 1
    return ImageFile(values[..., 0] if is_grey else values, None if is_grey else -1, mask)


def _steps(window: Window) -> Shape:
    return tuple(side.step or 1 for side in window)


def _blanked(pixels: np.ndarray, mask: np.ndarray | None) -> Picked:
    return pixels if mask is None else np.where(mask[..., None], pixels, pixels.dtype.type(0)), mask


def _part_of_image(image: ImageFile, window: Window) -> ImageFile:
    arrays = {name: vars(image)[name] for name in ("pixels", "mask", "_alpha", "_voids")}
    return replace(image, **{name: at[window] for name, at in arrays.items() if at is not None})


def _part_of_array(array: Any, name: str, axis: int | None, window: Window) -> ImageFile:
    """Every channel of a bare array is data."""
    spans = [slice(0, 1)] * (len(array.shape) - len(window) - (axis is not None)) + list(window)
    if axis is not None:
        spans.insert(axis, slice(0, array.shape[axis]))
    samples = real_array(array[tuple(spans)], name)
    moved = samples if axis is None else np.moveaxis(samples, axis, -1)
    return plain_image(moved.reshape(*extent(window), -1))


def _part_of_raster(raster: Raster, name: str, axis: int | None, window: Window) -> ImageFile:
    lengths = [length for index, length in enumerate(raster.samples.shape) if index != axis]
    has_band = raster.has_band_for(tuple(lengths[-len(window) :]))
    part = replace(
        raster,
        samples=channels_of(_part_of_array(raster.samples, name, axis, window)),
        channel_axis=len(window),
        alpha=raster.alpha if axis == raster.channel_axis else None,
        valid=raster.valid[window[-len(raster.valid.shape) :]] if has_band else None,
    )
    return as_image(part)


def _part_of_picture(batch: Source, number: int, window: Window) -> ImageFile:
    values, mask = batch.read((slice(number, number + 1), *window))
    return plain_image(values[0], None if mask is None else mask[0])


def _changed(
    part: Callable[[Window], ImageFile],
    change: Callable[[ImageFile, Window], ImageFile],
    window: Window,
) -> ImageFile:
    return change(part(window), window)


def _masked(mask: Any, image: ImageFile, window: Window) -> ImageFile:
    return narrowed(image, mask_array(mask[window], extent(window)))


def _with_nodata(nodata: float, image: ImageFile, _: Window) -> ImageFile:
    return with_nodata(image, nodata)


def _with_channels(channels: list[int], image: ImageFile, _: Window) -> ImageFile:
    return plain_image(channels_of(image)[..., channels], image.mask)


def _mended(source: Source, blemishes: Blemishes, window: Window) -> ImageFile:
    wider = grown(window, blemishes.halo, source.shape)
    (values, mask), inner = source.read(wider), within(window, wider)
    return plain_image(
        blemishes.removed(values, mask, wider)[inner], None if mask is None else mask[inner]
    )
