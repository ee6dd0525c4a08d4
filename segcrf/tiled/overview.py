"""A small copy of a large image, made of true pixels at regular steps."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from segcrf.base.windows import Shape, Tiles, Window, side_for
from segcrf.tiled.passes import each_tile
from segcrf.tiled.source import Source

_TILE_PIXELS = 1 << 22


class Overview(NamedTuple):
    """One pixel of each cell, whether it counts, and its mark or 0."""

    pixels: np.ndarray
    valid: np.ndarray
    marks: np.ndarray


def steps_for(shape: Shape, pixels: int) -> Shape:
    """Return the steps that leave about `pixels`: equal in a plane, which keeps its proportions."""
    steps = tuple(math.ceil(length / side_for(shape, pixels)) for length in shape)
    return steps if len(shape) == 3 else (math.ceil(math.sqrt(math.prod(shape) / pixels)),) * 2


def overview(
    source: Source, steps: Shape, marks: Callable[[Window], np.ndarray] | None = None
) -> Overview:
    """Take the first pixel of each cell or, so that thin strokes survive, one that has a mark."""
    side = side_for(source.shape, _TILE_PIXELS)
    tiles = Tiles.regular(source.shape, [step * max(1, side // step) for step in steps])
    parts = each_tile(partial(_reduced, source, steps, marks), tiles)
    shape = tuple(span.stop for span in cells_of(tiles[len(tiles) - 1], steps))
    joined = [np.empty(shape + array.shape[len(shape) :], array.dtype) for array in parts[0]]
    for tile, part in zip(tiles, parts, strict=True):
        for array, values in zip(joined, part, strict=True):
            array[cells_of(tile, steps)] = values
    return Overview(*joined)


def cells_of(box: Window, steps: Shape) -> Window:
    """Return the cells of an overview that `box` touches."""
    pairs = zip(box, steps, strict=True)
    return tuple(slice(span.start // step, -(-span.stop // step)) for span, step in pairs)


def _reduced(
    source: Source, steps: Shape, marks: Callable[[Window], np.ndarray] | None, tile: Window
) -> Overview:
    pixels, valid, _ = source.read(tile)
    picks = tuple(slice(None, None, step) for step in steps)
    small = Overview(pixels[picks].copy(), valid[picks].copy(), np.zeros_like(valid[picks], int))
    if marks is not None:
        ids = marks(tile) * valid
        present, counts = np.unique(ids[ids != 0], return_counts=True)
        for mark in present[np.argsort(-counts)]:  # the rarest comes last, and so keeps its cells
            points = np.nonzero(ids == mark)
            cells = tuple(along // step for along, step in zip(points, steps, strict=True))
            small.pixels[cells], small.valid[cells], small.marks[cells] = pixels[points], True, mark
    return small
