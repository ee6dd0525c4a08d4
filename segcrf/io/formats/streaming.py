"""Writing an array that is larger than memory as a tiled TIFF or as Zarr, whole or not at all."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from segcrf.base.errors import InputError
from segcrf.base.windows import Shape, Tiles, whole
from segcrf.io.formats.choice import (
    SCAN_SUFFIXES,
    TIFF_SUFFIXES,
    suffix_of,
    warn_of_losses,
    write_raster,
)
from segcrf.io.formats.tiff_writing import TIFF_TILE, write_tiff
from segcrf.io.formats.zarr_files import zarr_attributes
from segcrf.io.outputs.atomic import PathLike, replacing
from segcrf.io.outputs.drafts import drafting
from segcrf.io.raster import Raster

_SLAB_BYTES = 1 << 26  # how much is gathered at once, to be written in the order of a TIFF


def check_target(path: PathLike, inputs: Iterable[object]) -> None:
    """Refuse, before the work is done, a `path` that can't be written or would replace an input."""
    target = Path(path)
    is_zarr = target.suffix.lower() == ".zarr"
    if not is_zarr and suffix_of(target) not in (*TIFF_SUFFIXES, *SCAN_SUFFIXES):
        raise InputError(
            f"out must end in .mha, .nrrd, .nii, .nii.gz, .tif, .tiff or .zarr; got {path}"
        )
    is_array = is_zarr and any((target / name).exists() for name in ("zarr.json", ".zarray"))
    if target.exists() and not (is_array if is_zarr else target.is_file()):
        raise InputError(f"out would replace {path}, which is something else: choose another name")
    named = (Path(each).resolve() for each in inputs if isinstance(each, str | Path))
    if any(each.is_relative_to(target.resolve()) for each in named):
        raise InputError(f"out would overwrite the input {path}: choose another name")


def write_tiled(path: PathLike, raster: Raster, tiles: Tiles) -> None:
    """Write a raster whose channels come last, and whose samples are read by boxes of its grid."""
    if suffix_of(path) in SCAN_SUFFIXES:  # it is read whole too
        write_raster(path, replace(raster, samples=raster.samples[whole(tiles.shape)]))
        return
    warn_of_losses(path, raster)
    if suffix_of(path) == ".zarr":
        _write_zarr(Path(path), raster, tiles)
        return
    display = raster.placement.display
    is_microscopes = raster.placement.imagej is not None or display.ome_xml
    with replacing(path) as draft, ExitStack() as stack:
        if is_microscopes and raster.channels > 1 and not display.starts_with_rgb:
            raster = _in_planes(raster, tiles, stack.enter_context(drafting(draft.parent)))
        axes = len(raster.axes.removesuffix("C"))
        write_tiff(draft, raster, lambda array: _tiff_tiles(array, array.shape[:axes]))


def _in_planes(raster: Raster, tiles: Tiles, folder: Path) -> Raster:
    """Give each channel its own page, as Fiji expects: on disk, so that a tile is computed once."""
    *slices, height, width, channels = raster.samples.shape
    sides = [cuts[1] for cuts in tiles.cuts]
    shape, chunks = (*slices, channels, height, width), (*sides[:-2], 1, *sides[-2:])
    planes: Any = zarr.create_array(folder, shape=shape, dtype=raster.samples.dtype, chunks=chunks)
    for tile in tiles:
        planes[*tile[:-2], :, *tile[-2:]] = np.moveaxis(raster.samples[tile], -1, -3)
    return replace(raster, samples=planes, channel_axis=len(slices))


def _tiff_tiles(array: Any, grid: Shape) -> Iterator[np.ndarray]:
    """Yield the tiles of each page, row by row."""
    room = _SLAB_BYTES // (array.dtype.itemsize * math.prod(array.shape[len(grid) :]))
    # A slab has a second row of tiles only if it has whole rows, and likewise a second page.
    height, width = grid[-2:]
    columns, rows = (max(1, room // TIFF_TILE // n) * TIFF_TILE for n in (TIFF_TILE, width))
    pages = max(1, room // (height * width)) if rows >= height else 1
    for box in Tiles.regular(grid, (1, pages, rows, columns)[-len(grid) :]):
        slab = array[box]
        for page in slab.reshape(-1, *slab.shape[len(grid) - 2 :]):
            yield from (page[tile] for tile in Tiles.regular(page.shape[:2], TIFF_TILE))


def _write_zarr(target: Path, raster: Raster, tiles: Tiles) -> None:
    array = raster.samples
    with drafting(target.parent) as drafts:
        stored = zarr.create_array(
            drafts / "new",
            shape=array.shape,
            dtype=array.dtype,
            chunks=tuple(cuts[1] for cuts in tiles.cuts) + array.shape[len(tiles.cuts) :],
            dimension_names=list(raster.axes.lower()),
            attributes=zarr_attributes(raster),
        )
        for tile in tiles:
            stored[tile] = array[tile]
        if target.exists():  # a folder can't be renamed onto another
            target.rename(drafts / "old")
        (drafts / "new").rename(target)
