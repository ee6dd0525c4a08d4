"""Choosing the patches from which a tiled job learns one model for the whole image."""

import math
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from segcrf.base.errors import InputError, warn
from segcrf.base.windows import Shape, Tiles, Window, extent, side_for, whole
from segcrf.tiled.passes import each_tile
from segcrf.tiled.source import Source

Point: TypeAlias = tuple[int, ...]

# An image of up to this many pixels is its own sample, and so gets the untiled task's model.
_WHOLE_PIXELS = 1 << 22
_PATCHES = 256
_PATCH_PIXELS = 1 << 13  # enough for the filters that measure noise and specks
_SURVEY_PIXELS = 1 << 20
_PICKS = 64  # from each tile of a survey: more patches than this would overlap a lot
# Steps of these fractions of each axis spread any number of points evenly (Roberts 2018).
_STRIDES = {2: (0.7548777, 0.5698403), 3: (0.8191725, 0.6710436, 0.5497005)}


def surveyed(source: Source, patch_pixels: int | None = None) -> tuple[Source, list[Window]]:
    """Return a source that knows whether it leaves pixels out, and the patches to learn from."""
    shape, size = source.shape, math.prod(source.shape)
    points = _spread(shape, _PATCHES)
    if source.may_leave_out:
        found = each_tile(partial(_survey, source), _survey_tiles(shape))
        valid, missing, inside = zip(*found, strict=True)
        if not sum(valid):
            raise InputError(f"{source.name} has no pixel to use: all are NaN, infinite or masked")
        if count := sum(missing):
            warn(f"{source.name} is NaN or infinite at {count:,} of its pixels, which are masked")
        if sum(valid) < size:
            source, points = replace(source, is_partial=True), _among_valid(valid, inside)
    if size <= _WHOLE_PIXELS:
        return source, [whole(shape)]
    return source, [_patch(point, shape, patch_pixels or _PATCH_PIXELS) for point in points]


def patches_of_other_values(source: Source, patches: Sequence[Window], most: int) -> list[Window]:
    """Return a patch for each value of a label map that `patches` lack, up to `most` values."""
    if patches == [whole(source.shape)]:
        return []
    places = partial(_places_of_values, source, most)
    seen = {value for patch in patches for value in places(patch)}
    others = {
        value: point
        for found in each_tile(partial(places, known=seen), _survey_tiles(source.shape))
        for value, point in found.items()
    }
    return [_patch(others[value], source.shape, _PATCH_PIXELS) for value in sorted(others)[:most]]


def _survey_tiles(shape: Shape) -> Tiles:
    return Tiles.regular(shape, 1 << math.ceil(math.log2(side_for(shape, _SURVEY_PIXELS))))


def _survey(source: Source, tile: Window) -> tuple[int, int, list[Point]]:
    """Count a tile's valid and missing pixels, and pick some of the valid ones."""
    _, valid, missing = source.read(tile)
    places = np.flatnonzero(valid)
    ranks = (np.arange(1, _PICKS + 1) * _STRIDES[2][0] % 1 * len(places)).astype(np.intp)
    picked = [_point(place, tile) for place in places[ranks]] if len(places) else []
    return len(places), missing, picked


def _among_valid(counts: Sequence[int], points: Sequence[list[Point]]) -> list[Point]:
    """Draw on each tile's `points` in proportion to its count of valid pixels."""
    shares = np.diff(np.rint(np.cumsum([0, *counts]) * (_PATCHES / sum(counts)))).astype(int)
    return [point for own, share in zip(points, shares, strict=True) for point in own[:share]]


def _spread(shape: Shape, count: int) -> list[Point]:
    fractions = (0.5 + np.outer(np.arange(count), _STRIDES[len(shape)])) % 1
    return [tuple(point) for point in (fractions * shape).astype(np.int64).tolist()]


def _patch(centre: Point, shape: Shape, pixels: int) -> Window:
    side = side_for(shape, pixels)
    starts = (max(0, min(at - side // 2, n - side)) for at, n in zip(centre, shape, strict=True))
    return tuple(slice(at, min(at + side, n)) for at, n in zip(starts, shape, strict=True))


def _point(place: int, box: Window) -> Point:
    """Return the pixel that has a flat index in `box`."""
    local = np.unravel_index(place, extent(box))
    return tuple(span.start + int(at) for span, at in zip(box, local, strict=True))


def _places_of_values(
    source: Source, most: int, box: Window, known: Container[bytes] = ()
) -> dict[bytes, Point]:
    """Return a pixel for each of up to `most` values in `box` that are not `known`."""
    values, valid, _ = source.read(box)
    rows = values.reshape(valid.size, -1)
    # Sorting only the pixels at which the value changes is many times quicker.
    changes = np.append(True, (rows[1:] != rows[:-1]).any(axis=1) | ~valid.ravel()[:-1])
    places = np.flatnonzero(changes & valid.ravel())
    packed = rows[places].view(f"V{rows[0].nbytes}").ravel()
    distinct, first = np.unique(packed, return_index=True)
    pairs = zip(distinct.tolist(), places[first], strict=True)
    return {value: _point(at, box) for value, at in [p for p in pairs if p[0] not in known][:most]}
