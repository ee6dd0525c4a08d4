"""Checks of arguments, made once where they enter the package."""

import math
import numbers
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from segcrf.base.errors import InputError, keyword

ChannelAxis: TypeAlias = int | Literal["auto"] | None

# Content changes an image's peak a few times; 0..1, 8 bits and 16 bits are 255 times apart.
_OTHER_UNITS = 32
# A spacing across which no blur reaches and no edge counts. Being finite, it makes no NaN.
_APART = 1e6


def real_array(value: Any, name: str) -> np.ndarray:
    """Return `value` as a non-empty array of real numbers in native byte order; may be a view."""
    if hasattr(value, "detach"):  # a tensor that tracks gradients refuses to become an array
        value = value.detach()
    if str(getattr(value, "dtype", "")).endswith("bfloat16"):  # torch's or JAX's; NumPy has none
        value = value.float() if hasattr(value, "float") else value.astype(np.float32)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InputError(
            f"{name} is a masked array, whose hidden values would be used: pass its .filled(0), "
            "and give a task the pixels to keep as mask="
        )
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        came = f"dtype {array.dtype}" if array.ndim else repr(value)
        raise InputError(f"{name} must be an array of real numbers, not {came}")
    if array.size == 0:
        raise InputError(f"{name} is empty: its shape is {array.shape}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def integer_array(value: Any, name: str) -> np.ndarray:
    """Like `real_array`, with an integer dtype. Floats pass if all of them are whole."""
    array = real_array(value, name)
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    if array.dtype.kind == "f":
        whole = (array == np.rint(array)) & (np.abs(array) < np.float64(2**62))
        if not whole.all():
            raise InputError(f"{name} must hold whole numbers, but holds {array[~whole][0]}")
        return array.astype(np.int64)
    return array


def mask_array(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return a new boolean array for a grid of `shape`, False where `mask` is 0 or NaN."""
    require_shape(values := real_array(mask, "mask"), shape, "mask", "the image's grid")
    return np.logical_and(values, ~np.isnan(values), order="C")


def require_shape(array: np.ndarray, shape: tuple[int, ...], name: str, owner: str) -> None:
    """Refuse an array that doesn't have the shape of `owner`, such as "the image"."""
    if array.shape != shape:
        hint = "; it looks transposed" if array.shape == shape[::-1] else ""
        raise InputError(f"{name} has shape {array.shape}, but {owner} has shape {shape}{hint}")


def require_same_units(image: np.ndarray, other: np.ndarray, name: str, other_name: str) -> None:
    """Refuse two finite images whose dtypes differ and whose values are on different scales."""
    if image.dtype == other.dtype:
        return
    peaks = [max(float(each.max()), -float(each.min())) for each in (image, other)]
    if 0 < min(peaks) < max(peaks) / _OTHER_UNITS:
        raise InputError(
            f"{name} is {image.dtype} and reaches {peaks[0]:g}, but {other_name} is {other.dtype} "
            f"and reaches {peaks[1]:g}: give both in the same units"
        )


def whole_number(value: Any, name: str, least: int = 0) -> int:
    """Return `value` as an int that is at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{keyword(name)} must be a whole number, at least {least}; got {value!r}")
    return int(value)


def finite_number(value: Any, name: str, positive: bool = False) -> float:
    """Return `value` as a finite float that is not negative, nor zero if `positive`."""
    number = float(value) if isinstance(value, numbers.Real) else math.nan
    if not math.isfinite(number) or number < 0 or (positive and number == 0):
        least = "above 0" if positive else "at least 0"
        raise InputError(f"{keyword(name)} must be a finite number, {least}; got {value!r}")
    return number


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{keyword(name)} must be one of {', '.join(choices)}; got {value!r}")
    return value


def channel_index(shape: tuple[int, ...], channel_axis: ChannelAxis, most: int = 3) -> int | None:
    """Return which axis of an image holds its channels, counted from 0, or None if none does."""
    ndim = len(shape)
    if channel_axis == "auto":
        if ndim > 2 and shape[-1] > 4:
            last = (1, "if the second does, as in NCHW") if ndim > 3 else (None, "for a volume")
            raise InputError(
                f"can't tell what the axes of an image of shape {shape} are: pass "
                f"{keyword('channel_axis', -1)} if the last holds bands, "
                f"{keyword('channel_axis', 0)} if the first does, or "
                f"{keyword('channel_axis', last[0])} {last[1]}"
            )
        channel_axis = -1 if ndim > 2 else None
    if channel_axis is not None and (
        not isinstance(channel_axis, numbers.Integral) or not -ndim <= channel_axis < ndim
    ):
        raise InputError(
            f'{keyword("channel_axis")} must be "auto", None or an axis of shape {shape}; got '
            f"{channel_axis!r}"
        )
    if not 1 <= ndim - (channel_axis is not None) <= most:
        raise InputError(
            f"an image needs 1 to 3 axes besides its channels; got shape {shape} with "
            f"{keyword('channel_axis', channel_axis)}"
        )
    return None if channel_axis is None else int(channel_axis) % ndim


def channels_last(image: Any, channel_axis: ChannelAxis, most: int = 3) -> np.ndarray:
    """Return a view of `image` with shape ``(*grid, channels)``."""
    array = real_array(image, "image")
    axis = channel_index(array.shape, channel_axis, most)
    return array[..., np.newaxis] if axis is None else np.moveaxis(array, axis, -1)


def pixels_under(image: Any, shape: tuple[int, ...], channel_axis: ChannelAxis) -> np.ndarray:
    """Return `image` with its channels last, if labels of `shape` cover it."""
    if channel_axis == "auto" and np.ndim(image) in (len(shape), len(shape) + 1):
        # The labels settle what the axes are, so a volume needs no channel_axis=None here.
        channel_axis = None if np.shape(image) == shape else -1
    pixels = channels_last(image, channel_axis, most=max(3, len(shape)))
    if pixels.shape[:-1] != shape:
        raise InputError(
            f"the labels have shape {shape}, but image has shape {np.shape(image)}: pass the "
            "image that they were made from, and its channel_axis"
        )
    return pixels


def grid_spacing(spacing: Any, ndim: int) -> tuple[float, ...]:
    """Return the pixel size along each axis, in units of the smallest.

    The first of 3 or 4 may be infinite, for frames that aren't neighbours. It becomes `_APART`.
    """
    if spacing is None:
        return (1.0,) * ndim
    if np.shape(spacing) != (ndim,):
        raise InputError(
            f"{keyword('spacing')} needs one number for each of {ndim} axes; got {spacing!r}"
        )
    frames = 1 if ndim >= 3 and spacing[0] == math.inf else 0
    sizes = [finite_number(size, "spacing", positive=True) for size in spacing[frames:]]
    return (_APART,) * frames + tuple(size / min(sizes) for size in sizes)


def has_frames(spacing: Sequence[float]) -> bool:
    """Whether a grid's first axis is `_APART`, or was before the others were shrunk."""
    return spacing[0] > math.sqrt(_APART) * min(spacing)


def frozen(array: np.ndarray) -> np.ndarray:
    """Make an array that the package owns read-only, and return it."""
    array.flags.writeable = False
    return array
