"""Writing an array that is larger than memory as a tiled TIFF or as Zarr, whole or not at all."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tifffile
import zarr

from segcrf.base.errors import InputError
from segcrf.base.threads import thread_count
from segcrf.base.windows import Tiles
from segcrf.io.atomic import PathLike, replacing
from segcrf.io.images import TIFF_SUFFIXES
from segcrf.io.lazy import placement_attributes
from segcrf.io.outputs import drafting
from segcrf.io.placement import Placement
from segcrf.io.scratch import ScratchArray
from segcrf.io.tiff import layout_options

_TIFF_TILE = 256
_SLAB_BYTES = 1 << 26  # how much is gathered at once, to be written in the order of a TIFF
_CLASSIC_TIFF_BYTES = 1 << 31  # half of what its offsets reach, as compression can expand data


def check_target(path: PathLike, inputs: Iterable[object]) -> None:
    """Refuse, before the work is done, a `path` that can't be written or would replace an input."""
    target = Path(path)
    is_zarr = target.suffix.lower() == ".zarr"
    if not is_zarr and target.suffix.lower() not in TIFF_SUFFIXES:
        raise InputError(f"out must end in .tif, .tiff or .zarr; got {path}")
    is_array = is_zarr and any((target / name).exists() for name in ("zarr.json", ".zarray"))
    if target.exists() and not (is_array if is_zarr else target.is_file()):
        raise InputError(f"out would replace {path}, which is something else: choose another name")
    named = (Path(each).resolve() for each in inputs if isinstance(each, str | Path))
    if any(each.is_relative_to(target.resolve()) for each in named):
        raise InputError(f"out would overwrite the input {path}: choose another name")


def write_tiled(
    path: PathLike,
    array: ScratchArray,
    placement: Placement,
    palette: np.ndarray | None = None,
    *,
    has_alpha: bool = False,
) -> None:
    """Write an image or a volume, with its channels last, in the format that `path` names."""
    axes = "ZYX"[-len(array.tiles.cuts) :] + "C" * len(array.channels)
    if Path(path).suffix.lower() == ".zarr":
        _write_zarr(Path(path), array, axes, placement)
        return
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype
    with replacing(path) as draft:
        tifffile.imwrite(
            draft,
            _tiff_tiles(array),
            shape=array.shape,
            dtype=dtype,
            tile=(_TIFF_TILE, _TIFF_TILE),
            bigtiff=math.prod(array.shape) * dtype.itemsize > _CLASSIC_TIFF_BYTES,
            compression="zlib",
            compressionargs={"level": 1},
            maxworkers=thread_count(),
            buffersize=_SLAB_BYTES,
            **layout_options(array.shape, axes, placement, has_alpha=has_alpha, palette=palette),
        )


def _tiff_tiles(array: ScratchArray) -> Iterator[np.ndarray]:
    """Yield the tiles of each page, row by row."""
    grid = array.tiles.shape
    room = _SLAB_BYTES // (array.dtype.itemsize * math.prod(array.channels))
    # A slab has a second row of tiles only if it has whole rows, and likewise a second page.
    height, width = grid[-2:]
    columns, rows = (max(1, room // _TIFF_TILE // n) * _TIFF_TILE for n in (_TIFF_TILE, width))
    pages = max(1, room // (height * width)) if rows >= height else 1
    for box in Tiles.regular(grid, (pages, rows, columns)[-len(grid) :]):
        slab = array[box] * np.uint8(255) if array.dtype == bool else array[box]
        for page in slab if len(grid) == 3 else [slab]:
            yield from (page[tile] for tile in Tiles.regular(page.shape[:2], _TIFF_TILE))


def _write_zarr(target: Path, array: ScratchArray, axes: str, placement: Placement) -> None:
    with drafting(target.parent) as drafts:
        stored = zarr.create_array(
            drafts / "new",
            shape=array.shape,
            dtype=array.dtype,
            chunks=tuple(cuts[1] for cuts in array.tiles.cuts) + array.channels,
            dimension_names=list(axes.lower()),
            attributes=placement_attributes(placement),
        )
        for tile in array.tiles:
            stored[tile] = array[tile]
        if target.exists():  # a folder can't be renamed onto another
            target.rename(drafts / "old")
        (drafts / "new").rename(target)
