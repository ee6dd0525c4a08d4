"""Reading scattered pixels of a large image: at regular steps, or at given points."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Points
from segcrf.base.windows import Shape, Tiles, Window, extent, placed_in, side_for, thinned, whole
from segcrf.tiled.passes import each_tile
from segcrf.tiled.source import Source

_TILE_PIXELS = 1 << 22


class Picked(NamedTuple):
    """Some pixels, and whether each counts."""

    pixels: np.ndarray
    valid: np.ndarray


def steps_for(shape: Shape, pixels: int) -> Shape:
    """Return the steps that leave about `pixels`: equal in a plane, which keeps its proportions."""
    steps = tuple(math.ceil(length / side_for(shape, pixels)) for length in shape)
    return steps if len(shape) == 3 else (math.ceil(math.sqrt(math.prod(shape) / pixels)),) * 2


def overview(source: Source, steps: Shape, window: Window | None = None) -> Picked:
    """Take the first pixel of each cell of the image, or of a window of it."""
    window = thinned(window or whole(source.shape), steps)
    side = side_for(source.shape, _TILE_PIXELS)
    parts = Tiles.regular(extent(window), [max(1, side // step) for step in steps])
    found = each_tile(partial(_stepped, source, window), parts)
    return _joined(extent(window), list(zip(parts, found, strict=True)))


def gathered(source: Source, points: Points) -> Picked:
    """Take the pixels at `points`, reading only the tiles that hold one."""
    places = np.array(np.broadcast_arrays(*points))
    flat, side = places.reshape(len(places), -1), side_for(source.shape, _TILE_PIXELS)
    tiles = Tiles.regular(source.shape, side)
    numbers = np.ravel_multi_index(tuple(flat // side), tiles.counts)
    order = np.argsort(numbers, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    found = each_tile(partial(_at, source), [flat[:, group] for group in groups])
    pixels, valid = _joined((len(order),), list(zip(groups, found, strict=True)))
    shape = places.shape[1:]
    return Picked(pixels.reshape(*shape, pixels.shape[-1]), valid.reshape(shape))


def _stepped(source: Source, window: Window, cells: Window) -> Picked:
    steps = [side.step for side in window]
    part = (slice(c.start * n, (c.stop - 1) * n + 1) for c, n in zip(cells, steps, strict=True))
    pixels, valid, _ = source.read(placed_in(tuple(part), window))
    picks = thinned(whole(valid.shape), steps)
    return Picked(pixels[picks].copy(), valid[picks].copy())


def _at(source: Source, points: np.ndarray) -> Picked:
    corners = points if points.size else np.zeros((len(points), 1))  # to learn dtype and channels
    window = tuple(slice(int(at.min()), int(at.max()) + 1) for at in corners)
    pixels, valid, _ = source.read(window)
    picks = tuple(at - side.start for at, side in zip(points, window, strict=True))
    return Picked(pixels[picks], valid[picks])


def _joined(shape: Shape, parts: list[tuple[Window | np.ndarray, Picked]]) -> Picked:
    like = parts[0][1].pixels
    joined = Picked(np.empty((*shape, like.shape[-1]), like.dtype), np.empty(shape, bool))
    for place, part in parts:
        joined.pixels[place], joined.valid[place] = part
    return joined
