"""Solving only the open pixels of a large image, in windows packed into one small grid.

Windows share their outermost pixels, and those seams are held fixed. No edge then joins open
pixels of two windows, so the packed grid has exactly the energy of the whole image.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segcrf.base.memory import require_memory
from segcrf.base.scene import Scene
from segcrf.base.windows import Window
from segcrf.energy.grid import GridCRF

WAY_OUT = "work in tiles (--tile, or segcrf.tiled)"


def require_room(pixels: int, classes: int) -> None:
    """Refuse a grid too large to build and solve: two copies of its energy, and a solver's own."""
    job = f"segmenting {pixels:,} pixels into {classes:,} classes"
    require_memory(pixels * (100 + 12 * classes) + 24 * classes**2, job, WAY_OUT)


@dataclass(frozen=True)
class Packing:
    """Windows of an image, stacked along the first axis with an empty row between them."""

    windows: Sequence[Window]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        sizes = np.array([[side.stop - side.start for side in window] for window in self.windows])
        return (int(sizes[:, 0].sum()) + len(sizes) - 1, *sizes.max(axis=0)[1:].tolist())

    @cached_property
    def places(self) -> list[tuple[Window, Window]]:
        """Each window with its place in the packed grid."""
        places, top = [], 0
        for window in self.windows:
            height, *others = (side.stop - side.start for side in window)
            places.append((window, (slice(top, top + height), *map(slice, others))))
            top += height + 1
        return places

    def origins(self, points: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return where in the image these pixels of the packed grid come from."""
        shifts = np.zeros((len(points), self.shape[0]), np.intp)
        for window, place in self.places:
            shifts[:, place[0]] = [[side.start] for side in window]
            shifts[0, place[0]] -= place[0].start
        return [along + shift[points[0]] for along, shift in zip(points, shifts, strict=True)]


def packed(arrays: Sequence[np.ndarray], ndim: int) -> np.ndarray:
    """Stack arrays whose first `ndim` axes are a grid, as `Packing` does, with zeros between."""
    packing = Packing([whole(array.shape[:ndim]) for array in arrays])
    stack = np.zeros((*packing.shape, *arrays[0].shape[ndim:]), arrays[0].dtype)
    for array, (_, place) in zip(arrays, packing.places, strict=True):
        stack[place] = array
    return stack


def packed_scene(scenes: Sequence[Scene]) -> Scene:
    """Stack patches into one scene, in which the gaps between them are masked."""
    if len(scenes) == 1:
        return scenes[0]
    ndim = len(scenes[0].shape)
    masks = [np.ones(scene.shape, bool) if scene.mask is None else scene.mask for scene in scenes]
    pixels = packed([scene.pixels for scene in scenes], ndim)
    return Scene(pixels, packed(masks, ndim), scenes[0].spacing)


def cropped(scene: Scene, window: Window) -> Scene:
    mask = None if scene.mask is None else scene.mask[window]
    return Scene(scene.pixels[window], mask, scene.spacing)


def whole(shape: Sequence[int]) -> Window:
    return tuple(slice(0, length) for length in shape)


def cover(open_pixels: np.ndarray, pitch: int, shift: int) -> Packing:
    """Return windows that hold the open pixels, and close the seams between them, in place.

    Seams lie at `shift` plus multiples of `pitch`. If the windows would fill a good part of the
    image there is just one, and no seam.
    """
    seams = [range(shift or pitch, length - 1, pitch) for length in open_pixels.shape]
    needed = open_pixels
    for axis, lines in enumerate(seams):
        parts = np.split(needed, lines, axis=axis)
        needed = np.stack([part.any(axis=axis) for part in parts], axis=axis)
    if 2 * np.count_nonzero(needed) > needed.size:
        return Packing([whole(open_pixels.shape)])
    sides = []
    for axis, lines in enumerate(seams):
        open_pixels.swapaxes(0, axis)[lines.start : lines.stop : pitch] = False
        ends = [0, *lines, open_pixels.shape[axis] - 1]
        sides.append([slice(first, last + 1) for first, last in itertools.pairwise(ends)])
    tiles = np.argwhere(needed).tolist() or [[0] * needed.ndim]
    return Packing([tuple(side[i] for side, i in zip(sides, tile, strict=True)) for tile in tiles])


def unpacked_energy(
    crf: GridCRF,
    packing: Packing,
    crop: Window,
    labels: np.ndarray,
    ids: np.ndarray,
    valid: np.ndarray,
) -> GridCRF:
    """Return the whole image's energy, given the packed one of its `crop` and its class ids.

    A pixel outside the windows may take only the class it has, for nothing. A masked pixel
    may take any.
    """
    require_room(math.prod(labels.shape), crf.n_labels)
    unary = np.where(labels[..., np.newaxis] == ids, np.float32(0), np.float32(np.inf))
    weights = np.zeros((len(crf.offsets), *labels.shape), np.float32)
    for window, place in packing.places:
        unary[crop][window] = crf.unary[place]
        weights[:, *crop][:, *window] += crf.weights[:, *place]
    unary[~valid] = 0
    return GridCRF(unary, weights, connectivity=crf.connectivity)
