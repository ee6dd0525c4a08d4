"""Choosing patches from all over an image, for what must be learnt at full resolution."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from segcrf.base.windows import Shape, Tiles, Window, extent, side_for, whole

Point: TypeAlias = tuple[int, ...]

WHOLE_PIXELS = 1 << 22  # an image of up to this many is its own only patch
_PATCHES = 256
_PATCH_PIXELS = 1 << 13  # enough for the filters that measure noise and specks
_CENSUS_PIXELS = 1 << 20
_PICKS = 64  # from each tile of a census: more patches than this would overlap a lot
# Steps of these fractions of each axis spread any number of points evenly (Roberts 2018).
EVEN_STRIDES = {1: (0.618034,), 2: (0.7548777, 0.5698403), 3: (0.8191725, 0.6710436, 0.5497005)}


class Census(NamedTuple):
    """How many pixels of a tile are valid, and some of them."""

    valid: int
    points: list[Point]

    @classmethod
    def of(cls, mask: np.ndarray, tile: Window) -> "Census":
        places = np.flatnonzero(mask)
        ranks = (np.arange(1, _PICKS + 1) * EVEN_STRIDES[2][0] % 1 * len(places)).astype(np.intp)
        return cls(len(places), [point_at(at, tile) for at in places[ranks]] if len(places) else [])


def census_tiles(shape: Shape) -> Tiles:
    return Tiles.regular(shape, 1 << math.ceil(math.log2(side_for(shape, _CENSUS_PIXELS))))


def patch_windows(shape: Shape, valid: np.ndarray | Sequence[Census] | None) -> list[Window]:
    """Spread patches over the valid pixels, given by a mask or by a census of each of its tiles."""
    if math.prod(shape) <= WHOLE_PIXELS:
        return [whole(shape)]
    if valid is None:
        fractions = (0.5 + np.outer(np.arange(_PATCHES), EVEN_STRIDES[len(shape)])) % 1
        return [patch_at(point, shape) for point in (fractions * shape).astype(np.int64).tolist()]
    if isinstance(valid, np.ndarray):
        valid = [Census.of(valid[tile], tile) for tile in census_tiles(shape)]
    totals = np.cumsum([0, *(census.valid for census in valid)])
    shares = np.diff(np.rint(totals * (_PATCHES / totals[-1]))).astype(int)
    picks = (census.points[:share] for census, share in zip(valid, shares, strict=True))
    return [patch_at(point, shape) for points in picks for point in points]


def patch_at(centre: Point, shape: Shape) -> Window:
    side = side_for(shape, _PATCH_PIXELS)
    starts = (max(0, min(at - side // 2, n - side)) for at, n in zip(centre, shape, strict=True))
    return tuple(slice(at, min(at + side, n)) for at, n in zip(starts, shape, strict=True))


def point_at(place: int, window: Window) -> Point:
    """Return the pixel that has a flat index in `window`."""
    local = np.unravel_index(place, extent(window))
    return tuple(span.start + int(at) for span, at in zip(window, local, strict=True))
