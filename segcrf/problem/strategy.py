"""Where the work of a task is done, and its arrays are kept. The one argument that says so."""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from segcrf.base.checks import ChannelAxis, real_array, require_shape
from segcrf.base.memory import require_memory
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Shape, Tiles, Window, grown, whole, within
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.raster import Raster
from segcrf.io.source import Source
from segcrf.io.survey import Missing, not_finite, surveyed
from segcrf.problem.in_memory import require_room, solve_in_memory
from segcrf.problem.passes import Outcome, Workspace
from segcrf.problem.problem import WAY_OUT, Problem
from segcrf.problem.result import Labelling
from segcrf.problem.solving import SolverChoice


class Strategy(Workspace):
    """Works in memory, on this process's threads. `Tiled` works on Dask, with arrays on disk."""

    is_tiled = False

    def open(self, given: Any, name: str = "image", **reading: Any) -> Source:
        """Return an array or a file, `opened` and `surveyed`."""
        return self.surveyed(self.opened(given, name, **reading))

    def opened(
        self,
        given: Any,
        name: str = "image",
        *,
        channel_axis: ChannelAxis = "auto",
        spacing: Any = None,
        mask: Any = None,
        nodata: float | None = None,
    ) -> Source:
        """Return an array or a file, with the keywords in place of its metadata."""
        if isinstance(given, str | os.PathLike):
            source = self._open_image(given, name, channel_axis)
        else:
            source = Source.of_image(self.readable(given, name), name, channel_axis)
        source = source if nodata is None else source.with_nodata(nodata)
        return self.masked(source, mask).with_spacing(spacing)

    def surveyed(
        self, source: Source, missing: Missing = not_finite, may_be_empty: bool = False
    ) -> Source:
        """Refuse a source that this strategy can't take, before any pass over it, and survey it."""
        self._require_fit(source)
        return surveyed(source, self.each, missing, may_be_empty)

    def masked(self, source: Source, mask: Any) -> Source:
        """Leave out the pixels where `mask`, an array or a file, is 0."""
        if mask is None:
            return source
        if isinstance(mask, str | os.PathLike):
            mask = self._open_mask(mask, source)
        mask = self.readable(mask, "mask")
        require_shape(mask, source.shape, "mask", "the image's grid")
        return source.masked(mask)

    def open_scores(self, path: PathLike, are_labels: bool) -> Raster:
        from segcrf.io.scores import read_scores

        return read_scores(path, are_labels=are_labels)

    def readable(self, given: Any, name: str) -> Any:
        """Check an array, and return it in a form of which any job can read any window."""
        return given if isinstance(given, Raster) else real_array(given, name)

    def image(self, source: Source) -> Image:
        """Return a surveyed source as the tasks see it."""
        return source.crop(whole(source.shape))

    def tiles(self, shape: Shape, bytes_per_pixel: int) -> Tiles:
        """Return the tiles of a job that is best done in one piece: here, one."""
        size = math.prod(shape)
        require_memory(size * bytes_per_pixel, f"work on {size:,} pixels", WAY_OUT)
        return Tiles.regular(shape, max(shape))

    def view(self, array: Any, tiles: Tiles | None = None) -> Any:
        """Return an array that is read by windows as one that the caller may index freely."""
        return array[whole(array.shape)]

    def mapped(
        self,
        job: Callable[[Scene, Window], tuple[np.ndarray, Outcome]],
        image: Image,
        tiles: Tiles,
        halo: int,
        dtype: np.dtype,
    ) -> tuple[Any, list[Outcome]]:
        """Return new pixels for an image, and what else `job` says of each tile.

        `job` gets a tile with a `halo` round it, and the tile's window in that scene. It returns
        pixels of the scene's shape in `dtype`, of which those in the halo are dropped.
        """
        like = image.crop(whole((1,) * len(image.shape))).pixels
        pixels = self.array(tiles, dtype, like.shape[-1:])
        outcomes = self.each(partial(_mapped, job, image, halo, pixels), tiles)
        return self.view(pixels), outcomes

    def solve(
        self, problem: Problem, choice: SolverChoice, values: np.ndarray | None = None
    ) -> Labelling:
        """Label i comes back as ``values[i]``, by default its class id."""
        return solve_in_memory(problem, choice, values)

    def _require_fit(self, source: Source) -> None:
        require_room(source.shape, source.corner().pixels.nbytes)

    def _open_image(self, path: PathLike, name: str, channel_axis: ChannelAxis) -> Source:
        from segcrf.io.images import open_image

        return Source.of(open_image(path, channel_axis=channel_axis), name)

    def _open_mask(self, path: PathLike, source: Source) -> Any:
        from segcrf.io.labels import read_mask

        return read_mask(path, source.shape, source.placement)


IN_MEMORY = Strategy()


def checked_scene(image: Any, channel_axis: ChannelAxis, mask: Any, spacing: Any) -> Scene:
    """Return a whole image in memory, in which the pixels that are not finite are masked."""
    source = IN_MEMORY.open(image, channel_axis=channel_axis, spacing=spacing, mask=mask)
    return source.crop(whole(source.shape))


def _mapped(
    job: Callable[[Scene, Window], tuple[np.ndarray, Outcome]],
    image: Image,
    halo: int,
    result: Any,
    tile: Window,
) -> Outcome:
    padded = grown(tile, halo, image.shape)
    pixels, outcome = job(image.crop(padded), within(tile, padded))
    result[tile] = pixels[within(tile, padded)]
    return outcome
