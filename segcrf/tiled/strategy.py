"""The strategy for data beyond memory: jobs run on Dask, and arrays are kept on disk."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
import zarr

from segcrf.base.checks import ChannelAxis, real_array
from segcrf.base.errors import InputError
from segcrf.base.scene import Image
from segcrf.base.windows import Shape, Tiles, side_for
from segcrf.io.formats.file_arrays import FileArray
from segcrf.io.formats.lazy import open_raster, open_scores
from segcrf.io.formats.streaming import check_target
from segcrf.io.images import warn_of_doubtful_axes
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.raster import Raster
from segcrf.io.scratch import Scratch
from segcrf.io.source import Source
from segcrf.problem.in_memory import level_labels
from segcrf.problem.in_tiles import solve_in_tiles
from segcrf.problem.passes import Outcome, Tiling
from segcrf.problem.problem import Problem
from segcrf.problem.result import Labelling, id_array
from segcrf.problem.solving import SolverChoice
from segcrf.problem.strategy import Strategy
from segcrf.tiled.scheduling import each_tile, lazy, shares_memory, tiling

_FILE_DTYPES = (np.uint8, np.uint16, np.int32)
_STAGED_VALUES = 1 << 18  # in a file: few enough that a tile reads little beyond itself
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Tiled(Strategy):
    """`tile` is the side of a tile; None for one that needs at most 0.5 GB."""

    is_tiled = True

    tile: int | None
    scratch: Scratch

    def open_scores(self, path: PathLike, are_labels: bool) -> Raster:
        return open_scores(path, are_labels=are_labels)

    def readable(self, given: Any, name: str) -> Any:
        """A Dask array is computed once, to disk, however many passes read it."""
        if not isinstance(given, Raster):
            return self._reachable(_checked_array(given, name))
        valid = None if given.valid is None else self._reachable(given.valid)
        return replace(given, samples=self.readable(given.samples, name), valid=valid)

    def image(self, source: Source) -> Image:
        return source

    def each(self, job: Callable[[Any], Outcome], tiles: Tiles | Sequence[Any]) -> list[Outcome]:
        return each_tile(job, tiles)

    def tiles(self, shape: Shape, bytes_per_pixel: int) -> Tiles:
        return self.tiling(shape, bytes_per_pixel).tiles

    def tiling(self, shape: Shape, bytes_per_pixel: int, must_prove: bool = False) -> Tiling:
        return tiling(shape, self.tile, bytes_per_pixel, must_prove)

    def array(self, tiles: Tiles, dtype: np.dtype, channels: Shape = ()) -> Any:
        return self.scratch.array(tiles, dtype, channels)

    def discard(self, array: Any) -> None:
        array.remove()

    def view(self, array: Any, tiles: Tiles | None = None) -> Any:
        """The files of a stored array last as long as its view does."""
        tiles = tiles or getattr(array, "tiles", None)
        return lazy(
            array, tiles or Tiles.regular(array.shape, side_for(array.shape, _VALUES_AT_ONCE))
        )

    def solve(
        self, problem: Problem, choice: SolverChoice, values: np.ndarray | None = None
    ) -> Labelling:
        values = id_array(problem.class_ids, _FILE_DTYPES) if values is None else values
        found = solve_in_tiles(problem, choice, self, values, level_labels)
        labels, before, mask = map(self.view, found[:3])
        return found._replace(labels=labels, before=before, mask=mask)

    def _require_fit(self, source: Source) -> None:
        if len(source.shape) < 2:
            raise InputError(
                f"tiles need a grid of 2 or 3 axes; got {source.shape}: use the untiled function"
            )

    def _open_image(self, path: PathLike, name: str, channel_axis: ChannelAxis) -> Source:
        warn_of_doubtful_axes(raster := open_raster(path), channel_axis, path)
        return Source.of_image(self.readable(raster, name), name, channel_axis)

    def _open_mask(self, path: PathLike, source: Source) -> Any:
        raster = open_raster(path)
        is_plain = isinstance(raster.samples, FileArray) and raster.samples.shape == source.shape
        is_plain &= raster.nodata in (None, 0) and raster.valid is None
        return raster.samples if is_plain else super()._open_mask(path, source)

    def _reachable(self, array: Any) -> Any:
        """Return `array` if any task can read any window of it cheaply, or else a copy on disk."""
        in_memory = isinstance(array, np.ndarray) or (
            isinstance(array, zarr.Array) and isinstance(array.store, zarr.storage.MemoryStore)
        )
        if not isinstance(array, da.Array) and (shares_memory() or not in_memory):
            return array
        tiles = Tiles.regular(array.shape, side_for(array.shape, _STAGED_VALUES))
        if in_memory:
            copy = self.array(tiles, array.dtype)
            for tile in tiles:
                copy[tile] = array[tile]
            return copy
        # Chunks are split but never joined, so that no task needs more than one of them.
        ends = zip(tiles.cuts, map(np.cumsum, array.chunks), strict=True)
        tiles = Tiles(tuple(tuple(np.union1d(*pair).tolist()) for pair in ends))
        copy = self.array(tiles, array.dtype)
        da.store(array.rechunk([np.diff(cuts).tolist() for cuts in tiles.cuts]), copy, lock=False)
        return copy


@contextmanager
def tiled(
    tile: int | None, scratch: PathLike | None, out: PathLike | None = None, *inputs: object
) -> Iterator[Tiled]:
    """Check where a job is to write, and give its strategy, whose files a failure removes."""
    if out is not None:
        check_target(out, inputs)
    folder = Scratch(dask.config.get("temporary-directory", None) if scratch is None else scratch)
    try:
        yield Tiled(tile, folder)
    except BaseException:
        folder.remove()
        raise
    # From here on a pickle is of the result, and so is for Dask only if that has other processes.
    folder.is_leaving = shares_memory


def _checked_array(value: Any, name: str) -> Any:
    """Like `real_array`, but an array that is not in memory stays where it is."""
    if dask.is_dask_collection(value):
        value = da.asarray(value)
    elif not isinstance(value, np.ndarray | zarr.Array | FileArray):
        return real_array(value, name)
    if np.isnan(value.shape).any():
        raise InputError(f"{name} has chunks of unknown size: call its compute_chunk_sizes()")
    if value.dtype.kind not in "biuf" or 0 in value.shape:
        raise InputError(
            f"{name} must be a non-empty array of real numbers; got {value.dtype} of shape "
            f"{value.shape}"
        )
    return value
