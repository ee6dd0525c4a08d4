"""Which axis of a classifier's output is which. A doubt is an error, never a guess."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.windows import Shape

_FEW_CLASSES = 4  # as with channels, a last axis this short is not one of the grid's
_MANY_CLASSES = 32  # an axis this long is likelier a side of the picture, if another is no longer
_SUM_TOLERANCE = 0.02  # above the rounding of float16, bfloat16 and two decimals
_SUMS_CHECKED = 4096


@dataclass(frozen=True)
class Layout:
    """The grid of an array of scores, and its class axis. Any other is a batch axis of length 1."""

    grid: Shape
    class_axis: int | None
    has_batch_axis: bool = False


def full_scale(dtype: np.dtype) -> int:
    """Return the value that stands for a probability of 1."""
    return np.iinfo(dtype).max if dtype in (np.uint8, np.uint16) else 1


def find_layout(
    scores: Any, grid: Shape | None, kind: str | None, class_axis: int | None
) -> Layout:
    """Work out the axes of a NumPy or Dask array of scores. `grid` is the image's, if any.

    The scores may have another.
    """
    shape = scores.shape
    is_axis = isinstance(class_axis, numbers.Integral) and not isinstance(class_axis, bool)
    if not shape:
        raise InputError("probabilities must be an array with a score for each pixel, not a number")
    if class_axis is not None and not (is_axis and -len(shape) <= class_axis < len(shape)):
        raise InputError(
            f"{keyword('class_axis')} must be None or an axis of shape {shape}; got {class_axis!r}"
        )
    if kind == "labels":
        if class_axis not in (-1, None):
            raise InputError(
                f"{keyword('kind', 'labels')} has no class axis: leave out {_axis(class_axis)}"
            )
        class_axis = -1 if len(shape) > 2 and shape[-1] == 1 else None
    if grid is None:
        layout = _layout_alone(scores, kind, class_axis)
    else:
        layout = _layout_on_grid(scores, grid, kind, class_axis)
        grid = layout.grid
    if kind in (None, "probabilities"):
        _check_sums(scores, layout, kind, grid)
    return replace(layout, has_batch_axis=len(shape) > len(layout.grid) and shape[0] == 1)


def _axis(class_axis: int | None) -> str:
    return keyword("class_axis", class_axis)


def _without(shape: Shape, axis: int | None) -> Shape:
    return shape if axis is None else tuple(np.delete(shape, axis).tolist())


def _covers(shape: Shape, grid: Shape) -> bool:
    """Whether `shape` is `grid`, after any batch axes of length 1."""
    return shape == (1,) * (len(shape) - len(grid)) + grid


def _unbatched(shape: Shape) -> Shape:
    return _unbatched(shape[1:]) if len(shape) > 2 and shape[0] == 1 else shape


def _layout_on_grid(scores: Any, grid: Shape, kind: str | None, class_axis: int | None) -> Layout:
    shape = scores.shape
    if _covers(shape, grid):
        return Layout(grid, None)
    axes = [] if kind == "labels" and class_axis is None else range(len(shape))
    fitting = [axis for axis in axes if _covers(_without(shape, axis), grid)]
    if class_axis is not None and class_axis % len(shape) in fitting:
        return Layout(grid, class_axis % len(shape))
    if fitting:
        advice = f"{_axis(class_axis)} doesn't fit; pass {_option(fitting[0], shape)}"
    elif any(_covers(_without(shape, axis), grid[::-1]) for axis in (None, *axes)):
        advice = "one of them looks transposed"
    elif resized := _resized_layout(scores, grid, kind, class_axis):
        return resized
    elif len(grid) == 3 and grid[0] == 1:
        advice = "give a batch axis to both, or to neither"
    elif kind == "labels":
        advice = f"{keyword('kind', 'labels')} takes the class ids of one image"
    else:
        advice = f"no {keyword('class_axis')} fits; pass the scores of one image"
    raise InputError(f"probabilities has shape {shape} and the image's grid is {grid}: {advice}")


def _resized_layout(
    scores: Any, grid: Shape, kind: str | None, class_axis: int | None
) -> Layout | None:
    """Return the layout of scores that are to be resized to `grid`, if they can be such."""
    shape, ndim = scores.shape, len(grid)
    is_named = class_axis not in (None, -1) and len(shape) > ndim
    if _covers(shape, shape[-ndim:]) and not is_named:
        layout = Layout(shape[-ndim:], None)
    elif class_axis is None or not _covers(rest := _without(shape, class_axis), rest[-ndim:]):
        return None
    else:
        layout = Layout(rest[-ndim:], class_axis % len(shape))
        if class_axis == -1 and shape[-1] > _FEW_CLASSES and kind == "logits":
            _refuse_a_side_as_classes(shape)
        if kind != "logits" and shape[class_axis] > 1 and not _sums_to_one(scores, class_axis):
            raise _wrong_axis(scores, class_axis % len(shape))
    # Networks resize pictures to any size, but make no more of them.
    fits = len(layout.grid) == ndim and layout.grid[:-2] <= grid[:-2]
    return layout if fits and (ndim > 1 or layout.grid < grid) else None


def _layout_alone(scores: Any, kind: str | None, class_axis: int | None) -> Layout:
    shape = scores.shape
    axis = None if class_axis is None or len(shape) <= 2 else class_axis % len(shape)
    if axis is not None and class_axis == -1 and shape[-1] > _FEW_CLASSES:
        if kind == "logits":
            _refuse_a_side_as_classes(shape)
        elif not _sums_to_one(scores, axis):
            if len(_unbatched(shape)) > 2:
                raise _wrong_axis(scores, axis)
            axis = None
    if axis == 0 and shape[0] == 1 and len(_unbatched(shape)) > 2:
        raise InputError(
            f"probabilities has shape {shape}, where {_axis(0)} may be a batch axis: pass "
            f"{_axis(1)} if the classes follow it, or {_axis(None)} for one score a voxel"
        )
    grid = _unbatched(_without(shape, axis))
    if len(grid) > 3:
        raise InputError(
            f"probabilities has shape {shape}, which leaves {len(grid)} grid axes with "
            f"{_axis(class_axis)}; at most 3 are possible, so pass one image at a time"
        )
    return Layout(grid, axis)


def _refuse_a_side_as_classes(shape: Shape) -> None:
    """Logits have no sum to tell their class axis by, so only the shape can raise a doubt."""
    core = shape[1:] if len(shape) > 3 and shape[0] == 1 else shape
    first, last = core[0], core[-1]
    if 2 * first <= min(core[-2:]) or max(first, _MANY_CLASSES) <= last:
        raise InputError(
            f"probabilities has shape {shape}, so {_axis(-1)} would mean {last} classes: pass "
            f"{_axis(len(shape) - len(core))} if the classes come first, {_axis(None)} for "
            f"one score a voxel, or {_axis(len(shape) - 1)} if they do come last"
        )


def _check_sums(scores: Any, layout: Layout, kind: str | None, grid: Shape | None) -> None:
    axis = layout.class_axis
    if axis is None or scores.shape[axis] == 1 or _sums_to_one(scores, axis):
        return
    others = _summing_axes(scores)
    if any(grid is None or _covers(_without(scores.shape, other), grid) for other in others):
        raise _wrong_axis(scores, axis)
    sample = _sample(scores, axis)
    # Values that can't be probabilities at all are refused when they are read.
    if kind is not None or ((sample < 0) | (sample > 1)).any():
        return
    doubt = (
        f"probabilities of shape {scores.shape} and dtype {scores.dtype} don't sum to 1 along axis "
        f"{axis}: pass {keyword('kind', 'probabilities')} to have them divided by their sums, or "
        f"{keyword('kind', 'logits')}"
    )
    if scores.dtype.kind in "iu":  # likelier a colour picture than a classifier's output
        labels = keyword("kind", "labels")
        raise InputError(f"{doubt}. For a file that is a mask in colours, pass {labels}")
    warn(f"{doubt}. They are read as probabilities")


def _wrong_axis(scores: Any, axis: int) -> InputError:
    if others := _summing_axes(scores):
        advice = f"they do along another, so pass {_option(others[0], scores.shape)}"
    else:
        advice = (
            f"pass {keyword('kind', 'logits')} or {keyword('kind', 'labels')} if they are such, "
            f"{_axis(None)} for one probability a voxel, or the class axis counted from 0, such as "
            f"{_axis(axis)}"
        )
    return InputError(
        f"probabilities of shape {scores.shape} don't sum to 1 along axis {axis}: {advice}"
    )


def _option(axis: int, shape: Shape) -> str:
    return _axis(-1 if axis == len(shape) - 1 else axis)


def _summing_axes(scores: Any) -> list[int]:
    axes = [axis for axis, length in enumerate(scores.shape) if length > 1]
    return [axis for axis in axes if _sums_to_one(scores, axis)]


def _sums_to_one(scores: Any, axis: int) -> bool:
    """Whether most pixels' scores do. Pixels with no data (NaN, or all 0) have no say."""
    with np.errstate(invalid="ignore", over="ignore"):
        sums = _sample(scores, axis).sum(axis=axis)
    sums = sums[sums > 0]
    scale = full_scale(scores.dtype)
    truncation = scores.shape[axis] / scale if scale > 1 else 0
    near = np.abs(sums - 1) <= min(_SUM_TOLERANCE + truncation, 0.25)
    return 2 * int(np.count_nonzero(near)) > len(sums)


def _sample(scores: Any, axis: int) -> np.ndarray:
    """Return all scores along `axis` for pixels spread over the other axes, scaled to 0..1."""
    long_axes = max(1, sum(length > 1 for length in _without(scores.shape, axis)))
    taken = _SUMS_CHECKED ** (1 / long_axes)
    window = [slice(None, None, math.ceil(length / taken)) for length in scores.shape]
    window[axis] = slice(None)
    return np.asarray(scores[tuple(window)]).astype(np.float64) / full_scale(scores.dtype)
