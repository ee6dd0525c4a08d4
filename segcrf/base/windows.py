"""Cutting a grid into tiles, and the arithmetic of windows on it."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]
# A part of a grid: one slice for each axis, with both of its ends given.
Window: TypeAlias = tuple[slice, ...]


@dataclass(frozen=True)
class Tiles:
    """The windows between some `cuts` along each axis, which run from 0 to its length."""

    cuts: tuple[tuple[int, ...], ...]

    @classmethod
    def regular(cls, shape: Shape, side: int | Sequence[int], shift: int = 0) -> "Tiles":
        """Cut at `shift` and then every `side`. An axis that fits in one tile is left whole."""
        sides = [side] * len(shape) if isinstance(side, int) else side
        return cls(
            tuple(
                (0, *(range(shift or step, length, step) if length > step else ()), length)
                for length, step in zip(shape, sides, strict=True)
            )
        )

    @property
    def shape(self) -> Shape:
        return tuple(cuts[-1] for cuts in self.cuts)

    @property
    def counts(self) -> Shape:
        return tuple(len(cuts) - 1 for cuts in self.cuts)

    def __len__(self) -> int:
        return math.prod(self.counts)

    def __getitem__(self, number: int) -> Window:
        return self._at(np.unravel_index(number, self.counts))

    def __iter__(self) -> Iterator[Window]:
        return self.touching(whole(self.shape))

    def touching(self, window: Window) -> Iterator[Window]:
        """Yield the tiles that share a pixel with `window`, in row-major order."""
        places = (
            range(bisect_right(cuts, span.start) - 1, bisect_left(cuts, span.stop))
            for cuts, span in zip(self.cuts, window, strict=True)
        )
        return map(self._at, product(*places))

    def _at(self, place: Sequence[int | np.integer]) -> Window:
        return tuple(slice(c[i], c[i + 1]) for c, i in zip(self.cuts, place, strict=True))


@dataclass(frozen=True, eq=False)
class Computed:
    """An array whose windows are computed when they are read. Each has all the channels."""

    read: Callable[[Window], np.ndarray]
    grid: Shape
    shape: Shape
    dtype: np.dtype

    @classmethod
    def of(cls, read: Callable[[Window], np.ndarray], grid: Shape) -> "Computed":
        corner = read(whole((1,) * len(grid)))
        return cls(read, grid, grid + corner.shape[len(grid) :], corner.dtype)

    def __getitem__(self, window: Window) -> np.ndarray:
        return self.read(window[: len(self.grid)])


def whole(shape: Shape) -> Window:
    return tuple(slice(0, length) for length in shape)


def extent(window: Window) -> Shape:
    return tuple(len(range(span.start, span.stop, span.step or 1)) for span in window)


def area(window: Window) -> int:
    return math.prod(extent(window))


def overlap(first: Window, second: Window) -> Window:
    """Return the common part of two windows, whose `area` may be 0."""
    pairs = zip(first, second, strict=True)
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def grown(window: Window, margin: int, shape: Shape) -> Window:
    """Return `window` with a `margin` on every side, as far as a grid of `shape` goes."""
    return overlap(tuple(slice(s.start - margin, s.stop + margin) for s in window), whole(shape))


def within(inner: Window, outer: Window) -> Window:
    """Return where `inner` is in an array that holds `outer`."""
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)


def placed_in(inner: Window, outer: Window) -> Window:
    """Undo `within`."""
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(a.start + b.start, a.stop + b.start) for a, b in pairs)


def hull(pixels: np.ndarray) -> Window:
    """Return the least window that holds the True pixels, of which there must be one."""
    sides = []
    for axis in range(pixels.ndim):
        used = np.flatnonzero(np.asarray(pixels.any(axis=tuple(set(range(pixels.ndim)) - {axis}))))
        sides.append(slice(int(used[0]), int(used[-1]) + 1))
    return tuple(sides)


def thinned(window: Window, steps: Sequence[int]) -> Window:
    """Return the window that takes one pixel in each of these steps."""
    return tuple(slice(s.start, s.stop, step) for s, step in zip(window, steps, strict=True))


def outside(inner: Window, outer: Window) -> np.ndarray:
    """Return an array for `outer` that is True where it is not `inner`."""
    is_outside = np.ones(extent(outer), bool)
    is_outside[within(inner, outer)] = False
    return is_outside


def side_for(shape: Shape, pixels: int) -> int:
    """Return the longest useful side of tiles that hold no more than `pixels` of a grid."""

    def size(side: int) -> int:
        return math.prod(min(side, length) for length in shape)

    return max(1, bisect_right(range(1, max(shape) + 1), pixels, key=size))


def window_of(array: Any, window: Window) -> np.ndarray:
    """Read a result's array. That of a tiled job is on disk, so no cluster need be asked."""
    part = array[window]
    return part if isinstance(part, np.ndarray) else part.compute(scheduler="synchronous")


def tiles_of(array: Any) -> Tiles | None:
    """Return the tiles in which a result's mask or labels are stored; None if they are whole."""
    if isinstance(array, np.ndarray):
        return None
    return Tiles(tuple((0, *np.cumsum(lengths).tolist()) for lengths in array.chunks))
