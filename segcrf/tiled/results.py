"""Handing back what a tiled job stored: as Dask arrays and, if asked, as a file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np

from segcrf.base.windows import Shape, Tiles, Window
from segcrf.io.derived import as_raster, with_pixels
from segcrf.io.formats.choice import suffix_of
from segcrf.io.formats.nifti import NIFTI_SUFFIXES
from segcrf.io.formats.streaming import write_tiled
from segcrf.io.image_file import ImageFile
from segcrf.io.label_coding import LabelCoding, void_label
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.raster import Raster
from segcrf.io.scratch import ScratchArray
from segcrf.problem.result import Labelling, Segmentation
from segcrf.tiled.passes import lazy
from segcrf.tiled.source import Source


def view(array: ScratchArray) -> da.Array:
    """Return a stored array for the caller. Its files last as long as it does."""
    return lazy(array, array.tiles)


def published(found: Labelling, out: PathLike | None, source: Source) -> Segmentation:
    """Write the labels of `source` to `out`, if given, and return the result."""
    if out is not None:
        _write_labels(out, found.labels, found.figures["class_ids"], source)
    arrays = {name: view(getattr(found, name)) for name in ("labels", "before", "mask")}
    return found._replace(**arrays).result()


def _write_labels(
    out: PathLike, labels: ScratchArray, class_ids: tuple[int, ...], source: Source
) -> None:
    """Do in tiles what `write_classes` does."""
    is_marked = source.marks_voids and suffix_of(out) not in NIFTI_SUFFIXES
    nodata = void_label(class_ids, source.placement.legend) if is_marked else None
    coding = LabelCoding.of(class_ids, source.placement, suffix_of(out), nodata)

    def stored(box: Window) -> np.ndarray:
        if nodata is None:
            return coding.samples(labels[box])
        return coding.samples(np.where(source.voids(box), np.int32(nodata), labels[box]))

    write_tiled(out, coding.raster(_Computed.of(stored, source.shape)), labels.tiles)


def write_restored(out: PathLike, pixels: ScratchArray, source: Source) -> None:
    """Write new pixels for `source`, with its alpha, its voids and its metadata."""
    write_image_in_tiles(out, lambda box: with_pixels(source.image(box), pixels[box]), pixels.tiles)


def write_image_in_tiles(out: PathLike, part: Callable[[Window], ImageFile], tiles: Tiles) -> None:
    """Write the image of which `part` gives any box."""

    def stored(box: Window) -> Raster:
        return as_raster(part(box), suffix_of(out))

    described = stored(_corner(tiles.shape))
    samples: Any = _Computed.of(lambda box: stored(box).samples, tiles.shape)
    valid = _Computed(tiles.shape, np.dtype(bool), lambda box: stored(box).valid)
    raster = replace(described, samples=samples, valid=None if described.valid is None else valid)
    write_tiled(out, raster, tiles)


@dataclass(frozen=True, eq=False)
class _Computed:
    """An array whose boxes are computed when they are read. Each has all the channels."""

    shape: Shape
    dtype: np.dtype
    read: Callable[[Window], np.ndarray]

    @classmethod
    def of(cls, read: Callable[[Window], np.ndarray], grid: Shape) -> "_Computed":
        corner = read(_corner(grid))
        return cls(grid + corner.shape[len(grid) :], corner.dtype, read)

    def __getitem__(self, box: Window) -> np.ndarray:
        return self.read(box)


def _corner(grid: Shape) -> Window:
    return (slice(0, 1),) * len(grid)
