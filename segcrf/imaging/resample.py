"""Moving between grids of different sizes that cover the same image."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.scene import Scene, stretched
from segcrf.base.threads import parallel_map, spans
from segcrf.base.windows import Shape, Window, whole

# For an array that holds only some of the cells: their window, and the shape of all.
Part: TypeAlias = tuple[Window, Shape]

# By number of axes. A photo's objects are found as well at this size as at any larger one.
WORKING_SIZE = {1: 20_000, 2: 20_000, 3: 64_000}


def reduced_shape(shape: Shape, spacing: Sequence[float], size: int) -> Shape:
    """Return a grid of at most about `size` cells, as near to cubes as the image allows."""
    extents, cell, reduced = np.multiply(shape, spacing), 1.0, np.array(shape, np.float64)
    while (excess := reduced.prod() / size) > 1.001:
        cell *= excess ** (1 / len(shape))
        reduced = np.clip(extents / cell, 1, shape)
    return tuple(round(length) for length in reduced.tolist())


def cells_of(positions: np.ndarray, length: int, cells: int) -> np.ndarray:
    """Return the cell that holds the centre of each pixel, along an axis of `length` pixels."""
    return (2 * positions + 1) * cells // (2 * length)


def enlarged(
    array: np.ndarray, covered: Window, window: Window, part: Part | None = None
) -> np.ndarray:
    """Like `interpolated`, but each pixel has the value of its cell."""
    cells = [
        np.floor(place + 0.5).astype(np.intp) for place in _places(array, covered, window, part)
    ]
    array = array[*(slice(along[0], along[-1] + 1) for along in cells)]
    for axis, along in reversed(list(enumerate(cells))):  # the largest copy moves whole rows
        array = array.take(along - along[0], axis=axis)
    return array


def scattered(shape: Shape, cells: Shape, seed: int) -> tuple[np.ndarray, ...]:
    """Index one random pixel in each cell. Unlike a regular pick, no thin line can slip through."""
    rng = np.random.default_rng(seed)
    return tuple(
        ((index + rng.random(cells)) * length / count).astype(np.intp).clip(max=length - 1)
        if count < length
        else index
        for index, length, count in zip(np.indices(cells), shape, cells, strict=True)
    )


def shrunk(pixels: np.ndarray, cells: Shape) -> np.ndarray:
    """Return the float64 mean of ``(*grid, channels)`` over each cell, by area."""
    if pixels.dtype.name not in ("uint8", "uint16", "float32", "float64"):
        pixels = pixels.astype(np.float32 if np.can_cast(pixels.dtype, np.float32) else np.float64)
    padding, channels = (1,) * (3 - len(cells)), pixels.shape[-1]
    rows = np.ascontiguousarray(pixels).reshape(*(padding + pixels.shape)[:2], -1)
    rows.flags.writeable = False  # one signature, whether or not the caller's array is read-only
    means = np.zeros((*padding, *cells, channels))
    count, width = math.prod(means.shape[:2]), rows.shape[2]
    parts = [
        (start * count // pixels.size, stop * count // pixels.size)
        for start, stop in spans(pixels.size)
    ]
    parallel_map(lambda part: _shrink(rows, np.empty(width), means, *part), parts)
    return means.reshape(*cells, channels)


def shrunk_scene(scene: Scene, cells: Shape) -> Scene:
    """Return the means of the valid pixels in each cell."""
    pixels, mask = shrunk(scene.pixels, cells), None
    if scene.mask is not None:
        coverage = shrunk(scene.mask.view(np.uint8)[..., np.newaxis], cells)
        mask = coverage[..., 0] > 0
        np.divide(pixels, coverage, out=pixels, where=coverage > 0)
    return Scene(pixels, mask, stretched(scene.spacing, np.divide(scene.shape, cells).tolist()))


def interpolated(
    planes: np.ndarray, covered: Window, window: Window, part: Part | None = None
) -> np.ndarray:
    """Read `planes` ``(*cells, K)``, stretched over `covered`, linearly at the pixels of `window`.

    The nearest cell holds beyond `covered`. A pixel gets the same value in any window.
    """
    places = _places(planes, covered, window, part)
    values = planes[*(slice(int(place[0]), int(place[-1]) + 2) for place in places)]
    for axis, place in reversed(list(enumerate(places))):  # the largest pass moves whole rows
        below, share = place.astype(np.intp) - int(place[0]), (place % 1).astype(np.float32)
        rises = np.diff(values, axis=axis, append=values.take([-1], axis)).take(below, axis)
        rises *= share.reshape(-1, *(1,) * (values.ndim - axis - 1))
        values = np.add(values.take(below, axis), rises, out=rises)
    return values


def _places(
    array: np.ndarray, covered: Window, window: Window, part: Part | None
) -> list[np.ndarray]:
    """Return along each axis where in `array` the pixels of `window` lie."""
    held, cells = part or (whole(array.shape), array.shape)
    places = []
    for w, c, count, first in zip(window, covered, cells, held, strict=False):
        place = (np.arange(w.start, w.stop, w.step) - c.start + 0.5) * count / (c.stop - c.start)
        places.append((place - 0.5).clip(0, count - 1) - first.start)
    return places


@kernel
def _shrink(rows: np.ndarray, line: np.ndarray, means: np.ndarray, start: int, stop: int) -> None:
    depth, height, width, channels = means.shape
    length = len(line) // channels
    deep, high, wide = rows.shape[0] / depth, rows.shape[1] / height, length / width
    for row in range(start, stop):
        k, j = divmod(row, height)
        for i in range(len(line)):
            line[i] = 0
        for z in range(int(k * deep), min(math.ceil((k + 1) * deep), rows.shape[0])):
            for y in range(int(j * high), min(math.ceil((j + 1) * high), rows.shape[1])):
                share = (min(z + 1, (k + 1) * deep) - max(z, k * deep)) / deep
                share *= (min(y + 1, (j + 1) * high) - max(y, j * high)) / high
                for i in range(len(line)):
                    line[i] += share * rows[z, y, i]
        for i in range(width):
            for x in range(int(i * wide), min(math.ceil((i + 1) * wide), length)):
                share = (min(x + 1, (i + 1) * wide) - max(x, i * wide)) / wide
                for c in range(channels):
                    means[k, j, i, c] += share * line[np.uint64(x * channels + c)]
