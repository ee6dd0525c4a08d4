"""Reading scattered pixels of a large image: at regular steps, or at given points."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from segcrf.base.scene import Points
from segcrf.base.windows import Shape, Tiles, Window, extent, placed_in, side_for, thinned, whole

# Some pixels and their mask, which all parts of one image have or none has.
Picked: TypeAlias = tuple[np.ndarray, np.ndarray | None]
Reader: TypeAlias = Callable[[Window], Picked]
Each: TypeAlias = Callable[..., list[Any]]

_TILE_PIXELS = 1 << 22


def steps_for(shape: Shape, pixels: int) -> Shape:
    """Return the steps that leave about `pixels`: equal in a plane, which keeps its proportions."""
    steps = tuple(math.ceil(length / side_for(shape, pixels)) for length in shape)
    return steps if len(shape) != 2 else (math.ceil(math.sqrt(math.prod(shape) / pixels)),) * 2


def stepped(read: Reader, shape: Shape, window: Window, each: Each) -> Picked:
    """Read a window that has steps, a part at a time."""
    side = side_for(shape, _TILE_PIXELS)
    parts = Tiles.regular(extent(window), [max(1, side // (span.step or 1)) for span in window])
    return _joined(extent(window), parts, each(partial(_stepped, read, window), parts))


def gathered(read: Reader, shape: Shape, points: Points, each: Each) -> Picked:
    """Take the pixels at `points`, reading only the tiles that hold one."""
    places = np.array(np.broadcast_arrays(*points))
    flat, side = places.reshape(len(places), -1), side_for(shape, _TILE_PIXELS)
    numbers = np.ravel_multi_index(tuple(flat // side), Tiles.regular(shape, side).counts)
    order = np.argsort(numbers, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    found = each(partial(_at, read), [flat[:, group] for group in groups])
    (pixels, mask), grid = _joined((len(order),), groups, found), places.shape[1:]
    return pixels.reshape(*grid, pixels.shape[-1]), None if mask is None else mask.reshape(grid)


def _stepped(read: Reader, window: Window, cells: Window) -> Picked:
    steps = [side.step or 1 for side in window]
    part = tuple(
        slice(c.start * n, (c.stop - 1) * n + 1) for c, n in zip(cells, steps, strict=True)
    )
    return _picked(read(placed_in(part, window)), thinned(whole(extent(part)), steps))


def _at(read: Reader, points: np.ndarray) -> Picked:
    corners = points if points.size else np.zeros((len(points), 1))  # to learn dtype and channels
    window = tuple(slice(int(at.min()), int(at.max()) + 1) for at in corners)
    picks = tuple(at - side.start for at, side in zip(points, window, strict=True))
    return _picked(read(window), picks)


def _picked(part: Picked, picks: Any) -> Picked:
    return part[0][picks].copy(), None if part[1] is None else part[1][picks].copy()


def _joined(shape: Shape, places: Iterable[Any], parts: list[Picked]) -> Picked:
    like, has_mask = parts[0][0], parts[0][1] is not None
    pixels, mask = np.empty((*shape, like.shape[-1]), like.dtype), np.empty(shape, bool)
    for place, part in zip(places, parts, strict=True):
        pixels[place], mask[place] = part[0], part[1] if has_mask else True
    return pixels, mask if has_mask else None
