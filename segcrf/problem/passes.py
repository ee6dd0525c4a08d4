"""Passes over an image, a tile at a time: where they run, and how large their tiles are."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np

from segcrf.base.memory import memory_limit
from segcrf.base.threads import each_alone, thread_count
from segcrf.base.windows import Shape, Tiles, side_for

Outcome = TypeVar("Outcome")

CACHED_PIXELS = 1 << 16  # the costs of so many stay in the processor's cache
_MARGIN_SHARE = 32  # a margin of this part of the side costs a plane 13% more, and a volume 20%
_LEAST_MARGIN = 4
_GOLDEN = (5**0.5 - 1) / 2  # multiples of it never fall near each other


class Tiling(NamedTuple):
    """The `side` of the first pass and of the result, and the `largest` that later ones grow to."""

    shape: Shape
    side: int
    largest: int

    @property
    def tiles(self) -> Tiles:
        return Tiles.regular(self.shape, self.side)

    def later_passes(self) -> Iterator[tuple[int, Tiles]]:
        """Yield sides and tiles without end: shifted each time, and doubling up to `largest`."""
        side = self.side
        for number in count(1):
            yield side, Tiles.regular(self.shape, side, round(side * (number * _GOLDEN % 1)))
            side = min(2 * side, self.largest)


class Workspace:
    """Runs jobs on this process's threads, and keeps their arrays in memory."""

    def each(self, job: Callable[[Any], Outcome], tiles: Tiles | Sequence[Any]) -> list[Outcome]:
        """Return ``job(tile)`` for each tile, in order."""
        return [job(tiles[0])] if len(tiles) == 1 else each_alone(job, tiles)

    def array(self, tiles: Tiles, dtype: np.dtype, channels: Shape = ()) -> Any:
        """Return a new array, for jobs to fill by whole tiles and to read by any window."""
        return np.zeros(tiles.shape + channels, dtype)

    def discard(self, array: Any) -> None:
        """Free an `array` that is no longer needed."""

    def tiling(self, shape: Shape, bytes_per_pixel: int, must_prove: bool = False) -> Tiling:
        """Tiles grow as far as memory allows if a solver `must_prove` its answer."""
        side = side_for(shape, CACHED_PIXELS * (4 if len(shape) == 3 else 1))
        room = memory_limit() // (thread_count() + 1) // bytes_per_pixel
        largest = side_for(shape, room if must_prove else 16 * CACHED_PIXELS)
        return Tiling(shape, side, max(side, largest))


def margin_for(side: int) -> int:
    """Return how much of its surroundings a tile is solved with."""
    return max(_LEAST_MARGIN, side // _MARGIN_SHARE)
