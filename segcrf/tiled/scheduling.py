"""Running a function on every tile, on whichever scheduler Dask is set to use."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.threaded
import numpy as np

from segcrf.base.checks import whole_number
from segcrf.base.memory import memory_limit, require_memory
from segcrf.base.threads import serially, thread_count
from segcrf.base.windows import Shape, Tiles, Window, side_for
from segcrf.problem.passes import Outcome, Tiling

# What a task may need for a tile of the default size, and for a region that spans tiles. These
# don't follow the machine's memory, or the result would depend on the machine.
_TILE_BYTES, _REGION_BYTES = 1 << 29, 3 << 28
_MOST_TASKS = 4096  # beyond this a task takes several tiles, so that the graph stops growing


def each_tile(job: Callable[[Any], Outcome], tiles: Tiles | Sequence[Any]) -> list[Outcome]:
    """Return ``job(tile)`` for each tile, in order. Pixels go by way of files, never from here."""
    numbers, step = range(len(tiles)), math.ceil(len(tiles) / _MOST_TASKS)
    # Dask would take apart a job that it got as an argument, but leaves a function alone.
    task = dask.delayed(partial(_run, job, tiles), name="segcrf", pure=False)
    tasks = [task(numbers[start : start + step]) for start in numbers[::step]]
    parts = dask.compute(*tasks, num_workers=_local_threads())
    return [outcome for part in parts for outcome in part]


def _run(job: Callable[[Window], Outcome], tiles: Tiles | Sequence[Window], numbers: range) -> list:
    with serially():
        return [job(tiles[number]) for number in numbers]


def _forget_threads() -> None:
    """A forked child inherits Dask's pools without their threads, and would wait for ever."""
    dask.threaded.default_pool = None
    dask.threaded.pools.clear()
    dask.threaded.pools_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def _local_threads() -> int:
    fitting = max(1, memory_limit() // _REGION_BYTES - 1)
    return dask.config.get("num_workers", None) or min(thread_count(), fitting)


def shares_memory() -> bool:
    """Whether tasks run in this process, and so can read its arrays where they are."""
    return dask.base.get_scheduler() in (None, dask.threaded.get, dask.local.get_sync)


def lazy(array: Any, tiles: Tiles) -> da.Array:
    """Return a Dask view of an array that is read by boxes. Axes past the tiles' stay whole."""
    chunks = [tuple(np.diff(cuts).tolist()) for cuts in tiles.cuts]
    chunks += [(length,) for length in array.shape[len(chunks) :]]
    meta = np.empty((0,) * len(chunks), array.dtype)
    return da.from_array(array, tuple(chunks), name=False, getitem=_read_box, meta=meta)


def _read_box(array: Any, box: Window) -> np.ndarray:
    # Dask merges later slicing into the getters that it knows, which would bring steps here.
    return np.asarray(array[box])


def tiling(shape: Shape, tile: int | None, bytes_per_pixel: int, must_prove: bool) -> Tiling:
    """With no `tile`, the side is a power of two that suits memory."""
    if tile is None:
        tile = side_for(shape, _TILE_BYTES // bytes_per_pixel)
        tile = tile if tile == max(shape) else 1 << (tile.bit_length() - 1)
    side = whole_number(tile, "tile", least=1)
    pixels = math.prod(min(side, length) for length in shape)
    require_memory(pixels * bytes_per_pixel, f"a tile of {pixels:,} pixels", "use smaller tiles")
    room = memory_limit() // (_local_threads() + 1) if must_prove else _REGION_BYTES
    return Tiling(shape, side, max(side, side_for(shape, room // bytes_per_pixel)))
